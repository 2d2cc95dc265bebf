"""Follows the users through a log that comes in parts, in any order of time.

The clicks are held in memory. The lists go to the database, which gives them back in the order of
time, so that each meets the co-clicks that were known by then.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rankview import console
from rankview.console import log
from rankview.features import SIMILARITIES, Recent
from rankview.records import seconds_of, splits_of
from rankview.tables import _values
from rankview.tables._database import Database
from rankview.tables._values import Arrays
from rankview.tables.history._ledger import Uncounted
from rankview.tables.history._lists import ShownLists
from rankview.tables.history.recent._attributes import Attribute
from rankview.tables.history.recent._clicks import NOBODY, WINDOW, Clicks, followed_by, in_order
from rankview.tables.history.recent._co_clicks import (
    ROUND,
    CoClicks,
    PairedClicks,
    Round,
    short_ids,
)
from rankview.tables.history.recent._measures import (
    Measures,
    hours_ago,
    measures_in_windows,
    similarities,
    users_of,
    with_past_ids,
)
from rankview.tables.history.recent._recent_clicks import RecentClicks

MAX_USERS = 1_000_000  # That are kept when the log has ended, and as many documents.
_DOCUMENTS_AT_ONCE = 2**15


class Follower:
    """Call `add` for each part, `arrange`, `add_lists` for each, `finish`, and `measures_of`.

    Where no features are needed, leave out `add_lists` and `measures_of`.

    Args:
      name: One that no other table in the database starts with.
    """

    def __init__(
        self,
        recent: Recent,
        earlier: RecentClicks | None,
        step_seconds: int,
        database: Database,
        name: str,
    ) -> None:
        self.recent = recent
        self._earlier = earlier or RecentClicks()
        self._step_seconds = step_seconds
        self._database = database
        self._lists = f"{name}_lists"
        self._similarities = f"{name}_similarities"
        self._attributes = {
            name: self._earlier.attributes.get(name, Attribute()) for name in recent.attributes
        }
        self._new_clicks: list[Clicks] = []
        self._past_ids: list[np.ndarray] = []  # A window for each new click.
        self._first_documents = [0]  # Of each part, and then the end.
        # These are set by `arrange`.
        self._clicks = Clicks()
        self._unpaired = PairedClicks()

    def add(self, lists: ShownLists, new: Uncounted) -> None:
        happenings = new.happenings
        ids = lists.single_hashes(self.recent.document)
        entries = happenings.first_clicks()
        documents = happenings.documents[entries]
        is_click = ~new.was_clicked[documents] & (ids[documents] != NOBODY)
        entries, documents = entries[is_click], documents[is_click]
        of_lists = lists.list_of_document[documents]
        users = users_of(lists, self.recent)[of_lists]
        self._new_clicks.append(Clicks(users, happenings.seconds[entries], ids[documents]))
        if self.recent.past_ids:
            windows = with_past_ids(np.zeros((lists.count, 0), np.uint64), lists, self.recent)
            self._past_ids.append(short_ids(windows)[of_lists])
        for name, attribute in self._attributes.items():
            self._attributes[name] = attribute.plus(lists, name, ids, seconds_of(lists.times))

    def arrange(self) -> None:
        """Orders the clicks, and gives each new one the window of those before it."""
        earlier = self._earlier
        self._clicks, origins = in_order([earlier.clicks, *self._new_clicks])
        rows = np.flatnonzero(origins >= len(earlier.clicks.users))
        windows = np.empty((len(rows), WINDOW), np.uint32)
        past_ids = np.concatenate(self._past_ids) if self._past_ids else None
        for start in range(0, len(rows), ROUND):
            some = rows[start : start + ROUND]
            before = short_ids(self._clicks.windows(self._clicks.users[some], some)[0])
            if past_ids is not None:
                before = followed_by(before, past_ids[origins[some] - len(earlier.clicks.users)])
            windows[start : start + ROUND] = before
        new = (self._clicks.seconds[rows], short_ids(self._clicks.documents[rows]), windows)
        unpaired = PairedClicks(*map(np.concatenate, zip(earlier.unpaired, new)))
        self._unpaired = unpaired.take(np.argsort(unpaired.seconds, kind="stable"))
        self._new_clicks = []
        self._past_ids = []

    def add_lists(self, lists: ShownLists) -> None:
        refreshed = self._refreshed(lists)
        windows = short_ids(self._windows(lists))
        # Co-clicks that were saved may be later than a list, and so hold its own.
        windows[refreshed < self._earlier.paired_before] = 0
        ids = short_ids(lists.single_hashes(self.recent.document))
        first = self._first_documents[-1]
        columns = {
            "known": self._unpaired.seconds.searchsorted(refreshed),
            "first": first + lists.splits[:-1],
            "recents": _values.relist(np.full(lists.count, WINDOW), pa.array(windows.ravel())),
            "ids": _values.relist(np.diff(lists.splits), pa.array(ids)),
        }
        self._database.append(self._lists, columns)
        self._first_documents.append(first + len(ids))

    def finish(self, last_step: int) -> RecentClicks:
        """Works out the lists' similarities, and returns what is known at the end of the log."""
        earlier = self._earlier
        open_from = max(float(last_step * self._step_seconds), earlier.paired_before)
        closed = int(self._unpaired.seconds.searchsorted(open_from))
        if len(self._first_documents) > 1:
            co_clicks, start = self._measure_lists(closed)
        else:
            co_clicks, start = earlier.co_clicks, 0
        if self._clicks.user_count > MAX_USERS:
            log.warning(
                "%s users have clicked, and only the %s latest are kept. Let requests bring their "
                "recent ids.",
                f"{self._clicks.user_count:,}",
                f"{MAX_USERS:,}",
            )
        return RecentClicks(
            self._clicks.latest(open_from, MAX_USERS),
            co_clicks.plus(self._unpaired.take(slice(start, closed))),
            self._unpaired.take(np.arange(closed, len(self._unpaired.seconds))),
            {name: attribute.latest(MAX_USERS) for name, attribute in self._attributes.items()},
            paired_before=open_from,
            refreshed=float((last_step + 1) * self._step_seconds),
        )

    def _measure_lists(self, closed: int) -> tuple[CoClicks, int]:
        """Returns the co-clicks after the last whole round within `closed` clicks, and its end."""
        self._database.sort(self._lists, "known")
        co_clicks = self._earlier.co_clicks
        reached = co_clicks, 0
        start = 0
        count = len(self._unpaired.seconds)
        with console.bar("Comparing", self._first_documents[-1], " documents") as bar:
            while start <= count:
                end = start + co_clicks.left_in_round
                this_round = Round(co_clicks, self._unpaired.take(slice(start, end)))
                for columns in self._database.batches(
                    f"FROM {self._lists} WHERE known >= {start} AND known < {end}"
                ):
                    for some in _in_portions(columns):
                        bar.update(self._measure(some, this_round, start))
                if end <= count:
                    co_clicks = this_round.at_end()
                if end <= closed:
                    reached = co_clicks, end
                start = end
        self._database.sort(self._similarities, "number")
        return reached

    def _measure(self, columns: Arrays, this_round: Round, start: int) -> int:
        sizes = _values.lengths(columns["ids"])
        lists = np.arange(len(sizes)).repeat(sizes)
        windows = columns["recents"].flatten().to_numpy().reshape(-1, WINDOW)
        ids = columns["ids"].flatten().to_numpy()
        cosines = this_round.cosines(windows, lists, ids, columns["known"].to_numpy() - start)
        numbers = np.arange(len(ids)) + (columns["first"].to_numpy() - splits_of(sizes)[:-1])[lists]
        measures = similarities(cosines, windows, lists)
        self._database.append(self._similarities, {"number": numbers, **measures})
        return len(ids)

    def measures_of(self, part: int, lists: ShownLists) -> Measures:
        refreshed = self._refreshed(lists)
        users = users_of(lists, self.recent)
        saved = self._clicks.windows(users, self._clicks.ends(users, refreshed))
        first, end = self._first_documents[part : part + 2]
        stored = self._database.between(self._similarities, "number", first, end)
        windows = self._windows(lists)
        return (
            measures_in_windows(lists, self.recent, windows, self._attributes, refreshed)
            | hours_ago(lists, self.recent, saved, refreshed)
            | {name: stored[name].to_numpy() for name in SIMILARITIES}
        )

    def _refreshed(self, lists: ShownLists) -> np.ndarray:
        return seconds_of(lists.times_of_lists) // self._step_seconds * self._step_seconds

    def _windows(self, lists: ShownLists) -> np.ndarray:
        users = users_of(lists, self.recent)
        ends = self._clicks.ends(users, seconds_of(lists.times_of_lists))
        return with_past_ids(self._clicks.windows(users, ends)[0], lists, self.recent)


def _in_portions(columns: Arrays) -> Iterator[Arrays]:
    """Cuts lists into runs of a bounded number of documents."""
    portions = np.cumsum(_values.lengths(columns["ids"])) // _DOCUMENTS_AT_ONCE
    cuts = [*np.unique(portions, return_index=True)[1].tolist(), len(portions)]
    for start, end in itertools.pairwise(cuts):
        yield {name: column[start:end] for name, column in columns.items()}
