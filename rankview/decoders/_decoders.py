"""The DataView decoders.

[batch] of records  ->  context feature  [batch, (values)]
                        example feature  [batch, (documents), (values)]
                        label            [batch, (documents)]
                        list size        [batch, (1)]
"""

from collections.abc import Mapping, Sequence

import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from rankview import _files
from rankview.decoders import _sequences, _split
from rankview.decoders._fill import Rows, even_splits, fill
from rankview.errors import ConfigError, UsageError
from rankview.features import Feature, FeatureConfig, as_config
from rankview.records import ELWC, SEQUENCE_EXAMPLE, TRANSPOSED_HINT

Tensors = dict[str, tf.RaggedTensor]


class ELWCDecoder(TFGraphRecordDecoder):
    """Decodes ExampleListWithContext records to ragged tensors, filling in defaults.

    With `stock_ops` the graph loads without struct2tensor, as it also does where that package is
    not installed.
    """

    def __init__(
        self,
        name: str,
        context_features: Sequence[Feature],
        example_features: Sequence[Feature],
        size_feature_name: str | None = None,
        label_feature: Feature | None = None,
        *,
        stock_ops: bool = False,
    ) -> None:
        self._name = name
        self._config = _config(context_features, example_features, size_feature_name, label_feature)
        self._split = _split.choose(stock_ops)

    def decode_record(self, records: tf.Tensor) -> Tensors:
        """`[batch]` of serialized records to a ragged tensor for each declared name."""
        records = tf.convert_to_tensor(records, tf.string)
        lists = tf.size(records, tf.int64)
        documents, contexts = self._split(records)
        context: dict[str, Rows] = {}
        if self._config.context:
            merged = tf.strings.unsorted_segment_join(contexts.values, contexts.owners, lists)
            context = fill(self._config.context, _parse(merged, self._config.context))
        features = self._config.per_document()
        examples = fill(features, _parse(documents.values, features))
        splits = tf.searchsorted(documents.owners, tf.range(lists + 1), out_type=tf.int64)
        return assemble(self._config, context | examples, splits)


class SequenceExampleDecoder(TFGraphRecordDecoder):
    """Decodes tf.train.SequenceExample records like ELWC: step i of each list is document i.

    With `transposed`, each feature list is one Feature that holds the values of all documents.
    """

    def __init__(
        self,
        name: str,
        context_features: Sequence[Feature],
        example_features: Sequence[Feature],
        size_feature_name: str | None = None,
        label_feature: Feature | None = None,
        *,
        transposed: bool = False,
        stock_ops: bool = False,
    ) -> None:
        self._name = name
        self._config = _config(context_features, example_features, size_feature_name, label_feature)
        self._transposed = transposed
        self._split = _split.choose(stock_ops)

    def decode_record(self, records: tf.Tensor) -> Tensors:
        """`[batch]` of serialized records to a ragged tensor for each declared name."""
        records = tf.convert_to_tensor(records, tf.string)
        features = self._config.per_document()
        context, steps = _sequences.parse(records, self._config.context, features)
        if self._transposed:
            steps = {f.name: _sequences.transpose(f, steps[f.name]) for f in features}
        examples, splits = _sequences.align(records, steps, self._split, self._transposed)
        hint = "" if self._transposed else f" {TRANSPOSED_HINT}"
        rows = fill(self._config.context, context) | fill(features, examples, hint)
        return assemble(self._config, rows, splits)


def make_decoder(
    config: FeatureConfig | _files.Path,
    *,
    kind: str = ELWC,
    transposed: bool = False,
    stock_ops: bool = False,
) -> ELWCDecoder | SequenceExampleDecoder:
    """The decoder for a config. `kind` is `elwc` or `sequence_example`."""
    config = as_config(config)
    declared = ("rankview", config.context, config.examples, config.list_size, config.label)
    if kind == SEQUENCE_EXAMPLE:
        return SequenceExampleDecoder(*declared, transposed=transposed, stock_ops=stock_ops)
    if kind != ELWC or transposed:
        raise UsageError(
            f"kind must be elwc or sequence_example, and only the second can be transposed; got "
            f"kind={kind!r}, transposed={transposed}."
        )
    return ELWCDecoder(*declared, stock_ops=stock_ops)


def _config(
    context: Sequence[Feature], examples: Sequence[Feature], size: str | None, label: Feature | None
) -> FeatureConfig:
    config = FeatureConfig(context, examples, label, size)
    if not (context or examples or label or size):
        raise ConfigError("There is nothing to decode. Declare a feature, a label or a list size.")
    return config


def _parse(examples: tf.Tensor, features: Sequence[Feature]) -> dict[str, Rows]:
    """One op for all features. Ragged, because the dense parsers pad or refuse empty lists."""
    if not features:
        return {}
    parsed = tf.raw_ops.ParseExampleV2(
        serialized=examples,
        names=[],
        sparse_keys=[],
        dense_keys=[],
        ragged_keys=[feature.name for feature in features],
        dense_defaults=[],
        num_sparse=0,
        sparse_types=[],
        ragged_value_types=[tf.as_dtype(feature.stored_dtype) for feature in features],
        ragged_split_types=[tf.int64] * len(features),
        dense_shapes=[],
    )
    rows = map(Rows, parsed.ragged_values, parsed.ragged_row_splits)
    return dict(zip((feature.name for feature in features), rows))


def assemble(
    config: FeatureConfig, rows: Mapping[str, Rows], document_splits: tf.Tensor
) -> Tensors:
    """Puts the rows of each feature under their lists."""

    def ragged(values: tf.Tensor, splits: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_splits(values, splits, validate=False)

    sizes = document_splits[1:] - document_splits[:-1]
    tensors = {feature.name: ragged(*rows[feature.name]) for feature in config.context}
    # Building a row partition is slow, so features that have the same splits share one.
    shapes: dict[int, tf.RaggedTensor] = {}
    for feature in config.examples:
        values, splits = rows[feature.name]
        if id(splits) not in shapes:
            shapes[id(splits)] = ragged(ragged(values, splits), document_splits)
        tensors[feature.name] = shapes[id(splits)].with_flat_values(values)
    if config.label:
        labels = tf.cast(rows[config.label.name].values, tf.float32)
        tensors[config.label.name] = ragged(labels, document_splits)
    if config.list_size:
        tensors[config.list_size] = ragged(sizes, even_splits(tf.size(sizes), 1))
    return tensors
