"""Gives one column its type, batch by batch, and remembers what it has seen."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.tables import _values
from rankview.tables._values import COARSE_IN_FLOAT32, EXACT_IN_FLOAT32, BadCell, mask, refuse
from rankview.tables.columns._dates import DATE, DateReader, are_dates, to_seconds
from rankview.tables.formats._source import Source

MISSING_WORDS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?"])

# Wider than what is accepted: $5 or 1,234 should be an error, not a category.
_NUMBER_LIKE = r"^[-+−(]?[$€£]?\s?(\d[\d.,'\s]*|\.\d+|(?i:inf))([eE][-+]?\d+)?\s?[%$€£)]?$"
_ID_LIKE = r"^(0\d+|\d{20,})$"
_VERSION_LIKE = r"^(?![1-9]\d{0,2}(\.\d{3})+$)\d+([-./]\d+){2,}$"
_INTEGER = r"-?(0|[1-9][0-9]{0,17})"
_NUMBER = rf"{_INTEGER}(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_PLAIN_NUMBERS = re.compile(rf"({_NUMBER}\n)+")
_LIST_LIKE = re.compile(r"""(?s)^\[\s*([-+.\d][-+.,\deE\s]*|["'].*["'])?\s*\]$""")
_SAMPLE = 1000
_DATE_UNIT = "whole seconds since 1970, UTC"
_IF_TEXT = "Correct the cell, or name the column in --categorical or --text if it is not numeric."


class ColumnTyper:
    """`dtype` is the type that the column must have, or None to infer it.

    With `is_numeric`, strings are never taken for categories.
    """

    def __init__(self, dtype: str | None, is_numeric: bool = False) -> None:
        self._dtype = dtype
        self._is_numeric = is_numeric or dtype in ("int64", "float32")
        # "text", "number", "boolean" or "date": how strings are read, settled by the first values.
        self._reading = "text" if dtype == "string" else None
        self._strings_are_lists: bool | None = None
        self._dates = DateReader()
        self._has_floats = self._has_fractions = False
        self.is_list = False
        self.present = 0  # Rows that have values.
        self.lengths: set[int] = set()
        self.lowest = self.highest = 0
        self.with_spaces = 0
        self.spelled_missing = 0  # Cells such as N/A.
        self.size = 0
        self.has_quoted_integers = self.has_gaps = self.has_decimal_commas = False
        self.time_unit: str | None = None  # What its seconds count, if it holds times.
        self.has_cut_fractions = False
        self.undecided = 0  # Cells such as "none" that came before the type was known.
        self.merged: tuple[float, float] | None = None  # Two values that are one in float32.
        self._large = np.zeros(0)

    @property
    def dtype(self) -> str:
        if self._dtype or self._reading == "text":
            return self._dtype or "string"
        is_int = not self._has_floats or (self.is_large and not self._has_fractions)
        return "int64" if is_int else "float32"

    @property
    def is_large(self) -> bool:
        """Whether it has whole numbers that float32 would round."""
        return max(-self.lowest, self.highest) > EXACT_IN_FLOAT32

    @property
    def takes_numbers(self) -> bool:
        return self._reading in (None, "number")

    @property
    def takes_floats(self) -> bool:
        """Whether a cell that is a plain number will be read as a float, whatever else comes."""
        is_float = self._has_fractions or self._dtype == "float32"
        return is_float and self._reading == "number" and self._strings_are_lists is False

    @property
    def is_rounded(self) -> bool:
        return self.merged is not None and self.dtype == "float32"

    def convert(self, array: pa.Array, source: Source) -> pa.Array:
        """To int64, float32 or bytes, or lists of them. Raises BadCell."""
        if _values.is_category_of_numbers(array.type) and not (self._is_numeric or self._reading):
            self._reading = "text"
        array = _values.plain(array)
        self.has_gaps |= array.null_count > 0
        if array.null_count == len(array):
            return pa.nulls(len(array))
        if source.parses_strings == "all" and array.type == pa.string():
            if self._strings_are_lists is None:
                head = _head(array)
                self._strings_are_lists = all(map(_LIST_LIKE.search, head))
                # The common case, without the many passes of `_choose_reading`.
                if not self._reading and _PLAIN_NUMBERS.fullmatch("\n".join([*head, ""])):
                    self._reading = "number"
            array = _values.parse_lists(array) if self._strings_are_lists else array
        if not _values.is_list(array.type):
            if self._reading is None and _values.is_text(array.type):
                self._reading = self._choose_reading(array, source)
                if self._reading is None and not self._is_numeric:
                    # It stays text for now. Later rows tell whether "none" is a word or a gap.
                    self.undecided += len(array) - array.null_count
                    return _values.to_text(array)
            result = self._scalars(array, source)
            self._count(len(result) - result.null_count, [1], result)
            return result
        self.is_list = True
        counts = _values.lengths(array)
        try:
            values = _values.flat(array)
            values = self._scalars(values, source) if values.null_count < len(values) else values
            if pa.types.is_floating(values.type):
                values = values.fill_null(np.nan)
            refuse(values, mask(values.is_null()), "the list has a gap. Fill or remove it.")
        except BadCell as bad:
            raise BadCell(counts.cumsum().searchsorted(bad.row, "right"), bad.problem) from None
        self._count(int(np.count_nonzero(counts)), np.unique(counts[counts > 0]).tolist(), values)
        return _values.relist(counts, values) if len(values) else pa.nulls(len(array))

    def _count(self, rows: int, lengths: list[int], values: pa.Array) -> None:
        if self.undecided and self._reading == "text":
            rows, self.undecided = rows + self.undecided, 0
        self.present += rows
        self.lengths.update(lengths if rows else ())
        self.size += 4 * (len(values) - values.null_count)
        if _values.is_text(values.type):
            self.size += pc.sum(pc.binary_length(values)).as_py() or 0
            self.with_spaces += int(mask(pc.match_substring(values, " ")).sum())

    def _scalars(self, array: pa.Array, source: Source) -> pa.Array:
        kind = array.type
        if pa.types.is_nested(kind):
            raise BadCell(mask(array.is_valid()).argmax(), "the value is nested. Flatten it.")
        is_text = _values.is_text(kind) or pa.types.is_fixed_size_binary(kind)
        if is_text and self._reading is None:
            self._reading = self._choose_reading(array, source) or (
                None if self._is_numeric else "text"
            )
        if self._reading == "text":
            return _values.to_text(array)
        if is_text:
            array = self._parse(
                _values.cast(array, pa.string(), "the bytes are not a number."), source
            )
        elif pa.types.is_temporal(kind):
            array = self._seconds(array)
        elif pa.types.is_decimal(kind) and kind.scale == 0:
            array = _values.cast(array, pa.int64(), f"{{}} does not fit int64. {_IF_TEXT}")
        self._reading = self._reading or (None if is_text else "number")
        if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
            if array.type == pa.float16():  # Arrow cannot cast these.
                array = pa.array(
                    array.to_numpy(zero_copy_only=False).astype(float), from_pandas=True
                )
            return self._floats(
                array if array.type == pa.float32() else _values.cast(array, pa.float64(), "")
            )
        return self._ints(_values.cast(array, pa.int64(), f"{{}} does not fit int64. {_IF_TEXT}"))

    def _seconds(self, array: pa.Array) -> pa.Array:
        kind, seconds = array.type, to_seconds(array)
        is_span = pa.types.is_duration(kind) or pa.types.is_time(kind)
        self._reading = self._reading if is_span else "date"
        self.time_unit = (
            "seconds"
            if pa.types.is_duration(kind)
            else "seconds since midnight"
            if is_span
            else _DATE_UNIT
        )
        if self._dtype == "int64" and pa.types.is_floating(seconds.type):
            self.has_cut_fractions = True  # As version 0.1 did, whose configs declare them so.
            return pc.floor(seconds).cast(pa.int64())
        return seconds

    def _ints(self, array: pa.Array) -> pa.Array:
        numbers = (array.fill_null(0) if array.null_count else array).to_numpy()
        lowest, highest = int(numbers.min()), int(numbers.max())
        if max(-lowest, highest) > EXACT_IN_FLOAT32 and self._dtype != "int64":
            self._watch_rounding(numbers)
        if self._dtype == "float32":
            return array.cast(pa.float32(), safe=False)
        self.lowest, self.highest = min(self.lowest, lowest), max(self.highest, highest)
        return array

    def _watch_rounding(self, numbers: np.ndarray) -> None:
        if self.merged is None:
            values = np.unique(np.append(self._large, numbers[abs(numbers) >= COARSE_IN_FLOAT32]))
            values = values[np.isfinite(values)]
            for at in np.flatnonzero(np.diff(values.astype(np.float32)) == 0)[:1]:
                self.merged = float(values[at]), float(values[at + 1])
            self._large = values[-_SAMPLE:].copy()

    def _floats(self, array: pa.Array) -> pa.Array:
        self._has_floats = True
        numbers = (array.fill_null(0) if array.null_count else array).to_numpy()
        if self._dtype == "int64" or (self._dtype is None and not self._has_fractions):
            is_inexact = (numbers != np.round(numbers)) | (abs(numbers) > 2**53)
            if not is_inexact.any():
                return self._ints(array.cast(pa.int64()))
            if self._dtype:
                refuse(array, is_inexact, "{} is not an exact whole number. Declare it as float32.")
            self._has_fractions = True
        if array.type != pa.float32() and not abs(numbers).max() < COARSE_IN_FLOAT32:
            is_too_large = np.isfinite(numbers) & (abs(numbers) > np.finfo(np.float32).max)
            refuse(array, is_too_large, "{} is too large for float32. Scale the column down.")
            self._watch_rounding(numbers)
        return array.cast(pa.float32())

    def _choose_reading(self, array: pa.Array, source: Source) -> str | None:
        if not self._is_numeric and source.parses_strings == "none":
            return "text"
        array = _values.cast(array, pa.string(), "the bytes are not a number.")
        array = pc.utf8_lower(pc.utf8_trim_whitespace(array))
        if not (head := _head(array.filter(pc.invert(pc.is_in(array, MISSING_WORDS))))):
            return None

        def share(pattern: str) -> float:
            return sum(map(bool, map(re.compile(pattern).search, head))) / len(head)

        if share(DATE) > 0.5 if self._is_numeric else are_dates(head):
            return "date"
        if share("^(true|false)$") == 1:
            return "boolean"
        if self._is_numeric:
            return "number"
        is_number = (
            share(_NUMBER_LIKE) >= 0.5 and not share(_ID_LIKE) and share(_VERSION_LIKE) < 0.1
        )
        # In JSON, quotes around a whole number may well be meant.
        self.has_quoted_integers = is_number and source.parses_strings != "all" and not share(r"\.")
        return "number" if is_number and not self.has_quoted_integers else "text"

    def _parse(self, strings: pa.Array, source: Source) -> pa.Array:
        # Between commas, "38,40" may be two numbers, unless the column is known to hold one.
        decimal_comma = source.decimal_comma and (self._is_numeric or not source.has_comma_lists)
        if self._reading == "number" and not decimal_comma:
            try:
                numbers = self._numbers(strings, "")
                filled = numbers.fill_null(0) if numbers.null_count else numbers
                if not np.isnan(filled.to_numpy()).any():
                    return numbers
            except BadCell:
                pass  # Tidy the cells, which is slower, and try again.
        strings = pc.utf8_trim_whitespace(strings)
        lower = pc.utf8_lower(strings)
        is_missing = pc.is_in(lower, MISSING_WORDS)
        self.spelled_missing += int(mask(is_missing).sum() - mask(pc.equal(lower, "")).sum())
        strings = pc.if_else(is_missing, None, strings)
        if self._reading == "date":
            self.time_unit = _DATE_UNIT
            return self._dates.seconds(strings)
        if self._reading == "boolean":
            strings = pc.if_else(pc.equal(lower, "true"), "1", strings)
            strings = pc.if_else(pc.equal(lower, "false"), "0", strings)
            return _values.cast(strings, pa.int64(), f"{{}} is neither true nor false. {_IF_TEXT}")
        if decimal_comma:
            self.has_decimal_commas |= bool(pc.any(pc.match_substring(strings, ",")).as_py())
            problem = "{} has a point, in a file with decimal commas. Remove thousands separators."
            refuse(
                strings,
                mask(pc.match_substring_regex(strings, r"^[-+]?[1-9]\d{0,2}\.\d{3}\b")),
                problem,
            )
            strings = pc.replace_substring_regex(strings, r"^([-+]?\d*),(\d+([eE].*)?)$", r"\1.\2")
        strings = pc.replace_substring_regex(pc.replace_substring(strings, "−", "-"), r"^\+", "")
        plain = "Write numbers with a decimal point, and without units or thousands separators."
        return self._numbers(strings, f"{{}} is not a number. {plain} {_IF_TEXT}")

    def _numbers(self, strings: pa.Array, problem: str) -> pa.Array:
        if self._has_fractions or self._dtype == "float32":
            return _values.cast(strings, pa.float64(), problem)
        if any("." in (cell or "") for cell in strings[:4].to_pylist()):  # Failing to cast is slow.
            return _values.cast(strings, pa.float64(), problem)
        try:
            strings[:16].cast(pa.int64())
            numbers = strings.cast(pa.int64())
        except pa.ArrowInvalid:
            numbers = _values.cast(strings, pa.float64(), problem)
            if mask(pc.match_substring_regex(strings, r"^-?\d+$")).sum() == len(
                strings.drop_null()
            ):
                _values.cast(strings, pa.int64(), f"{{}} does not fit int64. {_IF_TEXT}")
            return numbers
        if not self._is_numeric:
            is_padded = mask(pc.starts_with(strings, "0")) & (np.diff(_offsets(strings)) > 1)
            refuse(strings, is_padded, f"{{}} would lose its leading zero. {_IF_TEXT}")
        return numbers


def parsed_together(columns: Sequence[pa.Array]) -> list[pa.Array]:
    """Short columns of text, as numbers where all are plain. A call to Arrow for each is slow."""
    cells, rows = pa.concat_arrays(columns), len(columns[0])
    parsed = list(columns)
    for pattern, kind in ((_NUMBER, pa.float64()), (_INTEGER, pa.int64())):
        fits = pc.match_substring_regex(cells, f"^{pattern}$")
        numbers = pc.if_else(fits, cells, None).cast(kind)
        for at in np.flatnonzero(mask(fits.fill_null(True)).reshape(-1, rows).all(axis=1)).tolist():
            parsed[at] = numbers.slice(at * rows, rows)
    return parsed


def _head(strings: pa.Array) -> list[str]:
    given = strings.drop_null() if strings.null_count else strings
    return (
        (given[:_SAMPLE] if len(given) > _SAMPLE else given).to_numpy(zero_copy_only=False).tolist()
    )


def _offsets(strings: pa.Array) -> np.ndarray:
    return np.frombuffer(strings.buffers()[1], np.int32)[strings.offset :][: len(strings) + 1]
