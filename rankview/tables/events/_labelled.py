"""Gives the main table a row for each document that was shown, with its label from the events."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence

from rankview import storage
from rankview.options import ColumnOptions
from rankview.records import OnRead
from rankview.tables._spill import Spill
from rankview.tables.events._labelling import Labelling, labelling_of
from rankview.tables.events._main_table import KeptRows, MainTableReader, action_column
from rankview.tables.events._matcher import Found, Matcher
from rankview.tables.events._ubi_log import as_ubi_log
from rankview.tables.formats._source import RISE_TIMES, RISES, Rows, Source, Wrapped
from rankview.tables.joins._id_columns import with_more_document_names


def with_event_labels(
    groups: Mapping[str, Sequence[Source]], options: ColumnOptions, stack: contextlib.ExitStack
) -> Mapping[str, Sequence[Source]]:
    """Returns each group's sources with the labels of any events. They last as long as `stack`."""
    groups = _with_ubi_logs(groups, options)
    sources = [source for group in groups.values() for source in group]
    if not has_events(sources, options):
        return groups
    labelled: dict[Source, Source] = {}
    for unit in units_of(groups, options):
        labelled |= zip(unit, _labelled(unit, options, stack))
    return {group: [labelled[source] for source in unit] for group, unit in groups.items()}


def units_of(
    groups: Mapping[str, Sequence[Source]], options: ColumnOptions
) -> list[Sequence[Source]]:
    """Returns the sources that are matched together.

    Event rows belong to their own group, whose query ids another may use again.
    """
    if options.events:
        return [[source for group in groups.values() for source in group]]
    return list(groups.values())


def _labelled(
    sources: Sequence[Source], options: ColumnOptions, stack: contextlib.ExitStack
) -> list[Source]:
    reader = MainTableReader(options)
    matcher = Matcher(stack)
    kept = reader.read(sources, Spill.within(stack), matcher)
    files = reader.event_files(sources)
    if files:
        for events in files.batches():
            matcher.add_events(events)
    matcher.match()
    labelling = labelling_of(reader, sources, matcher.matches, files)
    return [LabelledTable(rows, labelling, matcher.found) for rows in kept]


def _with_ubi_logs(
    groups: Mapping[str, Sequence[Source]], options: ColumnOptions
) -> Mapping[str, Sequence[Source]]:
    wrapped: dict[Source, Source] = {}
    for unit in units_of(groups, options):
        wrapped |= zip(unit, as_ubi_log(unit, options))
    return {group: [wrapped[source] for source in unit] for group, unit in groups.items()}


def has_events(sources: Sequence[Source], options: ColumnOptions) -> bool:
    return bool(options.events) or any(action_column(source, options) for source in sources)


class LabelledTable(Wrapped):
    """A main table with a row for each document, and its label."""

    def __init__(self, rows: KeptRows, labelling: Labelling, found: Found) -> None:
        super().__init__(rows.source)
        self.main = rows.source
        self._rows = rows
        self._labelling = labelling
        self._found = found
        self.graded_label = labelling.label
        self.document_names = with_more_document_names(rows.source)
        self.label_names = (labelling.label,)
        self.roles |= dict.fromkeys(labelling.unread_columns, "ignore")
        self.in_context |= {RISE_TIMES: False, RISES: False}

    def __sizeof__(self) -> int:
        return sys.getsizeof(self._rows.spill)  # Dask goes by this when it moves data to the disk.

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        yield from self._labelling.batches_of(self._rows, self._found)
        if self.is_file:
            on_read(storage.size(self.name))
