"""Groups rows by query through a temporary file, so that memory does not grow with the table.

The rows are in that file already. Chunks of them are sorted by list and cut into shards, and each
shard is read back whole and sorted once more.
"""

import itertools
from collections.abc import Collection, Iterator

import numpy as np

from rankview import console
from rankview.records import splits_of
from rankview.tables._spill import Spilled
from rankview.tables.lists._constants import settle_constants
from rankview.tables.lists._grouped import Grouped, Shard
from rankview.tables.lists._read_rows import Layout, NumberedRows, ReadRows, sort_by_list

_SHARD_BYTES = 2**26
_CHUNK_BYTES = 2**27
_LEAST_CELL_BYTES = 4


class ShardCutter:
    """Cuts lists, in their order, into shards of about `_SHARD_BYTES`."""

    def __init__(self, layout: Layout, row_count: int) -> None:
        mean_row_bytes = sum(typer.size for typer in layout.typers.values()) // row_count
        self.row_bytes = max(mean_row_bytes, _LEAST_CELL_BYTES * len(layout.typers), 1)
        self._shard_bytes = _SHARD_BYTES

    def slots_of(self, list_sizes: np.ndarray, rows_before: int = 0) -> np.ndarray:
        """Returns a number for each list, which those of one shard share."""
        return (rows_before + np.cumsum(list_sizes)) * self.row_bytes // self._shard_bytes


class Grouper(Grouped):
    """Deals the rows out to shards, and finds the columns that are constant within each list."""

    def __init__(self, rows: ReadRows, layout: Layout) -> None:
        self.row_count = rows.row_count
        self.list_count = len(rows.lists)
        self.first_source = rows.first_source
        self.keys = list(rows.lists)
        self._spill = rows.spill
        self._list_sizes = rows.list_sizes
        cutter = ShardCutter(layout, rows.row_count)
        _, first_lists = np.unique(cutter.slots_of(self._list_sizes), return_index=True)
        self._shard_starts = np.append(first_lists, self.list_count)
        self._shard_parts: list[list[Spilled]] = [[] for _ in first_lists]
        self.has_places = any(place for _, _, place in self.keys)

        finder = layout.constant_finder()
        chunk: list[NumberedRows] = []
        chunk_bytes = 0
        with console.bar("Grouping", self.row_count, " rows") as bar:
            for documents in layout.documents_of(rows.batches(), finder):
                chunk.append(documents)
                chunk_bytes += len(documents.list_numbers) * cutter.row_bytes
                bar.update(len(documents.list_numbers))
                if chunk_bytes >= _CHUNK_BYTES:
                    self._distribute(sort_by_list(chunk))
                    chunk = []
                    chunk_bytes = 0
            if chunk:
                self._distribute(sort_by_list(chunk))
        self.constants = settle_constants([finder.found()], layout.required)
        self._context = {name: finder.values[name] for name in self.constants}

    def shards(self, only: Collection[str] | None = None) -> Iterator[Shard]:
        for number, (first, end) in enumerate(itertools.pairwise(self._shard_starts)):
            parts = []
            for spilled in self._shard_parts[number]:
                columns, (list_numbers,) = self._spill.get(spilled)
                if only is not None:
                    columns = {name: columns[name] for name in only if name in columns}
                parts.append(NumberedRows(columns, list_numbers))
            documents = sort_by_list(parts).columns
            context = {name: values[first:end] for name, values in self._context.items()}
            splits = splits_of(self._list_sizes[first:end])
            yield Shard(number, int(first), splits, context, documents, self.keys[first:end])

    def copy_constant(self, name: str, new_name: str) -> None:
        self.constants[new_name] = self.constants[name]
        self._context[new_name] = self._context[name]

    def _distribute(self, rows: NumberedRows) -> None:
        """Stores each shard's part of some rows that are sorted by list."""
        cuts = rows.list_numbers.searchsorted(self._shard_starts)
        for parts, start, end in zip(self._shard_parts, cuts, cuts[1:]):
            if end > start:
                columns = {name: column[start:end] for name, column in rows.columns.items()}
                parts.append(self._spill.put(columns, rows.list_numbers[start:end]))
