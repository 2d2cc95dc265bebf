"""Turns Arrow arrays into the three types that records hold, exactly or not at all."""

import decimal
import math
import re
from collections.abc import Sequence
from typing import Any, SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import named
from rankview.features import MISSING_INTEGER, Feature
from rankview.records import Column, splits_of

ARROW_TYPES = {"string": pa.large_binary(), "int64": pa.int64(), "float32": pa.float32()}
MISSING = {"float32": math.nan, "int64": MISSING_INTEGER, "string": b""}
EXACT_IN_FLOAT32 = 2**24
EXACT_IN_FLOAT64 = 2**53
COARSE_IN_FLOAT32 = 2**17  # From here on it cannot keep two decimal places.
_TEXT_TYPES = {kind.id for kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())}

Arrays = dict[str, pa.Array]  # Columns of equal length, by name.


class BadCell(Exception):
    """A value that cannot be used. The caller knows the file and the column."""

    def __init__(self, row: SupportsInt, problem: str) -> None:
        self.row = int(row)
        self.problem = problem


class NotNumeric(BadCell):
    """A value that might do in a column of another role."""

    def __init__(self, row: SupportsInt, problem: str) -> None:
        remedy = (
            f"name the column in {named('categorical')} or {named('text')} if it is not numeric"
        )
        super().__init__(row, f"{problem} Correct the cell, or {remedy}.")


def refuse(
    array: pa.Array, is_bad: np.ndarray, problem: str, fault: type[BadCell] = BadCell
) -> None:
    """Raises BadCell for the first bad row, if any. `{}` in the problem stands for its value."""
    if is_bad.any():
        raise _bad_cell(array, int(is_bad.argmax()), problem, fault)


def cast(
    array: pa.Array, kind: pa.DataType, problem: str, fault: type[BadCell] = BadCell
) -> pa.Array:
    """Casts without loss, or raises BadCell. `{}` in the problem stands for the bad value."""
    if array.type == kind:
        return array
    try:
        return array.cast(kind)
    except pa.ArrowInvalid:
        row = _first_uncastable_row(array, kind)
    raise _bad_cell(array, row, problem, fault)


def _first_uncastable_row(array: pa.Array, kind: pa.DataType) -> int:
    """Finds the row by halving the array, since Arrow's error does not name it."""
    low = 0
    high = len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            array[low:middle].cast(kind)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low


def _bad_cell(array: pa.Array, row: int, problem: str, fault: type[BadCell]) -> BadCell:
    return fault(row, problem.replace("{}", shown(array[row].as_py()), 1))


def shown(value: object) -> str:
    """Returns a value as a message quotes it, cut to 60 characters."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return f"{value!r:.60}"


def is_number(cell: str) -> bool:
    """Tells whether text is a number, with a decimal point, a decimal comma or neither."""
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", cell))


def is_list(kind: pa.DataType) -> bool:
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXT_TYPES


def is_category_of_numbers(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and not is_text(kind.value_type)


def mask(array: pa.Array) -> np.ndarray:
    """Returns Arrow's booleans as NumPy's, with False for null."""
    if array.null_count:
        array = array.fill_null(False)
    return array.to_numpy(zero_copy_only=False)


def zero_filled(array: pa.Array) -> np.ndarray:
    """Returns Arrow's numbers as NumPy's, with 0 for null."""
    if array.null_count:
        array = array.fill_null(0)
    return array.to_numpy()


def plain(array: pa.Array) -> pa.Array:
    """Returns the array without the encodings that only change how values are stored."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    type_name = str(array.type)
    if type_name in ("string_view", "binary_view"):
        return array.cast(type_name.removesuffix("_view"))
    return array


def lengths(array: pa.Array) -> np.ndarray:
    """Returns how many values each row has."""
    if is_list(array.type):
        return pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
    if array.null_count:
        return mask(array.is_valid()).astype(np.int64)
    return np.ones(len(array), np.int64)


def flat(array: pa.Array) -> pa.Array:
    """Returns the values of all rows, end to end. `lengths` tells which row each belongs to."""
    if pa.types.is_fixed_size_list(array.type):
        return pc.list_flatten(array.drop_null())
    if is_list(array.type):
        return array.flatten()
    return array.drop_null()


def relist(counts: np.ndarray, values: pa.Array) -> pa.Array:
    """Cuts flat values into rows of these lengths."""
    return pa.LargeListArray.from_arrays(splits_of(counts), values)


def first_values(lists: pa.Array) -> pa.Array:
    """Returns lists of at most one value as scalars, with null for an empty list."""
    is_empty = pc.list_value_length(lists).to_numpy() == 0
    starts = lists.offsets.to_numpy()[:-1]
    return lists.values.take(pa.array(starts, mask=is_empty))


