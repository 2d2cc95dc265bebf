"""The whole content of metrics.json."""

import dataclasses
import os
from typing import Any

from rankview.evaluation.results._assessment import Assessment
from rankview.evaluation.results._drift import Drift
from rankview.evaluation.results._split import Json, Means


@dataclasses.dataclass(frozen=True)
class Importance:
    """What happens when each feature is shuffled. metrics.json has no `reliance`."""

    lists: int  # In the sample.
    drops: dict[str, float]  # How far the metric falls, the largest drop first.
    # The share of the scores' variance within lists that goes with the feature.
    reliance: dict[str, float] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Verdict:
    """The outcome in a sentence, and what else the user should know."""

    text: str
    warnings: list[str]
    blessed: bool | None = None  # None after cross-validation, which has no gate.

    def to_json(self) -> Json:
        stored: Json = {}
        if self.blessed is not None:
            stored["blessed"] = self.blessed
        stored["verdict"] = self.text
        stored["warnings"] = list(self.warnings)
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "Verdict":
        warnings = stored.get("warnings", [])  # Version 0.1 stored none.
        return cls(stored["verdict"], warnings, stored.get("blessed"))


@dataclasses.dataclass(frozen=True)
class Best:
    """The earlier version that did best on a model's eval lists, and by how much it beat it."""

    is_served: bool  # Otherwise it is the one that the served version keeps as its own best.
    lead: float


@dataclasses.dataclass(frozen=True)
class FrozenCounts:
    """What the other figures assume of a history, and the deciding metric without that."""

    refresh_every: str
    has_recent: bool
    figures: dict[str, float]  # Of each split that is later than those before it.

    def sentence(self, metric_title: str) -> str:
        brought = ", and that requests bring their recent ids" if self.has_recent else ""
        assumed = (
            f"The figures assume that `rankview refresh` renews the counts every "
            f"{self.refresh_every}{brought}."
        )
        if not self.figures:
            return assumed
        figures = " and ".join(f"{value:.4f} on {name}" for name, value in self.figures.items())
        return f"{assumed} With frozen counts, {metric_title} is {figures}."


@dataclasses.dataclass(frozen=True)
class EpochFigures:
    """The network's training loss and eval metric after one epoch."""

    epoch: int
    loss: float
    metric: float


@dataclasses.dataclass(frozen=True)
class Anomaly:
    """Something that TFX's ExampleValidator found."""

    split: str
    feature: str
    message: str


@dataclasses.dataclass(frozen=True)
class Versions:
    """The names of two versions in the serving folder."""

    model: str | None  # This model's. None if it was refused.
    serving: str | None  # The one that is served now, if any.

    @classmethod
    def of_folders(cls, pushed: str | None, served_before: str | None) -> "Versions":
        """Names the versions after a run, given the folders of its model and of the last one."""
        serving = pushed or served_before
        return cls(
            model=os.path.basename(pushed) if pushed else None,
            serving=os.path.basename(serving) if serving else None,
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunDetails:
    """What the report step adds from the other steps, and from the engine."""

    history: list[EpochFigures]  # Empty if no network was trained.
    findings: list[dict[str, Any]]  # In the form that `rankview verify --json` prints.
    anomalies: list[Anomaly]
    options: dict[str, Any] | None = None  # Of training and evaluation. A cluster stores none.
    versions: Versions | None = None  # Neither TFX's Reporter nor cross-validation has any.

    def to_json(self) -> Json:
        stored: Json = {
            "history": [dataclasses.asdict(epoch) for epoch in self.history],
            "findings": [dict(finding) for finding in self.findings],
        }
        if self.options is not None:
            stored["options"] = dict(self.options)
        if self.versions:
            stored["model_version"] = self.versions.model
            stored["serving_version"] = self.versions.serving
        stored["anomalies"] = [dataclasses.asdict(anomaly) for anomaly in self.anomalies]
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "RunDetails":
        versions = None
        if "serving_version" in stored:
            versions = Versions(stored["model_version"], stored["serving_version"])
        return cls(
            history=[EpochFigures(**epoch) for epoch in stored["history"]],
            findings=stored["findings"],
            anomalies=[Anomaly(**anomaly) for anomaly in stored["anomalies"]],
            options=stored.get("options"),
            versions=versions,
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    """All that a run or a cross-validation found out about its model."""

    assessment: Assessment
    importance: Importance
    verdict: Verdict
    drift: Drift | None = None  # If a model is served, and it has a profile.
    best: Best | None = None  # The next gate holds its tolerance against that one too.
    folds: list[Means] | None = None  # Only after cross-validation.
    split_rule: str | None = None  # How the lists were held out, unless the user gave them.
    frozen_counts: FrozenCounts | None = None  # If the model has a history.
    details: RunDetails | None = None  # None until the report step has run.

    @property
    def serving_version(self) -> str | None:
        """The version that is served after the run, if there is one and the run knew it."""
        if self.details and self.details.versions:
            return self.details.versions.serving
        return None

    def to_json(self) -> Json:
        stored = self.assessment.to_json()
        if self.folds is not None:
            stored["folds"] = [dict(means) for means in self.folds]
        if self.split_rule:
            stored["split_rule"] = self.split_rule
        if self.frozen_counts:
            stored["frozen_counts"] = dataclasses.asdict(self.frozen_counts)
        stored["importance"] = {"lists": self.importance.lists, "drops": self.importance.drops}
        if self.drift:
            stored["drift"] = self.drift.to_json()
        if self.best:
            stored["best_recent"] = dataclasses.asdict(self.best)
        stored |= self.verdict.to_json()
        if self.details:
            stored |= self.details.to_json()
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "Result":
        """Reads the metrics.json of any version."""
        frozen = stored.get("frozen_counts")
        return cls(
            assessment=Assessment.from_json(stored),
            importance=Importance(**stored["importance"]),
            verdict=Verdict.from_json(stored),
            drift=Drift.from_json(stored["drift"]) if "drift" in stored else None,
            best=Best(**stored["best_recent"]) if "best_recent" in stored else None,
            folds=stored.get("folds"),
            split_rule=stored.get("split_rule"),
            frozen_counts=FrozenCounts(**frozen) if frozen else None,
            details=RunDetails.from_json(stored) if "history" in stored else None,
        )
