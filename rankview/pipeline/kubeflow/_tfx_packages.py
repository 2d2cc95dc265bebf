"""The TFX pipeline as a package for Vertex AI, or for version 1 of Kubeflow Pipelines."""

import json
import os
import tempfile
from collections.abc import Sequence
from typing import Any

from rankview import storage
from rankview.column_options import SIDE_TABLES
from rankview.features import FeatureConfig
from rankview.pipeline.tfx._definition import create_pipeline, needs_package_option

_UNCACHED = "Pusher"  # The serving folder can change behind the cache's back.


def tfx_package(
    target: str,
    train: storage.Paths,
    config: FeatureConfig,
    *,
    image: str,
    volume: str | None,
    beam_args: Sequence[str],
    import_options: dict[str, Any] | None = None,
    **options: Any,
) -> str:
    if needs_package_option(beam_args):
        beam_args = [*beam_args, f"--sdk_container_image={image}"]
    # TFX's cache key leaves the image out. Every step depends on the first, which gets it here.
    importing = dict(import_options or {})
    importing["revision"] = f"{importing.get('revision', '')} {image}".strip()
    pipeline = create_pipeline(
        train, config, beam_args=beam_args, import_options=importing, **options
    )
    with tempfile.TemporaryDirectory() as folder:
        if target == "vertex":
            return _for_vertex(pipeline, image, folder, any(map(importing.get, SIDE_TABLES)))
        return _for_argo(pipeline, image, volume, folder)


def _for_vertex(pipeline: Any, image: str, folder: str, has_side_tables: bool) -> str:
    from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as v2

    config = v2.KubeflowV2DagRunnerConfig(default_image=image, use_pipeline_spec_2_1=True)
    job = v2.KubeflowV2DagRunner(config, folder).run(pipeline, write_out=False)
    spec = job["pipelineSpec"]
    # The check of the input that Vertex AI runs would miss a change in a side table.
    for name in [_UNCACHED, *["ExampleGen"] * has_side_tables]:
        spec["root"]["dag"]["tasks"][name]["cachingOptions"] = {}
    importer = spec["deploymentSpec"]["executors"]["ExampleGen_executor"]["container"]
    importer["lifecycle"]["preCacheCheck"]["command"][-1] = "rankview.components._driver"
    return json.dumps(job, indent=2, sort_keys=True)


def _for_argo(pipeline: Any, image: str, volume: str | None, folder: str) -> str:
    from kfp import onprem
    from tfx.orchestration.kubeflow import kubeflow_dag_runner as v1

    class Runner(v1.KubeflowDagRunner):
        def _generate_tfx_ir(self, pipeline: Any) -> Any:
            plan = super()._generate_tfx_ir(pipeline)
            for node in (entry.pipeline_node for entry in plan.nodes):
                node.execution_options.caching_options.enable_cache = node.node_info.id != _UNCACHED
            return plan

    operators = v1.get_default_pipeline_operator_funcs()  # They give the metadata server's address.
    if volume:
        claim, _, path = volume.partition(":")
        operators.append(onprem.mount_pvc(claim, "rankview-data", path))
    config = v1.KubeflowDagRunnerConfig(
        pipeline_operator_funcs=operators,
        tfx_image=image,
        kubeflow_metadata_config=v1.get_default_kubeflow_metadata_config(),
    )
    Runner(folder, "package.yaml", config).run(pipeline)
    return storage.read_bytes(os.path.join(folder, "package.yaml")).decode()
