"""Lists for training: their signals are computed once, then shuffled for each epoch."""

import itertools
import pickle
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rankview import storage
from rankview.model import Examination
from rankview.records import BatchDecoder, ListBatch, Lists, row_keys, sized_batches
from rankview.signals import ModelInputs, Signals
from rankview.threads import ordered_map

_MAX_CACHE_BYTES = 8 * 2**30
_BATCH_DOCUMENTS = 4096
MAX_COUNTED_GROUPS = 100_000
WHOLE = (0, 1)  # The only shard of one.

# From labels, scores, list sizes and boosts to `[2, lists]`: weighted metrics and weights.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Documents(NamedTuple):
    """The documents of one list, or of several end to end."""

    numbers: np.ndarray
    tokens: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    boosts: np.ndarray  # How many clicks a click stands for, given its position.

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def inputs(self) -> ModelInputs:
        return ModelInputs(self.numbers, self.tokens)

    def rows(self, chosen: slice | np.ndarray) -> "Documents":
        return Documents(*(array[chosen] for array in self))


def join_lists(lists: list[Documents]) -> tuple[Documents, np.ndarray]:
    """Returns the lists end to end, and their sizes."""
    sizes = np.array([documents.size for documents in lists], np.int64)
    return Documents(*(np.concatenate(arrays) for arrays in zip(*lists))), sizes


