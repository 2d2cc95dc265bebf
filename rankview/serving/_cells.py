"""The Python values of one feature in a request, as a column.

The usual values take a short cut. Any others are typed by Arrow as a table's cells would be, which
costs up to a millisecond a column.
"""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rankview import tables
from rankview.features import MISSING_VALUES, Feature, is_sparse
from rankview.records import Column, splits_of
from rankview.serving import _native

_PYTHON_TYPES = {str, float, int, bool, list, type(None)}
_CONTAINERS = {dict, list}
_EXACT_IN_FLOAT64 = 2**53
_MAX_INTEGER = 2**64
_ISO_TIME = re.compile(
    r"((?:19[7-9]|20\d)\d-\d\d-\d\d)(?:([T ]\d\d:\d\d:\d\d)(?:\.\d{1,9})?(Z|[-+]\d\d:\d\d)?)?",
    re.ASCII,
)


def missing_value(feature: Feature) -> Any:
    """Returns what a gap is filled with. Without a default, a model still reads it as missing."""
    if feature.default_value is None:
        return MISSING_VALUES[feature.dtype]
    return feature.default_value


class NumberColumns:
    """Reads many features of one number each, in one step.

    A column is left out if the documents lack it, or if one of its cells is not a plain number.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        floats = [feature for feature in features if feature.dtype == "float32"]
        self._integers = [feature.name for feature in features if feature.dtype == "int64"]
        self._row_of_name = {feature.name: row for row, feature in enumerate(floats)}
        self._for_gaps = np.array([missing_value(feature) for feature in floats], np.float32)
        # In a LibSVM feature a gap is 0, and only NaN is missing.
        keeps_nan = np.array([is_sparse(feature) for feature in floats], bool)
        self._for_nans = np.where(keeps_nan, np.float32("nan"), self._for_gaps)

    def has_any(self, names: Iterable[str]) -> bool:
        return not self._row_of_name.keys().isdisjoint(names)

    def of_rows(self, rows: list[dict[Any, Any]]) -> tuple[dict[str, Column], set[Any]]:
        """Returns all the rows' keys too."""
        matrix, are_read, keys = _native.gather_floats(
            rows, self._row_of_name, self._for_gaps, self._for_nans
        )
        columns = {
            name: Column(values)
            for name, values, is_read in zip(self._row_of_name, matrix, are_read)
            if is_read and name in keys
        }
        return columns, keys

    def of_columns(self, columns: dict[Any, list[Any]], count: int) -> dict[str, Column]:
        lists = [columns.get(name, []) for name in self._row_of_name]
        matrix, are_read = _native.read_floats(lists, count, self._for_gaps, self._for_nans)
        read = zip(self._row_of_name, matrix, are_read)
        return {name: Column(values) for name, values, is_read in read if is_read}

    def names_in(self, table: "tables.NumberBlocks") -> tuple[list[str], list[str]]:
        """Returns the floats and the integers whose columns have a type that suits them."""
        floats = [name for name in self._row_of_name if table.kinds.get(name) in ("f", "i")]
        return floats, [name for name in self._integers if table.kinds.get(name) == "i"]

    def of_blocks(
        self, table: "tables.NumberBlocks", rows: slice | np.ndarray
    ) -> dict[str, Column]:
        floats, integers = self.names_in(table)
        columns: dict[str, Column] = {}
        if integers:
            columns.update(zip(integers, map(Column, table.block(integers, rows, "int64"))))
        if floats:
            matrix = table.block(floats, rows, "float32")
            columns.update(zip(floats, map(Column, matrix)))
            for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)):
                matrix[row, np.isnan(matrix[row])] = self._for_nans[self._row_of_name[floats[row]]]
                if np.isinf(matrix[row]).any():
                    del columns[floats[row]]
        return columns


def read_cells(
    feature: Feature, cells: list[Any], in_context: bool, takes_fractions: bool
) -> Column:
    """Returns the column that a decoder would give for these cells."""
    types = set(map(type, cells))
    if not types <= _PYTHON_TYPES:
        cells = [_as_python(cell) for cell in cells]
    if feature.shape:
        cells = [_flattened(cell, tuple(feature.shape)) for cell in cells]
    if feature.dtype == "string" and feature.role == "categorical" and types != {str}:
        cells = [_number_as_text(cell) for cell in cells]
    if feature.role == "recent" and len(cells) == 1 and (column := _ids(cells[0])):
        return column
    column = None if feature.bytes_of else _by_short_cut(feature, cells)
    if column is None:
        refuse_nested(feature, cells, in_context)
        return tables.column_of_cells(feature, cells, in_context, takes_fractions)
    return column


