"""A forest as stock TensorFlow ops.

Walking each tree for each document would take thousands of small steps. So 64 documents travel
together, as the bits of one int64:

    1. For each test in the forest, the bits of the documents that pass it.
    2. Level by level, the bits that reach each node, and so each leaf.
    3. For each tree, the number of each document's leaf, one binary digit at a time.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from rankview.exports.saved_model._splits import SplitTests
from rankview.model import Forest

_CHUNK = 512  # Documents at a time, so that the arrays stay in the cache.
_UNIT = 2.0**-36  # Leaves add up as whole numbers of this, so equal documents stay tied.
# A byte times this has each of its bits at the top of one byte of the product, the highest first.
_SPREAD_BITS = 0x8040201008040201 - 2**64
_LOWEST_BIT_OF_EACH_BYTE = np.int64(0x0101010101010101)


class _Level(NamedTuple):
    """The splits at one depth of all trees. Their children are all left ones, then all right."""

    test_rows: np.ndarray
    children_that_split: np.ndarray


class ForestGraph:
    """Scores a matrix as `Forest.score` does."""

    def __init__(self, forest: Forest) -> None:
        split_counts = np.diff(forest.tree_starts)
        first_leaves = forest.tree_starts[:-1] + np.arange(len(split_counts))
        has_splits = split_counts > 0
        self._constant = float(forest.leaf_values[first_leaves[~has_splits]].sum())
        self._tree_count = int(has_splits.sum())
        self._tests = SplitTests(forest)

        # Every tree gets room for as many leaves as these binary digits can number.
        self._digits = int(split_counts.max(initial=0)).bit_length()
        self._node_of_leaf = np.zeros((2**self._digits, self._tree_count), np.int32)
        self._leaf_values = np.zeros((self._tree_count, 2**self._digits), np.int64)
        self._levels: list[_Level] = []
        self._walk_down(forest, forest.tree_starts[:-1][has_splits], first_leaves[has_splits])

    def _walk_down(self, forest: Forest, roots: np.ndarray, first_leaves: np.ndarray) -> None:
        """Numbers the nodes under the roots, level by level. Node 0 is a leaf that none reaches."""
        trees = np.arange(len(roots))
        splits = roots
        node_count = 1
        while len(splits):
            children = np.concatenate([forest.left_children[splits], forest.right_children[splits]])
            trees = np.tile(trees, 2)
            is_leaf = children < 0
            leaves = -1 - children[is_leaf]
            leaf_trees = trees[is_leaf]
            self._node_of_leaf[leaves, leaf_trees] = node_count + np.flatnonzero(is_leaf)
            values = forest.leaf_values[first_leaves[leaf_trees] + leaves]
            self._leaf_values[leaf_trees, leaves] = np.rint(values / _UNIT)

            splitting = np.flatnonzero(~is_leaf).astype(np.int32)
            self._levels.append(_Level(self._tests.row_of_split[splits], splitting))
            node_count += len(children)
            trees = trees[splitting]
            splits = roots[trees] + children[splitting]

    def __call__(self, matrix: tf.Tensor) -> tf.Tensor:
        """Returns `[documents]` float64 scores for `[documents, columns]` float32."""
        count = tf.shape(matrix)[0]
        if not self._tree_count:
            return tf.fill([count], tf.constant(self._constant, tf.float64))

        def add_chunk(start: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            chunk_totals = self._totals(matrix[start : start + _CHUNK])
            return start + _CHUNK, tf.concat([totals, chunk_totals], axis=0)

        _, totals = tf.while_loop(
            lambda start, _: start < count,
            add_chunk,
            loop_vars=(0, tf.zeros([0], tf.int64)),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None])),
            parallel_iterations=1,
        )
        return tf.cast(totals, tf.float64) * _UNIT + self._constant

    def _totals(self, matrix: tf.Tensor) -> tf.Tensor:
        leaf_numbers = self._leaf_numbers(self._reach_leaves(matrix))
        leaf_numbers = tf.cast(leaf_numbers[:, : tf.shape(matrix)[0]], tf.int32)
        first_leaves = np.arange(self._tree_count, dtype=np.int32)[:, None] * 2**self._digits
        values = tf.gather(self._leaf_values.ravel(), leaf_numbers + first_leaves)
        return tf.reduce_sum(values, axis=0)

    def _reach_leaves(self, matrix: tf.Tensor) -> tf.Tensor:
        """Returns `[leaves, trees, words]`: the bits of the documents in each leaf."""
        going_left, everyone = self._tests(matrix)
        at_splits = everyone[None]
        at_nodes = [tf.zeros_like(at_splits)]
        for level in self._levels:
            left = tf.bitwise.bitwise_and(at_splits, tf.gather(going_left, level.test_rows))
            at_children = tf.concat([left, at_splits - left], axis=0)
            at_nodes.append(at_children)
            at_splits = tf.gather(at_children, level.children_that_split)
        return tf.gather(tf.concat(at_nodes, axis=0), self._node_of_leaf)

    def _leaf_numbers(self, in_leaves: tf.Tensor) -> tf.Tensor:
        """Returns `[trees, 64 * words]` uint8: the leaf that each document is in."""
        digits = []
        for digit in reversed(range(self._digits)):
            # The upper half of the leaves has this digit. No document is in two leaves, so adding
            # bits is the same as "or".
            lower, upper = tf.split(in_leaves, 2)
            in_bytes = tf.cast(tf.bitcast(tf.reduce_sum(upper, axis=0), tf.uint8), tf.int64)
            spread = tf.bitwise.right_shift(in_bytes * _SPREAD_BITS, 7 - digit)
            digits.append(tf.bitwise.bitwise_and(spread, _LOWEST_BIT_OF_EACH_BYTE << digit))
            in_leaves = lower + upper
        return tf.reshape(tf.bitcast(tf.add_n(digits), tf.uint8), [self._tree_count, -1])
