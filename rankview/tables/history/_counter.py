"""Counts one history over a log that comes in parts, in any order of time.

Each part is reduced to cells: a key in a step. The database sorts them by their key, so that each
can take in its key's earlier steps, and then sorts the results back.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.console import log
from rankview.features import HISTORY_MEASURES, Feature, History
from rankview.tables._database import Database
from rankview.tables._spill import Spill, Spilled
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


class _Part(NamedTuple):
    """The numbers of a part's cells, and the cell and the document of each of its keys."""

    first_cell: int
    end_cell: int
    document_count: int
    keys: Spilled


class Counter:
    """Call `add` for each part, then `finish`, then `measures_of`.

    Args:
      name: One that no other table in the database starts with.
    """

    def __init__(
        self,
        history: History,
        features: list[Feature],
        traffic: Traffic,
        database: Database,
        name: str,
        stack: contextlib.ExitStack,
    ) -> None:
        self.history = history
        self._names = [feature.name for feature in features]
        longest_views = len(HISTORY_MEASURES) * (len(history.half_lives) - 1) + VIEWS
        self._columns = [*(column_of(feature, history) for feature in features), longest_views]
        self._traffic = traffic
        self._half_lives = half_lives_in_steps(history, traffic.step_seconds)
        self._database = database
        self._cells = f"{name}_cells"
        self._measures = f"{name}_measures"
        self._spill = Spill.within(stack)
        self._parts: list[_Part] = []
        self._least_views = 0.0  # That a key needs for service to know it.

    def add(self, lists: ShownLists, happenings: Happenings, each_tag: bool) -> None:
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

        first_cell = self._parts[-1].end_cell if self._parts else 0
        end_cell = first_cell + len(cells.hashes)
        columns = {
            "hash": cells.hashes,
            "step": cells.steps,
            "number": np.arange(first_cell, end_cell),
            **dict(zip(_SUMS, cells.sums[:, 0].T)),
            **dict(zip(_TIMES, cells.times.T)),
        }
        for index, (texts, places) in enumerate(zip(keys.texts, keys.parts)):
            columns[f"text{index}"] = texts.take(places[cells.texts[0].to_numpy()])
        self._database.append(self._cells, columns)

        # The first happenings are the views, one for each document.
        cell_of_key = cell_of_entry[: len(keys.hashes)].astype(np.int32)
        spilled = self._spill.put({}, cell_of_key, keys.documents.astype(np.int32))
        self._parts.append(_Part(first_cell, end_cell, document_count, spilled))

    def finish(self, earlier: Tally | None, last_step: int, with_measures: bool) -> Tally:
        """Works out each cell's past, and returns the tally at the end of the log."""
        kept: list[Tally] = []
        key_count = 0
        kept_count = 0
        for cells, numbers in self._whole_keys(earlier):
            tally, row_of_cell = cells.merged()
            if with_measures and len(numbers):
                self._put_measures(tally, row_of_cell[: len(numbers)], numbers)
            kept.append(tally.folded_into(last_step - 1, self._half_lives))
            key_count += tally.key_count
            kept_count += tally.key_count
            if kept_count > 2 * MAX_KEYS:
                kept = [concatenated(kept).most_shown(MAX_KEYS)]
                kept_count = MAX_KEYS
        self._database.run(f"DROP TABLE {self._cells}")
        if with_measures and self._parts[-1].end_cell:
            self._database.sort(self._measures, "number")
        if key_count <= MAX_KEYS:
            return concatenated(kept)
        log.warning(
            "The history by %s has %s keys, and only the %s most shown are kept. In training too, "
            "a key counts as unseen until it has been shown as often as those.",
            ",".join(self.history.keys),
            f"{key_count:,}",
            f"{MAX_KEYS:,}",
        )
        tally = concatenated(kept).most_shown(MAX_KEYS)
        self._least_views = float(tally.views_by_key()[1].min())
        return tally

    def _whole_keys(self, earlier: Tally | None) -> Iterator[tuple[Tally, np.ndarray]]:
        """Yields all rows of some keys: first the cells, with their numbers, then earlier rows."""
        start = 0
        for columns in self._database.groups(self._cells, "hash", then="step, number"):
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

    def _put_measures(self, tally: Tally, rows: np.ndarray, numbers: np.ndarray) -> None:
        measures = measures_of(
            tally.sums_before(self._half_lives),
            tally.times_before(),
            self._traffic.prior_weights(tally.steps),
            tally.steps * self._traffic.step_seconds,
        )
        columns = {f"measure{index}": measures[rows, at] for index, at in enumerate(self._columns)}
        self._database.append(self._measures, {"number": numbers, **columns})

    def measures_of(self, part: int) -> dict[str, np.ndarray]:
        """Returns each feature's values for a part's documents."""
        first_cell, end_cell, document_count, spilled = self._parts[part]
        _, (cell_of_key, documents) = self._spill.get(spilled)
        prior = prior_measures(self.history)[:, self._columns]
        measures = prior[:0]
        if end_cell > first_cell:
            _, *columns = self._database.between(
                self._measures, "number", first_cell, end_cell
            ).values()
            measures = np.stack([column.to_numpy() for column in columns], axis=1)
        if self._least_views:  # By its past alone, since whether it is kept depends on its future.
            measures = np.where(measures[:, -1:] >= np.float32(self._least_views), measures, prior)
        means = means_by_document(measures[cell_of_key], documents, document_count, prior)
        return dict(zip(self._names, np.ascontiguousarray(means.T)))
