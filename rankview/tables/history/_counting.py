"""The three steps of counting one history, over a log that comes in parts in any order of time.

cells_of     reduces a part to cells: a key in a step
tallied      takes the cells by key, so that each can take in its key's earlier steps
features_of  gives a part's documents the measures of their cells

Between them the cells are sorted by key, and their measures back: by a database or by a cluster.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.console import log
from rankview.features import HISTORY_MEASURES, Feature, History
from rankview.tables._values import Arrays
from rankview.tables.history._counts import (
    column_of,
    half_lives_in_steps,
    means_by_document,
    prior_measures,
)
from rankview.tables.history._happenings import Happenings
from rankview.tables.history._lists import ShownLists, pairs_by_row
from rankview.tables.history._tally import (
    NO_TIMES,
    TIMES_OF,
    VIEWS,
    Tally,
    concatenated,
    measures_of,
)
from rankview.tables.history._traffic import Traffic

MAX_KEYS = 1_000_000  # That are kept of each history when the log has ended.
_SUMS = ("views", "clicks", "expected")
_TIMES = ("first_shown", "first_clicked", "last_shown", "last_clicked")


class PartKeys(NamedTuple):
    """The cell and the document of each key in a part."""

    cells: np.ndarray
    documents: np.ndarray
    document_count: int


class Cells(NamedTuple):
    columns: Arrays  # They lack the `number`, which says where a cell came from.
    keys: PartKeys

    @property
    def size(self) -> int:
        return len(self.columns["hash"])


class Tallied(NamedTuple):
    """Some keys at the end of the log, and how many there were before the rarest were cut."""

    tally: Tally
    key_count: int


class Counting:
    """One history's steps. Threads and workers can share it."""

    def __init__(self, history: History, features: list[Feature], traffic: Traffic) -> None:
        self.history = history
        self._names = [feature.name for feature in features]
        longest_views = len(HISTORY_MEASURES) * (len(history.half_lives) - 1) + VIEWS
        self._columns = [*(column_of(feature, history) for feature in features), longest_views]
        self._traffic = traffic
        self._half_lives = half_lives_in_steps(history, traffic.step_seconds)
        self._max_keys = MAX_KEYS

    def cells_of(self, lists: ShownLists, happenings: Happenings, each_tag: bool) -> Cells:
        keys = lists.entries(self.history.keys, each_tag)
        document_count = len(lists.list_of_document)
        counted, key_numbers = pairs_by_row(happenings.documents, keys.documents, document_count)
        expected = self._traffic.expected_clicks(happenings)
        amounts = np.stack([happenings.views, happenings.clicks, expected], axis=1)
        entries = Tally(
            keys.hashes[key_numbers],
            happenings.steps(self._traffic.step_seconds)[counted],
            amounts[counted, None, :],
            [pa.array(key_numbers)],
            np.where(amounts[:, TIMES_OF] > 0, happenings.seconds[:, None], NO_TIMES)[counted],
        )
        cells, cell_of_entry = entries.merged()

        numbers = {
            "hash": cells.hashes,
            "step": cells.steps,
            **dict(zip(_SUMS, cells.sums[:, 0].T)),
            **dict(zip(_TIMES, cells.times.T)),
        }
        columns = {name: pa.array(values) for name, values in numbers.items()}
        for index, (texts, places) in enumerate(zip(keys.texts, keys.parts)):
            columns[f"text{index}"] = texts.take(places[cells.texts[0].to_numpy()])
        # The first happenings are the views, one for each document.
        cell_of_key = cell_of_entry[: len(keys.hashes)].astype(np.int32)
        return Cells(
            columns, PartKeys(cell_of_key, keys.documents.astype(np.int32), document_count)
        )

    def tallied(
        self,
        batches: Iterable[Arrays],
        earlier: Tally | None,
        last_step: int,
        on_measures: Callable[[Arrays], object] | None,
    ) -> Iterator[Tallied]:
        """Works out each cell's past, and yields the keys as they are at the end of the log.

        Args:
          batches: Cells in the order of their hash, step and number, with no key in two batches.
          on_measures: Is given the `number` and the measures of some cells.
        """
        for cells, numbers in self._whole_keys(batches, earlier):
            tally, row_of_cell = cells.merged()
            if on_measures and len(numbers):
                on_measures(self._measures(tally, row_of_cell[: len(numbers)], numbers))
            yield Tallied(tally.folded_into(last_step - 1, self._half_lives), tally.key_count)

    def most_shown(self, parts: Iterable[Tallied]) -> Tallied:
        """Joins different keys, which come in the order of their hashes, and cuts the rarest."""
        kept: list[Tally] = []
        key_count = 0
        kept_count = 0
        for tally, count in parts:
            kept.append(tally)
            key_count += count
            kept_count += count
            if kept_count > 2 * self._max_keys:
                kept = [concatenated(kept).most_shown(self._max_keys)]
                kept_count = self._max_keys
        tally = concatenated(kept)
        is_too_long = key_count > self._max_keys
        return Tallied(tally.most_shown(self._max_keys) if is_too_long else tally, key_count)

    def least_views(self, whole: Tallied) -> float:
        """Returns how many a key needs for service to know it, and warns if that is any."""
        if whole.key_count <= self._max_keys:
            return 0
        log.warning(
            "The history by %s has %s keys, and only the %s most shown are kept. In training too, "
            "a key counts as unseen until it has been shown as often as those.",
            ",".join(self.history.keys),
            f"{whole.key_count:,}",
            f"{self._max_keys:,}",
        )
        return float(whole.tally.views_by_key()[1].min())

    def features_of(self, keys: PartKeys, measured: Arrays | None, least_views: float) -> Arrays:
        """Returns each feature's values for a part's documents, given any cells' measures."""
        prior = prior_measures(self.history)[:, self._columns]
        measures = prior[:0]
        if measured:
            _, *columns = measured.values()
            measures = np.stack([column.to_numpy() for column in columns], axis=1)
        if least_views:  # By its past alone, since whether it is kept depends on its future.
            measures = np.where(measures[:, -1:] >= np.float32(least_views), measures, prior)
        means = means_by_document(measures[keys.cells], keys.documents, keys.document_count, prior)
        return dict(zip(self._names, map(pa.array, np.ascontiguousarray(means.T))))

    def _whole_keys(
        self, batches: Iterable[Arrays], earlier: Tally | None
    ) -> Iterator[tuple[Tally, np.ndarray]]:
        """Yields all rows of some keys: first the cells, with their numbers, then earlier rows."""
        start = 0
        for columns in batches:
            cells = self._as_tally(columns)
            if earlier and len(cells.hashes):
                end = int(earlier.hashes.searchsorted(cells.hashes[-1], "right"))
                cells = concatenated([cells, earlier.take(np.arange(start, end))])
                start = end
            yield cells, columns["number"].to_numpy()
        if earlier:
            yield earlier.take(np.arange(start, len(earlier.hashes))), np.zeros(0, np.int64)

    def _as_tally(self, columns: Arrays) -> Tally:
        sums = np.stack([columns[name].to_numpy() for name in _SUMS], axis=1)
        return Tally(
            columns["hash"].to_numpy(),
            columns["step"].to_numpy(),
            np.repeat(sums[:, None, :], len(self._half_lives), axis=1),
            [columns[f"text{index}"] for index in range(len(self.history.keys))],
            np.stack([columns[name].to_numpy() for name in _TIMES], axis=1),
        )

    def _measures(self, tally: Tally, rows: np.ndarray, numbers: np.ndarray) -> Arrays:
        measures = measures_of(
            tally.sums_before(self._half_lives),
            tally.times_before(),
            self._traffic.prior_weights(tally.steps),
            tally.steps * self._traffic.step_seconds,
        )
        columns = {f"measure{index}": measures[rows, at] for index, at in enumerate(self._columns)}
        return {name: pa.array(cells) for name, cells in {"number": numbers, **columns}.items()}
