"""Holds the C++ that reads a request's cells to plain Python, on random cells: `make fuzz-model`.

`_native` is a build of rankview/serving/native with sanitizers.
"""

import itertools
import math
import random
import struct
import sys
import time

import _native
import numpy as np

LARGEST = float(np.finfo(np.float32).max)
NAMES = ["a", "b", "price", "a longer name", 1, None]
NUMBERS = [None, 0, -1, 2**53 + 1, -(2**63), math.nan, LARGEST, 1e-50, np.float64(0.5)]
OTHERS = [True, 2**63, 10**400, math.inf, -1e39, "1", b"1", [1.0], {}, np.float32(1), np.int64(1)]


class ClearingKey:
    """Empties its document while the C++ looks it up, which frees the cell that is being read."""

    def __init__(self, name):
        self.name = name
        self.document = {}

    def __hash__(self):
        self.document.clear()
        return hash(self.name)

    def __eq__(self, other):
        return other == self.name


def random_cell(rng):
    kind = rng.random()
    if kind < 0.03:
        return rng.choice(OTHERS)
    if kind < 0.06:
        return struct.unpack("d", rng.randbytes(8))[0]
    return rng.choice(NUMBERS) if kind < 0.4 else rng.gauss(0, 100)


def random_document(rng):
    names = rng.sample(NAMES, rng.randrange(len(NAMES))) if rng.random() < 0.5 else NAMES
    return {name: random_cell(rng) for name in names}


def is_readable(cell):
    if isinstance(cell, float):
        return not abs(cell) > LARGEST
    return cell is None or (type(cell) is int and -(2**63) <= cell < 2**63)


def check_row(row, is_read, cells, for_gap, for_nan):
    assert is_read == (len(cells) == len(row) and all(map(is_readable, cells))), cells
    if is_read:
        expected = [for_gap if c is None else for_nan if math.isnan(c) else float(c) for c in cells]
        assert np.array_equal(row, np.array(expected, np.float32)), cells


def check(rng):
    names = rng.sample(NAMES, rng.randrange(len(NAMES)))
    row_of_name = {name: row for row, name in enumerate(names)}
    for_gaps = np.arange(len(names), dtype=np.float32) + 1000
    for_nans = -for_gaps
    documents = [random_document(rng) for _ in range(rng.randrange(8))]
    columns = [[document.get(name) for document in documents] for name in names]

    matrix, are_read, keys = _native.gather_floats(documents, row_of_name, for_gaps, for_nans)
    assert keys == set().union(*documents)
    for row in zip(matrix, are_read, columns, for_gaps, for_nans, strict=True):
        check_row(*row)

    for cells in columns:
        if rng.random() < 0.2:
            cells[-1:] = [random_cell(rng) for _ in range(rng.randrange(3))]
    matrix, are_read = _native.read_floats(columns, len(documents), for_gaps, for_nans)
    for row in zip(matrix, are_read, columns, for_gaps, for_nans, strict=True):
        check_row(*row)

    key = ClearingKey(rng.choice(NAMES))
    key.document = {key: rng.random()} | random_document(rng)
    any_rows = {name: rng.randint(-2, len(names) + 1) for name in names}
    _native.gather_floats([*documents, key.document], any_rows, for_gaps, for_nans)


def main(seconds):
    deadline = time.monotonic() + seconds
    for case in itertools.count():
        if time.monotonic() > deadline:
            break
        check(random.Random(case))
    print(f"{case:,} random requests were read as plain Python reads them.")


if __name__ == "__main__":
    main(float(sys.argv[1]))
