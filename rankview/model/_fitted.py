"""A whole fitted model: signals, and a weighted sum of one or two parts."""

import dataclasses
from typing import Any, Protocol

import numpy as np

from rankview.features import FeatureConfig
from rankview.model._examination import Examination
from rankview.model._network import NetworkWeights
from rankview.model._trees import Trees
from rankview.records import ListBatch
from rankview.signals import ModelInputs, Signals


class Part(Protocol):
    """What one learner fits."""

    def score(self, inputs: ModelInputs) -> np.ndarray:
        """Returns `[documents]` float32 scores."""


@dataclasses.dataclass(frozen=True, eq=False)
class FittedModel:
    """Everything that scoring needs. Threads can share one, and it can be pickled.

    Attributes:
      parts: By the learner's name: `network`, `trees` or both.
      factors: What each part's score is multiplied by. The default is 1.
      learner: For the report: the learner's `name`, the parts' `shares` and its `notes`.
      examination: The position bias that training corrected for.
    """

    signals: Signals
    parts: dict[str, Part]
    factors: dict[str, float] = dataclasses.field(default_factory=dict)
    learner: dict[str, Any] = dataclasses.field(default_factory=dict)
    examination: Examination | None = None

    @property
    def config(self) -> FeatureConfig:
        return self.signals.config

    @property
    def is_plain_data(self) -> bool:
        """Whether it can be saved without TensorFlow, which a user's Keras scorer cannot."""
        return all(isinstance(part, NetworkWeights | Trees) for part in self.parts.values())

    def scores(self, batch: ListBatch) -> np.ndarray:
        """Returns `[documents]` float32 scores, list after list."""
        return self.scores_with_parts(batch)["model"]

    def scores_with_parts(self, batch: ListBatch) -> dict[str, np.ndarray]:
        """Returns the scores as `model` and, for a blend, those of each part by its name."""
        return self.scores_of_inputs(self.signals.of_batch(batch))

    def scores_of_inputs(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        by_part = {name: part.score(inputs) for name, part in self.parts.items()}
        total = np.zeros(len(inputs.numbers), np.float32)
        for name, scores in by_part.items():
            total += np.float32(self.factors.get(name, 1)) * scores
        if len(by_part) == 1:
            return {"model": total}
        return {"model": total, **by_part}
