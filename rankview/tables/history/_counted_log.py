"""Works out what each list of a log could have known of the past, and the counts at its end."""

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rankview import cluster, console
from rankview.console import log
from rankview.features import FeatureConfig, History, keyed_histories, recents_of, refresh_seconds
from rankview.tables._database import Database
from rankview.tables._values import Arrays
from rankview.tables.history import _ledger
from rankview.tables.history._counter import Counter
from rankview.tables.history._counting import Cells, Counting
from rankview.tables.history._counts import Counts
from rankview.tables.history._happenings import happenings_of
from rankview.tables.history._ledger import Ledger, Uncounted
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._spread_counter import count_on_workers
from rankview.tables.history._survey import PartSurvey, Survey
from rankview.tables.history._tally import Tally
from rankview.tables.history.recent._follower import Follower
from rankview.tables.history.recent._measures import recent_values

# Returns a log's `ShownLists`, in the same parts each time. On a cluster they are its tasks.
ReadParts = Callable[[], Iterable[Any]]


class Start(NamedTuple):
    """The counts that a log goes on from."""

    counts: Counts | None = None
    path: str = ""
    is_sure: bool = False  # Otherwise they are used only if the log is later than they are.
    span: int | None = None  # The log's own.
    is_refresh: bool = False  # What they hold already is then not counted again.


class _Surveyed(NamedTuple):
    survey: PartSurvey
    followed: tuple[ShownLists, Uncounted] | None  # For the recent clicks.


class CountedLog:
    """The history features of all documents of a log, and the counts at its end.

    On a cluster the workers count the histories. Recent clicks are followed in this process, since
    each co-click bears on all later lists.

    Args:
      with_features: Without them it is quicker, and has only the counts.
    """

    def __init__(
        self,
        config: FeatureConfig,
        read_parts: ReadParts,
        start: Start,
        stack: contextlib.ExitStack,
        with_features: bool = True,
    ) -> None:
        self._read_parts = read_parts
        self._with_features = with_features
        self._recents = recents_of(config)
        step_seconds = refresh_seconds(config)
        earlier = _earlier_counts(start, config, read_parts)
        self.has_gone_on = earlier is not None
        self._known = earlier.ledger if earlier and start.is_refresh else None
        self._earlier_tallies = earlier.tallies if earlier else {}
        self._database = Database(stack)
        earlier_recents = earlier.recents if earlier else {}
        self._followers = [
            Follower(
                each, earlier_recents.get(each), step_seconds, self._database, f"recent{number}"
            )
            for number, each in enumerate(self._recents)
        ]
        self._counters: list[Counter] = []
        self._spread_features: list[list[cluster.Task]] = []  # By history, and then by part.

        survey = Survey(earlier, step_seconds, start.is_refresh)
        self._survey(survey, step_seconds)
        self.additions = survey.additions
        counts = survey.counts()
        countings = [
            Counting(history, features, counts.traffic)
            for history, features in keyed_histories(config).items()
        ]
        if workers := cluster.current():
            tallies = self._count_on(workers, countings, counts)
        else:
            tallies = self._count_here(countings, counts, stack)
        recents = {each.recent: each.finish(counts.last_step) for each in self._followers}
        self.counts = dataclasses.replace(counts, tallies=tallies, recents=recents, span=start.span)

    def columns_of(self, part: int, lists: ShownLists) -> Arrays:
        """Returns those features of a part's documents that this process has worked out."""
        columns: Arrays = {}
        for counter in self._counters:
            columns |= counter.features_of(part)
        for follower in self._followers:
            by_name = follower.measures_of(part, lists)
            for feature in self._recents[follower.recent]:
                columns[feature.name] = pa.array(recent_values(feature, by_name))
        return columns

    def spread_columns(self) -> list[Iterable[Any]]:
        """On a cluster, returns iterables that each have some of the features for every part."""
        if not self._followers:
            return [*self._spread_features]
        followed = (self.columns_of(part, lists) for part, lists in enumerate(self._fetched()))
        return [*self._spread_features, followed]

    def _fetched(self) -> Iterator[ShownLists]:
        return cluster.map_shards(_same, self._read_parts(), "Following")

    def _survey(self, survey: Survey, step_seconds: int) -> None:
        work = functools.partial(_survey_part, self._known, step_seconds, bool(self._followers))
        with console.bar("Ordering", unit=" lists") as bar:
            for part, followed in cluster.map_shards(work, self._read_parts(), "Ordering"):
                survey.add(part)
                if followed:
                    for follower in self._followers:
                        follower.add(*followed)
                bar.update(part.additions.lists)
        for follower in self._followers:
            follower.arrange()

    def _count_here(
        self, countings: list[Counting], counts: Counts, stack: contextlib.ExitStack
    ) -> dict[History, Tally]:
        self._counters = [
            Counter(counting, self._database, f"history{number}", stack)
            for number, counting in enumerate(countings)
        ]
        with console.bar("Counting", unit=" lists") as bar:
            for lists in self._read_parts():
                cells = _cells_of(countings, self._known, counts.each_tag, lists)
                for counter, own_cells in zip(self._counters, cells):
                    counter.add(own_cells)
                self._follow(lists)
                bar.update(lists.count)
        tallies = {}
        with console.bar("Adding up", len(countings), " histories") as bar:
            for counting, counter in zip(countings, self._counters):
                earlier = self._earlier_tallies.get(counting.history)
                tallies[counting.history] = counter.finish(
                    earlier, counts.last_step, self._with_features
                )
                bar.update()
        return tallies

    def _count_on(
        self, workers: cluster.Cluster, countings: list[Counting], counts: Counts
    ) -> dict[History, Tally]:
        work = functools.partial(_cells_of, countings, self._known, counts.each_tag)
        all_cells = workers.start(work, self._read_parts())
        if self._followers and self._with_features:
            for lists in self._fetched():
                self._follow(lists)
        tallies = {}
        for number, counting in enumerate(countings):
            cells = workers.start(operator.itemgetter(number), all_cells)
            earlier = self._earlier_tallies.get(counting.history)
            count = count_on_workers(
                workers, counting, cells, earlier, counts.last_step, self._with_features
            )
            tallies[counting.history] = count.tally
            self._spread_features.append(count.features)
        return tallies

    def _follow(self, lists: ShownLists) -> None:
        if self._with_features:
            for follower in self._followers:
                follower.add_lists(lists)


