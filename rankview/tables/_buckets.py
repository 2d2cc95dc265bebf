"""Joins and sums over more rows than memory holds.

Rows are dealt into buckets on disk by a hash of their key, so that equal keys meet. Each bucket is
then worked on by itself, and `RowResults` puts the results back into the order of the rows.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import farmhash
import numpy as np
import pyarrow as pa

from rankview.tables._spill import Spill, Spilled
from rankview.tables._values import Arrays

BUCKET_COUNT = 128
_ROWS_AT_ONCE = 2**20


def hashes_of(texts: pa.Array) -> np.ndarray:
    """Returns a uint64 for each text, which is the same in every process and release."""
    encoded = texts.dictionary_encode()
    # The library takes no bytes, and Latin-1 has a character for each. Nor does it take NUL.
    distinct = [
        text.decode("latin-1").replace("\0", "\u0100")
        for text in encoded.dictionary.to_numpy(zero_copy_only=False)
    ]
    hashes = np.fromiter(map(farmhash.fingerprint64, distinct), np.uint64, len(distinct))
    return hashes[encoded.indices.to_numpy()]


def buckets_of(hashes: np.ndarray) -> np.ndarray:
    """Returns the bucket of each hash. Higher hashes are in higher buckets."""
    return (hashes // np.uint64(2**64 // BUCKET_COUNT)).astype(np.uint8)


class Buckets:
    """Rows of the same columns, in numbered buckets. They last as long as `stack`."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._spill = Spill.within(stack)
        self._parts: dict[int, list[Spilled]] = defaultdict(list)
        self._no_rows: Arrays = {}
        self.sizes: dict[int, int] = defaultdict(int)

    def add(self, columns: Arrays, bucket_of_row: np.ndarray) -> None:
        order = np.argsort(bucket_of_row, kind="stable")
        ordered = {name: column.take(order) for name, column in columns.items()}
        self._no_rows = {name: column.take(order[:0]) for name, column in columns.items()}
        start = 0
        for bucket, size in enumerate(np.bincount(bucket_of_row).tolist()):
            if size:
                part = {name: column[start : start + size] for name, column in ordered.items()}
                self._parts[bucket].append(self._spill.put(part))
                self.sizes[bucket] += size
                start += size

    def read(self, buckets: Iterable[int]) -> Arrays:
        """Returns the rows of these buckets. Those of one bucket keep their order."""
        parts = [self._no_rows]
        for bucket in buckets:
            parts += [self._spill.get(spilled)[0] for spilled in self._parts[bucket]]
        return {name: pa.concat_arrays([part[name] for part in parts]) for name in self._no_rows}


def bucket_ranges(*tables: Buckets) -> Iterator[range]:
    """Yields all bucket numbers, in runs whose rows in these tables fit in memory together."""
    first = 0
    row_count = 0
    for bucket in range(BUCKET_COUNT):
        row_count += sum(table.sizes[bucket] for table in tables)
        if row_count >= _ROWS_AT_ONCE // 2 or bucket == BUCKET_COUNT - 1:
            yield range(first, bucket + 1)
            first = bucket + 1
            row_count = 0


class RowResults:
    """Takes one result for each of the rows 0, 1, 2 and so on, in any order."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._blocks = Buckets(stack)
        self._loaded_block = -1
        self._loaded: Arrays = {}

    def put(self, rows: np.ndarray, columns: Arrays) -> None:
        self._blocks.add(columns | {"": pa.array(rows)}, rows // _ROWS_AT_ONCE)

    def get(self, start: int, end: int) -> Arrays:
        """Returns the results of at least one consecutive row. It is quickest if rows ascend."""
        parts = []
        for block in range(start // _ROWS_AT_ONCE, (end - 1) // _ROWS_AT_ONCE + 1):
            first = block * _ROWS_AT_ONCE
            rows = slice(max(start - first, 0), end - first)
            parts.append({name: column[rows] for name, column in self._block(block).items()})
        return {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}

    def _block(self, block: int) -> Arrays:
        if block != self._loaded_block:
            columns = self._blocks.read([block])
            places = columns.pop("").to_numpy() % _ROWS_AT_ONCE
            order = np.empty(len(places), np.int64)
            order[places] = np.arange(len(places))
            self._loaded = {name: column.take(order) for name, column in columns.items()}
            self._loaded_block = block
        return self._loaded
