"""The steps as tasks of the `kfp` package, and whether the backend can start their pods."""

import json
from typing import Any

import yaml
from kfp import dsl, kubernetes

from rankview.pipeline.kubeflow._kfp_components import STEPS
from rankview.pipeline.kubeflow._package import Package
from rankview.pipeline.kubeflow._pods import Pod, quantity

MAX_ARGUMENT = 2**17  # What Linux allows one argument, or one variable of the environment.
_DRIVER_TEMPLATE_BYTES = 4096  # Room for what the backend puts around our part.
_SCRATCH = "/rankview-scratch"  # Not a path that a user would give a volume.
# These look at what can change between runs. All else follows from their results.
_UNCACHED_STEPS = ("find_data", "ingest", "push")


def add_task(package: Package, step: str, **inputs: Any) -> dsl.PipelineTask:
    """Adds a step to the pipeline that is being defined."""
    component = dsl.component(STEPS[step], base_image=package.image, install_kfp_package=False)
    if step in _UNCACHED_STEPS:
        inputs["run"] = dsl.PIPELINE_JOB_ID_PLACEHOLDER
    task = component(**inputs)
    task.set_caching_options(step not in _UNCACHED_STEPS)
    requests = package.pods.requests_of(step)
    task.set_cpu_request(requests.cpu)
    task.set_memory_request(requests.memory)
    if retries := package.pods.retries_of(step):
        task.set_retry(retries, backoff_duration="60s")
    _set_limits(task, package.pods.of(step))
    _place(task, package.pods.of(step))
    for name, value in package.environment.variables.items():
        task.set_env_variable(name, value)
    for name, variables in package.environment.secrets.items():
        kubernetes.use_secret_as_env(task, name, variables)
    if package.volume:
        claim, _, mount_path = package.volume.partition(":")
        kubernetes.mount_pvc(task, claim, mount_path)
    return task


def _set_limits(task: dsl.PipelineTask, pod: Pod) -> None:
    if pod.cpu:
        task.set_cpu_limit(pod.cpu)
    if pod.memory:
        task.set_memory_limit(quantity(pod.memory))
    if pod.gpus:
        task.set_accelerator_type(pod.gpu_resource())
        task.set_accelerator_limit(pod.gpus)
    if pod.disk:  # The SDK cannot request ephemeral storage.
        kubernetes.empty_dir_mount(
            task, "rankview-scratch", _SCRATCH, size_limit=quantity(pod.disk)
        )
        task.set_env_variable("TMPDIR", _SCRATCH)
    if pod.deadline:
        kubernetes.set_timeout(task, pod.deadline)


def _place(task: dsl.PipelineTask, pod: Pod) -> None:
    for label, value in pod.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    for toleration in pod.tolerations:
        kubernetes.add_toleration(task, **toleration._asdict())
    if pod.pull_secrets:
        kubernetes.set_image_pull_secrets(task, list(pod.pull_secrets))
    if pod.restricted:  # The backend sets the rest of that level.
        kubernetes.set_security_context(task, run_as_non_root=True)


def argument_size(package: str) -> int:
    """Returns the bytes of the largest argument that the backend gives a pod: the whole DAG."""
    return len(_dag_and_parameters(package)[0].encode())


def older_variable_size(package: str) -> int:
    """Returns the bytes of the variable in which backends up to 2.5 hold all arguments twice."""
    quoted = json.dumps(_dag_and_parameters(package), ensure_ascii=False)
    return 2 * len(quoted.encode()) + _DRIVER_TEMPLATE_BYTES


def _dag_and_parameters(package: str) -> list[str]:
    root = next(yaml.safe_load_all(package))["root"]
    parts = (root, root["inputDefinitions"])
    return [json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in parts]
