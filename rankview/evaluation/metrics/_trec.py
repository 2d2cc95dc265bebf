"""Metrics under the rules of trec_eval, which count the relevant documents that a list lacks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.evaluation.metrics._metrics import per_list
from rankview.evaluation.metrics._ranking import Rules
from rankview.records import order_within

TREC_RULES = Rules(gain="linear", relevant=1, is_trec=True)


class Labelled(NamedTuple):
    """Documents in any order, each with its label and the index of its list."""

    labels: np.ndarray
    owners: np.ndarray

    def select(self, chosen: np.ndarray) -> "Labelled":
        return Labelled(self.labels[chosen], self.owners[chosen])


class RunLists(NamedTuple):
    """What a ranker retrieved for some queries, and the judged documents that it missed."""

    retrieved: Labelled
    scores: np.ndarray
    ids: pa.Array  # Of the retrieved documents, of which none is repeated in its list.
    missed: Labelled
    list_count: int

    def measure(
        self, names: Sequence[str], rules: Rules, no_relevant: str
    ) -> dict[str, np.ndarray]:
        """Returns each metric for each list."""
        labels = np.concatenate([self.retrieved.labels, self.missed.labels])
        owners = np.concatenate([self.retrieved.owners, self.missed.owners])
        scores = np.concatenate([self.scores, np.full(len(self.missed.labels), np.nan)])
        order = np.argsort(owners, kind="stable")
        scores = scores[order]
        if rules.is_trec:
            scores = _in_trec_order(scores, owners[order], self.ids, order)
        sizes = np.bincount(owners, minlength=self.list_count)
        return per_list(labels[order], scores, sizes, no_relevant, names, rules)


def _in_trec_order(
    scores: np.ndarray, owners: np.ndarray, ids: pa.Array, id_rows: np.ndarray
) -> np.ndarray:
    """Returns scores without ties that put the documents in trec_eval's order.

    trec_eval 9.0 compares scores as float32, and then puts the later id first.
    """
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32)
    order = order_within(-rounded, owners)
    rounded = rounded[order]
    is_as_before = np.zeros(len(order) + 1, bool)
    is_as_before[1:-1] = (rounded[1:] == rounded[:-1]) & (owners[1:] == owners[:-1])
    tied = np.flatnonzero(is_as_before[:-1] | is_as_before[1:])
    ties = pa.table({"tie": np.cumsum(~is_as_before[tied]), "id": ids.take(id_rows[order[tied]])})
    by_id = pc.sort_indices(ties, [("tie", "ascending"), ("id", "descending")])
    order[tied] = order[tied][by_id.to_numpy()]
    untied = np.empty(len(order))
    untied[order] = np.arange(len(order), 0, -1.0)
    untied[np.isnan(scores)] = np.nan
    return untied
