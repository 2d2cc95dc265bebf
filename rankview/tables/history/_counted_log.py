"""Works out what each list of a log could have known of the past, and the counts at its end."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview import console
from rankview.console import log
from rankview.features import FeatureConfig, keyed_histories, recents_of, refresh_seconds
from rankview.records import seconds_of, shown_time
from rankview.tables._database import Database
from rankview.tables._values import Arrays
from rankview.tables.history import _ledger
from rankview.tables.history._counter import Counter
from rankview.tables.history._counts import Counts
from rankview.tables.history._happenings import happenings_of
from rankview.tables.history._ledger import Ledger, Uncounted
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._traffic import Traffic
from rankview.tables.history.recent._follower import Follower
from rankview.tables.history.recent._measures import recent_values

_LONGEST_PAUSE = 365  # In periods, between a refresh's lists and those before. Beyond, they stray.

ReadParts = Callable[[], Iterator[ShownLists]]


class Start(NamedTuple):
    """The counts that a log goes on from."""

    counts: Counts | None = None
    path: str = ""
    is_sure: bool = False  # Otherwise they are used only if the log is later than they are.
    span: int | None = None  # The log's own.
    is_refresh: bool = False  # What they hold already is then not counted again.


@dataclasses.dataclass
class Additions:
    """What a log added to the counts."""

    lists: int = 0
    views: int = 0
    clicks: int = 0
    known_lists: int = 0
    too_old_lists: int = 0  # They are from before all that the counts can tell apart.


class CountedLog:
    """The history features of all documents of a log, and the counts at its end.

    Args:
      read_parts: Yields the log's lists, in the same parts each time that it is called.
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
        self._histories = keyed_histories(config)
        self._recents = recents_of(config)
        self.additions = Additions()
        step_seconds = refresh_seconds(config)
        self._earlier = _earlier_counts(start, config, read_parts)
        self.has_gone_on = self._earlier is not None
        self._is_refresh = start.is_refresh
        database = Database(stack)
        earlier_recents = self._earlier.recents if self._earlier else {}
        self._followers = [
            Follower(recent, earlier_recents.get(recent), step_seconds, database, f"recent{number}")
            for number, recent in enumerate(self._recents)
        ]
        counts = self._survey(read_parts, step_seconds)
        self._counters = [
            Counter(history, features, counts.traffic, database, f"history{number}", stack)
            for number, (history, features) in enumerate(self._histories.items())
        ]
        self._count(read_parts, with_features)

        earlier_tallies = self._earlier.tallies if self._earlier else {}
        tallies = {}
        with console.bar("Adding up", len(self._counters), " histories") as bar:
            for counter in self._counters:
                earlier = earlier_tallies.get(counter.history)
                tallies[counter.history] = counter.finish(earlier, counts.last_step, with_features)
                bar.update()
        recents = {each.recent: each.finish(counts.last_step) for each in self._followers}
        self.counts = dataclasses.replace(counts, tallies=tallies, recents=recents, span=start.span)

    def columns_of(self, part: int, lists: ShownLists) -> Arrays:
        """Returns the features of a part's documents."""
        columns: Arrays = {}
        for counter in self._counters:
            columns |= {name: pa.array(cells) for name, cells in counter.measures_of(part).items()}
        for follower in self._followers:
            by_name = follower.measures_of(part, lists)
            for feature in self._recents[follower.recent]:
                columns[feature.name] = pa.array(recent_values(feature, by_name))
        return columns

    def _uncounted(self, lists: ShownLists) -> Uncounted:
        if self._earlier and self._is_refresh:
            return _ledger.uncounted(self._earlier.ledger, lists, happenings_of(lists))
        return _ledger.all_uncounted(lists, happenings_of(lists))

    def _survey(self, read_parts: ReadParts, step_seconds: int) -> Counts:
        """Goes through the log once. Returns counts that lack only the tallies and the recents."""
        earlier = self._earlier
        traffic = earlier.traffic if earlier else Traffic(step_seconds)
        own_traffic = Traffic(step_seconds)
        ledgers = [earlier.ledger if earlier else Ledger()]
        list_times = []
        view_steps = []
        with console.bar("Ordering", unit=" lists") as bar:
            for lists in read_parts():
                new = self._uncounted(lists)
                happenings = new.happenings
                traffic = traffic.plus(happenings)
                if self._is_refresh:
                    own_traffic = own_traffic.plus(happenings)
                ledgers.append(_ledger.rows_of(lists, happenings_of(lists)))
                if sum(len(ledger.hashes) for ledger in ledgers[1:]) > 2 * _ledger.MAX_LISTS:
                    ledgers = [_ledger.joined(ledgers)]
                list_times.append(np.unique(lists.times_of_lists))
                view_steps.append(np.unique(happenings.steps(step_seconds)[happenings.views > 0]))
                for follower in self._followers:
                    follower.add(lists, new)
                self._note_additions(new)
                bar.update(lists.count)

        last_period = traffic.last_period
        if self._is_refresh and own_traffic.last_period - last_period <= _LONGEST_PAUSE:
            last_period = max(last_period, own_traffic.last_period)  # A few lists are usual here.
        times = np.concatenate(list_times)
        list_steps = (seconds_of(times) // step_seconds).astype(np.int64)
        is_regular = traffic.periods_of(list_steps) <= last_period
        if not is_regular.all():
            log.warning(
                "A few lists are dated far after all others, from %s on. The history counts them "
                "only once the log reaches that day.",
                shown_time(times[~is_regular].min()),
            )
        steps = np.concatenate([*view_steps, list_steps])
        steps = steps[traffic.periods_of(steps) <= last_period].tolist()
        return Counts(
            {},
            traffic,
            latest_time=max([*times[is_regular], *([earlier.latest_time] if earlier else [])]),
            last_step=max([*steps, *([earlier.last_step] if earlier else [])]),
            ledger=_ledger.joined(ledgers),
            each_tag=earlier.each_tag if earlier and self._is_refresh else True,
        )

    def _note_additions(self, new: Uncounted) -> None:
        additions = self.additions
        additions.lists += int(new.is_new_list.sum())
        additions.views += int(new.happenings.views.sum())
        additions.clicks += len(new.happenings.first_clicks())
        additions.too_old_lists += int(new.is_too_old.sum())
        additions.known_lists += int((~new.is_new_list & ~new.is_too_old).sum())

    def _count(self, read_parts: ReadParts, with_features: bool) -> None:
        each_tag = self._earlier.each_tag if self._earlier and self._is_refresh else True
        for follower in self._followers:
            follower.arrange()
        with console.bar("Counting", unit=" lists") as bar:
            for lists in read_parts():
                happenings = self._uncounted(lists).happenings
                for counter in self._counters:
                    counter.add(lists, happenings, each_tag)
                for follower in self._followers if with_features else ():
                    follower.add_lists(lists)
                bar.update(lists.count)


def _earlier_counts(start: Start, config: FeatureConfig, read_parts: ReadParts) -> Counts | None:
    """Returns the counts to go on from, in the config's steps and with its half-lives."""
    if start.counts is None:
        return None
    if not start.is_sure:
        are_later = [lists.times > start.counts.latest_time for lists in read_parts()]
        if sum(map(np.sum, are_later)) < sum(map(len, are_later)) / 2:
            log.warning(
                "%s: most of these lists are not later than its own, so their history starts anew.",
                start.path,
            )
            return None
        log.info("The history goes on from %s.", start.path)
    return start.counts.suited_to(config).in_steps_of(refresh_seconds(config))
