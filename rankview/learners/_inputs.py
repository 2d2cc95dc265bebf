"""Preprocessed lists for training: decoded and transformed once, then shuffled for each epoch."""

import itertools
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from rankview._threads import ordered_map
from rankview.decoders import unboxed_batches, untuned
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, ListBatch, select_records, sized_batches, splits_of
from rankview.signals import LearnedPreprocessing

_MAX_CACHE_BYTES = 8 * 2**30


class Documents(NamedTuple):
    """One list, or several end to end."""

    numbers: np.ndarray
    tokens: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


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
        transform: LearnedPreprocessing,
        shard: tuple[int, int],
    ) -> None:
        self._files, self._config, self._transform, self._shard = files, config, transform, shard
        self._cache = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends: list[int] | None = [0]
        self.count = 0
        for documents in self._decoded(None):
            self.count += 1
            if self._ends is not None:
                pickle.dump(documents, self._cache, pickle.HIGHEST_PROTOCOL)
                self._ends.append(self._cache.tell())
                if self._ends[-1] > _MAX_CACHE_BYTES:
                    self._ends = None
                    self._cache.truncate(0)
        self._cache.flush()

    def lists(self, generator: np.random.Generator | None = None) -> Iterator[Documents]:
        """Every list once: in random order with a generator, else as stored."""
        if self._ends is None:
            yield from self._decoded(int(generator.integers(2**31)) if generator else None)
            return
        for index in generator.permutation(self.count) if generator else range(self.count):
            start, end = self._ends[index : index + 2]
            yield pickle.loads(os.pread(self._cache.fileno(), end - start, start))

    def _decoded(self, shuffle_seed: int | None) -> Iterator[Documents]:
        config = self._config

        def batches() -> Iterable[ListBatch]:
            records = select_records(self._files, config, shuffle_seed, self._shard)
            return ordered_map(BatchDecoder(config).decode, sized_batches(records))

        def prepare(tensors: dict[str, tf.RaggedTensor]) -> tuple[tf.Tensor, ...]:
            sizes = tensors[str(config.list_size)].flat_values
            labels = tensors[config.label.name].flat_values if config.label else None
            weights = tf.ones_like(labels)
            for feature, in_context in config.placed():
                if feature.role == "weight":
                    values = tf.cast(tensors[feature.name].flat_values, tf.float32)
                    weights *= tf.repeat(values, sizes) if in_context else values
            return *self._transform(tensors), labels, weights, sizes

        dataset = unboxed_batches(batches, config).map(
            tf.autograph.experimental.do_not_convert(prepare)
        )
        for *arrays, sizes in untuned(dataset.prefetch(1)).as_numpy_iterator():
            splits = splits_of(sizes)
            for start, end in itertools.pairwise(splits):
                yield Documents(*(array[start:end] for array in arrays))
