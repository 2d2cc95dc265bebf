"""Which split a query belongs to."""

import datetime
import hashlib
import re
from collections.abc import Mapping, Sequence

import numpy as np

from rankview._progress import log
from rankview.errors import DataError, UsageError, plural

DEFAULT_SPLIT = {"train": 0.8, "eval": 0.2}

_TICKS_A_SECOND = (1, 10**3, 10**6, 10**9)  # Seconds, and milli-, micro- and nanoseconds.
_EARLIEST_LIKELY_SECOND = 10**8  # In 1973.
_LATEST_LIKELY_SECOND = 10**10  # In 2286.


def check_shares(shares: Mapping[str, float]) -> None:
    """Refuses a share that is not above 0, and a name that a split cannot have."""
    if not shares or not all(0 < share < float("inf") for share in shares.values()):
        raise UsageError(f"Every split needs a share above 0, got {dict(shares)}.")
    for name in shares:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
            raise UsageError(f"{name!r} cannot name a split. Use letters, digits, - and _.")


def split_of(query: bytes, shares: Mapping[str, float]) -> str:
    """Returns the name of a query's split.

    It depends on the id alone, so it holds across files, runs and machines.
    """
    digest = hashlib.blake2b(query, digest_size=8).digest()
    fraction = int.from_bytes(digest, "big") / 2**64
    point = fraction * sum(shares.values())
    for name, share in shares.items():
        point -= share
        if point < 0:
            return name
    return name  # Rounding left the point at the very end.


def time_cuts(times: np.ndarray, shares: Mapping[str, float]) -> list[float]:
    """Returns the first time of each split after the first. Lists of one time stay together."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < len(shares):
        raise DataError(
            f"The lists have {plural(len(distinct), 'different time')}, too few for "
            f"{len(shares)} splits. Add data, or leave --time out."
        )
    share_before = (np.cumsum(counts) - counts) / len(times)  # Of the lists, for each time.
    targets = np.cumsum(list(shares.values()))[:-1] / sum(shares.values())
    cuts = []
    cut_index = 0
    for number, target in enumerate(targets):
        nearest = abs(share_before - target).argmin()
        latest = len(distinct) - len(targets) + number  # Each later split needs a time too.
        cut_index = int(np.clip(nearest, cut_index + 1, latest))
        cuts.append(distinct[cut_index].item())
    later_splits = list(shares)[1:]
    starts = [f"{name} starts at {shown_time(cut)}" for name, cut in zip(later_splits, cuts)]
    log.info("Split by time: %s.", ", and ".join(starts))
    return cuts


def splits_at(times: np.ndarray, cuts: Sequence[float], shares: Mapping[str, float]) -> list[str]:
    """Returns the name of the split that each time falls in, given the cuts from `time_cuts`."""
    names = list(shares)
    return [names[index] for index in np.searchsorted(cuts, times, "right")]


def shown_time(time: float) -> str:
    """Formats a time: as a date if it is likely to count from 1970, and otherwise as a number."""
    for ticks in _TICKS_A_SECOND:
        if _EARLIEST_LIKELY_SECOND <= time / ticks < _LATEST_LIKELY_SECOND:
            moment = datetime.datetime.fromtimestamp(time // ticks, datetime.timezone.utc)
            return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return f"{time:.15g}"
