"""A table's rows once they are grouped into lists: in this process, or on a cluster's workers."""

import abc
import functools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rankview import cluster
from rankview.records import splits_of
from rankview.tables._values import Arrays
from rankview.tables.formats._source import Source

# The name of a file that gives each list whole, and a list's position in it. The same query in
# another place is another list. For any other file it is empty, unless files are kept apart.
Place = tuple[str, int] | tuple[()]
# The group, the query and the place. A plain tuple, since one is made for each list of each batch.
ListKey = tuple[str, bytes, Place]


class Shard(NamedTuple):
    """Consecutive lists. The context has a row for each list, and the documents are in order."""

    number: int
    first_list: int
    document_splits: np.ndarray
    context: Arrays
    documents: Arrays
    keys: Sequence[ListKey] = ()

    def lists(self, first: int, end: int) -> "Shard":
        """Returns the lists from `first` up to `end`, which count from this shard's start."""
        splits = self.document_splits[first : end + 1]
        rows = slice(int(splits[0]), int(splits[-1]))
        return self._replace(
            first_list=self.first_list + first,
            document_splits=splits - splits[0],
            context={name: array[first:end] for name, array in self.context.items()},
            documents={name: array[rows] for name, array in self.documents.items()},
            keys=self.keys[first:end],
        )

    def excerpt(self, is_kept: np.ndarray, only: Collection[str]) -> "Shard":
        """Returns a copy of some lists and columns, without their keys."""
        sizes = np.diff(self.document_splits)
        lists = np.flatnonzero(is_kept)
        rows = np.flatnonzero(is_kept.repeat(sizes))
        return Shard(
            self.number,
            self.first_list,
            splits_of(sizes[lists]),
            {name: self.context[name].take(lists) for name in only if name in self.context},
            {name: self.documents[name].take(rows) for name in only if name in self.documents},
        )


class Grouped(abc.ABC):
    """The lists of some tables, in the order in which they first appear.

    Attributes:
      has_places: Whether any list is told apart by its place in a file.
      constants: For each column that is constant within the lists, whether it differs between them.
    """

    row_count: int
    list_count: int
    first_source: Source
    has_places: bool
    constants: dict[str, bool]

    @abc.abstractmethod
    def shards(self, only: Collection[str] | None = None) -> Iterable[Any]:
        """Returns the shards, for `cluster.map_shards`. The work may need `only` some columns."""

    @abc.abstractmethod
    def copy_constant(self, name: str, new_name: str) -> None:
        """Gives a column that is constant within the lists a second name."""

    def first_lists(self, only: Collection[str], most: int | None = None) -> Shard:
        """Returns the first shard's lists, with some of their columns."""
        first = [next(iter(self.shards(only)))]
        (shard,) = cluster.map_shards(functools.partial(_first, most, only), first, "Sampling")
        return shard

    def even_sample(self, only: Collection[str], most_rows: int) -> Shard:
        """Returns lists from all over the table, with some of their columns."""
        sample = functools.partial(_every_nth, -(-self.row_count // most_rows), only)
        parts = list(cluster.map_shards(sample, self.shards(only), "Sampling"))
        constants = [name for name in only if name in self.constants]
        return Shard(
            0,
            0,
            splits_of(np.concatenate([np.diff(part.document_splits) for part in parts])),
            _joined([part.context for part in parts], constants),
            _joined([part.documents for part in parts], parts[0].documents),
        )


def _first(most: int | None, only: Collection[str], shard: Shard) -> Shard:
    count = len(shard.document_splits) - 1
    return shard.excerpt(np.arange(count) < (most or count), only)


def _every_nth(every: int, only: Collection[str], shard: Shard) -> Shard:
    numbers = shard.first_list + np.arange(len(shard.document_splits) - 1)
    return shard.excerpt(numbers % every == 0, only)


def _joined(parts: list[Arrays], names: Iterable[str]) -> Arrays:
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in names}
