"""Lists from tables that are read on different machines.

ELWC is a concatenation of its documents, so the pieces of a list only need joining in file order.
"""

import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, Columns, encode_columns
from rankview.tables._encoding import feature_columns
from rankview.tables._grouping import Grouper, varies
from rankview.tables._reading import TableReader, context_columns, open_sources


class Piece(NamedTuple):
    """The rows of one query in one file."""

    order: tuple[int, int]  # The file's number and the first row's position.
    path: str
    query: bytes
    context: bytes
    documents: bytes


def list_pieces(path: str, number: int, config: FeatureConfig, options: Columns) -> Iterator[Piece]:
    reader = TableReader(options)
    (source,) = open_sources([path], options)
    with tempfile.TemporaryFile() as spill:
        grouper, positions = Grouper(spill), list[int]()
        for batch in reader.read(source, lambda _: None):
            lists, firsts = np.unique(grouper.add(batch, ""), return_index=True)
            positions += batch.positions[firsts[lists >= len(positions)]].tolist()
        for _ in grouper.arrange(reader.typers, context_columns(config), []):
            pass
        starts = zip(grouper.lists, positions)
        for shard in grouper.shards():
            splits = shard.document_splits
            context = feature_columns(config.context, shard.context)
            documents = feature_columns(config.per_document(), shard.documents)
            for shared, own, ((_, query), position) in zip(
                encode_columns(context, {}, np.zeros_like(splits)),
                encode_columns({}, documents, splits),
                starts,
            ):
                yield Piece((number, position), path, query, bytes(shared), bytes(own))


def joined_lists(
    pieces: Iterable[Piece], config: FeatureConfig, options: Columns
) -> Iterator[tuple[bytes, bytes]]:
    """Each query with its record."""
    lists: dict[bytes, list[Piece]] = {}
    for piece in sorted(pieces):
        lists.setdefault(piece.query, []).append(piece)
        if piece.context != (first := lists[piece.query][0]).context:
            decoder = BatchDecoder(FeatureConfig(config.context, list_size=None))
            rows = [decoder.decode_bytes([one.context]) for one in (piece, first)]
            values = {f.name: [row.values(f.name).tolist() for row in rows] for f in config.context}
            name = max(values, key=lambda name: len(set(map(str, values[name]))))
            (source,) = open_sources([piece.path], options)
            raise source.error(piece.order[1], name, varies(*values[name]))
    for query, parts in lists.items():
        yield query, b"".join([*(part.documents for part in parts), parts[0].context])
