"""Flat rows that belong to lists."""

import tensorflow as tf


class Lists:
    """Sums over each list of a batch, given back for each of its documents."""

    def __init__(self, sizes: tf.Tensor) -> None:
        self.count = tf.size(sizes, tf.int64)
        self.owners = tf.repeat(tf.range(self.count), sizes)
        self.documents = tf.size(self.owners, tf.int64)
        self.sizes = self.spread(tf.cast(sizes, tf.float64))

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
        return (ranks - self.total(ranks) / self.sizes[:, None]) / self.sizes[:, None] * 3.4

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        """`[documents, n]` as z-scores within each list. What is level in a list becomes 0."""
        centred = values - self.total(values) / self.sizes[:, None]
        return centred * tf.math.rsqrt(self.total(tf.square(centred)) / self.sizes[:, None] + 1e-4)
