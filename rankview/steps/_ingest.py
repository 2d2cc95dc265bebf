"""Ingest: the user's files to ELWC shards in a folder for each split.

Each record file becomes one shard of each split that it feeds. Tables are cut into pieces where
they are read, and the pieces of a query meet in one shard. Beam calls the same functions.
"""

import contextlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from rankview import _files
from rankview._inputs import matches
from rankview._threads import ordered_map
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    DEFAULT_SPLIT,
    FAST,
    STORED,
    BatchDecoder,
    Buffer,
    Columns,
    Record,
    RecordWriter,
    file_compression,
    read_as_elwc,
    sized_batches,
    split_of,
)
from rankview.tables import Piece, joined_lists, list_pieces, query_prefixes

File = tuple[str, int, str, str]  # Its group, its number there, its path, and its query prefix.


class Ingestion(NamedTuple):
    folders: dict[str, str]
    shares: dict[str, float]  # How `train` is divided. Empty if it is not.
    config: FeatureConfig
    columns: Columns

    def files(self) -> dict[str, list[str]]:
        """What was written for each split, once all workers have ended."""
        for folder in self.folders.values():
            _files.remove_leftovers(folder)  # Of a killed worker. TFX's steps would read them.
        written = {split: matches(folder) for split, folder in self.folders.items()}
        for split in (split for split, files in written.items() if not files):
            raise DataError(f"No query fell in the split {split!r}. Add data, or name its files.")
        return written

    def split_of(self, group: str, query: bytes) -> str:
        return split_of(query, self.shares) if self.shares and group == "train" else group

    def write(self, name: str, lists: Iterable[tuple[str, Buffer]], level: int = FAST) -> None:
        """Writes whole shards under fixed names, so that Beam may safely retry."""
        with contextlib.ExitStack() as stack:
            writers: dict[str, RecordWriter] = {}
            for split, record in lists:
                if split not in writers:
                    target = os.path.join(self.folders[split], f"{name}.gz")
                    temporary = stack.enter_context(_files.staged(target, overwrite=True))
                    writers[split] = stack.enter_context(RecordWriter(temporary, "gzip", level))
                writers[split].write([record])


def ingest(
    groups: Mapping[str, list[str]], config: FeatureConfig, columns: Columns, out: str
) -> None:
    """Record files into `out/SPLIT`. Without an `eval` group, `train` is divided by query."""
    shares = {} if "eval" in groups else DEFAULT_SPLIT
    job = Ingestion(
        {name: os.path.join(out, name) for name in (*shares, *groups)}, shares, config, columns
    )
    for _ in ordered_map(lambda file: copy_lists(file, job), numbered_files(groups)):
        pass
    job.files()


def numbered_files(groups: Mapping[str, list[str]]) -> list[File]:
    return [
        (group, number, *named)
        for group, paths in groups.items()
        for number, named in enumerate(zip(paths, query_prefixes(paths)))
    ]


def copy_lists(file: File, job: Ingestion) -> None:
    group, number, path, _ = file
    records = read_as_elwc([path], job.config, job.columns.transposed)
    is_divided = job.shares and group == "train"
    keyed = (
        _with_queries(records, job.config) if is_divided else ((b"", record) for record in records)
    )
    name = re.sub(r"[^\w.-]", "_", os.path.basename(path).removesuffix(".gz"), flags=re.ASCII)
    # TFX expects gzip. Only wrapping a plain file spares every later step inflating it.
    level = STORED if file_compression(path) == "none" else FAST
    lists = ((job.split_of(group, query), record.data) for query, record in keyed)
    job.write(f"{group}-{number:05}-{name}", lists, level)


def query_features(config: FeatureConfig) -> list[Feature]:
    """A query is known by its id, or else by its text, or else each record is its own."""
    return [config.query_id] if config.query_id else [f for f in config.context if f.role == "text"]


def _with_queries(
    records: Iterable[Record], config: FeatureConfig
) -> Iterator[tuple[bytes, Record]]:
    keys = query_features(config)
    decoder = BatchDecoder(FeatureConfig([Feature(f.name, f.dtype) for f in keys], list_size=None))
    for batch in sized_batches(records):
        decoded = decoder.decode(batch)
        columns = [(decoded.values(f.name), decoded.row_splits(f.name)) for f in keys]
        for row, record in enumerate(batch):
            cells = [
                cell for values, splits in columns for cell in values[splits[row] : splits[row + 1]]
            ]
            query = b" ".join(c if isinstance(c, bytes) else str(c).encode() for c in cells)
            yield query or bytes(record.data), record


def table_pieces(file: File, job: Ingestion, shards: int) -> Iterator[tuple[tuple[str, int], Any]]:
    """Each piece of a list in the file, keyed by its group and its shard."""
    group, number, path, prefix = file
    for piece in list_pieces(path, number, prefix, job.config, job.columns):
        yield (group, zlib.crc32(piece.query) % shards), tuple(piece)


def write_shard(grouped: tuple[tuple[str, int], Iterable[Any]], job: Ingestion) -> None:
    (group, shard), pieces = grouped
    lists = joined_lists(map(Piece._make, pieces), job.config, job.columns)
    job.write(f"{group}-{shard:05}.tfrecord", ((job.split_of(group, q), data) for q, data in lists))
