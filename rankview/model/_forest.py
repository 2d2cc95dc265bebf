"""A sum of decision trees, as flat arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankview.model import _native
from rankview.records import splits_of


@dataclasses.dataclass(frozen=True, eq=False)
class Forest:
    """Trees end to end. A tree with n splits has n + 1 leaves, and at most 256.

    A document goes left at a split if its value is at most the threshold or, where the split has
    categories, if its value is one of them. The score is the sum of the leaves that it reaches.

    Attributes:
      width: The number of columns in the matrix that the trees read.
      tree_starts: `[trees + 1]`: where each tree's splits start. The first is its root.
      columns: For each split, the column that it tests.
      thresholds: For each split, the highest float32 that goes left.
      missing_values: For each split, the number that NaN is read as.
      left_children, right_children: For each split, a later split of its tree, counted from the
        root. A negative child c is the tree's leaf number -1 - c.
      category_starts: `[splits + 1]`: where each split's categories start.
      categories: Whole numbers from 0 to 255.
      leaf_values: For each leaf, tree after tree.
    """

    width: int
    tree_starts: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    missing_values: np.ndarray
    left_children: np.ndarray
    right_children: np.ndarray
    category_starts: np.ndarray
    categories: np.ndarray
    leaf_values: np.ndarray
    _scorer: _native.Forest = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        # This checks the arrays, and raises ValueError unless they are trees.
        object.__setattr__(self, "_scorer", _native.Forest(self.width, **self.arrays()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, (self.width, *self.arrays().values())

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ARRAY_TYPES}

    def score(self, matrix: np.ndarray, *, register_bytes: int = 64) -> np.ndarray:
        """Returns `[documents]` float64 scores. Tests ask for smaller registers."""
        return self._scorer.score(matrix, register_bytes)

    def categories_of(self, split: int) -> tuple[int, ...]:
        start, end = self.category_starts[split : split + 2]
        return tuple(self.categories[start:end].tolist())

    @classmethod
    def weighted_sum(cls, width: int, terms: Sequence[tuple["Forest", float]]) -> "Forest":
        """Returns the forest whose score is the sum of each forest's times its factor."""
        forests = [forest for forest, _ in terms]

        def joined(name: str, parts: list[np.ndarray]) -> np.ndarray:
            return np.concatenate([np.zeros(0, ARRAY_TYPES[name]), *parts])

        arrays = {}
        for name in ARRAY_TYPES:
            parts = [forest.arrays()[name] for forest in forests]
            if name in ("tree_starts", "category_starts"):
                arrays[name] = splits_of(joined(name, [np.diff(part) for part in parts]))
            else:
                arrays[name] = joined(name, parts)
        scaled = [forest.leaf_values * factor for forest, factor in terms]
        arrays["leaf_values"] = joined("leaf_values", scaled)
        return cls(width, **arrays)


ARRAY_TYPES = {
    "tree_starts": "int64",
    "columns": "int32",
    "thresholds": "float32",
    "missing_values": "float32",
    "left_children": "int32",
    "right_children": "int32",
    "category_starts": "int64",
    "categories": "int32",
    "leaf_values": "float64",
}