def shorten(documents: Documents, size: int, generator: np.random.Generator) -> Documents:
    """Samples a list down to `size`. Relevant documents may fill three quarters of it first."""
    if documents.size <= size:
        return documents
    order = generator.permutation(documents.size)
    labels = documents.labels[order]
    is_relevant = labels > 0
    is_favoured = is_relevant & (np.cumsum(is_relevant) <= max(1, size * 3 // 4))
    # Then come the irrelevant ones, the other relevant ones, and last those without a label.
    precedence = np.select([is_favoured, labels == 0, is_relevant], [0, 1, 2], 3)
    return documents.rows(order[np.argsort(precedence, kind="stable")[:size]])


def in_batches(lists: Iterable[Documents]) -> Iterator[tuple[Documents, np.ndarray]]:
    """Yields the lists a few thousand documents at a time, with their sizes."""
    waiting: list[Documents] = []
    size = 0
    for documents in lists:
        waiting.append(documents)
        size += documents.size
        if size >= _BATCH_DOCUMENTS:
            yield join_lists(waiting)
            waiting = []
            size = 0
    if waiting:
        yield join_lists(waiting)


def count_searches(groups: Collection[bytes], lists: int) -> int:
    """Returns how many different lists there are, if the impressions of a search count as one."""
    are_groups_counted = 0 < len(groups) < MAX_COUNTED_GROUPS
    if are_groups_counted and b"" not in groups:
        return min(len(groups), lists)
    return lists


class LearnerLists(Protocol):
    """What a learner reads. `ListStore` explains the members."""

    signals: Signals
    examination: Examination | None
    count: int
    documents: int
    longest: int
    top_label: float

    @property
    def searches(self) -> int: ...

    def lists(self, generator: np.random.Generator | None = None) -> Iterator[Documents]: ...

    def unsharded(self) -> "LearnerLists": ...

    def at_hand(self) -> "LearnerLists":
        """Returns those that this process can learn from: all, unless a cluster has them."""


class JoinedLists:
    """The lists of several stores as one, without computing their signals again."""

    def __init__(self, stores: Sequence[LearnerLists]) -> None:
        self._stores = stores
        self.signals = stores[0].signals
        self.examination = stores[0].examination
        self.count = sum(store.count for store in stores)
        self.documents = sum(store.documents for store in stores)
        self.longest = max(store.longest for store in stores)
        self.top_label = max(store.top_label for store in stores)

    @property
    def searches(self) -> int:
        return sum(store.searches for store in self._stores)

    def lists(self, generator: np.random.Generator | None = None) -> Iterator[Documents]:
        sources = [store.lists(generator) for store in self._stores]
        turns = np.repeat(np.arange(len(sources)), [store.count for store in self._stores])
        if generator:
            generator.shuffle(turns)
        for turn in turns:
            yield next(sources[turn])

    def at_hand(self) -> "JoinedLists":
        return self

    def unsharded(self) -> "JoinedLists":
        return JoinedLists([store.unsharded() for store in self._stores])


class ListStore:
    """One worker's lists. They wait in a temporary file or, past 8 GiB, are decoded each time.

    Args:
      shard: This worker's index, and the number of workers.
      keep_unclicked: Whether to keep the lists in which nothing is relevant.
    """

    def __init__(
        self,
        source: Lists,
        signals: Signals,
        shard: tuple[int, int] = WHOLE,
        examination: Examination | None = None,
        keep_unclicked: bool = True,
    ) -> None:
        self.signals = signals
        self.examination = examination
        self._source = source
        self._shard = shard
        self._keep_unclicked = keep_unclicked
        self._groups: set[bytes] = set()
        self._cache = _ListCache()

        self.count = 0
        self.documents = 0
        self.longest = 0
        self.top_label = 0.0
        for documents in self._decode(shuffle_seed=None):
            self.count += 1
            self.documents += documents.size
            self.longest = max(self.longest, documents.size)
            self.top_label = float(documents.labels.max(initial=self.top_label))
            self._cache.add(documents)

    def unsharded(self) -> "ListStore":
        """Returns the lists of all workers."""
        if self._shard == WHOLE:
            return self
        return ListStore(self._source, self.signals, WHOLE, self.examination, self._keep_unclicked)

    @property
    def searches(self) -> int:
        return count_searches(self._groups, self.count)

    def at_hand(self) -> "ListStore":
        return self

    def lists(self, generator: np.random.Generator | None = None) -> Iterator[Documents]:
        """Yields every list once: in random order with a generator, else as stored."""
        if self._cache.has_overflowed:
            yield from self._decode(int(generator.integers(2**31)) if generator else None)
            return
        order = generator.permutation(self.count) if generator else range(self.count)
        for number in order:
            yield self._cache.get(number)

    def _decode(self, shuffle_seed: int | None) -> Iterator[Documents]:
        decoder = BatchDecoder(self.signals.config)
        batches = sized_batches(self._source.to_decode(shuffle_seed, self._shard))
        for lists in ordered_map(lambda records: self._lists_in(decoder.decode(records)), batches):
            yield from lists

    def _lists_in(self, batch: ListBatch) -> list[Documents]:
        group = batch.config.with_role("group")
        if group and len(self._groups) < MAX_COUNTED_GROUPS:
            self._groups.update(row_keys(batch, [group]))

        boosts = self.examination.boosts(batch) if self.examination else np.ones_like(batch.labels)
        numbers, tokens = self.signals.of_batch(batch)
        everything = Documents(numbers, tokens, batch.labels, _weights(batch), boosts)
        bounds = itertools.pairwise(batch.document_splits)
        lists = [everything.rows(slice(start, end)) for start, end in bounds]
        if self._keep_unclicked:
            return lists
        return [documents for documents in lists if (documents.labels > 0).any()]


class _ListCache:
    """Lists in a scratch file, by their number."""

    def __init__(self) -> None:
        self._file = storage.scratch_file()
        self._lock = threading.Lock()  # Another thread may read ahead.
        self._ends = [0]
        self.has_overflowed = False

    def add(self, documents: Documents) -> None:
        if self.has_overflowed:
            return
        pickle.dump(documents, self._file, pickle.HIGHEST_PROTOCOL)
        self._ends.append(self._file.tell())
        if self._ends[-1] > _MAX_CACHE_BYTES:
            self.has_overflowed = True
            self._file.truncate(0)

    def get(self, number: int) -> Documents:
        start, end = self._ends[number : number + 2]
        with self._lock:
            self._file.seek(start)
            content = self._file.read(end - start)
        return pickle.loads(content)


def _weights(batch: ListBatch) -> np.ndarray:
    """Returns each document's weight times that of its list."""
    weights = np.ones_like(batch.labels)
    for feature, in_context in batch.config.placed():
        if feature.role == "weight":
            values = batch.values(feature.name)
            weights *= values.repeat(batch.list_sizes) if in_context else values
    return weights
