"""The Transform graph: decoded features to two matrices with a row for each document."""

import tensorflow as tf
import tensorflow_transform as tft

from rankview.features import Feature, FeatureConfig
from rankview.signals._lists import Lists
from rankview.signals._numeric import Inputs, numeric_inputs
from rankview.signals._stacking import Stacking
from rankview.signals._text import match_inputs, words_of

NUMBERS, TOKENS = "numbers", "tokens"
VOCABULARY = "vocabulary"

_BAG_SIZE = 32  # Values of one feature that get an embedding. Matching sees all words.
_MAX_VOCABULARY = 100_000
# Values in fewer training lists share the zero embedding with those never seen. A word needs many
# more than a category, or the model learns the training queries' topics by heart.
_MIN_LISTS = {"categorical": 5, "text": 50}


def token_slots(config: FeatureConfig) -> dict[Feature, int]:
    """The features in the token matrix, and how many columns each has."""
    return {
        feature: min(feature.length or _BAG_SIZE, _BAG_SIZE)
        if feature.role == "categorical"
        else _BAG_SIZE
        for feature in (*config.context, *config.examples)
        if feature.role in ("categorical", "text")
    }


class LearnedPreprocessing(tf.Module):
    """`preprocess` as Transform saved it, for tensors that were decoded by `config`."""

    def __init__(self, folder: str, config: FeatureConfig) -> None:
        super().__init__()
        output, seen = tft.TFTransformOutput(folder), config.inputs()
        layer, packing = output.transform_features_layer(), Stacking(seen)
        self._apply = lambda tensors: layer.call(packing(tensors))
        # Saving the layer itself would have Keras trace it three more times.
        self._resources = tf.train.TrackableView.children(layer)
        self.width = output.transformed_feature_spec()[NUMBERS].shape[0]
        self.slots = list(token_slots(seen).values())
        self.vocabulary_size = output.vocabulary_size_by_name(VOCABULARY) if self.slots else 0

    def __call__(self, tensors: Inputs) -> tuple[tf.Tensor, tf.Tensor]:
        """The numbers and the tokens."""
        outputs = self._apply(tensors)
        return outputs[NUMBERS], tf.cast(outputs[TOKENS], tf.int32)


def preprocess(inputs: Inputs, config: FeatureConfig) -> dict[str, tf.Tensor]:
    """`numbers` is `[documents, n]` float32; `tokens` is `[documents, slots]`, with 0 for none."""
    lists = Lists(inputs[str(config.list_size)].flat_values)
    slots = token_slots(config)
    words = {f.name: words_of(inputs[f.name]) for f in slots if f.role == "text"}
    blocks = [*numeric_inputs(config, inputs, lists), *match_inputs(config, words, lists)]
    numbers = tf.concat(blocks or [tf.zeros([lists.documents, 1])], axis=1)
    tokens = (
        _tokens(config, {**inputs, **words}, lists)
        if slots
        else tf.zeros([lists.documents, 1], tf.int64)
    )
    return {NUMBERS: tf.cast(numbers, tf.float32), TOKENS: tokens}


def _tokens(config: FeatureConfig, inputs: Inputs, lists: Lists) -> tf.Tensor:
    """One vocabulary serves all features, since each analyzer costs seconds."""
    slots, threshold = token_slots(config), max(_MIN_LISTS.values())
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
        votes.append(tf.ones_like(rows) * (threshold // _MIN_LISTS[str(feature.role)]))
    keys = tf.concat([bag.values for bag in bags], axis=0)
    ids = 1 + tft.compute_and_apply_vocabulary(
        keys,
        top_k=_MAX_VOCABULARY,
        frequency_threshold=threshold,
        weights=tf.concat(votes, axis=0) * _is_first_in_list(keys, tf.concat(owners, axis=0)),
        vocab_filename=VOCABULARY,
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
