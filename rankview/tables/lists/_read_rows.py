"""Typed rows as they were read, each with the number of its list."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.tables import _values
from rankview.tables._spill import AnySpill, Spilled
from rankview.tables._values import Arrays
from rankview.tables.columns._batch_typer import TypedBatch
from rankview.tables.columns._column_typer import ColumnTyper
from rankview.tables.formats._source import Source
from rankview.tables.lists._constants import ConstantFinder
from rankview.tables.lists._grouped import ListKey, Place


class StoredBatch(NamedTuple):
    source: Source
    columns: Arrays
    list_numbers: np.ndarray
    positions: np.ndarray


class NumberedRows(NamedTuple):
    columns: Arrays
    list_numbers: np.ndarray


class ReadRows:
    """Keeps batches in a spill. Lists are numbered as they first appear."""

    def __init__(self, spill: AnySpill, keeps_files_apart: bool) -> None:
        self.spill = spill
        self.row_count = 0
        self.lists: dict[ListKey, int] = {}
        self._keeps_files_apart = keeps_files_apart
        self._list_sizes = np.zeros(0, np.int64)  # It has room for more lists than there are.
        self._batches: list[tuple[Source, Spilled]] = []

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.spill)  # Dask goes by this when it moves data to the disk.

    @property
    def first_source(self) -> Source:
        return self._batches[0][0]

    @property
    def list_sizes(self) -> np.ndarray:
        return self._list_sizes[: len(self.lists)]

    def add(self, batch: TypedBatch, group: str) -> np.ndarray:
        """Stores a batch, and returns the number of each row's list."""
        keys, key_of_row = _list_keys(batch, group, self._keeps_files_apart)
        numbers = np.array([self.lists.setdefault(key, len(self.lists)) for key in keys])
        if len(self.lists) > len(self._list_sizes):
            self._list_sizes = np.pad(self._list_sizes, (0, len(self.lists)))
        self._list_sizes[numbers] += np.bincount(key_of_row)
        self.row_count += len(key_of_row)
        list_numbers = numbers[key_of_row]
        spilled = self.spill.put(batch.columns, list_numbers, batch.positions)
        self._batches.append((batch.source, spilled))
        return list_numbers

    def batches(self) -> Iterator[StoredBatch]:
        for source, spilled in self._batches:
            columns, (list_numbers, positions) = self.spill.get(spilled)
            yield StoredBatch(source, columns, list_numbers, positions)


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


class Layout(NamedTuple):
    """What is known of the columns once all rows are read.

    The `required` columns must be constant within a list, and the `candidates` may turn out to be.
    """

    typers: Mapping[str, ColumnTyper]
    required: list[str]
    candidates: list[str]

    def constant_finder(self) -> ConstantFinder:
        names = (*self.required, *self.candidates)
        watched = {name: _conform(pa.nulls(0), self.typers[name]) for name in names}
        return ConstantFinder(watched, self.required)

    def documents_of(
        self, batches: Iterable[StoredBatch], constants: ConstantFinder
    ) -> Iterator[NumberedRows]:
        """Yields each batch in its final types, without the columns that must be context."""
        for source, stored, list_numbers, positions in batches:
            columns = _conform_batch(stored, len(list_numbers), self.typers, source)
            constants.watch(columns, list_numbers, source, positions)
            for name in self.required:
                columns.pop(name, None)
            yield NumberedRows(columns, list_numbers)


def sort_by_list(parts: list[NumberedRows]) -> NumberedRows:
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
    return NumberedRows(columns, list_numbers)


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
