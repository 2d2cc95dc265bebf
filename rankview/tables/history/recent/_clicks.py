"""Each user's clicks, in the order of time."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from rankview.tables._hashes import rows_of_keys, starts_of_runs

WINDOW = 20  # How many of a user's clicks are recent.
NOBODY = np.uint64(0)  # In place of the hash of a user or a document.
_CLICKS_AGO = np.arange(1, WINDOW + 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Clicks:
    """Hashes of users and documents, and times in seconds, ordered by user and then by time."""

    users: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint64))
    seconds: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    documents: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint64))

    def take(self, rows: np.ndarray) -> "Clicks":
        return Clicks(self.users[rows], self.seconds[rows], self.documents[rows])

    def ends(self, users: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """Returns the row after each user's last click, or the last before a time."""
        if before is None:
            return self.users.searchsorted(users, "right")
        distinct_users, distinct_times, places = self._places
        numbers = rows_of_keys(distinct_users, users)
        return places.searchsorted(
            numbers * (len(distinct_times) + 1) + distinct_times.searchsorted(before)
        )

    @functools.cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The users, the times, and for each click one number that sorts as both do."""
        is_first = starts_of_runs(self.users)
        times, ranks = np.unique(self.seconds, return_inverse=True)
        return self.users[is_first], times, (np.cumsum(is_first) - 1) * (len(times) + 1) + ranks

    def windows(self, users: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns `[users, WINDOW]` documents and times, the latest first, and then NOBODY."""
        rows = ends[:, None] - _CLICKS_AGO
        if not len(self.users):
            return np.zeros(rows.shape, np.uint64), np.zeros(rows.shape)
        users = users[:, None]
        is_own = (rows >= 0) & (self.users.take(rows, mode="clip") == users) & (users != NOBODY)
        documents = np.where(is_own, self.documents.take(rows, mode="clip"), NOBODY)
        return documents, self.seconds.take(rows, mode="clip")

    def latest(self, open_from: float, max_users: int) -> "Clicks":
        """Returns what later lists can need, of the users who clicked last.

        That is each user's clicks from `open_from` on, and the window before them.
        """
        rows = np.arange(len(self.users))
        is_needed = rows >= self.ends(self.users, np.full(len(rows), open_from)) - WINDOW
        is_needed &= self.users != NOBODY
        is_first = starts_of_runs(self.users)
        last_times = self.seconds[np.roll(is_first, -1)]
        is_active = np.zeros(len(last_times), bool)
        is_active[np.argsort(-last_times, kind="stable")[:max_users]] = True
        return self.take(np.flatnonzero(is_needed & is_active[np.cumsum(is_first) - 1]))

    @property
    def user_count(self) -> int:
        return int((starts_of_runs(self.users) & (self.users != NOBODY)).sum())


def in_order(parts: Sequence[Clicks]) -> tuple[Clicks, np.ndarray]:
    """Joins clicks that are in no order. Also returns where each came from."""
    clicks = Clicks(
        np.concatenate([part.users for part in parts]),
        np.concatenate([part.seconds for part in parts]),
        np.concatenate([part.documents for part in parts]),
    )
    order = np.lexsort((clicks.seconds, clicks.users))
    return clicks.take(order), order


def followed_by(windows: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Fills up windows with the documents of others, which were clicked before."""
    both = np.concatenate([windows, earlier], axis=1)
    order = np.argsort(both == NOBODY, axis=1, kind="stable")[:, :WINDOW]
    return np.take_along_axis(both, order, axis=1)
