"""A model in the user's own process, for one request at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankview import storage
from rankview.exports import made_up_list
from rankview.serving._saved import SavedRanker, find_model
from rankview.tables import RequestEncoder


class Model:
    """What `load_model` returns. `path` is the version's folder. Threads can share one."""

    def __init__(self, path: str) -> None:
        self._ranker = SavedRanker(path)
        self.path, self.config = path, self._ranker.config
        self._encode = RequestEncoder(self.config)
        self._encode.load_text_models()
        for _ in range(3):  # The first calls optimize the graph and start its threads.
            self._ranker.scores([made_up_list(self.config)])

    def score(
        self, documents: Sequence[Mapping[str, Any]], context: Mapping[str, Any] | None = None
    ) -> np.ndarray:
        """A score for each document of one list, in the order given. Higher is better.

        Keys are the column names of the training data, and None is a missing value.
        """
        documents = (
            documents.to_dict("records") if hasattr(documents, "to_dict") else list(documents)
        )
        if not documents:
            return np.zeros(0, np.float32)
        return self._ranker.scores([self._encode(documents, context or {})])


def load_model(path: storage.Path) -> Model:
    """Loads a SavedModel, or the newest version in a run's folder, ready for its first request."""
    return Model(find_model(path))