def _same(lists: ShownLists) -> ShownLists:
    return lists


def _uncounted(known: Ledger | None, lists: ShownLists) -> Uncounted:
    if known:
        return _ledger.uncounted(known, lists, happenings_of(lists))
    return _ledger.all_uncounted(lists, happenings_of(lists))


def _survey_part(
    known: Ledger | None, step_seconds: int, is_followed: bool, lists: ShownLists
) -> _Surveyed:
    new = _uncounted(known, lists)
    return _Surveyed(PartSurvey.of(lists, new, step_seconds), (lists, new) if is_followed else None)


def _cells_of(
    countings: list[Counting], known: Ledger | None, each_tag: bool, lists: ShownLists
) -> list[Cells]:
    happenings = _uncounted(known, lists).happenings
    return [counting.cells_of(lists, happenings, each_tag) for counting in countings]


def _earlier_counts(start: Start, config: FeatureConfig, read_parts: ReadParts) -> Counts | None:
    """Returns the counts to go on from, in the config's steps and with its half-lives."""
    if start.counts is None:
        return None
    if not start.is_sure:
        work = functools.partial(_later_and_all, start.counts.latest_time)
        later, documents = np.sum(list(cluster.map_shards(work, read_parts(), "Dating")), axis=0)
        if later < documents / 2:
            log.warning(
                "%s: most of these lists are not later than its own, so their history starts anew.",
                start.path,
            )
            return None
        log.info("The history goes on from %s.", start.path)
    return start.counts.suited_to(config).in_steps_of(refresh_seconds(config))


def _later_and_all(time: float, lists: ShownLists) -> tuple[int, int]:
    return int((lists.times > time).sum()), len(lists.times)
