"""Which split a query belongs to."""

import hashlib
import re
from collections.abc import Mapping

from rankview.errors import UsageError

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
