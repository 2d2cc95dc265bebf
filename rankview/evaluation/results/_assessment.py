"""The figures of all splits, with what it takes to read them."""

import dataclasses

from rankview.evaluation.results._split import Json, SplitResult
from rankview.features import RUN_ORDER
from rankview.model import Examination

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Learner:
    """What a model says about how it was fitted."""

    name: str
    shares: dict[str, float]  # Of the network and the trees in the score.
    notes: list[str]

    def to_json(self) -> Json:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> "Learner":
        return cls(stored["name"], dict(stored["shares"]), list(stored["notes"]))


@dataclasses.dataclass(frozen=True)
class Period:
    """The times of a split's first and last list. Both are None if no list has a time."""

    first: float | None
    last: float | None
    shown: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Assessment:
    """How a model did beside its baselines, on each split but `train`."""

    metric: str  # The deciding one.
    conventions: dict[str, str]  # How the metrics are defined, in words.
    splits: dict[str, SplitResult]
    best_feature: str | None = None  # The best single number to sort by.
    baseline: str | None = None  # The feature that holds the scores of another ranker.
    learner: Learner | None = None  # Version 0.1 stored none.
    examination: Examination | None = None  # If the data is a click log.
    times: dict[str, Period] | None = None  # By split, `train` too, if the config has a time.

    @property
    def no_relevant(self) -> str:
        """What a list with nothing relevant counts as: `zero`, `one` or `skip`."""
        return self.conventions["no_relevant"]

    @property
    def is_corrected(self) -> bool:
        """Whether the deciding figures are corrected for position."""
        return self.examination is not None

    @property
    def metric_title(self) -> str:
        """The deciding metric, as a sentence names it."""
        return f"{self.metric} (corrected for position)" if self.is_corrected else self.metric

    def rival_titles(self) -> dict[str, str]:
        """Returns what to call each baseline and each part of a blend in a table."""
        titles = {
            "random": "Random order",
            "best_feature": "Best single feature",
            "network": "The network alone",
            "trees": "The trees alone",
            "logged_order": "Logged order",
            "baseline": "Production scores",
            "previous_model": "Last blessed model",
        }
        if self.best_feature:
            titles["best_feature"] += f": {self.best_feature}"
        if self.baseline == RUN_ORDER:
            titles["baseline"] = "The run's own order"
        elif self.baseline:
            titles["baseline"] += f": {self.baseline}"
        if self.learner:
            for part, share in self.learner.shares.items():
                titles[part] += f": {share:.0%} of the blend"
        return titles

    def to_json(self) -> Json:
        stored: Json = {
            "version": FORMAT_VERSION,
            "metric": self.metric,
            "conventions": dict(self.conventions),
            "best_feature": self.best_feature,
            "learner": self.learner.to_json() if self.learner else {},
        }
        if self.baseline:
            stored["baseline"] = self.baseline
        for name, split in self.splits.items():
            split.add_to_json(stored, name)
        if self.examination:
            stored |= _examination_to_json(self.examination)
        if self.times:
            stored["times"] = {
                split: dataclasses.asdict(period) for split, period in self.times.items()
            }
        return stored

    @classmethod
    def from_json(cls, stored: Json) -> "Assessment":
        splits = {name: SplitResult.from_json(stored, name) for name in stored["counts"]}
        times = None
        if "times" in stored:
            times = {split: Period(**period) for split, period in stored["times"].items()}
        return cls(
            metric=stored["metric"],
            conventions=stored["conventions"],
            splits=splits,
            best_feature=stored["best_feature"],
            baseline=stored.get("baseline"),
            learner=Learner.from_json(stored["learner"]) if stored.get("learner") else None,
            examination=_examination_from_json(stored) if "positions" in stored else None,
            times=times,
        )


def _examination_to_json(examination: Examination) -> Json:
    return {
        "position_bias": list(examination.curve),
        "positions": {
            "top": examination.top,
            "source": examination.source,
            "click_rates": list(examination.click_rates),
            "doubt": examination.doubt,
        },
    }


def _examination_from_json(stored: Json) -> Examination:
    return Examination(curve=stored["position_bias"], **stored["positions"])
