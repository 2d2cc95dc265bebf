"""Ingest: the user's files to ELWC shards in a folder for each split.

The files come in groups: `train`, and perhaps `eval` and `test`. Each group becomes the split of
its name, except that `train` may be divided into several splits.

Each record file becomes one shard of each split that it feeds. Tables are cut into pieces where
they are read, and the pieces of a query meet in one shard. Beam calls the same functions.
"""

import contextlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rankview import storage
from rankview._threads import ordered_map
from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import (
    DEFAULT_SPLIT,
    GZIP_FAST,
    GZIP_STORED,
    Buffer,
    RecordWriter,
    file_compression,
    read_as_elwc,
    split_of,
)
from rankview.steps._keys import all_files
from rankview.steps._splitting import assign_splits, find_time_cuts
from rankview.storage import files_in
from rankview.tables import Piece, copy_counts, joined_lists, list_pieces, query_prefixes

# Beam groups pieces by shard, so both travel as plain tuples.
ShardKey = tuple[str, int]  # A group, and the number of a shard in it.
PieceFields = tuple[Any, ...]


class InputFile(NamedTuple):
    """One of the user's files."""

    group: str
    number: int  # Within its group.
    path: str
    query_prefix: str


class Ingestion(NamedTuple):
    """What every worker must know to put lists into their splits."""

    folders: dict[str, str]  # By split.
    shares: dict[str, float]  # How `train` is divided. Empty if it is not.
    config: FeatureConfig
    columns: ColumnOptions
    cuts: Sequence[float] = ()  # The times at which it is divided. Empty if it is by query.

    def divides(self, group: str) -> bool:
        """Returns whether the group's lists go to several splits."""
        return group == "train" and bool(self.shares)

    def with_time_cuts(self, train_files: list[str]) -> "Ingestion":
        """Returns the job with its `cuts`, for which it reads the files, if it divides by time."""
        if not (self.shares and self.config.with_role("time")):
            return self
        records = read_as_elwc(train_files, self.config, self.columns.transposed)
        return self._replace(cuts=find_time_cuts(records, self.config, self.shares))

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
        """Returns the shards of each split, and refuses an empty one. All workers have ended."""
        for folder in self.folders.values():
            storage.remove_leftovers(folder)  # Of a killed worker. TFX's steps would read them.
        shards = {split: files_in(folder) for split, folder in self.folders.items()}
        for split, files in shards.items():
            if not files:
                raise DataError(
                    f"No query fell in the split {split!r}. Add data, or name its files."
                )
        return shards


def ingest(
    groups: Mapping[str, list[str]], config: FeatureConfig, columns: ColumnOptions, out: str
) -> None:
    """Copies record files into `out/SPLIT`. Without an `eval` group, `train` is divided."""
    shares = {} if "eval" in groups else DEFAULT_SPLIT
    folders = {split: os.path.join(out, split) for split in (*shares, *groups)}
    job = Ingestion(folders, shares, config, columns).with_time_cuts(groups["train"])
    for _ in ordered_map(lambda file: copy_lists(file, job), numbered_files(groups)):
        pass
    job.finish()
    copy_counts(all_files(groups), out)


def numbered_files(groups: Mapping[str, list[str]]) -> list[InputFile]:
    """Returns the files of all groups, each with what a worker must know about it."""
    files = []
    for group, paths in groups.items():
        for number, (path, prefix) in enumerate(zip(paths, query_prefixes(paths))):
            files.append(InputFile(group, number, path, prefix))
    return files


def copy_lists(file: InputFile, job: Ingestion) -> None:
    """Copies the lists of a record file into a shard of each split that they fall in."""
    records = read_as_elwc([file.path], job.config, job.columns.transposed)
    if job.divides(file.group):
        lists = assign_splits(records, job.config, job.shares, job.cuts)
    else:
        lists = ((file.group, record.data) for record in records)
    name = os.path.basename(file.path).removesuffix(".gz")
    safe_name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    # TFX expects gzip. Only wrapping a plain file spares every later step inflating it.
    level = GZIP_STORED if file_compression(file.path) == "none" else GZIP_FAST
    job.write(f"{file.group}-{file.number:05}-{safe_name}", lists, level)


def table_pieces(
    file: InputFile, job: Ingestion, shard_count: int
) -> Iterator[tuple[ShardKey, PieceFields]]:
    """Yields the rows that a table has of each list, keyed by the shard of their query."""
    for piece in list_pieces(file.path, file.number, file.query_prefix, job.config, job.columns):
        shard = zlib.crc32(piece.query) % shard_count
        yield (file.group, shard), tuple(piece)


def write_shard(grouped: tuple[ShardKey, Iterable[PieceFields]], job: Ingestion) -> None:
    """Joins the pieces that `table_pieces` gave one key, and writes the lists."""
    (group, shard), fields = grouped
    pieces = (Piece(*piece_fields) for piece_fields in fields)
    by_query = joined_lists(pieces, job.config, job.columns)
    if job.divides(group):
        lists = ((split_of(query, job.shares), record) for query, record in by_query)
    else:
        lists = ((group, record) for _, record in by_query)
    job.write(f"{group}-{shard:05}.tfrecord", lists)
