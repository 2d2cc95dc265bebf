"""The sums of one history by key and day, and how they decay."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

VIEWS, CLICKS, EXPECTED = range(3)


class Tally(NamedTuple):
    """A row for each key and day.

    Attributes:
      sums: `[rows, half-lives, 3]`: the views, the clicks, and the clicks that were to be expected.
      texts: For each part of the key, its value in each row.
    """

    hashes: np.ndarray
    days: np.ndarray
    sums: np.ndarray
    texts: Sequence[pa.Array]

    def take(self, rows: np.ndarray) -> "Tally":
        texts = [part.take(rows) for part in self.texts]
        return Tally(self.hashes[rows], self.days[rows], self.sums[rows], texts)

    def merged(self) -> tuple["Tally", np.ndarray]:
        """Returns one row for each key and day, in that order, and where each row has gone."""
        order = np.lexsort((self.days, self.hashes))
        is_first = _differs_from_last(self.hashes[order]) | _differs_from_last(self.days[order])
        firsts = np.flatnonzero(is_first)
        new_rows = np.empty(len(order), np.int64)
        new_rows[order] = np.cumsum(is_first) - 1
        sums = np.add.reduceat(self.sums[order], firsts) if len(order) else self.sums
        # The latest row has the key's text, even if the earlier ones were stored without.
        lasts = np.append(firsts[1:], len(order))[: len(firsts)] - 1
        return self.take(order[lasts])._replace(sums=sums), new_rows

    def sums_before(self, half_lives: Sequence[float]) -> np.ndarray:
        """Returns, for each row of a merged tally, its key's decayed sums over the earlier days.

        The day before counts in full.
        """
        is_new_key = _differs_from_last(self.hashes)
        gaps = np.where(is_new_key, np.inf, np.diff(self.days, prepend=0))
        decays = _decays(gaps, half_lives)
        # Each round doubles the number of earlier rows that a row's total takes in.
        totals = self.sums.astype(float)
        reach = 1
        while decays.any():
            totals[reach:] += decays[reach:] * totals[:-reach]
            decays[reach:] *= decays[:-reach]
            reach *= 2
        return np.roll(totals, 1, axis=0) * _decays(gaps - 1, half_lives)

    def folded_into(self, day: int, half_lives: Sequence[float]) -> "Tally":
        """Returns a merged tally in which all earlier days have decayed into this one."""
        decays = _decays(np.maximum(day - self.days, 0), half_lives)
        moved = self._replace(days=np.maximum(self.days, day), sums=self.sums * decays)
        return moved.merged()[0]

    def views_by_key(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's key by its number, and the keys' views under the longest half-life."""
        _, key_of_row = np.unique(self.hashes, return_inverse=True)
        return key_of_row, np.bincount(key_of_row, self.sums[:, -1, VIEWS])

    def most_shown(self, limit: int) -> "Tally":
        """Returns the rows of so many keys."""
        key_of_row, views = self.views_by_key()
        is_kept = np.zeros(len(views), bool)
        is_kept[np.argsort(-views, kind="stable")[:limit]] = True
        return self.take(np.flatnonzero(is_kept[key_of_row]))

    @property
    def key_count(self) -> int:
        """The number of keys in a merged tally."""
        return int(_differs_from_last(self.hashes).sum())


def concatenated(tallies: Sequence[Tally]) -> Tally:
    hashes, days, sums, texts = zip(*tallies)
    joined_texts = [pa.concat_arrays(list(parts)) for parts in zip(*texts)]
    return Tally(np.concatenate(hashes), np.concatenate(days), np.concatenate(sums), joined_texts)


def measures_of(sums: np.ndarray, prior_weights: np.ndarray | float) -> np.ndarray:
    """Returns `[rows, half-lives, 3]` float32 in the order of `HISTORY_MEASURES`."""
    prior = np.reshape(prior_weights, (-1, 1))
    rates = (sums[:, :, CLICKS] + prior) / (sums[:, :, EXPECTED] + prior)
    return np.stack([sums[:, :, VIEWS], sums[:, :, CLICKS], rates], axis=2).astype(np.float32)


def _differs_from_last(values: np.ndarray) -> np.ndarray:
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def _decays(days: np.ndarray, half_lives: Sequence[float]) -> np.ndarray:
    """Returns `[rows, half-lives, 1]`: what is left of an event after so many days."""
    return np.exp2(-days[:, None] / np.array(half_lives))[:, :, None]
