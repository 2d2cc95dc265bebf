"""Guesses what a column's strings stand for, and parses them as numbers, dates or lists."""

import contextlib
import enum
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.tables import _values
from rankview.tables._values import BadCell, NotNumeric, mask, refuse
from rankview.tables._written_lists import are_postgres_arrays, is_sparse_vector, is_written_list
from rankview.tables.columns._dates import DATE, DateReader, are_dates
from rankview.tables.columns._number_narrower import TOO_LARGE_FOR_INT64
from rankview.tables.formats._source import Source, StringParsing

_MISSING_SPELLINGS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?")
MISSING_WORDS = pa.array(_MISSING_SPELLINGS)

# Wider than what is accepted: $5 or 1,234 should be an error, not a category.
_NUMBER_LIKE = r"^[-+−(]?[$€£]?\s?(\d[\d.,'\s]*|\.\d+|(?i:inf))([eE][-+]?\d+)?\s?[%$€£)]?$"
_ID_LIKE = r"^(0\d+|\d{20,})$"
_VERSION_LIKE = r"^(?![1-9]\d{0,2}(\.\d{3})+$)\d+([-./]\d+){2,}$"
_GAP = "(?:nan|NaN|None|null)"
_LIST_LIKE = re.compile(
    rf"""(?s)^\[\s*((?:[-+.\d]|{_GAP})(?:[-+.,\deE\s]|{_GAP})*|(?:{_GAP}[,\s]+)*["'].*(?:["']|{_GAP}))?\s*\]$"""
)
_PLAIN_INTEGER = r"-?(0|[1-9][0-9]{0,17})"
_PLAIN_NUMBER = rf"{_PLAIN_INTEGER}(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_LINES_OF_PLAIN_NUMBERS = re.compile(rf"({_PLAIN_NUMBER}\n)+")
_THOUSANDS_POINT = r"^[-+]?[1-9]\d{0,2}\.\d{3}\b"
_TRUE = ("true", "t")
_FALSE = ("false", "f")
_SAMPLE_CELLS = 1000
_NOT_A_NUMBER = (
    "{} is not a number. Write numbers with a decimal point, and without units or thousands "
    "separators."
)


class CellKind(enum.Enum):
    """What a column's cells are taken for. All but text become numbers."""

    TEXT = enum.auto()
    NUMBER = enum.auto()
    BOOLEAN = enum.auto()
    DATE = enum.auto()


class StringParser:
    """Parses one column's strings, batch by batch, and remembers what the user should be told.

    With `is_numeric`, strings are never taken for text.
    """

    def __init__(self, is_numeric: bool, date_order: str | None) -> None:
        self._is_numeric = is_numeric
        self.dates = DateReader(date_order)
        self.spelled_missing = 0  # Cells such as N/A.
        self.has_quoted_integers = False
        self.has_decimal_commas = False

    def absorb(self, later: "StringParser") -> None:
        self.dates.absorb(later.dates)
        self.spelled_missing += later.spelled_missing
        self.has_quoted_integers |= later.has_quoted_integers
        self.has_decimal_commas |= later.has_decimal_commas

    def guess_kind(self, array: pa.Array, source: Source) -> CellKind | None:
        """Returns what the first cells look like, or None if they all spell a missing value."""
        if not self._is_numeric and source.string_parsing is StringParsing.NONE:
            return CellKind.DATE if _hold_dates(array) else CellKind.TEXT
        strings = pc.utf8_lower(pc.utf8_trim_whitespace(_as_strings(array)))
        sample = sample_of(strings.filter(pc.invert(pc.is_in(strings, MISSING_WORDS))))
        if not sample:
            return None
        is_date = _share(sample, DATE) > 0.5 if self._is_numeric else are_dates(sample)
        if is_date:
            return CellKind.DATE
        if self._are_booleans(set(sample)):
            return CellKind.BOOLEAN
        if self._is_numeric:
            return CellKind.NUMBER
        if not _look_like_quantities(sample):
            return CellKind.TEXT
        # In JSON, quotes around a whole number may well be meant.
        if source.string_parsing is StringParsing.DECIMALS and _share(sample, r"\.") == 0:
            self.has_quoted_integers = True
            return CellKind.TEXT
        return CellKind.NUMBER

    def _are_booleans(self, words: set[str]) -> bool:
        """Postgres writes t and f. One of those alone may be the first of many categories."""
        if words <= {"true", "false"} or words == {"t", "f"}:
            return True
        return self._is_numeric and words <= {*_TRUE, *_FALSE}

    def parse(
        self, array: pa.Array, kind: CellKind | None, source: Source, as_floats: bool
    ) -> pa.Array:
        """Returns strings as int64 or float64, with null for a missing value. Raises BadCell.

        With `as_floats`, numbers are not tried as integers first.
        """
        strings = _as_strings(array)
        # Between commas, "38,40" may be two numbers, unless the column is known to hold one.
        has_decimal_comma = source.has_decimal_comma and (
            self._is_numeric or not source.has_comma_lists
        )
        if kind is CellKind.NUMBER and not has_decimal_comma:
            with contextlib.suppress(BadCell):  # Then the cells are tidied, which is slower.
                numbers = self._cast_numbers(strings, as_floats)
                if not np.isnan(_values.zero_filled(numbers)).any():
                    return numbers

        strings = pc.utf8_trim_whitespace(strings)
        lowered = pc.utf8_lower(strings)
        is_missing = pc.is_in(lowered, MISSING_WORDS)
        self.spelled_missing += int(mask(is_missing).sum() - mask(pc.equal(lowered, "")).sum())
        strings = pc.if_else(is_missing, None, strings)
        if kind is CellKind.DATE:
            return self.dates.seconds(strings)
        if kind is CellKind.BOOLEAN:
            return _parse_booleans(strings, lowered)
        if has_decimal_comma:
            strings = self._with_decimal_points(strings)
        strings = pc.replace_substring(strings, "−", "-")  # The typographic minus.
        strings = pc.replace_substring_regex(strings, r"^\+", "")
        return self._cast_numbers(strings, as_floats)

    def _with_decimal_points(self, strings: pa.Array) -> pa.Array:
        self.has_decimal_commas |= bool(pc.any(pc.match_substring(strings, ",")).as_py())
        problem = "{} has a point, in a file with decimal commas. Remove thousands separators."
        refuse(strings, mask(pc.match_substring_regex(strings, _THOUSANDS_POINT)), problem)
        return pc.replace_substring_regex(strings, r"^([-+]?\d*),(\d+([eE].*)?)$", r"\1.\2")

    def _cast_numbers(self, strings: pa.Array, as_floats: bool) -> pa.Array:
        """Returns int64 if every cell is an integer, and otherwise float64."""
        # Failing to cast is slow, so a few cells are looked at before all are tried as integers.
        if as_floats or any(cell and "." in cell for cell in strings[:4].to_pylist()):
            return _values.cast(strings, pa.float64(), _NOT_A_NUMBER, NotNumeric)
        try:
            strings[:16].cast(pa.int64())
            integers = strings.cast(pa.int64())
        except pa.ArrowInvalid:
            floats = _values.cast(strings, pa.float64(), _NOT_A_NUMBER, NotNumeric)
            integer_count = mask(pc.match_substring_regex(strings, r"^-?\d+$")).sum()
            if integer_count == len(strings) - strings.null_count:  # So one is too large.
                _values.cast(strings, pa.int64(), TOO_LARGE_FOR_INT64, NotNumeric)
            return floats
        if not self._is_numeric:
            is_padded = mask(pc.starts_with(strings, "0")) & (_byte_lengths(strings) > 1)
            refuse(strings, is_padded, "{} would lose its leading zero.", NotNumeric)
        return integers


