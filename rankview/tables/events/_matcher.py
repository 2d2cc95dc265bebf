"""Matches events with the rows that were shown."""

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from rankview import console
from rankview.features import MISSING_INTEGER
from rankview.tables import _values
from rankview.tables._database import Database
from rankview.tables._values import Arrays
from rankview.tables.events._event_reader import Events
from rankview.tables.formats._source import RISE_TIMES, RISES

LABEL = "label"
STANDING = "standing"
NOT_AN_EVENT = -1.0  # The rank of a row in a table that has one row for each document.

# What matching leaves, in the order of the main table's rows. A row need not be in either.
FOUND_TABLES = {
    "standings": {"number": pa.int64(), "standing": pa.int32()},
    "rises": {
        "number": pa.int64(),
        "time": pa.int64(),
        "grade": pa.float64(),
        "rise": pa.float64(),
    },
}
# From one of those, and a range of row numbers, to its columns.
Found = Callable[[str, int, int], Arrays]


class Standing(enum.IntEnum):
    """What a row of the main table is to its document."""

    SHOWN = 0  # It stands for the document.
    ONLY_EVENT = 1  # It is the first event of a document that has no row of being shown.
    FURTHER_EVENT = 2


@dataclasses.dataclass
class Matches:
    """What was found on the way."""

    events: int = 0
    unmatched: int = 0
    unmatched_example: bytes = b""
    ambiguous: int = 0  # Events that match several rows.
    has_fractions: bool = False
    # Of the documents that have event rows in the main table:
    also_shown: int = 0
    never_shown: int = 0
    events_never_shown: int = 0

    @classmethod
    def joined(cls, parts: Iterable["Matches"]) -> "Matches":
        """Adds up what was found for different keys."""
        total = cls()
        for part in parts:
            total.events += part.events
            total.unmatched += part.unmatched
            examples = filter(None, [total.unmatched_example, part.unmatched_example])
            total.unmatched_example = min(examples, default=b"")
            total.ambiguous += part.ambiguous
            total.has_fractions |= part.has_fractions
            total.also_shown += part.also_shown
            total.never_shown += part.never_shown
            total.events_never_shown += part.events_never_shown
        return total


# Each moment at which something happened to a pair, with its highest grade before that.
_MOMENTS = """
    CREATE TABLE moments AS
    SELECT
        key, time, count(*) AS events, max(grade) AS grade,
        max(max(grade)) OVER earlier AS before
    FROM events GROUP BY key, time
    WINDOW earlier AS (PARTITION BY key ORDER BY time ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
"""
# Of the event rows with one key, the first of the lowest rank stands for the document.
_STANDINGS = f"""
    CREATE TABLE standings AS
    SELECT
        number,
        CASE
            WHEN row_number() OVER (PARTITION BY key ORDER BY rank, number) > 1
                THEN {Standing.FURTHER_EVENT:d}
            WHEN rank > 0 THEN {Standing.ONLY_EVENT:d}
            ELSE {Standing.SHOWN:d}
        END AS standing,
        count(*) FILTER (rank > 0) OVER (PARTITION BY key) AS actions
    FROM shown WHERE rank != {NOT_AN_EVENT} ORDER BY number
"""
_MATCHED = "CREATE TABLE matched AS FROM moments LEFT JOIN shown USING (key)"
_RISES = """
    CREATE TABLE rises AS
    SELECT number, time, grade, grade - coalesce(before, 0) AS rise
    FROM matched WHERE number IS NOT NULL AND (before IS NULL OR grade > before)
    ORDER BY number, time
"""
_EVENT_COUNTS = f"""
    SELECT
        coalesce(sum(events), 0),
        coalesce(sum(events) FILTER (NOT is_matched), 0),
        coalesce(min(key) FILTER (NOT is_matched), ''),
        coalesce(sum(events) FILTER (documents > 1), 0),
        coalesce(bool_or(is_matched AND grade % 1 != 0), false)
    FROM (
        SELECT
            key, any_value(events) AS events, any_value(grade) AS grade,
            count(number) > 0 AS is_matched,
            count(number) FILTER (coalesce(standing, 0) = {Standing.SHOWN:d}) AS documents
        FROM matched LEFT JOIN standings USING (number) GROUP BY key, time
    )
"""
_ROW_COUNTS = f"""
    SELECT
        count(*) FILTER (standing = {Standing.SHOWN:d} AND actions > 0),
        count(*) FILTER (standing = {Standing.ONLY_EVENT:d}),
        coalesce(sum(actions) FILTER (standing = {Standing.ONLY_EVENT:d}), 0)
    FROM standings
"""


class Matcher:
    """Takes all rows of the main table and all events, and then gives each row its label."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._database = Database(stack)
        self.matches = Matches()
        self.row_count = 0
        # So that the columns are known even without rows.
        no_keys = pa.array([], pa.large_binary())
        self.add_rows(no_keys, np.zeros(0))
        self.add_events(Events(no_keys, np.zeros(0), np.zeros(0, np.int64)))

    def add_rows(self, keys: pa.Array, ranks: np.ndarray) -> None:
        self.add_numbered_rows(keys, np.arange(self.row_count, self.row_count + len(keys)), ranks)

    def add_numbered_rows(self, keys: pa.Array, numbers: np.ndarray, ranks: np.ndarray) -> None:
        columns = {"key": keys, "number": numbers, "rank": ranks.astype(np.float32)}
        self._database.append("shown", columns)
        self.row_count += len(keys)

    def add_events(self, events: Events) -> None:
        is_known = ~np.isnan(events.grades)
        columns = {
            "key": events.keys.filter(pa.array(is_known)),
            "grade": events.grades[is_known],
            "time": events.times[is_known],
        }
        self._database.append("events", columns)

    def match(self) -> None:
        database = self._database
        statements = (_MOMENTS, _STANDINGS, _MATCHED, _RISES)
        with console.bar("Labelling", len(statements), " steps") as bar:
            for statement in statements:
                database.run(statement)
                bar.update()
        self.matches = Matches(*database.first_row(_EVENT_COUNTS), *database.first_row(_ROW_COUNTS))
        database.run("DROP TABLE shown; DROP TABLE events; DROP TABLE moments; DROP TABLE matched")

    def found(self, table: str, start: int, end: int) -> Arrays:
        return self._database.between(table, "number", start, end)


def results_of(find: Found, start: int, end: int) -> Arrays:
    """Returns some rows' standings and labels, and the steps by which each label rose."""
    found = find("standings", start, end)
    standings = np.full(end - start, Standing.SHOWN, np.int8)
    standings[found["number"].to_numpy() - start] = found["standing"].to_numpy()

    found = find("rises", start, end)
    numbers, times, grades, rises = (column.to_numpy() for column in found.values())
    rows = numbers - start
    is_last = np.diff(rows, append=end) != 0
    labels = np.zeros(end - start)
    labels[rows[is_last]] = grades[is_last]
    is_dated = (rises > 0) & (times != MISSING_INTEGER)
    counts = np.bincount(rows[is_dated], minlength=end - start)
    return {
        STANDING: pa.array(standings),
        LABEL: pa.array(labels),
        RISE_TIMES: _values.relist(counts, pa.array(times[is_dated])),
        RISES: _values.relist(counts, pa.array(rises[is_dated], pa.float32())),
    }
