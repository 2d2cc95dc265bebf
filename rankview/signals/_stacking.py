"""Scalar floats side by side in one tensor, as the Transform graph takes them.

    bm25 [[1], [2]]   clicks [[5], [6]]   ->   stacked [[1, 5], [2, 6]]

Transform traces its graph five times and the export twice more, at a cost for every input tensor.
"""

import dataclasses

import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from rankview.decoders import Tensors, even_splits, make_decoder
from rankview.features import Feature, FeatureConfig
from rankview.records import unused_name


class Stacking:
    """`config` describes what this makes of tensors that were decoded by `declared`."""

    def __init__(self, declared: FeatureConfig) -> None:
        scalars = [
            f for f in declared.examples if (f.role, f.dtype, f.length) == ("numeric", "float32", 1)
        ]
        self._scalars = [feature.name for feature in scalars]
        self.config = declared
        if scalars:
            name = unused_name("stacked", _names(declared))
            stacked = Feature(name, "float32", length=len(scalars), columns=tuple(self._scalars))
            taken = set(self._scalars)
            others = [feature for feature in declared.examples if feature.name not in taken]
            self.config = dataclasses.replace(declared, examples=[stacked, *others])

    def __call__(self, tensors: Tensors) -> Tensors:
        if self._scalars:
            # Stacking along the last axis would copy one value at a time.
            matrix = tf.transpose(tf.stack([tensors[name].flat_values for name in self._scalars]))
            splits = even_splits(tf.shape(matrix)[0], len(self._scalars))
            rows = tf.RaggedTensor.from_row_splits(tf.reshape(matrix, [-1]), splits, validate=False)
            stacked = tensors[self._scalars[0]].with_values(rows)
            tensors = tensors | {self.config.examples[0].name: stacked}
        return {name: tensors[name] for name in _names(self.config)}


class StackedDecoder(TFGraphRecordDecoder):
    def __init__(self, declared: FeatureConfig) -> None:
        self._decoder, self._stacking = make_decoder(declared), Stacking(declared)

    def decode_record(self, records: tf.Tensor) -> Tensors:
        return self._stacking(self._decoder.decode_record(records))


def _names(config: FeatureConfig) -> list[str]:
    return [*(feature.name for feature, _ in config.placed()), str(config.list_size)]
