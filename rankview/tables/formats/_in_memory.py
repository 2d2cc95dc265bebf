"""Tables in memory: pandas, Arrow, NumPy, SciPy, or a dict of columns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rankview.errors import DataError, UsageError
from rankview.records import OnRead
from rankview.tables.formats._source import BATCH_BYTES, Cells, Rows, Source


class InMemory(Source):
    is_file = False

    def __init__(self, data: Any, extra_columns: Mapping[str, Any]) -> None:
        super().__init__(f"the {type(data).__name__}")
        self.is_sparse = hasattr(data, "tocsr")
        self._matrix = data.tocsr() if self.is_sparse else None
        columns = [*([] if self.is_sparse else _named_columns(data)), *extra_columns.items()]
        sizes = {"the matrix": data.shape[0]} if self.is_sparse else {}
        sizes |= {name: len(values) for name, values in columns}
        self._rows = max(sizes.values(), default=0)
        if len(set(sizes.values())) > 1:
            lengths = ", ".join(f"{name} {size:,}" for name, size in list(sizes.items())[-4:])
            raise DataError(f"{self.name}: its columns differ in length ({lengths}). Align them.")
        self._table = pa.table(
            [self._array(*column) for column in columns], [n for n, _ in columns]
        )

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        size = self._table.nbytes + (0 if self._matrix is None else 32 * self._matrix.nnz)
        step = max(1, self._rows * BATCH_BYTES // max(size, 1))
        for first in range(0, self._rows, step):
            positions = np.arange(first, min(first + step, self._rows))
            yield Rows(self._table.slice(first, step), positions, self._cells(first, step))

    def _cells(self, first: int, count: int) -> Cells | None:
        if self._matrix is None:
            return None
        part = self._matrix[first : first + count].tocoo()
        part.sum_duplicates()  # As SciPy means them.
        order = np.argsort(part.row, kind="stable")
        return Cells(part.row[order], part.col[order] + 1, part.data[order].astype(float))

    def _array(self, name: str, values: Any) -> Any:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        if isinstance(values, np.ndarray) and values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
        if hasattr(values, "sparse"):
            values = values.sparse.to_dense()
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise DataError(f"{self.name}, column {name!r}: {error}. Give it one type.") from None


def is_in_memory(data: Any) -> bool:
    return (
        isinstance(data, np.ndarray | Mapping | pa.Table | pa.RecordBatch)
        or hasattr(data, "iloc")
        or hasattr(data, "tocsr")
    )


def _named_columns(data: Any) -> list[tuple[str, Any]]:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(zip(data.schema.names, data.columns))
    if isinstance(data, np.ndarray):
        if data.ndim != 2:
            raise UsageError(
                f"The array must be [documents, features], got the shape {data.shape}."
            )
        return [(str(number), column) for number, column in enumerate(data.T, 1)]
    if hasattr(data, "iloc"):
        data = data.reset_index([n for n in data.index.names if n and n not in data.columns])
    return [(str(name), values) for name, values in data.items()]


def column_names(data: Any) -> list[str]:
    return [] if hasattr(data, "tocsr") else [name for name, _ in _named_columns(data)]
