"""The pipeline as a package for a cluster."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from rankview import storage
from rankview.console import log, named
from rankview.errors import UsageError
from rankview.features import FeatureConfig, to_yaml
from rankview.job import Job, PipelineKeywords, takes_settings
from rankview.options import ConfigAtPath, encode_settings
from rankview.pipeline.kubeflow._environment import Environment
from rankview.pipeline.kubeflow._package import Package, check_package, require_sdk
from rankview.pipeline.kubeflow._pods import STEPS, Pods
from rankview.pipeline.kubeflow._roots import launchers_root

TARGETS = ("kfp", "vertex", "kfp-v1")
# Linux allows an argument 128 KiB. Argo puts a whole step, with all its arguments, into one.
_MAX_SETTINGS = 100_000


@takes_settings("data", "pipeline")
def compile_pipeline(
    train: storage.Paths,
    features: FeatureConfig | storage.Path,
    *,
    image: str,
    pipeline_root: str,
    target: str,
    out: storage.Path,
    name: str | None = None,
    volume: str | None = None,
    cpu: str | Mapping[str, str] | None = None,
    memory: str | Mapping[str, str] | None = None,
    pods: storage.Path | Mapping[str, Any] | None = None,
    root_as_is: bool = False,
    secret: str | Sequence[str] = (),
    env: Mapping[str, str] | Sequence[str] = (),
    overwrite: bool = False,
    serving_dir: storage.Path | None = None,
    lists_dir: storage.Path | None = None,
    import_options: Mapping[str, Any] | None = None,
    **options: Unpack[PipelineKeywords],
) -> None:
    """Writes the package for Kubeflow Pipelines 2 (`kfp`), Vertex AI (`vertex`) or `kfp-v1`.

    It reads no data and calls no service. The other arguments are those of `create_pipeline`.

    Args:
      image: The container image of every step.
      name: A cluster keeps one history for each name. By default it follows from `pipeline_root`.
      lists_dir: For `kfp`, where the converted spans are kept from run to run.
      volume: `CLAIM:/mount/path`: a persistent volume claim to mount in every step.
      cpu, memory: A size for every step, or sizes by step with `""` for the others.
      pods: A YAML file, or a dict, of the pods' sizes, places, retries and identity.
      root_as_is: For `kfp`, add no region or endpoint to an `s3://` root.
      secret: Kubernetes secrets that hold a store's keys, each as `NAME` or `NAME:KEY=VARIABLE`.
      env: Other variables for every step.
    """
    if target not in TARGETS:
        raise UsageError(f"target must be kfp, vertex or kfp-v1, got {target!r}.")
    if target == "vertex" and (secret or env):
        raise UsageError(
            f"{named('secret')} and {named('env')} are for kfp and kfp-v1. "
            "Give Vertex a service account."
        )
    job = Job.of({"train": train, "features": features, **options})
    config = job.declared_config()
    root = os.fspath(pipeline_root)
    package = Package(
        target=target,
        name=name or _default_name(root),
        image=image,
        root=root,
        serving_dir=serving_dir,
        lists_dir=lists_dir,
        volume=volume,
        pods=Pods(pods, cpu, memory),
        environment=Environment.of(secret, env, root),
        import_options=job.import_options() | dict(import_options or {}),
    )
    check_package(package, job)
    require_sdk(target)
    if target == "kfp" and not root_as_is:
        package = package._replace(root=launchers_root(root, package.environment.variables))
    elif target != "kfp" and root_as_is:
        log.warning("%s has no effect on the target %s.", named("root_as_is", True), target)

    # The steps can read the config from its file only if no option has changed it.
    is_changed = job.columns.given("log", "trust", "filter") or job.columns.worths
    at_path = None if is_changed else _config_at_path(config, features, volume)
    text_of = _native_package if target == "kfp" else _package_of_tfx
    with storage.staged(out, overwrite=overwrite) as temporary:
        storage.write_text(temporary, text_of(job, config, at_path, package))
    if target == "kfp":
        _note_what_kfp_needs(package)
    if job.keep:
        log.info(
            "%s bounds the versions. The steps' outputs belong to the cluster's cache.",
            named("keep"),
        )
    if not name and target != "kfp":
        log.info(
            "The pipeline is named %s. To go on with the spans of a package from version 0.1, "
            "pass %s.",
            package.name,
            named("name", "rankview"),
        )


def _note_what_kfp_needs(package: Package) -> None:
    package.pods.note_not_held("kfp", ["service_account"], "Pass it when you submit the run.")
    log.info(
        "When you submit it, give the pipeline root as %s. The backend ignores the package's, and "
        "would put the steps' outputs in its own bucket.",
        package.root,
    )
    if any(package.pods.of(step).restricted for step in STEPS):
        log.info(
            "The pods must not run as root, which Kubeflow Pipelines knows from 2.16. For an older "
            "one, write `restricted: false` in the file of %s.",
            named("pods"),
        )


def _default_name(pipeline_root: str) -> str:
    root_hash = hashlib.sha256(pipeline_root.rstrip("/").encode()).hexdigest()
    return f"rankview-{root_hash[:8]}"


def _package_of_tfx(
    job: Job, config: FeatureConfig, at_path: ConfigAtPath | None, package: Package
) -> str:
    from rankview.pipeline.kubeflow._tfx_packages import tfx_package

    if len(encode_settings(config=config)) > _MAX_SETTINGS:
        config = _required(at_path)
    _refuse_placeholders(config)
    return tfx_package(job, config, package)


def _native_package(
    job: Job, config: FeatureConfig, at_path: ConfigAtPath | None, package: Package
) -> str:
    """Returns the `kfp` package. It holds the config itself, if any backend can then start it."""
    from rankview.pipeline.kubeflow._kfp_package import kfp_package
    from rankview.pipeline.kubeflow._kfp_tasks import (
        MAX_ARGUMENT,
        argument_size,
        older_variable_size,
    )

    text = kfp_package(job, config, package)
    if at_path and older_variable_size(text) >= MAX_ARGUMENT:
        text = kfp_package(job, at_path, package)
    else:
        _refuse_placeholders(config)
    size = argument_size(text)
    if size >= MAX_ARGUMENT:
        raise UsageError(
            f"The pipeline would reach a pod as an argument of {size:,} bytes, and "
            f"Linux allows {MAX_ARGUMENT:,}. Name folders or patterns in place of many files. If "
            f"the config is wide: {_put_it_in_a_file()}"
        )
    older_size = older_variable_size(text)
    if older_size >= MAX_ARGUMENT:
        log.warning(
            "Kubeflow Pipelines up to 2.5 cannot start this package, since it would need a "
            "variable of about %s bytes. If the config is wide: %s",
            f"{older_size:,}",
            _put_it_in_a_file(),
        )
    return text


def _config_at_path(
    config: FeatureConfig, features: FeatureConfig | storage.Path, volume: str | None
) -> ConfigAtPath | None:
    """Returns the config as one that the steps read from its file, if they can reach that."""
    if isinstance(features, FeatureConfig):
        return None
    path = storage.absolute(features)
    if not storage.is_remote(path) and not _is_on_volume(path, volume):
        return None
    fields = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    return ConfigAtPath(**fields, path=path)


def _required(at_path: ConfigAtPath | None) -> ConfigAtPath:
    if at_path is None:
        raise UsageError(
            f"Even compressed, the config is too long for a step's arguments. {_put_it_in_a_file()}"
        )
    return at_path


def _put_it_in_a_file() -> str:
    return (
        "Put it where the steps can read it, in a bucket or on the volume, and give that path to "
        f"{named('features')}."
    )


def _refuse_placeholders(config: FeatureConfig) -> None:
    if not isinstance(config, ConfigAtPath) and "{{" in to_yaml(config):
        raise UsageError("Kubeflow would take the {{ in the config for a placeholder. Remove it.")


def _is_on_volume(path: str, volume: str | None) -> bool:
    if not volume:
        return False
    _, _, mount_path = volume.partition(":")
    return path.startswith(mount_path.rstrip("/") + "/")
