"""The model and its rivals on the same lists, measured batch by batch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rankview.evaluation._settings import Evaluation
from rankview.evaluation.metrics._intervals import paired_lead
from rankview.evaluation.metrics._weighted import (
    WeightedValues,
    weighted_differences,
    weighted_means,
    weighted_metrics,
)
from rankview.evaluation.results._split import Means, Rival, Standings
from rankview.learners import LEARNERS

_IN_SERVICE = ("logged_order", "baseline", "previous_model")


class Contest:
    """Measures several scorers, of which one is named `model`.

    Only what a later figure needs is kept.
    """

    def __init__(self, evaluation: Evaluation, metrics: Sequence[str]) -> None:
        self._evaluation = evaluation
        self.metrics = list(metrics)
        # By scorer: the `[metrics, 2, 1]` sums over all lists, and the deciding metric by batch.
        self._totals: dict[str, np.ndarray] = {}
        self._deciding: dict[str, list[WeightedValues]] = defaultdict(list)
        self._model_batches: list[np.ndarray] = []  # Each is `[metrics, 2, lists]`.

    @property
    def is_empty(self) -> bool:
        return not self._model_batches

    def add(
        self,
        labels: np.ndarray,
        list_sizes: np.ndarray,
        scores: Mapping[str, np.ndarray],
        boosts: np.ndarray | None,
    ) -> None:
        """Measures each scorer on a batch."""
        evaluation = self._evaluation
        measured = {}
        for scorer, its_scores in scores.items():
            by_metric = weighted_metrics(
                labels, its_scores, list_sizes, evaluation.no_relevant, self.metrics, boosts
            )
            self._deciding[scorer].append(by_metric[evaluation.metric])
            measured[scorer] = np.stack(list(by_metric.values()))
            batch_totals = measured[scorer].sum(axis=2, keepdims=True)
            self._totals[scorer] = self._totals.get(scorer, 0) + batch_totals
        self._model_batches.append(measured["model"].astype(np.float32))

    def absorb(self, later: "Contest") -> None:
        for scorer, totals in later._totals.items():
            self._totals[scorer] = self._totals.get(scorer, 0) + totals
            self._deciding[scorer] += later._deciding[scorer]
        self._model_batches += later._model_batches

    def model_by_list(self) -> np.ndarray:
        """Returns the model's `[metrics, 2, lists]` over all batches."""
        return np.concatenate(self._model_batches, axis=2)

    def rivals_in_service(self) -> dict[str, WeightedValues]:
        """Returns the deciding metric on each list, for the rankers that the model may replace."""
        return {name: self.deciding_by_list(name) for name in _IN_SERVICE if name in self._deciding}

    def standings(self, groups: np.ndarray | None) -> Standings:
        """Returns each scorer's means, and the model's leads. Intervals resample any `groups`."""
        model = self.deciding_by_list("model")
        baselines = {}
        parts = {}
        for scorer in self._deciding:
            if scorer == "model":
                continue
            differences = weighted_differences(model, self.deciding_by_list(scorer))
            rival = Rival(self._means(scorer), paired_lead(differences, groups))
            if scorer in LEARNERS:
                parts[scorer] = rival
            else:
                baselines[scorer] = rival
        return Standings(self._means("model"), baselines, parts)

    def _means(self, scorer: str) -> Means:
        return weighted_means(self.metrics, self._totals[scorer])

    def deciding_by_list(self, scorer: str) -> WeightedValues:
        return np.concatenate(self._deciding[scorer], axis=1)
