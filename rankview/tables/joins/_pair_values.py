"""Values for pairs of a query and a document, and how such pairs are found.

Arrow takes a second to index two million pairs. So a quick hash picks out the few that may match,
and only those are compared as text.
"""

import dataclasses
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.tables import _values
from rankview.tables._hashes import rough_hashes, starts_of_runs, with_part
from rankview.tables.columns._keys import combined_ids

_SLOTS_A_HASH = 32  # So one other pair in 32 is picked by chance.
_MOST_SLOT_BITS = 26


@dataclasses.dataclass(frozen=True, eq=False)
class Pairs:
    """A label or a score for each pair of a query id and a document id."""

    queries: pa.Array
    documents: pa.Array
    values: np.ndarray

    def keys(self) -> pa.Array:
        """Returns one id for each pair."""
        return combined_ids([self.queries, self.documents])

    def filter(self, is_kept: np.ndarray) -> "Pairs":
        if is_kept.all():
            return self
        kept = pa.array(is_kept)
        return Pairs(self.queries.filter(kept), self.documents.filter(kept), self.values[is_kept])

    def first_rows(self) -> np.ndarray:
        """Returns, for each row, the first one that has the same pair."""
        rows = np.arange(len(self.values))
        ordered = np.sort(self._hashes)
        is_picked = self._may_be_among(ordered[~starts_of_runs(ordered)])
        keys = self.filter(is_picked).keys()
        rows[is_picked] = rows[is_picked][pc.index_in(keys, keys).to_numpy()]
        return rows

    def rows_in(self, others: "Pairs") -> np.ndarray:
        """Returns where each pair is among the others, or -1 if it is not."""
        is_picked = self._may_be_among(others._hashes)
        rows = np.full(len(self.values), -1)
        found = pc.index_in(self.filter(is_picked).keys(), others.keys())
        rows[is_picked] = found.fill_null(-1).to_numpy()
        return rows

    def queries_among(self, known: pa.Array) -> np.ndarray:
        """Returns where each pair's query is among some, or -1 if it is not."""
        heads, counts = self._runs_of_queries
        return pc.index_in(heads, known).fill_null(-1).to_numpy().astype(np.int64).repeat(counts)

    @functools.cached_property
    def _runs_of_queries(self) -> tuple[pa.Array, np.ndarray]:
        """The query of each run of rows that have the same, and its length."""
        differs = _values.mask(pc.not_equal(self.queries[1:], self.queries[:-1]))
        starts = np.flatnonzero(np.append(True, differs)[: len(self.queries)])
        return self.queries.take(starts), np.diff(starts, append=len(self.queries))

    @functools.cached_property
    def _hashes(self) -> np.ndarray:
        heads, counts = self._runs_of_queries
        return with_part(rough_hashes(heads).repeat(counts), rough_hashes(self.documents))

    def _may_be_among(self, hashes: np.ndarray) -> np.ndarray:
        if not len(hashes):
            return np.zeros(len(self.values), bool)
        bits = min((_SLOTS_A_HASH * len(hashes)).bit_length(), _MOST_SLOT_BITS)
        shift = np.uint64(64 - bits)
        is_taken = np.zeros(2**bits, bool)
        is_taken[(hashes >> shift).view(np.int64)] = True
        return is_taken[(self._hashes >> shift).view(np.int64)]
