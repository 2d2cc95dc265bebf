"""How far a lead can be trusted."""

import dataclasses

import numpy as np

from rankview.evaluation.metrics._weighted import WeightedValues, weighted_mean

_RESAMPLES = 2000
_MAX_DRAWN = 20_000


@dataclasses.dataclass(frozen=True)
class Lead:
    """By how much one ranker beats another in a metric, with a 95% interval."""

    value: float
    low: float
    high: float


def paired_lead(differences: WeightedValues, groups: np.ndarray | None = None) -> Lead:
    """Returns the mean of the differences between two rankers, with its interval."""
    low, high = paired_interval(differences, groups)
    return Lead(weighted_mean(differences), low, high)


def paired_interval(differences: WeightedValues, groups: np.ndarray | None = None) -> list[float]:
    """Returns the 95% percentile bootstrap interval of the mean difference between two rankers.

    It resamples the lists, or their groups if `groups` gives one for each list.
    """
    totals, weights = differences
    if groups is not None:
        _, group_numbers = np.unique(groups, return_inverse=True)
        totals = np.bincount(group_numbers, totals)
        weights = np.bincount(group_numbers, weights)
    has_weight = weights > 0
    totals = totals[has_weight]
    weights = weights[has_weight]
    count = len(totals)
    if not count:
        return [0.0, 0.0]

    # Resampling m of n and rescaling by sqrt(m / n) bounds the cost on millions of lists.
    drawn = min(count, _MAX_DRAWN)
    generator = np.random.default_rng(0)
    resampled_means = []
    for _ in range(_RESAMPLES):
        sample = generator.choice(count, drawn)
        resampled_means.append(totals[sample].sum() / weights[sample].sum())
    mean = totals.sum() / weights.sum()
    spread = (np.quantile(resampled_means, [0.025, 0.975]) - mean) * (drawn / count) ** 0.5
    return (mean + spread).tolist()
