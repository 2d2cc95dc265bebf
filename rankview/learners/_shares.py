"""How much of each of two scorers to take."""

from collections.abc import Callable

import numpy as np

_SHARES = np.linspace(0, 1, 11)
_TRUSTED_LISTS = 100  # With this many eval lists, the data and the usual share count alike.


def choose_share(
    first: np.ndarray,
    second: np.ndarray,
    quality: Callable[[np.ndarray], np.ndarray],
    usual: float = 0.5,
) -> float:
    """The share of `first`. `quality` gives `[2, lists]` weighted metrics and weights.

    The best share on few lists is mostly luck. So each share counts by how well it could be the
    best, and their mean is drawn toward the usual one.
    """
    values = np.array([quality(share * first + (1 - share) * second)[0] for share in _SHARES])
    lists = np.count_nonzero(values.any(axis=0))
    if not lists:
        return usual
    behind = values[values.sum(axis=1).argmax()] - values
    errors = behind.std(axis=1) * values.shape[1] ** 0.5
    chances = np.exp(-0.5 * np.square(behind.sum(axis=1) / (errors + 1e-9)))
    return float(
        usual + (chances @ _SHARES / chances.sum() - usual) * lists / (lists + _TRUSTED_LISTS)
    )
