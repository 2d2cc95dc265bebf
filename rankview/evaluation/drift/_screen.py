"""Clears, in one pass over all, the numbers that are plainly as they were in training.

A feature's profile and its rules take a third of a millisecond, which is more than scoring it.
"""

from collections.abc import Sequence

import numpy as np

from rankview.evaluation.drift._feature_faults import chance_distance
from rankview.evaluation.drift._profile import NumberProfile, Profile
from rankview.evaluation.drift._profiler import LEVELS
from rankview.evaluation.drift._readings import Numbers, readings_of
from rankview.records import ListBatch

_ROWS = 1000
_MARGIN = 0.45  # Of the least change that can be a fault.
_MOST_MISSING = 0.9


def doubtful_features(old: Profile, batches: Sequence[ListBatch]) -> set[str]:
    """Returns the features in which lists without labels may have a fault."""
    chance = chance_distance(1 / (1 / old.lists + 1 / sum(map(len, batches))))
    if chance >= 1:
        return set()
    profiles = {}
    rows = []
    for by_batch in zip(*map(readings_of, batches)):
        name = by_batch[0].name
        before = old.features.get(name)
        is_of_documents = isinstance(by_batch[0], Numbers) and not by_batch[0].in_context
        if is_of_documents and isinstance(before, NumberProfile) and before.magnitudes:
            profiles[name] = before
            rows.append(np.concatenate([part.values for part in by_batch]))
    if not rows or not len(rows[0]):
        return set(old.features)
    chosen = np.random.default_rng(0).permutation(len(rows[0]))[:_ROWS]
    values = np.array([row[chosen] for row in rows], np.float32)
    are_usual = _are_usual(list(profiles.values()), values, _MARGIN * chance)
    return old.features.keys() - {name for name, is_usual in zip(profiles, are_usual) if is_usual}


def _are_usual(old: list[NumberProfile], values: np.ndarray, limit: float) -> np.ndarray:
    quantiles = _quantiles(values)
    magnitudes = _quantiles(np.where(values == 0, np.nan, abs(values)))
    missing = np.isnan(values).mean(axis=1)
    return (
        (_distances([profile.quantiles for profile in old], quantiles) < limit)
        & (_distances([profile.magnitudes for profile in old], magnitudes) < limit)
        & (missing - [profile.missing for profile in old] < limit)
        & (missing < _MOST_MISSING)
        & (quantiles[:, 1] < quantiles[:, -2])
    )


def _quantiles(values: np.ndarray) -> np.ndarray:
    places = LEVELS * (~np.isnan(values)).sum(axis=1, keepdims=True)
    return np.take_along_axis(np.sort(values), places.astype(int), axis=1)


def _distances(stored: list[list[float]], new: np.ndarray) -> np.ndarray:
    """Returns the largest gap between each row's two distributions."""
    old = np.array(stored, np.float32)
    points = np.concatenate([old, new], axis=1)[:, None, :]
    gaps = (old[:, :, None] <= points).sum(axis=1) - (new[:, :, None] <= points).sum(axis=1)
    return abs(gaps).max(axis=1) / len(LEVELS)
