"""Match signals between a query and its documents.

Each unit of text gives overlap measures weighted by IDF. They mean the same for every query, so a
few hundred queries are enough to learn from; embeddings alone need far more. All units go through
the same ops, with a row for each unit and document, because a request pays for every op.
"""

import itertools
from collections.abc import Callable

import tensorflow as tf

from rankview.features import FeatureConfig
from rankview.signals._interface import Analyzers, Signal
from rankview.signals._lists import Lists, rows_of
from rankview.signals._terms import HASHES, UNITS, Texts

_IDF_BUCKETS = 2**19
_BM25_K1, _BM25_B = 1.2, 0.75
_SHARPNESS = 8
_DOCUMENT_MEASURES = ("length", "mean IDF", "highest IDF", "likeness to the list")
_OVERLAP_MEASURES = (
    *("query covered", "document covered", "cosine", "BM25", "share matched", "rarest match"),
    *("matches that others lack", "feedback", "highest feedback", "query length"),
)
_ratio = tf.math.divide_no_nan


class MatchSignals:
    """How each text of a document matches each text of the query, also as z-scores in the list."""

    def __init__(self, config: FeatureConfig) -> None:
        self._queries, self._fields = (
            [feature.name for feature in place if feature.role == "text"]
            for place in (config.context, config.examples)
        )
        plain: list[Signal] = []
        for field in self._fields:
            plain += map(Signal(field, (field,)).derived, _DOCUMENT_MEASURES)
            for query, unit in itertools.product(self._queries, UNITS):
                pair = Signal(f"{unit} of {query} and {field}", (query, field))
                plain += map(pair.derived, _OVERLAP_MEASURES)
        self.signals = [*plain, *(signal.derived("z-score in list") for signal in plain)]

    def __call__(self, texts: Texts | None, lists: Lists, analyzers: Analyzers) -> list[tf.Tensor]:
        """`[documents, n]` float64 blocks, in the order of `signals`."""
        if not (self.signals and texts):
            return []
        terms = texts.terms()
        asked = (terms[name] for name in self._queries)
        queries = [rows_of(splits) * HASHES + hashes for hashes, splits in asked]
        fields = [_Field(terms[name], queries, lists, at) for at, name in enumerate(self._fields)]
        # All fields share a count, as each costs Transform seconds.
        counts = tf.math.unsorted_segment_sum(
            tf.concat([field.holders for field in fields], axis=0),
            tf.concat([field.buckets for field in fields], axis=0),
            _IDF_BUCKETS,
        )
        lengths = [
            tf.reduce_sum(tf.reshape(field.lengths, [len(UNITS), -1]), 1) for field in fields
        ]
        parts = [tf.cast(part, tf.int64) for part in (counts, *lengths, [lists.documents])]
        totals = analyzers.totals(tf.concat(parts, axis=0))
        *lengths, documents = tf.split(
            tf.cast(totals[_IDF_BUCKETS:], tf.float64), [len(UNITS)] * len(fields) + [1]
        )
        blocks = []
        for field, length in zip(fields, lengths):
            frequencies = tf.cast(tf.gather(totals, field.buckets), tf.float64)
            idf = 1 - tf.math.log1p(frequencies) / tf.math.log(documents + 2)
            blocks += field.measures(tf.maximum(idf, 0.01), _ratio(length, documents))
        matrix = tf.concat(blocks, axis=1)
        return [2 * matrix, lists.standardize(matrix)]


