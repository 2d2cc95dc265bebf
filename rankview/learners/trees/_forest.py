"""LightGBM's trees as stock TensorFlow ops.

Walking each tree for each document would take thousands of small steps. So 64 documents travel
together, as the bits of one int64:

    1. For each test in the forest, the bits of the documents that pass it.
    2. Level by level, the bits that reach each node, and so each leaf.
    3. For each tree, the number of each document's leaf, one binary digit at a time.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

Tree = dict[str, Any]  # A `tree_structure` from `Booster.dump_model`.
MAX_LEAVES = 256  # A leaf's number is one byte.
_CHUNK = 512  # Documents at a time, so that the arrays stay in the cache.
_UNIT = 2.0**-36  # Leaves add up as whole numbers, so equal documents stay tied.
_ZERO = np.float32(1e-35)  # LightGBM reads anything smaller as 0.
# A byte times this has each of its bits at the top of one byte of the product, the highest first.
_SPREAD, _LOW_BITS = 0x8040201008040201 - 2**64, np.int64(0x0101010101010101)


class Forest:
    """The sum of trees, each times its factor. A category is a whole number of 0 or more."""

    def __init__(self, trees: Sequence[Tree], factors: Sequence[float]) -> None:
        self._offset = sum(t["leaf_value"] * f for t, f in zip(trees, factors) if "leaf_value" in t)
        level = [(tree, at) for at, tree in enumerate(t for t in trees if "leaf_value" not in t)]
        factors = [factor for tree, factor in zip(trees, factors) if "leaf_value" not in tree]
        self._tree_count = len(level)
        leaves: list[list[tuple[int, float]]] = [[] for _ in level]  # Each with its row.
        tests: list[list[Tree]] = []
        self._inner: list[np.ndarray] = []  # Which children of each level are tests again.
        rows = 1  # Row 0 is that of a leaf which no document reaches.
        while level:
            tests.append([node for node, _ in level])
            children = [
                (node[side], at) for side in ("left_child", "right_child") for node, at in level
            ]
            for row, (node, at) in enumerate(children, rows):
                if "leaf_value" in node:
                    leaves[at].append((row, node["leaf_value"] * factors[at]))
            self._inner.append(
                np.flatnonzero(["leaf_value" not in n for n, _ in children]).astype(np.int32)
            )
            level, rows = [children[at] for at in self._inner[-1]], rows + len(children)
        self._digits = (max(map(len, leaves), default=1) - 1).bit_length()
        self._leaf_rows = np.zeros((2**self._digits, len(leaves)), np.int32)
        self._values = np.zeros((len(leaves), 2**self._digits), np.int64)
        for at, own in enumerate(leaves):
            self._leaf_rows[: len(own), at] = [row for row, _ in own]
            self._values[at, : len(own)] = [round(value / _UNIT) for _, value in own]
        self._tests = _Tests([node for nodes in tests for node in nodes])
        self._level_rows = [
            np.array(list(map(self._tests.row, nodes)), np.int32) for nodes in tests
        ]

    def __call__(self, matrix: tf.Tensor) -> tf.Tensor:
        """`[documents, columns]` float32 to `[documents]` float64."""
        count = tf.shape(matrix)[0]
        if not self._tree_count:
            return tf.fill([count], tf.constant(self._offset, tf.float64))
        _, totals = tf.while_loop(
            lambda start, _: start < count,
            lambda start, done: (
                start + _CHUNK,
                tf.concat([done, self._totals(matrix[start : start + _CHUNK])], 0),
            ),
            (0, tf.zeros([0], tf.int64)),
            (tf.TensorShape([]), tf.TensorShape([None])),
            parallel_iterations=1,
        )
        return tf.cast(totals, tf.float64) * _UNIT + self._offset

    def _totals(self, matrix: tf.Tensor) -> tf.Tensor:
        count = tf.shape(matrix)[0]
        passing, everyone = self._tests(matrix)
        here, reached = everyone[None], [tf.zeros_like(everyone)[None]]
        for rows, inner in zip(self._level_rows, self._inner):
            left = tf.bitwise.bitwise_and(here, tf.gather(passing, rows))
            reached.append(tf.concat([left, here - left], axis=0))
            here = tf.gather(reached[-1], inner)
        leaves, numbers = tf.gather(tf.concat(reached, axis=0), self._leaf_rows), []
        for digit in reversed(range(self._digits)):
            low, high = tf.split(leaves, 2)  # No document is in two leaves, so adding is "or".
            eights = tf.cast(tf.bitcast(tf.reduce_sum(high, axis=0), tf.uint8), tf.int64)
            spread = tf.bitwise.right_shift(eights * _SPREAD, 7 - digit)
            numbers.append(tf.bitwise.bitwise_and(spread, _LOW_BITS << digit))
            leaves = low + high
        numbers = tf.reshape(tf.bitcast(tf.add_n(numbers), tf.uint8), [self._tree_count, -1])
        starts = np.arange(0, self._values.size, 2**self._digits, dtype=np.int32)[:, None]
        values = tf.gather(self._values.ravel(), tf.cast(numbers[:, :count], tf.int32) + starts)
        return tf.reduce_sum(values, axis=0)


class _Tests:
    """The distinct tests of a forest. A column's thresholds cut it into bins."""

    def __init__(self, nodes: list[Tree]) -> None:
        limits: dict[tuple[int, float], set[float]] = defaultdict(set)
        self._sets: dict[tuple[int, str], int] = {}
        for node in nodes:
            if node["decision_type"] == "==":
                self._sets.setdefault(
                    (node["split_feature"], str(node["threshold"])), len(self._sets)
                )
                # A category is the bin between two thresholds.
                limits[node["split_feature"], -1.0] |= {
                    c + side for c in _categories(node["threshold"]) for side in (-0.5, 0.5)
                }
            else:
                limits[_column(node)].add(_limit(node))
        self._columns = np.array([column for column, _ in limits], np.int32)
        self._fillers = np.array([[filler] for _, filler in limits], np.float32)
        self._limits = np.full(
            (len(limits), max(map(len, limits.values()), default=0)), np.inf, np.float32
        )
        self._rows: dict[tuple[int, float, float], int] = {}
        owners: list[int] = []
        for at, (key, own) in enumerate(limits.items()):
            self._limits[at, : len(own)] = ordered = sorted(own)
            self._rows |= {(*key, limit): row for row, limit in enumerate(ordered, len(owners))}
            owners += [at] * (len(own) + 1)
        self._owners = np.array(owners, np.int64)[:, None]
        self._starts = np.searchsorted(owners, np.arange(len(limits))).astype(np.int32)[:, None]
        self._members = np.array(
            [
                (number, self._rows[column, -1.0, c + 0.5])
                for (column, text), number in self._sets.items()
                for c in _categories(text)
            ],
            np.int32,
        )

    def row(self, node: Tree) -> int:
        if node["decision_type"] == "==":
            return len(self._owners) + self._sets[node["split_feature"], str(node["threshold"])]
        column, filler = _column(node)
        return self._rows[column, filler, _limit(node)]

    def __call__(self, matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[tests, words]` of the documents that go left, and `[words]` of all documents."""
        values = tf.gather(tf.transpose(matrix), self._columns)
        values = tf.where(
            tf.math.is_nan(values), self._fillers, tf.where(abs(values) <= _ZERO, 0.0, values)
        )
        documents = tf.range(tf.shape(matrix)[0])
        words, word_of = (tf.size(documents) + 63) // 64, documents // 64
        highest_first = tf.bitwise.bitwise_xor(documents % 64, 7)  # Within each byte.
        bits = tf.bitwise.left_shift(tf.ones([], tf.int64), tf.cast(highest_first, tf.int64))
        places = (tf.searchsorted(self._limits, values) + self._starts) * words + word_of
        in_bins = tf.scatter_nd(
            places[..., None], tf.broadcast_to(bits, tf.shape(places)), [len(self._owners) * words]
        )
        in_bins = tf.reshape(in_bins, [-1, words])
        everyone = tf.math.segment_sum(bits, word_of)
        # The bins of each earlier column hold every document once. Overflow cancels out.
        passing = tf.cumsum(in_bins) - self._owners * everyone
        if self._sets:
            in_sets = tf.math.segment_sum(
                tf.gather(in_bins, self._members[:, 1]), self._members[:, 0]
            )
            passing = tf.concat([passing, in_sets], axis=0)
        return passing, everyone


def _categories(threshold: object) -> list[int]:
    return list(map(int, str(threshold).split("||")))


def _column(node: Tree) -> tuple[int, float]:
    """The column, and the number that sends a missing value the same way."""
    if node["missing_type"] == "None":
        return node["split_feature"], 0.0
    return node["split_feature"], -np.inf if node["default_left"] else np.inf


def _limit(node: Tree) -> float:
    """The highest float32 that goes left."""
    largest = float(np.finfo(np.float32).max)
    nearest = np.float32(min(max(node["threshold"], -largest), largest))
    is_above = float(nearest) > node["threshold"]
    return float(np.nextafter(nearest, np.float32(-np.inf)) if is_above else nearest)
