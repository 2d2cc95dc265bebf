"""Reads the main table into a temporary file, matches it with the events, and plays it back."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.console import log, named
from rankview.errors import DataError, first_few, plural
from rankview.features import first_present
from rankview.options import ColumnOptions
from rankview.tables import _values
from rankview.tables._spill import Spill, Spilled
from rankview.tables.columns._headers import require_columns
from rankview.tables.events._event_reader import (
    TIME_NAMES,
    EventFiles,
    EventReader,
    Events,
    PairColumns,
)
from rankview.tables.events._matcher import LABEL, NOT_AN_EVENT, STANDING, Matcher, Standing
from rankview.tables.events._ubi_log import UbiFile
from rankview.tables.formats._source import RISE_TIMES, RISES, Rows, Source
from rankview.tables.joins._id_columns import (
    DOCUMENTS,
    QUERIES,
    find_id_column,
    id_column,
    label_name,
)
from rankview.tables.joins._rows import ids_in, rows_of
from rankview.tables.shapes import _ubi

_UNKNOWN_RANK = 1e-30  # Above being shown, and below any action that has a grade.
# If fewer of the documents with an action have a row of being shown too, the table has one row for
# each document, with the last thing that happened to it.
_LEAST_SHARE_ALSO_SHOWN = 0.2


def action_column(source: Source, options: ColumnOptions) -> str | None:
    """Returns the column of a main table whose rows are events."""
    if options.action and not options.events:
        return options.action
    return _ubi.ACTION if _ubi.are_ubi_events(source, label_name(options)) else None


class _Batch(NamedTuple):
    spilled: Spilled
    names: list[str]
    first_row: int


class MainTable:
    """All rows of some sources, read and matched with their events."""

    def __init__(
        self, sources: Sequence[Source], options: ColumnOptions, stack: contextlib.ExitStack
    ) -> None:
        self.label = label_name(options)
        self._options = options
        self._name = first_few((source.name for source in sources), 2)
        self._spill = Spill.within(stack)
        self._matcher = Matcher(stack)
        self._reader = EventReader(options, blank_is_shown=True)
        self._actions = {source: action_column(source, options) for source in sources}
        self._batches: dict[Source, list[_Batch]] = {source: [] for source in sources}
        self._headers: dict[Source, dict[str, None]] = {source: {} for source in sources}
        self._lowest_ranks: dict[str, float] = {}  # Of the event rows that fill each column.
        self._without_ids = 0
        self._pair_columns: PairColumns | None = None

        for source, rows in rows_of(sources, "CellKind", options):
            self._add(source, rows)
        self._check_headers()
        files = self._read_event_files()
        self._matcher.match()

        matches = self._matcher.matches
        with_actions = matches.also_shown + matches.never_shown
        self._needs_showing = matches.also_shown >= _LEAST_SHARE_ALSO_SHOWN * with_actions
        if any(isinstance(source, UbiFile) for source in sources):  # It has a row for each event.
            self._needs_showing = min(self._lowest_ranks.values(), default=0) == 0
        if files:
            self._note_event_files(files)
        self._note_event_rows()
        self.unread_columns = self._find_unread_columns()

    def batches_of(self, source: Source) -> Iterator[Rows]:
        matches = self._matcher.matches
        lowest_kept = Standing.SHOWN if self._needs_showing else Standing.ONLY_EVENT
        for batch in self._batches[source]:
            columns, (positions,) = self._spill.get(batch.spilled)
            results = self._matcher.results(batch.first_row, batch.first_row + len(positions))
            labels = results[LABEL] if matches.has_fractions else results[LABEL].cast(pa.int64())
            added = {self.label: labels}
            if self._options.counts_history:
                added |= {name: results[name] for name in (RISE_TIMES, RISES)}
            table = pa.table([*columns.values(), *added.values()], [*batch.names, *added])
            is_kept = results[STANDING].to_numpy() <= lowest_kept
            yield Rows(table.filter(pa.array(is_kept)), positions[is_kept])

    def _add(self, source: Source, rows: Rows) -> None:
        header = self._headers[source]
        header |= dict.fromkeys(rows.table.column_names)
        existing = first_present([self.label], header)
        if existing or rows.cells is not None:
            option = named("events") if self._options.events else named("action")
            raise DataError(
                f"{source.name}: it has the labels {existing or self.label!r} already. "
                f"Leave {option} out, or remove that column."
            )
        pair_columns = self._find_pair_columns(source, list(header))
        keys, has_ids = pair_columns.keys_in(source, rows)
        action = self._actions[source]
        if action:
            self._without_ids += int((~has_ids).sum())
            rows = Rows(rows.table.filter(pa.array(has_ids)), rows.positions[has_ids])
            keys = keys.filter(pa.array(has_ids))
            if not len(keys):
                return
            ranks = self._add_event_rows(source, rows, keys, action)
            if _ubi.EVENT_TIME in rows.table.column_names:
                rows = rows._replace(table=rows.table.drop([_ubi.EVENT_TIME]))
                del self._lowest_ranks[_ubi.EVENT_TIME]
        else:
            if not has_ids.all():
                for column in (*pair_columns.query_parts, pair_columns.document):
                    ids_in(source, rows, column)  # It names the row.
            ranks = np.full(len(keys), NOT_AN_EVENT)

        arrays = [column.combine_chunks() for column in rows.table.columns]
        numbered = {str(index): array for index, array in enumerate(arrays)}
        spilled = self._spill.put(numbered, rows.positions)
        batch = _Batch(spilled, rows.table.column_names, self._matcher.row_count)
        self._batches[source].append(batch)
        self._matcher.add_rows(keys, ranks)

    def _find_pair_columns(self, source: Source, header: list[str]) -> PairColumns:
        options = self._options
        declared = options.config.query_id if options.config else None
        parts = options.query_parts or (declared.made_from if declared else None) or ()
        if not parts or not all(first_present([part], header) for part in parts):
            parts = [id_column(QUERIES, header, source, options)]
        # The first events of a UBI log may all be about no document.
        is_to_come = self._actions[source] == _ubi.ACTION and not source.has_header
        if is_to_come and not find_id_column(DOCUMENTS, header, source, options):
            return PairColumns(parts, _ubi.OBJECT_ID)
        self._pair_columns = PairColumns(parts, id_column(DOCUMENTS, header, source, options))
        return self._pair_columns

    def _add_event_rows(
        self, source: Source, rows: Rows, keys: pa.Array, action: str
    ) -> np.ndarray:
        """Takes the rows as events, and returns the rank of each."""
        grades = self._reader.grades_by_action(source, rows, action)
        times = self._reader.times(source, rows)
        is_rise = grades > 0
        self._matcher.add_events(
            Events(keys.filter(pa.array(is_rise)), grades[is_rise], times[is_rise])
        )
        ranks = np.nan_to_num(grades, nan=_UNKNOWN_RANK)
        for name, column in zip(rows.table.column_names, rows.table.columns):
            is_filled = _values.mask(column.combine_chunks().is_valid())
            lowest = self._lowest_ranks.get(name, math.inf)
            self._lowest_ranks[name] = ranks[is_filled].min(initial=lowest)
        return ranks

    def _check_headers(self) -> None:
        for source, header in self._headers.items():
            action = self._actions[source]
            if header and action and not self._options.is_scoring:
                require_columns(source, [first_present([action], header) or action], list(header))

    def _read_event_files(self) -> EventFiles | None:
        if not self._options.events or not self._pair_columns:
            return None
        searches = (source.searches for source in self._actions if isinstance(source, UbiFile))
        files = EventFiles(self._options, self._pair_columns, self.label, next(searches, None))
        for events in files.batches():
            self._matcher.add_events(events)
        return files

    def _note_event_rows(self) -> None:
        matches = self._matcher.matches
        never_shown = matches.events_never_shown if self._needs_showing else 0
        unmatched = self._without_ids + never_shown
        has_label = matches.events > matches.unmatched + never_shown
        self._reader.actions.note_unknown(self._name)
        has_losses = unmatched or self._reader.actions.has_unknown
        if has_losses and not has_label and not self._options.is_scoring:
            raise DataError(
                f"{self._name}: no event gives a label to a document that was shown, so every "
                "label would be 0. Check that the events have the ids of their search and their "
                f"document, and that {named('grades')} names their actions."
            )
        if unmatched:
            events = plural(unmatched, "event")
            log.warning("%s: left out %s matching nothing that was shown.", self._name, events)

    def _note_event_files(self, files: EventFiles) -> None:
        files.reader.actions.note_unknown(files.name)
        matches = self._matcher.matches
        example = _values.shown(matches.unmatched_example)
        if not matches.events:
            raise DataError(
                f"{files.name}: no event has a grade, so every label would be 0. Check the file, "
                f"and that {named('grades')} names its actions."
            )
        if matches.unmatched == matches.events:
            raise DataError(
                f"{files.name}: no event matches a search and a document in {self._name}. One is "
                f"about {example}. Check that both files spell the ids alike."
            )
        if matches.unmatched:
            log.warning(
                "%s: left out %s of %s matching nothing that was shown, such as %s.",
                files.name,
                f"{matches.unmatched:,}",
                plural(matches.events, "event"),
                example,
            )
        if matches.ambiguous:
            log.warning(
                "%s: several rows of %s have the ids of %s, and each gets the grade. If a query "
                f"recurs, name the id of a single search with {named('query')}.",
                files.name,
                self._name,
                plural(matches.ambiguous, "event"),
            )

    def _find_unread_columns(self) -> list[str]:
        """Returns the columns of event rows that tell what happened after the showing."""
        if not self._lowest_ranks:
            return []
        lowest = min(self._lowest_ranks.values())
        options = self._options
        asked_for = [*options.mentioned, *options.query_names]
        if options.config:
            asked_for += [feature.name for feature, _ in options.config.placed()]
        later = [
            name
            for name, rank in self._lowest_ranks.items()
            if rank > lowest or first_present(TIME_NAMES, [name])
        ]
        asked_for += [
            name
            for source in self._actions
            if isinstance(source, UbiFile)
            for name in source.in_context
        ]
        later = [name for name in later if not first_present(asked_for, [name])]
        if later and not options.config:
            names = first_few(later)
            log.info("%s: left out, since they come after the showing: %s.", self._name, names)
        actions = [
            first_present([action], self._lowest_ranks)
            for action in self._actions.values()
            if action
        ]
        return [*later, *filter(None, actions)]
