"""How the graph gets what the signals learn from the training split."""

from collections.abc import Mapping
from typing import Protocol

import tensorflow as tf

from rankview.signals._plan import SignalPlan
from rankview.signals._statistics import Statistics
from rankview.signals._tokens import token_ids

Inputs = Mapping[str, tf.RaggedTensor]


class Analyzers(Protocol):
    """The source of the statistics. Each method is called at most once for a graph."""

    def moments(self, values: tf.Tensor) -> tf.Tensor:
        """Returns `[3, columns]` as in `Statistics.moments`. NaN is a missing value."""

    def totals(self, counts: tf.Tensor) -> tf.Tensor:
        """Returns the sum of an int64 vector over all batches."""

    def token_ids(self, tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        """Returns each token's id, or 0 if it has too few votes over all batches."""


class KnownStatistics:
    """Analyzers whose results are known already, and become constants of the graph."""

    def __init__(self, statistics: Statistics, plan: SignalPlan) -> None:
        self._moments = tf.constant(statistics.moments, tf.float64)
        self._totals = tf.constant(statistics.totals)
        # A table cannot be empty, and no token is a line break.
        ids = token_ids(statistics.vocabulary, plan.token_slots) or {b"\n": 1}
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), list(ids.values()), value_dtype=tf.int64
        )
        self.table = tf.lookup.StaticHashTable(entries, 0)

    def moments(self, values: tf.Tensor) -> tf.Tensor:
        return self._moments

    def totals(self, counts: tf.Tensor) -> tf.Tensor:
        return self._totals

    def token_ids(self, tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        return self.table.lookup(tokens)
