"""Ages and equal categories in the graph, so that a request need not bring them.

`tables.computed` does the same with arrays, and a property test holds the two equal.
A history cannot be worked out from a request, so it stays an input.
"""

import dataclasses
import math

import tensorflow as tf

from rankview.decoders import Tensors
from rankview.features import (
    KEY_RESPELLING,
    MISSING_INTEGER,
    MOST_SECONDS,
    SECONDS_A_DAY,
    Feature,
    FeatureConfig,
    log_feature,
    with_sources,
)


class ComputedInGraph:
    """Fills in the features of one config that follow from the rest of a request.

    Attributes:
      of_records: What to decode. A record may hold those features, and the time.
      of_tensors: The inputs of a list that comes as tensors, which holds neither.
    """

    def __init__(self, trained: FeatureConfig) -> None:
        inputs = trained.inputs()
        self._list_size = str(inputs.list_size)
        self._computed = [
            feature for feature in inputs.examples if feature.computed and not feature.is_history
        ]
        self._declared = {feature.name: feature for feature, _ in trained.placed()}
        self._time = trained.with_role("time")
        read = with_sources(inputs, trained, self._computed)
        self.of_records = dataclasses.replace(
            read,
            context=[self._optional(feature) for feature in read.context],
            examples=[self._optional(feature) for feature in read.examples],
        )
        absent = [*self._computed, self._time]
        self.of_tensors = dataclasses.replace(
            read,
            context=[feature for feature in read.context if feature not in absent],
            examples=[feature for feature in read.examples if feature not in absent],
        )

    def _optional(self, feature: Feature) -> Feature:
        if feature in self._computed:
            return dataclasses.replace(feature, default_value=math.nan)
        if feature == self._time and feature.default_value is None:
            return log_feature(feature.name, "time", feature.dtype)
        return feature

    def __call__(self, decoded: Tensors) -> Tensors:
        if not self._computed:
            return decoded
        sizes = decoded[self._list_size].flat_values
        list_of_document = tf.repeat(tf.range(tf.size(sizes, tf.int64)), sizes)
        filled = dict(decoded)
        for feature in self._computed:
            sources = [self._declared[name] for name in feature.made_from or ()]
            if feature.computed == "age":
                values = self._ages(decoded, sources[0], list_of_document)
            else:
                values = _are_equal(decoded, sources[0], sources[1], list_of_document)
            values = tf.cast(values, tf.float32)
            if feature.name in decoded:
                stored = decoded[feature.name].flat_values
                values = tf.where(tf.math.is_nan(stored), values, stored)
            if feature.default_value is not None:
                values = tf.where(tf.math.is_nan(values), feature.default_value, values)
            rows = tf.RaggedTensor.from_row_splits(
                values, tf.range(tf.size(values, tf.int64) + 1), validate=False
            )
            filled[feature.name] = tf.RaggedTensor.from_row_lengths(rows, sizes, validate=False)
        return filled

    def _ages(self, decoded: Tensors, date: Feature, list_of_document: tf.Tensor) -> tf.Tensor:
        times = tf.timestamp()
        if self._time and self._time.name in decoded:
            given = decoded[self._time.name]
            seconds = _seconds(given.flat_values, self._time)
            seconds = tf.where(tf.math.is_nan(seconds), tf.float64.max, seconds)
            if given.ragged_rank > 1:  # Each document has a time, and the list's is the earliest.
                seconds = tf.math.unsorted_segment_min(seconds, list_of_document, given.nrows())
            seconds = tf.gather(seconds, list_of_document)
            times = tf.where(seconds == tf.float64.max, times, seconds)
        return (times - _seconds(decoded[date.name].flat_values, date)) / SECONDS_A_DAY


def _are_given(values: tf.Tensor, feature: Feature) -> tf.Tensor:
    if values.dtype == tf.float32:
        are_given = ~tf.math.is_nan(values)
    else:
        are_given = tf.not_equal(values, "" if values.dtype == tf.string else MISSING_INTEGER)
    if feature.default_value is None:
        return are_given
    return are_given & tf.not_equal(values, feature.default_value)


def _seconds(values: tf.Tensor, feature: Feature) -> tf.Tensor:
    times = tf.cast(values, tf.float64)
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        times = tf.where(tf.abs(times) >= MOST_SECONDS, times / 1000, times)
    return tf.where(_are_given(values, feature), times, tf.constant(math.nan, tf.float64))


def _texts(decoded: Tensors, feature: Feature) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a feature's values as strings, and the list or the document that each is of."""
    ragged = decoded[feature.name]
    values = ragged.flat_values
    are_given = _are_given(values, feature)
    texts = values if values.dtype == tf.string else tf.strings.as_string(values)
    texts = tf.strings.regex_replace(tf.strings.strip(texts), *KEY_RESPELLING)
    rows = ragged.nested_value_rowids()[-1]
    return tf.boolean_mask(texts, are_given), tf.boolean_mask(rows, are_given)


def _are_equal(
    decoded: Tensors, of_query: Feature, of_document: Feature, list_of_document: tf.Tensor
) -> tf.Tensor:
    wanted, wanting_lists = _texts(decoded, of_query)
    offered, documents = _texts(decoded, of_document)
    lists = tf.concat([wanting_lists, tf.gather(list_of_document, documents)], axis=0)
    texts = tf.concat([wanted, offered], axis=0)
    # `unique` numbers in the order of first sight, so all that are wanted get the lowest numbers.
    _, numbers = tf.unique(tf.strings.join([tf.strings.as_string(lists), texts], " "))
    is_wanted = numbers[tf.size(wanted) :] <= tf.reduce_max(numbers[: tf.size(wanted)])

    def has_any(rows: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, count) > 0

    document_count = tf.size(list_of_document)
    shares_one = has_any(tf.boolean_mask(documents, is_wanted), document_count)
    has_query = tf.gather(has_any(wanting_lists, decoded[of_query.name].nrows()), list_of_document)
    has_both = has_query & has_any(documents, document_count)
    return tf.where(has_both, tf.cast(shares_one, tf.float32), math.nan)
