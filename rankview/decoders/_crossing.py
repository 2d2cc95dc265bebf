"""How a column's values cross from NumPy into a graph.

Numbers become a tensor without a copy. Strings cross as one, and the graph cuts it up.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from rankview.records import Column


def value_specs(dtype: str, shape: Sequence[int | None]) -> list[tf.TensorSpec]:
    if dtype != "string":
        return [tf.TensorSpec(shape, dtype)]
    return [tf.TensorSpec([], tf.string), *[tf.TensorSpec(shape, tf.int64)] * 2]


def value_arrays(column: Column, shape: Sequence[int] = (-1,)) -> list[np.ndarray]:
    """For strings: all of them as one, where each starts, and how long it is."""
    if (ends := column.text_ends) is None:
        return [column.values.reshape(shape)]
    text = np.array(column.values.tobytes(), object)
    return [text, ends[:-1].reshape(shape), np.diff(ends).reshape(shape)]


def next_values(dtype: str, crossed: Iterator[tf.Tensor]) -> tf.Tensor:
    if dtype != "string":
        return next(crossed)
    text, starts, sizes = itertools.islice(crossed, 3)
    strings = tf.strings.substr(text, tf.reshape(starts, [-1]), tf.reshape(sizes, [-1]))
    return tf.ensure_shape(tf.reshape(strings, tf.shape(starts)), starts.shape)
