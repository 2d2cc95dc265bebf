"""The training loop, with early stopping, on one worker or several."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from rankview._threads import batched, prefetched
from rankview.errors import DataError
from rankview.learners._inputs import Documents, ListStore, collate, sample
from rankview.learners._losses import get_loss
from rankview.learners._network import Network
from rankview.learners._settings import Training

_MIN_STEPS = 16  # In an epoch; small data sets get smaller batches.
_AVERAGING = 0.98
_WEIGHT_DECAY = 0.1

Epoch = dict[str, float]
# From labels, scores and list sizes to a metric for each list.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def fit(
    make_network: Callable[[], Network],
    train: ListStore,
    validation: ListStore,
    training: Training,
    measure: Measure,
    strategy: tf.distribute.Strategy,
    on_epoch: Callable[[Epoch], None],
) -> Network:
    """Returns a running average of the weights, as it was at the best epoch."""
    tf.keras.utils.set_random_seed(training.seed)
    with strategy.scope():
        network = make_network()
        optimizer = tf.keras.optimizers.AdamW(
            training.learning_rate, _WEIGHT_DECAY, jit_compile=False
        )
        optimizer.build(network.weights(trainable_only=True))
    averaged = make_network()
    step = _train_step(network, averaged, optimizer, training, strategy)
    score = tf.function(averaged.score, input_signature=averaged.input_specs, autograph=False)

    def summed(*values: float) -> np.ndarray:
        """Over all workers, so that they take the same steps and stop together."""
        local = tf.constant(values, tf.float64)
        return strategy.reduce("SUM", strategy.run(lambda: tf.identity(local)), None).numpy()

    lists, idle_workers = summed(train.count, train.count == 0)
    if idle_workers:
        raise DataError("A worker has no training lists. Add data, or use fewer workers.")
    batch_size = min(training.batch_size, max(2, int(lists) // _MIN_STEPS))
    steps = math.ceil(lists / batch_size / strategy.num_replicas_in_sync)
    batches = prefetched(_batches(train, batch_size, training))
    best_metric, best_epoch, best_weights = -math.inf, 0, []
    for epoch in range(1, training.epochs + 1):
        losses = [step(*documents, sizes) for documents, sizes in itertools.islice(batches, steps)]
        total, count, loss = summed(*_validate(score, validation, measure), np.mean(losses))
        if not math.isfinite(loss):
            raise DataError(
                f"The loss became {loss} in epoch {epoch}. Lower the learning rate, and check that "
                "the labels and weights suit the loss."
            )
        metric = total / max(count, 1)
        on_epoch({"epoch": epoch, "loss": loss / strategy.num_replicas_in_sync, "metric": metric})
        if (
            metric >= best_metric
        ):  # On few lists the metric is often level while the model improves.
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


def _validate(score: Any, store: ListStore, measure: Measure) -> tuple[float, int]:
    total, count = 0.0, 0
    for documents, sizes in map(collate, batched(store.lists(), 64)):
        scores = score(documents.numbers, documents.tokens).numpy()
        values = measure(documents.labels, scores, sizes)
        total, count = total + np.nansum(values), count + np.count_nonzero(~np.isnan(values))
    return total, count


def _train_step(
    network: Network,
    averaged: Network,
    optimizer: Any,
    training: Training,
    strategy: tf.distribute.Strategy,
) -> Any:
    loss_of = get_loss(training.loss)
    trainable = network.weights(trainable_only=True)

    def on_replica(
        numbers: tf.Tensor,
        tokens: tf.Tensor,
        labels: tf.Tensor,
        weights: tf.Tensor,
        sizes: tf.Tensor,
    ) -> tf.Tensor:
        # The list sizes alone say which places hold a document.
        mask = tf.sequence_mask(sizes, tf.maximum(tf.reduce_max(sizes), 1))
        rows = tf.where(
            mask,
            tf.cumsum(sizes, exclusive=True)[:, None] + tf.range(tf.shape(mask, tf.int64)[1]),
            tf.reduce_sum(sizes),
        )

        def padded(values: tf.Tensor, filler: float) -> tf.Tensor:
            """`[documents, members]` to `[members * lists, longest]`."""
            values = tf.pad(tf.transpose(values), [[0, 0], [0, 1]], constant_values=filler)
            return tf.reshape(tf.gather(values, rows, axis=1), [-1, tf.shape(mask)[1]])

        with tf.GradientTape() as tape:
            scores = network(numbers, tokens, training=True)
            members = tf.ones([1, scores.shape[1]])
            lists = tf.cast(tf.size(sizes) * scores.shape[1], tf.float32)
            targets, weights = (
                padded(labels[:, None] * members, -1),
                padded(weights[:, None] * members, 0),
            )
            loss = loss_of(targets, padded(scores, 0), weights) / lists + network.penalty()
        gradients = tape.gradient(loss, trainable, unconnected_gradients="zero")
        optimizer.apply_gradients(zip(map(tf.convert_to_tensor, gradients), trainable))
        return loss

    def step(*batch: tf.Tensor) -> tf.Tensor:
        loss = strategy.run(on_replica, batch)
        steps = tf.cast(optimizer.iterations, tf.float32)
        rate = tf.maximum(1 - _AVERAGING, 1 / steps)
        for mean, weight in zip(averaged.weights(), network.weights()):
            mean.assign_add(rate * (weight - mean))
        return strategy.experimental_local_results(loss)[0]

    floats = tf.TensorSpec([None], tf.float32)
    specs = [*network.input_specs, floats, floats, tf.TensorSpec([None], tf.int64)]
    return tf.function(step, input_signature=specs, autograph=False)
