"""How a column's values cross from NumPy into a graph.

Numbers become a tensor without a copy. Strings cross as one, and the graph cuts it up.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from rankview.errors import DataError
from rankview.records import Column

Shape = Sequence[int | None]


def crossing_spec(dtype: str, shape: Shape) -> tf.TensorSpec:
    return tf.TensorSpec([] if dtype == "string" else shape, dtype)


def to_crossing(name: str, column: Column, shape: Sequence[int] | None = None) -> np.ndarray:
    """Without a shape, the values are flat."""
    if column.text_ends is None:
        return column.values.reshape(shape) if shape else column.values
    proto = column.string_tensor(shape or [len(column.text_ends) - 1])
    if len(proto) >= 2**31:
        raise DataError(f"A batch has over 2 GiB of {name!r}. Use a smaller batch size.")
    return np.array(proto, object)


def from_crossing(crossed: tf.Tensor, shape: Shape) -> tf.Tensor:
    if crossed.dtype != tf.string:
        return crossed
    return tf.ensure_shape(tf.io.parse_tensor(crossed, tf.string), shape)
