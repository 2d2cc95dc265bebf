"""What a package has beside its job, and the checks of what would fail on a cluster."""

import importlib.metadata
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from rankview import cluster, storage
from rankview.console import log, named
from rankview.errors import UsageError
from rankview.job import Job, require_files
from rankview.options import OTHER_TABLES, ColumnOptions
from rankview.pipeline.kubeflow._environment import Environment
from rankview.pipeline.kubeflow._pods import Pods
from rankview.pipeline.kubeflow._secrets import refuse_secrets_in
from rankview.pipeline.local._engines import require
from rankview.steps import all_files


class Package(NamedTuple):
    """The arguments of `compile_pipeline` that are not the job's, which that explains."""

    target: str
    name: str
    image: str
    root: str
    serving_dir: storage.Path | None
    lists_dir: storage.Path | None
    volume: str | None
    pods: Pods
    environment: Environment
    import_options: Mapping[str, Any]

    @property
    def root_folder(self) -> str:
        return self.root.partition("?")[0]  # What follows is about the store.

    @property
    def lists_folder(self) -> str:
        """Only Kubeflow itself reads minio://, and the steps reach that store as S3."""
        in_root = os.path.join(re.sub("^minio:", "s3:", self.root_folder), "lists")
        return os.fspath(self.lists_dir or in_root)


def check_package(package: Package, job: Job) -> None:
    _check_paths(package, job)
    refuse_secrets_in(named("beam_args"), job.beam_args)
    _check_name(package.name)
    _check_root(package.target, package.root, package.serving_dir)
    _check_options(package, job)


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


def _check_name(name: str) -> None:
    # A cluster adds to the name to make those of its runs and labels, which end at 63 characters.
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise UsageError(
            f"The name {name!r} must be up to 63 lower-case letters, digits and hyphens, "
            "start with a letter and not end with a hyphen."
        )


def _check_root(target: str, root: str, serving_dir: storage.Path | None) -> None:
    """Refuses a pipeline root in a store that the target cannot use."""
    if "?" in os.fspath(serving_dir or "") or ("?" in root and target != "kfp"):
        raise UsageError(
            f"Only the root of the target kfp can end in a query. Use {named('env')} instead."
        )
    if target == "vertex" and not root.startswith("gs://"):
        raise UsageError(f"Vertex AI takes only a gs:// pipeline root, not {root}.")
    if target == "kfp" and not root.startswith(("gs://", "s3://", "minio://")):
        problem = f"A cluster takes only a gs://, s3:// or minio:// pipeline root, not {root}."
        if storage.is_remote(root):
            raise UsageError(problem)
        log.warning("%s This package is for kfp.local alone.", problem)
    if target == "kfp" and root.startswith("minio://") and not serving_dir:
        raise UsageError(
            f"Only Kubeflow itself reads minio://. Name a {named('serving_dir')}, as s3://."
        )


def _check_options(package: Package, job: Job) -> None:
    """Refuses what the target cannot have."""
    target = package.target
    volume = package.volume
    if volume and (target == "vertex" or not re.fullmatch(r"[a-z0-9.-]+:/.*", volume)):
        raise UsageError("A volume is for kfp and kfp-v1, and is written CLAIM:/mount/path.")
    if target == "vertex" and job.spans != 1:
        raise UsageError(
            "TFX cannot resolve a range of spans on Vertex AI. Use one span, or the target kfp."
        )
    source, _, _ = (job.training.scorer or "").rpartition(":")
    if source.endswith(".py"):
        raise UsageError(
            "A cluster cannot see your scorer's file. Install it in the image, as module:function."
        )
    if target == "kfp" and job.beam_args:
        raise UsageError(f"The target kfp does not use Beam. Leave {named('beam_args')} out.")
    if target != "kfp" and package.lists_dir:
        raise UsageError(f"{named('lists_dir')} is for the target kfp. Leave it out.")
    if job.dask is not None:
        cluster.check_option(job.dask)
    if target == "kfp" and job.schema:
        raise UsageError(f"The target kfp has no ExampleValidator. Leave {named('schema')} out.")


def _check_paths(package: Package, job: Job) -> None:
    """Refuses tables in memory, paths that hold a secret, and relative ones."""
    options = package.import_options
    side_tables = ColumnOptions(**{name: options[name] for name in OTHER_TABLES if name in options})
    paths = [
        *all_files(job.files_only()),
        package.root,
        *storage.as_list(package.serving_dir or ()),
        *storage.as_list(package.lists_dir or ()),
        *require_files(side_tables.side_tables.values()),
    ]
    refuse_secrets_in("A path", paths)
    for path in paths:
        if not storage.is_remote(path) and not os.path.isabs(path):
            raise UsageError(
                f"{path} is relative, and a cluster has no such folder. "
                "Give a URI or a mounted path."
            )
