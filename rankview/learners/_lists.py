"""Lists for training: their signals are computed once, then shuffled for each epoch."""

import itertools
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rankview._threads import ordered_map
from rankview.features import FeatureConfig
from rankview.learners.clicks._examination import Examination
from rankview.records import BatchDecoder, ListBatch, row_keys, select_records, sized_batches
from rankview.signals import Signals

_MAX_CACHE_BYTES = 8 * 2**30
_BATCH_DOCUMENTS = 4096
_MAX_GROUPS = 100_000  # To count.

# From labels, scores, list sizes and any boosts to `[2, lists]`: weighted metrics and weights.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


class Documents(NamedTuple):
    """One list, or several end to end."""

    numbers: np.ndarray
    tokens: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    boosts: np.ndarray  # How many clicks a click stands for, given its position.


def collate(lists: list[Documents]) -> tuple[Documents, np.ndarray]:
    sizes = np.array([len(documents.labels) for documents in lists], np.int64)
    return Documents(*map(np.concatenate, zip(*lists))), sizes


def sample(documents: Documents, size: int, generator: np.random.Generator) -> Documents:
    """At most `size` documents. Relevant ones are kept, up to three quarters of them."""
    if len(documents.labels) <= size:
        return documents
    order = generator.permutation(len(documents.labels))
    labels = documents.labels[order]
    is_kept = (labels > 0) & (np.cumsum(labels > 0) <= max(1, size * 3 // 4))
    precedence = np.select([is_kept, labels == 0, labels > 0], [0, 1, 2], 3)
    chosen = order[np.argsort(precedence, kind="stable")[:size]]
    return Documents(*(array[chosen] for array in documents))


class ListStore:
    """One worker's lists. They wait in a temporary file or, past 8 GiB, are decoded each time."""

    def __init__(
        self,
        files: list[str],
        config: FeatureConfig,
        signals: Signals,
        shard: tuple[int, int],
        examination: Examination | None = None,
        keep_unclicked: bool = True,
    ) -> None:
        self.examination, self._keep_unclicked = examination, keep_unclicked
        self._files, self._config, self.signals, self._shard = files, config, signals, shard
        self._groups: set[bytes] = set()
        self._cache = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends: list[int] | None = [0]
        self.count = self.documents = self.longest = 0
        self.top_label = 0.0
        for documents in self._decoded(None):
            self.count, self.documents = self.count + 1, self.documents + len(documents.labels)
            self.longest = max(self.longest, len(documents.labels))
            self.top_label = float(documents.labels.max(initial=self.top_label))
            if self._ends is not None:
                pickle.dump(documents, self._cache, pickle.HIGHEST_PROTOCOL)
                self._ends.append(self._cache.tell())
                if self._ends[-1] > _MAX_CACHE_BYTES:
                    self._ends = None
                    self._cache.truncate(0)
        self._cache.flush()

    def unsharded(self) -> "ListStore":
        """The lists of all workers."""
        if self._shard == (0, 1):
            return self
        return ListStore(
            self._files, self._config, self.signals, (0, 1), self.examination, self._keep_unclicked
        )

    @property
    def searches(self) -> int:
        """How many different lists there are, if the impressions of a search count as one."""
        is_counted = 0 < len(self._groups) < _MAX_GROUPS and b"" not in self._groups
        return min(len(self._groups), self.count) if is_counted else self.count

    def lists(self, generator: np.random.Generator | None = None) -> Iterator[Documents]:
        """Every list once: in random order with a generator, else as stored."""
        if self._ends is None:
            yield from self._decoded(int(generator.integers(2**31)) if generator else None)
            return
        for index in generator.permutation(self.count) if generator else range(self.count):
            start, end = self._ends[index : index + 2]
            yield pickle.loads(os.pread(self._cache.fileno(), end - start, start))

    def batches(self) -> Iterator[list[Documents]]:
        """Every list once, as stored, a few thousand documents at a time."""
        batch, room = list[Documents](), _BATCH_DOCUMENTS
        for one in self.lists():
            batch.append(one)
            if (room := room - len(one.labels)) <= 0:
                yield batch
                batch, room = [], _BATCH_DOCUMENTS
        yield from [batch] if batch else ()

    def _decoded(self, shuffle_seed: int | None) -> Iterator[Documents]:
        decoder = BatchDecoder(self._config)

        def prepare(records: list[Any]) -> list[Documents]:
            batch = decoder.decode(records)
            if (group := self._config.with_role("group")) and len(self._groups) < _MAX_GROUPS:
                self._groups.update(row_keys(batch, [group]))
            boosts = (
                self.examination.boosts(batch) if self.examination else np.ones_like(batch.labels)
            )
            arrays = (*self.signals.of_batch(batch), batch.labels, _weights(batch), boosts)
            bounds = itertools.pairwise(batch.document_splits)
            lists = (Documents(*(array[start:end] for array in arrays)) for start, end in bounds)
            return [one for one in lists if self._keep_unclicked or (one.labels > 0).any()]

        records = select_records(self._files, self._config, shuffle_seed, self._shard)
        return itertools.chain.from_iterable(ordered_map(prepare, sized_batches(records)))


def _weights(batch: ListBatch) -> np.ndarray:
    """For each document, its own weight times its list's."""
    weights = np.ones_like(batch.labels)
    for feature, in_context in batch.config.placed():
        if feature.role == "weight":
            values = batch.values(feature.name)
            weights *= values.repeat(batch.list_sizes) if in_context else values
    return weights
