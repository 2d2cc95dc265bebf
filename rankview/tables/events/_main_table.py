"""Reads the main table into a spill, and hands on its keys and any events among its rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from rankview.console import named
from rankview.errors import DataError
from rankview.features import first_present
from rankview.options import ColumnOptions
from rankview.tables import _values
from rankview.tables._spill import AnySpill, Spilled
from rankview.tables.columns._headers import require_columns
from rankview.tables.events._event_reader import EventFiles, EventReader, Events, PairColumns
from rankview.tables.events._matcher import NOT_AN_EVENT
from rankview.tables.events._ubi_log import UbiFile
from rankview.tables.formats._source import Rows, Source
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


def action_column(source: Source, options: ColumnOptions) -> str | None:
    """Returns the column of a main table whose rows are events."""
    if options.action and not options.events:
        return options.action
    return _ubi.ACTION if _ubi.are_ubi_events(source, label_name(options)) else None


class _Batch(NamedTuple):
    spilled: Spilled
    names: list[str]
    first_row: int


class KeptRows(NamedTuple):
    """One source's rows, until their labels are known."""

    source: Source
    action: str | None
    spill: AnySpill
    batches: list[_Batch]


class Pairs(Protocol):
    """Takes the keys of the rows, which it numbers, and the events. `Matcher` is one."""

    row_count: int

    def add_rows(self, keys: pa.Array, ranks: np.ndarray) -> None: ...

    def add_events(self, events: Events) -> None: ...


class MainTableReader:
    """Reads any number of sources, and keeps what it learns of them."""

    def __init__(self, options: ColumnOptions) -> None:
        self.options = options
        self.label = label_name(options)
        self.events = EventReader(options, blank_is_shown=True)
        self.row_count = 0
        self.without_ids = 0
        self.lowest_ranks: dict[str, float] = {}  # Of the event rows that fill each column.
        self._pair_columns: PairColumns | None = None

    def read(self, sources: Sequence[Source], spill: AnySpill, pairs: Pairs) -> list[KeptRows]:
        kept = {
            source: KeptRows(source, action_column(source, self.options), spill, [])
            for source in sources
        }
        headers: dict[Source, dict[str, None]] = {source: {} for source in sources}
        for source, rows in rows_of(sources, "Reading", self.options):
            self._add(kept[source], rows, headers[source], pairs)
        for source, header in headers.items():
            action = kept[source].action
            if header and action and not self.options.is_scoring:
                require_columns(source, [first_present([action], header) or action], list(header))
        return list(kept.values())

    def event_files(self, sources: Sequence[Source]) -> EventFiles | None:
        """Opens the tables of `--events`, once these sources of the main table have been read."""
        if not self.options.events or not self._pair_columns:
            return None
        searches = (source.searches for source in sources if isinstance(source, UbiFile))
        return EventFiles(self.options, self._pair_columns, self.label, next(searches, None))

    def decisions(self) -> dict[str, object]:
        return self.events.decisions()

    def without_counts(self) -> "MainTableReader":
        reader = MainTableReader(self.options)
        reader.events = self.events.without_counts()
        return reader

    def absorb(self, later: "MainTableReader") -> None:
        self.events.absorb(later.events)
        self.row_count += later.row_count
        self.without_ids += later.without_ids
        for name, rank in later.lowest_ranks.items():
            self.lowest_ranks[name] = min(rank, self.lowest_ranks.get(name, rank))
        self._pair_columns = later._pair_columns or self._pair_columns

    def _add(self, kept: KeptRows, rows: Rows, header: dict[str, None], pairs: Pairs) -> None:
        source = kept.source
        action = kept.action
        header |= dict.fromkeys(rows.table.column_names)
        existing = first_present([self.label], header)
        if existing or rows.cells is not None:
            option = named("events") if self.options.events else named("action")
            raise DataError(
                f"{source.name}: it has the labels {existing or self.label!r} already. "
                f"Leave {option} out, or remove that column."
            )
        pair_columns = self._find_pair_columns(source, action, list(header))
        keys, has_ids = pair_columns.keys_in(source, rows)
        if action:
            self.without_ids += int((~has_ids).sum())
            rows = Rows(rows.table.filter(pa.array(has_ids)), rows.positions[has_ids])
            keys = keys.filter(pa.array(has_ids))
            if not len(keys):
                return
            ranks = self._add_event_rows(source, rows, keys, action, pairs)
            if _ubi.EVENT_TIME in rows.table.column_names:
                rows = rows._replace(table=rows.table.drop([_ubi.EVENT_TIME]))
                del self.lowest_ranks[_ubi.EVENT_TIME]
        else:
            if not has_ids.all():
                for column in (*pair_columns.query_parts, pair_columns.document):
                    ids_in(source, rows, column)  # It names the row.
            ranks = np.full(len(keys), NOT_AN_EVENT)

        arrays = [column.combine_chunks() for column in rows.table.columns]
        numbered = {str(index): array for index, array in enumerate(arrays)}
        spilled = kept.spill.put(numbered, rows.positions)
        batch = _Batch(spilled, rows.table.column_names, pairs.row_count)
        kept.batches.append(batch)
        pairs.add_rows(keys, ranks)
        self.row_count += len(keys)

    def _find_pair_columns(
        self, source: Source, action: str | None, header: list[str]
    ) -> PairColumns:
        options = self.options
        declared = options.config.query_id if options.config else None
        parts = options.query_parts or (declared.made_from if declared else None) or ()
        if not parts or not all(first_present([part], header) for part in parts):
            parts = [id_column(QUERIES, header, source, options)]
        # The first events of a UBI log may all be about no document.
        is_to_come = action == _ubi.ACTION and not source.has_header
        if is_to_come and not find_id_column(DOCUMENTS, header, source, options):
            return PairColumns(parts, _ubi.OBJECT_ID)
        self._pair_columns = PairColumns(parts, id_column(DOCUMENTS, header, source, options))
        return self._pair_columns

    def _add_event_rows(
        self, source: Source, rows: Rows, keys: pa.Array, action: str, pairs: Pairs
    ) -> np.ndarray:
        """Takes the rows as events, and returns the rank of each."""
        grades = self.events.grades_by_action(source, rows, action)
        times = self.events.times(source, rows)
        is_rise = grades > 0
        pairs.add_events(Events(keys.filter(pa.array(is_rise)), grades[is_rise], times[is_rise]))
        ranks = np.nan_to_num(grades, nan=_UNKNOWN_RANK)
        for name, column in zip(rows.table.column_names, rows.table.columns):
            is_filled = _values.mask(column.combine_chunks().is_valid())
            lowest = self.lowest_ranks.get(name, math.inf)
            self.lowest_ranks[name] = ranks[is_filled].min(initial=lowest)
        return ranks
