"""How far a lead can be trusted."""

import numpy as np

_RESAMPLES, _MAX_DRAWN = 2000, 20_000


def paired_interval(differences: np.ndarray, groups: np.ndarray | None = None) -> list[float]:
    """The 95% percentile bootstrap interval of a mean, resampling lists or else their groups.

    `differences` is `[2, lists]`: weighted differences between two rankers, and the weights.
    """
    if groups is not None:
        owners = np.unique(groups, return_inverse=True)[1]
        differences = np.stack([np.bincount(owners, row) for row in differences])
    totals, weights = differences[:, differences[1] > 0]
    if not len(totals):
        return [0.0, 0.0]
    generator = np.random.default_rng(0)
    # Resampling m of n and rescaling by sqrt(m / n) bounds the cost on millions of lists.
    drawn, mean = min(len(totals), _MAX_DRAWN), totals.sum() / weights.sum()
    samples = (generator.choice(len(totals), drawn) for _ in range(_RESAMPLES))
    means = np.array([totals[at].sum() / weights[at].sum() for at in samples])
    spread = (np.quantile(means, [0.025, 0.975]) - mean) * (drawn / len(totals)) ** 0.5
    return (mean + spread).tolist()
