"""The distinct tests of a forest, and which documents pass each, as bits.

A *word* is an int64 with a bit for each of 64 documents. A *channel* is one column, read with one
stand-in for NaN. Its thresholds cut it into bins, and a category is the bin between two of them.
"""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from rankview.model import Forest

_WORD_BITS = 64
_NO_CATEGORY = -1.0

Channel = tuple[int, float]
CategorySet = tuple[int, tuple[int, ...]]  # A column, and the categories that go left.


class SplitTests:
    """Tests a matrix against every split at once.

    Attributes:
      row_of_split: For each split of the forest, its row in what a call returns.
    """

    def __init__(self, forest: Forest) -> None:
        channels = list(zip(forest.columns.tolist(), forest.missing_values.tolist()))
        thresholds = forest.thresholds.tolist()
        limits: dict[Channel, set[float]] = defaultdict(set)
        sets: dict[CategorySet, list[int]] = defaultdict(list)  # Each with its splits.
        for split, channel in enumerate(channels):
            categories = forest.categories_of(split)
            if categories:
                column = channel[0]
                sets[column, categories].append(split)
                for category in categories:
                    limits[column, _NO_CATEGORY] |= {category - 0.5, category + 0.5}
            else:
                limits[channel].add(thresholds[split])
        bin_under = self._lay_out_bins(limits)

        # The rows are the bins, each with all before it in its channel, and then the sets.
        self.row_of_split = np.array(
            [bin_under.get(test, 0) for test in zip(channels, thresholds)], np.int32
        )
        members = []
        for number, ((column, categories), splits) in enumerate(sets.items()):
            self.row_of_split[splits] = len(self._channel_of_bin) + number
            for category in categories:
                members.append((number, bin_under[(column, _NO_CATEGORY), category + 0.5]))
        self._set_members = np.array(members, np.int32)

    def _lay_out_bins(self, limits: dict[Channel, set[float]]) -> dict[tuple[Channel, float], int]:
        """Numbers the bins of all channels in a row. Returns the bin that ends at each limit."""
        self._columns = np.array([column for column, _ in limits], np.int32)
        self._stand_ins = np.array([[stand_in] for _, stand_in in limits], np.float32)
        most_limits = max(map(len, limits.values()), default=0)
        self._limits = np.full((len(limits), most_limits), np.inf, np.float32)
        self._first_bins = np.zeros((len(limits), 1), np.int32)

        bin_under = {}
        channel_of_bin: list[int] = []
        for number, (channel, unordered) in enumerate(limits.items()):
            ordered = sorted(unordered)
            self._limits[number, : len(ordered)] = ordered
            self._first_bins[number] = len(channel_of_bin)
            for bin_number, limit in enumerate(ordered, len(channel_of_bin)):
                bin_under[channel, limit] = bin_number
            channel_of_bin += [number] * (len(ordered) + 1)
        self._channel_of_bin = np.array(channel_of_bin, np.int64)[:, None]
        return bin_under

    def __call__(self, matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[rows, words]` of the documents that go left, and `[words]` of all documents."""
        values = tf.gather(tf.transpose(matrix), self._columns)
        values = tf.where(tf.math.is_nan(values), self._stand_ins, values)
        bins = tf.searchsorted(self._limits, values) + self._first_bins

        documents = tf.range(tf.shape(matrix)[0])
        words = (tf.size(documents) + _WORD_BITS - 1) // _WORD_BITS
        word_of_document = documents // _WORD_BITS
        # Within each byte the first document has the highest bit, as `ForestGraph` unpacks them.
        bit_numbers = tf.bitwise.bitwise_xor(documents % _WORD_BITS, 7)
        bits = tf.bitwise.left_shift(tf.ones([], tf.int64), tf.cast(bit_numbers, tf.int64))
        everyone = tf.math.segment_sum(bits, word_of_document)

        places = bins * words + word_of_document
        size = len(self._channel_of_bin) * words
        in_bins = tf.scatter_nd(places[..., None], tf.broadcast_to(bits, tf.shape(places)), [size])
        in_bins = tf.reshape(in_bins, [-1, words])
        # The bins of each earlier channel hold every document once. Overflow cancels out.
        going_left = tf.cumsum(in_bins) - self._channel_of_bin * everyone
        if len(self._set_members):
            set_numbers, member_bins = self._set_members.T
            in_sets = tf.math.segment_sum(tf.gather(in_bins, member_bins), set_numbers)
            going_left = tf.concat([going_left, in_sets], axis=0)
        return going_left, everyone
