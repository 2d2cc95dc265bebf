"""Lists that stay in their files, for a cluster's workers to learn from."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankview import cluster
from rankview.features import FeatureConfig
from rankview.learners._lists import (
    MAX_COUNTED_GROUPS,
    WHOLE,
    Documents,
    LearnerLists,
    ListStore,
    count_searches,
)
from rankview.model import Examination
from rankview.records import Lists, list_sums, row_keys
from rankview.signals import Signals

_SAMPLE_DOCUMENTS = 2_000_000


class _Census(NamedTuple):
    lists: int = 0
    documents: int = 0
    longest: int = 0
    top_label: float = 0
    groups: frozenset[bytes] = frozenset()

    def plus(self, other: "_Census") -> "_Census":
        has_room = len(self.groups) < MAX_COUNTED_GROUPS
        return _Census(
            self.lists + other.lists,
            self.documents + other.documents,
            max(self.longest, other.longest),
            max(self.top_label, other.top_label),
            self.groups | other.groups if has_room else self.groups,
        )


class SpreadLists:
    """Has the figures of a `ListStore`, which the workers have counted, and takes its arguments."""

    def __init__(
        self,
        source: Lists,
        signals: Signals,
        shard: tuple[int, int],
        examination: Examination | None,
        keep_unclicked: bool,
    ) -> None:
        self.signals = signals
        self.examination = examination
        self.source = source
        self._shard = shard
        self._keep_unclicked = keep_unclicked
        work = functools.partial(_take_census, signals.config, keep_unclicked)
        parts = cluster.map_shards(work, source.shards(), "Counting")
        census = functools.reduce(_Census.plus, parts, _Census())
        self.count = census.lists
        self.documents = census.documents
        self.longest = census.longest
        self.top_label = census.top_label
        self.searches = count_searches(census.groups, census.lists)

    def store_of(self, lists: Lists, shard: tuple[int, int] = WHOLE) -> ListStore:
        """Computes the signals of some of the source's lists."""
        return ListStore(lists, self.signals, shard, self.examination, self._keep_unclicked)

    def at_hand(self) -> LearnerLists:
        """Returns this TF_CONFIG worker's lists or, without such workers, a sample."""
        return self._at_hand

    def lists(self, generator: np.random.Generator | None = None) -> Iterator[Documents]:
        """Yields only those `at_hand`."""
        return self._at_hand.lists(generator)

    def unsharded(self) -> "SpreadLists":
        return self

    @functools.cached_property
    def _at_hand(self) -> ListStore:
        if self._shard != WHOLE or self.documents <= _SAMPLE_DOCUMENTS:
            return self.store_of(self.source, self._shard)
        return self.store_of(self.source.share(0, _SAMPLE_DOCUMENTS / self.documents))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_at_hand"}


def _take_census(config: FeatureConfig, keep_unclicked: bool, lists: Lists) -> _Census:
    group = config.with_role("group")
    context = [feature for feature in config.context if feature == group]
    census = _Census()
    for _, batch in lists.batches(FeatureConfig(context, config.other_labels, config.label, None)):
        sizes = batch.list_sizes
        if not keep_unclicked:
            sizes = sizes[list_sums(batch.labels > 0, sizes) > 0]
        groups = frozenset(row_keys(batch, context) if context else ())
        top_label = float(batch.labels.max(initial=0))
        census = census.plus(
            _Census(len(sizes), int(sizes.sum()), int(sizes.max(initial=0)), top_label, groups)
        )
    return census
