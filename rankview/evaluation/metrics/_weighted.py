"""Metrics in which lists may weigh differently, as they do when clicks are corrected for position.

One metric over many lists travels as a `[2, lists]` array, called WeightedValues. Row 0 holds each
list's value times its weight, and row 1 holds the weight. For a list with the value 0.5, a skipped
list, and a list with the value 1 that weighs 3:

    [[0.5, 0, 3],
     [1,   0, 3]]

The mean is the sum of row 0 over the sum of row 1, here 3.5 / 4. So lists can be selected, joined,
resampled or added up along the last axis, and the mean of the outcome is still right.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from rankview.evaluation.metrics._metrics import kind_and_cutoff, per_list
from rankview.evaluation.metrics._ranking import KINDS, Ranking, Rules

WeightedValues: TypeAlias = np.ndarray

_MAX_BOOSTED_LABEL = 60  # Its gain is 2^label, which must not overflow.
# MRR is not among them. It depends on documents not being relevant, which no click shows.
_CORRECTED_KINDS = ("ndcg", "map", "precision", "recall")


def can_be_corrected(name: str) -> bool:
    """Tells whether boosting clicks frees a metric of position bias."""
    kind, _ = kind_and_cutoff(name)
    return kind in _CORRECTED_KINDS


def weighted_mean(values: WeightedValues) -> float:
    """Returns the mean over the lists, or 0 if none has any weight."""
    total, weight = values.sum(axis=1)
    return float(total / weight) if weight else 0.0


def weighted_means(names: Sequence[str], by_metric: np.ndarray) -> dict[str, float]:
    """Returns the mean of each named metric in a `[metrics, 2, lists]` array."""
    return {name: weighted_mean(values) for name, values in zip(names, by_metric)}


def equally_weighted(values: np.ndarray) -> WeightedValues:
    """Gives each of `[lists]` values the weight 1, or 0 if it is NaN."""
    return np.stack([np.nan_to_num(values), ~np.isnan(values)])


def weighted_differences(ours: WeightedValues, theirs: WeightedValues) -> WeightedValues:
    """Returns by how much one ranker beats another on each list. The weights are ours."""
    our_values, weights = ours
    their_values, _ = theirs
    return np.stack([our_values - their_values, weights])


def weighted_metrics(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    no_relevant: str,
    names: Sequence[str],
    boosts: np.ndarray | None = None,
) -> dict[str, WeightedValues]:
    """Measures each list by each named metric.

    A list weighs 1, or 0 if it is skipped. With `[documents]` boosts, the metrics are corrected
    for position: each click counts that many times.
    """
    if boosts is not None:
        return _corrected_metrics(labels, scores, sizes, names, boosts)
    by_metric = per_list(labels, scores, sizes, no_relevant, names)
    return {name: equally_weighted(values) for name, values in by_metric.items()}


def _corrected_metrics(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    names: Sequence[str],
    boosts: np.ndarray,
) -> dict[str, WeightedValues]:
    """Measures each list with its clicks boosted.

    A boosted click is 1 on average, wherever it was shown. So a sum over clicks is free of position
    bias, and so is a sum over pairs of clicks, as in average precision. Dividing within a list is
    not: it would cancel the boost of a single click. So each metric is a sum over all lists,
    divided by another that is the same for every ranker.
    """
    # Training asks for one metric at each epoch, so a ranking is sorted only if it is used.
    kinds = {kind_and_cutoff(name)[0] for name in names}
    if "ndcg" in kinds:
        by_gain = Ranking(_boosted_labels(labels, boosts), scores, sizes, Rules())
    if kinds - {"ndcg"}:
        by_hits = Ranking(labels, scores, sizes, Rules(), boosts)
    by_metric = {}
    for name in names:
        kind, cutoff = kind_and_cutoff(name)
        if kind == "ndcg":
            weights = by_gain.ideal_dcg(cutoff)
        elif kind == "precision":
            weights = np.ones(len(sizes))
        elif kind in _CORRECTED_KINDS:
            weights = by_hits.relevant_counts
        else:
            raise ValueError(f"{name} cannot be corrected for position.")
        with np.errstate(invalid="ignore", divide="ignore"):
            values = KINDS[kind](by_gain if kind == "ndcg" else by_hits, cutoff)
        by_metric[name] = np.stack([np.where(weights > 0, values * weights, 0), weights])
    return by_metric


def _boosted_labels(labels: np.ndarray, boosts: np.ndarray) -> np.ndarray:
    """Returns the labels whose gains, 2^label - 1, are the boosted gains."""
    capped = np.minimum(labels, _MAX_BOOSTED_LABEL).astype(float)
    gains = np.expm1(capped.clip(0) * np.log(2))
    return np.where(labels > 0, np.log2(1 + boosts * gains), labels)
