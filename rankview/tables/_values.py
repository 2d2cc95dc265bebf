"""Arrow arrays to the three types that records hold, exactly or not at all."""

import datetime
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.records import Column, splits_of

ARROW_TYPES = {"string": pa.large_binary(), "int64": pa.int64(), "float32": pa.float32()}
EXACT_IN_FLOAT32 = 2**24

DATE = r"^\d{1,4}([-/.]\d{1,2}[-/.]|[- ][A-Za-z]{3,9}[- ])\d{2,4}([Tt ]\d.*)?$"
DATE += r"|^[A-Za-z]{3,9} \d{1,2}, \d{4}$"
_DAY_FORMATS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "-/." for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "-/" for year in ("%Y", "%y")),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIME_FORMATS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


class BadCell(Exception):
    """A value that cannot be used. The caller knows the file and the column."""

    def __init__(self, row: Any, problem: str) -> None:
        self.row, self.problem = int(row), problem


def mask(array: pa.Array) -> np.ndarray:
    return array.fill_null(False).to_numpy(zero_copy_only=False)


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
        return array.cast(kind)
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
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def lengths(array: pa.Array) -> np.ndarray:
    """How many values each row has."""
    if is_list(array.type):
        return pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
    return mask(array.is_valid()).astype(np.int64)


def flat(array: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_list(array.type):
        return pc.list_flatten(array.drop_null())
    return array.flatten() if is_list(array.type) else array.drop_null()


def relist(counts: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(splits_of(counts), values)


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
            v if v is None else str(int(v) if v.is_integer() else v) for v in array.to_pylist()
        ]
        array = pa.array(texts, pa.string())
    elif not is_text(array.type) and not pa.types.is_fixed_size_binary(array.type):
        array = array.cast(pa.string())
    return array.cast(pa.large_binary())


def to_seconds(array: pa.Array) -> pa.Array:
    """Dates and times as whole seconds since 1970 in UTC; durations as whole seconds."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
    ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).cast(pa.int64())
    return pa.array(ticks.fill_null(0).to_numpy() // per_second, mask=mask(array.is_null()))


class DateReader:
    """Reads one column of date strings. A date that can be read in two ways is an error."""

    def __init__(self) -> None:
        self._formats = [day + time for day in _DAY_FORMATS for time in _TIME_FORMATS]

    def seconds(self, strings: pa.Array) -> pa.Array:
        for zone in (None, "UTC"):
            try:
                return to_seconds(strings.cast(pa.timestamp("us", zone)))
            except pa.ArrowInvalid:
                continue
        encoded = strings.dictionary_encode()
        texts = encoded.dictionary.to_pylist()

        def fail(index: int, problem: str) -> None:
            refuse(
                strings,
                mask(pc.equal(encoded.indices, index)),
                f"{problem} Write it as 2024-01-31.",
            )

        readings = []
        for index, text in enumerate(texts):
            readings.append(
                {f: time for f in self._formats if (time := _parse(text, f)) is not None}
            )
            self._formats = list(readings[-1])
            if not self._formats:
                fail(index, "{} is not a date like the others.")
        for index, reading in enumerate(readings):
            if len({reading[layout] for layout in self._formats}) > 1:
                fail(index, "the date {} could have the day or the month first.")
        times = [reading[self._formats[0]] for reading in readings]
        return pa.array(times, pa.int64()).take(encoded.indices)


def _parse(text: str, layout: str) -> int | None:
    try:
        moment = datetime.datetime.strptime(text, layout)
    except ValueError:
        return None
    return int(moment.replace(tzinfo=datetime.timezone.utc).timestamp())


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
