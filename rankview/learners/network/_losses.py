"""Ranking losses, from `[lists, documents]` labels, scores and weights to their sum over lists.

A negative label marks padding or an unlabelled document. The four losses here give the values and
gradients of TF-Ranking's, on stacks where it cannot be installed too.
"""

import importlib.util
from collections.abc import Callable

import tensorflow as tf

from rankview.errors import UsageError, first_few, suggest

Loss = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
CorrectedLoss = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]

_RANK_TEMPERATURE = 0.1


def _softmax(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    log_shares = tf.nn.log_softmax(tf.where(labels >= 0, scores, -1e9))
    return -tf.reduce_sum(weights * tf.maximum(labels, 0) * log_shares)


def _pairwise_logistic(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    is_better = (labels[:, :, None] > labels[:, None, :]) & (labels[:, None, :] >= 0)
    costs = tf.nn.softplus(scores[:, None, :] - scores[:, :, None])
    return tf.reduce_sum(weights * tf.reduce_sum(tf.where(is_better, costs, 0), axis=2))


def _approx_ndcg(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """NDCG with each rank as a sum of sigmoids (Qin, Liu and Li, 2010)."""
    grades = tf.maximum(labels, 0)
    above = tf.sigmoid((scores[:, None, :] - scores[:, :, None]) / _RANK_TEMPERATURE)
    ranks = 0.5 + tf.reduce_sum(tf.where(labels[:, None, :] >= 0, above, 0), axis=2)
    top = tf.reduce_max(grades, axis=1, keepdims=True)
    gains = 2 ** (grades - top) - 2**-top  # Divided by 2^top, or large labels would overflow.
    places = tf.cast(tf.range(1, tf.shape(labels)[1] + 1), tf.float32)
    ideal = tf.reduce_sum(tf.sort(gains, direction="DESCENDING") / tf.math.log1p(places), axis=1)
    ndcg = tf.math.divide_no_nan(tf.reduce_sum(gains / tf.math.log1p(ranks), axis=1), ideal)
    totals = tf.reduce_sum(weights * grades, axis=1), tf.reduce_sum(grades, axis=1)
    return -tf.reduce_sum(ndcg * tf.math.divide_no_nan(*totals))


def _mean_squared(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.where(labels >= 0, weights * tf.square(labels - scores), 0))


_OWN = {
    "softmax_loss": _softmax,
    "pairwise_logistic_loss": _pairwise_logistic,
    "approx_ndcg_loss": _approx_ndcg,
    "mean_squared_loss": _mean_squared,
}


def get_loss(name: str, top_label: float = 1.0) -> Loss:
    """`top_label` is the highest label in the training data."""
    key = name if name.endswith("_loss") else f"{name}_loss"
    if key in _OWN:
        return _OWN[key]
    if importlib.util.find_spec("tensorflow_ranking") is None:
        raise UsageError(
            f"The loss {name!r} is not built in, and the others need TF-Ranking, which exists only "
            f"for Python 3.10 on Linux x86-64. Choose from: {first_few(_OWN)}."
        )
    import tensorflow_ranking as tfr

    known = tfr.keras.losses.RankingLossKey.all_keys()
    if key not in known:
        raise UsageError(f"There is no loss {name!r}. {suggest(key, known)}")
    if key == "ordinal_loss":
        raise UsageError("ordinal_loss needs a score for each grade, not one. Choose another loss.")
    loss = tfr.keras.losses.get(key, reduction=tf.keras.losses.Reduction.SUM)
    if key != "sigmoid_cross_entropy_loss" or top_label <= 1:
        return loss
    # It takes labels for probabilities, and falls without bound on one above 1.
    return lambda labels, *rest: loss(tf.where(labels > 0, labels / top_label, labels), *rest)


def corrected_loss(name: str, top_label: float) -> CorrectedLoss:
    """A loss that also takes boosts, and counts each click that many times."""
    loss = get_loss(name, top_label)

    def boosted(
        labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor, boosts: tf.Tensor
    ) -> tf.Tensor:
        is_click = labels > 0
        if name.startswith("mean_squared"):  # The boosted label is relevance, on average.
            return loss(tf.where(is_click, labels * boosts, labels), scores, weights)
        return loss(labels, scores, tf.where(is_click, weights * boosts, weights))

    return boosted
