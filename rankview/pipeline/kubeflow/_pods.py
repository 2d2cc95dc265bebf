"""How the pods of a package are sized, placed and repeated: by `--pods FILE`, and by default."""

import dataclasses
import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from rankview import storage
from rankview.console import log, named
from rankview.errors import UsageError, first_few, suggest
from rankview.features import seconds_in
from rankview.job import read_mapping
from rankview.learners import parse_bytes

STEPS = ("find_data", "ingest", "check", "analyze", "train", "evaluate", "push", "report")

Limits = str | Mapping[str, str] | None

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_LABEL = re.compile(r"([a-z0-9.-]+/)?[A-Za-z0-9][\w.-]{0,62}")
_TOLERATION_VALUES = {
    "operator": ("Equal", "Exists"),
    "effect": ("NoSchedule", "PreferNoSchedule", "NoExecute"),
}
_USUAL_RETRIES = 2
_USUAL_GPU = "nvidia.com/gpu"


class Toleration(NamedTuple):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None
    toleration_seconds: int | None = None


@dataclasses.dataclass(frozen=True)
class Pod:
    """One step's pod. What the user has not set is None or empty. Amounts are in bytes."""

    cpu: str | None = None
    memory: int | None = None
    disk: int | None = None
    gpus: int | None = None
    gpu_type: str | None = None
    retries: int | None = None
    deadline: int | None = None  # In seconds.
    node_selector: Mapping[str, str] = dataclasses.field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    pull_secrets: tuple[str, ...] = ()
    service_account: str | None = None
    restricted: bool = True

    def gpu_resource(self) -> str:
        """Returns the name under which Kubernetes counts the GPUs."""
        if self.gpu_type and "/" not in self.gpu_type:
            raise UsageError(
                f"On Kubernetes, gpu_type is a resource such as {_USUAL_GPU}, and not "
                f"{self.gpu_type}. Choose the model of GPU with node_selector."
            )
        return self.gpu_type or _USUAL_GPU


class Requests(NamedTuple):
    cpu: str
    memory: str


class Pods:
    """The pods of all steps. `cpu` and `memory` win over the file."""

    def __init__(
        self, file: storage.Path | Mapping[str, Any] | None, cpu: Limits, memory: Limits
    ) -> None:
        source = named("pods")
        written = dict(file) if isinstance(file, Mapping) else {}
        if file is not None and not isinstance(file, Mapping):
            source = os.fspath(file)
            written = read_mapping(source)
        by_step = written.pop("steps", None) or {}
        if not isinstance(by_step, Mapping):
            raise UsageError(f"{source}: under steps, write each step's name and its settings.")
        self._for_all = _parsed(written, source)
        self._by_step: dict[str, dict[str, Any]] = {step: {} for step in STEPS}
        for step, own in by_step.items():
            self._settings_of(step, source).update(_parsed(own, f"{source}, step {step}"))
        for name, limits in (("cpu", cpu), ("memory", memory)):
            self._add_limits(name, limits)
        typed = [pod for pod in map(self.of, STEPS) if pod.gpu_type]
        if typed and not any(pod.gpus for pod in typed):
            log.warning("%s: gpu_type has no effect without gpus.", source)

    def of(self, step: str) -> Pod:
        return Pod(**self._for_all | self._by_step[step])

    def requests_of(self, step: str) -> Requests:
        """A size that the user has set is the limit too. The usual ones are no limit."""
        pod = self.of(step)
        usual = Requests("2", "4Gi") if step == "train" else Requests("1", "2Gi")
        return Requests(pod.cpu or usual.cpu, quantity(pod.memory) if pod.memory else usual.memory)

    def retries_of(self, step: str) -> int:
        """A push that ended without saying so would push again, so only its own setting counts."""
        if step == "push":
            return self._by_step[step].get("retries", 0)
        retries = self.of(step).retries
        return _USUAL_RETRIES if retries is None else retries

    def note_not_held(self, target: str, names: Collection[str], remedy: str = "") -> None:
        """Warns of those of these settings that the user has made."""
        given = {*self._for_all, *(name for own in self._by_step.values() for name in own)}
        if lost := [name for name in names if name in given]:
            log.warning("The target %s cannot hold %s. %s", target, first_few(lost), remedy)

    def _settings_of(self, step: str, source: str) -> dict[str, Any]:
        if step not in STEPS:
            raise UsageError(f"{source}: there is no step {step!r}. {suggest(str(step), STEPS)}")
        return self._by_step[step]

    def _add_limits(self, name: str, limits: Limits) -> None:
        by_step = dict(limits) if isinstance(limits, Mapping) else {"": limits}
        if for_all := by_step.pop("", None):
            self._for_all |= _parsed({name: for_all}, named(name))
            for own in self._by_step.values():
                own.pop(name, None)
        for step, limit in by_step.items():
            self._settings_of(step, named(name)).update(_parsed({name: limit}, named(name)))


