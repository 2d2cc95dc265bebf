"""The network as variables, while it is trained."""

from collections.abc import Sequence

import tensorflow as tf

from rankview.learners._settings import Training
from rankview.learners.network._custom import CustomNetwork, CustomScorer
from rankview.learners.network._layers import mean_score, member_scores, with_embeddings
from rankview.model import Layers, NetworkWeights, Part
from rankview.signals import Signals

_MEMBERS = 8
_EMBEDDING_SIZE = 8
_EMBEDDING_SPREAD = 0.05
# Near zero, so the first epochs learn an almost linear model, which suits little data.
# Not at zero: pairwise losses have no gradient where all scores are equal.
_OUTPUT_SPREAD = 1e-3


class Ensemble:
    """Several small networks side by side, each with its own loss. Their mean varies less."""

    def __init__(self, input_width: int, hidden: Sequence[int]) -> None:
        widths = [input_width, *hidden]
        self.layers = Layers(
            kernels=[
                tf.Variable(tf.random.normal([_MEMBERS, after, before], stddev=before**-0.5))
                for before, after in zip(widths, hidden)
            ],
            biases=[tf.Variable(tf.zeros([_MEMBERS, width])) for width in hidden],
            output=tf.Variable(tf.random.normal([_MEMBERS, widths[-1]], stddev=_OUTPUT_SPREAD)),
            linear=tf.Variable(tf.zeros([input_width, _MEMBERS])),
            offset=tf.Variable(tf.zeros([_MEMBERS])),
        )

    def __call__(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        return member_scores(self.layers, inputs, training)

    @property
    def variables(self) -> list[tf.Variable]:
        return tf.nest.flatten(self.layers)

    def penalty(self) -> float:
        return 0.0


class Network:
    """Embeddings for the tokens, and a scorer that reads them beside the numbers."""

    def __init__(self, signals: Signals, training: Training) -> None:
        self._slots = signals.slots
        self.input_specs = (
            tf.TensorSpec([None, signals.width], tf.float32),
            tf.TensorSpec([None, signals.token_width], tf.int32),
        )
        shape = [signals.vocabulary_size + 1, _EMBEDDING_SIZE]
        self._embeddings = tf.Variable(tf.random.normal(shape, stddev=_EMBEDDING_SPREAD))
        input_width = signals.width + _EMBEDDING_SIZE * len(signals.slots)
        self.scorer: Ensemble | CustomScorer
        if training.scorer:
            self.scorer = CustomScorer(training.scorer, input_width)
        else:
            self.scorer = Ensemble(input_width, training.hidden)

    def __call__(self, numbers: tf.Tensor, tokens: tf.Tensor, training: bool) -> tf.Tensor:
        """Returns `[documents, members]`."""
        inputs = with_embeddings(numbers, tokens, self._slots, self._embeddings, training)
        return self.scorer(inputs, training)

    def score(self, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """Returns `[documents]` float32."""
        return mean_score(self(numbers, tokens, training=False))

    def weights(self) -> list[tf.Variable]:
        """Returns what is learned. A Keras layer also has integer state, such as a seed."""
        variables = [self._embeddings, *self.scorer.variables]
        return [variable for variable in variables if variable.dtype.is_floating]

    def as_part(self) -> Part:
        """Returns the network as it is now, for a fitted model."""
        embeddings = self._embeddings.numpy()
        if isinstance(self.scorer, CustomScorer):
            return CustomNetwork(self._slots, embeddings, self.scorer)
        layers = tf.nest.map_structure(lambda variable: variable.numpy(), self.scorer.layers)
        return NetworkWeights(self._slots, embeddings, layers)
