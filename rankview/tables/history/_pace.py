"""Chooses a history's half-lives by how long its keys live in the log."""

from collections.abc import Sequence

import numpy as np

from rankview.features import SECONDS_A_DAY, SECONDS_AN_HOUR
from rankview.records import seconds_of
from rankview.tables.history._lists import ShownLists

_ALWAYS = (3.0, 30.0, 365.0)  # In days: a trend, a season, and one that hardly forgets.
_HOURS = np.array([1, 3, 8, 24, 3 * 24, 10 * 24, 30 * 24, 90 * 24, 365 * 24])
_SHARES_OF_LIFE = (1 / 8, 1)


def half_lives_for(sample: ShownLists, keys: Sequence[str], step_seconds: int) -> tuple[float, ...]:
    """Returns them in days. Only the times of showing decide, so no click can change them."""
    entries = sample.entries(keys)
    seconds = seconds_of(sample.times)[entries.documents]
    order = np.argsort(seconds)
    _, firsts, key_of_entry = np.unique(
        entries.hashes[order], return_index=True, return_inverse=True
    )
    ages = seconds[order] - seconds[order][firsts][key_of_entry]
    ages = ages[ages > 0]
    usable = _HOURS[step_seconds <= _HOURS * SECONDS_AN_HOUR] * SECONDS_AN_HOUR
    if not ages.size or not usable.size:
        return _ALWAYS
    life = np.median(ages)
    nearest = [usable[abs(np.log(usable / (life * share))).argmin()] for share in _SHARES_OF_LIFE]
    return tuple(sorted({*_ALWAYS, *(float(length / SECONDS_A_DAY) for length in nearest)}))
