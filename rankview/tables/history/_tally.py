"""The sums of one history by key and step, and how they decay."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.features import SECONDS_AN_HOUR
from rankview.tables._hashes import first_of_run, starts_of_runs

VIEWS, CLICKS, EXPECTED = range(3)
RATE, TREND = 2, 3  # Among the measures of a half-life, after the views and the clicks.
FIRST_SHOWN, FIRST_CLICKED, LAST_SHOWN, LAST_CLICKED = range(4)
NO_TIMES = (np.inf, np.inf, -np.inf, -np.inf)
TIMES_OF = [VIEWS, CLICKS, VIEWS, CLICKS]
NEVER = 100_000  # The hours since what has not happened. Nothing is longer ago.
_OLD = 365 * 24  # A key's age stops here. Beyond, it would mostly tell how old the log is.


class Tally(NamedTuple):
    """A row for each key and step. Half-lives are given in steps.

    Attributes:
      sums: `[rows, half-lives, 3]`: the views, the clicks, and the clicks that were to be expected.
      texts: For each part of the key, its value in each row.
      times: `[rows, 4]`, in seconds: when the key was first shown and first clicked, and when last.
    """

    hashes: np.ndarray
    steps: np.ndarray
    sums: np.ndarray
    texts: Sequence[pa.Array]
    times: np.ndarray = np.zeros((0, 4))  # A pickle of version 0.3 has none.

    def take(self, rows: np.ndarray) -> "Tally":
        texts = [part.take(rows) for part in self.texts]
        return Tally(self.hashes[rows], self.steps[rows], self.sums[rows], texts, self.times[rows])

    def merged(self) -> tuple["Tally", np.ndarray]:
        """Returns one row for each key and step, in that order, and where each row has gone."""
        if not len(self.hashes):
            return self, np.zeros(0, np.int64)
        order = _order(self.hashes, self.steps)
        is_first = starts_of_runs(self.hashes[order]) | starts_of_runs(self.steps[order])
        firsts = np.flatnonzero(is_first)
        new_rows = np.empty(len(order), np.int64)
        new_rows[order] = np.cumsum(is_first) - 1
        if len(firsts) == len(order):
            return self.take(order), new_rows

        sums = [np.bincount(new_rows, part) for part in self.sums.reshape(len(order), -1).T]
        times = [
            (np.minimum if index < LAST_SHOWN else np.maximum).reduceat(part, firsts)
            for index, part in enumerate(self.times[order].T)
        ]
        # The latest row has the key's text, even if the earlier ones were stored without.
        lasts = order[np.append(firsts[1:], len(order)) - 1]
        merged = Tally(
            self.hashes[lasts],
            self.steps[lasts],
            np.stack(sums, axis=1).reshape(len(firsts), -1, 3),
            [part.take(lasts) for part in self.texts],
            np.stack(times, axis=1),
        )
        return merged, new_rows

    def sums_before(self, half_lives: np.ndarray) -> np.ndarray:
        """Returns, for each row of a merged tally, its key's decayed sums over the earlier steps.

        The step before counts in full.
        """
        is_new_key = starts_of_runs(self.hashes)
        gaps = np.where(is_new_key, np.inf, np.diff(self.steps, prepend=0))
        decays = _decays(gaps, half_lives)
        # Each round doubles the number of earlier rows that a row's total takes in.
        totals = self.sums.astype(float)
        reach = 1
        while decays.any():
            totals[reach:] += decays[reach:] * totals[:-reach]
            decays[reach:] *= decays[:-reach]
            reach *= 2
        return np.roll(totals, 1, axis=0) * _decays(gaps - 1, half_lives)

    def times_before(self) -> np.ndarray:
        """Returns, for each row of a merged tally, its key's times over the earlier steps."""
        rows = np.arange(len(self.hashes))
        first_of_key = first_of_run(starts_of_runs(self.hashes))
        before = np.empty_like(self.times)
        for index, none in enumerate(NO_TIMES):
            times = self.times[:, index]
            is_known = np.isfinite(times)
            if index < LAST_SHOWN:
                is_known[is_known] = starts_of_runs(self.hashes[is_known])
            sources = np.maximum.accumulate(np.roll(np.where(is_known, rows, -1), 1) * (rows > 0))
            has_source = (sources >= first_of_key) & (sources < rows)
            before[:, index] = np.where(has_source & is_known[sources], times[sources], none)
        return before

    def folded_into(self, step: int, half_lives: np.ndarray) -> "Tally":
        """Returns a merged tally in which all earlier steps have decayed into this one."""
        decays = _decays(np.maximum(step - self.steps, 0), half_lives)
        moved = self._replace(steps=np.maximum(self.steps, step), sums=self.sums * decays)
        return moved.merged()[0]

    def views_by_key(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's key by its number, and the keys' views under the longest half-life."""
        key_of_row = np.cumsum(starts_of_runs(self.hashes)) - 1
        return key_of_row, np.bincount(key_of_row, self.sums[:, -1, VIEWS])

    def most_shown(self, limit: int) -> "Tally":
        """Returns the rows of so many keys of a merged tally."""
        key_of_row, views = self.views_by_key()
        is_kept = np.zeros(len(views), bool)
        is_kept[np.argsort(-views, kind="stable")[:limit]] = True
        return self.take(np.flatnonzero(is_kept[key_of_row]))

    @property
    def key_count(self) -> int:
        """The number of keys in a merged tally."""
        return int(starts_of_runs(self.hashes).sum())


def _order(hashes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Sorts by both. It is quicker than `lexsort` on rows that are nearly in order by either."""
    order = np.argsort(hashes, kind="stable")
    keys = np.cumsum(starts_of_runs(hashes[order]))
    span = steps.max() - steps.min() + 1
    return order[np.argsort(keys * span + steps[order], kind="stable")]


def concatenated(tallies: Sequence[Tally]) -> Tally:
    hashes, steps, sums, texts, times = zip(*tallies)
    return Tally(
        np.concatenate(hashes),
        np.concatenate(steps),
        np.concatenate(sums),
        [pa.concat_arrays(list(parts)) for parts in zip(*texts)],
        np.concatenate(times),
    )


def measures_of(
    sums: np.ndarray, times: np.ndarray, prior_weights: np.ndarray, now: np.ndarray
) -> np.ndarray:
    """Returns float32 rows: `HISTORY_MEASURES` for each half-life, and then `HISTORY_TIMES`.

    `now` is the time of the last refresh, in seconds. A trend is the share of all clicks that is
    left, so it needs the first half-life to be FOREVER.
    """
    prior = prior_weights[:, None]
    clicks = sums[:, :, CLICKS]
    measures = np.empty((len(sums), sums.shape[1] + 1, 4), np.float32)
    measures[:, :-1, :RATE] = sums[:, :, :EXPECTED]
    measures[:, :-1, RATE] = (clicks + prior) / (sums[:, :, EXPECTED] + prior)
    measures[:, :-1, TREND] = (clicks + prior / 3) / (clicks[:, :1] + prior)
    measures[:, -1] = hours_from(times, now[:, None])
    np.minimum(measures[:, -1, FIRST_SHOWN], _OLD, out=measures[:, -1, FIRST_SHOWN])
    return measures.reshape(len(sums), 4 * (sums.shape[1] + 1))


def hours_from(seconds: np.ndarray, now: np.ndarray) -> np.ndarray:
    return ((now - seconds) / SECONDS_AN_HOUR).clip(0, NEVER)


def _decays(steps: np.ndarray, half_lives: np.ndarray) -> np.ndarray:
    """Returns `[rows, half-lives, 1]`: what is left of an event after so many steps."""
    return np.exp2(-steps[:, None] / half_lives)[:, :, None]
