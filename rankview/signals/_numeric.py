"""Numbers of any scale to model inputs of about unit scale."""

import itertools
import math

import tensorflow as tf

from rankview.features import MISSING_INTEGER, Feature, FeatureConfig
from rankview.signals._interface import Analyzers, Inputs, Signal
from rankview.signals._lists import Lists

_EMBEDDING_LENGTH = 256  # From here on, a vector's elements are not measurements.
_CLIP = 6.0


class NumericSignals:
    """Z-scores, their z-scores and ranks within the list, and marks for missing values."""

    def __init__(self, config: FeatureConfig) -> None:
        self._shared = [feature for feature in config.context if feature.role == "numeric"]
        own = [feature for feature in config.examples if feature.role == "numeric"]
        self._embeddings = [f for f in own if _is_long(f) and not f.columns]
        self._measured = [f for f in own if f.columns or not _is_long(f)]
        self._pairs = [
            (query, document)
            for query, document in itertools.product(self._shared, own)
            if (query.length or 0) > 1 and query.length == document.length and not document.columns
        ]
        # Only these differ between documents in a way that is worth comparing within a list.
        compared = [signal for feature in self._measured for signal in _columns(feature)]
        for query, document in self._pairs:
            pair = Signal(f"{query.name} and {document.name}", (query.name, document.name))
            compared += [pair.derived("dot product"), pair.derived("cosine")]
        self._compared = len(compared)
        values, self._marked = [*compared], list(range(len(compared)))
        for feature in (*self._embeddings, *self._shared):
            start = len(values)
            values += _columns(feature)
            self._marked += [start] if _is_long(feature) else range(start, len(values))
        self.signals = [
            *values,
            *(signal.derived("z-score in list") for signal in compared),
            *(signal.derived("rank in list") for signal in compared),
            *(values[at].derived("missing") for at in self._marked),
        ]

    def __call__(self, inputs: Inputs, lists: Lists, analyzers: Analyzers) -> list[tf.Tensor]:
        """`[documents, n]` float64 blocks, in the order of `signals`."""
        if not self.signals:
            return []
        blocks = [
            *(_matrix(feature, inputs) for feature in self._measured),
            *(_similarity(*pair, inputs, lists) for pair in self._pairs),
            *(_matrix(feature, inputs) for feature in self._embeddings),
            *(lists.spread(_matrix(feature, inputs)) for feature in self._shared),
        ]
        values = tf.concat(blocks, axis=1)
        is_present = tf.math.is_finite(values)
        # Counts up to 1e8 and ratios then share a scale. Quantiles would too, but not repeatably.
        values = tf.where(is_present, tf.sign(values) * tf.math.log1p(tf.abs(values)), math.nan)
        mean, variance, ever_missing = map(_settled, analyzers.moments(values))
        # A feature that was constant or never missing in training has untrained weights: mute it.
        scale = tf.where(variance > 1e-14 * tf.square(mean), tf.math.rsqrt(variance), 0)
        scores = tf.where(is_present, tf.clip_by_value((values - mean) * scale, -_CLIP, _CLIP), 0)
        missing = tf.where(is_present, tf.zeros([], tf.float64), tf.maximum(ever_missing, 0))
        compared = scores[:, : self._compared]
        in_list = [lists.standardize(compared), lists.rank(compared)] if self._compared else []
        is_all_marked = len(self._marked) == values.shape[1]
        marks = missing if is_all_marked else tf.gather(missing, self._marked, axis=1)
        return [scores, *in_list, marks]


def _is_long(feature: Feature) -> bool:
    return (feature.length or 0) >= _EMBEDDING_LENGTH


def _settled(statistic: tf.Tensor) -> tf.Tensor:
    """Rounding to float32 hides the order in which an engine added things up."""
    rounded = tf.cast(statistic, tf.float32)
    return tf.cast(tf.where(tf.math.is_finite(rounded), rounded, 0), tf.float64)


def _columns(feature: Feature) -> list[Signal]:
    """The names of the columns of `_matrix`."""
    whole = Signal(feature.name, (feature.name,))
    if feature.columns:
        return [Signal(column, (column,)) for column in feature.columns]
    if feature.length is None:
        return [whole.derived(how) for how in ("mean", "highest", "count")]
    if feature.length == 1:
        return [whole]
    return [Signal(f"{feature.name}[{at}]", whole.sources) for at in range(feature.length)]


def _matrix(feature: Feature, inputs: Inputs) -> tf.Tensor:
    stored = inputs[feature.name].flat_values
    values = tf.cast(stored, tf.float64)
    if stored.dtype == tf.int64:
        values = tf.where(stored == MISSING_INTEGER, tf.constant(math.nan, tf.float64), values)
    if feature.length:
        return tf.reshape(values, [-1, feature.length])
    rows = tf.RaggedTensor.from_row_splits(
        values, inputs[feature.name].nested_row_splits[-1], validate=False
    )
    mean = tf.reduce_mean(rows, axis=1)  # NaN, and so missing, for an empty row.
    highest = tf.where(tf.math.is_nan(mean), mean, tf.reduce_max(rows, axis=1))
    return tf.stack([mean, highest, tf.cast(rows.row_lengths(), tf.float64)], axis=1)


def _similarity(query: Feature, document: Feature, inputs: Inputs, lists: Lists) -> tf.Tensor:
    """The dot product and the cosine of two vectors of one length."""
    left, right = lists.spread(_matrix(query, inputs)), _matrix(document, inputs)
    dot = tf.reduce_sum(left * right, axis=1)
    return tf.stack([dot, dot / tf.norm(left, axis=1) / tf.norm(right, axis=1)], axis=1)
