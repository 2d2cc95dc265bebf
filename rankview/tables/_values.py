"""Arrow arrays to the three types that records hold, exactly or not at all."""

import json
import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import MISSING_INTEGER, Feature
from rankview.records import Column, splits_of

ARROW_TYPES = {"string": pa.large_binary(), "int64": pa.int64(), "float32": pa.float32()}
MISSING = {"float32": math.nan, "int64": MISSING_INTEGER, "string": b""}
_TEXT_TYPES = {kind.id for kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())}
EXACT_IN_FLOAT32 = 2**24
COARSE_IN_FLOAT32 = 2**17  # From here on it cannot keep two decimal places.


class BadCell(Exception):
    """A value that cannot be used. The caller knows the file and the column."""

    def __init__(self, row: Any, problem: str) -> None:
        self.row, self.problem = int(row), problem


def mask(array: pa.Array) -> np.ndarray:
    return (array.fill_null(False) if array.null_count else array).to_numpy(zero_copy_only=False)


def refuse(array: pa.Array, is_bad: np.ndarray, problem: str) -> None:
    """Raises for the first bad row. `{}` in the problem stands for its value."""
    if is_bad.any():
        row = int(is_bad.argmax())
        raise BadCell(row, problem.replace("{}", shown(array[row].as_py()), 1))


def shown(value: Any) -> str:
    return f"{value.decode(errors='replace') if isinstance(value, bytes) else value!r:.60}"


def cast(array: pa.Array, kind: pa.DataType, problem: str) -> pa.Array:
    """A safe cast that, on failure, halves the array until it has the first bad row."""
    try:
        return array if array.type == kind else array.cast(kind)
    except pa.ArrowInvalid:
        low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            array[low:middle].cast(kind)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise BadCell(low, problem.replace("{}", shown(array[low].as_py()), 1))


def is_list(kind: pa.DataType) -> bool:
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXT_TYPES


def is_category_of_numbers(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and not is_text(kind.value_type)


def plain(array: pa.Array) -> pa.Array:
    """Without the encodings that only change how values are stored."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    kind = str(array.type)
    return (
        array.cast(kind.removesuffix("_view")) if kind in ("string_view", "binary_view") else array
    )


def lengths(array: pa.Array) -> np.ndarray:
    """How many values each row has."""
    if is_list(array.type):
        return pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
    return (
        mask(array.is_valid()).astype(np.int64)
        if array.null_count
        else np.ones(len(array), np.int64)
    )


def flat(array: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_list(array.type):
        return pc.list_flatten(array.drop_null())
    return array.flatten() if is_list(array.type) else array.drop_null()


def relist(counts: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(splits_of(counts), values)


def with_gaps_filled(array: pa.Array, feature: Feature, filler: Any) -> pa.Array:
    """As lists, in which each empty row has as many fillers as the feature's length."""
    kind, counts = ARROW_TYPES[feature.dtype], lengths(array)
    values = flat(array).cast(kind) if counts.any() else pa.nulls(1, kind)
    sizes = np.where(counts, counts, feature.length or 0)
    is_given = np.repeat(counts > 0, sizes)
    filled = values.take(pa.array(np.cumsum(is_given) - 1, mask=~is_given))
    return relist(sizes, filled.fill_null(pa.scalar(filler, kind)))


def to_column(array: pa.Array) -> Column:
    is_full = not is_list(array.type) and not array.null_count
    values, splits = (array, None) if is_full else (flat(array), splits_of(lengths(array)))
    if not is_text(values.type):
        return Column(values.to_numpy(), splits)
    _, ends, text = values.buffers()
    ends = (
        np.frombuffer(ends, np.int64)[values.offset :][: len(values) + 1]
        if len(values)
        else splits_of([])
    )
    return Column(np.frombuffer(text or b"", np.uint8), splits, ends)


def differs(left: pa.Array, right: pa.Array) -> np.ndarray:
    """Row by row. Two missing values are equal, and so are two NaNs."""
    counts = lengths(left)
    unequal = counts != lengths(right)
    rows = np.flatnonzero(~unequal)
    a, b = flat(left.take(rows)), flat(right.take(rows))
    changed = mask(pc.not_equal(a, b))
    if pa.types.is_floating(a.type):
        changed = changed & ~(mask(pc.is_nan(a)) & mask(pc.is_nan(b)))
    unequal[rows.repeat(counts[rows])[changed]] = True
    return unequal


def to_text(array: pa.Array) -> pa.Array:
    """Ids and categories. 7.0 becomes "7": pandas makes floats of integers with gaps."""
    if pa.types.is_floating(array.type):
        numbers = array.cast(pa.float64()).fill_null(0).to_numpy()
        problem = "{} is too large to be exact as a floating-point number. Store it as text."
        refuse(array, abs(numbers) >= 2**53, problem)
        texts = [
            None if v is None or math.isnan(v) else str(int(v) if v.is_integer() else v)
            for v in array.to_pylist()
        ]
        array = pa.array(texts, pa.string())
    elif pa.types.is_decimal(array.type):  # As the same id would be in any other type.
        texts = [
            v if v is None else format(v.to_integral() if v == v.to_integral() else v, "f")
            for v in array.to_pylist()
        ]
        array = pa.array(texts, pa.string())
    elif not is_text(array.type) and not pa.types.is_fixed_size_binary(array.type):
        try:
            array = array.cast(pa.string())
        except pa.ArrowNotImplementedError:  # Older Arrow, on durations and times of day.
            array = pa.array([v if v is None else str(v) for v in array.to_pylist()], pa.string())
    return array.cast(pa.large_binary())


def parse_lists(strings: pa.Array) -> pa.Array:
    """Cells such as `[1, 2]`, or pandas' `[1. 2.]` and `['a', 'b']`, as lists of text."""

    def items(row: int, text: str) -> list[str]:
        if not (text.startswith("[") and text.endswith("]")):
            raise BadCell(row, f"{shown(text)} is not a list like the others. Write it as [1, 2].")
        if not re.search("['\"]", text):
            return text[1:-1].replace(",", " ").split()
        try:
            values = json.loads(text if '"' in text else text.replace("'", '"'))
        except (ValueError, RecursionError):
            values = [None]
        if not all(isinstance(value, str) for value in values):
            raise BadCell(row, f'{shown(text)} is not a list of strings. Write it as ["a", "b"].')
        return values

    cells = [text and items(row, text) for row, text in enumerate(strings.to_pylist())]
    return pa.array([cell or None for cell in cells], pa.list_(pa.string()))
