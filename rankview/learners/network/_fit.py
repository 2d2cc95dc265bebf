"""The network's training loop, with early stopping, on one worker or several."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from rankview.errors import DataError
from rankview.learners._history import Epoch
from rankview.learners._lists import (
    Documents,
    LearnerLists,
    Measure,
    in_batches,
    join_lists,
    shorten,
)
from rankview.learners._settings import Training
from rankview.learners._workers import Workers
from rankview.learners.network._losses import corrected_loss
from rankview.learners.network._network import Network
from rankview.learners.network._step import make_train_step
from rankview.model import Part
from rankview.threads import batched, prefetched

_MIN_STEPS = 16  # In an epoch. Small data sets get smaller batches.
_MAX_IMPRESSIONS = 4  # Of each search in an epoch, on average.


def fit_network(
    train: LearnerLists,
    validation: LearnerLists,
    training: Training,
    measure: Measure,
    workers: Workers,
    on_epoch: Callable[[Epoch], None],
    epochs: int | None = None,
) -> tuple[Part, int]:
    """Returns a running average of the weights as it was at the best epoch, and that epoch.

    With `epochs`, it trains for just so many, and the last counts as the best.
    """
    lists, searches, top_labels = workers.gather(train.count, train.searches, train.top_label)
    if not lists.all():
        raise DataError("A worker has no training lists. Add data, or use fewer workers.")
    _set_seed(training)
    network = Network(train.signals, training)
    averaged = Network(train.signals, training)
    loss_of = corrected_loss(training.loss, float(top_labels.max()))
    step = make_train_step(network, averaged, loss_of, training.network_rate, workers)
    score = tf.function(averaged.score, input_signature=averaged.input_specs, autograph=False)

    schedule = _plan_epoch(lists, searches, training.batch_size)
    batches = prefetched(_endless_batches(train, schedule.batch_size, training))
    best = _BestEpoch(averaged)
    for epoch in range(1, (epochs or training.epochs) + 1):
        losses = [step(*batch) for batch in itertools.islice(batches, schedule.steps)]
        # Over all workers, so that they stop together.
        totals, weights, mean_losses = workers.gather(
            *_validate(score, validation, measure), np.mean(losses)
        )
        metric = totals.sum() / (weights.sum() or 1)
        loss = mean_losses.mean()
        if not math.isfinite(loss):
            raise DataError(
                f"The loss became {loss} in epoch {epoch}. Lower the learning rate, and check that "
                "the labels and weights suit the loss."
            )
        on_epoch(Epoch(epoch, float(loss), float(metric)))
        best.consider(epoch, epoch if epochs else metric)
        if epoch - best.epoch >= training.patience:
            break
    best.restore()
    return averaged.as_part(), best.kept_epoch


def _set_seed(training: Training) -> None:
    if training.scorer:  # Keras has generators of its own, but takes a second to import.
        tf.keras.utils.set_random_seed(training.seed)
    else:
        tf.random.set_seed(training.seed)


class _Schedule(NamedTuple):
    steps: int
    batch_size: int


def _plan_epoch(lists: np.ndarray, searches: np.ndarray, batch_size: int) -> _Schedule:
    """Sizes an epoch by the number of searches. The arrays have a value for each worker."""
    batch_size = min(batch_size, max(2, int(searches.sum()) // _MIN_STEPS))
    steps = math.ceil(searches.mean() / batch_size)
    # A whole pass over many impressions of each search would overfit before the first check.
    impressions = min(round(lists.sum() / searches.sum()), _MAX_IMPRESSIONS)
    return _Schedule(steps, batch_size * impressions)


class _BestEpoch:
    """Remembers a network's weights from the epoch with the best metric."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._metric = -math.inf
        self._weights: list[np.ndarray] = []
        self.kept_epoch = 0
        self.epoch = 0  # The first that reached the best metric.

    def consider(self, epoch: int, metric: float) -> None:
        # On few lists the metric is often level while the model improves, so a tie is kept.
        if metric >= self._metric:
            self._weights = [weight.numpy() for weight in self._network.weights()]
            self.kept_epoch = epoch
        if metric > self._metric:
            self._metric = metric
            self.epoch = epoch

    def restore(self) -> None:
        for weight, value in zip(self._network.weights(), self._weights):
            weight.assign(value)


def _endless_batches(
    store: LearnerLists, size: int, training: Training
) -> Iterator[tuple[Documents, np.ndarray]]:
    generator = np.random.default_rng(training.seed)

    def endless_lists() -> Iterator[Documents]:
        while True:
            for documents in store.lists(generator):
                yield shorten(documents, training.max_list_size, generator)

    for lists in batched(endless_lists(), size):
        yield join_lists(lists)


def _validate(score: Any, store: LearnerLists, measure: Measure) -> np.ndarray:
    """Returns the sum of the lists' weighted metrics, and the sum of their weights."""
    sums = np.zeros(2)
    for documents, sizes in in_batches(store.lists()):
        scores = score(documents.numbers, documents.tokens).numpy()
        sums += measure(documents.labels, scores, sizes, documents.boosts).sum(axis=1)
    return sums
