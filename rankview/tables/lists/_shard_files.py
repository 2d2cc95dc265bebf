"""Writes grouped lists as ELWC files."""

import contextlib
import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rankview import cluster, console, storage
from rankview.features import FeatureConfig
from rankview.records import Buffer, Division, RecordWriter, encode_columns
from rankview.storage import SHARD_PREFIX
from rankview.tables._values import Arrays
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.history._counted_log import CountedLog
from rankview.tables.lists._computed import map_with_history
from rankview.tables.lists._encoder_columns import shard_columns
from rankview.tables.lists._grouped import Grouped, Shard
from rankview.tables.lists._splits import subfolders_of
from rankview.threads import ordered_map

_SHARDS_AT_ONCE = 2  # Each one more holds another shard in memory.


@dataclasses.dataclass
class WrittenShards:
    # For each file, by its relative path, its first list's number.
    first_lists: dict[str, int] = dataclasses.field(default_factory=dict)
    lists: Counter[str] = dataclasses.field(default_factory=Counter)  # By subfolder.
    documents: Counter[str] = dataclasses.field(default_factory=Counter)

    def absorb(self, later: "WrittenShards") -> None:
        self.first_lists |= later.first_lists
        self.lists.update(later.lists)
        self.documents.update(later.documents)


class _EncodedShard(NamedTuple):
    shard: Shard
    records: Iterator[memoryview]  # They are encoded only as they are read.


class ShardWriter(NamedTuple):
    """Writes each list into the subfolder of its split or, without a division, of its group."""

    config: FeatureConfig
    folder: str
    division: Division | None = None
    gzip: bool = False

    def write_all(self, lists: Grouped, counted: CountedLog | None) -> WrittenShards:
        written = WrittenShards()
        if cluster.current():
            for part in map_with_history(self.write, lists, self.config, counted, "Writing"):
                written.absorb(part)
            remove_leftovers(self.folder, written)
            return written

        # Text models run in this thread, one shard at a time.
        encode = functools.partial(self._encoded, ComputedFeatures(self.config))
        shards = map_with_history(encode, lists, self.config, counted, "Writing")
        with console.bar("Writing", lists.list_count, " lists") as bar:
            for part in ordered_map(self._write_encoded, shards, threads=_SHARDS_AT_ONCE):
                written.absorb(part)
                bar.update(part.lists.total())
        return written

    def write(self, shard: Shard, *history: Arrays) -> WrittenShards:
        return self._write_encoded(self._encoded(ComputedFeatures(self.config), shard, *history))

    def _encoded(self, compute: ComputedFeatures, shard: Shard, *history: Arrays) -> _EncodedShard:
        documents = dict(shard.documents)
        for features in history:
            documents |= features
        columns = shard_columns(self.config, shard._replace(documents=documents), compute)
        return _EncodedShard(shard, encode_columns(*columns, shard.document_splits))

    def _write_encoded(self, encoded: _EncodedShard) -> WrittenShards:
        shard = encoded.shard
        sizes = np.diff(shard.document_splits).tolist()
        lists = zip(subfolders_of(shard, self.division), encoded.records, sizes)
        return write_shard(self.folder, shard.number, lists, self.gzip, shard.first_list)


def write_shard(
    folder: str,
    number: int,
    lists: Iterable[tuple[str, Buffer, int]],
    gzip: bool,
    first_list: int = 0,
) -> WrittenShards:
    """Takes each list's subfolder, record and size, and writes a file in each such subfolder.

    Files appear whole and under fixed names, so that a worker may safely retry.
    """
    file_name = f"{SHARD_PREFIX}{number:05}.tfrecord{'.gz' if gzip else ''}"
    written = WrittenShards()
    writers: dict[str, RecordWriter] = {}
    with contextlib.ExitStack() as stack:
        for list_number, (subfolder, record, size) in enumerate(lists, first_list):
            if subfolder not in writers:
                path = os.path.join(subfolder, file_name)
                written.first_lists[path] = list_number
                target = storage.staged(os.path.join(folder, path), overwrite=True)
                writer = RecordWriter(stack.enter_context(target), "gzip" if gzip else "none")
                writers[subfolder] = stack.enter_context(writer)
            writers[subfolder].write([record])
            written.lists[subfolder] += 1
            written.documents[subfolder] += size
    return written


def remove_leftovers(folder: str, written: WrittenShards) -> None:
    """Removes what a killed worker had begun to write."""
    for subfolder in written.lists:
        storage.remove_leftovers(os.path.join(folder, subfolder))
