"""How a column's values cross from NumPy into a graph.

Numbers become a tensor without a copy. Strings cross as their bytes, their ends and their shape,
and an op of our own cuts them up.
"""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from rankview.records import Column, add_strings_op

Shape = Sequence[int | None]

_STRINGS_OP = "Rankview>Strings"
# On a TensorFlow that cannot take the op, strings cross as Python objects, which is slow.
_HAS_OP = add_strings_op(
    os.path.join(tf.sysconfig.get_lib(), "python", "_pywrap_tensorflow_internal.so"), _STRINGS_OP
)


def crossing_specs(dtype: str, shape: Shape) -> list[tf.TensorSpec]:
    if dtype == "string" and _HAS_OP:
        return [tf.TensorSpec([None], part) for part in (tf.uint8, tf.int64, tf.int64)]
    return [tf.TensorSpec(shape, dtype)]


def to_crossing(column: Column, shape: Sequence[int] | None = None) -> list[np.ndarray]:
    """Without a shape, the values are flat."""
    if column.text_ends is not None and _HAS_OP:
        return [column.values, column.text_ends, np.array(shape or [-1], np.int64)]
    return [column.flat().reshape(shape) if shape else column.flat()]


def from_crossing(crossed: Iterator[tf.Tensor], dtype: str, shape: Shape) -> tf.Tensor:
    """Takes one column's tensors off the front of `crossed`."""
    if dtype != "string" or not _HAS_OP:
        return next(crossed)
    parts = next(crossed), next(crossed)
    # In tf.data's debug mode there is no graph to add the op to.
    cut = tf.function(_cut).get_concrete_function(*parts) if tf.executing_eagerly() else _cut
    return tf.ensure_shape(tf.reshape(cut(*parts), next(crossed)), shape)


def _cut(text: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    return text.graph.create_op(_STRINGS_OP, [text, ends], [tf.string]).outputs[0]
