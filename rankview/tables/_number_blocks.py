"""Takes many columns of plain numbers out of a table in memory at once."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankview.tables.formats._in_memory import column_names

Chosen = slice | np.ndarray  # Of the rows.


class NumberBlocks(abc.ABC):
    """A table in memory.

    Attributes:
      kinds: NumPy's letter for each column's type, such as `f` or `i`, by the column's name.
    """

    def __init__(self, data: Any, kinds: Sequence[str]) -> None:
        self._data = data
        names = column_names(data)
        self._places = {name: place for place, name in enumerate(names)}
        self.kinds = dict(zip(names, kinds))
        # Two columns may have one name, and an index may count as columns.
        self.is_plain = len(self._places) == len(names) == len(kinds)

    def block(self, names: Sequence[str], rows: Chosen, dtype: str) -> np.ndarray:
        """Returns a new `[names, rows]` array. A number that is too large becomes infinite."""
        with np.errstate(over="ignore"):
            places = [self._places[name] for name in names]
            return np.array(self._block(places, rows), dtype, order="C")

    @abc.abstractmethod
    def _block(self, places: list[int], rows: Chosen) -> Any: ...

    @abc.abstractmethod
    def cells(self, name: str, rows: Chosen) -> list[Any]: ...


class _Matrix(NumberBlocks):
    def __init__(self, matrix: np.ndarray) -> None:
        super().__init__(matrix, matrix.dtype.kind * matrix.shape[1])

    def _block(self, places: list[int], rows: Chosen) -> np.ndarray:
        return self._data[rows].T[places]

    def cells(self, name: str, rows: Chosen) -> list[Any]:
        return self._data[rows, self._places[name]].tolist()


class _Pandas(NumberBlocks):
    def __init__(self, frame: Any) -> None:
        types = frame.dtypes.tolist()
        super().__init__(
            frame, [each.kind if isinstance(each, np.dtype) else "O" for each in types]
        )

    def _block(self, places: list[int], rows: Chosen) -> np.ndarray:
        is_whole = isinstance(rows, slice) and rows == slice(0, len(self._data))
        part = self._data if is_whole else self._data.iloc[rows]
        return part.take(places, axis=1).to_numpy().T

    def cells(self, name: str, rows: Chosen) -> list[Any]:
        return self._data.iloc[rows, self._places[name]].tolist()


class _Arrow(NumberBlocks):
    def __init__(self, table: pa.Table) -> None:
        self._columns = table.columns
        super().__init__(table, [_kind_of(column) for column in self._columns])

    def _part(self, place: int, rows: Chosen) -> pa.ChunkedArray:
        column = self._columns[place]
        return column[rows] if isinstance(rows, slice) else column.take(rows)

    def _block(self, places: list[int], rows: Chosen) -> list[np.ndarray]:
        return [self._part(place, rows).to_numpy() for place in places]

    def cells(self, name: str, rows: Chosen) -> list[Any]:
        return self._part(self._places[name], rows).to_pylist()


def _kind_of(column: pa.ChunkedArray) -> str:
    if pa.types.is_floating(column.type):
        return "f"
    return "i" if pa.types.is_signed_integer(column.type) and not column.null_count else "O"


def number_blocks(data: Any) -> NumberBlocks | None:
    """Takes a matrix, or a table of pandas, Polars or Arrow. Returns None for anything else."""
    if hasattr(data, "to_arrow") and hasattr(data, "columns"):
        data = data.to_arrow()
    table: NumberBlocks
    if isinstance(data, pa.Table):
        table = _Arrow(data)
    elif type(data) is np.ndarray and data.ndim == 2:
        table = _Matrix(data)
    elif hasattr(data, "iloc") and data.ndim == 2:
        table = _Pandas(data)
    else:
        return None
    return table if table.is_plain else None
