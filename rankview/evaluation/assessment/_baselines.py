"""The orders that a model is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankview.evaluation._settings import Evaluation, measure
from rankview.evaluation.metrics._weighted import weighted_mean
from rankview.features import Feature
from rankview.records import ListBatch, numbers_of, positions_of

_MAX_VECTOR_LENGTH = 512  # The numbers of a longer vector are tried only if they have names.


class SortKey(NamedTuple):
    """One numeric column used as the score."""

    title: str
    column: int  # Of `ListBatch.matrix`.
    sign: int

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        return _missing_last(self.sign * matrix[:, self.column])


def find_best_feature(
    batch: ListBatch, evaluation: Evaluation, boosts: np.ndarray | None
) -> SortKey | None:
    """Returns the single number that ranks the batch best, or None if documents have none."""
    matrix = batch.matrix()

    def quality(key: SortKey) -> float:
        scores = key.scores(matrix)
        return weighted_mean(measure(evaluation, batch.labels, scores, batch.list_sizes, boosts))

    return max(_sort_keys(batch), key=quality, default=None)


def _sort_keys(batch: ListBatch) -> list[SortKey]:
    """Returns each number of the documents as a key, in both directions."""
    keys = []
    first_column = 0
    for feature, values in batch.numeric_parts():
        titles = _column_titles(feature, width=values.shape[1])
        is_long_vector = not feature.columns and len(titles) > _MAX_VECTOR_LENGTH
        if feature in batch.config.examples and not is_long_vector:
            for column, title in enumerate(titles, first_column):
                keys.append(SortKey(title, column, 1))
                keys.append(SortKey(f"{title} (lowest first)", column, -1))
        first_column += len(titles)
    return keys


def _column_titles(feature: Feature, width: int) -> Sequence[str]:
    if feature.columns:
        return feature.columns
    if width == 1:
        return [feature.name]
    return [f"{feature.name}[{index}]" for index in range(width)]


def baseline_scores(batch: ListBatch, best_feature: SortKey | None) -> dict[str, np.ndarray]:
    """Returns the scores of each baseline that the data allows."""
    scores = {"random": np.zeros(len(batch.labels))}  # A tie earns the mean over all orders.
    if best_feature:
        scores["best_feature"] = best_feature.scores(batch.matrix())
    positions = positions_of(batch)
    if positions is not None:
        scores["logged_order"] = _missing_last(-positions)
    if feature := batch.config.with_role("baseline"):
        scores["baseline"] = _missing_last(numbers_of(batch, feature))
    return scores


def _missing_last(scores: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(scores), -np.inf, scores)
