"""Reads tables in memory: pandas, Polars, Arrow, NumPy, SciPy, or a dict of columns."""

import hashlib
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rankview.errors import DataError, UsageError
from rankview.records import OnRead
from rankview.storage import HeldTable, Input, as_list
from rankview.tables.formats._nested_values import flattened, has_maps, plain_rows
from rankview.tables.formats._source import BATCH_BYTES, Cells, Rows, Source

_BYTES_PER_SPARSE_CELL = 32  # An estimate, for the size of a batch.


class InMemory(Source):
    """A table in memory, with any arrays that were given beside it as more columns."""

    is_file = False

    def __init__(self, held: HeldTable) -> None:
        super().__init__(held.name)
        data = held.data
        if not is_in_memory(data):
            raise UsageError(f"{held} must be a path or a DataFrame, got a {type(data).__name__}.")
        self.is_sparse = _is_sparse_matrix(data)
        self._matrix = data.tocsr() if self.is_sparse else None
        columns = [*_named_columns(data), *held.extra_columns.items()]
        self._row_count = self._common_length(columns)
        arrays = [self._to_arrow(name, values) for name, values in columns]
        self._table = flattened(pa.table(arrays, [name for name, _ in columns]))
        self.has_header = not has_maps(self._table)

    def mentions(self, key: str) -> bool:
        return key in self._table.column_names

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        total_bytes = self._table.nbytes
        if self._matrix is not None:
            total_bytes += _BYTES_PER_SPARSE_CELL * self._matrix.nnz
        rows_at_once = max(1, self._row_count * BATCH_BYTES // max(total_bytes, 1))
        for first in range(0, self._row_count, rows_at_once):
            table = self._table.slice(first, rows_at_once)
            positions = np.arange(first, min(first + rows_at_once, self._row_count))
            if self._matrix is None:
                yield from plain_rows(table, positions, self)
            else:
                yield Rows(table, positions, self._cells(first, rows_at_once))

    def byte_count(self) -> int:
        cells = 0 if self._matrix is None else math.prod(self._matrix.shape)
        return self._table.nbytes + np.float32().nbytes * cells

    def content_key(self) -> str:
        """Returns a text that stands for the table's content."""
        checksum = hashlib.sha1(usedforsecurity=False)
        with pa.ipc.new_stream(_Hashing(checksum), self._table.schema) as stream:
            stream.write_table(self._table)
        if self._matrix is not None:
            for array in (self._matrix.indptr, self._matrix.indices, self._matrix.data):
                checksum.update(np.ascontiguousarray(array).data)
        return checksum.hexdigest()

    def _common_length(self, columns: list[tuple[str, Any]]) -> int:
        """Returns the number of rows, which all columns and the matrix must agree on."""
        lengths = {} if self._matrix is None else {"the matrix": self._matrix.shape[0]}
        lengths |= {name: len(values) for name, values in columns}
        if len(set(lengths.values())) > 1:
            last_few = list(lengths.items())[-4:]
            listed = ", ".join(f"{name} {length:,}" for name, length in last_few)
            raise DataError(f"{self.name}: its columns differ in length ({listed}). Align them.")
        return max(lengths.values(), default=0)

    def _cells(self, first: int, count: int) -> Cells | None:
        """Returns these rows of the sparse matrix, if there is one. Features count from 1."""
        if self._matrix is None:
            return None
        part = self._matrix[first : first + count].tocoo()
        part.sum_duplicates()  # As SciPy means them.
        order = np.argsort(part.row, kind="stable")
        return Cells(part.row[order], part.col[order] + 1, part.data[order].astype(float))

    def _to_arrow(self, name: str, values: Any) -> pa.Array | pa.ChunkedArray:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        if isinstance(values, np.ndarray) and values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
        if hasattr(values, "sparse"):  # A sparse column of pandas.
            values = values.sparse.to_dense()
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise DataError(f"{self.name}, column {name!r}: {error}. Give it one type.") from None


class _Hashing:
    """A file that keeps only the checksum of what is written to it."""

    closed = False

    def __init__(self, checksum: Any) -> None:
        self.write = checksum.update


def byte_count(held: HeldTable) -> int:
    """Returns about how much memory a table takes, if it is not sparse."""
    return InMemory(held).byte_count()


def content_key(held: HeldTable) -> str:
    return InMemory(held).content_key()


def as_inputs(data: Any, role: str = "") -> list[Input]:
    """Returns paths and tables in memory, or one of either, as a list."""
    if data is None:
        return []
    is_single = is_in_memory(data) or isinstance(data, str | os.PathLike | HeldTable)
    if not is_single and not isinstance(data, Iterable):
        raise UsageError(f"Give {role or 'the data'} as paths or a DataFrame, not as {data!r:.80}.")
    entries = [data] if is_single else list(data)
    inputs: list[Input] = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, HeldTable):
            inputs.append(entry)
        elif is_in_memory(entry):
            words = ["the", role, type(entry).__name__, str(number) if len(entries) > 1 else ""]
            inputs.append(HeldTable(" ".join(filter(None, words)), entry))
        elif isinstance(entry, str | os.PathLike):
            inputs += as_list(entry)
        else:
            raise UsageError(
                f"Give {role or 'the data'} as paths or a DataFrame, not as a "
                f"{type(data).__name__} of {type(entry).__name__}."
            )
    return inputs


