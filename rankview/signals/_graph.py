"""All signals as one graph: decoded features to two matrices with a row for each document."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from rankview.decoders import Tensors
from rankview.features import Feature, FeatureConfig
from rankview.records import ListBatch
from rankview.signals._interface import Analyzers, Inputs, Signal
from rankview.signals._lists import Lists
from rankview.signals._numeric import NumericSignals
from rankview.signals._stacking import Stacking
from rankview.signals._terms import Texts
from rankview.signals._text import MatchSignals
from rankview.signals._tokens import token_matrix, token_slots

NUMBERS, TOKENS = "numbers", "tokens"
VOCABULARY = "vocabulary"
_MAX_OWN = 300


def compute_signals(
    config: FeatureConfig, inputs: Inputs, analyzers: Analyzers
) -> dict[str, tf.Tensor]:
    """`numbers` is `[documents, n]` float32, and `tokens` is `[documents, slots]` int64."""
    lists = Lists(inputs[str(config.list_size)].flat_values)
    raw = {f.name: inputs[f.name] for f in token_slots(config) if f.role == "text"}
    texts = Texts(raw) if raw else None
    numeric, matches = NumericSignals(config), MatchSignals(config)
    blocks = [*numeric(inputs, lists, analyzers), *matches(texts, lists, analyzers)]
    floats = [tf.cast(block, tf.float32) for block in blocks]
    numbers = tf.concat(floats or [tf.zeros([lists.documents, 1])], axis=1)
    return {
        NUMBERS: tf.ensure_shape(numbers, [None, len(numeric.signals + matches.signals) or 1]),
        TOKENS: token_matrix(config, inputs, texts, lists, analyzers),
    }


class Signals(tf.Module):
    """The signals of a config, with what they have learned.

    Args:
      compute: `compute_signals` with its analyzers' results filled in.
      resources: Whatever `compute` reads that must be saved with a model.
    """

    def __init__(
        self,
        stacking: Stacking,
        compute: Callable[[Inputs], dict[str, tf.Tensor]],
        resources: Any,
        vocabulary_size: int,
    ) -> None:
        super().__init__()
        self._stacking, self._resources, self.vocabulary_size = stacking, resources, vocabulary_size
        self._compute = stacking.traced(compute)
        self.slots = list(self.token_slots.values())
        self._kept: np.ndarray | None = None

    @property
    def token_slots(self) -> dict[Feature, int]:
        return token_slots(self._stacking.config)

    @functools.cached_property
    def width(self) -> int:
        return len(self.columns())

    def leave_out_lists(self) -> None:
        """Keeps only the numbers that do not depend on the other documents of a list."""
        self._kept = np.flatnonzero([not signal.is_of_list for signal in self.columns()])

    def __call__(self, tensors: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """The numbers and the tokens of decoded tensors."""
        return self._matrices(self._stacking(tensors))

    def of_batch(self, batch: ListBatch) -> tuple[np.ndarray, np.ndarray]:
        numbers, tokens = self._matrices(self._stacking.of_batch(batch))
        return np.asarray(numbers), np.asarray(tokens)

    def own_numbers(self, batch: ListBatch) -> np.ndarray:
        """The first few hundred numbers that do not depend on the rest of the list."""
        own = [at for at, signal in enumerate(self.columns()) if not signal.is_of_list]
        return self.of_batch(batch)[0][:, own[:_MAX_OWN]]

    def columns(self) -> list[Signal]:
        """What each column of the numbers is."""
        config = self._stacking.config
        named = [*NumericSignals(config).signals, *MatchSignals(config).signals]
        named = named or [Signal("constant", ())]
        return named if self._kept is None else [named[at] for at in self._kept]

    def _matrices(self, stacked: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = self._compute(stacked)
        numbers = outputs[NUMBERS]
        return numbers if self._kept is None else tf.gather(numbers, self._kept, axis=1), tf.cast(
            outputs[TOKENS], tf.int32
        )
