"""Metrics under the rules of trec_eval, which count the relevant documents that a list lacks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankview.evaluation.metrics._metrics import per_list
from rankview.evaluation.metrics._ranking import Rules

TREC_RULES = Rules(gain="linear", relevant=1, is_trec=True)


class Labelled(NamedTuple):
    """Documents in any order, each with its label and the index of its list."""

    labels: np.ndarray
    owners: np.ndarray

    def select(self, is_chosen: np.ndarray) -> "Labelled":
        return Labelled(self.labels[is_chosen], self.owners[is_chosen])


class RunLists(NamedTuple):
    """What a ranker retrieved for some queries, and the judged documents that it missed."""

    retrieved: Labelled
    scores: np.ndarray
    id_ranks: np.ndarray  # The place of each retrieved document's id among the sorted ids.
    missed: Labelled
    list_count: int

    def measure(
        self, names: Sequence[str], rules: Rules, no_relevant: str
    ) -> dict[str, np.ndarray]:
        """Returns each metric for each list. A repeated document counts at its best score."""
        is_kept = self._is_best_of_its_id()
        retrieved = self.retrieved.select(is_kept)
        scores = self.scores[is_kept]
        if rules.is_trec:
            scores = _in_trec_order(scores, self.id_ranks[is_kept])

        labels = np.concatenate([retrieved.labels, self.missed.labels])
        owners = np.concatenate([retrieved.owners, self.missed.owners])
        scores = np.concatenate([scores, np.full(len(self.missed.labels), np.nan)])
        order = np.argsort(owners, kind="stable")
        sizes = np.bincount(owners, minlength=self.list_count)
        return per_list(labels[order], scores[order], sizes, no_relevant, names, rules)

    def _is_best_of_its_id(self) -> np.ndarray:
        keys = self.retrieved.owners * (self.id_ranks.max(initial=0) + 1) + self.id_ranks
        best_first = np.argsort(-self.scores, kind="stable")
        _, firsts = np.unique(keys[best_first], return_index=True)
        is_best = np.zeros(len(keys), bool)
        is_best[best_first[firsts]] = True
        return is_best


def _in_trec_order(scores: np.ndarray, id_ranks: np.ndarray) -> np.ndarray:
    """Returns scores without ties that put the documents in trec_eval's order.

    trec_eval 9.0 compares scores as float32, and then puts the later id first.
    """
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32)
    worst_first = np.lexsort((id_ranks, rounded))
    return np.argsort(worst_first).astype(float)
