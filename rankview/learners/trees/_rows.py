"""The rows that one process grows trees on and checks them on: all of them, or a worker's share."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rankview.learners._lists import LearnerLists, Measure
from rankview.learners._settings import Training
from rankview.learners.trees._booster import Booster
from rankview.learners.trees._samples import (
    Census,
    LabelledRows,
    Sample,
    TrainingMatrix,
    with_columns,
)
from rankview.model import Forest, TreeInputs
from rankview.threads import core_count

MAX_VALIDATION_NUMBERS = 2**26
_DOCUMENT_BYTES = 200  # Beside a byte for each signal: labels, scores and gradients.
_WHOLE_LISTS = 2**31


class Sowing(NamedTuple):
    """All that LightGBM is told about one forest. It reads the columns `read` of the matrix."""

    objective: str
    settings: dict[str, Any]
    read: list[int]
    categorical: list[int]


class Growth(Protocol):
    """One forest while it grows."""

    def add_trees(self, count: int) -> int:
        """Returns how many were added, which is fewer if there is nothing left to split."""

    def quality(self) -> float:
        """Returns the sum of the deciding metric over the validation lists, with all trees."""

    def as_text(self, trees: int) -> str: ...


class TreeRows(Protocol):
    """Call `use` before `sow`. The `scores` are those of the `validation` lists."""

    census: Census
    forests_at_once: int
    trees_a_call: int

    @property
    def validation(self) -> Sample: ...

    def use(self, inputs: TreeInputs) -> None: ...

    def sow(self, sowing: Sowing) -> Growth: ...

    def scores(self, forest: Forest) -> np.ndarray: ...


class OwnRows:
    """Rows in this process. Those for training take no more than `memory` bytes."""

    trees_a_call = 1

    def __init__(
        self,
        lists: LearnerLists,
        held_out: LearnerLists,
        training: Training,
        measure: Measure,
        memory: int,
        validation_numbers: int = MAX_VALIDATION_NUMBERS,
    ) -> None:
        signals = lists.signals
        room = memory // (signals.width + len(signals.slots) + _DOCUMENT_BYTES)
        self._lists = lists
        self._measure = measure
        self._validation_room = validation_numbers // signals.width
        self.train = LabelledRows(lists, training.seed, training.max_list_size, room)
        self._validation = LabelledRows(held_out, 0, _WHOLE_LISTS, self._validation_room)
        self.census = self.train.census
        self.forests_at_once = core_count()

    @property
    def validation(self) -> Sample:
        return self._validation.sample

    def validate_on_training_lists(self) -> None:
        self._validation = LabelledRows(self._lists, 0, _WHOLE_LISTS, self._validation_room)

    def use(self, inputs: TreeInputs) -> None:
        self._matrix = TrainingMatrix(self.train, inputs)
        self._validation_matrix = self._validation.matrix(inputs)

    def sow(self, sowing: Sowing, bins: Any = None) -> Growth:
        """`bins` is a LightGBM data set whose bins are to be used."""
        booster = Booster(
            self._matrix.columns(sowing.read),
            self.train.sample,
            sowing.objective,
            sowing.settings,
            sowing.categorical,
            self.census.labels,
            bins,
        )
        return _OwnGrowth(booster, self._validation_matrix, sowing.read, self)

    def scores(self, forest: Forest) -> np.ndarray:
        return forest.score(self._validation_matrix)

    def quality_of(self, scores: np.ndarray) -> float:
        labels, _, boosts, sizes = self.validation
        return float(self._measure(labels, scores, sizes, boosts)[0].sum())


class _OwnGrowth:
    def __init__(
        self, booster: Booster, validation: np.ndarray, read: Sequence[int], rows: OwnRows
    ) -> None:
        self._booster = booster
        self._validation = validation
        self._read = list(read)
        self._rows = rows
        self._scores = np.zeros(len(validation))
        self._scored_trees = 0

    def add_trees(self, count: int) -> int:
        for added in range(count):
            if not self._booster.add_tree():
                return added
        return count

    def quality(self) -> float:
        if not len(self._scores):
            return 0
        if new := self._booster.tree_count - self._scored_trees:
            self._scores += self._booster.scores(self._matrix, self._scored_trees, new)
            self._scored_trees += new
        return self._rows.quality_of(self._scores)

    def as_text(self, trees: int) -> str:
        return self._booster.as_text(trees)

    @functools.cached_property
    def _matrix(self) -> np.ndarray:
        return with_columns(self._validation, self._read)