def with_gaps_filled(array: pa.Array, feature: Feature, filler: Any) -> pa.Array:
    """Returns the rows as lists. Each empty one gets as many fillers as the feature's length."""
    kind = ARROW_TYPES[feature.dtype]
    counts = lengths(array)
    values = flat(array).cast(kind) if counts.any() else pa.nulls(1, kind)
    filled_counts = np.where(counts, counts, feature.length or 0)
    is_given = np.repeat(counts > 0, filled_counts)
    if counts.any() and values.null_count:  # Within a list, a gap is missing and no default.
        values = values.fill_null(pa.scalar(MISSING[feature.dtype], kind))
    with_nulls = values.take(pa.array(np.cumsum(is_given) - 1, mask=~is_given))
    if isinstance(filler, tuple):  # One for each place.
        places = np.maximum(np.cumsum(~is_given) - 1, 0) % len(filler)
        return relist(filled_counts, pc.coalesce(with_nulls, pa.array(filler, kind).take(places)))
    return relist(filled_counts, with_nulls.fill_null(pa.scalar(filler, kind)))


def to_column(array: pa.Array) -> Column:
    """Returns an array of one of `ARROW_TYPES`, or lists of it, as the encoder takes it."""
    if is_list(array.type) or array.null_count:
        values = flat(array)
        row_splits = splits_of(lengths(array))
    else:
        values = array
        row_splits = None
    if not is_text(values.type):
        return Column(values.to_numpy(), row_splits)
    _, offsets, text = values.buffers()
    if len(values):
        text_ends = np.frombuffer(offsets, np.int64)[values.offset :][: len(values) + 1]
    else:
        text_ends = splits_of([])
    return Column(np.frombuffer(text or b"", np.uint8), row_splits, text_ends)


def letters_of(texts: pa.Array) -> np.ndarray:
    """Returns the bytes of all texts, end to end. A look at those can save a pass by Arrow."""
    _, offsets, letters = texts.buffers()
    if not len(texts) or letters is None:
        return np.zeros(0, np.uint8)
    is_large = texts.type in (pa.large_string(), pa.large_binary())
    ends = np.frombuffer(offsets, np.int64 if is_large else np.int32, texts.offset + len(texts) + 1)
    return np.frombuffer(letters, np.uint8)[ends[texts.offset] : ends[-1]]


def are_visible_ascii(texts: pa.Array) -> bool:
    letters = letters_of(texts)
    return not len(letters) or (letters.min() > ord(" ") and letters.max() <= ord("~"))


def differs(left: pa.Array, right: pa.Array) -> np.ndarray:
    """Tells for each row whether it differs. Two missing values are equal, and so are two NaNs."""
    counts = lengths(left)
    row_differs = counts != lengths(right)
    equally_long = np.flatnonzero(~row_differs)
    left_values = flat(left.take(equally_long))
    right_values = flat(right.take(equally_long))
    value_differs = mask(pc.not_equal(left_values, right_values))
    if pa.types.is_floating(left_values.type):
        both_nan = mask(pc.is_nan(left_values)) & mask(pc.is_nan(right_values))
        value_differs = value_differs & ~both_nan
    row_of_value = equally_long.repeat(counts[equally_long])
    row_differs[row_of_value[value_differs]] = True
    return row_differs


def to_text(array: pa.Array) -> pa.Array:
    """Returns ids or categories of any type as bytes."""
    if pa.types.is_floating(array.type):
        array = _floats_as_strings(array)
    elif pa.types.is_decimal(array.type):
        array = pa.array([_decimal_as_string(value) for value in array.to_pylist()], pa.string())
    elif not is_text(array.type) and not pa.types.is_fixed_size_binary(array.type):
        try:
            array = array.cast(pa.string())
        except pa.ArrowNotImplementedError:  # Older Arrow, on durations and times of day.
            texts = [None if value is None else str(value) for value in array.to_pylist()]
            array = pa.array(texts, pa.string())
    return array.cast(pa.large_binary())


def _floats_as_strings(array: pa.Array) -> pa.Array:
    """Writes 7.0 as "7", since pandas makes floats of integers with gaps."""
    numbers = array.cast(pa.float64()).fill_null(0).to_numpy()
    problem = "{} is too large to be exact as a floating-point number. Store it as text."
    refuse(array, abs(numbers) >= EXACT_IN_FLOAT64, problem)
    texts: list[str | None] = []
    for value in array.to_pylist():
        if value is None or math.isnan(value):
            texts.append(None)
        elif value.is_integer():
            texts.append(str(int(value)))
        else:
            texts.append(str(value))
    return pa.array(texts, pa.string())


def _decimal_as_string(value: decimal.Decimal | None) -> str | None:
    """Writes 7.00 as "7", as the same id would be in any other type."""
    if value is None:
        return None
    whole = value.to_integral()
    return format(whole if whole == value else value, "f")


def concatenated(batches: Sequence[Arrays]) -> Arrays:
    return {name: pa.concat_arrays([batch[name] for batch in batches]) for name in batches[0]}


def taken(columns: Arrays, rows: np.ndarray) -> Arrays:
    return {name: cells.take(rows) for name, cells in columns.items()}


def rows_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """Returns the rows, in their order, that have each value."""
    order = np.argsort(values, kind="stable")
    distinct, firsts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts[1:])))


def parted(columns: Arrays, parts: np.ndarray) -> dict[int, Arrays]:
    """Returns a copy of the rows of each part, given each row's."""
    return {part: taken(columns, rows) for part, rows in rows_by_value(parts).items()}