def _sums(places: tf.Tensor, values: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Several times as fast as unsorted_segment_sum on a vector."""
    shape = tf.concat([[size + 1], tf.shape(values, tf.int64)[1:]], axis=0)  # It cannot be empty.
    return tf.scatter_nd(tf.expand_dims(tf.cast(places, tf.int64), 1), values, shape)[:-1]


class _Field:
    """One text of the documents. A group is one term in one list, in a document or in the query."""

    def __init__(
        self,
        terms: tuple[tf.Tensor, tf.Tensor],
        queries: list[tf.Tensor],
        lists: Lists,
        number: int,
    ) -> None:
        units = tf.range(len(UNITS), dtype=tf.int64)[:, None]
        self._lists, self._list_count = lists, lists.count * len(UNITS)
        self._owners = tf.reshape(units * lists.count + lists.owners, [-1])
        self._row_count = tf.size(self._owners, tf.int64)

        hashes, splits = terms
        self.lengths = tf.cast(splits[1:] - splits[:-1], tf.float64)
        rows = rows_of(splits)
        keys = [tf.gather(self._owners * HASHES, rows) + hashes, *queries]
        distinct, groups = tf.unique(tf.concat(keys, axis=0), tf.int64)
        groups, *self._asked = tf.split(groups, list(map(tf.size, keys)))
        self._group_count = tf.size(distinct, tf.int64)
        self._group_owners = distinct // HASHES
        table = number * len(UNITS) + self._group_owners // tf.maximum(lists.count, 1)
        self.buckets = (distinct + table * 104_729) % _IDF_BUCKETS

        # The distinct terms of each row, in the order of the rows.
        pairs, _, counts = tf.unique_with_counts(rows * 2**32 + groups)
        self._rows = tf.bitwise.right_shift(pairs, 32)
        self._groups, self._counts = tf.bitwise.bitwise_and(pairs, 2**32 - 1), counts
        self.holders = _sums(self._groups, tf.ones_like(counts), self._group_count)

    def _by_row(
        self, reduce: Callable[..., tf.Tensor], values: tf.Tensor, rows: tf.Tensor
    ) -> tf.Tensor:
        """The quick reductions on sorted rows leave out any empty ones at the end."""
        result = reduce(values, rows)
        return tf.pad(result, [[0, self._row_count - tf.size(result, tf.int64)]])

    def _list_total(self, by_row: tf.Tensor) -> tf.Tensor:
        return tf.gather(_sums(self._owners, by_row, self._list_count), self._owners)

    def measures(self, idf: tf.Tensor, usual_lengths: tf.Tensor) -> list[tf.Tensor]:
        """`idf` is from 0 to 1, for each group. The lengths are each unit's mean in training."""
        sizes = tf.gather(tf.tile(self._lists.sizes_by_list, [len(UNITS)]), self._group_owners)
        others = tf.sqrt(_ratio(tf.maximum(tf.cast(self.holders, tf.float64) - 1, 0), sizes))
        by_group = tf.stack([idf, tf.square(idf), idf * others], axis=1)
        totals = tf.sparse.segment_sum(
            by_group, self._groups, self._rows, num_segments=self._row_count
        )
        weight, squares, likeness = tf.unstack(totals, 3, axis=1)

        documents = self._lists.documents
        end = tf.searchsorted(self._rows, [documents])[0]  # Of the words, which come first.
        rows, weights = self._rows[:end], tf.gather(idf, self._groups[:end])
        repeats = tf.cast(self._counts[:end], tf.float64)
        own = [
            tf.math.log1p(self.lengths) / 3,
            _ratio(self._by_row(tf.math.segment_sum, weights * repeats, rows), self.lengths),
            self._by_row(tf.math.segment_max, weights, rows),
            _ratio(likeness, weight),
        ]
        relative = _ratio(
            tf.reshape(self.lengths, [len(UNITS), -1]), tf.expand_dims(usual_lengths, 1)
        )
        damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * tf.reshape(relative, [-1]))
        overlaps = [
            self._overlap(asked, idf, others, weight, squares, damping) for asked in self._asked
        ]
        return [tf.stack(own, axis=1)[:documents], *overlaps]

    def _overlap(
        self,
        asked: tf.Tensor,
        idf: tf.Tensor,
        others: tf.Tensor,
        weight: tf.Tensor,
        squares: tf.Tensor,
        damping: tf.Tensor,
    ) -> tf.Tensor:
        """`asked` is the group of each term of the queries."""
        asked, _, repeats = tf.unique_with_counts(asked)
        owners, weights = tf.gather(self._group_owners, asked), tf.gather(idf, asked)
        parts = tf.stack([weights, tf.square(weights), tf.cast(repeats, tf.float64)], axis=1)
        by_list = tf.gather(_sums(owners, parts, self._list_count), self._owners)
        query_weight, query_squares, query_length = tf.unstack(by_list, 3, axis=1)
        rarest = tf.gather(
            tf.math.unsorted_segment_max(weights, owners, self._list_count), self._owners
        )

        # The other groups weigh their IDF here, so a 0 marks a match.
        unasked = idf - _sums(asked, weights, self._group_count)
        misses = tf.gather(unasked, self._groups)
        at = tf.where(misses == 0)[:, 0]
        rows, groups = tf.gather(self._rows, at), tf.gather(self._groups, at)
        hits, counts = tf.gather(idf, groups), tf.cast(tf.gather(self._counts, at), tf.float64)
        saturated = counts / (counts + tf.gather(damping, rows))
        parts = [
            hits,
            tf.square(hits),
            hits * saturated,
            tf.ones_like(hits),
            1 - tf.gather(others, groups),
        ]
        found = _sums(rows, tf.stack(parts, axis=1), self._row_count)
        covered, product, bm25, matched, unshared = tf.unstack(found, 5, axis=1)
        coverage = _ratio(covered, query_weight)

        # Terms outside the query that the best-matching documents share: pseudo-relevance feedback.
        # Most long texts cover much of the query. So for the stems, only the best few by BM25 vote.
        is_stem = self._owners // tf.maximum(self._lists.count, 1) == UNITS.index("stems")
        votes = tf.where(is_stem, _ratio(bm25, query_weight) ** _SHARPNESS, tf.square(coverage))
        own = tf.gather(votes, self._rows)
        shared = tf.gather(_sums(self._groups, own, self._group_count), self._groups) - own
        feedback, everyone = misses * tf.sqrt(tf.nn.relu(shared)), tf.sqrt(self._list_total(votes))
        fractions = [
            (covered, query_weight),
            (covered, weight),
            (product, tf.sqrt(query_squares * squares)),
            (2 * bm25, query_weight),
            (matched, query_length),
            (self._by_row(tf.math.segment_max, hits, rows), tf.nn.relu(rarest)),
            (unshared, query_length),
            (2 * self._by_row(tf.math.segment_sum, feedback, self._rows), weight * everyone),
            (4 * self._by_row(tf.math.segment_max, feedback, self._rows), everyone),
        ]
        above, below = (tf.stack(side, axis=1) for side in zip(*fractions))
        by_row = tf.concat([_ratio(above, below), tf.math.log1p(query_length)[:, None] / 3], axis=1)
        by_unit = tf.reshape(by_row, [len(UNITS), -1, len(_OVERLAP_MEASURES)])
        return tf.reshape(
            tf.transpose(by_unit, [1, 0, 2]), [-1, len(UNITS) * len(_OVERLAP_MEASURES)]
        )
