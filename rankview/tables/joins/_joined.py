"""Adds the columns of the side tables, and the labels of `--judgments`, to the main table's rows.

The main table is read twice. The first time gives the ids that the side tables are filtered by.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from rankview.console import log, named
from rankview.errors import DataError
from rankview.features import first_present
from rankview.options import ColumnOptions
from rankview.records import OnRead
from rankview.tables.formats._source import BATCH_BYTES, Rows, Source, Wrapped
from rankview.tables.formats.libsvm._libsvm import LibSvm
from rankview.tables.joins._coverage import OnCoverage
from rankview.tables.joins._id_columns import (
    DOCUMENTS,
    QUERIES,
    Side,
    label_name,
    with_more_document_names,
)
from rankview.tables.joins._labels import UNRETRIEVED
from rankview.tables.joins._side_tables import SideTables
from rankview.tables.shapes._document_rows import document_rows


def with_side_tables(
    groups: Mapping[str, Sequence[Source]],
    options: ColumnOptions,
    stack: contextlib.ExitStack,
    on_coverage: OnCoverage | None = None,
) -> Mapping[str, Sequence[Source]]:
    """Returns each group's sources joined with any side tables. They last as long as `stack`.

    Each side table is read once for all groups.
    """
    if not (options.queries or options.documents or options.judgments or options.join):
        return groups
    all_sources = [source for sources in groups.values() for source in sources]
    side_tables = SideTables(all_sources, options, stack, on_coverage)
    return {
        group: [Joined(source, side_tables, options) for source in sources]
        for group, sources in groups.items()
    }


class Joined(Wrapped):
    """A main table with the side tables' columns after its own."""

    def __init__(self, main: Source, side_tables: SideTables, options: ColumnOptions) -> None:
        super().__init__(main)
        self._side_tables = side_tables
        self._options = options
        self._label = label_name(options)
        self._origins: dict[str, Source] = {}  # The side table of each added column.
        existing = first_present([self._label], side_tables.main_columns)
        if side_tables.judged and existing and isinstance(main, LibSvm):  # It cannot do without.
            log.warning("%s: the judgments take the place of its own labels.", self.name)
        elif side_tables.judged and existing:
            raise DataError(
                f"{self.name}: it has the labels {existing!r} already. Leave {named('judgments')} "
                "out, or remove that column."
            )
        self._declare_side_columns()
        if side_tables.judged and side_tables.judged.has_unretrieved:
            self.roles[UNRETRIEVED] = UNRETRIEVED
            self.in_context[UNRETRIEVED] = True

    def _declare_side_columns(self) -> None:
        for link in self._side_tables.links:
            for name, new_name in link.new_names.items():
                self._origins[new_name] = link.lookup.source
                if link.in_context is not None:
                    self.in_context[new_name] = link.in_context
                if role := link.lookup.source.roles.get(name):
                    self.roles[new_name] = role

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for rows in _gathered(document_rows(self._main, self._options, on_read)):
            self._follow_main_table()
            ids = self._side_tables.ids_of(self._main, rows)
            rows = rows._replace(table=self._with_judgments(rows.table, ids))
            yield from self._with_side_columns(rows, ids)

    def _follow_main_table(self) -> None:
        """Takes over what the main table tells only once it is read."""
        main = self._main
        self.has_own_lists = main.has_own_lists
        self.document_names = with_more_document_names(main)
        self.label_names = main.label_names
        self.graded_label = self._label if self._side_tables.judged else main.graded_label

    def _with_judgments(self, table: pa.Table, ids: dict[Side, pa.Array]) -> pa.Table:
        judged = self._side_tables.judged
        if judged is None:
            return table
        if own_label := first_present([self._label], table.column_names):
            table = table.drop([own_label])
        table = table.append_column(self._label, judged.labels_of(ids[QUERIES], ids[DOCUMENTS]))
        if judged.has_unretrieved:
            table = table.append_column(UNRETRIEVED, judged.unretrieved_of(ids[QUERIES]))
        return table

    def _with_side_columns(self, rows: Rows, ids: dict[Side, pa.Array]) -> Iterator[Rows]:
        """Yields the batch in parts, so that the added cells stay within the size of a batch."""
        links = self._side_tables.links
        rows_by_link = self._side_tables.side_rows(self._main, rows, ids)
        row_count = len(rows.positions)
        if rows.cells is None:
            added_row_bytes = sum(link.lookup.row_bytes for link in links)
            rows_at_once = int(BATCH_BYTES / (1 + added_row_bytes)) + 1
        else:
            rows_at_once = row_count  # The cells are numbered by the rows of the whole batch.
        for start in range(0, row_count, rows_at_once):
            end = start + rows_at_once
            table = rows.table.slice(start, rows_at_once)
            for link, side_rows in zip(links, rows_by_link):
                for name, column in link.lookup.take(side_rows[start:end]).items():
                    table = table.append_column(link.new_names[name], column)
            yield Rows(table, rows.positions[start:end], rows.cells)

    def origin_of(self, column: str) -> Source:
        return self._origins.get(column) or self._main.origin_of(column)

    def error(self, position: int, column: str | None, problem: str) -> DataError:
        if column is None or column not in self._origins:
            return self._main.error(position, column, problem)
        return DataError(
            f"{self._origins[column].name}, column {column!r}, "
            f"for the id in {self.name}, {self.locate(int(position))}: {problem}"
        )


def _gathered(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Puts small batches together, since Arrow hashes a side table's ids in each call."""
    waiting: list[Rows] = []
    for rows in batches:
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
