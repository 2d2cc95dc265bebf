"""Errors whose message is meant for the user: the place, the cause and the remedy."""

import difflib
from collections.abc import Iterable

__all__ = ["ConfigError", "DataError", "RankviewError", "UsageError"]


class RankviewError(ValueError):
    """Something that the user can put right."""


class ConfigError(RankviewError):
    """A feature config that is not valid."""


class DataError(RankviewError):
    """Data that is damaged, ambiguous, or does not fit its config."""


class UsageError(RankviewError):
    """Options that are wrong or contradict each other."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {first_few(by_folded.values())}."


def first_few(names: Iterable[str], limit: int = 12) -> str:
    """The first few names, and how many more there are."""
    listed = [name if "/" in name else name[:80] for name in names]  # A path stays whole.
    more = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more if listed else "(none)"


def plural(count: int, noun: str) -> str:
    if count != 1:
        noun = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{count:,} {noun}"
