"""Matches events with what was shown across a cluster's workers. Only keys and labels travel."""

import contextlib
import functools
import itertools
import operator
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.cluster import Cluster, Task, read_in_order
from rankview.options import ColumnOptions
from rankview.tables._hashes import rough_hashes
from rankview.tables._spill import HeldSpill
from rankview.tables._values import Arrays, concatenated, parted, taken
from rankview.tables.events._event_reader import EventFiles, EventReader, Events
from rankview.tables.events._labelled import LabelledTable, has_events, units_of
from rankview.tables.events._labelling import Labelling, labelling_of
from rankview.tables.events._main_table import KeptRows, MainTableReader
from rankview.tables.events._matcher import FOUND_TABLES, Matcher, Matches
from rankview.tables.formats._source import Source

_FILE_SHIFT = 40  # A row's number begins with that of its file.
_ROWS_A_PARTITION = 2**22


class _Pairs:
    """Collects one file's keys, in place of a `Matcher`."""

    def __init__(self) -> None:
        self.row_count = 0
        self.tables: dict[str, list[Arrays]] = {"rows": [], "events": []}

    def __sizeof__(self) -> int:
        batches = itertools.chain(*self.tables.values())
        return sum(sys.getsizeof(cells) for batch in batches for cells in batch.values())

    def add_rows(self, keys: pa.Array, ranks: np.ndarray) -> None:
        numbers = np.arange(self.row_count, self.row_count + len(keys))
        self.tables["rows"].append(
            {"key": keys, "number": pa.array(numbers), "rank": pa.array(ranks)}
        )
        self.row_count += len(keys)

    def add_events(self, events: Events) -> None:
        keys, grades, times = events
        self.tables["events"].append(
            {"key": keys, "grade": pa.array(grades), "time": pa.array(times)}
        )


class _MainFile(NamedTuple):
    pairs: _Pairs
    rows: KeptRows


class _Piece(NamedTuple):
    file: int
    tables: dict[str, Arrays]


class _Matched(NamedTuple):
    matches: Matches
    by_file: dict[int, dict[str, Arrays]]  # What each of the `FOUND_TABLES` says of its rows.


def labelled_on_workers(
    cluster: Cluster, groups: Mapping[str, Sequence[Source]], options: ColumnOptions
) -> Mapping[str, Sequence[Source | Task]]:
    """Works like `with_event_labels`. If there are events, each source becomes a task."""
    if not has_events([source for group in groups.values() for source in group], options):
        return groups
    labelled: dict[Source, Task] = {}
    for unit in units_of(groups, options):
        labelled |= zip(unit, _labelled(cluster, unit, options))
    return {group: [labelled[source] for source in sources] for group, sources in groups.items()}


def _labelled(cluster: Cluster, sources: Sequence[Source], options: ColumnOptions) -> list[Task]:
    reader = MainTableReader(options)
    shown = read_in_order(cluster, _read_main, [(each,) for each in sources], reader, "Reading")
    files = reader.event_files(sources)
    of_events = []
    if files:
        of_events = read_in_order(
            cluster,
            functools.partial(_read_events, files),
            [(source,) for source in files.sources],
            files.reader,
            "Reading events",
        )

    partitions = max(reader.row_count // _ROWS_A_PARTITION + 1, min(cluster.threads, len(sources)))
    pairs = cluster.start(operator.attrgetter("pairs"), shown) + of_events
    sent = cluster.start(functools.partial(_by_key, partitions), pairs, itertools.count())
    matched = cluster.start(_match, cluster.exchange(sent, partitions))
    matches = Matches.joined(
        cluster.map(operator.attrgetter("matches"), matched, title="Labelling")
    )
    labelling = labelling_of(reader, sources, matches, files)
    found = cluster.exchange(cluster.start(operator.attrgetter("by_file"), matched), len(sources))
    return cluster.start(functools.partial(_with_labels, labelling), shown, found)


def _read_main(reader: MainTableReader, source: Source) -> _MainFile:
    pairs = _Pairs()
    (rows,) = reader.read([source], HeldSpill(), pairs)
    return _MainFile(pairs, rows)


def _read_events(files: EventFiles, reader: EventReader, source: Source) -> _Pairs:
    pairs = _Pairs()
    for events in files.only(source, reader).batches():
        pairs.add_events(events)
    return pairs


def _by_key(partitions: int, pairs: _Pairs, file: int) -> dict[int, _Piece]:
    pieces: dict[int, _Piece] = {}
    for table, batches in pairs.tables.items():
        if not batches:
            continue
        columns = concatenated(batches)
        receivers = (rough_hashes(columns["key"]) >> np.uint64(32)) % np.uint64(partitions)
        for receiver, part in parted(columns, receivers).items():
            pieces.setdefault(receiver, _Piece(file, {})).tables[table] = part
    return pieces


def _match(pieces: list[_Piece]) -> _Matched:
    with contextlib.ExitStack() as stack:
        matcher = Matcher(stack)
        for file, tables in pieces:
            if rows := tables.get("rows"):
                numbers = file << _FILE_SHIFT | rows["number"].to_numpy()
                matcher.add_numbered_rows(rows["key"], numbers, rows["rank"].to_numpy())
            if events := tables.get("events"):
                matcher.add_events(
                    Events(events["key"], events["grade"].to_numpy(), events["time"].to_numpy())
                )
        matcher.match()
        by_file: dict[int, dict[str, Arrays]] = {}
        for table in FOUND_TABLES:
            found = matcher.found(table, 0, 2**62)
            files, numbers = np.divmod(found["number"].to_numpy(), 1 << _FILE_SHIFT)
            for file, part in parted(found | {"number": pa.array(numbers)}, files).items():
                by_file.setdefault(file, {})[table] = part
    return _Matched(matcher.matches, by_file)


def _with_labels(labelling: Labelling, file: _MainFile, pieces: list[dict[str, Arrays]]) -> Source:
    tables = {}
    for table, columns in FOUND_TABLES.items():
        empty = {name: pa.array([], kind) for name, kind in columns.items()}
        found = concatenated([piece[table] for piece in pieces if table in piece] or [empty])
        order = np.argsort(found["number"].to_numpy(), kind="stable")
        tables[table] = taken(found, order)
    return LabelledTable(file.rows, labelling, functools.partial(_between, tables))


def _between(tables: dict[str, Arrays], table: str, start: int, end: int) -> Arrays:
    first, last = tables[table]["number"].to_numpy().searchsorted([start, end])
    return {name: cells[first:last] for name, cells in tables[table].items()}
