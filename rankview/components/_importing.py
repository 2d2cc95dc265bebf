"""The Beam side of RankingExampleGen.

Records: each input file becomes one shard of each split that it feeds.
Tables:  rows are encoded where they are read, and shuffled to a shard by their query. ELWC is a
         concatenation of its documents, so the pieces of a list only need joining in input order.
"""

import contextlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from rankview import _files
from rankview.components._beam import untyped
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    FAST,
    STORED,
    BatchDecoder,
    Buffer,
    Record,
    RecordWriter,
    encode_columns,
    file_compression,
    read_as_elwc,
    sized_batches,
    split_of,
    splits_of,
)
from rankview.tables import (
    TableOptions,
    TableReader,
    TypedBatch,
    conform,
    differs,
    feature_columns,
    open_sources,
    varies,
)

_INPUT_BYTES_A_SHARD = 2**25

_KEYED = beam.typehints.KV[beam.typehints.Tuple[str, int], beam.typehints.Any]

File = tuple[str, int, str]  # Its group, its number in the group, and its path.


class Job(NamedTuple):
    folders: dict[str, str]
    shares: dict[str, float]  # How `train` is divided. Empty if it is not.
    settings: dict[str, Any]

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


@untyped
def copy_lists(file: File, job: Job) -> None:
    group, number, path = file
    config = job.settings["config"]
    records = read_as_elwc([path], config, job.settings["transposed"])
    is_divided = job.shares and group == "train"
    keyed = _with_queries(records, config) if is_divided else ((b"", record) for record in records)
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


class _Piece(NamedTuple):
    """The rows of one query within one batch of one file."""

    order: tuple[int, int]  # The file's number and the first row's position.
    path: str
    query: bytes
    context: bytes
    documents: bytes


def group_rows(files: beam.PCollection, job: Job, input_bytes: int) -> None:
    shards = input_bytes // _INPUT_BYTES_A_SHARD + 1
    _ = (
        files
        | "ReadRows" >> beam.FlatMap(_pieces, job, shards).with_output_types(_KEYED)
        | "GroupByQuery" >> beam.GroupByKey()
        | "WriteLists" >> beam.Map(_write_shard, job)
    )


def _options(job: Job) -> TableOptions:
    return TableOptions(job.settings["config"], **job.settings["columns"])


@untyped
def _pieces(file: File, job: Job, shards: int) -> Iterator[tuple[tuple[str, int], Any]]:
    group, number, path = file
    reader = TableReader(_options(job))
    (source,) = open_sources([path], reader.options)
    for batch in reader.read(source, lambda _: None):
        for position, query, context, documents in _encode(batch, reader, job.settings["config"]):
            piece = _Piece((number, position), path, query, context, documents)
            yield (group, zlib.crc32(query) % shards), tuple(piece)


def _encode(
    batch: TypedBatch, reader: TableReader, config: FeatureConfig
) -> Iterator[tuple[int, bytes, bytes, bytes]]:
    encoded = batch.queries.dictionary_encode()
    lists = encoded.indices.to_numpy()
    order, splits = np.argsort(lists, kind="stable"), splits_of(np.bincount(lists))
    firsts = order[splits[:-1]]
    columns = {
        name: conform(array, reader.typers[name], len(lists))
        for name, array in batch.columns.items()
    }
    shared = {name: columns.pop(name) for f in config.context for name in f.columns or [f.name]}
    for name, array in shared.items():
        for row in np.flatnonzero(differs(array, array.take(firsts[lists])))[:1]:
            problem = varies(array[row].as_py(), array[firsts[lists[row]]].as_py())
            raise batch.source.error(batch.positions[row], name, problem)
    context = feature_columns(config.context, {name: a.take(firsts) for name, a in shared.items()})
    own = [*config.examples, *filter(None, [config.label])]
    documents = feature_columns(own, {name: array.take(order) for name, array in columns.items()})
    return zip(
        batch.positions[firsts].tolist(),
        encoded.dictionary.to_pylist(),
        map(bytes, encode_columns(context, {}, np.zeros_like(splits))),
        map(bytes, encode_columns({}, documents, splits)),
    )


@untyped
def _write_shard(grouped: tuple[tuple[str, int], Iterable[Any]], job: Job) -> None:
    (group, shard), pieces = grouped
    lists: dict[bytes, list[_Piece]] = {}
    for piece in sorted(map(_Piece._make, pieces), key=lambda piece: piece.order):
        lists.setdefault(piece.query, []).append(piece)
        if piece.context != lists[piece.query][0].context:
            raise _varying_context(lists[piece.query][0], piece, job)
    records = (
        (job.split_of(group, query), b"".join([*(p.documents for p in parts), parts[0].context]))
        for query, parts in lists.items()
    )
    job.write(f"{group}-{shard:05}.tfrecord", records)


def _varying_context(first: _Piece, later: _Piece, job: Job) -> DataError:
    config = FeatureConfig(job.settings["config"].context)
    rows = [BatchDecoder(config).decode_bytes([piece.context]) for piece in (later, first)]
    values = {f.name: [row.values(f.name).tolist() for row in rows] for f in config.context}
    name = next(
        (name for name, (a, b) in values.items() if str(a) != str(b)), config.context[0].name
    )
    (source,) = open_sources([later.path], _options(job))
    return source.error(later.order[1], name, varies(*values[name]))
