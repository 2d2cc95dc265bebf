"""Which split a query belongs to."""

import datetime
import hashlib
import re
from collections.abc import Mapping, Sequence

import numpy as np

from rankview._progress import log
from rankview.errors import DataError, UsageError, plural

DEFAULT_SPLIT = {"train": 0.8, "eval": 0.2}


def check_shares(shares: Mapping[str, float]) -> None:
    if not shares or not all(0 < share < float("inf") for share in shares.values()):
        raise UsageError(f"Every split needs a share above 0, got {dict(shares)}.")
    for name in shares:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
            raise UsageError(f"{name!r} cannot name a split. Use letters, digits, - and _.")


def split_of(query: bytes, shares: Mapping[str, float]) -> str:
    """A query's split. It depends on the id alone, so it holds across files, runs and machines."""
    digest = hashlib.blake2b(query, digest_size=8).digest()
    point = int.from_bytes(digest, "big") / 2**64 * sum(shares.values())
    for name, share in shares.items():
        point -= share
        if point < 0:
            return name
    return name


def time_cuts(times: np.ndarray, shares: Mapping[str, float]) -> list[float]:
    """The first time of each split after the first. Lists of one time stay together."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < len(shares):
        raise DataError(
            f"The lists have {plural(len(distinct), 'different time')}, too few for "
            f"{len(shares)} splits. Add data, or leave --time out."
        )
    before = (np.cumsum(counts) - counts) / len(times)
    wanted = np.cumsum(list(shares.values()))[:-1] / sum(shares.values())
    places = [0]
    for number, share in enumerate(wanted):
        latest = len(distinct) - len(wanted) + number  # Each later split needs a time too.
        places.append(int(np.clip(abs(before - share).argmin(), places[-1] + 1, latest)))
    cuts = distinct[places[1:]].tolist()
    starts = (f"{name} starts at {shown_time(cut)}" for name, cut in zip([*shares][1:], cuts))
    log.info("Split by time: %s.", ", and ".join(starts))
    return cuts


def splits_at(times: np.ndarray, cuts: Sequence[float], shares: Mapping[str, float]) -> list[str]:
    names = list(shares)
    return [names[at] for at in np.searchsorted(cuts, times, "right")]


def shown_time(time: float) -> str:
    """A date, if the number is likely to count seconds, or thousandths of them, since 1970."""
    for unit in (1, 10**3, 10**6, 10**9):
        if 10**8 <= time / unit < 10**10:
            moment = datetime.datetime.fromtimestamp(time // unit, datetime.timezone.utc)
            return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return f"{time:.15g}"
