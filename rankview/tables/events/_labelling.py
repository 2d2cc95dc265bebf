"""What the matching of all events means for the main table's rows, and what the user is told."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from rankview.console import log, named
from rankview.errors import DataError, first_few, plural
from rankview.features import first_present
from rankview.tables import _values
from rankview.tables.events._event_reader import TIME_NAMES, EventFiles
from rankview.tables.events._main_table import KeptRows, MainTableReader, action_column
from rankview.tables.events._matcher import LABEL, STANDING, Found, Matches, Standing, results_of
from rankview.tables.events._ubi_log import UbiFile
from rankview.tables.formats._source import RISE_TIMES, RISES, Rows, Source

# If fewer of the documents with an action have a row of being shown too, the table has one row for
# each document, with the last thing that happened to it.
_LEAST_SHARE_ALSO_SHOWN = 0.2


class Labelling(NamedTuple):
    """How each row gets its label.

    Attributes:
      needs_showing: Whether a document counts only if it has a row of being shown.
      unread_columns: Those of event rows that tell what happened after the showing.
    """

    label: str
    needs_showing: bool
    has_fractions: bool
    with_rises: bool
    unread_columns: list[str]

    def batches_of(self, rows: KeptRows, found: Found) -> Iterator[Rows]:
        lowest_kept = Standing.SHOWN if self.needs_showing else Standing.ONLY_EVENT
        for batch in rows.batches:
            columns, (positions,) = rows.spill.get(batch.spilled)
            results = results_of(found, batch.first_row, batch.first_row + len(positions))
            labels = results[LABEL] if self.has_fractions else results[LABEL].cast(pa.int64())
            added = {self.label: labels}
            if self.with_rises:
                added |= {name: results[name] for name in (RISE_TIMES, RISES)}
            table = pa.table([*columns.values(), *added.values()], [*batch.names, *added])
            is_kept = results[STANDING].to_numpy() <= lowest_kept
            yield Rows(table.filter(pa.array(is_kept)), positions[is_kept])


def labelling_of(
    reader: MainTableReader, sources: Sequence[Source], matches: Matches, files: EventFiles | None
) -> Labelling:
    """Notes the events that gave no label. Raises if none gave one."""
    name = first_few((source.name for source in sources), 2)
    with_actions = matches.also_shown + matches.never_shown
    needs_showing = matches.also_shown >= _LEAST_SHARE_ALSO_SHOWN * with_actions
    if any(isinstance(source, UbiFile) for source in sources):  # It has a row for each event.
        needs_showing = min(reader.lowest_ranks.values(), default=0) == 0
    if files:
        _note_event_files(files, matches, name)
    _note_event_rows(reader, matches, needs_showing, name)
    unread = _find_unread_columns(reader, sources, name)
    with_rises = reader.options.counts_history
    return Labelling(reader.label, needs_showing, matches.has_fractions, with_rises, unread)


def _note_event_rows(
    reader: MainTableReader, matches: Matches, needs_showing: bool, name: str
) -> None:
    never_shown = matches.events_never_shown if needs_showing else 0
    unmatched = reader.without_ids + never_shown
    has_label = matches.events > matches.unmatched + never_shown
    reader.events.actions.note_unknown(name)
    has_losses = unmatched or reader.events.actions.has_unknown
    if has_losses and not has_label and not reader.options.is_scoring:
        raise DataError(
            f"{name}: no event gives a label to a document that was shown, so every "
            "label would be 0. Check that the events have the ids of their search and their "
            f"document, and that {named('grades')} names their actions."
        )
    if unmatched:
        events = plural(unmatched, "event")
        log.warning("%s: left out %s matching nothing that was shown.", name, events)


def _note_event_files(files: EventFiles, matches: Matches, name: str) -> None:
    files.reader.actions.note_unknown(files.name)
    example = _values.shown(matches.unmatched_example)
    if not matches.events:
        raise DataError(
            f"{files.name}: no event has a grade, so every label would be 0. Check the file, "
            f"and that {named('grades')} names its actions."
        )
    if matches.unmatched == matches.events:
        raise DataError(
            f"{files.name}: no event matches a search and a document in {name}. One is "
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
            name,
            plural(matches.ambiguous, "event"),
        )


def _find_unread_columns(
    reader: MainTableReader, sources: Sequence[Source], main_name: str
) -> list[str]:
    if not reader.lowest_ranks:
        return []
    lowest = min(reader.lowest_ranks.values())
    options = reader.options
    asked_for = [*options.mentioned, *options.query_names]
    if options.config:
        asked_for += [feature.name for feature, _ in options.config.placed()]
    later = [
        name
        for name, rank in reader.lowest_ranks.items()
        if rank > lowest or first_present(TIME_NAMES, [name])
    ]
    asked_for += [
        name for source in sources if isinstance(source, UbiFile) for name in source.in_context
    ]
    later = [name for name in later if not first_present(asked_for, [name])]
    if later and not options.config:
        names = first_few(later)
        log.info("%s: left out, since they come after the showing: %s.", main_name, names)
    actions = filter(None, (action_column(source, options) for source in sources))
    as_spelled = [first_present([action], reader.lowest_ranks) for action in actions]
    return [*later, *filter(None, as_spelled)]
