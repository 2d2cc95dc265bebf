"""Checks lengths and fills in defaults.

    length 2, default -1:   [[11, 12], [], [14]]  ->  [[11, 12], [-1, -1], [14, -1]]

Features with the same declaration go through the same few ops together. A graph with ops for
each feature takes a minute to trace and load when there are a hundred of them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from rankview.features import Feature


class Rows(NamedTuple):
    values: tf.Tensor
    splits: tf.Tensor


def checked(value: tf.Tensor, condition: tf.Tensor, *message: Any) -> tf.Tensor:
    """`value`, once `condition` holds. tf.debugging would add a branch to the graph.

    Messages put names in backticks, because TensorFlow escapes quotes.
    """
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=list(message))]):
        return tf.identity(value)


def even_splits(rows: tf.Tensor, length: int) -> tf.Tensor:
    return tf.range(tf.cast(rows, tf.int64) + 1) * length


def fill(
    features: Sequence[Feature], stored: Mapping[str, Rows], hint: str = ""
) -> dict[str, Rows]:
    """Gives every row of each feature its declared length. `hint` ends the errors."""
    result = {
        feature.name: (
            _from_bytes(feature, stored[feature.name]) if feature.bytes_of else stored[feature.name]
        )
        for feature in features
    }
    groups = defaultdict(list)
    for feature in features:
        if feature.length:
            key = (feature.dtype, feature.length, repr(feature.default_value), feature.truncate)
            groups[key].append(feature)
    for group in groups.values():
        result.update(_fill_group(group, [result[feature.name] for feature in group], hint))
    return result


def _fill_group(group: list[Feature], stored: list[Rows], hint: str) -> dict[str, Rows]:
    feature, length = group[0], int(group[0].length or 0)
    splits = tf.stack([rows.splits for rows in stored])
    lengths = splits[:, 1:] - splits[:, :-1]  # [features, rows]
    values = tf.concat([rows.values for rows in stored], axis=0)
    # The extra column makes a batch without rows fit.
    bounds = tf.pad(lengths, [[0, 0], [0, 1]], constant_values=length)
    longest, shortest = tf.reduce_max(bounds, axis=1), tf.reduce_min(bounds, axis=1)

    def refuse(counts: tf.Tensor, remedy: str) -> tf.Tensor:
        wrong = tf.not_equal(counts, length)
        first = tf.argmax(wrong)
        subjects = [f"feature `{member.name}` holds " for member in group]
        ending = f" values but is declared with length {length}. {remedy}{hint}"
        message = [tf.gather(subjects, first), tf.as_string(tf.gather(counts, first)), ending]
        return checked(values, ~tf.reduce_any(wrong), tf.strings.join(message))

    if not feature.truncate:
        values = refuse(longest, "Raise the length or set truncate; a label must be one value.")
    if feature.default_value is None:
        values = refuse(shortest, "Give it a default_value, or no length.")
    if feature.truncate or feature.default_value is not None:
        unfilled = values

        def padded() -> tf.Tensor:
            # From the splits, since adding up all the lengths again is as slow as filling.
            starts = splits[:, :-1] + tf.cumsum(splits[:, -1:], exclusive=True)
            joined = tf.concat([tf.reshape(starts, [-1]), [tf.size(unfilled, tf.int64)]], 0)
            ragged = tf.RaggedTensor.from_row_splits(unfilled, joined, validate=False)
            default = feature.default_value
            default = None if default is None else tf.constant(default, feature.dtype)
            return tf.reshape(ragged.to_tensor(default, shape=[None, length]), [-1])

        values = tf.cond(tf.reduce_all(tf.equal(longest, shortest)), lambda: unfilled, padded)
    even = even_splits(tf.shape(lengths)[1], length)
    parts = tf.split(values, len(group))
    return {member.name: Rows(part, even) for member, part in zip(group, parts)}


def _from_bytes(feature: Feature, stored: Rows) -> Rows:
    """Reads bytes as the array that they hold."""
    size = np.dtype(feature.bytes_of).itemsize
    sizes = tf.cast(tf.strings.length(stored.values), tf.int64)
    arrays = checked(
        stored.values,
        tf.reduce_all(tf.equal(sizes % size, 0)),
        f"feature `{feature.name}` holds bytes that do not divide into elements of {size}. "
        "Check its bytes_of.",
    )
    elements = tf.io.decode_raw(tf.strings.reduce_join(arrays), tf.as_dtype(feature.bytes_of))
    ends = tf.pad(tf.cumsum(sizes // size), [[1, 0]])
    return Rows(tf.cast(elements, feature.dtype), tf.gather(ends, stored.splits))
