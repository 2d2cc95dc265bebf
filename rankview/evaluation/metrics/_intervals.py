"""How far a lead can be trusted."""

import dataclasses

import numpy as np

from rankview.evaluation.metrics._weighted import WeightedValues, weighted_mean

_RESAMPLES = 2000
_MAX_DRAWN = 20_000
_LEAST_LISTS = 5  # Resampling fewer tells nothing of those that were not seen.
_ANY_LEAD = (-1.0, 1.0)
_NORMAL_QUANTILE = 1.96


@dataclasses.dataclass(frozen=True)
class Lead:
    """By how much one ranker beats another in a metric, with a 95% interval."""

    value: float
    low: float
    high: float

    @property
    def has_interval(self) -> bool:
        return (self.low, self.high) != _ANY_LEAD

    def interval_text(self, digits: int = 4) -> str:
        if not self.has_interval:
            return "too few lists for an interval"
        return f"{self.low:+.{digits}f} to {self.high:+.{digits}f}"


def paired_lead(differences: WeightedValues, groups: np.ndarray | None = None) -> Lead:
    """Returns the mean of the differences between two rankers, with its interval."""
    low, high = paired_interval(differences, groups)
    return Lead(weighted_mean(differences), low, high)


def paired_interval(differences: WeightedValues, groups: np.ndarray | None = None) -> list[float]:
    """Returns the 95% percentile bootstrap interval of the mean difference between two rankers.

    It resamples the lists, or their groups if `groups` gives one for each list. With too few, the
    interval is -1 to 1, which holds any lead.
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
    if count < _LEAST_LISTS:
        return list(_ANY_LEAD)

    # Resampling m of n and rescaling by sqrt(m / n) bounds the cost on millions of lists.
    drawn = min(count, _MAX_DRAWN)
    generator = np.random.default_rng(0)
    resampled_means = []
    for _ in range(_RESAMPLES):
        sample = generator.choice(count, drawn)
        resampled_means.append(totals[sample].sum() / weights[sample].sum())
    mean = totals.sum() / weights.sum()
    spread = (np.quantile(resampled_means, [0.025, 0.975]) - mean) * (drawn / count) ** 0.5
    return (mean + spread * _widening(count)).tolist()


def _widening(count: int) -> float:
    """Returns by how much a bootstrap of so few lists is too narrow."""
    z = _NORMAL_QUANTILE
    freedom = count - 1
    # The first terms of the series for Student's quantile.
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t / z * (count / freedom) ** 0.5
