"""Two models on the same lists: which is better, and which queries changed."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankview import report
from rankview.errors import DataError, UsageError
from rankview.evaluation import (
    Evaluation,
    Lead,
    SplitResult,
    assess_lists,
    check_slices,
    suited_to,
)
from rankview.serving import AnyModel, Version, labelled_lists, lists_to_score, version_of

_OF_MEASURING = ("label", "judgments", "unjudged", "position", "group", "time", "baseline")


@dataclasses.dataclass(frozen=True)
class HeadToHead:
    """In `result`, the second model is the `model` and the first is the `previous_model`."""

    models: list[str]
    metric: str
    result: SplitResult

    @property
    def lead(self) -> Lead:
        """The second model's lead over the first."""
        return self.result.deciding.baselines["previous_model"].lead

    @property
    def means(self) -> list[dict[str, float]]:
        """The metrics of each model."""
        standings = self.result.deciding
        return [standings.baselines["previous_model"].means, standings.model]

    @property
    def summary(self) -> str:
        first, second = self.models
        before, after = (means[self.metric] for means in self.means)
        corrected = " (corrected for position)" if self.result.corrected else ""
        return (
            f"{self.metric}{corrected} is {after:.4f} for {second}, against {before:.4f} for "
            f"{first}: a lead of {self.lead.value:+.4f} ({self.lead.interval_text()})."
        )

    def page(self) -> str:
        titles = {
            "previous_model": self.models[0],
            "model": self.models[1],
            "random": "Random order",
            "logged_order": "Logged order",
            "baseline": "Production scores",
        }
        return report.render_comparison(self.result, self.metric, titles, self.summary)

    def to_json(self) -> dict[str, Any]:
        changes = self.result.changes
        return {
            "models": self.models,
            "metric": self.metric,
            "is_corrected": self.result.corrected is not None,
            "lists": self.result.counts.lists,
            "metrics": self.means,
            "lead": self.lead.value,
            "interval": [self.lead.low, self.lead.high],
            "changes": changes.to_json() if changes else None,
        }


def compare_models(
    models: Sequence[AnyModel], data: Any, evaluation: Evaluation, columns: Mapping[str, Any]
) -> HeadToHead:
    """Scores the lists with both models, each of which reads them as it did in training."""
    if len(models) != 2:
        raise UsageError(f"--on compares two models, got {len(models)}.")
    first, second = (version_of(model) for model in models)
    metric, result = measure_on(data, second, evaluation, columns, rival=first)
    titles = [
        os.fspath(model) if isinstance(model, str | os.PathLike) else f"the {ordinal} model"
        for model, ordinal in zip(models, ("first", "second"))
    ]
    return HeadToHead(titles, metric, result)


def measure_on(
    data: Any,
    version: Version,
    evaluation: Evaluation,
    columns: Mapping[str, Any],
    rival: Version | None = None,
) -> tuple[str, SplitResult]:
    """Returns the deciding metric, and a model's figures on labelled data."""
    with labelled_lists(data, version.config, version.counts, **columns) as lists:
        config = lists.config
        if config.label is None:
            raise DataError(
                "The data has no labels to measure by. Name their column with --label, "
                "or join them with --judgments."
            )
        check_slices(config, evaluation.slices)
        rival_scores = None
        if rival:
            sizes = np.concatenate([batch.list_sizes for batch in lists.read_batches()])
            rival_sizes, rival_scores = _score_all(data, rival, columns)
            if not np.array_equal(sizes, rival_sizes):
                raise DataError(
                    "The two models group these rows into different lists. Name them with --query."
                )
        examination = None
        if config.with_role("position"):
            examination = version.ranker.examination or (
                rival.ranker.examination if rival else None
            )
        if examination:
            evaluation = suited_to(config, evaluation)
        result = assess_lists(
            lists.read_batches, version.ranker, rival_scores, examination, evaluation
        )
    return evaluation.metric, result


def _score_all(
    data: Any, version: Version, columns: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the size of each list, and the score of each document."""
    sizes = []
    scores = []
    for_scoring = {name: value for name, value in columns.items() if name not in _OF_MEASURING}
    with lists_to_score(data, version, **for_scoring) as lists:
        for batch in lists.batches:
            sizes.append(batch.list_sizes)
            scores.append(version.ranker.scores(batch))
    return np.concatenate(sizes), np.concatenate(scores)
