"""The one definition of every ranking metric, in NumPy.

Tied scores earn the mean over all their orders (McSherry and Najork, ECIR 2008), so the order
in which documents were stored never counts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rankview.errors import DataError, UsageError

METRICS = (
    *(f"ndcg@{k}" for k in (1, 3, 5, 10)),
    *("ndcg", "mrr", "map"),
    *(f"precision@{k}" for k in (1, 5, 10)),
)
_NO_RELEVANT = {"zero": 0.0, "one": 1.0, "skip": np.nan}
NO_RELEVANT_WORDS = {"zero": "count as 0", "one": "count as 1", "skip": "are skipped"}
BASELINE_TITLES = {
    "random": "Random order",
    "best_feature": "Best single feature",
    "network": "The network alone",
    "trees": "The trees alone",
    "logged_order": "Logged order",
    "baseline": "Production scores",
    "previous_model": "Last blessed model",
}


def check_no_relevant(rule: str) -> None:
    if rule not in _NO_RELEVANT:
        raise UsageError(f"no_relevant must be zero, one or skip, got {rule!r}.")


def conventions(no_relevant: str) -> dict[str, str]:
    return {
        "gain": "2^label - 1",
        "discount": "1 / log2(rank + 1)",
        "relevant": "label > 0",
        "no_relevant": no_relevant,
        "ties": "expected value over their orders",
        "unlabelled_documents": "left out",
        "average": "each list counts once",
    }


def evaluate(
    labels: Any, scores: Any, *, list_sizes: Any, no_relevant: str = "zero"
) -> dict[str, float]:
    """Mean metrics for any ranker's scores, under the convention that the pipeline uses.

    `labels` and `scores` have a value for each document, list after list.

    >>> evaluate([1, 0], [0.5, 0.5], list_sizes=[2])["mrr"]
    0.75
    """
    check_no_relevant(no_relevant)
    labels, scores, sizes = (
        np.asarray(labels, float),
        np.asarray(scores, float),
        np.asarray(list_sizes, int),
    )
    if not labels.shape == scores.shape == (sizes.sum(),):
        raise DataError(
            f"list_sizes adds up to {sizes.sum():,}, but labels has the shape {labels.shape} and "
            f"scores {scores.shape}. Give one flat value for each document."
        )
    if np.isnan(scores).any() or not np.isfinite(labels).all():
        raise DataError("A score or a label is NaN. Use the label -1 to leave a document out.")
    for at in np.flatnonzero((labels < 0) & (labels != -1))[:1]:
        raise DataError(
            f"labels[{at}] is {labels[at]:g}. Make a negative grade 0 if the document is not "
            "relevant, or -1 to leave it out."
        )
    return means(per_list(labels, scores, sizes, no_relevant))


def means(values: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: mean(per_list) for name, per_list in values.items()}


def mean(values: np.ndarray) -> float:
    """Over the lists that were not skipped; 0 if all were."""
    counted = values[~np.isnan(values)]
    return float(counted.mean()) if len(counted) else 0.0


def has_relevant(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.bincount(np.repeat(np.arange(len(sizes)), sizes), labels > 0, len(sizes)) > 0


def per_list(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    no_relevant: str,
    names: Sequence[str] = METRICS,
) -> dict[str, np.ndarray]:
    """Each metric for each list, with NaN for a list that is skipped."""
    ranking = _Ranking(labels, scores, sizes)
    values = {}
    for name in names:
        kind, _, cutoff = name.partition("@")
        with np.errstate(invalid="ignore", divide="ignore"):
            value = getattr(ranking, kind)(float(cutoff or "inf"))
        values[name] = np.where(ranking.relevant_counts > 0, value, _NO_RELEVANT[no_relevant])
    return values


def weighted(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    no_relevant: str,
    names: Sequence[str] = METRICS,
    boosts: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """For each metric, `[2, lists]`: each list's value times its weight, and that weight.

    A list weighs 1, or 0 if it is skipped. With `boosts`, each click counts that many times. NDCG
    is then the sum of all DCGs over the sum of the ideal ones, since dividing within a list would
    cancel the boost of a single click. The other metrics weigh a list by its mean boost.
    """
    if boosts is None:
        values = per_list(labels, scores, sizes, no_relevant, names)
        return {name: np.stack([np.nan_to_num(v), ~np.isnan(v)]) for name, v in values.items()}
    # The label whose gain is the boosted gain.
    capped = np.minimum(labels, 60).astype(float)
    boosted = np.where(
        labels > 0, np.log2(1 + boosts * np.expm1(capped.clip(0) * np.log(2))), labels
    )
    ranking, owners = _Ranking(boosted, scores, sizes), np.repeat(np.arange(len(sizes)), sizes)
    mean_boosts = np.bincount(
        owners, boosts * (labels > 0), len(sizes)
    ) / ranking.relevant_counts.clip(1)
    result = {}
    for name, value in per_list(boosted, scores, sizes, "zero", names).items():
        kind, _, cutoff = name.partition("@")
        weights = ranking.ideal_dcg(float(cutoff or "inf")) if kind == "ndcg" else mean_boosts
        result[name] = np.stack([value * weights, weights])
    return result


def ratio(parts: np.ndarray) -> float:
    """The mean that an array from `weighted` stands for; 0 if no list counts."""
    total, weight = parts.sum(axis=1)
    return float(total / weight) if weight else 0.0


class _Ranking:
    """The labelled documents of many lists, flat, each list in order of falling score."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> None:
        labelled = labels >= 0
        self._count = len(sizes)
        self._owners = np.repeat(np.arange(len(sizes)), sizes)[labelled]
        order = np.lexsort((-scores[labelled], self._owners))
        scores, self._labels = scores[labelled][order], labels[labelled][order].astype(float)
        self._sizes = np.bincount(self._owners, minlength=len(sizes))
        self._list_starts = (np.cumsum(self._sizes) - self._sizes)[self._owners]
        self._ranks = np.arange(len(order)) - self._list_starts + 1
        starts_tie = (self._ranks == 1) | (scores != np.roll(scores, 1))
        self._ties = np.cumsum(starts_tie) - 1
        self._tie_starts = np.flatnonzero(starts_tie)[self._ties]
        self._tie_sizes = np.bincount(self._ties)[self._ties]
        self._is_relevant = self._labels > 0
        self._tie_hits = np.bincount(self._ties, self._is_relevant)[self._ties]
        self.relevant_counts = self._total(self._is_relevant)

    def _total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners, values, self._count)

    def _hits_above_tie(self) -> np.ndarray:
        hits = np.cumsum(self._is_relevant) - self._is_relevant
        return hits[self._tie_starts] - hits[self._list_starts]

    def ndcg(self, cutoff: float) -> np.ndarray:
        ideal = self._labels[np.lexsort((-self._labels, self._owners))]
        top = ideal[
            self._list_starts
        ]  # Gains are divided by 2^top, or large labels would overflow.

        def gains(labels: np.ndarray) -> np.ndarray:
            return np.exp2(labels - top) * -np.expm1(-labels * np.log(2))

        discounts = (self._ranks <= cutoff) / np.log2(self._ranks + 1)
        shared = np.bincount(self._ties, gains(self._labels))[self._ties] / self._tie_sizes
        return self._total(shared * discounts) / self._total(gains(ideal) * discounts)

    def ideal_dcg(self, cutoff: float) -> np.ndarray:
        ideal = self._labels[np.lexsort((-self._labels, self._owners))]
        return self._total(
            (np.exp2(ideal) - 1) * (self._ranks <= cutoff) / np.log2(self._ranks + 1)
        )

    def precision(self, cutoff: float) -> np.ndarray:
        hits = self._total((self._ranks <= cutoff) * self._tie_hits / self._tie_sizes)
        return hits / np.minimum(self._sizes, cutoff)

    def map(self, _: float) -> np.ndarray:
        within = np.arange(len(self._ranks)) - self._tie_starts
        tied_hits_above = within * (self._tie_hits - 1) / np.maximum(self._tie_sizes - 1, 1)
        precisions = (self._hits_above_tie() + tied_hits_above + 1) / self._ranks
        return self._total(self._tie_hits / self._tie_sizes * precisions) / self.relevant_counts

    def mrr(self, _: float) -> np.ndarray:
        left = self._tie_sizes - (np.arange(len(self._ranks)) - self._tie_starts)
        # The chance of a hit here, given none so far in this tie.
        hit = np.minimum(self._tie_hits / left, 1) * (self._hits_above_tie() == 0)
        log_miss = np.log1p(-np.where(hit < 1, hit, 0))
        before = np.cumsum(log_miss) - log_miss
        is_reachable = left >= self._tie_hits
        return self._total(
            np.exp(before - before[self._tie_starts]) * hit * is_reachable / self._ranks
        )
