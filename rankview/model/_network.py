"""The network of a model: several small ones side by side, whose scores are averaged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rankview.model import _native
from rankview.signals import ModelInputs


class Layers(NamedTuple):
    """The weights of all members, as float32 arrays or, in training, as variables.

    A member sends its inputs through its hidden layers, each with a ReLU. Its score is `output`
    times the last layer, plus `linear` times the inputs, plus `offset`.
    """

    kernels: Sequence[Any]  # `[members, width, width before]` for each hidden layer.
    biases: Sequence[Any]  # `[members, width]` for each hidden layer.
    output: Any  # `[members, last width]`
    linear: Any  # `[inputs, members]`
    offset: Any  # `[members]`


class NetworkWeights:
    """A trained network. Its inputs are the numbers, then each feature's mean embedding.

    Args:
      slots: How many columns of the tokens each feature has.
      embeddings: A row for each token id. The id 0 is left out of the mean.
    """

    def __init__(self, slots: Sequence[int], embeddings: np.ndarray, layers: Layers) -> None:
        self.slots = tuple(slots)
        self.embeddings = embeddings
        self.layers = layers
        self._scorer = _native.Network(*layers)  # It raises ValueError unless the shapes agree.

    def __reduce__(self) -> tuple[Any, ...]:
        return NetworkWeights, (self.slots, self.embeddings, self.layers)

    def score(self, inputs: ModelInputs, *, register_bytes: int = 64) -> np.ndarray:
        """Returns `[documents]` float32 scores. Tests ask for smaller registers."""
        return self._scorer.score(self._with_embeddings(inputs), register_bytes).astype(np.float32)

    def _with_embeddings(self, inputs: ModelInputs) -> np.ndarray:
        if not self.slots:
            return inputs.numbers
        return _native.with_embeddings(inputs.numbers, inputs.tokens, self.slots, self.embeddings)
