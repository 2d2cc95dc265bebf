"""The signals of numeric features, which bring numbers of any scale to about unit scale.

Each number x becomes sign(x) * log(1 + |x|), so that counts up to 1e8 and ratios share a scale.
Quantiles would do that too, but not repeatably. The signals of that logarithm are:

- its z-score over the training data, within ±6, and 0 where it is missing;
- that z-score's own z-score among the documents of the list;
- its rank among them, centred on 0 and of about unit variance;
- a mark that is 1 where it is missing.

A feature that was constant in training has untrained weights, so its z-score is always 0. The
same goes for the mark of a feature that was never missing.
"""

import itertools

from rankview.features import Feature, FeatureConfig
from rankview.signals._signal import Form, Signal

MAX_Z_SCORE = 6.0
CONSTANT_VARIANCE = 1e-14  # Times the squared mean. Less variance than that is rounding noise.
LIST_VARIANCE_FLOOR = 1e-4  # Added to a list's variance, so that a level list gets 0.
RANK_STEPS = 2**24  # Z-scores are ranked as whole numbers of these steps, which hides rounding.
RANK_SCALE = 3.4  # About the square root of 12, which gives uniform ranks unit variance.
_EMBEDDING_LENGTH = 256  # From here on, a vector's elements are not measurements.


class NumericPlan:
    """Which numbers of a config become signals, and in what order.

    The numbers are the columns of `measured`, `pairs`, `embeddings` and `of_query`, side by side.

    Attributes:
      measured: The documents' features whose every value is a measurement.
      pairs: A query's vector and a document's of one length, for their dot product and cosine.
      embeddings: The documents' long vectors.
      of_query: The context's features.
      width: How many numbers there are.
      compared: How many of them, from the first, are also compared within the list.
      marked: The numbers that get a missing mark. A long vector gets one for all its elements.
    """

    def __init__(self, config: FeatureConfig) -> None:
        self.of_query = [feature for feature in config.context if feature.role == "numeric"]
        of_documents = [feature for feature in config.examples if feature.role == "numeric"]
        self.measured = [feature for feature in of_documents if not _is_embedding(feature)]
        self.embeddings = [feature for feature in of_documents if _is_embedding(feature)]
        self.pairs = [
            (query, document)
            for query, document in itertools.product(self.of_query, of_documents)
            if _are_comparable(query, document)
        ]

        compared = [signal for feature in self.measured for signal in _value_signals(feature)]
        for query, document in self.pairs:
            pair = Signal(f"{query.name} and {document.name}", (query.name, document.name))
            compared += [pair.measured_as("dot product"), pair.measured_as("cosine")]
        self.compared = len(compared)

        values = list(compared)
        self.marked = list(range(len(compared)))
        for feature in (*self.embeddings, *self.of_query):
            start = len(values)
            values += _value_signals(feature)
            if _is_long(feature):
                self.marked.append(start)
            else:
                self.marked.extend(range(start, len(values)))
        self.width = len(values)

        self.signals = [
            *values,
            *(signal.in_form(Form.LIST_Z_SCORE) for signal in compared),
            *(signal.in_form(Form.LIST_RANK) for signal in compared),
            *(values[column].in_form(Form.MISSING_MARK) for column in self.marked),
        ]


def _is_long(feature: Feature) -> bool:
    return feature.length is not None and feature.length >= _EMBEDDING_LENGTH


def _is_embedding(feature: Feature) -> bool:
    return _is_long(feature) and not feature.columns


def _are_comparable(query: Feature, document: Feature) -> bool:
    is_vector = query.length is not None and query.length > 1
    return is_vector and query.length == document.length and not document.columns


def _value_signals(feature: Feature) -> list[Signal]:
    """Returns a signal for each number that a feature gives."""
    whole = Signal(feature.name, (feature.name,))
    if feature.columns:
        return [Signal(column, (column,)) for column in feature.columns]
    if feature.length is None:
        return [whole.measured_as(measure) for measure in ("mean", "highest", "count")]
    if feature.length == 1:
        return [whole]
    return [Signal(f"{feature.name}[{index}]", whole.sources) for index in range(feature.length)]
