"""Ingest: the user's files to ELWC shards in a folder for each split.

Each record file becomes one shard of each split that it feeds. Tables are cut into pieces where
they are read, and the pieces of a query meet in one shard. Beam calls the same functions.
"""

import contextlib
import dataclasses
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankview import storage
from rankview._threads import ordered_map
from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import (
    DEFAULT_SPLIT,
    GZIP_FAST,
    GZIP_STORED,
    BatchDecoder,
    Buffer,
    ListBatch,
    Record,
    RecordWriter,
    file_compression,
    read_as_elwc,
    row_keys,
    sized_batches,
    split_of,
    splits_at,
    time_cuts,
    times_of,
)
from rankview.records.checks import describe_place
from rankview.storage import matching_files
from rankview.tables import Piece, at_origin, joined_lists, list_pieces, query_prefixes

File = tuple[str, int, str, str]  # Its group, its number there, its path, and its query prefix.


class Ingestion(NamedTuple):
    folders: dict[str, str]
    shares: dict[str, float]  # How `train` is divided. Empty if it is not.
    config: FeatureConfig
    columns: ColumnOptions
    cuts: Sequence[float] = ()

    def files(self) -> dict[str, list[str]]:
        """What was written for each split, once all workers have ended."""
        for folder in self.folders.values():
            storage.remove_leftovers(folder)  # Of a killed worker. TFX's steps would read them.
        written = {split: matching_files(folder) for split, folder in self.folders.items()}
        for split in (split for split, files in written.items() if not files):
            raise DataError(f"No query fell in the split {split!r}. Add data, or name its files.")
        return written

    def for_files(self, train: list[str]) -> "Ingestion":
        """With the cuts, if the lists are divided by time."""
        if not (self.shares and self.config.with_role("time")):
            return self
        records = read_as_elwc(train, self.config, self.columns.transposed)
        times = [_times(*pair) for pair in _with_keys(records, self.config)]
        return self._replace(cuts=time_cuts(np.concatenate([[], *times]), self.shares))

    def divided(self, records: Iterable[Record]) -> Iterator[tuple[str, Buffer]]:
        """Each record of `train` with its split."""
        for batch, decoded in _with_keys(records, self.config):
            if self.cuts:
                splits = splits_at(_times(batch, decoded), self.cuts, self.shares)
            else:
                queries = row_keys(decoded, decoded.config.context) or [b""] * len(batch)
                splits = [split_of(q or bytes(r.data), self.shares) for q, r in zip(queries, batch)]
            yield from zip(splits, (record.data for record in batch))

    def write(self, name: str, lists: Iterable[tuple[str, Buffer]], level: int = GZIP_FAST) -> None:
        """Writes whole shards under fixed names, so that Beam may safely retry."""
        with contextlib.ExitStack() as stack:
            writers: dict[str, RecordWriter] = {}
            for split, record in lists:
                if split not in writers:
                    target = os.path.join(self.folders[split], f"{name}.gz")
                    temporary = stack.enter_context(storage.staged(target, overwrite=True))
                    writers[split] = stack.enter_context(RecordWriter(temporary, "gzip", level))
                writers[split].write([record])


def ingest(
    groups: Mapping[str, list[str]], config: FeatureConfig, columns: ColumnOptions, out: str
) -> None:
    """Record files into `out/SPLIT`. Without an `eval` group, `train` is divided by query."""
    shares = {} if "eval" in groups else DEFAULT_SPLIT
    job = Ingestion(
        {name: os.path.join(out, name) for name in (*shares, *groups)}, shares, config, columns
    )
    job = job.for_files(groups["train"])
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
    lists = job.divided(records) if is_divided else ((group, record.data) for record in records)
    name = re.sub(r"[^\w.-]", "_", os.path.basename(path).removesuffix(".gz"), flags=re.ASCII)
    # TFX expects gzip. Only wrapping a plain file spares every later step inflating it.
    level = GZIP_STORED if file_compression(path) == "none" else GZIP_FAST
    job.write(f"{group}-{number:05}-{name}", lists, level)


def splitting_config(config: FeatureConfig) -> FeatureConfig:
    """What decides a list's split: its time, its group, its id, its text, or else all its bytes."""
    if time := config.with_role("time"):
        return FeatureConfig(
            *(([time], []) if time in config.context else ([], [time])), list_size=None
        )
    return query_config(config)


def query_config(config: FeatureConfig) -> FeatureConfig:
    """What the lists of one search share."""
    key = config.with_role("group") or config.query_id
    keys = [key] if key else [f for f in config.context if f.role == "text"]
    return FeatureConfig(
        [dataclasses.replace(f, length=None, default_value=None, truncate=False) for f in keys],
        list_size=None,
    )


def _with_keys(
    records: Iterable[Record], config: FeatureConfig
) -> Iterator[tuple[list[Record], ListBatch]]:
    decoder = BatchDecoder(splitting_config(config))
    return ((batch, decoder.decode(batch)) for batch in sized_batches(records))


def _times(records: list[Record], batch: ListBatch) -> np.ndarray:
    times = np.asarray(times_of(batch))
    for at in np.flatnonzero(np.isnan(times))[:1]:
        finding = at_origin(
            {"file": records[at].path, "record": records[at].number, "offset": None}
        )
        raise DataError(
            f"{describe_place(finding)}: the list has no time. Fill it in, or leave --time out."
        )
    return times


def table_pieces(file: File, job: Ingestion, shards: int) -> Iterator[tuple[tuple[str, int], Any]]:
    """Each piece of a list in the file, keyed by its group and its shard."""
    group, number, path, prefix = file
    for piece in list_pieces(path, number, prefix, job.config, job.columns):
        yield (group, zlib.crc32(piece.query) % shards), tuple(piece)


def write_shard(grouped: tuple[tuple[str, int], Iterable[Any]], job: Ingestion) -> None:
    (group, shard), pieces = grouped
    lists = joined_lists(map(Piece._make, pieces), job.config, job.columns)
    is_divided = job.shares and group == "train"
    job.write(
        f"{group}-{shard:05}.tfrecord",
        ((split_of(query, job.shares) if is_divided else group, data) for query, data in lists),
    )
