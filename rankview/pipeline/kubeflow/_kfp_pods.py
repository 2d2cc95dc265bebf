"""What the pods of the `kfp` package are given, and whether the backend can start them."""

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import yaml
from kfp import dsl

from rankview.errors import UsageError, suggest
from rankview.pipeline.kubeflow._environment import Environment
from rankview.pipeline.kubeflow._kfp_components import STEPS

Limits = str | Mapping[str, str] | None

MAX_ARGUMENT = 2**17  # What Linux allows one argument, or one variable of the environment.
_DRIVER_TEMPLATE_BYTES = 4096  # Room for what the backend puts around our part.
_OTHER_STEPS = ""  # Among limits by step, the key for all steps that are not named.
# How each kind of limit is written: a pattern, and an example for the user.
_QUANTITIES = {
    "cpu": (r"\d+(\.\d+)?|\d+m", "4 or 500m"),
    "memory": (r"(\d+(?:\.\d+)?)([KMGT])(i?)", "8Gi"),
}
# These look at what can change between runs. All else follows from their results.
_UNCACHED_STEPS = ("find_data", "ingest", "push")


@dataclasses.dataclass(frozen=True)
class Pods:
    """What the pods of the steps are given. The limits are by step."""

    image: str
    volume: str | None
    environment: Environment
    cpu: dict[str, str]
    memory: dict[str, str]

    def add_task(self, step: str, **inputs: Any) -> dsl.PipelineTask:
        """Adds a step to the pipeline that is being defined."""
        component = dsl.component(STEPS[step], base_image=self.image, install_kfp_package=False)
        if step in _UNCACHED_STEPS:
            inputs["run"] = dsl.PIPELINE_JOB_ID_PLACEHOLDER
        task = component(**inputs)
        task.set_caching_options(step not in _UNCACHED_STEPS)
        if cpu := self.cpu.get(step) or self.cpu.get(_OTHER_STEPS):
            task.set_cpu_limit(cpu)
        if memory := self.memory.get(step) or self.memory.get(_OTHER_STEPS):
            task.set_memory_limit(_in_whole_units(memory))
        for name, value in self.environment.variables.items():
            task.set_env_variable(name, value)
        if self.volume or self.environment.secrets:
            self._add_what_only_kubernetes_has(task)
        return task

    def _add_what_only_kubernetes_has(self, task: dsl.PipelineTask) -> None:
        from kfp import kubernetes

        if self.volume:
            claim, _, mount_path = self.volume.partition(":")
            kubernetes.mount_pvc(task, claim, mount_path)
        for name, variables in self.environment.secrets.items():
            kubernetes.use_secret_as_env(task, name, variables)


def limits_by_step(kind: str, limits: Limits) -> dict[str, str]:
    """Checks the user's limits of the kind `cpu` or `memory`, and returns them by step."""
    if not limits:
        return {}
    by_step = limits if isinstance(limits, Mapping) else {_OTHER_STEPS: limits}
    pattern, example = _QUANTITIES[kind]
    for step, limit in by_step.items():
        if step and step not in STEPS:
            raise UsageError(f"There is no step {step!r} to limit. {suggest(step, STEPS)}")
        if not re.fullmatch(pattern, str(limit)):
            raise UsageError(f"A {kind} limit is written as in {example}, got {limit!r}.")
    return {step: str(limit) for step, limit in by_step.items()}


def _in_whole_units(memory: str) -> str:
    """Returns `1536Mi` for `1.5Gi`. Kubeflow takes no fraction, and Kubernetes no capital K."""
    ((number, unit, binary),) = re.findall(_QUANTITIES["memory"][0], memory)
    if "." not in number and (unit, binary) != ("K", ""):
        return memory
    base = 1024 if binary else 1000
    megabytes = float(number) * base ** ("KMGT".index(unit) - 1)
    return f"{math.ceil(megabytes)}M{binary}"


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
