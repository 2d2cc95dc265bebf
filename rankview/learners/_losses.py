"""TF-Ranking's losses. The only module that imports that package."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_ranking as tfr

from rankview.errors import UsageError, suggest

Loss = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def get_loss(name: str) -> Loss:
    """A function of `[lists, documents]` labels, scores and weights. Label -1 is padding."""
    known = tfr.keras.losses.RankingLossKey.all_keys()
    key = name if name in known else f"{name}_loss"
    if key not in known:
        raise UsageError(f"TF-Ranking has no loss {name!r}. {suggest(key, known)}")
    if key == "ordinal_loss":
        raise UsageError("ordinal_loss needs a score for each grade, not one. Choose another loss.")
    return tfr.keras.losses.get(key, reduction=tf.keras.losses.Reduction.SUM)
