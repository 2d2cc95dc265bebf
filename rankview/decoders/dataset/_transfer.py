"""Passes a column's values from NumPy into a graph.

Numbers go as one array, which becomes a tensor without a copy. Strings go as three arrays: their
bytes, their ends and their shape. An op of our own then cuts them up.
"""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from rankview.records import Column, add_strings_op

Shape = Sequence[int | None]

_STRINGS_OP = "Rankview>Strings"
_TF_LIBRARY = os.path.join(tf.sysconfig.get_lib(), "python", "_pywrap_tensorflow_internal.so")
# On a TensorFlow that cannot take the op, strings go as one array of Python objects, which is slow.
_HAS_OP = add_strings_op(_TF_LIBRARY, _STRINGS_OP)


def column_array_specs(dtype: str, shape: Shape) -> list[tf.TensorSpec]:
    """Returns the specs of the arrays that `column_to_arrays` gives for such a column."""
    if dtype == "string" and _HAS_OP:
        return [tf.TensorSpec([None], part) for part in (tf.uint8, tf.int64, tf.int64)]
    return [tf.TensorSpec(shape, dtype)]


def column_to_arrays(column: Column, shape: Sequence[int] | None = None) -> list[np.ndarray]:
    """Returns the arrays that carry a column's values. Without a shape, the values are flat."""
    if column.text_ends is not None and _HAS_OP:
        return [column.values, column.text_ends, np.array(shape or [-1], np.int64)]
    values = column.flat()
    return [values.reshape(shape) if shape else values]


def take_column_tensor(arrays: Iterator[tf.Tensor], dtype: str, shape: Shape) -> tf.Tensor:
    """Takes one column's arrays off the front of `arrays`, and returns its values as a tensor."""
    if dtype != "string" or not _HAS_OP:
        return next(arrays)
    text = next(arrays)
    ends = next(arrays)
    actual_shape = next(arrays)
    if tf.executing_eagerly():  # In tf.data's debug mode there is no graph to add the op to.
        strings = tf.function(_cut).get_concrete_function(text, ends)(text, ends)
    else:
        strings = _cut(text, ends)
    return tf.ensure_shape(tf.reshape(strings, actual_shape), shape)


def _cut(text: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Adds our op to the graph, and returns the strings that it makes."""
    return text.graph.create_op(_STRINGS_OP, [text, ends], [tf.string]).outputs[0]
