"""The lists that trees are grown or checked on. Only their labels need fit in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rankview.learners._lists import Documents, LearnerLists, in_batches, shorten
from rankview.model import TreeInputs

# LightGBM's own limits for lambdarank.
_MAX_GRADE = 30
_MAX_LAMBDARANK_LIST = 10_000

_MAX_HELD_NUMBERS = 2**25  # A larger matrix is made anew, block by block, whenever it is read.


class Sample(NamedTuple):
    """What is known of each document apart from its signals. Lists lie end to end, none empty."""

    labels: np.ndarray
    weights: np.ndarray
    boosts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def joined(cls, samples: Iterable["Sample"]) -> "Sample":
        return cls(*(np.concatenate(arrays) for arrays in zip(*samples)))

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Returns, for each document, the sum over its list."""
        starts = np.cumsum(self.sizes) - self.sizes
        return np.add.reduceat(values, starts, dtype=float).repeat(self.sizes)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.totals(values) / self.sizes.repeat(self.sizes)


class LabelFacts(NamedTuple):
    top: float
    mean_weight: float
    documents: int
    suits_lambdarank: bool  # They are whole grades. That objective has no place for boosts either.

    @classmethod
    def of(cls, sample: Sample) -> "LabelFacts":
        if not len(sample.labels):
            return cls(0, 0, 0, suits_lambdarank=True)
        is_graded = (sample.labels % 1 == 0).all() and sample.labels.max() <= _MAX_GRADE
        is_unboosted = (sample.boosts == 1).all()
        suits = bool(is_graded and is_unboosted and sample.sizes.max() <= _MAX_LAMBDARANK_LIST)
        return cls(
            float(sample.labels.max()), float(sample.weights.mean()), len(sample.labels), suits
        )

    def plus(self, other: "LabelFacts") -> "LabelFacts":
        documents = self.documents + other.documents
        weight = self.mean_weight * self.documents + other.mean_weight * other.documents
        return LabelFacts(
            max(self.top, other.top),
            weight / max(documents, 1),
            documents,
            self.suits_lambdarank and other.suits_lambdarank,
        )


class Census(NamedTuple):
    """What the choice of inputs, recipes and objectives needs to know of all training rows.

    Attributes:
      is_complete: Whether every list had room.
      lowest, highest: Of each signal.
      token_counts: How often each token id occurs.
      is_slot_used: For each column of the tokens, whether it ever holds one.
    """

    lists: int
    is_complete: bool
    lowest: np.ndarray
    highest: np.ndarray
    token_counts: np.ndarray
    is_slot_used: np.ndarray
    labels: LabelFacts

    @property
    def documents(self) -> int:
        return self.labels.documents

    def plus(self, other: "Census") -> "Census":
        return Census(
            self.lists + other.lists,
            self.is_complete and other.is_complete,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            self.token_counts + other.token_counts,
            self.is_slot_used | other.is_slot_used,
            self.labels.plus(other.labels),
        )


