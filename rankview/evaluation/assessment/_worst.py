"""The lists that a model ranks worst, as the report shows them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rankview.evaluation._naming import as_text, name_scores
from rankview.evaluation.metrics import _metrics
from rankview.features import Feature
from rankview.records import ListBatch

WORST_LISTS, _SHOWN_DOCUMENTS = 8, 8


def worst_lists(
    batch: ListBatch, scores: np.ndarray, metric: np.ndarray, first_number: int
) -> Iterator[dict[str, Any]]:
    """`metric` has a value for each list."""
    named = list(name_scores(batch, scores, first_number))
    config, splits = batch.config, batch.document_splits
    judged = np.flatnonzero(_metrics.has_relevant(batch.labels, batch.list_sizes))
    text_rows = {
        f.name: (batch.values(f.name), batch.row_splits(f.name))
        for f in (*config.context, *config.examples)
        if f.role == "text"
    }

    def text(features: Sequence[Feature], row: int) -> str:
        cells = [text_rows[f.name] for f in features if f.name in text_rows]
        return " · ".join(" ".join(map(as_text, v[s[row] : s[row + 1]]))[:120] for v, s in cells)

    for index in map(int, sorted(judged, key=metric.__getitem__)[:WORST_LISTS]):
        one, labels = named[index], batch.labels[splits[index] : splits[index + 1]]
        order = np.argsort(-one.scores, kind="stable")
        ranks = np.argsort(order)
        # The top of the ranking, then the best documents that it missed.
        missed = [
            at for at in np.argsort(-labels, kind="stable") if labels[at] > 0 and ranks[at] >= 5
        ]
        shown = sorted(
            itertools.islice([*order[:5], *missed], _SHOWN_DOCUMENTS), key=ranks.__getitem__
        )
        documents = [
            {
                "rank": int(ranks[at]) + 1,
                "id": one.documents[at],
                "text": text(config.examples, splits[index] + at),
                "label": float(labels[at]),
                "score": float(one.scores[at]),
            }
            for at in shown
        ]
        query = {"query": one.query, "text": text(config.context, index), "size": len(labels)}
        yield {**query, "value": float(metric[index]), "documents": documents}
