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
_NO_CHANCE = -1e9  # A score whose share of a softmax is 0.


def _softmax(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    log_shares = tf.nn.log_softmax(tf.where(labels >= 0, scores, _NO_CHANCE))
    return -tf.reduce_sum(weights * tf.maximum(labels, 0) * log_shares)


def _leads_of_others(scores: tf.Tensor) -> tf.Tensor:
    """Returns `[lists, documents, others]`: each other document's score less this one's."""
    return scores[:, None, :] - scores[:, :, None]


def _pairwise_logistic(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    other_labels = labels[:, None, :]
    is_better = (labels[:, :, None] > other_labels) & (other_labels >= 0)
    costs = tf.nn.softplus(_leads_of_others(scores))
    return tf.reduce_sum(weights * tf.reduce_sum(tf.where(is_better, costs, 0), axis=2))


def _approx_ndcg(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """NDCG with each rank as a sum of sigmoids (Qin, Liu and Li, 2010)."""
    grades = tf.maximum(labels, 0)
    is_above = tf.sigmoid(_leads_of_others(scores) / _RANK_TEMPERATURE)
    # A document is half above itself, so another half makes the top rank 1.
    ranks = 0.5 + tf.reduce_sum(tf.where(labels[:, None, :] >= 0, is_above, 0), axis=2)

    top = tf.reduce_max(grades, axis=1, keepdims=True)
    gains = 2 ** (grades - top) - 2**-top  # Divided by 2^top, or large labels would overflow.
    ideal_ranks = tf.cast(tf.range(1, tf.shape(labels)[1] + 1), tf.float32)
    ideal_gains = tf.sort(gains, direction="DESCENDING")
    ideal = tf.reduce_sum(ideal_gains / tf.math.log1p(ideal_ranks), axis=1)
    ndcg = tf.math.divide_no_nan(tf.reduce_sum(gains / tf.math.log1p(ranks), axis=1), ideal)

    # A list weighs the mean of its documents' weights, each counted by its grade.
    weighted_grades = tf.reduce_sum(weights * grades, axis=1)
    list_weights = tf.math.divide_no_nan(weighted_grades, tf.reduce_sum(grades, axis=1))
    return -tf.reduce_sum(ndcg * list_weights)


def _mean_squared(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.where(labels >= 0, weights * tf.square(labels - scores), 0))


_BUILT_IN = {
    "softmax_loss": _softmax,
    "pairwise_logistic_loss": _pairwise_logistic,
    "approx_ndcg_loss": _approx_ndcg,
    "mean_squared_loss": _mean_squared,
}


def get_loss(name: str, top_label: float = 1.0) -> Loss:
    """Returns a built-in loss or TF-Ranking's. `top_label` is the training data's highest."""
    key = name if name.endswith("_loss") else f"{name}_loss"
    if key in _BUILT_IN:
        return _BUILT_IN[key]
    loss = _tf_ranking_loss(name, key)
    if key != "sigmoid_cross_entropy_loss" or top_label <= 1:
        return loss

    def on_scaled_labels(labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        # This loss takes labels for probabilities, and falls without bound on one above 1.
        return loss(tf.where(labels > 0, labels / top_label, labels), scores, weights)

    return on_scaled_labels


def _tf_ranking_loss(name: str, key: str) -> Loss:
    if importlib.util.find_spec("tensorflow_ranking") is None:
        raise UsageError(
            f"The loss {name!r} is not built in, and the others need TF-Ranking, which exists only "
            f"for Python 3.10 on Linux x86-64. Choose from: {first_few(_BUILT_IN)}."
        )
    import tensorflow_ranking as tfr

    known = tfr.keras.losses.RankingLossKey.all_keys()
    if key not in known:
        raise UsageError(f"There is no loss {name!r}. {suggest(key, known)}")
    if key == "ordinal_loss":
        raise UsageError("ordinal_loss needs a score for each grade, not one. Choose another loss.")
    return tfr.keras.losses.get(key, reduction=tf.keras.losses.Reduction.SUM)


def corrected_loss(name: str, top_label: float) -> CorrectedLoss:
    """Returns a loss that also takes boosts, and counts each click that many times."""
    loss = get_loss(name, top_label)

    def boosted(
        labels: tf.Tensor, scores: tf.Tensor, weights: tf.Tensor, boosts: tf.Tensor
    ) -> tf.Tensor:
        is_click = labels > 0
        if name.startswith("mean_squared"):  # The boosted label is relevance, on average.
            return loss(tf.where(is_click, labels * boosts, labels), scores, weights)
        return loss(labels, scores, tf.where(is_click, weights * boosts, weights))

    return boosted