def refuse_nested(feature: Feature, cells: list[Any], in_context: bool) -> None:
    """Refuses dicts and lists of lists, before Arrow makes a column for each key and level."""
    for row, cell in enumerate(cells):
        holds_containers = type(cell) is list and not _CONTAINERS.isdisjoint(map(type, cell))
        if holds_containers or type(cell) is dict:
            problem = "the value is nested. Flatten it."
            raise tables.cell_error(feature.name, row, in_context, problem)


def _flattened(cell: Any, shape: tuple[int, ...]) -> Any:
    """Returns a cell that is nested in the declared shape as a flat list."""
    values = np.array(cell, object)
    return values.ravel().tolist() if values.shape == shape else cell


def _as_python(cell: Any) -> Any:
    """Turns NumPy's and pandas' values into Python's own."""
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()  # In nanoseconds, its item would be an int.
    if isinstance(cell, np.timedelta64):
        return cell.astype("timedelta64[us]").item()
    if isinstance(cell, np.generic):
        return cell.item()
    if isinstance(cell, np.ndarray) and cell.ndim == 0:
        return _as_python(cell[()])
    if hasattr(cell, "index") and hasattr(cell, "to_numpy"):  # A Series, as a vector.
        return cell.to_numpy()
    return cell


def _number_as_text(cell: Any) -> Any:
    """Spells a category that came as a number, so that the others need not be numbers too."""
    if type(cell) is bool:
        return "true" if cell else "false"
    if type(cell) is int and abs(cell) < _MAX_INTEGER:
        return str(cell)
    if type(cell) is float and abs(cell) < _EXACT_IN_FLOAT64:  # NaN is not below.
        return str(int(cell) if cell.is_integer() else cell)
    return cell


def _by_short_cut(feature: Feature, cells: list[Any]) -> Column | None:
    if feature.dtype == "string" and feature.length in (None, 1):
        return _strings(feature, cells)
    if feature.dtype == "float32" and feature.length == 1:
        return (
            NumberColumns([feature]).of_columns({feature.name: cells}, len(cells)).get(feature.name)
        )
    if feature.dtype == "int64" and feature.length == 1:
        return _integers(feature, cells)
    return None


def _ids(cell: Any) -> Column | None:
    if type(cell) is not list or not cell or not set(map(type, cell)) <= {str, int}:
        return None
    try:
        ids = [str(entry).encode() for entry in cell]
    except (UnicodeEncodeError, ValueError):
        return None
    return Column.of_strings(ids, splits_of([len(ids)]))


def _is_gap(cell: Any) -> bool:
    return cell is None or (type(cell) is float and math.isnan(cell))


def _strings(feature: Feature, cells: list[Any]) -> Column | None:
    if not all(type(cell) is str or _is_gap(cell) for cell in cells):
        return None
    is_bag = feature.length is None and feature.role in ("categorical", "recent")
    if is_bag and any(type(cell) is str and cell.startswith("[") for cell in cells):
        return None  # Those may be lists, as a CSV file has them.
    try:
        strings = [cell.encode() if type(cell) is str else b"" for cell in cells]
    except UnicodeEncodeError:
        return None
    if feature.length is None:
        counts = [1 if string else 0 for string in strings]
        return Column.of_strings([string for string in strings if string], splits_of(counts))
    missing = missing_value(feature)
    filler = missing.encode() if isinstance(missing, str) else missing
    return Column.of_strings([string or filler for string in strings])


def _integers(feature: Feature, cells: list[Any]) -> Column | None:
    missing = missing_value(feature)
    try:
        if not set(map(type, cells)) <= {int, type(None)}:
            cells = [None if _is_gap(cell) else _iso_seconds(cell) for cell in cells]
        return Column(np.array([missing if cell is None else cell for cell in cells], np.int64))
    except (OverflowError, ValueError):
        return None


def _iso_seconds(cell: Any) -> int:
    """Raises ValueError unless it is a date or a time of ISO 8601, which without a zone is UTC."""
    parts = _ISO_TIME.fullmatch(cell) if type(cell) is str else None
    if parts is None:
        raise ValueError(cell)
    day, time, zone = parts.groups("")
    zone = zone.strip("Z") or "+00:00"
    return int(datetime.datetime.fromisoformat(f"{day}{time or ' 00:00'}{zone}").timestamp())