def quantity(amount: int) -> str:
    """Returns bytes as a whole number of the largest unit, since Kubeflow takes no fraction."""
    units = {"Ti": 2**40, "T": 10**12, "Gi": 2**30, "G": 10**9, "Mi": 2**20, "M": 10**6}
    for unit, size in units.items():
        if amount % size == 0:
            return f"{amount // size}{unit}"
    return f"{-(-amount // 2**20)}Mi"


def _parsed(written: Any, source: str) -> dict[str, Any]:
    if not isinstance(written, Mapping):
        raise UsageError(f"{source}: write a setting on each line, as in `memory: 8Gi`.")
    settings = {}
    for name, value in written.items():
        if name not in _FORMS:
            raise UsageError(
                f"{source}: there is no setting {name!r}. {suggest(str(name), _FORMS)}"
            )
        parse, example = _FORMS[name]
        try:
            settings[name] = parse(value)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise UsageError(
                f"{source}: {name} is written as in {example}, got {value!r:.80}."
            ) from None
    return settings


def _matching(pattern: str | re.Pattern[str], value: Any) -> str:
    if not re.fullmatch(pattern, str(value)):
        raise ValueError(value)
    return str(value)


def _cores(value: Any) -> str:
    return _matching(r"(?=.*[1-9])(\d+(\.\d+)?|\d+m)", value)


def _bytes(value: Any) -> int:
    return _positive(parse_bytes("A size", value))


def _count(value: Any) -> int:
    return int(_matching(r"\d{1,3}", value))


def _positive(number: int) -> int:
    if not number:
        raise ValueError(number)
    return number


def _labels(value: Any) -> dict[str, str]:
    return {_matching(_LABEL, key): _label_value(text) for key, text in value.items()}


def _label_value(value: Any) -> str:
    return _matching(r"[\w.-]{0,63}", str(value).lower() if isinstance(value, bool) else value)


def _toleration(written: Any) -> Toleration:
    rest = {**written}
    key = _matching(_LABEL, rest.pop("key")) if "key" in rest else None
    seconds = rest.pop("tolerationSeconds", None)
    fields = {name: _label_value(text) for name, text in rest.items()}
    toleration = Toleration(
        key, toleration_seconds=None if seconds is None else int(seconds), **fields
    )
    is_known = all(
        fields.get(name, known[0]) in known for name, known in _TOLERATION_VALUES.items()
    )
    is_whole = not toleration.value if toleration.operator == "Exists" else bool(key)
    suits_effect = seconds is None or toleration.effect == "NoExecute"
    if not (is_known and is_whole and suits_effect):
        raise ValueError(written)
    return toleration


def _tolerations(value: Any) -> tuple[Toleration, ...]:
    return tuple(map(_toleration, value))


def _names(value: Any) -> tuple[str, ...]:
    return tuple(_matching(_NAME, name) for name in ([value] if isinstance(value, str) else value))


# How each setting is parsed, and an example for the user.
_FORMS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "cpu": (_cores, "4 or 500m"),
    "memory": (_bytes, "8Gi"),
    "disk": (_bytes, "50Gi"),
    "gpus": (_count, "1"),
    "gpu_type": (lambda value: _matching(_LABEL, value), "nvidia.com/gpu or NVIDIA_L4"),
    "retries": (_count, "2"),
    "deadline": (lambda value: _positive(seconds_in(value)), "90min or 6h"),
    "node_selector": (_labels, "{pool: batch}"),
    "tolerations": (_tolerations, "[{key: batch, operator: Exists, effect: NoSchedule}]"),
    "pull_secrets": (_names, "[registry]"),
    "service_account": (lambda value: _matching(_NAME, value), "ranker"),
    "restricted": (lambda value: {"true": True, "false": False}[str(value).lower()], "false"),
}
