"""The network's arithmetic in TensorFlow, for training and for the exported graph."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from rankview.model import Layers, NetworkWeights

_HIDDEN_DROPOUT = 0.2
_INPUT_DROPOUT = 0.25
_TOKEN_DROPOUT = 0.3
_BYTE_VALUES = 256


def dropout(values: tf.Tensor, rate: float) -> tf.Tensor:
    """Drops values by a random byte each. The usual random floats cost a quarter of a step."""
    size = tf.size(values)
    seed = tf.random.uniform([2], maxval=tf.int32.max, dtype=tf.int32)
    words = tf.random.stateless_uniform([size // 4 + 1], seed, None, None, tf.int32)
    random_bytes = tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size]
    lowest_kept = round(rate * _BYTE_VALUES)
    is_kept = tf.reshape(random_bytes, tf.shape(values)) >= lowest_kept
    return values * (tf.cast(is_kept, tf.float32) * (_BYTE_VALUES / (_BYTE_VALUES - lowest_kept)))


def with_embeddings(
    numbers: tf.Tensor, tokens: tf.Tensor, slots: Sequence[int], embeddings: Any, training: bool
) -> tf.Tensor:
    """Returns the numbers, followed by the mean embedding of each feature's known tokens."""
    if not slots:
        return numbers
    blocks = [numbers]
    for ids in tf.split(tokens, list(slots), axis=1):
        is_known = tf.cast(ids > 0, tf.float32)[..., None]
        is_kept = tf.nn.dropout(is_known, _TOKEN_DROPOUT) if training else is_known
        total = tf.reduce_sum(tf.gather(embeddings, ids) * is_kept, axis=1)
        blocks.append(total / tf.maximum(tf.reduce_sum(is_known, axis=1), 1))
    return tf.concat(blocks, axis=1)


def member_scores(layers: Layers, inputs: tf.Tensor, training: bool) -> tf.Tensor:
    """Returns `[documents, members]` for `[documents, inputs]`."""
    # Scoring in float64 keeps equal documents tied, wherever in a batch they stand.
    dtype = tf.float32 if training else tf.float64
    inputs = dropout(inputs, _INPUT_DROPOUT) if training else tf.cast(inputs, dtype)

    hidden = None  # `[members, width, documents]`
    for kernel, bias in zip(layers.kernels, layers.biases):
        kernel = tf.cast(kernel, dtype)
        product = _first_product(kernel, inputs) if hidden is None else tf.matmul(kernel, hidden)
        hidden = tf.nn.relu(product + tf.expand_dims(tf.cast(bias, dtype), 2))
        if training:
            hidden = dropout(hidden, _HIDDEN_DROPOUT)
    if hidden is None:
        hidden = tf.transpose(inputs)[None]

    output = tf.expand_dims(tf.cast(layers.output, dtype), 1)
    deep = tf.transpose(tf.matmul(output, hidden)[:, 0])
    linear = tf.matmul(inputs, tf.cast(layers.linear, dtype))
    return deep + linear + tf.cast(layers.offset, dtype)


def _first_product(kernel: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
    """Multiplies all members' kernels at once, since they read the same inputs."""
    members, width, input_width = kernel.shape
    rows = tf.matmul(tf.reshape(kernel, [-1, input_width]), inputs, transpose_b=True)
    return tf.reshape(rows, [members, width, tf.shape(inputs)[0]])


def mean_score(by_member: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reduce_mean(by_member, axis=1), tf.float32)


def frozen_scores(network: NetworkWeights, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Returns a trained network's `[documents]` scores, with its weights as constants."""
    # Widened here, so that a request need not do it.
    layers = tf.nest.map_structure(lambda weights: weights.astype(float), network.layers)
    inputs = with_embeddings(numbers, tokens, network.slots, network.embeddings, training=False)
    return mean_score(member_scores(layers, inputs, training=False))
