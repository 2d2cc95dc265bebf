"""How often two documents were clicked one soon after the other, and the cosine that follows.

Each click is paired with its user's recent ones. The clicks are taken in rounds, in the order of
time, and after each round a document keeps only its nearest neighbours. Rounds are counted in
clicks, so the result is the same however the log was cut into files.

A document is known here by half of its hash, so that a pair fits in one number.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from rankview.tables._hashes import first_of_run, rows_of_keys, starts_of_runs
from rankview.tables.history.recent._clicks import WINDOW

ROUND = 100_000
MAX_NEIGHBOURS = 1000
MAX_PAIRS = 10_000_000  # Past that, each document keeps fewer.

# By how many clicks apart the two were. Whole numbers add up alike in any order.
_WEIGHTS = np.round(20 / np.sqrt(np.arange(1, WINDOW + 1))).astype(np.int64)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


def short_ids(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> _HALF).astype(np.uint32)


def _pair_keys(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return (firsts.astype(np.uint64) << _HALF) | seconds


class PairedClicks(NamedTuple):
    """Clicks in the order of time, with the `[clicks, WINDOW]` documents before each."""

    seconds: np.ndarray = np.zeros(0)
    documents: np.ndarray = np.zeros(0, np.uint32)
    windows: np.ndarray = np.zeros((0, WINDOW), np.uint32)

    def take(self, rows: np.ndarray | slice) -> "PairedClicks":
        return PairedClicks(self.seconds[rows], self.documents[rows], self.windows[rows])


class Sums(NamedTuple):
    """A weight for each key, in the order of the keys."""

    keys: np.ndarray = np.zeros(0, np.uint64)
    weights: np.ndarray = np.zeros(0, np.float32)

    def of(self, keys: np.ndarray) -> np.ndarray:
        if not len(self.keys):
            return np.zeros(len(keys), np.float32)
        rows = self.keys.searchsorted(keys)
        return self.weights.take(rows, mode="clip") * (self.keys.take(rows, mode="clip") == keys)


@dataclasses.dataclass(frozen=True, eq=False)
class CoClicks:
    """The weight of each pair, both ways round, and each document's total over its pairs."""

    pairs: Sums = Sums()
    totals: Sums = Sums()
    click_count: int = 0

    @property
    def left_in_round(self) -> int:
        return ROUND - self.click_count % ROUND

    def plus(self, clicks: PairedClicks) -> "CoClicks":
        co_clicks = self
        while len(clicks.seconds):
            count = co_clicks.left_in_round
            co_clicks = Round(co_clicks, clicks.take(slice(count))).at_end()
            clicks = clicks.take(slice(count, None))
        return co_clicks

    def cosines(self, windows: np.ndarray, lists: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Returns `[documents, WINDOW]`: how like each of its list's recent ones a document is."""
        recents = windows[lists]
        # A search is quickest among the pairs that the last one went through.
        weights = self.pairs.of(_pair_keys(recents.T, ids).ravel()).reshape(WINDOW, -1).T
        of_recents = self.totals.of(windows.ravel()).reshape(windows.shape)
        return _cosines(weights, of_recents[lists], self.totals.of(ids)[:, None])


def _cosines(weights: np.ndarray, totals: np.ndarray, other_totals: np.ndarray) -> np.ndarray:
    return weights / np.sqrt(np.maximum(totals * other_totals, 1))


class Round:
    """Some more clicks of one round, which tells what was known after any number of them."""

    def __init__(self, before: CoClicks, clicks: PairedClicks) -> None:
        is_pair = (clicks.windows != 0) & (clicks.windows != clicks.documents[:, None])
        numbers, distances = np.nonzero(is_pair)
        ends = np.stack([clicks.documents[numbers], clicks.windows[is_pair]], axis=1)
        numbers = numbers.repeat(2)
        weights = _WEIGHTS[distances].repeat(2)
        keys = _pair_keys(ends, ends[:, ::-1]).ravel()
        self._pairs = _Growth(before.pairs, keys, numbers, weights)
        self._totals = _Growth(before.totals, ends.ravel().astype(np.uint64), numbers, weights)
        self._click_count = before.click_count + len(clicks.seconds)
        self._is_whole = len(clicks.seconds) == before.left_in_round

    def cosines(
        self, windows: np.ndarray, lists: np.ndarray, ids: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """Works like `CoClicks.cosines`, with the number of clicks that each list has `known`."""
        recents = windows[lists].T
        is_filled = recents != 0
        weights = np.zeros(recents.shape, np.float32)
        weights[is_filled] = self._pairs.of(
            _pair_keys(recents, ids)[is_filled],
            np.broadcast_to(known[lists], recents.shape)[is_filled],
        )
        of_recents = self._totals.of(windows.ravel(), known.repeat(WINDOW)).reshape(windows.shape)
        return _cosines(weights.T, of_recents[lists], self._totals.of(ids, known[lists])[:, None])

    def at_end(self) -> CoClicks:
        pairs = self._pairs.at_end()
        totals = self._totals.at_end()
        if self._is_whole:
            pairs = _nearest(pairs, totals)
        return CoClicks(pairs, totals, self._click_count)


class _Growth:
    """Sums, and what each of some numbered clicks adds to them."""

    def __init__(
        self, before: Sums, keys: np.ndarray, numbers: np.ndarray, weights: np.ndarray
    ) -> None:
        order = np.argsort(keys, kind="stable")
        is_first = starts_of_runs(keys[order])
        grown = keys[order[is_first]]
        places = before.keys.searchsorted(grown)
        is_new = rows_of_keys(before.keys, grown) < 0
        self._keys = np.insert(before.keys, places[is_new], grown[is_new])
        self._before = np.insert(before.weights, places[is_new], 0)

        rows = (places + np.cumsum(is_new) - is_new)[np.cumsum(is_first) - 1]
        self._additions = rows * (ROUND + 1) + numbers[order]
        self._running = np.concatenate([[0], np.cumsum(weights[order])])
        counts = np.bincount(rows, minlength=len(self._keys))
        self._first_additions = np.concatenate([[0], np.cumsum(counts)])

    def of(self, keys: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Returns each key's sum, with the additions of the clicks that are numbered below."""
        rows = rows_of_keys(self._keys, keys.astype(np.uint64, copy=False))
        found = np.flatnonzero(rows >= 0)
        rows = rows[found]
        ends = self._additions.searchsorted(rows * (ROUND + 1) + known[found])
        sums = np.zeros(len(keys), np.float32)
        added = self._running[ends] - self._running[self._first_additions[rows]]
        sums[found] = self._before[rows] + added
        return sums

    def at_end(self) -> Sums:
        added = np.diff(self._running[self._first_additions])
        return Sums(self._keys, (self._before + added).astype(np.float32))


def _nearest(pairs: Sums, totals: Sums) -> Sums:
    """Returns the pairs with only the most similar neighbours of each document."""
    is_first = starts_of_runs(pairs.keys >> _HALF)
    counts = np.diff(np.flatnonzero(is_first), append=len(is_first))
    limit = MAX_NEIGHBOURS
    while limit > 1 and np.minimum(counts, limit).sum() > MAX_PAIRS:
        limit = limit * 3 // 4
    crowded = np.flatnonzero((counts > limit).repeat(counts))
    if not crowded.size:
        return pairs
    # The document's own total is the same in all its pairs.
    likeness = pairs.weights[crowded] / np.sqrt(totals.of(pairs.keys[crowded] & _LOW_HALF))
    # Positive floats sort as their bits do.
    ranks = _pair_keys(pairs.keys[crowded] >> _HALF, ~likeness.view(np.uint32))
    order = np.argsort(ranks, kind="stable")
    places = np.arange(len(crowded)) - first_of_run(is_first[crowded])
    is_kept = np.ones(len(is_first), bool)
    is_kept[crowded[order[places >= limit]]] = False
    return Sums(pairs.keys[is_kept], pairs.weights[is_kept])
