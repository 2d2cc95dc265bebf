"""Puts the lists of files that were read on different workers into one order.

A list belongs to the first file that has a row of it. Its rank is that file's number, and then its
own number there. Only the lists' keys are shuffled to find that out.
"""

import functools
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankview.cluster import Cluster, Task
from rankview.tables.lists._grouped import ListKey
from rankview.tables.lists._mixed_lists import FileShare, RepeatedIds
from rankview.tables.lists._read_rows import ReadRows

_FILE_SHIFT = 32
_LISTS_A_PARTITION = 2**20


class Ranks(NamedTuple):
    """For each list of one file."""

    ranks: np.ndarray
    is_own: np.ndarray
    sizes: np.ndarray  # Over all files, for the file's own lists.


class FileLists(NamedTuple):
    """What the driver needs to know of one file's lists."""

    own_lists: int
    own_rows: int
    has_places: bool
    share: FileShare
    repeated: RepeatedIds


class _Keys(NamedTuple):
    file: int
    keys: list[ListKey]
    numbers: list[int]
    sizes: list[int]


class _Shared(NamedTuple):
    """One file's part of a list that several files have."""

    number: int
    rank: int
    size: int


def rank_lists(cluster: Cluster, files: Sequence[Task]) -> tuple[list[Task], list[FileLists]]:
    """Takes each file's `ReadRows`, and returns its `Ranks` and their summary."""
    list_count = sum(cluster.map(_list_count, files, title="Counting lists"))
    partitions = list_count // _LISTS_A_PARTITION + 1
    sent = cluster.start(functools.partial(_by_query, partitions), files, itertools.count())
    compared = cluster.start(_shared_lists, cluster.exchange(sent, partitions))
    answers = cluster.exchange(compared, len(files))
    ranks = cluster.start(_ranks, files, itertools.count(), answers)
    return ranks, list(cluster.map(_summary, files, ranks, title="Ordering lists"))


def _list_count(rows: ReadRows) -> int:
    return len(rows.lists)


def _by_query(partitions: int, rows: ReadRows, file: int) -> dict[int, _Keys]:
    pieces: dict[int, _Keys] = defaultdict(lambda: _Keys(file, [], [], []))
    for number, (key, size) in enumerate(zip(rows.lists, rows.list_sizes.tolist())):
        _, query, place = key
        if not place:  # No other file can have a list that has one.
            piece = pieces[zlib.crc32(query) % partitions]
            piece.keys.append(key)
            piece.numbers.append(number)
            piece.sizes.append(size)
    return dict(pieces)


def _shared_lists(pieces: list[_Keys]) -> dict[int, list[_Shared]]:
    """Returns, for each file, its lists that another file has too."""
    first_ranks: dict[ListKey, int] = {}
    sizes: dict[ListKey, int] = defaultdict(int)
    for file, key, number, size in _entries(pieces):
        first_ranks.setdefault(key, file << _FILE_SHIFT | number)
        sizes[key] += size
    by_file = defaultdict(list)
    for file, key, number, size in _entries(pieces):
        if sizes[key] > size:
            by_file[file].append(_Shared(number, first_ranks[key], sizes[key]))
    return dict(by_file)


def _entries(pieces: list[_Keys]) -> Iterator[tuple[int, ListKey, int, int]]:
    for piece in pieces:
        yield from zip(itertools.repeat(piece.file), piece.keys, piece.numbers, piece.sizes)


def _ranks(rows: ReadRows, file: int, answers: list[list[_Shared]]) -> Ranks:
    ranks = file << _FILE_SHIFT | np.arange(len(rows.lists))
    sizes = rows.list_sizes.copy()
    for shared in answers:
        numbers, first_ranks, totals = np.array(shared).T
        ranks[numbers] = first_ranks
        sizes[numbers] = totals
    return Ranks(ranks, ranks >> _FILE_SHIFT == file, sizes)


def _summary(rows: ReadRows, lists: Ranks) -> FileLists:
    own = lists.ranks[lists.is_own]
    is_continued = lists.is_own & (lists.sizes > rows.list_sizes)
    continued = [query for _, query, _ in itertools.compress(rows.lists, is_continued)]
    return FileLists(
        own_lists=len(own),
        own_rows=int(lists.sizes[lists.is_own].sum()),
        has_places=any(place for _, _, place in rows.lists),
        share=FileShare.of(lists.ranks[~lists.is_own].tolist(), own[-1:].tolist()),
        repeated=RepeatedIds.of(continued),
    )
