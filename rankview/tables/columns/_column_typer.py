"""Gives one column its type, batch by batch, and remembers what it has seen."""

import copy
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import BROUGHT_IDS, Feature
from rankview.tables import _values
from rankview.tables._values import BadCell, mask
from rankview.tables._written_lists import parse_lists
from rankview.tables.columns import _strings
from rankview.tables.columns._dates import to_seconds
from rankview.tables.columns._number_narrower import NumberNarrower
from rankview.tables.columns._strings import CellKind, StringParser
from rankview.tables.formats._source import Source, StringParsing

_DATE_UNIT = "whole seconds since 1970, UTC"
_BYTES_PER_VALUE = 4


class ColumnTyper:
    """Converts the batches of one column to int64, float32 or bytes, or to lists of them.

    `dtype` is the type that the column must have, or None to infer it. An inferred type can widen
    with each batch, so it is final only after the last. With `is_numeric`, strings are never taken
    for categories. With `expects_lists`, a string such as "[1, 2]" is a list in any format.
    With `takes_fractions`, a declared int64 becomes float32 once it meets a fraction.
    With `marks_empty_lists`, such a list holds one blank text, which tells it from a gap.
    """

    def __init__(
        self,
        dtype: str | None,
        is_numeric: bool = False,
        date_order: str | None = None,
        expects_lists: bool | None = None,
        takes_fractions: bool = False,
        marks_empty_lists: bool = False,
    ) -> None:
        self._marks_empty_lists = marks_empty_lists
        self._declared_dtype = dtype
        self._expects_lists = expects_lists
        self._is_numeric = is_numeric or dtype in ("int64", "float32")
        self.strings = StringParser(self._is_numeric, date_order)
        self.numbers = NumberNarrower(dtype, takes_fractions)
        # These two are settled by the first values.
        self._cell_kind = CellKind.TEXT if dtype == "string" else None
        self._strings_are_lists: bool | None = None
        self._reset_counts()

    def _reset_counts(self) -> None:
        self.is_list = False
        self.has_gaps = False
        self.present = 0  # Rows that have values.
        self.with_spaces = 0  # Values of text that hold a space.
        self.lengths: set[int] = set()  # Of the rows that have values.
        self.size = 0  # Of all values in bytes, roughly.
        self.undecided = 0  # Cells such as "none" that came before the type was known.
        self.time_unit: str | None = None  # What its seconds count, if it holds times.
        self.has_cut_fractions = False

    @classmethod
    def of_feature(cls, feature: Feature, takes_fractions: bool = False) -> "ColumnTyper":
        """Returns a typer that reads cells as they were read when the feature was declared."""
        is_bag = feature.role in ("categorical", "recent") and feature.length != 1
        # A frame that was read from a CSV file still has its lists as strings.
        expects_lists = is_bag or feature.dtype != "string"
        return cls(
            feature.dtype,
            date_order=feature.date_order,
            expects_lists=expects_lists,
            takes_fractions=takes_fractions,
            marks_empty_lists=feature == BROUGHT_IDS,
        )

    @property
    def dtype(self) -> str:
        """The declared type, or else the one that fits the batches so far."""
        if self._declared_dtype and not self.numbers.is_widened:
            return self._declared_dtype
        if self._cell_kind is CellKind.TEXT:
            return "string"
        return self.numbers.inferred_dtype

    @property
    def takes_numbers(self) -> bool:
        """Whether strings that are plain numbers may be parsed before they come here."""
        return self._cell_kind is None or self._cell_kind is CellKind.NUMBER

    @property
    def takes_floats(self) -> bool:
        """Whether a cell that is a plain number will be read as a float, whatever else comes."""
        return (
            self.numbers.is_surely_float
            and self._cell_kind is CellKind.NUMBER
            and self._strings_are_lists is False
        )

    @property
    def holds_dates(self) -> bool:
        return self.time_unit == _DATE_UNIT

    @property
    def is_rounded(self) -> bool:
        """Whether different values are stored as the same float32."""
        return self.numbers.merged is not None and self.dtype == "float32"

    def decisions(self) -> dict[str, object]:
        """Returns what the cells so far have settled about how later ones are read."""
        decisions = {
            "dtype": self._declared_dtype,
            "kind": self._cell_kind,
            "lists": self._strings_are_lists,
            "dates": self.strings.dates.formats,
        }
        return {name: value for name, value in decisions.items() if value is not None}

    def without_counts(self) -> "ColumnTyper":
        typer = copy.deepcopy(self)
        typer._reset_counts()
        typer.strings.spelled_missing = 0
        return typer

    def absorb(self, later: "ColumnTyper") -> None:
        """Adds what a typer with the same decisions has seen of later cells."""
        self._cell_kind = self._cell_kind or later._cell_kind
        if self._strings_are_lists is None:
            self._strings_are_lists = later._strings_are_lists
        self.strings.absorb(later.strings)
        self.numbers.absorb(later.numbers)
        self.is_list |= later.is_list
        self.has_gaps |= later.has_gaps
        self.with_spaces += later.with_spaces
        self.size += later.size
        self.undecided += later.undecided
        self.time_unit = later.time_unit or self.time_unit
        self.has_cut_fractions |= later.has_cut_fractions
        self._count_rows(later.present, later.lengths or [1])

    def convert(self, array: pa.Array, source: Source) -> pa.Array:
        """Returns one batch as int64, float32 or bytes, or lists of them. Raises BadCell.

        A gap within a list stays null, since its mark depends on the column's final type.
        """
        is_unsettled = self._cell_kind is None and not self._is_numeric
        if is_unsettled and _values.is_category_of_numbers(array.type):
            self._cell_kind = CellKind.TEXT
        array = _values.plain(array)
        self.has_gaps |= array.null_count > 0
        if array.null_count == len(array):
            return pa.nulls(len(array))
        may_be_lists = self._expects_lists or source.string_parsing is StringParsing.ALL
        if may_be_lists and array.type in (pa.string(), pa.large_string()):
            if self._strings_are_lists is None:
                self._look_at_first_strings(array)
            if self._strings_are_lists:
                array = parse_lists(array)
        if _values.is_list(array.type):
            return self._convert_lists(array, source)
        return self._convert_scalars(array, source)

    def _look_at_first_strings(self, strings: pa.Array) -> None:
        sample = _strings.sample_of(strings)
        self._strings_are_lists = _strings.look_like_lists(sample, self._expects_lists)
        # The common case, without the many passes of `guess_kind`.
        if self._cell_kind is None and _strings.are_plain_numbers(sample):
            self._cell_kind = CellKind.NUMBER

    def _convert_scalars(self, array: pa.Array, source: Source) -> pa.Array:
        if self._cell_kind is None and _values.is_text(array.type):
            self._cell_kind = self.strings.guess_kind(array, source)
            if self._cell_kind is None and not self._is_numeric:
                # It stays text for now. Later rows tell whether "none" is a word or a gap.
                self.undecided += len(array) - array.null_count
                return _values.to_text(array)
        values = self._convert_values(array, source)
        self._count(values, rows=len(values) - values.null_count, lengths=[1])
        return values

    def _convert_lists(self, array: pa.Array, source: Source) -> pa.Array:
        self.is_list = True
        if self._marks_empty_lists:
            array = _with_empty_lists_marked(array)
        counts = _values.lengths(array)
        values = _values.flat(array)
        try:
            if values.null_count < len(values):
                values = self._convert_values(values, source)
        except BadCell as bad:
            row = counts.cumsum().searchsorted(bad.row, "right")
            bad.row = int(row)
            raise
        filled_counts = counts[counts > 0]
        self._count(values, rows=len(filled_counts), lengths=np.unique(filled_counts).tolist())
        return _values.relist(counts, values) if len(values) else pa.nulls(len(array))

    def _convert_values(self, array: pa.Array, source: Source) -> pa.Array:
        """Converts single values: the cells of a column, or the items of its lists."""
        kind = array.type
        if pa.types.is_nested(kind):
            raise BadCell(mask(array.is_valid()).argmax(), "the value is nested. Flatten it.")
        is_text = _values.is_text(kind) or pa.types.is_fixed_size_binary(kind)
        if is_text and self._cell_kind is None:
            self._cell_kind = self.strings.guess_kind(array, source)
            if self._cell_kind is None and not self._is_numeric:
                self._cell_kind = CellKind.TEXT
        if self._cell_kind is CellKind.TEXT:
            return _values.to_text(array)

        if is_text:
            if self._cell_kind is CellKind.DATE:
                self.time_unit = _DATE_UNIT
            as_floats = self.numbers.is_surely_float
            return self.numbers.narrow(
                self.strings.parse(array, self._cell_kind, source, as_floats)
            )
        if pa.types.is_temporal(kind):
            array = self._convert_times(array)
        if self._cell_kind is None:
            self._cell_kind = CellKind.NUMBER
        return self.numbers.narrow(array)

    def _convert_times(self, array: pa.Array) -> pa.Array:
        """Returns Arrow's dates, times of day and durations as seconds."""
        seconds = to_seconds(array)
        if pa.types.is_duration(array.type):
            self.time_unit = "seconds"
        elif pa.types.is_time(array.type):
            self.time_unit = "seconds since midnight"
        else:
            self.time_unit = _DATE_UNIT
            self._cell_kind = CellKind.DATE
        if self._declared_dtype == "int64" and pa.types.is_floating(seconds.type):
            self.has_cut_fractions = True  # As version 0.1 did, whose configs declare them so.
            return pc.floor(seconds).cast(pa.int64())
        return seconds

    def _count(self, values: pa.Array, rows: int, lengths: list[int]) -> None:
        """Adds converted values to the statistics. They fill so many `rows`, of such `lengths`."""
        self._count_rows(rows, lengths)
        self.size += _BYTES_PER_VALUE * (len(values) - values.null_count)
        if _values.is_text(values.type):
            self.size += pc.sum(pc.binary_length(values)).as_py() or 0
            self.with_spaces += int(mask(pc.match_substring(values, " ")).sum())

    def _count_rows(self, rows: int, lengths: Iterable[int]) -> None:
        if self.undecided and self._cell_kind is CellKind.TEXT:  # They were words after all.
            rows += self.undecided
            self.undecided = 0
        self.present += rows
        if rows:
            self.lengths.update(lengths)


def absorb_typers(typers: dict[str, ColumnTyper], later: Mapping[str, ColumnTyper]) -> None:
    for name, typer in later.items():
        if name in typers:
            typers[name].absorb(typer)
        else:
            typers[name] = typer


def _with_empty_lists_marked(lists: pa.Array) -> pa.Array:
    counts = _values.lengths(lists)
    is_empty = (counts == 0) & mask(lists.is_valid())
    if not is_empty.any():
        return lists
    texts = _values.to_text(_values.flat(lists))
    rows = np.insert(np.arange(len(texts)), counts.cumsum()[is_empty], len(texts))
    with_blank = pa.concat_arrays([texts, pa.array([b""], texts.type)])
    return _values.relist(counts + is_empty, with_blank.take(rows))
