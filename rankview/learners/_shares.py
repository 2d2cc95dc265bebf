"""How much of each of two scorers to take."""

from collections.abc import Callable

import numpy as np

_SHARES = np.linspace(0, 1, 11)
_TRUSTED_LISTS = 100  # With this many eval lists, the data and the usual share count alike.
_LEAST_ERROR = 1e-9  # The best share is level with itself on every list.


def choose_share(
    first: np.ndarray,
    second: np.ndarray,
    quality: Callable[[np.ndarray], np.ndarray],
    usual: float = 0.5,
) -> float:
    """Returns the share of `first`. `quality` gives `[2, lists]` weighted metrics and weights.

    The best share on few lists is mostly luck. So each share counts by how well it could be the
    best, and their mean is drawn toward the usual one.
    """
    by_share = np.array([quality(share * first + (1 - share) * second)[0] for share in _SHARES])
    telling_lists = np.count_nonzero(by_share.any(axis=0))
    if not telling_lists:
        return usual

    best = by_share[by_share.sum(axis=1).argmax()]
    behind = best - by_share
    standard_errors = behind.std(axis=1) * len(best) ** 0.5
    chances = np.exp(-0.5 * np.square(behind.sum(axis=1) / (standard_errors + _LEAST_ERROR)))
    measured = chances @ _SHARES / chances.sum()
    return float(usual + (measured - usual) * telling_lists / (telling_lists + _TRUSTED_LISTS))
