"""Folds the logarithm and the z-score into a threshold on the raw value.

The signal never falls as the value rises, so bisection finds the last value that goes left. It asks
the model's own arithmetic, and so agrees with it to the last bit.
"""

from collections.abc import Callable

import numpy as np

from rankview.model import INPUT_STEPS
from rankview.signals import z_scores

_LARGEST_FLOAT_KEY = int(np.finfo(np.float32).max.view(np.int32))
_ROUND_SECONDS = (60, 3600, 86400)  # The later ones win.
_LARGEST_INTEGER = 2**62 - 2  # The sum of two must not overflow.


def raw_cuts(moments: np.ndarray, number: int, dtype: str, thresholds: np.ndarray) -> np.ndarray:
    """Returns float64 cuts: a value goes left of a threshold if it is at most the cut.

    A cut lies between two values of the feature's type, so `<` gives the same. As float32 it
    becomes the last value that goes left. It is infinite if all values go one way.
    """

    def goes_left(values: np.ndarray) -> np.ndarray:
        signals = z_scores(moments, number, values)
        return np.rint(signals * INPUT_STEPS) / INPUT_STEPS <= thresholds

    if dtype == "int64":
        limit = _LARGEST_INTEGER
        last = _last_true(goes_left, limit, len(thresholds))
        cuts = last + 0.5
    else:
        limit = _LARGEST_FLOAT_KEY
        last = _last_true(lambda keys: goes_left(_floats(keys)), limit, len(thresholds))
        cuts = _just_above(last.clip(-limit, limit - 1))
    cuts[last < -limit] = -np.inf
    cuts[last >= limit] = np.inf
    return cuts


def keeping_round_times(cuts: np.ndarray) -> np.ndarray:
    """Moves cuts so that whole days, hours and minutes stay on their side in float32.

    That has one number for about two minutes of dates, so not every second can.
    """
    rounded = cuts.astype(np.float32)
    lower = np.nextafter(rounded, np.float32(-np.inf))
    moved = cuts.copy()
    for unit in _ROUND_SECONDS:
        nearest = np.round(cuts / unit) * unit
        is_blurred = (nearest.astype(np.float32) == rounded) & np.isfinite(cuts)
        moved[is_blurred] = np.where(nearest > cuts, lower, cuts)[is_blurred]
    return moved


def _last_true(holds: Callable[[np.ndarray], np.ndarray], limit: int, count: int) -> np.ndarray:
    """Returns the highest whole numbers within the limit that hold, or one less than any."""
    true_at = np.full(count, -limit - 1)
    false_at = np.full(count, limit + 1)
    while (is_open := true_at + 1 < false_at).any():
        middle = (true_at + false_at) // 2
        is_true = holds(middle)
        true_at = np.where(is_open & is_true, middle, true_at)
        false_at = np.where(is_open & ~is_true, middle, false_at)
    return true_at


def _floats(keys: np.ndarray) -> np.ndarray:
    """Returns the float32 values that are so many steps from 0."""
    return abs(keys).astype(np.int32).view(np.float32).astype(float) * np.sign(keys)


def _just_above(keys: np.ndarray) -> np.ndarray:
    """Returns the highest float64 values that round to these float32 values."""
    halfway = (_floats(keys) + _floats(keys + 1)) / 2
    rounds_down = halfway.astype(np.float32) == _floats(keys)
    return np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))
