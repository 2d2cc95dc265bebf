"""Scalar numbers side by side in one tensor, as the signals take them.

    bm25 [[1], [2]]   clicks [[5], [6]]   ->   stacked [[1, 5], [2, 6]]

Every input tensor costs time whenever a graph is traced, and Transform traces five times.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from rankview.decoders import Rows, Tensors, assemble, even_splits
from rankview.features import Feature, FeatureConfig, unused_name
from rankview.records import Column, ListBatch


class Stacking:
    """Picks a model's inputs and stacks them. `config` describes the result."""

    def __init__(self, declared: FeatureConfig) -> None:
        seen = declared.inputs()
        self._stacks: dict[str, tuple[str, ...]] = {}
        self._dtypes: dict[str, str] = {}  # A vector with named columns is declared as float32.
        stacked = []
        for dtype in ("float32", "int64"):
            scalars = tuple(
                f.name
                for f in seen.examples
                if (f.role, f.dtype, f.length, f.columns) == ("numeric", dtype, 1, None)
            )
            if scalars:
                name = unused_name("stacked", [*_names(declared), *self._stacks])
                self._stacks[name], self._dtypes[name] = scalars, dtype
                stacked.append(Feature(name, "float32", length=len(scalars), columns=scalars))
        taken = set(itertools.chain(*self._stacks.values()))
        others = [feature for feature in seen.examples if feature.name not in taken]
        self.config = dataclasses.replace(seen, examples=[*stacked, *others])

    def __call__(self, tensors: Tensors) -> Tensors:
        for name, scalars in self._stacks.items():
            # Stacking along the last axis would copy one value at a time.
            matrix = tf.transpose(tf.stack([tensors[scalar].flat_values for scalar in scalars]))
            splits = even_splits(tf.shape(matrix)[0], len(scalars))
            rows = tf.RaggedTensor.from_row_splits(tf.reshape(matrix, [-1]), splits, validate=False)
            tensors = tensors | {name: tensors[scalars[0]].with_values(rows)}
        return {name: tensors[name] for name in _names(self.config)}

    def of_batch(self, batch: ListBatch) -> Tensors:
        """The same from the native parser's arrays, which never become tensors one by one."""
        columns = batch.columns | {
            name: Column(np.stack(list(map(batch.values, scalars))).T.ravel(), width=len(scalars))
            for name, scalars in self._stacks.items()
        }
        rows = {
            f.name: Rows(
                tf.constant(columns[f.name].flat(), self._dtype(f)),
                tf.constant(columns[f.name].splits()),
            )
            for f, _ in self.config.placed()
        }
        return assemble(self.config, rows, tf.constant(batch.document_splits))

    def traced(self, function: Callable[[Tensors], Any]) -> Any:
        """A function of the stacked tensors as one graph, which threads can share."""
        specs = {
            f.name: tf.RaggedTensorSpec([None] * (2 if in_context else 3), self._dtype(f))
            for f, in_context in self.config.placed()
        }
        specs[str(self.config.list_size)] = tf.RaggedTensorSpec([None, None], tf.int64)
        return tf.function(lambda t: function(t), autograph=False).get_concrete_function(specs)

    def _dtype(self, feature: Feature) -> str:
        return self._dtypes.get(feature.name, feature.dtype)


def _names(config: FeatureConfig) -> list[str]:
    return [*(feature.name for feature, _ in config.placed()), str(config.list_size)]
