"""Reads files side by side, with the result of reading them one after another.

A reader learns as it goes: that a column holds text, or that dates have the day first. So each
file is read with what is known at the start. Where an earlier file then turns out to have decided
otherwise, the later one is read again.
"""

import copy
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from typing_extensions import Self

from rankview import console
from rankview.cluster._dask import Cluster, Task
from rankview.console import Note
from rankview.errors import RankviewError

Decisions = Mapping[Any, object]


class Learner(Protocol):
    def decisions(self) -> Decisions:
        """Returns all that it has settled, and that bears on how a later file is read."""

    def without_counts(self) -> Self:
        """Returns a copy that keeps only its decisions."""

    def absorb(self, later: Self) -> None:
        """Adds what a copy has learned and counted in a later file."""


Reader = TypeVar("Reader", bound=Learner)


class _Report(NamedTuple):
    reader: Any
    started_with: Decisions
    notes: list[Note]
    error: RankviewError | None


class _Reading(NamedTuple):
    content: Any
    report: _Report


def read_in_order(
    cluster: Cluster,
    read: Callable[..., Any],
    files: Sequence[tuple[Any, ...]],
    reader: Reader,
    title: str,
    primed: Reader | None = None,
) -> list[Task]:
    """Returns a task for each file, whose value is `read(reader, *file)`. The reader absorbs all.

    `primed` is a reader that has seen the start of the first file, for the others to start from.
    """

    def start(known: Reader, numbers: Sequence[int]) -> list[Task]:
        work = functools.partial(_read_file, read, known.without_counts())
        return cluster.start(work, *zip(*(files[number] for number in numbers)))

    readings = start(reader, [0]) + start(primed or reader, range(1, len(files)))
    given: set[Note] = set()
    due = 0
    while due < len(files):
        is_up_to_date = True  # The first was read with all that there is to know before it.
        for report in cluster.map(operator.attrgetter("report"), readings[due:], title=title):
            if not is_up_to_date and _is_outdated(reader.decisions(), report):
                break
            is_up_to_date = False
            console.give_notes(report.notes, given)
            if report.error:
                raise report.error
            reader.absorb(report.reader)
            due += 1

        check = functools.partial(_needs_reading_again, reader.decisions())
        are_outdated = cluster.map(check, readings[due:], title=title)
        numbers = [number for number, is_so in enumerate(are_outdated, due) if is_so]
        for number, task in zip(numbers, start(reader, numbers)):
            readings[number] = task
    return cluster.start(operator.attrgetter("content"), readings)


def _read_file(read: Callable[..., Any], known: Learner, *file: Any) -> _Reading:
    reader = copy.deepcopy(known)
    content = None
    error = None
    with console.notes_recorded() as notes:
        try:
            content = read(reader, *file)
        except RankviewError as caught:
            error = caught.with_traceback(None)
    return _Reading(content, _Report(reader, known.decisions(), notes, error))


def _needs_reading_again(decided: Decisions, reading: _Reading) -> bool:
    return _is_outdated(decided, reading.report)


def _is_outdated(decided: Decisions, report: _Report) -> bool:
    if report.error:
        return True
    own = report.reader.decisions()
    since = [key for key, value in decided.items() if report.started_with.get(key) != value]
    return any(key in own and own[key] != decided[key] for key in since)
