"""Asks before the rows of different searches become one list."""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rankview.console import log, named
from rankview.errors import DataError, first_few, plural
from rankview.features import FeatureConfig, looks_like_id
from rankview.records import ListBatch, list_numbers, row_keys

_SESSION = re.compile(r"session|impression|request|search|visit|page_?view", re.I)
_COUNTER = re.compile(rb"\D{0,12}\d{1,7}")
_PART_OF_ONE_JOB = re.compile(r"(^|/)part[-_.]\d+[^/]*$|-\d+-of-\d+[^/]*$")


class FileShare(NamedTuple):
    """The lists of earlier files that a file adds to, and its own last one. Each by any number."""

    earlier: frozenset[int]  # At most two, which is enough to tell.
    last_own: int | None

    @classmethod
    def of(cls, earlier: Iterable[int], own: Sequence[int]) -> "FileShare":
        return cls(frozenset(itertools.islice(earlier, 2)), own[-1] if own else None)


class RepeatedIds(NamedTuple):
    """The query ids that several files have."""

    total: int
    least: bytes
    are_counters: bool

    @classmethod
    def of(cls, ids: Collection[bytes]) -> "RepeatedIds":
        return cls(len(ids), min(ids, default=b""), all(map(_COUNTER.fullmatch, ids)))

    @classmethod
    def joined(cls, parts: Iterable["RepeatedIds"]) -> "RepeatedIds":
        found = [part for part in parts if part.total]
        least = min((part.least for part in found), default=b"")
        are_counters = all(part.are_counters for part in found)
        return cls(sum(part.total for part in found), least, are_counters)


def settle_shared_ids(
    shares: Sequence[FileShare], ids: RepeatedIds, files: Sequence[str], has_witness: bool
) -> None:
    """Asks whether the ids are one query each, unless something shows that they are."""
    if not ids.total:
        return
    if not _are_cuts(shares) and not has_witness:
        refuse_restarting_ids(ids, files)
    log.warning(
        "Rows from several files were joined into one list for %s. If the ids start again in "
        f"each file, pass {named('shared_ids', 'separate')}.",
        plural(ids.total, "query id"),
    )


def _are_cuts(shares: Sequence[FileShare]) -> bool:
    """A long file may be cut into several, each time in the middle of another list."""
    open_list = None
    for share in shares:
        if not share.earlier <= {open_list}:
            return False
        if share.earlier or share.last_own is not None:
            open_list = share.last_own
    return True


def refuse_restarting_ids(ids: RepeatedIds, files: Sequence[str]) -> None:
    """Raises if query ids that several files share may only count the lists of each.

    Words and random ids do not repeat by chance, and one job numbers all its parts together.
    """
    if not ids.total or not ids.are_counters:
        return
    is_one_folder = len({path.rpartition("/")[0] for path in files}) == 1
    if is_one_folder and all(map(_PART_OF_ONE_JOB.search, files)):
        return
    raise DataError(
        f"{first_few(files, 3)}: these files share {plural(ids.total, 'query id')}, such as "
        f"{ids.least.decode(errors='replace')!r}. If equal ids are one query, pass "
        f"{named('shared_ids', 'join')}. If the ids start again in each file, pass "
        f"{named('shared_ids', 'separate')}."
    )


def session_columns(config: FeatureConfig) -> list[str]:
    """Returns the columns that vary within a query, and are named like the id of a search."""
    names = [feature.name for feature in config.examples if feature != config.document_id]
    return [
        name
        for name in names
        if _SESSION.fullmatch(name) or (_SESSION.search(name) and looks_like_id(name))
    ]


def refuse_merged_searches(path: str, query: str, sample: ListBatch, is_named: bool) -> None:
    """Raises if one of the sample's features cuts the lists into several searches.

    With `is_named`, the user has chosen the query's column, and that choice stands.
    """
    lists = list_numbers(sample.list_sizes).tolist()
    for feature in sample.config.examples:
        searches = len(set(zip(lists, row_keys(sample, [feature]))))
        if not np.count_nonzero(sample.list_sizes) < searches < len(lists):
            continue  # It is the same throughout a list, or a row's own id.
        problem = (
            f"{feature.name!r} changes within a query, so several searches may become one list. "
            f"To make a list of each, pass {named('query', [query, feature.name])}."
        )
        if not is_named:
            raise DataError(
                f"{path}: {problem} To keep them together, name {query!r} in {named('query')}."
            )
        log.warning("%s", problem)
