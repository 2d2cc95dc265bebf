"""Groups rows by query through a temporary file, so that memory does not grow with the table.

add      batches go to the file as they are typed, each row with the number of its list
arrange  chunks are sorted by list and cut into shards; context columns are found
shards   each shard is read back whole and sorted once more
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from rankview.records import splits_of
from rankview.tables import _values
from rankview.tables._spill import Spill, Spilled
from rankview.tables._values import Arrays
from rankview.tables.columns._batch_typer import TypedBatch
from rankview.tables.columns._column_typer import ColumnTyper
from rankview.tables.formats._source import Source
from rankview.tables.lists._constants import ConstantFinder

_SHARD_BYTES = 2**26
_CHUNK_BYTES = 2**27
_LEAST_CELL_BYTES = 4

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

    def lists(self, first: int, end: int) -> "Shard":
        """Returns the lists from `first` up to `end`, which count from this shard's start."""
        splits = self.document_splits[first : end + 1]
        rows = slice(int(splits[0]), int(splits[-1]))
        return self._replace(
            first_list=self.first_list + first,
            document_splits=splits - splits[0],
            context={name: array[first:end] for name, array in self.context.items()},
            documents={name: array[rows] for name, array in self.documents.items()},
        )


class _NumberedRows(NamedTuple):
    columns: Arrays
    list_numbers: np.ndarray