class LabelledRows:
    """The labelled documents of some lists, which are the same each time that they are read.

    Args:
      max_list_size: Longer lists are sampled down to this.
      max_documents: If the lists have more, a random part of them is taken.
    """

    def __init__(
        self, lists: LearnerLists, seed: int, max_list_size: int, max_documents: int
    ) -> None:
        self._lists = lists
        self._seed = seed
        self._max_list_size = max_list_size
        self._max_documents = max(max_documents, min(max_list_size, lists.longest))
        self._is_complete = True

        signals = lists.signals
        lowest = np.full(signals.width, np.inf, np.float32)
        highest = -lowest
        token_counts = np.zeros(signals.vocabulary_size + 1, int)
        is_slot_used = np.zeros(signals.token_width, bool)
        none = np.zeros(0, np.float32)
        samples = [Sample(none, none, none, np.zeros(0, int))]
        for documents, sizes in self._batches():
            lowest = np.minimum(lowest, documents.numbers.min(axis=0))
            highest = np.maximum(highest, documents.numbers.max(axis=0))
            ids = documents.tokens.ravel()
            token_counts += np.bincount(ids, minlength=len(token_counts))
            is_slot_used |= documents.tokens.any(axis=0)
            samples.append(Sample(documents.labels, documents.weights, documents.boosts, sizes))
        self.sample = Sample.joined(samples)
        self.census = Census(
            len(self.sample.sizes),
            self._is_complete,
            lowest,
            highest,
            token_counts,
            is_slot_used,
            LabelFacts.of(self.sample),
        )

    def __len__(self) -> int:
        return len(self.sample.labels)

    def blocks(self, inputs: TreeInputs) -> Iterator[np.ndarray]:
        """Yields the trees' matrix, a few thousand rows at a time."""
        for documents, _ in self._batches():
            yield inputs.matrix(documents.inputs)

    def matrix(self, inputs: TreeInputs) -> np.ndarray:
        matrix = np.empty((len(self), inputs.width), np.float32)
        start = 0
        for block in self.blocks(inputs):
            matrix[start : start + len(block)] = block
            start += len(block)
        return matrix

    def some_rows(self, inputs: TreeInputs, count: int) -> np.ndarray:
        """Returns about so many rows of the matrix, drawn at random."""
        generator = np.random.default_rng(self._seed)
        share = count / len(self)
        return np.concatenate(
            [block[generator.random(len(block)) < share] for block in self.blocks(inputs)]
        )

    def _batches(self) -> Iterator[tuple[Documents, np.ndarray]]:
        return in_batches(self._labelled_lists())

    def _labelled_lists(self) -> Iterator[Documents]:
        generator = np.random.default_rng(self._seed)
        may_overflow = self._lists.documents > self._max_documents
        room = self._max_documents
        for documents in self._lists.lists(generator if may_overflow else None):
            if documents.labels.min(initial=0) < 0:
                documents = documents.rows(documents.labels >= 0)
            documents = shorten(documents, self._max_list_size, generator)
            room -= documents.size
            if room < 0:
                self._is_complete = False
                return
            if documents.size:
                yield documents


class TrainingMatrix:
    """The matrix of some rows: in memory if it is small, and else only as it is read."""

    def __init__(self, rows: LabelledRows, inputs: TreeInputs) -> None:
        self._rows = rows
        self._inputs = inputs
        is_small = len(rows) * inputs.width <= _MAX_HELD_NUMBERS
        self._held = rows.matrix(inputs) if is_small else None

    def columns(self, chosen: list[int]) -> "np.ndarray | StreamedMatrix":
        if self._held is None:
            return StreamedMatrix(self._rows, self._inputs, chosen)
        return with_columns(self._held, chosen)


def with_columns(matrix: np.ndarray, chosen: list[int]) -> np.ndarray:
    return matrix if len(chosen) == matrix.shape[1] else matrix.take(chosen, axis=1)


class StreamedMatrix:
    """A matrix as LightGBM's `Sequence`. That reads a sample of rows, and then all, both in order.

    It keeps a byte for each number, where the matrix would take four.
    """

    def __init__(self, rows: LabelledRows, inputs: TreeInputs, columns: list[int]) -> None:
        self.shape = (len(rows), len(columns))
        self._rows = rows
        self._inputs = inputs
        self._columns = columns
        self._rewind()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> np.ndarray:
        if isinstance(index, slice):
            return self._read(index.start, index.stop)
        return self._read(index, index + 1)[0].astype(float)  # A sample must be float64.

    def _rewind(self) -> None:
        self._blocks = self._rows.blocks(self._inputs)
        self._window = np.empty((0, len(self._columns)), np.float32)
        self._window_start = 0

    def _read(self, start: int, stop: int) -> np.ndarray:
        if start < self._window_start:
            self._rewind()
        while self._window_start + len(self._window) < stop:
            passed = min(start - self._window_start, len(self._window))
            block = with_columns(next(self._blocks), self._columns)
            self._window = np.concatenate([self._window[passed:], block])
            self._window_start += passed
        return self._window[start - self._window_start : stop - self._window_start]
