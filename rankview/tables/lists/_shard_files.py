"""Writes grouped lists as ELWC files."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankview import console
from rankview.features import FeatureConfig
from rankview.records import RecordWriter, encode_columns
from rankview.storage import SHARD_PREFIX
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.history._counted_log import CountedLog
from rankview.tables.lists._computed import history_columns
from rankview.tables.lists._encoder_columns import shard_columns
from rankview.tables.lists._grouper import Grouper, Shard
from rankview.threads import ordered_map

_SHARDS_AT_ONCE = 2  # Each one more holds another shard in memory.


class WrittenShards(NamedTuple):
    first_lists: dict[str, int]  # For each file, by its relative path, its first list's number.
    documents: Counter[str]  # By subfolder.


class _EncodedShard(NamedTuple):
    shard: Shard
    records: Iterator[memoryview]  # They are encoded only as they are read.


def write_lists(
    grouper: Grouper,
    config: FeatureConfig,
    counted: CountedLog | None,
    folder: str,
    subfolders: list[str],
    gzip: bool,
) -> WrittenShards:
    """Writes each list into the subfolder of `folder` that `subfolders` has at its number."""

    def write(encoded: _EncodedShard) -> tuple[Shard, dict[str, int]]:
        return encoded.shard, _write_shard(encoded, folder, subfolders, gzip)

    first_lists: dict[str, int] = {}
    documents: Counter[str] = Counter()
    shards = _encoded_shards(grouper, config, counted)
    with console.bar("Writing", len(subfolders), " lists") as bar:
        for shard, files in ordered_map(write, shards, threads=_SHARDS_AT_ONCE):
            first_lists |= files
            list_sizes = np.diff(shard.document_splits).tolist()
            for list_number, size in enumerate(list_sizes, shard.first_list):
                documents[subfolders[list_number]] += size
            bar.update(len(list_sizes))
    return WrittenShards(first_lists, documents)


def _encoded_shards(
    grouper: Grouper, config: FeatureConfig, counted: CountedLog | None
) -> Iterator[_EncodedShard]:
    """Yields the shards for the writing threads. Text models run here, one shard at a time."""
    compute = ComputedFeatures(config)
    for shard in grouper.shards():
        if counted:
            shard.documents.update(history_columns(config, counted, shard))
        context, documents = shard_columns(config, shard, compute)
        yield _EncodedShard(shard, encode_columns(context, documents, shard.document_splits))


def _write_shard(
    encoded: _EncodedShard, folder: str, subfolders: list[str], gzip: bool
) -> dict[str, int]:
    """Writes a file in each subfolder that has lists, and returns each with its first list."""
    extension = ".tfrecord.gz" if gzip else ".tfrecord"
    file_name = f"{SHARD_PREFIX}{encoded.shard.number:05}{extension}"
    first_lists = {}
    writers: dict[str, RecordWriter] = {}
    with contextlib.ExitStack() as stack:
        for list_number, record in enumerate(encoded.records, encoded.shard.first_list):
            subfolder = subfolders[list_number]
            if subfolder not in writers:
                path = os.path.join(subfolder, file_name)
                first_lists[path] = list_number
                writer = RecordWriter(os.path.join(folder, path), "gzip" if gzip else "none")
                writers[subfolder] = stack.enter_context(writer)
            writers[subfolder].write([record])
    return first_lists
