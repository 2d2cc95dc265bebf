"""The TFX pipeline as an Argo workflow, for version 1 of Kubeflow Pipelines."""

import copy
import functools
import os
import tempfile
from typing import Any

import yaml
from kfp import onprem
from kubernetes import client
from tfx.orchestration.kubeflow import kubeflow_dag_runner as v1
from tfx.orchestration.pipeline import Pipeline

from rankview import storage
from rankview.pipeline.kubeflow._attempt import with_empty_outputs
from rankview.pipeline.kubeflow._environment import Environment
from rankview.pipeline.kubeflow._package import Package
from rankview.pipeline.kubeflow._pods import STEPS, Pods, quantity
from rankview.pipeline.kubeflow._tfx_steps import UNCACHED, step_of

_RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


class _Runner(v1.KubeflowDagRunner):
    """Turns the cache off for some steps, and on for all others."""

    def _generate_tfx_ir(self, pipeline: Pipeline) -> Any:
        plan = super()._generate_tfx_ir(pipeline)
        for entry in plan.nodes:
            node = entry.pipeline_node
            node.execution_options.caching_options.enable_cache = node.node_info.id not in UNCACHED
        return plan


def argo_workflow(pipeline: Pipeline, package: Package) -> str:
    """Returns it in YAML."""
    operators = v1.get_default_pipeline_operator_funcs()  # They give the metadata server's address.
    if package.volume:
        claim, _, path = package.volume.partition(":")
        operators.append(onprem.mount_pvc(claim, "rankview-data", path))
    operators.append(functools.partial(_set_environment, package.environment))
    operators.append(functools.partial(_size_and_place, package.pods))
    config = v1.KubeflowDagRunnerConfig(
        pipeline_operator_funcs=operators,
        tfx_image=package.image,
        kubeflow_metadata_config=v1.get_default_kubeflow_metadata_config(),
    )
    with tempfile.TemporaryDirectory() as folder:
        _Runner(folder, "package.yaml", config).run(pipeline)
        workflow = yaml.safe_load(storage.read_bytes(os.path.join(folder, "package.yaml")))
    _complete(workflow["spec"], package.pods)
    return yaml.safe_dump(workflow, sort_keys=False)


def _set_environment(environment: Environment, step: Any) -> Any:
    for name, value in environment.variables.items():
        step.container.add_env_variable(client.V1EnvVar(name, value))
    for secret, variables in environment.secrets.items():
        for key, name in variables.items():
            selector = client.V1SecretKeySelector(key=key, name=secret)
            source = client.V1EnvVarSource(secret_key_ref=selector)
            step.container.add_env_variable(client.V1EnvVar(name, value_from=source))
    return step


def _size_and_place(pods: Pods, operator: Any) -> Any:
    step = step_of(operator.name)
    pod = pods.of(step)
    container = operator.container
    requests = pods.requests_of(step)
    container.set_cpu_request(requests.cpu)
    container.set_memory_request(requests.memory)
    if pod.cpu:
        container.set_cpu_limit(requests.cpu)
    if pod.memory:
        container.set_memory_limit(requests.memory)
    if pod.disk:
        container.set_ephemeral_storage_request(quantity(pod.disk))
        container.set_ephemeral_storage_limit(quantity(pod.disk))
    if pod.gpus:
        container.add_resource_limit(pod.gpu_resource(), str(pod.gpus))
    if retries := pods.retries_of(step):
        operator.set_retry(retries, policy="Always", backoff_duration="60s")
    if pod.deadline:
        operator.set_timeout(pod.deadline)
    for label, value in pod.node_selector.items():
        operator.add_node_selector_constraint(label, value)
    for toleration in pod.tolerations:
        operator.add_toleration(client.V1Toleration(**toleration._asdict()))
    return operator


def _complete(spec: dict[str, Any], pods: Pods) -> None:
    """Adds what the SDK has no call for, and takes out a variable that both it and TFX set."""
    for template in spec["templates"]:
        if "container" not in template:
            continue
        pod = pods.of(step_of(template["name"]))
        container = template["container"]
        container["command"] = with_empty_outputs(container["command"])
        container["env"] = list(
            {variable["name"]: variable for variable in container["env"]}.values()
        )
        if pod.restricted:
            container["securityContext"] = copy.deepcopy(_RESTRICTED)
        if pod.service_account:
            template["serviceAccountName"] = pod.service_account
    # Argo has these only for the whole workflow.
    secrets = dict.fromkeys(name for step in STEPS for name in pods.of(step).pull_secrets)
    if secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in secrets]
