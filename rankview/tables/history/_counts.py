"""The counts as of the end of a log, for a model to look up and for the next span to go on from."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rankview.features import (
    HISTORY_MEASURES,
    HISTORY_TIMES,
    SECONDS_A_DAY,
    TOTAL_CLICKS,
    Feature,
    FeatureConfig,
    History,
    Recent,
    keyed_histories,
    recents_of,
)
from rankview.records import as_seconds, seconds_of
from rankview.tables._hashes import hashes_of, rows_of_keys, with_part
from rankview.tables._ids import as_keys
from rankview.tables.history._ledger import Ledger
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._tally import CLICKS, NO_TIMES, TIMES_OF, Tally, measures_of
from rankview.tables.history._traffic import Traffic
from rankview.tables.history.recent._recent_clicks import RecentClicks


@dataclasses.dataclass(frozen=True, eq=False)
class Counts:
    """All histories of one log. Threads can share one, and it can be pickled.

    Attributes:
      tallies: In each, the steps before the last are folded into one. The last stays apart, since
        the next span may go on with it, and so do any later steps, which hold late events.
      latest_time: That of the latest list, as the log wrote it.
      span: The number of the last span that was counted, if the log has spans.
      each_tag: Whether each value of a list is a key. In version 0.3 the whole list was one.
    """

    tallies: Mapping[History, Tally]
    traffic: Traffic
    latest_time: float
    last_step: int
    ledger: Ledger
    recents: Mapping[Recent, RecentClicks] = dataclasses.field(default_factory=dict)
    span: int | None = None
    each_tag: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "each_tag" not in state:  # Version 0.3 pickled it.
            stored = [state[name] for name in ("tallies", "traffic", "latest_time", "span")]
            state = vars(from_third_release(*stored))
        vars(self).update(state)

    @property
    def step_seconds(self) -> int:
        return self.traffic.step_seconds

    @property
    def latest_seconds(self) -> float:
        return float(seconds_of(np.array([self.latest_time]))[0])

    def covers(self, times: np.ndarray) -> np.ndarray:
        """Tells for each time whether it is within the log, whose counts may hold its labels."""
        return as_seconds(times) <= as_seconds(np.array(self.latest_time))

    def suited_to(self, config: FeatureConfig) -> "Counts":
        """Returns those of a config's histories that these counts hold, and no others."""
        tallies = {}
        for history in keyed_histories(config):
            if source := source_of(history, self.tallies):
                tally = self.tallies[source]
                columns = [source.half_lives.index(days) for days in history.half_lives]
                tallies[history] = (
                    tally if source == history else tally._replace(sums=tally.sums[:, columns])
                )
        recents = {
            recent: self.recents[source]
            for recent in recents_of(config)
            if (source := source_of(recent, self.recents))
        }
        return dataclasses.replace(self, tallies=tallies, recents=recents)

    def in_steps_of(self, seconds: int) -> "Counts":
        """Returns the counts for another time between refreshes."""
        if seconds == self.step_seconds:
            return self
        last_step = int(self.latest_seconds // seconds)

        def moved(steps: np.ndarray) -> np.ndarray:
            at_ends = ((steps + 1) * self.step_seconds - 1) // seconds
            return np.where(steps <= self.last_step, np.minimum(at_ends, last_step), at_ends)

        tallies = {
            history: tally._replace(steps=moved(tally.steps))
            for history, tally in self.tallies.items()
        }
        traffic = Traffic(seconds, moved(self.traffic.steps), self.traffic.sums)
        return dataclasses.replace(self, tallies=tallies, traffic=traffic, last_step=last_step)

    def measures(self, history: History, lists: ShownLists) -> np.ndarray:
        """Returns `measures_of` each document's key. One that is not known gets the prior."""
        known_hashes, measures = self._tables[history]
        entries = lists.entries(history.keys, self.each_tag)
        of_entries = measures[rows_of_keys(known_hashes, entries.hashes)]
        count = len(lists.list_of_document)
        return means_by_document(of_entries, entries.documents, count, measures[-1:])

    @functools.cached_property
    def _tables(self) -> dict[History, tuple[np.ndarray, np.ndarray]]:
        """The sorted hashes and their measures, which have a last row for the keys not known."""
        tables = {}
        for history in self.tallies:
            tally, measures = self.as_of_end(history)
            tables[history] = (tally.hashes, np.concatenate([measures, prior_measures(history)]))
        return tables

    def as_of_end(self, history: History) -> tuple[Tally, np.ndarray]:
        """Returns a row for each key, and its measures in the step after the log."""
        tally = self.tallies[history]
        tally = tally.take(np.flatnonzero(tally.steps <= self.last_step))
        tally = tally.folded_into(self.last_step, half_lives_in_steps(history, self.step_seconds))
        step = np.array([self.last_step + 1])
        prior_weights = self.traffic.prior_weights(step)
        return tally, measures_of(tally.sums, tally.times, prior_weights, step * self.step_seconds)

    def for_lookup(self) -> "Counts":
        """Returns the counts with only what a request needs, and ready for the first one."""
        tallies = {history: tally._replace(texts=()) for history, tally in self.tallies.items()}
        recents = {recent: clicks.for_lookup() for recent, clicks in self.recents.items()}
        counts = dataclasses.replace(self, tallies=tallies, recents=recents, ledger=Ledger())
        _ = counts._tables
        return counts


def source_of(wanted: Any, stored: Iterable[Any]) -> Any:
    """Returns the stored history that has all that a wanted one needs, or None."""
    for other in stored:
        if type(other) is not type(wanted) or other.keys != wanted.keys:
            continue
        if set(wanted[-1]) <= set(other[-1]):  # The half-lives, or the attributes.
            return other
    return None


def half_lives_in_steps(history: History, step_seconds: int) -> np.ndarray:
    return np.array(history.half_lives) * (SECONDS_A_DAY / step_seconds)


def from_third_release(
    tallies: Mapping[History, Tally], traffic: Traffic, latest_time: float, span: int | None
) -> Counts:
    """Returns counts that knew only days, and that had keys as the log spelled them."""
    tallies = {
        history: _with_keys_respelled(_with_times(tally, traffic))
        for history, tally in tallies.items()
    }
    ledger = Ledger(forgotten=float(seconds_of(np.array([latest_time]))[0]))
    return Counts(tallies, traffic, latest_time, traffic.last_period, ledger, span=span)


def _with_times(tally: Tally, traffic: Traffic) -> Tally:
    """The times were not kept. A key counts as first shown and clicked when the log began."""
    first_days = np.full(len(tally.steps), traffic.steps[0])
    days = np.stack([first_days, first_days, tally.steps, tally.steps], axis=1)
    has_happened = tally.sums[:, -1, TIMES_OF] > 0
    return tally._replace(times=np.where(has_happened, days * SECONDS_A_DAY, NO_TIMES))


def _with_keys_respelled(tally: Tally) -> Tally:
    """Returns a tally in which `7.0` and `7` are one key, as they are in a request."""
    texts = [as_keys(part) for part in tally.texts]
    if all(new.equals(old) for new, old in zip(texts, tally.texts)):
        return tally
    hashes = np.zeros(len(tally.hashes), np.uint64)
    for part in texts:
        hashes = with_part(hashes, hashes_of(part))
    return tally._replace(hashes=hashes, texts=texts).merged()[0]


def means_by_document(
    measures: np.ndarray, documents: np.ndarray, count: int, prior: np.ndarray
) -> np.ndarray:
    """Returns each document's mean over its keys, or the prior if it has none."""
    if len(documents) == count and (documents[1:] != documents[:-1]).all():
        return measures
    firsts = np.flatnonzero(np.diff(documents, prepend=-1))
    means = prior.repeat(count, axis=0)
    if len(firsts):
        keys = np.diff(firsts, append=len(documents)).astype(np.float32)
        means[documents[firsts]] = np.add.reduceat(measures, firsts) / keys[:, None]
    return means


def prior_measures(history: History) -> np.ndarray:
    """Returns what a key without a past gets, as one row."""
    sums = np.zeros((1, len(history.half_lives), 3))
    return measures_of(sums, np.array([NO_TIMES]), np.ones(1), np.zeros(1))


def column_of(feature: Feature, history: History) -> int:
    """Returns where a feature is among its history's measures."""
    if feature.computed in HISTORY_TIMES:
        return len(HISTORY_MEASURES) * len(history.half_lives) + HISTORY_TIMES.index(
            feature.computed
        )
    if feature.computed == TOTAL_CLICKS:
        return CLICKS
    half_life = history.half_lives.index(feature.half_life_days)
    return len(HISTORY_MEASURES) * half_life + HISTORY_MEASURES.index(str(feature.computed))


def values_of(feature: Feature, history: History, measures: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(measures[:, column_of(feature, history)])
