"""The pipeline as a package for a cluster: what each target accepts."""

import hashlib
import importlib.metadata
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rankview import storage
from rankview._progress import log
from rankview.column_options import OTHER_TABLES, ColumnOptions
from rankview.errors import UsageError
from rankview.features import FeatureConfig, as_config, to_yaml
from rankview.pipeline.local._engines import require
from rankview.steps import ConfigAtPath, encode_settings
from rankview.tables import as_paths

TARGETS = ("kfp", "vertex", "kfp-v1")
# Linux allows an argument 128 KiB. Argo puts a whole step, with all its arguments, into one.
_MAX_SETTINGS = 100_000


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
    overwrite: bool = False,
    beam_args: Sequence[str] = (),
    **options: Any,
) -> None:
    """Writes the package for Kubeflow Pipelines 2 (`kfp`), Vertex AI (`vertex`) or `kfp-v1`.

    It reads no data and calls no service. Other options are those of `create_pipeline`.

    Args:
      image: The container image of every step.
      name: A cluster keeps one history for each name. By default it follows from `pipeline_root`.
      volume: `CLAIM:/mount/path`: a persistent volume claim to mount in every step.
      cpu, memory: For `kfp`, a limit for every step, or limits by step with `""` for the others.
    """
    pipeline_root = os.fspath(pipeline_root)
    is_named = bool(name)
    name = name or _default_name(pipeline_root)
    if target not in TARGETS:
        raise UsageError(f"target must be kfp, vertex or kfp-v1, got {target!r}.")
    _check_name(name)
    _check_root(target, pipeline_root, options.get("serving_dir"))
    _check_options(target, volume, options)
    _check_paths(train, pipeline_root, options)
    if target == "kfp" and beam_args:
        raise UsageError("The target kfp does not use Beam. Leave --beam-arg out.")
    if target != "kfp" and (cpu or memory):
        raise UsageError("--cpu and --memory are for the target kfp. Leave them out.")
    _require_sdk(target)
    config = _config_for_steps(features, volume)
    options |= {"name": name, "pipeline_root": pipeline_root, "image": image, "volume": volume}
    with storage.staged(out, overwrite=overwrite) as temporary:
        if target == "kfp":
            from rankview.pipeline.kubeflow._kfp_package import kfp_package

            text = kfp_package(train, config, cpu=cpu, memory=memory, **options)
        else:
            from rankview.pipeline.kubeflow._tfx_packages import tfx_package

            text = tfx_package(target, train, config, beam_args=beam_args, **options)
        with storage.open_write(temporary) as file:
            file.write(text.encode())
    if options.get("keep"):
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


def _config_for_steps(features: FeatureConfig | storage.Path, volume: str | None) -> FeatureConfig:
    """Returns the config itself if it fits in a step's arguments, and else one read from a path."""
    config = as_config(features)
    if len(encode_settings(config=config)) <= _MAX_SETTINGS:
        if "{{" in to_yaml(config):
            raise UsageError(
                "Kubeflow would take the {{ in the config for a placeholder. Remove it."
            )
        return config
    if not isinstance(features, FeatureConfig):
        path = storage.absolute(features)
        if storage.is_remote(path) or _is_on_volume(path, volume):
            return ConfigAtPath(**vars(config), path=path)
    raise UsageError(
        "Even compressed, the config is too long for a step's arguments. Put it where the "
        "steps can read it, in a bucket or on the volume, and give that path to --features."
    )


def _is_on_volume(path: str, volume: str | None) -> bool:
    if not volume:
        return False
    _, _, mount_path = volume.partition(":")
    return path.startswith(mount_path.rstrip("/") + "/")


def _require_sdk(target: str) -> None:
    """Raises an error unless the packages that compile for the target are installed."""
    if target != "kfp":
        require("tfx", f"The target {target}")
    require("kfp", f"The target {target}")
    is_first_sdk = importlib.metadata.version("kfp").startswith("1.")
    if target == "kfp" and is_first_sdk:
        raise UsageError(
            "The target kfp needs version 2 of the Kubeflow SDK, "
            "and TFX 1.15 holds it at version 1. "
            'Install Rankview under Python 3.11 or later, with its extra "kfp".'
        )
    if target == "kfp-v1" and not is_first_sdk:
        raise UsageError(
            "The target kfp-v1 needs TFX 1.15. "
            "Install Rankview under Python 3.10 on Linux x86-64, or choose the target kfp."
        )


def _check_name(name: str) -> None:
    # A cluster adds to the name to make those of its runs and labels, which end at 63 characters.
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise UsageError(
            f"The name {name!r} must be up to 63 lower-case letters, digits and hyphens, "
            "start with a letter and not end with a hyphen."
        )


def _check_root(target: str, root: str, serving_dir: storage.Path | None) -> None:
    """Refuses a pipeline root in a store that the target cannot use."""
    if target == "vertex" and not root.startswith("gs://"):
        raise UsageError(f"Vertex AI takes only a gs:// pipeline root, not {root}.")
    if target == "kfp" and not root.startswith(("gs://", "s3://", "minio://")):
        problem = f"A cluster takes only a gs://, s3:// or minio:// pipeline root, not {root}."
        if storage.is_remote(root):
            raise UsageError(problem)
        log.warning("%s This package is for kfp.local alone.", problem)
    if target == "kfp" and root.startswith("minio://") and not serving_dir:
        raise UsageError("Only Kubeflow itself reads minio://. Name a --serving-dir, as s3://.")


def _check_options(target: str, volume: str | None, options: dict[str, Any]) -> None:
    """Refuses a volume, spans or a scorer that the target cannot have."""
    if volume and (target == "vertex" or not re.fullmatch(r"[a-z0-9.-]+:/.*", volume)):
        raise UsageError("A volume is for kfp and kfp-v1, and is written CLAIM:/mount/path.")
    if target == "vertex" and options.get("spans", 1) != 1:
        raise UsageError(
            "TFX cannot resolve a range of spans on Vertex AI. Use one span, or the target kfp."
        )
    training = options.get("training")
    if training and training.scorer:
        source, _, _ = training.scorer.rpartition(":")
        if source.endswith(".py"):
            raise UsageError(
                "A cluster cannot see your scorer's file. "
                "Install it in the image, as module:function."
            )


def _check_paths(train: storage.Paths, root: str, options: dict[str, Any]) -> None:
    """Refuses relative paths."""
    import_options = options.get("import_options") or {}
    side_tables = {name: path for name, path in import_options.items() if name in OTHER_TABLES}
    paths = [
        *as_paths(train, "train"),
        *as_paths(options.get("eval"), "eval"),
        *as_paths(options.get("test"), "test"),
        root,
        *storage.as_list(options.get("serving_dir") or ()),
        *storage.as_list(ColumnOptions(**side_tables).side_tables.values()),
    ]
    for path in paths:
        if isinstance(path, storage.HeldTable):
            raise UsageError(f"A cluster cannot see {path} in memory. Save it, and give its URI.")
        if not storage.is_remote(path) and not os.path.isabs(path):
            raise UsageError(
                f"{path} is relative, and a cluster has no such folder. "
                "Give a URI or a mounted path."
            )
