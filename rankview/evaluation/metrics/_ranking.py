"""The one definition of every ranking metric, in NumPy.

Tied scores earn the mean over all their orders (McSherry and Najork, ECIR 2008), so the order
in which documents were stored never counts.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Rules(NamedTuple):
    """The choices on which conventions differ."""

    gain: str = "exponential"
    relevant: float | None = None  # The least label that is relevant. By default, any above 0.
    is_trec: bool = False  # Precision then divides by its cut-off, even in a shorter list.


def owners_of(sizes: np.ndarray) -> np.ndarray:
    """Returns for each document the index of its list: `[0, 0, 1]` for the sizes `[2, 1]`."""
    return np.repeat(np.arange(len(sizes)), sizes)


class Ranking:
    """The labelled documents of many lists, flat, each list in order of falling score.

    A hit is a relevant document. A tie is a run of equal scores in a list, even a run of one.
    A document whose score is NaN was not retrieved. It counts only toward the best possible result.

    The private arrays have a value for each document. The public ones, and the metrics, have one
    for each list. A metric means nothing for a list without a hit.
    """

    def __init__(
        self, labels: np.ndarray, scores: np.ndarray, sizes: np.ndarray, rules: Rules
    ) -> None:
        self._rules = rules
        self._list_count = len(sizes)

        is_labelled = labels >= 0
        self._owners = owners_of(sizes)[is_labelled]
        order = np.lexsort((-scores[is_labelled], self._owners))
        scores = scores[is_labelled][order]
        self._labels = labels[is_labelled][order].astype(float)
        self._is_retrieved = ~np.isnan(scores)
        if rules.relevant is None:
            self._is_hit = self._labels > 0
        else:
            self._is_hit = self._labels >= rules.relevant

        labelled_sizes = np.bincount(self._owners, minlength=self._list_count)
        self._list_starts = (np.cumsum(labelled_sizes) - labelled_sizes)[self._owners]
        self._ranks = np.arange(len(order)) - self._list_starts + 1

        starts_tie = (self._ranks == 1) | (scores != np.roll(scores, 1))
        self._ties = np.cumsum(starts_tie) - 1  # The number of each document's tie.
        self._tie_starts = np.flatnonzero(starts_tie)[self._ties]
        self._tie_sizes = np.bincount(self._ties)[self._ties]
        self._tie_hits = self._sum_over_tie(self._is_hit)

        self.relevant_counts = self._sum_by_list(self._is_hit)
        self.has_gain = self._sum_by_list(self._labels > 0) > 0

    def ndcg(self, cutoff: float) -> np.ndarray:
        discounts = (self._ranks <= cutoff) / np.log2(self._ranks + 1)
        expected_gains = self._sum_over_tie(self._gains(self._labels)) / self._tie_sizes
        dcg = self._sum_by_list(expected_gains * discounts * self._is_retrieved)
        return dcg / self._sum_by_list(self._gains(self._ideal_labels) * discounts)

    def ideal_dcg(self, cutoff: float) -> np.ndarray:
        """Returns the DCG of the best order, always with exponential gain."""
        gains = np.exp2(self._ideal_labels) - 1
        return self._sum_by_list(gains * (self._ranks <= cutoff) / np.log2(self._ranks + 1))

    def precision(self, cutoff: float) -> np.ndarray:
        hits = self._sum_by_list(self._hit_chances(cutoff))
        if self._rules.is_trec and cutoff < np.inf:
            return hits / cutoff
        return hits / self._sum_by_list(self._is_within(cutoff)).clip(1)

    def recall(self, cutoff: float) -> np.ndarray:
        return self._sum_by_list(self._hit_chances(cutoff)) / self.relevant_counts

    def average_precision(self, cutoff: float) -> np.ndarray:
        # Given a hit at this rank, the tie's other hits spread evenly over its other ranks.
        other_ranks = np.maximum(self._tie_sizes - 1, 1)
        tied_hits_above = self._places_in_tie() * (self._tie_hits - 1) / other_ranks
        precisions = (self._hits_above_tie() + tied_hits_above + 1) / self._ranks
        return self._sum_by_list(self._hit_chances(cutoff) * precisions) / self.relevant_counts

    def reciprocal_rank(self, cutoff: float) -> np.ndarray:
        ranks_left = self._tie_sizes - self._places_in_tie()
        # The chance of a hit here, given none so far in this tie. Only the first hit counts.
        hit_chances = np.minimum(self._tie_hits / ranks_left, 1) * (self._hits_above_tie() == 0)
        # The chance of none so far in this tie is a running product, taken as a sum of logarithms.
        log_misses = np.log1p(-np.where(hit_chances < 1, hit_chances, 0))
        log_misses_above = np.cumsum(log_misses) - log_misses
        none_so_far = np.exp(log_misses_above - log_misses_above[self._tie_starts])
        can_be_first = (ranks_left >= self._tie_hits) & self._is_within(cutoff)
        return self._sum_by_list(none_so_far * hit_chances * can_be_first / self._ranks)

    @functools.cached_property
    def _ideal_labels(self) -> np.ndarray:
        """The labels of each list in falling order."""
        return self._labels[np.lexsort((-self._labels, self._owners))]

    def _gains(self, labels: np.ndarray) -> np.ndarray:
        """Returns the gains of the labels, up to a factor for each list, which NDCG cancels."""
        if self._rules.gain == "linear":
            return labels
        # 2^label - 1 is divided by 2^top, or large labels would overflow.
        top = self._ideal_labels[self._list_starts]
        return np.exp2(labels - top) * -np.expm1(-labels * np.log(2))

    def _sum_by_list(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners, values, self._list_count)

    def _sum_over_tie(self, values: np.ndarray) -> np.ndarray:
        """Returns for each document the sum of the values in its tie."""
        return np.bincount(self._ties, values)[self._ties]

    def _is_within(self, cutoff: float) -> np.ndarray:
        return (self._ranks <= cutoff) & self._is_retrieved

    def _hit_chances(self, cutoff: float) -> np.ndarray:
        """Returns the chance that each rank holds a hit, and 0 beyond the cut-off."""
        return self._is_within(cutoff) * self._tie_hits / self._tie_sizes

    def _places_in_tie(self) -> np.ndarray:
        """Returns how many documents of its tie stand above each document."""
        return np.arange(len(self._ranks)) - self._tie_starts

    def _hits_above_tie(self) -> np.ndarray:
        """Returns how many hits of its list stand above each document's tie."""
        hits_before = np.cumsum(self._is_hit) - self._is_hit
        return hits_before[self._tie_starts] - hits_before[self._list_starts]


# Each kind of metric, as a function of a ranking and a cut-off.
KINDS: dict[str, Callable[[Ranking, float], np.ndarray]] = {
    "ndcg": Ranking.ndcg,
    "mrr": Ranking.reciprocal_rank,
    "map": Ranking.average_precision,
    "precision": Ranking.precision,
    "recall": Ranking.recall,
}
