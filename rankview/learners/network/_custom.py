"""A user's own Keras scorer, in place of the default layers."""

import importlib
import runpy
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rankview.errors import UsageError
from rankview.learners._scorer_sources import is_users_own, scorer_sources
from rankview.learners.network._layers import mean_score, with_embeddings
from rankview.signals import ModelInputs

_loaded_sources: dict[str, bytes] = {}  # By path.


def load_scorer(reference: str) -> Callable[[], Any]:
    """Returns the function that `module:function` or `file.py:function` names."""
    source, _, name = reference.rpartition(":")
    _forget_edited_modules(reference)
    try:
        if source.endswith(".py"):
            definitions = runpy.run_path(source)
        else:
            definitions = vars(importlib.import_module(source))
    except Exception as error:
        raise UsageError(
            f"Loading the scorer {source} raised {error!r}. Check the name."
        ) from error
    if not callable(definitions.get(name)):
        raise UsageError(f"{source} has no function {name!r}. Define it to return a Keras layer.")
    return definitions[name]


def _forget_edited_modules(reference: str) -> None:
    """Makes Python import the user's modules again, if one has changed since it was loaded."""
    sources = {path: text for path, text in scorer_sources(reference).items() if is_users_own(path)}
    if any(_loaded_sources.get(path, text) != text for path, text in sources.items()):
        for name, module in list(sys.modules.items()):
            # Not by `getattr`, which would make a lazy module import itself.
            if isinstance(module, types.ModuleType) and vars(module).get("__file__") in sources:
                while name:  # Its packages hold on to it.
                    sys.modules.pop(name, None)
                    name = name.rpartition(".")[0]
    _loaded_sources.update(sources)


class CustomScorer:
    """A user's layer, with the interface of the default `Ensemble`."""

    def __init__(self, reference: str, input_width: int) -> None:
        self._layer = load_scorer(reference)()
        scores = self._layer(tf.zeros([2, input_width]), training=False)
        shape = getattr(scores, "shape", None)
        if shape not in ([2], [2, 1]):
            raise UsageError(
                f"The scorer {reference} must give [documents, 1], but for 2 documents it gave "
                f"the shape {shape}. End it with Dense(1)."
            )

    def __call__(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        """Returns `[documents, 1]`."""
        scores = self._layer(inputs, training=training)
        return scores[:, None] if scores.shape.rank == 1 else scores

    @property
    def variables(self) -> list[tf.Variable]:
        # Keras 3 wraps TensorFlow's variables in its own.
        return [
            variable if isinstance(variable, tf.Variable) else variable.value
            for variable in self._layer.variables
        ]

    def penalty(self) -> tf.Tensor:
        """Returns the regularization that the user's layers ask for."""
        return tf.reduce_sum(getattr(self._layer, "losses", []))


class CustomNetwork:
    """A trained network with a user's scorer. It is the one part that is not plain data."""

    def __init__(self, slots: Sequence[int], embeddings: np.ndarray, scorer: CustomScorer) -> None:
        self._slots = slots
        self._embeddings = embeddings
        self.scorer = scorer

    def graph(self, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        inputs = with_embeddings(numbers, tokens, self._slots, self._embeddings, training=False)
        return mean_score(self.scorer(inputs, training=False))

    def score(self, inputs: ModelInputs) -> np.ndarray:
        return self.graph(tf.constant(inputs.numbers), tf.constant(inputs.tokens)).numpy()
