"""Adds the columns of `--queries`, `--documents` and `--judgments` to the main table's rows.

The main table is read twice. The first time gives the ids that the side tables are filtered by.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import first_present, folded, unused_name
from rankview.records import OnRead
from rankview.tables.formats._source import BATCH_BYTES, Rows, Source
from rankview.tables.joins._labels import UNRETRIEVED
from rankview.tables.joins._pairs import SIDE_DOCUMENT_NAMES
from rankview.tables.joins._side_tables import ANY_ID, DOCUMENTS, QUERIES, Side, SideTables


def with_side_tables(
    groups: Mapping[str, Sequence[Source]], options: ColumnOptions, stack: contextlib.ExitStack
) -> Mapping[str, Sequence[Source]]:
    """Returns each group's sources joined with any side tables. They last as long as `stack`.

    Each side table is read once for all groups.
    """
    if not options.side_tables:
        return groups
    all_sources = [source for sources in groups.values() for source in sources]
    side_tables = SideTables(all_sources, options, stack)
    return {
        group: [Joined(source, side_tables, options) for source in sources]
        for group, sources in groups.items()
    }


class Joined(Source):
    """A main table with the side tables' columns after its own."""

    def __init__(self, main: Source, side_tables: SideTables, options: ColumnOptions) -> None:
        # It says of itself all that the main table says. The dicts are shared, not copied, so
        # what the main table learns while it is read shows here too.
        for attribute in Source.__annotations__:
            setattr(self, attribute, getattr(main, attribute))
        self.document_names = (*main.document_names, *SIDE_DOCUMENT_NAMES, *ANY_ID)
        self._main = main
        self._side_tables = side_tables
        self._label = _label_name(options)
        self._new_names: dict[tuple[Side, str], str] = {}  # For each column of a side table.
        self._origins: dict[str, Source] = {}  # The side table of each of those new names.
        self._declare_label()
        self._declare_side_columns()
        if side_tables.judged and side_tables.judged.has_unretrieved:
            self.roles[UNRETRIEVED] = UNRETRIEVED
            self.in_context[UNRETRIEVED] = True

    def _declare_label(self) -> None:
        if not self._side_tables.judged:
            return
        if existing := first_present([self._label], self._side_tables.main_columns):
            raise DataError(
                f"{self.name}: it has the labels {existing!r} already. "
                "Leave --judgments out, or remove that column."
            )
        self.graded_label = self._label

    def _declare_side_columns(self) -> None:
        """Gives each column of a side table a name that is free, its place, and its role."""
        main_columns = self._side_tables.main_columns
        taken = {folded(name) for name in main_columns}
        for side, lookup in self._side_tables.lookups.items():
            for name in lookup.names:
                new_name = "query" if side is QUERIES and name == "text" else name
                if folded(new_name) in taken:
                    new_name = unused_name(f"{side.noun}_{name}", main_columns)
                taken.add(folded(new_name))
                self._new_names[side, name] = new_name
                self._origins[new_name] = lookup.source
                self.in_context[new_name] = side is QUERIES
                if role := lookup.source.roles.get(name):
                    self.roles[new_name] = role

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for rows in _gathered(self._main.batches(on_read)):
            self.has_own_lists = self._main.has_own_lists  # JSON tells this only once it is read.
            ids = self._side_tables.ids_of(self._main, rows)
            rows = rows._replace(table=self._with_judgments(rows.table, ids))
            yield from self._with_side_columns(rows, ids)

    def _with_judgments(self, table: pa.Table, ids: dict[Side, pa.Array]) -> pa.Table:
        judged = self._side_tables.judged
        if judged is None:
            return table
        table = table.append_column(self._label, judged.labels_of(ids[QUERIES], ids[DOCUMENTS]))
        if judged.has_unretrieved:
            table = table.append_column(UNRETRIEVED, judged.unretrieved_of(ids[QUERIES]))
        return table

    def _with_side_columns(self, rows: Rows, ids: dict[Side, pa.Array]) -> Iterator[Rows]:
        """Yields the batch in parts, so that the added cells stay within the size of a batch."""
        lookups = self._side_tables.lookups
        side_rows = {side: lookup.find(ids[side]) for side, lookup in lookups.items()}
        row_count = len(rows.positions)
        if rows.cells is None:
            added_row_bytes = sum(lookup.row_bytes for lookup in lookups.values())
            rows_at_once = int(BATCH_BYTES / (1 + added_row_bytes)) + 1
        else:
            rows_at_once = row_count  # The cells are numbered by the rows of the whole batch.
        for start in range(0, row_count, rows_at_once):
            end = start + rows_at_once
            table = rows.table.slice(start, rows_at_once)
            for side, lookup in lookups.items():
                for name, column in lookup.take(side_rows[side][start:end]).items():
                    table = table.append_column(self._new_names[side, name], column)
            yield Rows(table, rows.positions[start:end], rows.cells)

    def count_rows(self) -> int | None:
        return self._main.count_rows()

    def origin_of(self, column: str) -> Source:
        return self._origins.get(column, self._main)

    def locate(self, position: int) -> str:
        return self._main.locate(position)

    def locate_header(self) -> str:
        return self._main.locate_header()

    def error(self, position: int, column: str | None, problem: str) -> DataError:
        if column is None or column not in self._origins:
            return self._main.error(position, column, problem)
        return DataError(
            f"{self._origins[column].name}, column {column!r}, "
            f"for the id in {self.name}, {self.locate(int(position))}: {problem}"
        )


def _label_name(options: ColumnOptions) -> str:
    if options.label:
        return options.label
    if options.config and options.config.label:
        return options.config.label.name
    return "label"


def _gathered(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Puts small batches together, since Arrow hashes a side table's ids in each call."""
    waiting: list[Rows] = []
    for rows in batches:
        if not len(rows.positions):
            continue
        if waiting and not _can_follow(waiting, rows):
            yield _concatenate(waiting)
            waiting = []
        waiting.append(rows)
    if waiting:
        yield _concatenate(waiting)


def _can_follow(waiting: list[Rows], rows: Rows) -> bool:
    first = waiting[0]
    if rows.cells is not None or first.cells is not None:
        return False
    if rows.table.schema != first.table.schema:
        return False
    return sum(batch.table.nbytes for batch in waiting) <= BATCH_BYTES // 2


def _concatenate(batches: list[Rows]) -> Rows:
    """Joins batches of one schema. A batch that has cells comes alone."""
    table = pa.concat_tables([batch.table for batch in batches])
    positions = np.concatenate([batch.positions for batch in batches])
    return Rows(table, positions, batches[0].cells)
