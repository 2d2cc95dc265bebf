"""Makes lists from tables that are read on different machines.

ELWC is a concatenation of its documents, so the pieces of a list only need joining in file order.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rankview.errors import DataError
from rankview.features import FeatureConfig, histories_of
from rankview.options import ColumnOptions
from rankview.records import BatchDecoder, encode_columns
from rankview.tables._spill import Spill
from rankview.tables.columns._declared import context_columns
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.events._labelled import has_events
from rankview.tables.events._ubi_log import as_ubi_log
from rankview.tables.formats._source import Source
from rankview.tables.formats._sources import open_sources
from rankview.tables.joins._joined import with_side_tables
from rankview.tables.lists._constants import varying_context
from rankview.tables.lists._encoder_columns import shard_columns
from rankview.tables.lists._grouped import Place
from rankview.tables.lists._grouper import Grouper
from rankview.tables.lists._mixed_lists import RepeatedIds, refuse_restarting_ids
from rankview.tables.lists._read_rows import Layout, ReadRows

NEEDS_CONVERTING = (
    "TFX reads each file by itself, and events and history need the whole log. "
    "Run `rankview convert` first and give its folder, or compile for the target kfp."
)


class Piece(NamedTuple):
    """The rows of one query in one file, encoded. Pieces sort in the order of the input."""

    order: tuple[int, int]  # The file's number and the first row's position.
    path: str
    query: bytes
    place: Place  # Empty unless the file gives each list whole.
    context: bytes
    documents: bytes


def list_pieces(
    path: str, number: int, prefix: str, config: FeatureConfig, options: ColumnOptions
) -> Iterator[Piece]:
    """Yields a piece for each query of a file, given its number and its query prefix."""
    reader = TableReader(options)
    (source,) = open_sources([path], options)
    source.query_prefix = prefix
    (source,) = as_ubi_log([source], options)
    if has_events([source], options) or histories_of(config):
        raise DataError(f"{path}: {NEEDS_CONVERTING}")
    with contextlib.ExitStack() as stack:
        rows = ReadRows(Spill.within(stack), options.separates_files)
        (source,) = with_side_tables({"": [source]}, options, stack)[""]
        first_positions = _read_lists(source, reader, rows)
        if not rows.row_count:
            return
        grouper = Grouper(rows, Layout(reader.typers, context_columns(config), candidates=[]))
        lists = zip(grouper.keys, first_positions, _encode_halves(grouper, config))
        for (_, query, place), position, (context, documents) in lists:
            yield Piece((number, position), path, query, place, context, documents)


def _read_lists(source: Source, reader: TableReader, rows: ReadRows) -> list[int]:
    """Adds a source's rows, and returns the position of each list's first row."""
    first_positions: list[int] = []
    for batch in reader.read(source, on_read=lambda _: None):
        list_numbers, first_rows = np.unique(rows.add(batch, group=""), return_index=True)
        is_new = list_numbers >= len(first_positions)
        first_positions += batch.positions[first_rows[is_new]].tolist()
    return first_positions


def _encode_halves(grouper: Grouper, config: FeatureConfig) -> Iterator[tuple[bytes, bytes]]:
    """Yields two records for each list: one with only its context, one with only its documents."""
    compute = ComputedFeatures(config)
    for shard in grouper.shards():
        context_part, document_part = shard_columns(config, shard, compute)
        contexts = encode_columns(context_part, {}, np.zeros_like(shard.document_splits))
        document_lists = encode_columns({}, document_part, shard.document_splits)
        for context, documents in zip(contexts, document_lists):
            yield bytes(context), bytes(documents)


def joined_lists(
    pieces: Iterable[Piece], config: FeatureConfig, options: ColumnOptions
) -> Iterator[bytes]:
    """Yields each list's record. All its pieces must have the same context."""
    lists: dict[tuple[bytes, Place], list[Piece]] = {}
    for piece in sorted(pieces):
        parts = lists.setdefault((piece.query, piece.place), [])
        parts.append(piece)
        if piece.context != parts[0].context:
            raise _context_conflict(piece, parts[0], config, options)
    if not options.shared_ids and not config.inputs().context:  # Else their contexts agree.
        shared = [parts for parts in lists.values() if len(parts) > 1]
        files = sorted({part.path for parts in shared for part in parts})
        if len(shared) >= len(files):  # Each cut between two files may fall within one list.
            refuse_restarting_ids(RepeatedIds.of([parts[0].query for parts in shared]), files)
    for parts in lists.values():
        documents = [part.documents for part in parts]
        yield b"".join([*documents, parts[0].context])


def _context_conflict(
    piece: Piece, first: Piece, config: FeatureConfig, options: ColumnOptions
) -> DataError:
    """Returns an error that names the first context feature in which two pieces differ."""
    decoder = BatchDecoder(FeatureConfig(config.context, list_size=None))
    here = decoder.decode_bytes([piece.context])
    earlier = decoder.decode_bytes([first.context])
    names = [feature.name for feature in config.context]
    differing = [  # As text, so that NaN equals NaN.
        name
        for name in names
        if str(here.values(name).tolist()) != str(earlier.values(name).tolist())
    ]
    name = differing[0] if differing else names[0]
    problem = varying_context(here.values(name).tolist(), earlier.values(name).tolist())
    (source,) = open_sources([piece.path], options)
    _, position = piece.order
    return source.error(position, name, problem)
