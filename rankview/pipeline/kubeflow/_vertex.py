"""The TFX pipeline as a job for Vertex AI."""

import json
import tempfile
from typing import Any

from kfp.pipeline_spec import pipeline_spec_pb2
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as v2
from tfx.orchestration.pipeline import Pipeline

from rankview.errors import UsageError
from rankview.options import OTHER_TABLES
from rankview.pipeline.kubeflow._attempt import with_empty_outputs
from rankview.pipeline.kubeflow._package import Package
from rankview.pipeline.kubeflow._pods import Pod
from rankview.pipeline.kubeflow._tfx_steps import UNCACHED, step_of

_ResourceSpec = pipeline_spec_pb2.PipelineDeploymentConfig.PipelineContainerSpec.ResourceSpec
_NOT_HELD = ("disk", "deadline", "node_selector", "tolerations", "pull_secrets", "restricted")


def vertex_job(pipeline: Pipeline, package: Package) -> str:
    """Returns it in JSON."""
    pods = package.pods
    pods.note_not_held("vertex", _NOT_HELD, "Vertex AI chooses and runs the machines itself.")
    pods.note_not_held("vertex", ["service_account"], "Pass it to `submit`.")
    # Vertex AI answers a resolver by itself.
    steps = {node.id: step_of(node.id) for node in pipeline.components}
    steps = {name: step for name, step in steps.items() if step != "find_data"}
    for node in pipeline.components:
        if node.id in steps and (resources := _resources(pods.of(steps[node.id]))).ByteSize():
            node.with_platform_config(resources)

    defaults = {
        value.name: value.default
        for node in pipeline.components
        for value in node.exec_properties.values()
        if isinstance(value, RuntimeParameter)
    }
    config = v2.KubeflowV2DagRunnerConfig(default_image=package.image, use_pipeline_spec_2_1=True)
    with tempfile.TemporaryDirectory() as folder:
        job = v2.KubeflowV2DagRunner(config, folder).run(pipeline, defaults, write_out=False)
    spec = job["pipelineSpec"]
    for name, parameter in spec["root"]["inputDefinitions"]["parameters"].items():
        parameter["defaultValue"] = defaults[name]  # For a run that names only the others.
    tasks = spec["root"]["dag"]["tasks"]
    executors = spec["deploymentSpec"]["executors"]
    for name, step in steps.items():
        container = executors[f"{name}_executor"]["container"]
        container["command"] = with_empty_outputs(container["command"])
        if retries := pods.retries_of(step):  # TFX has no call for this.
            tasks[name]["retryPolicy"] = {"maxRetryCount": retries, "backoffDuration": "60s"}
    for name in UNCACHED:
        tasks[name]["cachingOptions"] = {}
    # The check of the input that Vertex AI runs would miss a change in a side table.
    if any(package.import_options.get(name) for name in OTHER_TABLES):
        tasks["ExampleGen"]["cachingOptions"] = {}
    # That check is a program. TFX's own is replaced by our driver.
    importer = executors["ExampleGen_executor"]["container"]
    importer["lifecycle"]["preCacheCheck"]["command"][-1] = "rankview.components._driver"
    return json.dumps(job, indent=2, sort_keys=True)


def _resources(pod: Pod) -> Any:
    resources = _ResourceSpec()
    if pod.cpu:
        is_in_thousandths = pod.cpu.endswith("m")
        resources.cpu_limit = float(pod.cpu.removesuffix("m")) / (1000 if is_in_thousandths else 1)
    if pod.memory:
        resources.memory_limit = pod.memory / 10**9
    if pod.gpus:
        if not pod.gpu_type or "/" in pod.gpu_type:
            raise UsageError(
                "Vertex AI needs a gpu_type of its own beside gpus, such as NVIDIA_L4."
            )
        resources.accelerator.type = pod.gpu_type
        resources.accelerator.count = pod.gpus
    return resources
