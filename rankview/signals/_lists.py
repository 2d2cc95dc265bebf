"""Flat rows that belong to lists."""

import tensorflow as tf


def rows_of(splits: tf.Tensor) -> tf.Tensor:
    """The row of each value. TensorFlow's own function for this takes thirty ops."""
    places = tf.range(splits[-1])[None]
    return tf.raw_ops.UpperBound(sorted_inputs=splits[None, 1:], values=places, out_type=tf.int64)[
        0
    ]


class Lists:
    """Sums over each list of a batch, given back for each of its documents."""

    def __init__(self, sizes: tf.Tensor) -> None:
        self.count = tf.size(sizes, tf.int64)
        self.owners = rows_of(tf.pad(tf.cumsum(sizes), [[1, 0]]))
        self.documents = tf.size(self.owners, tf.int64)
        self.sizes_by_list = tf.cast(sizes, tf.float64)
        self.sizes = self.spread(self.sizes_by_list)
        self._counts = tf.expand_dims(self.sizes, 1)

    def spread(self, per_list: tf.Tensor) -> tf.Tensor:
        return tf.gather(per_list, self.owners)

    def total(self, values: tf.Tensor) -> tf.Tensor:
        return self.spread(tf.math.unsorted_segment_sum(values, self.owners, self.count))

    def rank(self, values: tf.Tensor) -> tf.Tensor:
        """`[documents, n]` within ±8 as ranks in each list, of about unit variance."""
        # One sort serves all lists, on whole-number keys so that a list's place cannot matter.
        keys = tf.cast(tf.round(tf.transpose(values) * 2**24), tf.int64) + self.owners * 2**29
        ordered = tf.sort(keys)
        below, up_to = (tf.searchsorted(ordered, keys, side) for side in ("left", "right"))
        ranks = tf.transpose(tf.cast(below + up_to, tf.float64)) / 2
        return (ranks - self.total(ranks) / self._counts) / self._counts * 3.4

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        """`[documents, n]` as z-scores within each list. What is level in a list becomes 0."""
        centred = values - self.total(values) / self._counts
        return centred * tf.math.rsqrt(self.total(tf.square(centred)) / self._counts + 1e-4)
