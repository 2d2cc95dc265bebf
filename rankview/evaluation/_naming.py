"""Where scores come from, and the ids of the lists and documents that they belong to."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rankview.features import Feature, FeatureConfig
from rankview.learners import Examination
from rankview.records import Buffer, ListBatch


class ScoredList(NamedTuple):
    query: str
    documents: list[str]
    scores: np.ndarray
    reasons: np.ndarray | None = None  # `[documents, n]`, if the scores were explained.


def name_scores(batch: ListBatch, scores: np.ndarray, first_number: int) -> Iterator[ScoredList]:
    """Without ids, lists are numbered from `first_number` and documents from 1 in each list.

    Where the data has ids, a missing one stays blank, since a number could be another's id.
    """
    query_id, document_id = batch.config.query_id, batch.config.document_id
    queries, documents = first_texts(batch, query_id), first_texts(batch, document_id)
    splits = batch.document_splits
    for index, (start, end) in enumerate(itertools.pairwise(splits)):
        names = [
            documents.get(row, "" if document_id else str(row - start + 1))
            for row in range(start, end)
        ]
        yield ScoredList(
            queries.get(index, "" if query_id else str(first_number + index)),
            names,
            scores[start:end],
        )


def first_texts(batch: ListBatch, feature: Feature | None) -> dict[int, str]:
    """The first value of each row that has one, as text."""
    if feature is None:
        return {}
    values, splits = batch.values(feature.name), batch.row_splits(feature.name)
    rows = np.flatnonzero(np.diff(splits))
    return {int(row): as_text(value) for row, value in zip(rows, values[splits[rows]])}


def as_text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


class Ranker(Protocol):
    """What evaluation needs of a model."""

    config: FeatureConfig
    examination: Examination | None
    learner: dict[str, Any]

    def part_scores(self, records: Sequence[Buffer]) -> dict[str, np.ndarray]:
        """The scores of each part of a blend."""

    def scores(self, records: Sequence[Buffer]) -> np.ndarray:
        """`[documents]` for ELWC records, list after list."""


def boosts_of(ranker: Ranker, batch: ListBatch) -> np.ndarray | None:
    return ranker.examination.boosts(batch) if ranker.examination else None
