"""Converts records that only a config can explain: its own messages, or its older features."""

import functools
from collections.abc import Callable, Iterator

from rankview import cluster, console
from rankview.features import FeatureConfig
from rankview.records import (
    BatchDecoder,
    Buffer,
    Division,
    Lists,
)
from rankview.tables.lists._shard_files import WrittenShards, remove_leftovers, write_shard


def import_lists(
    lists: Lists,
    checked: FeatureConfig,
    folder: str,
    division: Division | None = None,
    gzip: bool = False,
) -> WrittenShards:
    """Writes each file as a shard of ELWC or, with a division, as one in each split's subfolder.

    A record that does not fit the config `checked` is an error.
    """
    paths = cluster.shared_paths(lists.files)
    files = [Lists.in_files([path], lists.layout, lists.transposed) for path in paths]
    work = functools.partial(_import_file, checked, folder, division, gzip)
    written = WrittenShards()
    for part in cluster.map_shards(work, list(enumerate(files)), "Writing"):
        written.absorb(part)
    remove_leftovers(folder, written)
    return written


def _import_file(
    checked: FeatureConfig,
    folder: str,
    division: Division | None,
    gzip: bool,
    numbered: tuple[int, Lists],
) -> WrittenShards:
    number, lists = numbered
    with console.bar("Writing", unit=" lists") as bar:
        return write_shard(folder, number, _with_splits(lists, checked, division, bar.update), gzip)


def _with_splits(
    lists: Lists,
    checked: FeatureConfig,
    division: Division | None,
    on_progress: Callable[[int], object],
) -> Iterator[tuple[str, Buffer, int]]:
    """Yields each list's split, its record and its size."""
    for records, batch in lists.batches(checked):
        serialized = [record.data for record in records]
        splits = [""] * len(records)
        if division:
            deciding = BatchDecoder(division.rule.config).decode(records)
            splits = division.splits_at(division.rule.points_of(deciding, serialized))
        yield from zip(splits, serialized, batch.list_sizes.tolist())
        on_progress(len(records))
