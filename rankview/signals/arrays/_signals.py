"""Fitted signals: a batch of lists to the two matrices that a model reads."""

from typing import Any, NamedTuple

import numpy as np

from rankview.features import FeatureConfig
from rankview.records import ListBatch
from rankview.signals._plan import SignalPlan
from rankview.signals._statistics import Statistics
from rankview.signals.arrays._numeric import logarithms, numeric_signals
from rankview.signals.arrays._terms import words_by_feature
from rankview.signals.arrays._text import TextSignals
from rankview.signals.arrays._tokens import TokenIds


class ModelInputs(NamedTuple):
    """What a learner reads, with a row for each document."""

    numbers: np.ndarray  # `[documents, signals]` float32.
    tokens: np.ndarray  # `[documents, slots]` int32.


class Signals:
    """The signals of a config, with what they have learned. Threads can share one.

    Args:
      list_signals: Whether to keep the signals that depend on the other documents of a list.

    Attributes:
      columns: What each column of the numbers is.
      kept: Where those stand among the plan's signals, or None if they are all of them.
      slots: How many columns of the tokens each feature has.
    """

    def __init__(
        self, config: FeatureConfig, statistics: Statistics, list_signals: bool = True
    ) -> None:
        self.config = config
        self.statistics = statistics
        self.list_signals = list_signals
        self.plan = SignalPlan(config)
        self.slots = list(self.plan.token_slots.values())

        self.columns = self.plan.signals
        self.kept: np.ndarray | None = None
        if not list_signals:
            self.kept = np.flatnonzero([not signal.is_of_list for signal in self.columns])
            self.columns = [self.columns[column] for column in self.kept]

        self._numeric = numeric_signals(self.plan.numeric, statistics.moments)
        self._text = TextSignals(self.plan.text, statistics.totals)
        self._token_ids = TokenIds(self.plan, statistics.vocabulary)

    def __reduce__(self) -> tuple[Any, ...]:
        return Signals, (self.config, self.statistics, self.list_signals)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def token_width(self) -> int:
        """The number of columns in the tokens. Without slots there is one column of zeros."""
        return sum(self.slots) or 1

    @property
    def vocabulary_size(self) -> int:
        """The highest token id that a model must have room for."""
        if not self.slots:
            return 0
        return max(len(self.statistics.vocabulary), 1)  # Transform writes no empty vocabulary.

    def of_batch(self, batch: ListBatch) -> ModelInputs:
        """Returns the inputs for a batch that holds at least the features that the model reads."""
        splits = batch.document_splits
        words = words_by_feature(self.plan.text, batch)
        blocks = []
        if self.plan.numeric.signals:
            blocks.append(self._numeric.compute(logarithms(self.plan, batch), splits))
        if self.plan.text.signals:
            blocks += self._text(words, splits)
        if not blocks:
            blocks = [np.zeros((splits[-1], 1), np.float32)]
        numbers = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, 1, dtype=np.float32)
        if self.kept is not None:
            numbers = numbers.take(self.kept, axis=1)
        return ModelInputs(numbers, self._token_ids(batch, words))

    def unknown_counts(self, batch: ListBatch) -> dict[str, int]:
        """Returns how many values of each categorical feature are not in the vocabulary."""
        return self._token_ids.unknown_counts(batch)

    def numbers_apart_from_list(self, batch: ListBatch) -> np.ndarray:
        """Returns the columns of the numbers that do not depend on the rest of the list."""
        is_apart = [not signal.is_of_list for signal in self.columns]
        return self.of_batch(batch).numbers[:, is_apart]
