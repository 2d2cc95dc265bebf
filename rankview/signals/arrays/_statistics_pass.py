"""Learns the statistics in one pass over the training lists."""

import functools
import heapq
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rankview import cluster
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, ListBatch, Lists, sized_batches
from rankview.signals._plan import SignalPlan
from rankview.signals._statistics import Statistics, rounded_moments
from rankview.signals._tokens import MAX_VOCABULARY, MIN_VOTES
from rankview.signals.arrays._numeric import logarithms
from rankview.signals.arrays._terms import words_by_feature
from rankview.signals.arrays._text import text_totals
from rankview.signals.arrays._tokens import token_votes
from rankview.threads import ordered_map


class _Moments(NamedTuple):
    """What each column's mean and variance follow from, over the values that are present."""

    counts: np.ndarray
    means: np.ndarray
    squared_deviations: np.ndarray
    has_gaps: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "_Moments":
        is_present = ~np.isnan(values)
        counts = is_present.sum(axis=0)
        means = values.sum(axis=0, where=is_present) / np.maximum(counts, 1)
        squared_deviations = np.square(values - means).sum(axis=0, where=is_present)
        return cls(counts, means, squared_deviations, counts < len(values))

    def merged_with(self, other: "_Moments") -> "_Moments":
        """Returns the moments of both batches as one (Chan and others, 1979)."""
        counts = self.counts + other.counts
        shift = other.means - self.means
        others_share = other.counts / np.maximum(counts, 1)
        between = shift**2 * self.counts * others_share
        return _Moments(
            counts,
            self.means + shift * others_share,
            self.squared_deviations + other.squared_deviations + between,
            self.has_gaps | other.has_gaps,
        )

    def as_statistic(self) -> np.ndarray:
        variances = self.squared_deviations / np.maximum(self.counts, 1)
        return rounded_moments(np.stack([self.means, variances, self.has_gaps]))


class _Summary(NamedTuple):
    moments: _Moments
    totals: np.ndarray
    votes: Counter[bytes]


def learn_statistics(lists: Lists, config: FeatureConfig) -> Statistics:
    shards = cluster.map_shards(functools.partial(_of_shard, config), lists.shards(), "Analyzing")
    moments, totals, votes = _merged(SignalPlan(config), shards)
    return Statistics(moments.as_statistic(), totals, _vocabulary(votes))


def _of_shard(config: FeatureConfig, lists: Lists) -> _Summary:
    plan = SignalPlan(config)
    decoder = BatchDecoder(config)

    def summarize(records: list[Any]) -> _Summary:
        return _summarize(plan, decoder.decode(records))

    return _merged(plan, ordered_map(summarize, sized_batches(lists.to_decode())))


def _merged(plan: SignalPlan, summaries: Iterable[_Summary]) -> _Summary:
    moments = _Moments.of(np.zeros((0, plan.numeric.width)))
    totals = np.zeros(plan.text.totals_size, np.int64)
    votes: Counter[bytes] = Counter()
    for summary in summaries:
        moments = moments.merged_with(summary.moments)
        totals += summary.totals
        votes.update(summary.votes)
    return _Summary(moments, totals, votes)


def _summarize(plan: SignalPlan, batch: ListBatch) -> _Summary:
    words = words_by_feature(plan.text, batch)
    numbers = logarithms(plan, batch) if plan.numeric.signals else np.zeros((0, 0))
    totals = np.zeros(0, np.int64)
    if plan.text.signals:
        totals = text_totals(plan.text, words, documents=int(batch.document_splits[-1]))
    return _Summary(_Moments.of(numbers), totals, token_votes(plan, batch, words))


def _vocabulary(votes: Counter[bytes]) -> tuple[bytes, ...]:
    # In the order that Transform gives, so that both engines start from the same embeddings.
    elected = ((count, token) for token, count in votes.items() if count >= MIN_VOTES)
    return tuple(token for _, token in heapq.nlargest(MAX_VOCABULARY, elected))
