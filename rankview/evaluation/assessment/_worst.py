"""The lists that a model ranks worst, as the report shows them."""

from collections.abc import Sequence

import numpy as np

from rankview.evaluation._naming import as_text, name_scores
from rankview.evaluation.metrics._metrics import has_relevant
from rankview.evaluation.results._split import RankedDocument, WorstList
from rankview.features import Feature
from rankview.records import ListBatch

WORST_LISTS = 8
_SHOWN_DOCUMENTS = 8
_TOP_DOCUMENTS = 5  # These are shown whatever their labels.
_SHOWN_CHARACTERS = 120


def worst_lists(
    batch: ListBatch, scores: np.ndarray, values: np.ndarray, first_number: int
) -> list[WorstList]:
    """Returns the batch's worst lists among those that have a relevant document.

    Args:
      values: The deciding metric of each list.
      first_number: What the first list is called if lists have no ids.
    """
    scored_lists = list(name_scores(batch, scores, first_number))
    query_texts = _Texts(batch, batch.config.context)
    document_texts = _Texts(batch, batch.config.examples)
    candidates = np.flatnonzero(has_relevant(batch.labels, batch.list_sizes)).tolist()
    candidates.sort(key=lambda index: values[index])

    worst = []
    for index in candidates[:WORST_LISTS]:
        scored = scored_lists[index]
        start, end = batch.document_splits[index : index + 2]
        labels = batch.labels[start:end]
        documents = [
            RankedDocument(
                rank=rank,
                id=scored.documents[place],
                text=document_texts.of_row(start + place),
                label=float(labels[place]),
                score=float(scored.scores[place]),
            )
            for rank, place in _shown_documents(labels, scored.scores)
        ]
        text = query_texts.of_row(index)
        worst.append(WorstList(scored.query, text, len(labels), float(values[index]), documents))
    return worst


def _shown_documents(labels: np.ndarray, scores: np.ndarray) -> list[tuple[int, int]]:
    """Chooses the top of a list's ranking, and then the best documents that it missed.

    Returns each one's rank, from 1, and its place in the list, in the order of their ranks.
    """
    by_score = np.argsort(-scores, kind="stable")
    by_label = np.argsort(-labels, kind="stable")
    ranks = np.argsort(by_score) + 1
    missed = [place for place in by_label if labels[place] > 0 and ranks[place] > _TOP_DOCUMENTS]
    shown = [*by_score[:_TOP_DOCUMENTS], *missed][:_SHOWN_DOCUMENTS]
    return sorted((int(ranks[place]), int(place)) for place in shown)


class _Texts:
    """The text features of a batch's queries, or of its documents."""

    def __init__(self, batch: ListBatch, features: Sequence[Feature]) -> None:
        self._columns = [
            (batch.values(feature.name), batch.row_splits(feature.name))
            for feature in features
            if feature.role == "text"
        ]

    def of_row(self, row: int) -> str:
        """Returns the beginning of each of the row's texts, on one line."""
        texts = []
        for values, splits in self._columns:
            text = " ".join(as_text(value) for value in values[splits[row] : splits[row + 1]])
            texts.append(text[:_SHOWN_CHARACTERS])
        return " · ".join(texts)