def sample_of(strings: pa.Array) -> list[str]:
    """Returns the first cells that are not null."""
    if strings.null_count:
        strings = strings.drop_null()
    if len(strings) > _SAMPLE_CELLS:
        strings = strings[:_SAMPLE_CELLS]
    return strings.to_numpy(zero_copy_only=False).tolist()


def are_plain_numbers(sample: list[str]) -> bool:
    """Tells in one pass whether all cells are numbers as a program writes them."""
    return bool(_LINES_OF_PLAIN_NUMBERS.fullmatch("\n".join([*sample, ""])))


def look_like_lists(sample: list[str], expects_lists: bool | None) -> bool:
    """Tells whether cells are lists. `expects_lists` is None unless a config has a say in that."""
    filled = [cell for cell in sample if cell]  # Arrow's CSV reader gives "" for a gap.
    if expects_lists is None and are_postgres_arrays(filled):
        return True

    def is_list(cell: str) -> bool:
        if _LIST_LIKE.search(cell):
            return True
        return (
            is_sparse_vector(cell)
            if expects_lists is None
            else expects_lists and is_written_list(cell)
        )

    return bool(filled) and all(map(is_list, filled))


def parse_together(columns: Sequence[pa.Array]) -> list[pa.Array]:
    """Returns short columns of strings as numbers where all their cells are plain numbers.

    They are parsed as one array, since a call to Arrow for each column is slow.
    """
    cells = pa.concat_arrays(columns)
    row_count = len(columns[0])
    parsed = list(columns)
    # Integers come last, to replace the floats of a column that can be both.
    for pattern, kind in ((_PLAIN_NUMBER, pa.float64()), (_PLAIN_INTEGER, pa.int64())):
        cell_fits = pc.match_substring_regex(cells, f"^{pattern}$")
        numbers = pc.if_else(cell_fits, cells, None).cast(kind)
        column_fits = mask(cell_fits.fill_null(True)).reshape(-1, row_count).all(axis=1)
        for index in np.flatnonzero(column_fits).tolist():
            parsed[index] = numbers.slice(index * row_count, row_count)
    return parsed


def _hold_dates(array: pa.Array) -> bool:
    """Tells whether typed strings are dates, as they are in a frame that was read from CSV."""
    if array.type not in (pa.string(), pa.large_string()):
        return False
    cells = [cell.strip().lower() for cell in sample_of(array)]
    return are_dates([cell for cell in cells if cell not in _MISSING_SPELLINGS])


def _as_strings(array: pa.Array) -> pa.Array:
    return _values.cast(array, pa.string(), "the bytes are not a number.")


def _share(sample: list[str], pattern: str) -> float:
    """Returns the share of the cells in which the pattern is found."""
    search = re.compile(pattern).search
    return sum(1 for cell in sample if search(cell)) / len(sample)


def _look_like_quantities(sample: list[str]) -> bool:
    """Tells numbers from ids and versions, which are written with digits too."""
    return (
        _share(sample, _NUMBER_LIKE) >= 0.5
        and _share(sample, _ID_LIKE) == 0
        and _share(sample, _VERSION_LIKE) < 0.1
    )


def _parse_booleans(strings: pa.Array, lowered: pa.Array) -> pa.Array:
    strings = pc.if_else(pc.is_in(lowered, pa.array(_TRUE)), "1", strings)
    strings = pc.if_else(pc.is_in(lowered, pa.array(_FALSE)), "0", strings)
    return _values.cast(strings, pa.int64(), "{} is neither true nor false.", NotNumeric)


def _byte_lengths(strings: pa.Array) -> np.ndarray:
    _, offsets, _ = strings.buffers()
    return np.diff(np.frombuffer(offsets, np.int32)[strings.offset :][: len(strings) + 1])
