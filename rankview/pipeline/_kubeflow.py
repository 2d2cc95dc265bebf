"""The pipeline as a Kubeflow package. The only module that imports kfp."""

import os
import re
import tempfile
from collections.abc import Sequence
from typing import Any

from kfp import onprem
from tfx.orchestration.kubeflow import kubeflow_dag_runner as v1
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as v2

from rankview import _files
from rankview.errors import UsageError
from rankview.features import FeatureConfig, as_config, to_yaml
from rankview.pipeline._definition import create_pipeline, needs_package_option

TARGETS = ("vertex", "kfp-v1")


def compile_pipeline(
    train: _files.Paths,
    features: FeatureConfig | _files.Path,
    *,
    image: str,
    pipeline_root: str,
    target: str,
    out: _files.Path,
    volume: str | None = None,
    overwrite: bool = False,
    beam_args: Sequence[str] = (),
    **options: Any,
) -> None:
    """Writes the package for Vertex AI (`vertex`) or Kubeflow Pipelines (`kfp-v1`).

    It reads no data and calls no service. Other options are those of `create_pipeline`.

    Args:
      image: The container image of every step.
      volume: For `kfp-v1`, `CLAIM:/mount/path`: a persistent volume claim to mount in every step.
    """
    _check(target, volume, options)
    if "{{" in to_yaml(features := as_config(features)):
        raise UsageError("Kubeflow would take the {{ in the config for a placeholder. Remove it.")
    data = [
        path
        for paths in (train, options.get("eval", ()), options.get("test", ()))
        for path in _files.as_list(paths)
    ]
    for path in map(os.fspath, filter(None, [*data, pipeline_root, options.get("serving_dir")])):
        if not _files.is_remote(path) and not os.path.isabs(path):
            raise UsageError(
                f"{path} is relative, and a cluster has no such folder. Give a URI or a "
                "mounted path."
            )
    if needs_package_option(beam_args):
        beam_args = [*beam_args, f"--sdk_container_image={image}"]
    with (
        _files.staged(out, overwrite=overwrite) as temporary,
        tempfile.TemporaryDirectory() as scratch,
    ):
        pipeline = create_pipeline(
            train, features, pipeline_root=pipeline_root, beam_args=beam_args, **options
        )
        if target == "vertex":
            name = "package.json"
            config = v2.KubeflowV2DagRunnerConfig(default_image=image, use_pipeline_spec_2_1=True)
            v2.KubeflowV2DagRunner(config, scratch, name).run(pipeline)
        else:
            name = "package.yaml"
            config = v1.KubeflowDagRunnerConfig(
                pipeline_operator_funcs=[_mount(*volume.split(":", 1))] if volume else [],
                tfx_image=image,
                kubeflow_metadata_config=v1.get_default_kubeflow_metadata_config(),
            )
            v1.KubeflowDagRunner(scratch, name, config).run(pipeline)
        with _files.open_write(temporary) as file:
            file.write(_files.read_bytes(os.path.join(scratch, name)))


def _mount(claim: str, path: str) -> Any:
    return onprem.mount_pvc(claim, "rankview-data", path)


def _check(target: str, volume: str | None, options: dict[str, Any]) -> None:
    if target not in TARGETS:
        raise UsageError(f"target must be vertex or kfp-v1, got {target!r}.")
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", options.get("name", "rankview")):
        raise UsageError(
            f"The name {options['name']!r} must be lower-case letters, digits and hyphens."
        )
    if volume and (target == "vertex" or not re.fullmatch(r"[a-z0-9.-]+:/.*", volume)):
        raise UsageError("A volume is for kfp-v1, and is written CLAIM:/mount/path.")
    if target == "vertex" and options.get("spans", 1) != 1:
        raise UsageError(
            "TFX cannot resolve a range of spans on Vertex AI. Use one span, or kfp-v1."
        )
    scorer = getattr(options.get("training"), "scorer", None) or ""
    if scorer.rpartition(":")[0].endswith(".py"):
        raise UsageError(
            "A cluster cannot see your scorer's file. Install it in the image, as module:function."
        )
