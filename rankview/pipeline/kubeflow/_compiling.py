"""The pipeline as a package for a cluster."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from rankview import storage
from rankview._progress import log
from rankview.column_options import ColumnOptions, flag
from rankview.errors import UsageError, first_few
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig, as_config, histories_of, to_yaml, without_columns
from rankview.learners import Training
from rankview.pipeline.kubeflow._checks import (
    check_name,
    check_options,
    check_paths,
    check_root,
    require_sdk,
)
from rankview.pipeline.kubeflow._environment import Environment
from rankview.pipeline.kubeflow._secrets import refuse_secrets_in
from rankview.settings import RunKeywords, choose, takes_settings
from rankview.steps import ConfigAtPath, encode_settings

TARGETS = ("kfp", "vertex", "kfp-v1")
# Linux allows an argument 128 KiB. Argo puts a whole step, with all its arguments, into one.
_MAX_SETTINGS = 100_000
_PUT_IT_IN_A_FILE = (
    "Put it where the steps can read it, in a bucket or on the volume, and give that path to "
    "--features."
)


@takes_settings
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
    secret: str | Sequence[str] = (),
    env: Mapping[str, str] | Sequence[str] = (),
    overwrite: bool = False,
    beam_args: Sequence[str] = (),
    eval: storage.Paths = (),
    test: storage.Paths = (),
    serving_dir: storage.Path | None = None,
    metadata_path: storage.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    spans: int | Sequence[int] = 1,
    import_options: Mapping[str, Any] | None = None,
    no_push: bool = False,
    keep: int | None = None,
    **keywords: Unpack[RunKeywords],
) -> None:
    """Writes the package for Kubeflow Pipelines 2 (`kfp`), Vertex AI (`vertex`) or `kfp-v1`.

    It reads no data and calls no service. The other arguments are those of `create_pipeline`.

    Args:
      image: The container image of every step.
      name: A cluster keeps one history for each name. By default it follows from `pipeline_root`.
      volume: `CLAIM:/mount/path`: a persistent volume claim to mount in every step.
      cpu, memory: For `kfp`, a limit for every step, or limits by step with `""` for the others.
      secret: Kubernetes secrets that hold a store's keys, each as `NAME` or `NAME:KEY=VARIABLE`.
      env: Other variables for every step.
      keywords: Those of `run`, such as `settings`. The config wins over any column's role.
    """
    pipeline_root = os.fspath(pipeline_root)
    is_named = bool(name)
    name = name or _default_name(pipeline_root)
    if target not in TARGETS:
        raise UsageError(f"target must be kfp, vertex or kfp-v1, got {target!r}.")
    given_columns, training, evaluation = choose(keywords, training, evaluation)
    declared = as_config(features)
    columns = ColumnOptions(config=declared, **given_columns)
    _note_roles(columns)
    options: dict[str, Any] = {
        "eval": eval,
        "test": test,
        "serving_dir": serving_dir,
        "training": training,
        "evaluation": evaluation,
        "spans": spans,
        "import_options": columns.given("key", "layout", "file", "filter", "split")
        | dict(import_options or {}),
        "no_push": no_push,
        "keep": keep,
    }
    paths = [*storage.as_list(train), *storage.as_list(eval), *storage.as_list(test)]
    refuse_secrets_in("A path", [*paths, pipeline_root, serving_dir, *columns.side_tables.values()])
    refuse_secrets_in("--beam-arg", beam_args)
    check_name(name)
    check_root(target, pipeline_root, serving_dir)
    check_options(target, volume, options)
    check_paths(train, pipeline_root, options)
    if target == "kfp" and beam_args:
        raise UsageError("The target kfp does not use Beam. Leave --beam-arg out.")
    if target != "kfp" and (cpu or memory):
        raise UsageError("--cpu and --memory are for the target kfp. Leave them out.")
    if target == "vertex" and (secret or env):
        raise UsageError(
            "--secret and --env are for kfp and kfp-v1. Give Vertex a service account."
        )
    if metadata_path:
        log.warning("metadata_path has no effect, since a cluster has its own store.")
    options |= {"name": name, "pipeline_root": pipeline_root, "image": image, "volume": volume}
    options["environment"] = Environment.of(secret, env, pipeline_root)
    require_sdk(target)

    config = without_columns(columns.config or declared, columns.ignore)
    # The steps can read the config from its file only if no option has changed it.
    is_changed = columns.given("log", "trust", "filter")
    at_path = None if is_changed else _config_at_path(declared, features, volume)
    with storage.staged(out, overwrite=overwrite) as temporary:
        if target == "kfp":
            text = _native_package(train, config, at_path, options | {"cpu": cpu, "memory": memory})
        else:
            from rankview.pipeline.kubeflow._tfx_packages import tfx_package

            if len(encode_settings(config=config)) > _MAX_SETTINGS:
                config = _required(at_path)
            _refuse_placeholders(config)
            text = tfx_package(target, train, config, beam_args=beam_args, **options)
        with storage.open_write(temporary) as file:
            file.write(text.encode())
    if target == "kfp":
        log.info(
            "Give the pipeline root again when you submit it. The backend ignores the package's, "
            "and would put the data in its own bucket."
        )
    if keep:
        log.info("--keep bounds the versions. The steps' outputs belong to the cluster's cache.")
    if not is_named and target != "kfp":
        log.info(
            "The pipeline is named %s. To go on with the last blessed model and the spans of a "
            "package from version 0.1, pass --name rankview.",
            name,
        )


def _default_name(pipeline_root: str) -> str:
    root_hash = hashlib.sha256(pipeline_root.rstrip("/").encode()).hexdigest()
    return f"rankview-{root_hash[:8]}"


def _note_roles(columns: ColumnOptions) -> None:
    """Warns of the options whose place the config takes. A history must be in it already."""
    if columns.history and not (columns.config and histories_of(columns.config)):
        raise UsageError(
            "The config has no history, and compiling cannot add one. Pass --history to `run` or "
            "`convert`, and compile with the features.yaml that it writes."
        )
    if roles := columns.given("role"):
        log.warning("The config is used in place of %s.", first_few(map(flag, roles)))


def _native_package(
    train: storage.Paths,
    config: FeatureConfig,
    at_path: ConfigAtPath | None,
    options: dict[str, Any],
) -> str:
    """Returns the `kfp` package. It holds the config itself, if any backend can then start it."""
    from rankview.pipeline.kubeflow._kfp_package import kfp_package
    from rankview.pipeline.kubeflow._kfp_pods import (
        MAX_ARGUMENT,
        argument_size,
        older_variable_size,
    )

    text = kfp_package(train, config, **options)
    if at_path and older_variable_size(text) >= MAX_ARGUMENT:
        text = kfp_package(train, at_path, **options)
    else:
        _refuse_placeholders(config)
    size = argument_size(text)
    if size >= MAX_ARGUMENT:
        raise UsageError(
            f"The pipeline would reach a pod as an argument of {size:,} bytes, and "
            f"Linux allows {MAX_ARGUMENT:,}. Name folders or patterns in place of many files. If "
            f"the config is wide: {_PUT_IT_IN_A_FILE}"
        )
    older_size = older_variable_size(text)
    if older_size >= MAX_ARGUMENT:
        log.warning(
            "Kubeflow Pipelines up to 2.5 cannot start this package, since it would need a "
            "variable of about %s bytes. If the config is wide: %s",
            f"{older_size:,}",
            _PUT_IT_IN_A_FILE,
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
    return ConfigAtPath(**vars(config), path=path)


def _required(at_path: ConfigAtPath | None) -> ConfigAtPath:
    if at_path is None:
        raise UsageError(
            f"Even compressed, the config is too long for a step's arguments. {_PUT_IT_IN_A_FILE}"
        )
    return at_path


def _refuse_placeholders(config: FeatureConfig) -> None:
    if not isinstance(config, ConfigAtPath) and "{{" in to_yaml(config):
        raise UsageError("Kubeflow would take the {{ in the config for a placeholder. Remove it.")


def _is_on_volume(path: str, volume: str | None) -> bool:
    if not volume:
        return False
    _, _, mount_path = volume.partition(":")
    return path.startswith(mount_path.rstrip("/") + "/")
