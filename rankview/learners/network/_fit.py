"""The training loop, with early stopping, on one worker or several."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from rankview._threads import batched, prefetched
from rankview.errors import DataError
from rankview.learners._lists import Documents, ListStore, Measure, collate, sample
from rankview.learners._settings import Training
from rankview.learners.network._losses import CorrectedLoss, corrected_loss
from rankview.learners.network._network import Network
from rankview.learners.network._workers import Workers

_MIN_STEPS = 16  # In an epoch; small data sets get smaller batches.
_IMPRESSIONS = 4  # Of each search in an epoch, on average.
_AVERAGING = 0.98
_WEIGHT_DECAY = 0.1
_ADAM = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-7}

Epoch = dict[str, float]


def fit_network(
    train: ListStore,
    validation: ListStore,
    training: Training,
    measure: Measure,
    workers: Workers,
    on_epoch: Callable[[Epoch], None],
) -> Network:
    """Returns a running average of the weights, as it was at the best epoch."""
    counts, searches, top_labels = workers.gather(train.count, train.searches, train.top_label)
    if not counts.all():
        raise DataError("A worker has no training lists. Add data, or use fewer workers.")
    # Keras has generators of its own, and takes a second to import.
    (tf.keras.utils.set_random_seed if training.scorer else tf.random.set_seed)(training.seed)
    signals = train.signals
    network, averaged = (
        Network(signals.width, signals.slots, signals.vocabulary_size, training) for _ in range(2)
    )
    loss_of = corrected_loss(training.loss, float(top_labels.max()))
    step = _train_step(network, averaged, loss_of, training.learning_rate, workers)
    score = tf.function(averaged.score, input_signature=averaged.input_specs, autograph=False)
    batch_size = min(training.batch_size, max(2, int(searches.sum()) // _MIN_STEPS))
    steps = math.ceil(searches.mean() / batch_size)
    # A whole pass over many impressions of each search would overfit before the first check.
    batch_size *= min(round(counts.sum() / searches.sum()), _IMPRESSIONS)
    batches = prefetched(_batches(train, batch_size, training))
    best_metric, best_epoch, best_weights = -math.inf, 0, []
    for epoch in range(1, training.epochs + 1):
        losses = [step(*documents, sizes) for documents, sizes in itertools.islice(batches, steps)]
        # Over all workers, so that they stop together.
        totals = workers.gather(*_validate(score, validation, measure), np.mean(losses))
        metric, loss = totals[0].sum() / (totals[1].sum() or 1), totals[2].mean()
        if not math.isfinite(loss):
            raise DataError(
                f"The loss became {loss} in epoch {epoch}. Lower the learning rate, and check that "
                "the labels and weights suit the loss."
            )
        on_epoch({"epoch": epoch, "loss": loss, "metric": metric})
        # On few lists the metric is often level while the model improves, so a tie is kept.
        if metric >= best_metric:
            best_weights = [weight.numpy() for weight in averaged.weights()]
            best_metric, best_epoch = metric, epoch if metric > best_metric else best_epoch
        if epoch - best_epoch >= training.patience:
            break
    for weight, value in zip(averaged.weights(), best_weights):
        weight.assign(value)
    return averaged


def _batches(
    store: ListStore, size: int, training: Training
) -> Iterator[tuple[Documents, np.ndarray]]:
    generator = np.random.default_rng(training.seed)
    endless = itertools.chain.from_iterable(store.lists(generator) for _ in itertools.count())
    return map(
        collate, batched((sample(one, training.max_list_size, generator) for one in endless), size)
    )


def _validate(score: Any, store: ListStore, measure: Measure) -> np.ndarray:
    totals = np.zeros(2)
    for documents, sizes in map(collate, store.batches()):
        scores = score(documents.numbers, documents.tokens).numpy()
        boosts = documents.boosts if store.examination else None
        totals += measure(documents.labels, scores, sizes, boosts).sum(axis=1)
    return totals


def _batch_loss(
    network: Network, loss_of: CorrectedLoss, documents: Documents, sizes: tf.Tensor
) -> tf.Tensor:
    """The mean over the lists and the network's members."""
    # The list sizes alone say which places hold a document.
    mask = tf.sequence_mask(sizes, tf.maximum(tf.reduce_max(sizes), 1))
    places = tf.cumsum(sizes, exclusive=True)[:, None] + tf.range(tf.shape(mask, tf.int64)[1])
    rows = tf.where(mask, places, tf.reduce_sum(sizes))

    def padded(values: tf.Tensor, filler: float) -> tf.Tensor:
        """`[documents, members]` to `[members * lists, longest]`."""
        values = tf.pad(tf.transpose(values), [[0, 0], [0, 1]], constant_values=filler)
        return tf.reshape(tf.gather(values, rows, axis=1), [-1, tf.shape(mask)[1]])

    scores = network(documents.numbers, documents.tokens, training=True)
    members = tf.ones([1, scores.shape[1]])
    labels, weights, boosts = (values[:, None] * members for values in documents[2:])
    total = loss_of(padded(labels, -1), padded(scores, 0), padded(weights, 0), padded(boosts, 1))
    return total / tf.cast(tf.size(sizes) * scores.shape[1], tf.float32) + network.penalty()


def _train_step(
    network: Network, averaged: Network, loss_of: CorrectedLoss, rate: float, workers: Workers
) -> Any:
    """One step of AdamW. TensorFlow's own op is the same under Keras 2 and 3, and needs neither."""
    trainable = network.weights(trainable_only=True)
    moments = [[tf.Variable(tf.zeros_like(weight)) for _ in "mv"] for weight in trainable]
    taken = tf.Variable(0.0, dtype=tf.float64)

    def step(*batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = _batch_loss(network, loss_of, Documents(*batch[:-1]), batch[-1])
        gradients = tape.gradient(loss, trainable, unconnected_gradients="zero")
        gradients = workers.total(list(map(tf.convert_to_tensor, gradients)))
        steps = tf.cast(taken.assign_add(1), tf.float32)
        for weight, (mean, square), gradient in zip(trainable, moments, gradients):
            weight.assign_sub(weight * (rate * _WEIGHT_DECAY))
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=mean.handle,
                v=square.handle,
                grad=gradient,
                lr=rate,
                beta1_power=_ADAM["beta1"] ** steps,
                beta2_power=_ADAM["beta2"] ** steps,
                **_ADAM,
            )
        share = tf.maximum(1 - _AVERAGING, 1 / steps)
        for average, weight in zip(averaged.weights(), network.weights()):
            average.assign_add(share * (weight - average))
        return loss

    floats = tf.TensorSpec([None], tf.float32)
    specs = [*network.input_specs, floats, floats, floats, tf.TensorSpec([None], tf.int64)]
    return tf.function(step, input_signature=specs, autograph=False)
