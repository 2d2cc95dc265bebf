"""Gives one column its type, batch by batch, and remembers what it has seen."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.tables import _values
from rankview.tables._source import Source
from rankview.tables._values import EXACT_IN_FLOAT32, BadCell, mask, refuse

_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?"])

# Wider than what is accepted: $5 or 1,234 should be an error, not a category.
_NUMBER_LIKE = (
    r"^[-+−(]?[$€£]?\s?(\d[\d.,'\s\x{a0}\x{202f}]*|\.\d+|(?i:inf))([eE][-+]?\d+)?\s?[%$€£)]?$"
)
_ID_LIKE = r"^(0\d+|\d{20,})$"
_LIST_LIKE = r"""(?s)^\[\s*([-+.\d][-+.,\deE\s]*|["'].*["'])?\s*\]$"""
_SAMPLE = 1000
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
        self._dates = _values.DateReader()
        self._has_floats = self._has_fractions = False
        self.is_list = False
        self.present = 0  # Rows that have values.
        self.lengths: set[int] = set()
        self.lowest = self.highest = 0
        self.with_spaces = 0
        self.spelled_missing = 0  # Cells such as N/A.
        self.size = 0
        self.has_quoted_integers = False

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
    def is_date(self) -> bool:
        return self._reading == "date"

    def convert(self, array: pa.Array, source: Source) -> pa.Array:
        """To int64, float32 or bytes, or lists of them. Raises BadCell."""
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array.null_count == len(array):
            return pa.nulls(len(array))
        if source.parses_strings == "all" and array.type == pa.string():
            if self._strings_are_lists is None:
                head = array.drop_null()[:_SAMPLE]
                self._strings_are_lists = all(mask(pc.match_substring_regex(head, _LIST_LIKE)))
            array = _values.parse_lists(array) if self._strings_are_lists else array
        if not _values.is_list(array.type):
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
            self._reading = self._choose_reading(array, source)
        if self._reading == "text":
            return _values.to_text(array)
        if is_text:
            array = self._parse(
                _values.cast(array, pa.string(), "the bytes are not a number."), source
            )
        elif pa.types.is_temporal(kind):
            self._reading, array = "date", _values.to_seconds(array)
        self._reading = self._reading or (None if is_text else "number")
        if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
            if array.type == pa.float16():  # Arrow cannot cast these.
                array = pa.array(
                    array.to_numpy(zero_copy_only=False).astype(float), from_pandas=True
                )
            return self._floats(array.cast(pa.float64()) if array.type != pa.float32() else array)
        return self._ints(_values.cast(array, pa.int64(), f"{{}} does not fit int64. {_IF_TEXT}"))

    def _ints(self, array: pa.Array) -> pa.Array:
        if self._dtype == "float32":
            return array.cast(pa.float32(), safe=False)
        extremes = pc.min_max(array).as_py()
        self.lowest = min(self.lowest, extremes["min"] or 0)
        self.highest = max(self.highest, extremes["max"] or 0)
        return array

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
        if array.type != pa.float32() and not abs(numbers).max() < 3.4e38:
            is_too_large = np.isfinite(numbers) & (abs(numbers) > np.finfo(np.float32).max)
            refuse(array, is_too_large, "{} is too large for float32. Scale the column down.")
        return array.cast(pa.float32())

    def _choose_reading(self, array: pa.Array, source: Source) -> str | None:
        if not self._is_numeric and source.parses_strings == "none":
            return "text"
        head = _values.cast(array.drop_null()[:_SAMPLE], pa.string(), "the bytes are not a number.")
        head = pc.utf8_lower(pc.utf8_trim_whitespace(head))
        head = head.filter(pc.invert(pc.is_in(head, _MISSING)))
        if not len(head):
            return None

        def share(pattern: str) -> float:
            return mask(pc.match_substring_regex(head, pattern)).mean()

        if share(_values.DATE) > 0.5:
            return "date"
        if share("^(true|false)$") == 1:
            return "boolean"
        if self._is_numeric:
            return "number"
        is_number = share(_NUMBER_LIKE) >= 0.5 and not share(_ID_LIKE)
        # In JSON, quotes around a whole number may well be meant.
        self.has_quoted_integers = is_number and source.parses_strings != "all" and not share(r"\.")
        return "number" if is_number and not self.has_quoted_integers else "text"

    def _parse(self, strings: pa.Array, source: Source) -> pa.Array:
        if self._reading == "number" and not source.decimal_comma:
            try:
                numbers = self._numbers(strings, "")
                if numbers.type == pa.int64() or not pc.any(pc.is_nan(numbers)).as_py():
                    return numbers
            except BadCell:
                pass  # Tidy the cells, which is slower, and try again.
        strings = pc.utf8_trim_whitespace(strings)
        lower = pc.utf8_lower(strings)
        is_missing = pc.is_in(lower, _MISSING)
        self.spelled_missing += int(mask(is_missing).sum() - mask(pc.equal(lower, "")).sum())
        strings = pc.if_else(is_missing, None, strings)
        if self._reading == "date":
            return self._dates.seconds(strings)
        if self._reading == "boolean":
            strings = pc.if_else(pc.equal(lower, "true"), "1", strings)
            strings = pc.if_else(pc.equal(lower, "false"), "0", strings)
            return _values.cast(strings, pa.int64(), f"{{}} is neither true nor false. {_IF_TEXT}")
        if source.decimal_comma:
            problem = "{} has a point, in a file with decimal commas. Remove thousands separators."
            refuse(
                strings,
                mask(pc.match_substring_regex(strings, r"^[-+]?[1-9]\d{0,2}\.\d{3}\b")),
                problem,
            )
            strings = pc.replace_substring_regex(strings, r"^([-+]?\d*),(\d+([eE].*)?)$", r"\1.\2")
        strings = pc.replace_substring_regex(pc.replace_substring(strings, "−", "-"), r"^\+", "")
        plain = "Write numbers without units or thousands separators."
        return self._numbers(strings, f"{{}} is not a number. {plain} {_IF_TEXT}")

    def _numbers(self, strings: pa.Array, problem: str) -> pa.Array:
        if self._has_fractions or self._dtype == "float32":
            return _values.cast(strings, pa.float64(), problem)
        try:
            strings[:16].cast(pa.int64())  # Failing is slow, so fail early.
            numbers = strings.cast(pa.int64())
        except pa.ArrowInvalid:
            numbers = _values.cast(strings, pa.float64(), problem)
            if mask(pc.match_substring_regex(strings, r"^-?\d+$")).sum() == len(
                strings.drop_null()
            ):
                _values.cast(strings, pa.int64(), f"{{}} does not fit int64. {_IF_TEXT}")
            return numbers
        if not self._is_numeric:
            is_padded = pc.and_(
                pc.starts_with(strings, "0"), pc.greater(pc.binary_length(strings), 1)
            )
            refuse(strings, mask(is_padded), f"{{}} would lose its leading zero. {_IF_TEXT}")
        return numbers
