"""The analyzers of TensorFlow Transform, which run on Beam."""

import tensorflow as tf
import tensorflow_transform as tft

from rankview.signals._graph import VOCABULARY, Signals
from rankview.signals._stacking import Stacking
from rankview.signals._tokens import MAX_VOCABULARY, MIN_VOTES, token_slots


class TransformAnalyzers:
    def moments(self, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        gaps = tf.cast(tf.math.is_nan(values), tf.float64)
        return (
            tft.mean(values, reduce_instance_dims=False),
            tft.var(values, reduce_instance_dims=False),
            tft.max(gaps, reduce_instance_dims=False),
        )

    def totals(self, counts: tf.Tensor) -> tf.Tensor:
        return tft.sum(counts[None], reduce_instance_dims=False)

    def token_ids(self, tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        return 1 + tft.compute_and_apply_vocabulary(
            tokens,
            top_k=MAX_VOCABULARY,
            frequency_threshold=MIN_VOTES,
            weights=votes,
            vocab_filename=VOCABULARY,
        )


def transformed_signals(folder: str, stacking: Stacking) -> Signals:
    output = tft.TFTransformOutput(folder)
    layer = output.transform_features_layer()
    size = output.vocabulary_size_by_name(VOCABULARY) if token_slots(stacking.config) else 0
    # Saving the layer itself would have Keras trace it three more times.
    return Signals(stacking, layer.call, tf.train.TrackableView.children(layer), size)
