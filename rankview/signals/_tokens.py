"""Categories and words to ids in one vocabulary, for a model to embed."""

import tensorflow as tf

from rankview.features import Feature, FeatureConfig
from rankview.signals._interface import Analyzers, Inputs
from rankview.signals._lists import Lists

_BAG_SIZE = 32  # Values of one feature that get an embedding. Matching sees all words.
MAX_VOCABULARY = 100_000
# Values in fewer training lists share the zero embedding with those never seen. A word needs many
# more than a category, or the model learns the training queries' topics by heart.
_MIN_LISTS = {"categorical": 5, "text": 50}
MIN_VOTES = max(_MIN_LISTS.values())


def token_slots(config: FeatureConfig) -> dict[Feature, int]:
    """The features in the token matrix, and how many columns each has."""
    return {
        feature: min(feature.length or _BAG_SIZE, _BAG_SIZE)
        if feature.role == "categorical"
        else _BAG_SIZE
        for feature in (*config.context, *config.examples)
        if feature.role in ("categorical", "text")
    }


def token_matrix(
    config: FeatureConfig, inputs: Inputs, lists: Lists, analyzers: Analyzers
) -> tf.Tensor:
    """`[documents, slots]`, with 0 for none. All features share a vocabulary, to save time."""
    slots = token_slots(config)
    if not slots:
        return tf.zeros([lists.documents, 1], tf.int64)
    bags, owners, votes = [], [], []
    for index, feature in enumerate(slots):
        values, splits = (
            inputs[feature.name].flat_values,
            inputs[feature.name].nested_row_splits[-1],
        )
        text = values if values.dtype == tf.string else tf.as_string(values)
        # A vocabulary file cannot hold line breaks; it drops the empty string, which is padding.
        keys = tf.strings.join([f"{index}:", tf.strings.regex_replace(text, r"[\r\n]", " ")])
        bags.append(
            tf.RaggedTensor.from_row_splits(tf.where(text == "", "", keys), splits, validate=False)
        )
        rows = bags[-1].value_rowids()
        owners.append(rows if feature in config.context else tf.gather(lists.owners, rows))
        votes.append(tf.ones_like(rows) * (MIN_VOTES // _MIN_LISTS[str(feature.role)]))
    keys = tf.concat([bag.values for bag in bags], axis=0)
    ids = analyzers.token_ids(
        keys, tf.concat(votes, axis=0) * _is_first_in_list(keys, tf.concat(owners, axis=0))
    )
    columns = []
    for feature, bag, part in zip(
        slots, bags, tf.split(ids, [tf.size(bag.values) for bag in bags])
    ):
        dense = bag.with_values(part).to_tensor(shape=[None, slots[feature]])
        columns.append(lists.spread(dense) if feature in config.context else dense)
    return tf.concat(columns, axis=1)


def _is_first_in_list(keys: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    positions = tf.range(tf.size(keys, tf.int64))
    pairs, groups = tf.unique(owners * tf.size(keys, tf.int64) + tf.unique(keys, tf.int64).idx)
    firsts = tf.math.unsorted_segment_min(positions, groups, tf.size(pairs))
    return tf.cast(tf.equal(tf.gather(firsts, groups), positions), tf.int64)
