"""Finds the columns that are constant within each list, and so can be its context."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.console import log
from rankview.errors import DataError, plural
from rankview.features import looks_like_query_words
from rankview.tables import _values
from rankview.tables._values import Arrays
from rankview.tables.formats._source import Source

_MOST_STRAYS = 0.05  # As a share of all rows.


class FoundConstants(NamedTuple):
    """The columns that are constant within each of some lists."""

    first_values: Arrays  # Of the first list.
    changing: set[str]  # Those that differ between the lists, and need not be context.
    row_count: int
    strays: Counter[str]
    first_strays: dict[str, DataError]


class ConstantFinder:
    """Watches columns batch by batch, and drops each as soon as it varies within a list.

    `empty_columns` gives the columns to watch, each as an empty array of its type. It is an error
    if one of the `required` varies.
    """

    def __init__(self, empty_columns: Arrays, required: Collection[str]) -> None:
        self.values = empty_columns  # For a column that has not varied yet, each list's value.
        self._required = required
        self._list_count = 0
        self._row_count = 0
        self._strays: Counter[str] = Counter()  # Rows whose query words differ from their list's.
        self._first_strays: dict[str, DataError] = {}

    def watch(
        self, columns: Arrays, list_numbers: np.ndarray, source: Source, positions: np.ndarray
    ) -> None:
        """Takes the next batch. Lists must be numbered in the order in which they first appear."""
        numbers, first_rows = np.unique(list_numbers, return_index=True)
        rows_of_new_lists = pa.array(first_rows[numbers >= self._list_count])
        self._list_count += len(rows_of_new_lists)
        self._row_count += len(list_numbers)
        list_of_row = pa.array(list_numbers)
        same_list_as_next = np.flatnonzero(list_numbers[1:] == list_numbers[:-1])
        probe_row = int(same_list_as_next[0]) if same_list_as_next.size else None

        for name in list(self.values):
            column = columns[name]
            is_required = name in self._required
            # Most columns differ in the first two rows of a list, which is far quicker to see.
            are_words = looks_like_query_words(name) and _values.is_text(column.type)
            may_be_dropped = not is_required and not are_words
            if may_be_dropped and probe_row is not None and _differs_from_next(column, probe_row):
                del self.values[name]
                continue
            values = pa.concat_arrays([self.values[name], column.take(rows_of_new_lists)])
            has_changed = _values.differs(column, values.take(list_of_row))
            if not has_changed.any():
                self.values[name] = values
            elif may_be_dropped:
                del self.values[name]
            else:
                row = int(has_changed.argmax())
                problem = varying_context(column[row].as_py(), values[list_numbers[row]].as_py())
                error = source.error(positions[row], name, problem)
                if not are_words:
                    raise error
                self.values[name] = values
                self._strays[name] += int(has_changed.sum())
                self._first_strays.setdefault(name, error)

    def found(self) -> FoundConstants:
        firsts = {name: values.take(pa.array([0])) for name, values in self.values.items()}
        changing = {
            name
            for name, values in self.values.items()
            if name not in self._required and _values.differs(values[1:], values[:-1]).any()
        }
        return FoundConstants(firsts, changing, self._row_count, self._strays, self._first_strays)


def settle_constants(parts: Iterable[FoundConstants], required: Collection[str]) -> dict[str, bool]:
    """Returns `Grouped.constants` for the lists of all parts.

    A few stray rows leave the query's words the query's.
    """
    remaining = iter(parts)
    first = next(remaining)
    constants = {name: name in first.changing for name in first.first_values}
    row_count = first.row_count
    strays = Counter(first.strays)
    first_strays = first.first_strays
    for part in remaining:
        constants = {
            name: differs or name in part.changing or _differ(first, part, name)
            for name, differs in constants.items()
            if name in part.first_values
        }
        row_count += part.row_count
        strays += part.strays
        first_strays = part.first_strays | first_strays

    for name, count in strays.items():
        if count <= _MOST_STRAYS * row_count:
            log.warning(
                "%r differs from the first row of its query in %s. The first row's is used.",
                name,
                plural(count, "row"),
            )
        elif name in required:
            raise first_strays[name]
        else:
            del constants[name]
    return constants


def _differ(one: FoundConstants, other: FoundConstants, name: str) -> bool:
    return bool(_values.differs(one.first_values[name], other.first_values[name]).any())


def varying_context(here: object, earlier: object) -> str:
    """Returns the message for a context column that has two values within one query."""
    return (
        f"a context column must not vary within a query, but it is {_values.shown(here)} here and "
        f"{_values.shown(earlier)} earlier. Correct the cell, or make it an example feature."
    )


def _differs_from_next(array: pa.Array, row: int) -> bool:
    """Tells whether a row and the next differ. They must as text too, so that NaN equals NaN."""
    value = array[row].as_py()
    next_value = array[row + 1].as_py()
    return value != next_value and repr(value) != repr(next_value)
