"""The lists that trees are grown or checked on, as one matrix in memory."""

from typing import NamedTuple

import numpy as np

from rankview.learners._lists import Documents, ListStore, shorten
from rankview.model import TreeInputs

_ROWS_AT_A_TIME = 2**14  # Making the matrix takes a few copies of these.


class Sample(NamedTuple):
    """Lists end to end. None is empty."""

    matrix: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    boosts: np.ndarray
    sizes: np.ndarray

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Returns, for each document, the sum over its list."""
        starts = np.cumsum(self.sizes) - self.sizes
        return np.add.reduceat(values, starts, dtype=float).repeat(self.sizes)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.totals(values) / self.sizes.repeat(self.sizes)

    def with_columns(self, columns: list[int]) -> "Sample":
        if len(columns) == self.matrix.shape[1]:
            return self
        return self._replace(matrix=self.matrix[:, columns])


class LoadedLists(NamedTuple):
    documents: Documents
    sizes: np.ndarray
    is_complete: bool  # Whether every list had room.

    def as_sample(self, inputs: TreeInputs) -> Sample:
        documents = self.documents
        matrix = np.empty((documents.size, inputs.width), np.float32)
        for start in range(0, documents.size, _ROWS_AT_A_TIME):
            rows = slice(start, start + _ROWS_AT_A_TIME)
            matrix[rows] = inputs.matrix(documents.rows(rows).inputs)
        return Sample(matrix, documents.labels, documents.weights, documents.boosts, self.sizes)


def load_lists(
    store: ListStore, generator: np.random.Generator, max_list_size: int, max_numbers: int
) -> LoadedLists:
    """Loads the labelled documents of as many lists as fit. If not all do, they are a sample."""
    signals = store.signals
    one_list = min(max_list_size, store.longest)
    capacity = min(store.documents, max(max_numbers // signals.width, one_list))
    loaded = Documents(
        numbers=np.empty((capacity, signals.width), np.float32),
        tokens=np.empty((capacity, signals.token_width), np.int32),
        labels=np.empty(capacity, np.float32),
        weights=np.empty(capacity, np.float32),
        boosts=np.empty(capacity, np.float32),
    )
    sizes = []
    end = 0
    is_complete = True
    for stored in store.lists(generator if capacity < store.documents else None):
        documents = shorten(stored.rows(stored.labels >= 0), max_list_size, generator)
        if end + documents.size > capacity:
            is_complete = False
            break
        for target, values in zip(loaded, documents):
            target[end : end + documents.size] = values
        end += documents.size
        if documents.size:
            sizes.append(documents.size)
    return LoadedLists(loaded.rows(slice(end)), np.array(sizes, int), is_complete)
