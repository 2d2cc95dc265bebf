"""Numbers of any scale to model inputs of about unit scale."""

import itertools
from collections.abc import Mapping, Sequence

import tensorflow as tf
import tensorflow_transform as tft

from rankview.features import Feature, FeatureConfig
from rankview.signals._lists import Lists

Inputs = Mapping[str, tf.RaggedTensor]

_EMBEDDING_LENGTH = 256  # From here on, a vector's elements are not measurements.
_CLIP = 6.0


def numeric_inputs(config: FeatureConfig, inputs: Inputs, lists: Lists) -> list[tf.Tensor]:
    """`[documents, n]` float64 blocks: z-scores, in-list z-scores and ranks, and gaps."""
    shared = [feature for feature in config.context if feature.role == "numeric"]
    own = [feature for feature in config.examples if feature.role == "numeric"]
    embeddings = [f for f in own if (f.length or 0) >= _EMBEDDING_LENGTH and not f.columns]
    compared = [
        *_matrices([feature for feature in own if feature not in embeddings], inputs),
        *_similarities(shared, own, inputs, lists),
    ]
    others = [*_matrices(embeddings, inputs), *map(lists.spread, _matrices(shared, inputs))]
    if not compared and not others:
        return []
    width = sum(matrix.shape[1] for matrix in compared)
    values = tf.concat([*compared, *others], axis=1)
    is_present = tf.math.is_finite(values)
    present = tf.cast(is_present, tf.float64)
    values = tf.where(is_present, values, 0)
    # Counts up to 1e8 and ratios then share a scale. Quantiles would too, but are not repeatable.
    values = tf.sign(values) * tf.math.log1p(tf.abs(values))

    # Rounding to float32 hides the order in which Beam added things up.
    def analyzed(analyzer: tf.types.experimental.Callable, matrix: tf.Tensor) -> tf.Tensor:
        result = tf.cast(analyzer(matrix, reduce_instance_dims=False), tf.float32)
        return tf.cast(tf.where(tf.math.is_finite(result), result, 0), tf.float64)

    with_gaps = tf.where(is_present, values, float("nan"))
    mean, variance = analyzed(tft.mean, with_gaps), analyzed(tft.var, with_gaps)
    # A feature that was constant or never missing in training has untrained weights: mute it.
    scale = tf.where(variance > 1e-14 * tf.square(mean), tf.math.rsqrt(variance), 0)
    ever_missing = analyzed(tft.max, 1 - present)
    scores = tf.clip_by_value((values - mean) * scale, -_CLIP, _CLIP) * present
    missing = (1 - present) * tf.maximum(ever_missing, 0)
    in_list = [lists.standardize(scores[:, :width]), lists.rank(scores[:, :width])] if width else []
    blocks = [scores, *in_list, missing[:, :width]]
    for matrix in others:
        is_embedding = matrix.shape[1] >= _EMBEDDING_LENGTH
        blocks.append(missing[:, width : width + (1 if is_embedding else matrix.shape[1])])
        width += matrix.shape[1]
    return blocks


def _matrices(features: Sequence[Feature], inputs: Inputs) -> list[tf.Tensor]:
    """`[rows, n]` blocks. Scalars of one type take one op together, which keeps tracing short."""
    scalars = [
        tf.stack(columns, axis=1)
        for dtype in ("float32", "int64")
        if (
            columns := [
                inputs[f.name].flat_values for f in features if (f.dtype, f.length) == (dtype, 1)
            ]
        )
    ]
    vectors = [_matrix(feature, inputs) for feature in features if feature.length != 1]
    return [tf.cast(matrix, tf.float64) for matrix in (*scalars, *vectors)]


def _matrix(feature: Feature, inputs: Inputs) -> tf.Tensor:
    values = tf.cast(inputs[feature.name].flat_values, tf.float64)
    if feature.length:
        return tf.reshape(values, [-1, feature.length])
    rows = tf.RaggedTensor.from_row_splits(
        values, inputs[feature.name].nested_row_splits[-1], validate=False
    )
    mean = tf.reduce_mean(rows, axis=1)  # NaN, and so missing, for an empty row.
    highest = tf.where(tf.math.is_nan(mean), mean, tf.reduce_max(rows, axis=1))
    return tf.stack([mean, highest, tf.cast(rows.row_lengths(), tf.float64)], axis=1)


def _similarities(
    shared: list[Feature], own: list[Feature], inputs: Inputs, lists: Lists
) -> list[tf.Tensor]:
    """The dot product and cosine of each query vector and document vector of one length."""
    blocks = []
    for query, document in itertools.product(shared, own):
        if (query.length or 0) > 1 and query.length == document.length and not document.columns:
            left, right = lists.spread(_matrix(query, inputs)), _matrix(document, inputs)
            dot = tf.reduce_sum(left * right, axis=1)
            blocks.append(
                tf.stack([dot, dot / tf.norm(left, axis=1) / tf.norm(right, axis=1)], axis=1)
            )
    return blocks
