"""The network: the signals of documents to scores."""

import importlib
import runpy
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from rankview.errors import UsageError
from rankview.learners._settings import Training

_MEMBERS = 8
_DROPOUT = 0.2
_INPUT_DROPOUT = 0.25
_TOKEN_DROPOUT = 0.3
_EMBEDDING_SIZE = 8


def _dropout(values: tf.Tensor, rate: float) -> tf.Tensor:
    """Takes a random byte for each value. The usual random floats cost a quarter of a step."""
    size, dropped = tf.size(values), round(rate * 256)
    seed = tf.random.uniform([2], maxval=tf.int32.max, dtype=tf.int32)
    words = tf.random.stateless_uniform([size // 4 + 1], seed, None, None, tf.int32)
    draws = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size], tf.shape(values))
    return values * (tf.cast(draws >= dropped, tf.float32) * (256 / (256 - dropped)))


class Ensemble(tf.Module):
    """Several small networks side by side, each with its own loss. Their mean varies less."""

    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        widths = [inputs, *hidden]
        self._kernels = [
            tf.Variable(tf.random.normal([_MEMBERS, after, before], stddev=before**-0.5))
            for before, after in zip(widths, hidden)
        ]
        self._biases = [tf.Variable(tf.zeros([_MEMBERS, width, 1])) for width in hidden]
        # Near zero, so the first epochs learn an almost linear model, which suits little data.
        # Not at zero: pairwise losses have no gradient where all scores are equal.
        self._output = tf.Variable(tf.random.normal([_MEMBERS, 1, widths[-1]], stddev=1e-3))
        self._linear = tf.Variable(tf.zeros([inputs, _MEMBERS]))
        self._offset = tf.Variable(tf.zeros([_MEMBERS]))

    def __call__(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        """`[documents, inputs]` to `[documents, members]`."""
        # Scoring in float64 keeps equal documents tied, wherever in a batch they stand.
        dtype = tf.float32 if training else tf.float64
        inputs = _dropout(inputs, _INPUT_DROPOUT) if training else tf.cast(inputs, dtype)
        layer = None  # `[members, width, documents]`
        for kernel, bias in zip(self._kernels, self._biases):
            kernel = tf.cast(kernel, dtype)
            if layer is None:  # All members read the same inputs, so one large product serves.
                rows = tf.matmul(
                    tf.reshape(kernel, [-1, kernel.shape[2]]), inputs, transpose_b=True
                )
                layer = tf.reshape(rows, [*kernel.shape[:2], tf.shape(inputs)[0]])
            else:
                layer = tf.matmul(kernel, layer)
            layer = tf.nn.relu(layer + tf.cast(bias, dtype))
            layer = _dropout(layer, _DROPOUT) if training else layer
        last = tf.transpose(inputs)[None] if layer is None else layer
        deep = tf.transpose(tf.matmul(tf.cast(self._output, dtype), last)[:, 0])
        return deep + tf.matmul(inputs, tf.cast(self._linear, dtype)) + tf.cast(self._offset, dtype)

    def freeze(self) -> None:
        for name in ("_kernels", "_biases", "_output", "_linear", "_offset"):
            wide = tf.nest.map_structure(lambda v: v.numpy().astype(float), getattr(self, name))
            setattr(self, name, wide)


def input_specs(numbers: int, slots: Sequence[int]) -> tuple[tf.TensorSpec, tf.TensorSpec]:
    return tf.TensorSpec([None, numbers], tf.float32), tf.TensorSpec(
        [None, sum(slots) or 1], tf.int32
    )


class Network(tf.Module):
    def __init__(
        self, numbers: int, slots: Sequence[int], vocabulary_size: int, training: Training
    ) -> None:
        super().__init__()
        self._slots = tuple(slots)
        self.input_specs = input_specs(numbers, slots)
        self._embeddings = tf.Variable(
            tf.random.normal([vocabulary_size + 1, _EMBEDDING_SIZE], stddev=0.05)
        )
        width = numbers + _EMBEDDING_SIZE * len(slots)
        self._scorer = (
            load_scorer(training.scorer)() if training.scorer else Ensemble(width, training.hidden)
        )
        shape = getattr(self._scorer(tf.zeros([2, width]), training=False), "shape", None)
        if training.scorer and shape not in ([2], [2, 1]):
            raise UsageError(
                f"The scorer {training.scorer} must give [documents, 1], but for 2 "
                "documents it gave "
                f"the shape {shape}. End it with Dense(1)."
            )

    def __call__(self, numbers: tf.Tensor, tokens: tf.Tensor, training: bool) -> tf.Tensor:
        """`[documents, members]`."""
        inputs = [numbers]
        for ids in tf.split(tokens, list(self._slots), axis=1) if self._slots else ():
            is_known = tf.cast(ids > 0, tf.float32)[..., None]
            kept = tf.nn.dropout(is_known, _TOKEN_DROPOUT) if training else is_known
            total = tf.reduce_sum(tf.gather(self._embeddings, ids) * kept, axis=1)
            inputs.append(total / tf.maximum(tf.reduce_sum(is_known, axis=1), 1))
        scores = self._scorer(tf.concat(inputs, axis=1), training=training)
        return scores[:, None] if scores.shape.rank == 1 else scores

    def score(self, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """`[documents]` float32."""
        return tf.cast(tf.reduce_mean(self(numbers, tokens, training=False), axis=1), tf.float32)

    def weights(self, trainable_only: bool = False) -> list[tf.Variable]:
        learned = (weight for weight in self.state() if weight.dtype.is_floating)
        return [weight for weight in learned if weight.trainable or not trainable_only]

    def state(self) -> list[tf.Variable]:
        """Every variable that scoring reads."""
        # Keras 3 wraps TensorFlow's variables in its own.
        held = (v if isinstance(v, tf.Variable) else v.value for v in self._scorer.variables)
        return [self._embeddings, *held]

    def freeze(self) -> list[tf.Variable]:
        """Makes our own weights constants, which a request need not read and widen each time.

        Returns the variables that are left, those of a user's scorer.
        """
        left = self.state()[1:]
        self._embeddings = self._embeddings.numpy()
        if not isinstance(self._scorer, Ensemble):
            return left
        self._scorer.freeze()
        return []

    def penalty(self) -> tf.Tensor:
        """The regularization that a user's layers ask for."""
        return tf.reduce_sum(getattr(self._scorer, "losses", []))


def load_scorer(reference: str) -> Callable[[], Any]:
    source, _, name = reference.rpartition(":")
    try:
        names = (
            runpy.run_path(source)
            if source.endswith(".py")
            else vars(importlib.import_module(source))
        )
    except Exception as error:
        raise UsageError(
            f"Loading the scorer {source} raised {error!r}. Check the name."
        ) from error
    if not callable(names.get(name)):
        raise UsageError(f"{source} has no function {name!r}. Define it to return a Keras layer.")
    return names[name]
