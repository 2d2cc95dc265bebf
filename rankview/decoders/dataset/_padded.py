"""Batches as dense tensors with a mask, in the shapes of TF-Ranking's `parse_from_example_list`."""

import numpy as np
import tensorflow as tf

from rankview.decoders.dataset._transfer import Shape, crossing_specs, from_crossing, to_crossing
from rankview.errors import UsageError
from rankview.features import Feature, FeatureConfig
from rankview.records import BatchDecoder, SelectedRecord

MASK = "mask"


class PaddedBatches:
    def __init__(self, config: FeatureConfig, list_size: int | None) -> None:
        self._placed, self._decoder = list(config.placed()), BatchDecoder(config)
        self._size_name, self._list_size = config.list_size, list_size
        if MASK in (config.list_size, *(feature.name for feature, _ in self._placed)):
            raise UsageError(
                f"Padded batches hold their mask as {MASK!r}, and so does a feature. Leave that "
                "feature out of the config, or read without padded=True."
            )

    def specs(self) -> list[tf.TensorSpec]:
        specs = [tf.TensorSpec([None, self._list_size], tf.bool), tf.TensorSpec([None], tf.int64)]
        for feature, in_context in self._placed:
            specs += crossing_specs(feature.dtype, self._shape(feature, in_context))
        return specs

    def arrays(self, records: list[SelectedRecord]) -> list[np.ndarray]:
        batch, sizes = self._decoder.decode_padded(records, self._list_size)
        lists, documents = len(sizes), int(batch.document_splits[1])
        arrays = [np.arange(documents) < sizes[:, None], sizes]
        for feature, in_context in self._placed:
            column = batch.columns[feature.name]
            shape = (lists, column.width) if in_context else (lists, documents, column.width)
            arrays += to_crossing(column, shape)
        return arrays

    def tensors(self, mask: tf.Tensor, sizes: tf.Tensor, *rest: tf.Tensor) -> dict[str, tf.Tensor]:
        crossed = iter(rest)
        tensors = {
            feature.name: from_crossing(crossed, feature.dtype, self._shape(feature, in_context))
            for feature, in_context in self._placed
        }
        if self._size_name:
            tensors[self._size_name] = tf.cast(sizes, tf.int32)
        return tensors | {MASK: mask}

    def _shape(self, feature: Feature, in_context: bool) -> Shape:
        return [None, feature.length] if in_context else [None, self._list_size, feature.length]