def is_in_memory(data: Any) -> bool:
    """Tells a table from paths, without importing pandas or SciPy."""
    return (
        isinstance(data, np.ndarray | Mapping | pa.Table | pa.RecordBatch)
        or _is_data_frame(data)
        or _is_polars_frame(data)
        or _is_sparse_matrix(data)
    )


def column_names(data: Any) -> list[str]:
    """Returns the names of a table's columns. A sparse matrix has none."""
    if _is_data_frame(data):  # Without making a Series of each.
        return [str(name) for name in (*_index_names(data), *data.columns.tolist())]
    return [name for name, _ in _named_columns(data)]


def column_values(data: Any, name: str) -> np.ndarray:
    if _is_data_frame(data) and data.columns.is_unique and name in data.columns:
        return np.asarray(data[name])
    return np.asarray(dict(_named_columns(data))[name])


def row_count(data: Any) -> int:
    if isinstance(data, Mapping) and not _is_sparse_matrix(data):
        return max(map(len, data.values()), default=0)
    return data.shape[0] if hasattr(data, "shape") else len(data)


def without_columns(data: Any, names: Collection[str]) -> dict[str, Any]:
    return {name: values for name, values in _named_columns(data) if name not in names}


def _is_data_frame(data: Any) -> bool:
    return hasattr(data, "iloc")


def _is_polars_frame(data: Any) -> bool:
    return hasattr(data, "to_arrow") and hasattr(data, "columns")


def _is_sparse_matrix(data: Any) -> bool:
    return hasattr(data, "tocsr")


def _named_columns(data: Any) -> list[tuple[str, Any]]:
    """Returns each column after its name. A DataFrame's named index counts as columns."""
    if _is_sparse_matrix(data):
        return []
    if _is_polars_frame(data):
        data = data.to_arrow()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(zip(data.schema.names, data.columns))
    if isinstance(data, np.ndarray):
        if data.ndim != 2:
            raise UsageError(
                f"The array must be [documents, features], got the shape {data.shape}. "
                "Reshape your data."
            )
        return [(str(number), column) for number, column in enumerate(data.T, 1)]
    if _is_data_frame(data):
        levels = _index_names(data)
        data = data.reset_index(levels) if levels else data
    return [(str(name), values) for name, values in data.items()]


def _index_names(frame: Any) -> list[Any]:
    return [name for name in frame.index.names if name and name not in frame.columns]
