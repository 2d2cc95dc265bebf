"""Categories and words to ids in one vocabulary, for a model to embed."""

import tensorflow as tf

from rankview.features import Feature, FeatureConfig
from rankview.signals._interface import Analyzers, Inputs
from rankview.signals._lists import Lists
from rankview.signals._terms import Texts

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
    config: FeatureConfig,
    inputs: Inputs,
    texts: Texts | None,
    lists: Lists,
    analyzers: Analyzers,
) -> tf.Tensor:
    """`[documents, slots]`, with 0 for none. All features share a vocabulary, to save time."""
    slots = token_slots(config)
    if not slots:
        return tf.zeros([lists.documents, 1], tf.int64)
    places, keys, owners, votes = [], [], [], []
    for index, (feature, width) in enumerate(slots.items()):
        words = texts if feature.role == "text" else None
        splits = words.splits(feature.name) if words else inputs[feature.name].nested_row_splits[-1]
        # Only the values that get a slot are looked up.
        wanted = splits[:-1, None] + tf.range(width, dtype=tf.int64)
        filled = tf.where(wanted < splits[1:, None])
        at, rows = tf.gather_nd(wanted, filled), filled[:, 0]
        if words:
            key = f"{index}:" + words.words_at(at)
        else:
            key = _category_keys(index, tf.gather(inputs[feature.name].flat_values, at))
        places.append((filled, tf.shape(wanted, tf.int64)))
        keys.append(key)
        owners.append(rows if feature in config.context else tf.gather(lists.owners, rows))
        votes.append(tf.ones_like(rows) * (MIN_VOTES // _MIN_LISTS[str(feature.role)]))
    joined = tf.concat(keys, axis=0)
    is_first = _is_first_in_list(joined, tf.concat(owners, axis=0))
    ids = analyzers.token_ids(joined, tf.concat(votes, axis=0) * is_first)
    columns = []
    for feature, (filled, shape), part in zip(
        slots, places, tf.split(ids, list(map(tf.size, keys)))
    ):
        dense = tf.ensure_shape(tf.scatter_nd(filled, part, shape), [None, slots[feature]])
        columns.append(lists.spread(dense) if feature in config.context else dense)
    return tf.concat(columns, axis=1)


def _category_keys(index: int, values: tf.Tensor) -> tf.Tensor:
    """A vocabulary file cannot hold line breaks. It drops the empty string, which is padding."""
    text = values if values.dtype == tf.string else tf.as_string(values)
    return tf.where(text == "", "", f"{index}:" + tf.strings.regex_replace(text, r"[\r\n]", " "))


def _is_first_in_list(keys: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    positions = tf.range(tf.size(keys, tf.int64))
    pairs, groups = tf.unique(owners * tf.size(keys, tf.int64) + tf.unique(keys, tf.int64).idx)
    firsts = tf.math.unsorted_segment_min(positions, groups, tf.size(pairs))
    return tf.cast(tf.equal(tf.gather(firsts, groups), positions), tf.int64)
