"""Reads the events of a batch: whom each is about, its grade and its time."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import log, named
from rankview.errors import DataError, first_few, plural
from rankview.features import (
    LEAST_SECONDS,
    MISSING_INTEGER,
    QUERY_NAMES,
    document_id_aliases,
    document_id_among,
    first_present,
    looks_like_time,
)
from rankview.options import ColumnOptions
from rankview.storage import find_inputs
from rankview.tables._ids import are_given
from rankview.tables._values import BadCell, flat, is_list, lengths, plain
from rankview.tables.columns._column_typer import ColumnTyper
from rankview.tables.columns._keys import check_amounts, whole_times
from rankview.tables.events._actions import ACTION_NAMES, Actions
from rankview.tables.events._searches import UbiSearches
from rankview.tables.formats._source import Rows, Source, TextSource
from rankview.tables.formats._sources import open_source
from rankview.tables.joins._rows import cells_in, keys_in, optional_ids_in, rows_of
from rankview.tables.shapes import _ubi
from rankview.tables.shapes._arrays import as_arrays, holds_arrays

TIME_NAMES = ("timestamp", "event_time", "event_timestamp", "time", "ts", "created_at", "date")
_SAMPLE_CELLS = 100
_SEARCH_ID_NAMES = (*QUERY_NAMES, "impression_id", "request_id")


class PairColumns(NamedTuple):
    """The columns that say which search and which document a row is about."""

    query_parts: Sequence[str]
    document: str

    def keys_in(self, source: Source, rows: Rows) -> tuple[pa.Array, np.ndarray]:
        return keys_in(source, rows, [*self.query_parts, self.document])


class Events(NamedTuple):
    keys: pa.Array
    grades: np.ndarray  # NaN for an unknown action.
    times: np.ndarray  # MISSING_INTEGER where it is not known, or not needed.


class EventReader:
    """Reads the grades and the times of one table's events."""

    def __init__(self, options: ColumnOptions, blank_is_shown: bool) -> None:
        self.actions = Actions(options, blank_is_shown)
        self._needs_times = options.counts_history
        time = options.config.with_role("time") if options.config else None
        own_name = options.time or (time.name if time else None)
        self._time_names = [_ubi.EVENT_TIME, *([own_name] if own_name else []), *TIME_NAMES]
        self._time_columns: dict[Source, str] = {}
        self._time_typer = ColumnTyper("int64", date_order=time.date_order if time else None)

    def decisions(self) -> dict[str, object]:
        return self._time_typer.decisions()

    def without_counts(self) -> "EventReader":
        reader = copy.copy(self)
        reader.actions = self.actions.without_counts()
        reader._time_columns = {}
        reader._time_typer = self._time_typer.without_counts()
        return reader

    def absorb(self, later: "EventReader") -> None:
        self.actions.absorb(later.actions)
        self._time_typer.absorb(later._time_typer)

    def grades_by_action(self, source: Source, rows: Rows, column: str) -> np.ndarray:
        try:
            return self.actions.grades_of(cells_in(rows, column))
        except BadCell as bad:
            raise source.error(rows.positions[bad.row], column, bad.problem) from None

    def times(self, source: Source, rows: Rows) -> np.ndarray:
        column = self._time_column(source, rows) if self._needs_times else None
        if not column:
            return np.full(len(rows.positions), MISSING_INTEGER)
        try:
            cells = whole_times(cells_in(rows, column))
            times = self._time_typer.convert(cells, source.origin_of(column))
            if is_list(times.type):
                raise BadCell(0, "the time is a list. Write one for each event.")
        except BadCell as bad:
            raise source.error(rows.positions[bad.row], column, bad.problem) from None
        return times.cast(pa.int64()).fill_null(MISSING_INTEGER).to_numpy()

    def _time_column(self, source: Source, rows: Rows) -> str | None:
        """Returns the column of a usual name, or else the first that holds dates."""
        if source not in self._time_columns:
            header = rows.table.column_names
            dated = (name for name in header if _holds_dates(rows, name))
            if column := first_present(self._time_names, header) or next(dated, None):
                self._time_columns[source] = column
        return self._time_columns.get(source)

    def note_if_undated(self, source: Source) -> None:
        if self._needs_times and source not in self._time_columns:
            log.warning(
                "%s: no column holds the events' time, so the history counts each on the day of "
                "its search. If some came days later, that flatters the model. Add a 'timestamp'.",
                source.name,
            )


def _holds_dates(rows: Rows, column: str) -> bool:
    typer = ColumnTyper(None)
    try:
        sample = typer.convert(cells_in(rows, column).drop_null()[:_SAMPLE_CELLS], TextSource(""))
    except (BadCell, pa.ArrowException):
        return typer.holds_dates  # Reading them all will name the fault.
    is_number = pa.types.is_integer(sample.type) or pa.types.is_floating(sample.type)
    if not is_number:
        return False
    if typer.holds_dates:
        return True
    return looks_like_time(column) and (pc.min(sample).as_py() or 0) >= LEAST_SECONDS


