"""The one definition of every ranking metric, in NumPy.

Tied scores earn the mean over all their orders (McSherry and Najork, ECIR 2008), so the order
in which documents were stored never counts.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankview.console import named
from rankview.errors import DataError
from rankview.records import order_within

_ERR_TOP_GRADE = 4  # As in gdeval, the script of TREC's Web track.
_TINY = 1e-300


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

    Only the ties that hold a label above 0 earn anything, so the arrays keep just their documents.
    The counts and the metrics have a value for each list, which means nothing without a hit.

    With `boosts`, each hit counts as that many in precision, recall and average precision.
    """

    def __init__(
        self,
        labels: np.ndarray,
        scores: np.ndarray,
        sizes: np.ndarray,
        rules: Rules,
        boosts: np.ndarray | None = None,
    ) -> None:
        self._rules = rules
        self._list_count = len(sizes)

        owners = owners_of(sizes)
        rows = np.flatnonzero(labels >= 0)
        if len(rows) < len(labels):
            owners = owners[rows]
            scores = scores[rows]
            sizes = np.bincount(owners, minlength=len(sizes))
        order = order_within(-scores, owners)
        rows = rows[order]
        scores = scores[order]
        self._labelled_counts = sizes
        self._retrieved_counts = sizes - np.bincount(owners[np.isnan(scores)], minlength=len(sizes))

        list_starts = np.cumsum(sizes) - sizes
        starts_tie = np.ones(len(scores) + 1, bool)
        starts_tie[1:-1] = scores[1:] != scores[:-1]
        starts_tie[list_starts] = True
        places = _in_ties_with(np.flatnonzero(labels[rows]), starts_tie)
        rows = rows[places]

        self._owners = owners[places]
        self._ranks = places - list_starts[self._owners] + 1
        self._labels = labels[rows].astype(float)
        self._is_retrieved = ~np.isnan(scores[places])
        if rules.relevant is None:
            self._is_hit = self._labels > 0
        else:
            self._is_hit = self._labels >= rules.relevant
        self._hits = self._is_hit.astype(float)
        if boosts is not None:
            self._hits *= boosts[rows]

        self._list_starts = self._owners.searchsorted(np.arange(len(sizes)))[self._owners]
        starts_tie = starts_tie[places]
        self._ties = np.cumsum(starts_tie) - 1  # The number of each document's tie.
        self._tie_starts = np.flatnonzero(starts_tie)[self._ties]
        self._tie_sizes = np.bincount(self._ties)[self._ties]
        self._tie_hits = self._sum_over_tie(self._hits)

        self.relevant_counts = self._sum_by_list(self._hits)
        self.has_gain = self._sum_by_list(self._labels > 0) > 0

    def ndcg(self, cutoff: float) -> np.ndarray:
        discounts = (self._ranks <= cutoff) / np.log2(self._ranks + 1)
        expected_gains = self._sum_over_tie(self._gains(self._labels)) / self._tie_sizes
        dcg = self._sum_by_list(expected_gains * discounts * self._is_retrieved)
        ideal_gains = self._gains(self._ideal_labels)
        return dcg / self._sum_by_list(ideal_gains * self._ideal_discounts(cutoff))

    def ideal_dcg(self, cutoff: float) -> np.ndarray:
        """Returns the DCG of the best order, always with exponential gain."""
        gains = np.exp2(self._ideal_labels) - 1
        return self._sum_by_list(gains * self._ideal_discounts(cutoff))

    def precision(self, cutoff: float) -> np.ndarray:
        hits = self._sum_by_list(self._hit_chances(cutoff))
        if self._rules.is_trec and cutoff < np.inf:
            return hits / cutoff
        return hits / np.minimum(self._retrieved_counts, cutoff).clip(1)

    def recall(self, cutoff: float) -> np.ndarray:
        return self._sum_by_list(self._hit_chances(cutoff)) / self.relevant_counts

    def average_precision(self, cutoff: float) -> np.ndarray:
        # Given a hit at this rank, the tie's other hits spread evenly over its other ranks.
        other_ranks = np.maximum(self._tie_sizes - 1, 1)
        # The hit itself counts as 1, unless it is boosted.
        own_hit = self._sum_over_tie(self._hits**2) / self._tie_hits.clip(_TINY)
        tied_hits_above = self._places_in_tie() * (self._tie_hits - own_hit) / other_ranks
        precisions = (self._hits_above_tie() + tied_hits_above + 1) / self._ranks
        return self._sum_by_list(self._hit_chances(cutoff) * precisions) / self.relevant_counts

    def r_precision(self, _: float) -> np.ndarray:
        """Returns the precision at as many ranks as the list has hits."""
        is_within = self._ranks <= self.relevant_counts[self._owners]
        return self._sum_by_list(self._hit_chances(np.inf) * is_within) / self.relevant_counts

    def bpref(self, _: float) -> np.ndarray:
        """Returns the mean over the hits of 1 less the share of the misses that stand above.

        A miss is judged and not relevant. No more misses count than the list has hits.
        """
        most_misses = self.relevant_counts[self._owners]
        list_misses = (self._labelled_counts - self._sum_by_list(self._is_hit))[self._owners]
        above_tie = self._ranks[self._tie_starts] - 1 - self._hits_above_tie()
        above_tie = np.minimum(above_tie, most_misses)
        # Any number of the tie's own misses is as likely to come first, until the limit is met.
        tied = self._tie_sizes - self._tie_hits
        room = np.minimum(tied, most_misses - above_tie)
        misses_above = above_tie + (room * (room + 1) / 2 + (tied - room) * room) / (tied + 1)
        earned = 1 - misses_above / np.minimum(list_misses, most_misses).clip(1)
        return self._sum_by_list(earned * self._hits * self._is_retrieved) / self.relevant_counts

    def expected_reciprocal_rank(self, cutoff: float) -> np.ndarray:
        """Returns the mean of 1 / rank at which a user stops, who reads down until satisfied."""
        if self._labels.max(initial=0) > _ERR_TOP_GRADE:
            raise DataError(
                f"err is defined for labels up to {_ERR_TOP_GRADE}, and one is "
                f"{self._labels.max():g}. Change the labels with {named('grades')}, or use ndcg."
            )
        passes = 1 - (np.exp2(self._labels) - 1) / 2**_ERR_TOP_GRADE
        log_passes_above = np.cumsum(np.log(passes)) - np.log(passes)
        reaches_tie = np.exp(
            log_passes_above[self._tie_starts] - log_passes_above[self._list_starts]
        )
        stops = 1 - passes  # Given that the tie is reached.
        is_open_tie = (self._tie_sizes > 1) & (self._places_in_tie() == 0) & (self._ranks <= cutoff)
        for start in np.flatnonzero(is_open_tie):
            tie = slice(start, start + self._tie_sizes[start])
            stops[tie] = _stops_in_any_order(passes[tie])
        return self._sum_by_list(reaches_tie * stops * self._is_within(cutoff) / self._ranks)

    def success(self, cutoff: float) -> np.ndarray:
        return self._sum_by_list(self._first_hit_chances(cutoff))

    def reciprocal_rank(self, cutoff: float) -> np.ndarray:
        return self._sum_by_list(self._first_hit_chances(cutoff) / self._ranks)

    def _first_hit_chances(self, cutoff: float) -> np.ndarray:
        """Returns the chance that each rank holds the first hit, and 0 beyond the cut-off."""
        ranks_left = self._tie_sizes - self._places_in_tie()
        # The chance of a hit here, given none so far in this tie. Only the first hit counts.
        hit_chances = np.minimum(self._tie_hits / ranks_left, 1) * (self._hits_above_tie() == 0)
        # The chance of none so far in this tie is a running product, taken as a sum of logarithms.
        log_misses = np.log1p(-np.where(hit_chances < 1, hit_chances, 0))
        log_misses_above = np.cumsum(log_misses) - log_misses
        none_so_far = np.exp(log_misses_above - log_misses_above[self._tie_starts])
        can_be_first = (ranks_left >= self._tie_hits) & self._is_within(cutoff)
        return none_so_far * hit_chances * can_be_first

    @functools.cached_property
    def _ideal_labels(self) -> np.ndarray:
        """The labels of each list in falling order."""
        return self._labels[order_within(-self._labels, self._owners)]

    def _ideal_discounts(self, cutoff: float) -> np.ndarray:
        ranks = np.arange(len(self._labels)) - self._list_starts + 1
        return (ranks <= cutoff) / np.log2(ranks + 1)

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
        hits_before = np.cumsum(self._hits) - self._hits
        return hits_before[self._tie_starts] - hits_before[self._list_starts]


