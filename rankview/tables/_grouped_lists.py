"""Reads tables into lists that are scored at once, and so are never written."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rankview.features import FeatureConfig
from rankview.records import Buffer, ListBatch, encode_columns
from rankview.tables._grouping import OnRows, grouping
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.formats._source import Source
from rankview.tables.history._counts import Counts
from rankview.tables.lists._decoded import shard_as_batch
from rankview.tables.lists._encoder_columns import shard_columns
from rankview.tables.lists._grouped import Grouped, Shard

# In one batch, unless a single list has more. A model makes several copies of them.
_MAX_NUMBERS = 2**20
_MAX_DOCUMENTS = 4096


class GroupedLists:
    """The lists of some tables, in the order in which they first appear."""

    def __init__(self, lists: Grouped, counts: Counts | None) -> None:
        self._lists = lists
        self._counts = counts
        self._has_warned = False

    @property
    def shards(self) -> Iterable[Any]:
        """For `cluster.map_shards`, whose work can pass each to `batches_of_shard`."""
        return self._lists.shards()

    def batches(self, config: FeatureConfig) -> Iterator[ListBatch]:
        compute = ComputedFeatures(config, self._counts)
        for shard in self._lists.shards():
            yield from batches_of_shard(shard, config, compute)
        if not self._has_warned:
            compute.note_counted_lists()
            self._has_warned = True

    def records(self, config: FeatureConfig) -> Iterator[Buffer]:
        """Yields each list as ELWC, for a server that takes those."""
        compute = ComputedFeatures(config, self._counts)
        for shard in self._lists.shards():
            for piece in _pieces(shard, config):
                columns = shard_columns(config, piece, compute)
                yield from encode_columns(*columns, piece.document_splits)


def batches_of_shard(
    shard: Shard, config: FeatureConfig, compute: ComputedFeatures
) -> Iterator[ListBatch]:
    for piece in _pieces(shard, config):
        yield shard_as_batch(config, piece, compute)


def _pieces(shard: Shard, config: FeatureConfig) -> Iterator[Shard]:
    width = sum(feature.length or 1 for feature, _ in config.placed())
    documents = min(_MAX_NUMBERS // width, _MAX_DOCUMENTS)
    splits = shard.document_splits
    first = 0
    while first < len(splits) - 1:
        last_that_fits = int(splits.searchsorted(splits[first] + documents, "right")) - 1
        end = max(last_that_fits, first + 1)
        yield shard.lists(first, end)
        first = end


@contextlib.contextmanager
def grouped_lists(
    sources: Sequence[Source],
    reader: TableReader,
    counts: Counts | None,
    on_rows: OnRows | None = None,
) -> Iterator[GroupedLists]:
    """Reads and checks every row. `on_rows` is told each row's list number, batch by batch."""
    with grouping({"": sources}, reader, on_rows) as grouped:
        yield GroupedLists(grouped.lists, counts)
