"""Lists from tables that are read on different machines.

ELWC is a concatenation of its documents, so the pieces of a list only need joining in file order.
"""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rankview.column_options import ColumnOptions
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, encode_columns
from rankview.tables.columns._declared import context_columns
from rankview.tables.columns._reading import TableReader
from rankview.tables.formats._opening import open_sources
from rankview.tables.joins._joining import with_side_tables
from rankview.tables.lists._encoding import shard_columns
from rankview.tables.lists._grouping import Grouper, varies
from rankview.tables.text_models._models import TextModels


class Piece(NamedTuple):
    """The rows of one query in one file."""

    order: tuple[int, int]  # The file's number and the first row's position.
    path: str
    query: bytes
    place: tuple[Any, ...]  # Empty unless the file gives each list whole.
    context: bytes
    documents: bytes


def list_pieces(
    path: str, number: int, prefix: str, config: FeatureConfig, options: ColumnOptions
) -> Iterator[Piece]:
    reader = TableReader(options)
    (source,) = open_sources([path], options)
    source.query_prefix = prefix
    with contextlib.ExitStack() as stack:
        spill, models = stack.enter_context(tempfile.TemporaryFile()), TextModels(config)
        (source,) = with_side_tables({"": [source]}, options, stack)[""]
        grouper, positions = Grouper(spill), list[int]()
        for batch in reader.read(source, lambda _: None):
            lists, firsts = np.unique(grouper.add(batch, ""), return_index=True)
            positions += batch.positions[firsts[lists >= len(positions)]].tolist()
        if not grouper.rows:
            return
        for _ in grouper.arrange(reader.typers, context_columns(config), []):
            pass
        starts = zip(grouper.lists, positions)
        for shard in grouper.shards():
            splits = shard.document_splits
            context, documents = shard_columns(config, shard, models)
            for shared, own, ((_, query, place), position) in zip(
                encode_columns(context, {}, np.zeros_like(splits)),
                encode_columns({}, documents, splits),
                starts,
            ):
                yield Piece((number, position), path, query, place, bytes(shared), bytes(own))


def joined_lists(
    pieces: Iterable[Piece], config: FeatureConfig, options: ColumnOptions
) -> Iterator[tuple[bytes, bytes]]:
    """Each query with its record."""
    lists: dict[Any, list[Piece]] = {}
    for piece in sorted(pieces):
        (parts := lists.setdefault((piece.query, piece.place), [])).append(piece)
        if piece.context != (first := parts[0]).context:
            decoder = BatchDecoder(FeatureConfig(config.context, list_size=None))
            rows = [decoder.decode_bytes([one.context]) for one in (piece, first)]
            values = {f.name: [row.values(f.name).tolist() for row in rows] for f in config.context}
            name = max(values, key=lambda name: len(set(map(str, values[name]))))
            (source,) = open_sources([piece.path], options)
            raise source.error(piece.order[1], name, varies(*values[name]))
    for (query, _), parts in lists.items():
        yield query, b"".join([*(part.documents for part in parts), parts[0].context])
