"""Batches as the ragged tensors that the graph decoders give."""

import functools

import numpy as np
import tensorflow as tf

from rankview.decoders.dataset._transfer import crossing_specs, from_crossing, to_crossing
from rankview.decoders.graph._decoding import Tensors, assemble
from rankview.decoders.graph._fill import Rows, even_splits
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, SelectedRecord


class RaggedBatches:
    def __init__(self, config: FeatureConfig) -> None:
        self._config, self._decoder = config, BatchDecoder(config)

    def specs(self) -> list[tf.TensorSpec]:
        specs = [splits := tf.TensorSpec([None], tf.int64)]
        for feature, _ in self._config.placed():
            specs += crossing_specs(feature.dtype, [None]) + [splits] * (not feature.length)
        return specs

    def arrays(self, records: list[SelectedRecord]) -> list[np.ndarray]:
        batch = self._decoder.decode(records)
        arrays = [batch.document_splits]
        for column in batch.columns.values():
            arrays += to_crossing(column)
            if column.row_splits is not None:
                arrays.append(column.row_splits)
        return arrays

    def tensors(self, splits: tf.Tensor, *rest: tf.Tensor) -> Tensors:
        counts = {True: tf.size(splits, tf.int64) - 1, False: splits[-1]}
        even = functools.cache(lambda in_context, length: even_splits(counts[in_context], length))
        crossed, rows = iter(rest), {}
        for feature, in_context in self._config.placed():
            values = from_crossing(crossed, feature.dtype, [None])
            row_splits = even(in_context, feature.length) if feature.length else next(crossed)
            rows[feature.name] = Rows(values, row_splits)
        return assemble(self._config, rows, splits)
