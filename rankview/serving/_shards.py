"""A user's lists, as the shards that a cluster's workers take."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from rankview import cluster, tables
from rankview.features import FeatureConfig, with_computed_optional
from rankview.records import BatchDecoder, ListBatch, Lists, sized_batches

Result = TypeVar("Result")


class _RecordShard(NamedTuple):
    lists: Lists
    first_list: int


class Shards(NamedTuple):
    """`lists` is record files, or the shards of grouped tables."""

    lists: Lists | Iterable[Any]
    config: FeatureConfig
    counts: "tables.Counts | None"

    def map(
        self, work: Callable[[Iterator[ListBatch], int], Result], title: str
    ) -> Iterator[Result]:
        """Gives the work each shard's batches, and the number of lists before them."""
        shards = _numbered(self.lists) if isinstance(self.lists, Lists) else self.lists
        on_shard = functools.partial(_on_shard, work, self.config, self.counts)
        counted_lists = 0
        for result, counted in cluster.map_shards(on_shard, shards, title):
            counted_lists += counted
            yield result
        tables.note_counted_lists(self.counts, counted_lists)


def filled_batches(
    lists: Lists, config: FeatureConfig, compute: "tables.ComputedFeatures"
) -> Iterator[ListBatch]:
    """Decodes records. What they hold of a computed feature is kept, and the rest is worked out."""
    decoder = BatchDecoder(with_computed_optional(config))
    for records in sized_batches(lists.records()):
        yield compute.filled(decoder.decode(records))


def stored_lists(files: list[str], config: FeatureConfig, transposed: bool) -> Lists:
    return Lists.in_files(files, with_computed_optional(config), transposed)


def _numbered(lists: Lists) -> list[_RecordShard]:
    shards = lists.shards()
    counts = cluster.map_shards(Lists.count, shards, "Counting")
    return list(map(_RecordShard, shards, itertools.accumulate(counts, initial=0)))


def _on_shard(
    work: Callable[[Iterator[ListBatch], int], Result],
    config: FeatureConfig,
    counts: "tables.Counts | None",
    shard: Any,
) -> tuple[Result, int]:
    compute = tables.ComputedFeatures(config, counts)
    if isinstance(shard, _RecordShard):
        batches = filled_batches(shard.lists, config, compute)
    else:
        batches = tables.batches_of_shard(shard, config, compute)
    return work(batches, shard.first_list), compute.counted_lists
