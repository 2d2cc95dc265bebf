"""Groups rows by query across a cluster's workers, into the very shards that one process makes."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankview.cluster import Cluster, Task
from rankview.records import splits_of
from rankview.tables._spill import Packed, pack, unpack
from rankview.tables._values import rows_by_value, taken
from rankview.tables.formats._source import Source
from rankview.tables.lists._constants import FoundConstants, settle_constants
from rankview.tables.lists._grouped import Grouped, ListKey, Shard
from rankview.tables.lists._grouper import ShardCutter
from rankview.tables.lists._read_rows import Layout, ReadRows, StoredBatch, sort_by_list
from rankview.tables.lists._spread_numbers import FileLists, Ranks


class _Start(NamedTuple):
    """A shard's first list."""

    rank: int
    number: int


class _Piece(NamedTuple):
    """What one file has for one shard: the lists that begin in it, and the rows of any."""

    source: Source
    keys: list[ListKey]
    ranks: np.ndarray
    batches: list[Packed]  # With each row's rank and position.


class _Assembled(NamedTuple):
    shard: Shard
    constants: FoundConstants


class SpreadGrouper(Grouped):
    """Shards that stay on the workers.

    Args:
      files, ranks, lists: For each file its `ReadRows`, and what `rank_lists` returns. The first
        list is emptied, so that the workers need not hold the rows twice.
    """

    def __init__(
        self,
        cluster: Cluster,
        files: list[Task],
        ranks: Sequence[Task],
        lists: Sequence[FileLists],
        first_source: Source,
        layout: Layout,
    ) -> None:
        self.row_count = sum(file.own_rows for file in lists)
        self.list_count = sum(file.own_lists for file in lists)
        self.first_source = first_source
        self.has_places = any(file.has_places for file in lists)
        self._cluster = cluster

        starts = self._plan_shards(ranks, lists, ShardCutter(layout, self.row_count))
        first_ranks = np.array([start.rank for start in starts])
        pieces = cluster.start(functools.partial(_by_shard, first_ranks), files, ranks)
        files.clear()
        pieces = cluster.exchange(pieces, len(starts))
        assembled = cluster.start(
            functools.partial(_assemble, layout), pieces, itertools.count(), starts
        )
        pieces.clear()
        found = cluster.map(operator.attrgetter("constants"), assembled, title="Grouping")
        self.constants = settle_constants(found, layout.required)
        self._shards = cluster.start(operator.attrgetter("shard"), assembled)

    def shards(self, only: Collection[str] | None = None) -> list[Task]:
        return self._shards

    def copy_constant(self, name: str, new_name: str) -> None:
        self.constants[new_name] = self.constants[name]
        self._shards = self._cluster.start(functools.partial(_copied, name, new_name), self._shards)

    def _plan_shards(
        self, ranks: Sequence[Task], lists: Sequence[FileLists], cutter: ShardCutter
    ) -> list[_Start]:
        rows_before = splits_of([file.own_rows for file in lists]).tolist()
        lists_before = splits_of([file.own_lists for file in lists]).tolist()
        work = functools.partial(_starts_by_slot, cutter)
        starts: dict[int, _Start] = {}
        for found in self._cluster.map(work, ranks, rows_before, lists_before, title="Cutting"):
            for slot, start in found.items():
                starts.setdefault(slot, start)
        return list(starts.values())


def _starts_by_slot(
    cutter: ShardCutter, lists: Ranks, rows_before: int, lists_before: int
) -> dict[int, _Start]:
    ranks = lists.ranks[lists.is_own]
    slots = cutter.slots_of(lists.sizes[lists.is_own], rows_before)
    distinct, firsts = np.unique(slots, return_index=True)
    return {
        slot: _Start(int(ranks[first]), lists_before + first)
        for slot, first in zip(distinct.tolist(), firsts.tolist())
    }


def _by_shard(first_ranks: np.ndarray, rows: ReadRows, lists: Ranks) -> dict[int, _Piece]:
    shard_of_list = first_ranks.searchsorted(lists.ranks, "right") - 1
    batches = defaultdict(list)
    for batch in rows.batches():
        for shard, chosen in rows_by_value(shard_of_list[batch.list_numbers]).items():
            columns = taken(batch.columns, chosen)
            ranks = lists.ranks[batch.list_numbers[chosen]]
            batches[shard].append(pack(columns, ranks, batch.positions[chosen]))

    keys = list(rows.lists)
    pieces = {}
    for shard, numbers in rows_by_value(shard_of_list).items():
        own = numbers[lists.is_own[numbers]]
        own_keys = [keys[number] for number in own.tolist()]
        pieces[shard] = _Piece(rows.first_source, own_keys, lists.ranks[own], batches[shard])
    return pieces


def _assemble(layout: Layout, pieces: list[_Piece], number: int, start: _Start) -> _Assembled:
    ranks = np.concatenate([piece.ranks for piece in pieces])

    def batches() -> Iterator[StoredBatch]:
        for piece in pieces:
            for packed in piece.batches:
                columns, (row_ranks, positions) = unpack(packed)
                yield StoredBatch(piece.source, columns, ranks.searchsorted(row_ranks), positions)

    finder = layout.constant_finder()
    rows = sort_by_list(list(layout.documents_of(batches(), finder)))
    splits = splits_of(np.bincount(rows.list_numbers))
    keys = [key for piece in pieces for key in piece.keys]
    shard = Shard(number, start.number, splits, finder.values, rows.columns, keys)
    return _Assembled(shard, finder.found())


def _copied(name: str, new_name: str, shard: Shard) -> Shard:
    return shard._replace(context=shard.context | {new_name: shard.context[name]})