class EventFiles:
    """The tables of `--events`. Their other columns are never read."""

    def __init__(
        self, options: ColumnOptions, of_main: PairColumns, label: str, searches: UbiSearches | None
    ) -> None:
        self._searches = searches
        self._options = options
        self._of_main = of_main
        self._label = label
        self.reader = EventReader(options, blank_is_shown=False)
        self._query_names = [*of_main.query_parts, *_SEARCH_ID_NAMES]
        aliases = document_id_aliases(of_main.document)
        self._document_names = [*aliases, *(f"{name}s" for name in aliases), _ubi.OBJECT_ID]
        names = ",".join(dict.fromkeys(self._query_names))
        file_options = ColumnOptions(query=names, encoding=options.encoding)
        self.sources = [open_source(path, file_options) for path in find_inputs(options.events)]
        for source in self.sources:
            source.is_side_table = True
        self.name = first_few((source.name for source in self.sources), 2)

    def only(self, source: Source, reader: EventReader) -> "EventFiles":
        """Returns one of the files, for a worker that has its own reader."""
        files = copy.copy(self)
        files.sources = [source]
        files.reader = reader
        return files

    def batches(self) -> Iterator[Events]:
        for source in self.sources:
            header: dict[str, None] = {}
            without_document = 0
            for _, rows in rows_of([source], "Reading events"):
                if self._searches:
                    rows = self._searches.with_own_ids(rows, source)
                header |= dict.fromkeys(rows.table.column_names)
                if source.has_header:
                    self._require_columns(source, list(header))
                pair_columns = self._pair_columns(list(header))
                rows = _row_for_each_document(rows, pair_columns.document, source)
                keys, _ = pair_columns.keys_in(source, rows)
                has_document = are_given(optional_ids_in(source, rows, pair_columns.document))
                without_document += int((~has_document).sum())
                grades = self._grades(source, rows, list(header))
                grades = np.where(has_document, grades, np.nan)
                yield Events(keys, grades, self.reader.times(source, rows))
            if without_document:
                count = plural(without_document, "event")
                log.info("%s: left out %s about no document.", source.name, count)
            if header:
                self._require_columns(source, list(header))
                self.reader.note_if_undated(source)

    def _pair_columns(self, header: list[str]) -> PairColumns:
        """A column that the header lacks gets the name that it has in the main table."""
        query_parts = self._of_main.query_parts
        if len(query_parts) == 1:
            query_parts = [first_present(self._query_names, header) or query_parts[0]]
        document = document_id_among(self._document_names, header) or self._of_main.document
        return PairColumns(query_parts, document)

    def _action_column(self, header: list[str]) -> str | None:
        if self._options.action:
            return self._options.action
        return first_present(ACTION_NAMES, header)

    def _grades(self, source: Source, rows: Rows, header: list[str]) -> np.ndarray:
        action = self._action_column(header)
        label = first_present([self._label], header)
        # Beside an action, a column that is merely called "label" is a caption.
        is_caption = action and self._label == "label"
        if label and not self._options.action and not is_caption:
            if self.reader.actions.has_grades:
                return self.reader.grades_by_action(source, rows, label)
            return _written_grades(source, rows, label)
        if action:
            return self.reader.grades_by_action(source, rows, action)
        return np.ones(len(rows.positions))

    def _require_columns(self, source: Source, header: list[str]) -> None:
        columns = self._pair_columns(header)
        remedies = dict.fromkeys(
            [*columns.query_parts, columns.document], "Name it as in the main table."
        )
        has_label = first_present([self._label], header)
        if self._options.action:
            remedies[self._options.action] = f"Correct {named('action')}."
        elif self.reader.actions.has_grades and not has_label:
            action = self._action_column(header) or "action"
            remedies[action] = f"Name the column that the grades are for with {named('action')}."
        for name, remedy in remedies.items():
            if not first_present([name], header):
                raise DataError(
                    f"{source.locate_header()}: the events have no column {name!r}. {remedy} "
                    f"The columns are: {first_few(header)}."
                )


def _row_for_each_document(rows: Rows, column: str, source: Source) -> Rows:
    """Repeats an event for each document in its array, as for a purchase of several."""
    cells = plain(cells_in(rows, column))
    name = first_present([column], rows.table.column_names)
    if name is None or not holds_arrays(cells):
        return rows
    try:
        arrays = as_arrays(name, cells, source)
    except BadCell as bad:
        raise source.error(rows.positions[bad.row], name, bad.problem) from None
    events = np.repeat(np.arange(len(arrays)), lengths(arrays))
    table = rows.table.drop([name]).take(events).append_column(name, flat(arrays))
    return Rows(table, rows.positions[events])


def _written_grades(source: Source, rows: Rows, column: str) -> np.ndarray:
    """Returns a column that holds each event's own grade, such as a rating."""
    try:
        grades = ColumnTyper("float32").convert(cells_in(rows, column), source)
        check_amounts(grades, "label")
    except BadCell as bad:
        raise source.error(rows.positions[bad.row], column, bad.problem) from None
    return grades.cast(pa.float64()).fill_null(0).to_numpy()