def _in_ties_with(chosen: np.ndarray, starts_tie: np.ndarray) -> np.ndarray:
    """Returns the places of all documents that share a tie with a chosen one."""
    if starts_tie[chosen].all() and starts_tie[chosen + 1].all():
        return chosen
    ties = np.cumsum(starts_tie[:-1])
    is_chosen = np.zeros(ties[-1] + 1, bool)
    is_chosen[ties[chosen]] = True
    return np.flatnonzero(is_chosen[ties])


def _stops_in_any_order(passes: np.ndarray) -> np.ndarray:
    """Returns the chance to stop at each place of a tie, given the chance to pass each document."""
    # Entry t is the chance to pass t documents that are drawn from those so far.
    goes_on = np.ones(1 + int((passes == 1).sum()))
    for chance in passes[passes < 1]:
        is_drawn = np.arange(len(goes_on) + 1) / len(goes_on)
        without_it = np.append(goes_on, 0)
        with_it = chance * np.append(0, goes_on)
        goes_on = (1 - is_drawn) * without_it + is_drawn * with_it
    return -np.diff(goes_on)


# Each kind of metric, as a function of a ranking and a cut-off.
KINDS: dict[str, Callable[[Ranking, float], np.ndarray]] = {
    "ndcg": Ranking.ndcg,
    "mrr": Ranking.reciprocal_rank,
    "map": Ranking.average_precision,
    "precision": Ranking.precision,
    "recall": Ranking.recall,
    "success": Ranking.success,
    "r-precision": Ranking.r_precision,
    "bpref": Ranking.bpref,
    "err": Ranking.expected_reciprocal_rank,
}
