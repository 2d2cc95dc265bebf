"""Reads LightGBM's text model into our own `Forest`. It is quicker than the JSON dump."""

from collections.abc import Sequence

import numpy as np

from rankview.model import Forest
from rankview.records import splits_of

# The bits of a split's `decision_type`.
_IS_CATEGORICAL = 1
_MISSING_GOES_LEFT = 2
_HAS_MISSING_VALUES = 8  # Without it, NaN is read as 0.

_ZERO = np.float32(1e-35)  # LightGBM reads anything as near to 0 as this as 0.

Tree = dict[str, str]  # Each line's text, by the key before its equals sign.


def parse_forest(text: str, columns: Sequence[int], width: int) -> Forest:
    """Returns the trees, for a matrix of `width` columns of which LightGBM saw `columns`."""
    blocks = text.partition("end of trees")[0].split("\nTree=")[1:]
    trees = [_lines_by_key(block) for block in blocks]

    def joined(key: str, dtype: type) -> np.ndarray:
        return np.array(" ".join(tree[key] for tree in trees).split(), dtype)

    decisions = joined("decision_type", np.int32)
    sets = [members for tree in trees for members in _category_sets(tree)]
    set_sizes = np.zeros(len(decisions), np.int64)
    set_sizes[decisions & _IS_CATEGORICAL > 0] = [len(members) for members in sets]
    return Forest(
        width,
        tree_starts=splits_of(joined("num_leaves", np.int64) - 1),
        columns=np.array(columns, np.int32)[joined("split_feature", np.int32)],
        thresholds=_highest_going_left(joined("threshold", float)),
        missing_values=_missing_values(decisions),
        left_children=joined("left_child", np.int32),
        right_children=joined("right_child", np.int32),
        category_starts=splits_of(set_sizes),
        categories=np.concatenate([np.zeros(0, np.int32), *sets], dtype=np.int32),
        leaf_values=joined("leaf_value", float),
    )


def _lines_by_key(block: str) -> Tree:
    lines = (line.partition("=") for line in block.splitlines())
    return {key: values for key, _, values in lines}


def _category_sets(tree: Tree) -> list[np.ndarray]:
    """Returns the categories that go left, for each categorical split. Each set is a bit mask."""
    if tree["num_cat"] == "0":
        return []
    words = np.array(tree["cat_threshold"].split(), "<u4")
    masks = np.split(words, np.array(tree["cat_boundaries"].split(), int)[1:-1])
    return [np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")) for mask in masks]


def _highest_going_left(thresholds: np.ndarray) -> np.ndarray:
    """Returns float32 thresholds that send every float32 the same way as LightGBM's do."""
    largest = float(np.finfo(np.float32).max)
    nearest = thresholds.clip(-largest, largest).astype(np.float32)
    lower = np.float32(-np.inf)
    highest = np.where(nearest > thresholds, np.nextafter(nearest, lower), nearest)
    is_near_zero = abs(highest) <= _ZERO
    edge_of_zero = np.where(highest < 0, np.nextafter(-_ZERO, lower), _ZERO)
    return np.where(is_near_zero, edge_of_zero, highest)


def _missing_values(decisions: np.ndarray) -> np.ndarray:
    """Returns, for each split, a number that goes the way of a missing value."""
    by_direction = np.where(decisions & _MISSING_GOES_LEFT, -np.inf, np.inf)
    return np.where(decisions & _HAS_MISSING_VALUES, by_direction, 0).astype(np.float32)
