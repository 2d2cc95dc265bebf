"""Counts one history in this process. The database sorts the cells by key, and the results back."""

import contextlib
import functools
from typing import NamedTuple

import numpy as np

from rankview.tables._database import Database
from rankview.tables._spill import Spill, Spilled
from rankview.tables._values import Arrays
from rankview.tables.history._counting import Cells, Counting, PartKeys
from rankview.tables.history._tally import Tally


class _Part(NamedTuple):
    """The numbers of a part's cells, and the arrays of its `PartKeys`."""

    first_cell: int
    end_cell: int
    document_count: int
    keys: Spilled


class Counter:
    """Call `add` for each part, then `finish`, then `features_of`.

    Args:
      name: One that no other table in the database starts with.
    """

    def __init__(
        self, counting: Counting, database: Database, name: str, stack: contextlib.ExitStack
    ) -> None:
        self._counting = counting
        self._database = database
        self._cells = f"{name}_cells"
        self._measures = f"{name}_measures"
        self._spill = Spill.within(stack)
        self._parts: list[_Part] = []
        self._least_views = 0.0

    def add(self, cells: Cells) -> None:
        first_cell = self._parts[-1].end_cell if self._parts else 0
        end_cell = first_cell + cells.size
        numbers = np.arange(first_cell, end_cell)
        self._database.append(self._cells, {**cells.columns, "number": numbers})
        spilled = self._spill.put({}, cells.keys.cells, cells.keys.documents)
        self._parts.append(_Part(first_cell, end_cell, cells.keys.document_count, spilled))

    def finish(self, earlier: Tally | None, last_step: int, with_measures: bool) -> Tally:
        """Returns the tally at the end of the log."""
        batches = self._database.groups(self._cells, "hash", then="step, number")
        keep = functools.partial(self._database.append, self._measures) if with_measures else None
        whole = self._counting.most_shown(self._counting.tallied(batches, earlier, last_step, keep))
        self._database.run(f"DROP TABLE {self._cells}")
        if with_measures and self._parts[-1].end_cell:
            self._database.sort(self._measures, "number")
        self._least_views = self._counting.least_views(whole)
        return whole.tally

    def features_of(self, part: int) -> Arrays:
        first_cell, end_cell, document_count, spilled = self._parts[part]
        _, (cells, documents) = self._spill.get(spilled)
        measured = None
        if end_cell > first_cell:
            measured = self._database.between(self._measures, "number", first_cell, end_cell)
        keys = PartKeys(cells, documents, document_count)
        return self._counting.features_of(keys, measured, self._least_views)
