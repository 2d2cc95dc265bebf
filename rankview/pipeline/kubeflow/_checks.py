"""Refuses, while compiling, what would fail on a cluster."""

import importlib.metadata
import os
import re
from typing import Any

from rankview import storage
from rankview._progress import log
from rankview.column_options import OTHER_TABLES, ColumnOptions
from rankview.errors import UsageError
from rankview.pipeline.local._engines import require
from rankview.tables import as_paths


def require_sdk(target: str) -> None:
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


def check_name(name: str) -> None:
    # A cluster adds to the name to make those of its runs and labels, which end at 63 characters.
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise UsageError(
            f"The name {name!r} must be up to 63 lower-case letters, digits and hyphens, "
            "start with a letter and not end with a hyphen."
        )


def check_root(target: str, root: str, serving_dir: storage.Path | None) -> None:
    """Refuses a pipeline root in a store that the target cannot use."""
    if "?" in os.fspath(serving_dir or "") or ("?" in root and target != "kfp"):
        raise UsageError("Only the root of the target kfp can end in a query. Use --env instead.")
    if target == "vertex" and not root.startswith("gs://"):
        raise UsageError(f"Vertex AI takes only a gs:// pipeline root, not {root}.")
    if target == "kfp" and not root.startswith(("gs://", "s3://", "minio://")):
        problem = f"A cluster takes only a gs://, s3:// or minio:// pipeline root, not {root}."
        if storage.is_remote(root):
            raise UsageError(problem)
        log.warning("%s This package is for kfp.local alone.", problem)
    if target == "kfp" and root.startswith("minio://") and not serving_dir:
        raise UsageError("Only Kubeflow itself reads minio://. Name a --serving-dir, as s3://.")


def check_options(target: str, volume: str | None, options: dict[str, Any]) -> None:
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


def check_paths(train: storage.Paths, root: str, options: dict[str, Any]) -> None:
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
