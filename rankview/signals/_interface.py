"""What every family of signals is given, and how it names what it makes."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import tensorflow as tf

Inputs = Mapping[str, tf.RaggedTensor]


class Signal(NamedTuple):
    """One column of a model's input."""

    name: str
    sources: tuple[str, ...]  # The features that it is made from, or a packed vector's columns.

    @property
    def is_of_list(self) -> bool:
        """Whether it depends on the other documents."""
        endings = (" in list", "the list", "others lack", "feedback")
        return self.name not in self.sources and self.name.endswith(endings)

    def derived(self, how: str) -> "Signal":
        return Signal(f"{self.name}: {how}", self.sources)


class Analyzers(Protocol):
    """What signals learn from the training split. Each method is called at most once a graph."""

    def moments(self, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each column: the mean, the variance, and 1 if it ever has NaN, which is a gap."""

    def totals(self, counts: tf.Tensor) -> tf.Tensor:
        """The sum of an int64 vector over all batches."""

    def token_ids(self, tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        """Each token's place in the vocabulary, from 1, or 0 if it has too few votes in all."""
