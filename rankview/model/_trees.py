"""The trees of a model, with the matrix that they read."""

import dataclasses
from typing import NamedTuple

import numpy as np

from rankview.model import _native
from rankview.model._forest import Forest
from rankview.signals import ModelInputs

# Signals are rounded to this many steps in a unit, which is about their standard deviation.
# Otherwise a split at 0 would tell 1e-17 from -1e-17, which another processor may round apart.
INPUT_STEPS = 2.0**16


class Bag(NamedTuple):
    """A feature that can have several categories at once, such as tags."""

    start: int  # Its first column in the tokens.
    end: int
    tags: tuple[int, ...]  # The token ids that each get a column, with 1 where a document has it.


@dataclasses.dataclass(frozen=True, eq=False)
class TreeInputs:
    """The columns that trees read: some signals, a code for each category, and the bags' tags.

    Attributes:
      signals: The columns of the numbers that are read.
      category_slots: The columns of the tokens that hold a single category.
      category_codes: The code of each token id, as float32. Rare categories share the code 0.
    """

    signals: np.ndarray
    category_slots: np.ndarray
    category_codes: np.ndarray
    bags: tuple[Bag, ...]

    @property
    def width(self) -> int:
        tags = sum(len(bag.tags) for bag in self.bags)
        return len(self.signals) + len(self.category_slots) + tags

    def matrix(self, inputs: ModelInputs) -> np.ndarray:
        """Returns `[documents, width]` float32."""
        rounded = _native.rounded_columns(inputs.numbers, self.signals, INPUT_STEPS)
        if len(self.signals) == self.width:
            return rounded
        blocks = [rounded]
        if len(self.category_slots):
            blocks.append(self.category_codes[inputs.tokens.take(self.category_slots, axis=1)])
        for bag in self.bags:
            blocks.append((inputs.tokens[:, bag.start : bag.end, None] == bag.tags).any(axis=1))
        return np.concatenate(blocks, axis=1, dtype=np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Trees:
    inputs: TreeInputs
    forest: Forest

    def score(self, inputs: ModelInputs) -> np.ndarray:
        return self.forest.score(self.inputs.matrix(inputs)).astype(np.float32)
