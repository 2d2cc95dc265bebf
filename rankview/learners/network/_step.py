"""One step of training: the loss of a batch, AdamW, and a running average of the weights."""

from typing import Any

import tensorflow as tf

from rankview.learners._lists import Documents
from rankview.learners._workers import Workers
from rankview.learners.network._losses import CorrectedLoss
from rankview.learners.network._network import Network

_AVERAGE_DECAY = 0.98
_WEIGHT_DECAY = 0.1
_BETA_1 = 0.9
_BETA_2 = 0.999
_EPSILON = 1e-7


def make_train_step(
    network: Network, averaged: Network, loss_of: CorrectedLoss, rate: float, workers: Workers
) -> Any:
    """Returns a function that learns from `Documents` and their list sizes, and gives the loss."""
    trainable = [weight for weight in network.weights() if weight.trainable]
    optimizer = _AdamW(trainable, rate)

    def step(documents: Documents, sizes: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = _batch_loss(network, loss_of, documents, sizes)
        gradients = tape.gradient(loss, trainable, unconnected_gradients="zero")
        dense_gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        steps_taken = optimizer.apply(workers.total(dense_gradients))

        # A plain mean at first, so that the random start is soon forgotten.
        share = tf.maximum(1 - _AVERAGE_DECAY, 1 / steps_taken)
        for average, weight in zip(averaged.weights(), network.weights()):
            average.assign_add(share * (weight - average))
        return loss

    floats = tf.TensorSpec([None], tf.float32)
    documents_spec = Documents(*network.input_specs, labels=floats, weights=floats, boosts=floats)
    sizes_spec = tf.TensorSpec([None], tf.int64)
    return tf.function(step, input_signature=[documents_spec, sizes_spec], autograph=False)


class _AdamW:
    """The optimizer, on TensorFlow's own op, so that it is the same under Keras 2 and 3."""

    def __init__(self, weights: list[tf.Variable], rate: float) -> None:
        self._weights = weights
        self._rate = rate
        self._means = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
        self._squares = [tf.Variable(tf.zeros_like(weight)) for weight in weights]
        self._steps_taken = tf.Variable(0.0, dtype=tf.float64)

    def apply(self, gradients: list[tf.Tensor]) -> tf.Tensor:
        """Moves the weights, and returns how many steps that makes."""
        steps_taken = tf.cast(self._steps_taken.assign_add(1), tf.float32)
        slots = zip(self._weights, self._means, self._squares, gradients)
        for weight, mean, square, gradient in slots:
            weight.assign_sub(weight * (self._rate * _WEIGHT_DECAY))
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=mean.handle,
                v=square.handle,
                grad=gradient,
                lr=self._rate,
                beta1=_BETA_1,
                beta2=_BETA_2,
                beta1_power=_BETA_1**steps_taken,
                beta2_power=_BETA_2**steps_taken,
                epsilon=_EPSILON,
            )
        return steps_taken


def _batch_loss(
    network: Network, loss_of: CorrectedLoss, documents: Documents, sizes: tf.Tensor
) -> tf.Tensor:
    """Returns the mean loss over the lists and the network's members."""
    # Each list gets a row of places. Those past its end point at one filler after all documents.
    is_document = tf.sequence_mask(sizes, tf.maximum(tf.reduce_max(sizes), 1))
    longest = tf.shape(is_document, tf.int64)[1]
    places = tf.cumsum(sizes, exclusive=True)[:, None] + tf.range(longest)
    places = tf.where(is_document, places, tf.reduce_sum(sizes))

    def padded(values: tf.Tensor, filler: float) -> tf.Tensor:
        """Turns `[documents, members]` into `[members * lists, longest]`."""
        with_filler = tf.pad(tf.transpose(values), [[0, 0], [0, 1]], constant_values=filler)
        return tf.reshape(tf.gather(with_filler, places, axis=1), [-1, longest])

    scores = network(documents.numbers, documents.tokens, training=True)
    members = scores.shape[1]

    def for_each_member(values: tf.Tensor) -> tf.Tensor:
        return values[:, None] * tf.ones([1, members])

    total = loss_of(
        padded(for_each_member(documents.labels), -1),
        padded(scores, 0),
        padded(for_each_member(documents.weights), 0),
        padded(for_each_member(documents.boosts), 1),
    )
    return total / tf.cast(tf.size(sizes) * members, tf.float32) + network.scorer.penalty()
