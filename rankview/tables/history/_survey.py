"""The first pass over a log: its traffic, its last step, and the ledger of its lists."""

import dataclasses
from typing import NamedTuple

import numpy as np

from rankview.console import log
from rankview.records import seconds_of, shown_time
from rankview.tables._hashes import starts_of_runs
from rankview.tables.history import _ledger
from rankview.tables.history._counts import Counts
from rankview.tables.history._happenings import happenings_of
from rankview.tables.history._ledger import Ledger, Uncounted
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._traffic import Traffic

_LONGEST_PAUSE = 365  # In periods, between a refresh's lists and those before. Beyond, they stray.


@dataclasses.dataclass
class Additions:
    """What a log added to the counts."""

    lists: int = 0
    views: int = 0
    clicks: int = 0
    known_lists: int = 0
    too_old_lists: int = 0  # They are from before all that the counts can tell apart.

    @classmethod
    def of(cls, new: Uncounted) -> "Additions":
        return cls(
            lists=int(new.is_new_list.sum()),
            views=int(new.happenings.views.sum()),
            clicks=len(new.happenings.first_clicks()),
            known_lists=int((~new.is_new_list & ~new.is_too_old).sum()),
            too_old_lists=int(new.is_too_old.sum()),
        )

    def plus(self, other: "Additions") -> "Additions":
        pairs = zip(dataclasses.astuple(self), dataclasses.astuple(other))
        return Additions(*map(sum, pairs))


class PartSurvey(NamedTuple):
    traffic: Traffic
    ledger: Ledger
    list_times: np.ndarray  # The first and the last of each step.
    view_steps: np.ndarray
    additions: Additions

    @classmethod
    def of(cls, lists: ShownLists, new: Uncounted, step_seconds: int) -> "PartSurvey":
        happenings = new.happenings
        times = np.unique(lists.times_of_lists)
        is_first = starts_of_runs(seconds_of(times) // step_seconds)
        return cls(
            Traffic.of(happenings, step_seconds),
            _ledger.rows_of(lists, happenings_of(lists)),
            times[is_first | np.roll(is_first, -1)],
            np.unique(happenings.steps(step_seconds)[happenings.views > 0]),
            Additions.of(new),
        )


class Survey:
    """Adds up the parts of a log, which goes on from any `earlier` counts."""

    def __init__(self, earlier: Counts | None, step_seconds: int, is_refresh: bool) -> None:
        self.additions = Additions()
        self._earlier = earlier
        self._is_refresh = is_refresh
        self._traffic = earlier.traffic if earlier else Traffic(step_seconds)
        self._own_traffic = Traffic(step_seconds)
        self._ledgers = [earlier.ledger if earlier else Ledger()]
        self._list_times: list[np.ndarray] = []
        self._view_steps: list[np.ndarray] = []

    def add(self, part: PartSurvey) -> None:
        self._traffic = self._traffic.plus(part.traffic)
        if self._is_refresh:
            self._own_traffic = self._own_traffic.plus(part.traffic)
        self._ledgers.append(part.ledger)
        if sum(len(ledger.hashes) for ledger in self._ledgers[1:]) > 2 * _ledger.MAX_LISTS:
            self._ledgers = [_ledger.joined(self._ledgers)]
        self._list_times.append(part.list_times)
        self._view_steps.append(part.view_steps)
        self.additions = self.additions.plus(part.additions)

    def counts(self) -> Counts:
        """Returns counts that lack only the tallies and the recents."""
        earlier = self._earlier
        traffic = self._traffic
        last_period = traffic.last_period
        if self._is_refresh and self._own_traffic.last_period - last_period <= _LONGEST_PAUSE:
            # A few lists are usual here.
            last_period = max(last_period, self._own_traffic.last_period)
        times = np.concatenate(self._list_times)
        list_steps = (seconds_of(times) // traffic.step_seconds).astype(np.int64)
        is_regular = traffic.periods_of(list_steps) <= last_period
        if not is_regular.all():
            log.warning(
                "A few lists are dated far after all others, from %s on. The history counts them "
                "only once the log reaches that day.",
                shown_time(times[~is_regular].min()),
            )
        steps = np.concatenate([*self._view_steps, list_steps])
        steps = steps[traffic.periods_of(steps) <= last_period].tolist()
        return Counts(
            {},
            traffic,
            latest_time=max([*times[is_regular], *([earlier.latest_time] if earlier else [])]),
            last_step=max([*steps, *([earlier.last_step] if earlier else [])]),
            ledger=_ledger.joined(self._ledgers),
            each_tag=earlier.each_tag if earlier and self._is_refresh else True,
        )
