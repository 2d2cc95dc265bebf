"""Ingest: the user's files to ELWC shards in a folder for each split.

The files come in groups: `train`, and perhaps `eval` and `test`. Each group becomes the split of
its name, except that `train` may be divided into several splits.

Each record file becomes one shard of each split that it feeds. Tables are cut into pieces where
they are read, and the pieces of a query meet in one shard. Beam and Dask call the same functions.
"""

import contextlib
import functools
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from rankview import cluster, storage
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.options import ColumnOptions
from rankview.records import (
    GZIP_FAST,
    GZIP_STORED,
    Buffer,
    Division,
    Lists,
    RecordWriter,
    file_compression,
    read_as_elwc,
)
from rankview.steps._keys import all_files
from rankview.storage import files_in
from rankview.tables import Piece, copy_counts, joined_lists, list_pieces, query_prefixes
from rankview.threads import ordered_map

# Beam groups pieces by shard, so both travel as plain tuples.
ShardKey = tuple[str, int]  # A group, and the number of a shard in it.
PieceFields = tuple[Any, ...]


class InputFile(NamedTuple):
    """One of the user's files."""

    group: str
    number: int  # Within its group.
    path: str
    query_prefix: str
    shard_prefix: str = ""  # Tells its span, where the shards of several share a folder.


class Ingestion(NamedTuple):
    """What every worker must know to put lists into their splits."""

    folders: dict[str, str]  # By split.
    division: Division | None  # Of `train`, unless that is one split.
    config: FeatureConfig
    columns: ColumnOptions

    def write(self, name: str, lists: Iterable[tuple[str, Buffer]], level: int = GZIP_FAST) -> None:
        """Writes each list into the shard `name` of the split that it comes with.

        Shards appear whole and under fixed names, so that Beam may safely retry.
        """
        with contextlib.ExitStack() as stack:
            writers: dict[str, RecordWriter] = {}
            for split, record in lists:
                if split not in writers:
                    target = os.path.join(self.folders[split], f"{name}.gz")
                    temporary = stack.enter_context(storage.staged(target, overwrite=True))
                    writers[split] = stack.enter_context(RecordWriter(temporary, "gzip", level))
                writers[split].write([record])

    def finish(self) -> dict[str, list[str]]:
        """Returns the shards of each split, and refuses an empty group. All workers have ended."""
        for folder in self.folders.values():
            storage.remove_leftovers(folder)  # Of a killed worker. TFX's steps would read them.
        shards = {split: files_in(folder) for split, folder in self.folders.items()}
        for split, files in shards.items():
            # A cut through all spans leaves most of them on one side.
            if not files and not (self.division and split in self.division.names):
                raise DataError(f"The split {split!r} has no list. Add data, or name its files.")
        return shards


def ingest(
    groups: Mapping[str, list[str]],
    division: Division | None,
    config: FeatureConfig,
    columns: ColumnOptions,
    out: str,
) -> None:
    """Copies record files into `out/SPLIT`."""
    folders = {split: os.path.join(out, split) for split in split_names(groups, division)}
    ingestion = Ingestion(folders, division, config, columns)
    files = numbered_files({group: cluster.shared_paths(paths) for group, paths in groups.items()})
    copy = functools.partial(copy_lists, ingestion=ingestion)
    workers = cluster.current()
    for _ in workers.map(copy, files, title="Splitting") if workers else ordered_map(copy, files):
        pass
    ingestion.finish()
    copy_counts(all_files(groups), out)


def split_names(groups: Iterable[str], division: Division | None) -> list[str]:
    return list(dict.fromkeys([*(division.names if division else ()), *groups]))


def numbered_files(groups: Mapping[str, list[str]]) -> list[InputFile]:
    """Returns the files of all groups, each with what a worker must know about it."""
    files = []
    for group, paths in groups.items():
        for number, (path, prefix) in enumerate(zip(paths, query_prefixes(paths))):
            files.append(InputFile(group, number, path, prefix))
    return files


def copy_lists(file: InputFile, ingestion: Ingestion) -> None:
    """Copies the lists of a record file into a shard of each split that they fall in."""
    if ingestion.division and file.group == "train":
        lists = _divided_lists(file.path, ingestion, ingestion.division)
    else:
        records = read_as_elwc([file.path], ingestion.config, ingestion.columns.transposed)
        lists = ((file.group, record.data) for record in records)
    name = os.path.basename(file.path).removesuffix(".gz")
    safe_name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    # TFX expects gzip. Only wrapping a plain file spares every later step inflating it.
    level = GZIP_STORED if file_compression(file.path) == "none" else GZIP_FAST
    ingestion.write(f"{file.shard_prefix}{file.group}-{file.number:05}-{safe_name}", lists, level)


def _divided_lists(
    path: str, ingestion: Ingestion, division: Division
) -> Iterator[tuple[str, Buffer]]:
    lists = Lists.in_files([path], ingestion.config, ingestion.columns.transposed)
    for records, points in lists.with_points(division.rule):
        yield from zip(division.splits_at(points), (record.data for record in records))


def table_pieces(
    file: InputFile, ingestion: Ingestion, shard_count: int
) -> Iterator[tuple[ShardKey, PieceFields]]:
    """Yields the rows that a table has of each list, keyed by the shard of their query."""
    for piece in list_pieces(
        file.path, file.number, file.query_prefix, ingestion.config, ingestion.columns
    ):
        shard = zlib.crc32(piece.query) % shard_count
        yield (file.group, shard), tuple(piece)


def write_shard(grouped: tuple[ShardKey, Iterable[PieceFields]], ingestion: Ingestion) -> None:
    """Joins the pieces that `table_pieces` gave one key, and writes the lists."""
    (group, shard), fields = grouped
    pieces = (Piece(*piece_fields) for piece_fields in fields)
    lists = (
        (group, record) for record in joined_lists(pieces, ingestion.config, ingestion.columns)
    )
    ingestion.write(f"{group}-{shard:05}.tfrecord", lists)
