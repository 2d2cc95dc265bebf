"""SequenceExample feature lists to one row a document.

feature lists   a: [[1], [2]]   b: absent        rows   a: [1], [2]   b: [], []
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from rankview.decoders.graph._fill import Rows, checked
from rankview.decoders.graph._split import Split
from rankview.features import Feature
from rankview.records import UNEVEN_REMEDY


class Steps(NamedTuple):
    """`[batch, (steps), (values)]`."""

    values: tf.Tensor
    value_splits: tf.Tensor
    step_splits: tf.Tensor


def _lengths(splits: tf.Tensor) -> tf.Tensor:
    return splits[1:] - splits[:-1]


def _splits(lengths: tf.Tensor) -> tf.Tensor:
    return tf.pad(tf.cumsum(lengths), [[1, 0]])


def parse(
    records: tf.Tensor, context: Sequence[Feature], per_step: Sequence[Feature]
) -> tuple[dict[str, Rows], dict[str, Steps]]:
    if not context and not per_step:
        return {}, {}

    def specs(features: Sequence[Feature]) -> dict[str, tf.io.RaggedFeature]:
        return {
            feature.name: tf.io.RaggedFeature(feature.stored_dtype, row_splits_dtype=tf.int64)
            for feature in features
        }

    shared, lists, _ = tf.io.parse_sequence_example(records, specs(context), specs(per_step))
    return (
        {name: Rows(ragged.values, ragged.row_splits) for name, ragged in shared.items()},
        {
            name: Steps(r.flat_values, r.values.row_splits, r.row_splits)
            for name, r in lists.items()
        },
    )


def transpose(feature: Feature, stored: Steps) -> Steps:
    """Cuts each record's one step into documents of the feature's length."""
    width = 1 if feature.bytes_of else feature.length or 1
    counts = _lengths(tf.gather(stored.value_splits, stored.step_splits))
    counts = checked(
        counts,
        tf.reduce_all(_lengths(stored.step_splits) <= 1),
        f"feature list `{feature.name}` has several steps, but the transposed layout has one. "
        "Read it without the transposed option.",
    )
    counts = checked(
        counts,
        tf.reduce_all(tf.equal(counts % width, 0)),
        f"feature list `{feature.name}` has values that do not divide into documents of {width}. "
        "Check its length.",
    )
    value_splits = tf.range(0, tf.reduce_sum(counts) + 1, width)
    return Steps(stored.values, value_splits, _splits(counts // width))


def align(
    records: tf.Tensor, lists: Mapping[str, Steps], split: Split, transposed: bool
) -> tuple[dict[str, Rows], tf.Tensor]:
    """The rows of each feature, and the splits that divide those rows into lists.

    A feature list without steps is missing from every document. Any other difference is an error.
    """
    none = tf.zeros([tf.size(records)], tf.int64)
    counts = tf.stack([none, *(_lengths(steps.step_splits) for steps in lists.values())])
    sizes = tf.reduce_max(counts, axis=0)
    uneven = tf.reduce_any((counts > 0) & (counts < sizes), axis=1)
    messages = [
        f"feature list `{name}` has fewer steps than another. {UNEVEN_REMEDY}"
        for name in ["", *lists]
    ]
    declared = checked(sizes, ~tf.reduce_any(uneven), tf.gather(messages, tf.argmax(uneven)))
    sizes = declared
    if not transposed:
        # A record with none of the declared lists still has documents: the other lists tell.
        sizes = tf.cond(
            tf.reduce_all(declared > 0),
            lambda: declared,
            lambda: tf.where(declared > 0, declared, _longest_list(records, split)),
        )
    document_splits = _splits(sizes)
    owners = tf.repeat(tf.range(tf.size(sizes)), sizes)
    rows = {}
    for index, (name, steps) in enumerate(lists.items(), 1):
        has_step = tf.cast(tf.gather(counts[index], owners) > 0, tf.int64)
        rows[name] = Rows(steps.values, tf.gather(steps.value_splits, _splits(has_step)))
    return rows, document_splits


def _longest_list(records: tf.Tensor, split: Split) -> tf.Tensor:
    maps = split(records)[1]
    entries = split(maps.values)[0]
    lists = split(entries.values)[1]
    steps = split(lists.values)[0]
    counts = tf.math.unsorted_segment_sum(
        tf.ones_like(steps.owners), steps.owners, tf.size(lists.values)
    )
    owners = tf.gather(maps.owners, tf.gather(entries.owners, lists.owners))
    return tf.maximum(tf.math.unsorted_segment_max(counts, owners, tf.size(records)), 0)