class Grouper:
    """Collects the rows of each list. Call `add` for each batch, then `arrange`, then `shards`."""

    def __init__(self, file: IO[bytes], keeps_files_apart: bool = False) -> None:
        self._keeps_files_apart = keeps_files_apart
        self._spill = Spill(file)
        self.row_count = 0
        self.lists: dict[ListKey, int] = {}  # Lists are numbered as they first appear.
        self._list_sizes = np.zeros(0, np.int64)  # It has room for more lists than there are.
        self._batches: list[tuple[Source, Spilled]] = []
        # These are set by `arrange`.
        self.constant_within_queries: Arrays = {}  # For each such column, each list's value.
        self._shard_starts = np.zeros(1, np.int64)  # Each shard's first list, and then the end.
        self._shard_parts: list[list[Spilled]] = []

    @property
    def first_source(self) -> Source:
        return self._batches[0][0]

    def add(self, batch: TypedBatch, group: str) -> np.ndarray:
        """Stores a batch, and returns the number of each row's list."""
        keys, key_of_row = _list_keys(batch, group, self._keeps_files_apart)
        numbers = np.array([self.lists.setdefault(key, len(self.lists)) for key in keys])
        if len(self.lists) > len(self._list_sizes):
            self._list_sizes = np.pad(self._list_sizes, (0, len(self.lists)))
        self._list_sizes[numbers] += np.bincount(key_of_row)
        self.row_count += len(key_of_row)
        list_numbers = numbers[key_of_row]
        spilled = self._spill.put(batch.columns, list_numbers, batch.positions)
        self._batches.append((batch.source, spilled))
        return list_numbers

    def arrange(
        self,
        typers: Mapping[str, ColumnTyper],
        required: list[str],
        candidates: list[str],
        on_progress: Callable[[int], object] | None = None,
    ) -> None:
        """Deals the rows out to shards, and finds the columns that are constant within each list.

        The `required` columns must be constant, and the `candidates` may turn out to be.
        `on_progress` is told the number of rows in each batch that is done.
        """
        mean_row_bytes = sum(typer.size for typer in typers.values()) // self.row_count
        row_bytes = max(mean_row_bytes, _LEAST_CELL_BYTES * len(typers), 1)
        self._plan_shards(row_bytes)
        watched = {name: _conform(pa.nulls(0), typers[name]) for name in (*required, *candidates)}
        constants = ConstantFinder(watched, required)

        chunk: list[_NumberedRows] = []
        chunk_bytes = 0
        for source, spilled in self._batches:
            stored, (list_numbers, positions) = self._spill.get(spilled)
            columns = _conform_batch(stored, len(list_numbers), typers, source)
            constants.watch(columns, list_numbers, source, positions)
            for name in required:
                columns.pop(name, None)
            chunk.append(_NumberedRows(columns, list_numbers))
            chunk_bytes += len(list_numbers) * row_bytes
            if chunk_bytes >= _CHUNK_BYTES:
                self._distribute(_sort_by_list(chunk))
                chunk = []
                chunk_bytes = 0
            if on_progress:
                on_progress(len(list_numbers))
        if chunk:
            self._distribute(_sort_by_list(chunk))
        constants.finish()
        self.constant_within_queries = constants.values

    def shards(self, only: Collection[str] | None = None) -> Iterator[Shard]:
        """Yields the shards in order, with all columns or `only` some. It may be called again."""
        for number, (first, end) in enumerate(itertools.pairwise(self._shard_starts)):
            parts = []
            for spilled in self._shard_parts[number]:
                columns, (list_numbers,) = self._spill.get(spilled)
                if only is not None:
                    columns = {name: columns[name] for name in only if name in columns}
                parts.append(_NumberedRows(columns, list_numbers))
            documents = _sort_by_list(parts).columns
            context = {
                name: values[first:end] for name, values in self.constant_within_queries.items()
            }
            document_splits = splits_of(self._list_sizes[first:end])
            yield Shard(number, int(first), document_splits, context, documents)

    def even_sample(self, only: Collection[str], most_rows: int) -> Shard:
        """Returns lists from all over the table, with some of their columns."""
        every = -(-self.row_count // most_rows)
        is_kept = np.arange(len(self.lists)) % every == 0
        parts = []
        for shard in self.shards(only):
            sizes = np.diff(shard.document_splits)
            numbers = np.arange(shard.first_list, shard.first_list + len(sizes)).repeat(sizes)
            rows = np.flatnonzero(is_kept[numbers])
            columns = {name: cells.take(rows) for name, cells in shard.documents.items()}
            parts.append(_NumberedRows(columns, numbers[rows]))
        kept = np.flatnonzero(is_kept)
        constants = self.constant_within_queries
        context = {name: constants[name].take(kept) for name in only if name in constants}
        splits = splits_of(self._list_sizes[kept])
        return Shard(0, 0, splits, context, _sort_by_list(parts).columns)

    def _plan_shards(self, row_bytes: int) -> None:
        """Cuts the lists, in their order, into shards of about `_SHARD_BYTES`."""
        list_ends = np.cumsum(self._list_sizes[: len(self.lists)]) * row_bytes
        _, first_lists = np.unique(list_ends // _SHARD_BYTES, return_index=True)
        self._shard_starts = np.append(first_lists, len(self.lists))
        self._shard_parts = [[] for _ in first_lists]

    def _distribute(self, rows: _NumberedRows) -> None:
        """Stores each shard's part of some rows that are sorted by list."""
        cuts = rows.list_numbers.searchsorted(self._shard_starts)
        for parts, start, end in zip(self._shard_parts, cuts, cuts[1:]):
            if end > start:
                columns = {name: column[start:end] for name, column in rows.columns.items()}
                parts.append(self._spill.put(columns, rows.list_numbers[start:end]))


def _list_keys(
    batch: TypedBatch, group: str, keeps_files_apart: bool
) -> tuple[list[ListKey], np.ndarray]:
    """Returns the keys of a batch's lists, and for each row the index of its key."""
    if not batch.source.has_own_lists:
        encoded = batch.queries.dictionary_encode()
        queries = encoded.dictionary.to_pylist()
        place: Place = (batch.source.name, 0) if keeps_files_apart else ()
        return [(group, query, place) for query in queries], encoded.indices.to_numpy()
    positions, first_rows, key_of_row = np.unique(
        batch.positions, return_index=True, return_inverse=True
    )
    queries = batch.queries.take(first_rows).to_pylist()
    places = [(batch.source.name, position) for position in positions.tolist()]
    return [(group, query, place) for query, place in zip(queries, places)], key_of_row


def _sort_by_list(parts: list[_NumberedRows]) -> _NumberedRows:
    """Joins the parts and orders their rows by list. Rows of one list keep their order.

    The parts are emptied column by column, so that memory never holds all rows twice.
    """
    list_numbers = np.concatenate([part.list_numbers for part in parts])
    order = None
    if (np.diff(list_numbers) < 0).any():
        order = np.argsort(list_numbers, kind="stable")
        list_numbers = list_numbers[order]
    columns = {}
    for name in list(parts[0].columns):
        arrays = [part.columns.pop(name) for part in parts]
        joined = pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
        columns[name] = joined if order is None else joined.take(order)
    return _NumberedRows(columns, list_numbers)


def _conform_batch(
    stored: Arrays, row_count: int, typers: Mapping[str, ColumnTyper], source: Source
) -> Arrays:
    """Returns a batch with every column of the whole table, each in its final type."""
    columns = {}
    for name, typer in typers.items():
        if name in stored:
            array = stored[name]
        elif source.is_sparse and name.isdigit():
            array = pa.array(np.zeros(row_count, np.int64))
        else:
            array = pa.nulls(row_count)
        columns[name] = _conform(array, typer)
    return columns


def _conform(array: pa.Array, typer: ColumnTyper) -> pa.Array:
    """Gives one batch of a column the type that the whole column turned out to have."""
    dtype = typer.dtype
    kind = _values.ARROW_TYPES[dtype]
    were_gaps = dtype != "string" and _values.is_text(array.type)  # See `typer.undecided`.
    if were_gaps or array.null_count == len(array):
        array = pa.nulls(len(array), kind)
    values = _values.flat(array) if typer.is_list else array
    if values.type != kind:
        values = _values.to_text(values) if dtype == "string" else values.cast(kind, safe=False)
    if not typer.is_list:
        return values
    if values.null_count:
        values = values.fill_null(pa.scalar(_values.MISSING[dtype], kind))
    return _values.relist(_values.lengths(array), values)
