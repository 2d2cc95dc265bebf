"""The orders that a model is compared with."""

from typing import NamedTuple

import numpy as np

from rankview.evaluation._settings import Evaluation, measure
from rankview.evaluation.metrics import _metrics
from rankview.records import ListBatch, numbers_of, positions_of


class SortKey(NamedTuple):
    """One numeric column used as the score."""

    title: str
    column: int
    sign: int

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        return _gaps_last(self.sign * matrix[:, self.column])


def best_feature(
    batch: ListBatch, evaluation: Evaluation, boosts: np.ndarray | None
) -> SortKey | None:
    matrix, start, candidates = batch.matrix(), 0, []
    for feature, part in batch.numeric_parts():
        titles = feature.columns or (
            [feature.name]
            if part.shape[1] == 1
            else [f"{feature.name}[{i}]" for i in range(part.shape[1])]
        )
        if feature in batch.config.examples and (feature.columns or len(titles) <= 512):
            for column, title in enumerate(titles, start):
                candidates += [
                    SortKey(title, column, 1),
                    SortKey(f"{title} (lowest first)", column, -1),
                ]
        start += len(titles)

    def quality(key: SortKey) -> float:
        return _metrics.ratio(
            measure(evaluation, batch.labels, key.scores(matrix), batch.list_sizes, boosts)
        )

    return max(candidates, key=quality, default=None)


def baseline_scores(batch: ListBatch, key: SortKey | None) -> dict[str, np.ndarray]:
    scores = {"random": np.zeros(len(batch.labels))}
    if key:
        scores["best_feature"] = key.scores(batch.matrix())
    if (positions := positions_of(batch)) is not None:
        scores["logged_order"] = _gaps_last(-positions)
    if feature := batch.config.with_role("baseline"):
        scores["baseline"] = _gaps_last(numbers_of(batch, feature))
    return scores


def _gaps_last(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), -np.inf, values)
