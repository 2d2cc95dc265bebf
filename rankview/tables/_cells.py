"""Types the Python values of one feature as the same cells of a table would be typed."""

from typing import Any

import numpy as np
import pyarrow as pa

from rankview.errors import DataError
from rankview.features import Feature
from rankview.records import Column, length_problem
from rankview.tables import _values
from rankview.tables.columns._keys import whole_times
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._source import TextSource
from rankview.tables.lists._decoded import as_decoded
from rankview.tables.lists._encoding import stored_elements

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError, RecursionError)


def column_of_cells(feature: Feature, cells: list[Any], missing: Any, in_context: bool) -> Column:
    """Returns the decoded column of a request's cells, with `missing` in its gaps."""
    try:
        array = whole_times(_as_array(cells)) if feature.role == "time" else _as_array(cells)
        typed = ColumnTyper.of_feature(feature).convert(array, TextSource(""))
        _check_lengths(feature, typed)
    except _values.BadCell as bad:
        raise cell_error(feature.name, bad.row, in_context, bad.problem) from None
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"{feature.name!r}: {error}. Give its values one type.") from None
    filled = _values.with_gaps_filled(typed, feature, missing)
    return decoded_cells(feature, _values.to_column(filled), in_context)


def decoded_cells(feature: Feature, column: Column, in_context: bool) -> Column:
    """Returns a request's typed column as a decoder would give it."""
    if feature.bytes_of:
        _, is_lost = stored_elements(feature, column.values)
        if is_lost.any():
            index = int(is_lost.argmax())
            row = int(column.splits().searchsorted(index, "right")) - 1
            key = feature.columns[index % len(feature.columns)] if feature.columns else feature.name
            problem = f"{column.values[index]} does not fit {feature.bytes_of}, the model's type."
            raise cell_error(key, row, in_context, problem)
    return as_decoded(feature, column)


def cell_error(key: str, row: int, in_context: bool, problem: str) -> DataError:
    """Returns the error for one value of a request, which names its document and its key."""
    place = "the context" if in_context else f"document {row + 1}"
    return DataError(f"{place}, {key!r}: {problem}")


def _as_array(cells: list[Any]) -> pa.Array:
    cells = [None if isinstance(cell, str) and not cell else cell for cell in cells]
    try:
        return pa.array(cells, from_pandas=True)
    except _CONVERSION_ERRORS:
        row = _first_misfit(cells)
    raise _values.BadCell(
        row, f"{cells[row]!r:.60} cannot be read, or not as the values before it. Use one type."
    )


def _first_misfit(cells: list[Any]) -> int:
    """Returns the first cell that Arrow cannot take together with those before it."""
    longest_good = 0
    shortest_bad = len(cells)
    while shortest_bad - longest_good > 1:
        middle = (longest_good + shortest_bad) // 2
        try:
            pa.array(cells[:middle], from_pandas=True)
            longest_good = middle
        except _CONVERSION_ERRORS:
            shortest_bad = middle
    return longest_good


def _check_lengths(feature: Feature, typed: pa.Array) -> None:
    counts = _values.lengths(typed)
    for count in np.unique(counts[counts > 0]):
        problem = length_problem(feature, int(count))
        if problem:
            _values.refuse(typed, counts == count, f"the value {problem}")
