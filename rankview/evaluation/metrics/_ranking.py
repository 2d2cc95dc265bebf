"""The one definition of every ranking metric, in NumPy.

Tied scores earn the mean over all their orders (McSherry and Najork, ECIR 2008), so the order
in which documents were stored never counts.
"""

import functools
from typing import NamedTuple

import numpy as np

KINDS = ("ndcg", "mrr", "map", "precision", "recall")


class Rules(NamedTuple):
    gain: str = "exponential"
    relevant: float | None = None  # The least label that is relevant. By default, any above 0.
    is_trec: bool = False  # Precision then divides by its cut-off, even in a shorter list.


class Ranking:
    """The labelled documents of many lists, flat, each list in order of falling score.

    A document whose score is NaN was not retrieved. It counts only toward the best possible result.
    """

    def __init__(
        self, labels: np.ndarray, scores: np.ndarray, sizes: np.ndarray, rules: Rules
    ) -> None:
        labelled = labels >= 0
        self._count, self._rules = len(sizes), rules
        self._owners = np.repeat(np.arange(len(sizes)), sizes)[labelled]
        order = np.lexsort((-scores[labelled], self._owners))
        scores, self._labels = scores[labelled][order], labels[labelled][order].astype(float)
        self._is_retrieved = ~np.isnan(scores)
        sizes = np.bincount(self._owners, minlength=len(sizes))
        self._list_starts = (np.cumsum(sizes) - sizes)[self._owners]
        self._ranks = np.arange(len(order)) - self._list_starts + 1
        starts_tie = (self._ranks == 1) | (scores != np.roll(scores, 1))
        self._ties = np.cumsum(starts_tie) - 1
        self._tie_starts = np.flatnonzero(starts_tie)[self._ties]
        self._tie_sizes = np.bincount(self._ties)[self._ties]
        self._is_relevant = (
            self._labels > 0 if rules.relevant is None else self._labels >= rules.relevant
        )
        self._tie_hits = np.bincount(self._ties, self._is_relevant)[self._ties]
        self.relevant_counts = self._total(self._is_relevant)
        self.has_gain = self._total(self._labels > 0) > 0

    def _total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners, values, self._count)

    def _within(self, cutoff: float) -> np.ndarray:
        return (self._ranks <= cutoff) & self._is_retrieved

    def _hits_above_tie(self) -> np.ndarray:
        hits = np.cumsum(self._is_relevant) - self._is_relevant
        return hits[self._tie_starts] - hits[self._list_starts]

    def _hits(self, cutoff: float) -> np.ndarray:
        return self._total(self._within(cutoff) * self._tie_hits / self._tie_sizes)

    @functools.cached_property
    def _ideal(self) -> np.ndarray:
        return self._labels[np.lexsort((-self._labels, self._owners))]

    def ndcg(self, cutoff: float) -> np.ndarray:
        top = self._ideal[self._list_starts]

        def gains(labels: np.ndarray) -> np.ndarray:
            if self._rules.gain == "linear":
                return labels
            # Divided by 2^top, or large labels would overflow.
            return np.exp2(labels - top) * -np.expm1(-labels * np.log(2))

        discounts = (self._ranks <= cutoff) / np.log2(self._ranks + 1)
        shared = np.bincount(self._ties, gains(self._labels))[self._ties] / self._tie_sizes
        return self._total(shared * discounts * self._is_retrieved) / self._total(
            gains(self._ideal) * discounts
        )

    def ideal_dcg(self, cutoff: float) -> np.ndarray:
        return self._total(
            (np.exp2(self._ideal) - 1) * (self._ranks <= cutoff) / np.log2(self._ranks + 1)
        )

    def precision(self, cutoff: float) -> np.ndarray:
        is_fixed = self._rules.is_trec and cutoff < np.inf
        return self._hits(cutoff) / (
            cutoff if is_fixed else self._total(self._within(cutoff)).clip(1)
        )

    def recall(self, cutoff: float) -> np.ndarray:
        return self._hits(cutoff) / self.relevant_counts

    def map(self, cutoff: float) -> np.ndarray:
        within = np.arange(len(self._ranks)) - self._tie_starts
        tied_hits_above = within * (self._tie_hits - 1) / np.maximum(self._tie_sizes - 1, 1)
        precisions = (self._hits_above_tie() + tied_hits_above + 1) / self._ranks
        return (
            self._total(self._within(cutoff) * self._tie_hits / self._tie_sizes * precisions)
            / self.relevant_counts
        )

    def mrr(self, cutoff: float) -> np.ndarray:
        left = self._tie_sizes - (np.arange(len(self._ranks)) - self._tie_starts)
        # The chance of a hit here, given none so far in this tie.
        hit = np.minimum(self._tie_hits / left, 1) * (self._hits_above_tie() == 0)
        log_miss = np.log1p(-np.where(hit < 1, hit, 0))
        before = np.cumsum(log_miss) - log_miss
        is_reachable = (left >= self._tie_hits) & self._within(cutoff)
        return self._total(
            np.exp(before - before[self._tie_starts]) * hit * is_reachable / self._ranks
        )
