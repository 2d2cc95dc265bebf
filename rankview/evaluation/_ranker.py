"""What evaluation needs of a model."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from rankview.features import FeatureConfig
from rankview.learners import Examination
from rankview.records import Buffer, ListBatch


class Ranker(Protocol):
    """A model that scores ELWC records."""

    config: FeatureConfig
    examination: Examination | None  # If it was trained on a click log.
    learner: dict[str, Any]  # `name`, `shares` and `notes`. Empty for a model of version 0.1.

    def scores(self, records: Sequence[Buffer]) -> np.ndarray:
        """Returns `[documents]` scores, list after list."""

    def part_scores(self, records: Sequence[Buffer]) -> dict[str, np.ndarray]:
        """Returns the scores of each part of a blend, and nothing for another model."""


def boosts_of(ranker: Ranker, batch: ListBatch) -> np.ndarray | None:
    """Returns how many clicks a click on each document stands for, or None without positions."""
    return ranker.examination.boosts(batch) if ranker.examination else None
