"""Text to match signals between a query and its documents.

    "Red shoes"  ->  words     red, shoes
                     stems     red, shoe
                     pairs     red shoes
                     trigrams  " re", "red", "ed ", ...

Each unit gives overlap measures weighted by IDF. They mean the same for every query, so a few
hundred queries are enough to learn from; embeddings alone need far more.
"""

import itertools
from collections.abc import Callable

import tensorflow as tf

from rankview.features import FeatureConfig
from rankview.signals._interface import Analyzers, Inputs, Signal
from rankview.signals._lists import Lists

_HASHES = 2**36  # A term's hash and its row share one int64.
_IDF_BUCKETS = 2**19
_STEM_LENGTH = 4
_BM25_K1, _BM25_B = 1.2, 0.75
_UNITS = ("words", "stems", "pairs", "trigrams")
_DOCUMENT_MEASURES = ("length", "mean IDF", "highest IDF", "likeness to the list")
_OVERLAP_MEASURES = (
    *("query covered", "document covered", "cosine", "BM25", "share matched", "rarest match"),
    *("matches that others lack", "feedback", "highest feedback", "query length"),
)
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"


def words_of(tensor: tf.RaggedTensor) -> tf.RaggedTensor:
    """`[rows, (words)]` from raw text or tokens. Scripts without spaces split into characters."""
    values = tensor.flat_values
    text = values if values.dtype == tf.string else tf.as_string(values)
    text = tf.strings.lower(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"), "utf-8")
    text = tf.strings.regex_replace(text, _UNSPACED, r" \1 ")
    words = tf.strings.split(tf.strings.regex_replace(text, r"[^\p{L}\p{N}\p{M}]+", " "))
    splits = tf.gather(words.row_splits, tensor.nested_row_splits[-1])
    return tf.RaggedTensor.from_row_splits(words.values, splits, validate=False)


class _Terms:
    """The distinct terms of each row, with their counts."""

    def __init__(self, rows: tf.Tensor, hashes: tf.Tensor, row_count: tf.Tensor) -> None:
        keys, _, counts = tf.unique_with_counts(rows * _HASHES + hashes % _HASHES)
        self.rows, self.hashes = keys // _HASHES, keys % _HASHES
        self.counts = tf.cast(counts, tf.float64)
        self.row_count = row_count

    def total(self, values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, self.rows, self.row_count)

    def highest(self, values: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.math.unsorted_segment_max(values, self.rows, self.row_count), 0)

    def buckets(self, table: int) -> tf.Tensor:
        return (self.hashes + table * 104_729) % _IDF_BUCKETS


def _units(words: tf.RaggedTensor) -> list[_Terms]:
    rows, count = words.value_rowids(), words.nrows()

    def hashed(strings: tf.Tensor) -> tf.Tensor:
        return tf.strings.to_hash_bucket_fast(strings, _HASHES)

    def runs(rows: tf.Tensor, items: tf.Tensor, factors: list[int]) -> _Terms:
        """Every run of len(factors) items that lies within one row."""
        starts = tf.where(tf.equal(rows[: 1 - len(factors)], rows[len(factors) - 1 :]))[:, 0]
        mixed = tf.add_n(
            [tf.gather(items, starts + at) * factor for at, factor in enumerate(factors)]
        )
        return _Terms(tf.gather(rows, starts), mixed, count)

    hashes = hashed(words.values)
    stems = hashed(tf.strings.substr(words.values, 0, _STEM_LENGTH, unit="UTF8_CHAR"))
    spaced = tf.strings.unsorted_segment_join(words.values, rows, count, separator=" ")
    characters = tf.strings.unicode_decode(tf.strings.join([" ", spaced, " "]), "UTF-8")
    points = tf.cast(characters.values, tf.int64)
    return [
        _Terms(rows, hashes, count),
        _Terms(rows, stems, count),
        runs(rows, hashes, [1_000_003, 1]),
        runs(characters.value_rowids(), points, [68_718_952_447, 2_147_483_647, 40_503]),
    ]


class MatchSignals:
    """How each text of a document matches each text of the query, also as z-scores in the list."""

    def __init__(self, config: FeatureConfig) -> None:
        self._queries, self._fields = (
            [feature.name for feature in place if feature.role == "text"]
            for place in (config.context, config.examples)
        )
        plain: list[Signal] = []
        for field, unit in itertools.product(self._fields, _UNITS):
            if unit == _UNITS[0]:
                plain += map(Signal(field, (field,)).derived, _DOCUMENT_MEASURES)
            for query in self._queries:
                pair = Signal(f"{unit} of {query} and {field}", (query, field))
                plain += map(pair.derived, _OVERLAP_MEASURES)
        self.signals = [*plain, *(signal.derived("z-score in list") for signal in plain)]

    def __call__(self, words: Inputs, lists: Lists, analyzers: Analyzers) -> list[tf.Tensor]:
        """`[documents, n]` float64 blocks, in the order of `signals`."""
        if not self.signals:
            return []
        queries = [_units(words[name]) for name in self._queries]
        tables = [terms for name in self._fields for terms in _units(words[name])]
        idf = _idf(tables, lists, analyzers)
        columns = []
        for table, terms in enumerate(tables):
            unit = table % len(_UNITS)
            weights, peers = idf(terms.buckets(table)), _Peers(terms, lists)
            if unit == 0:
                columns += _document_signals(terms, weights, peers)
            for query in (units[unit] for units in queries):
                columns += _overlap(query, idf(query.buckets(table)), terms, weights, peers, lists)
        matrix = tf.stack(columns, axis=1)
        return [2 * matrix, lists.standardize(matrix)]


def _idf(
    tables: list[_Terms], lists: Lists, analyzers: Analyzers
) -> Callable[[tf.Tensor], tf.Tensor]:
    """From hash buckets to IDF, from 0 to 1. All fields share a count, as each costs seconds."""
    buckets = tf.concat([terms.buckets(table) for table, terms in enumerate(tables)], axis=0)
    counts = tf.math.unsorted_segment_sum(tf.ones_like(buckets), buckets, _IDF_BUCKETS)
    totals = analyzers.totals(tf.concat([counts, [lists.documents]], axis=0))
    highest = tf.math.log(tf.cast(totals[-1], tf.float64) + 2)
    return lambda wanted: tf.maximum(
        1 - tf.math.log1p(tf.cast(tf.gather(totals, wanted), tf.float64)) / highest, 0.01
    )


class _Peers:
    """For each term of a document, the other documents of its list that have it."""

    def __init__(self, terms: _Terms, lists: Lists) -> None:
        self.keys = tf.gather(lists.owners, terms.rows) * _HASHES + terms.hashes
        distinct, self._groups = tf.unique(self.keys)
        self._group_count = tf.size(distinct)
        self._terms, self._lists = terms, lists
        self.share = self.weighted_share(tf.ones_like(lists.sizes))

    def weighted_share(self, per_document: tf.Tensor) -> tf.Tensor:
        own = tf.gather(per_document, self._terms.rows)
        totals = tf.math.unsorted_segment_sum(own, self._groups, self._group_count)
        everyone = tf.gather(self._lists.total(per_document), self._terms.rows)
        return tf.math.divide_no_nan(tf.maximum(tf.gather(totals, self._groups) - own, 0), everyone)


def _document_signals(terms: _Terms, weights: tf.Tensor, peers: _Peers) -> list[tf.Tensor]:
    length = terms.total(terms.counts)
    return [
        tf.math.log1p(length) / 3,
        tf.math.divide_no_nan(terms.total(weights * terms.counts), length),
        terms.highest(weights),
        tf.math.divide_no_nan(terms.total(weights * tf.sqrt(peers.share)), terms.total(weights)),
    ]


def _overlap(
    query: _Terms,
    query_weights: tf.Tensor,
    terms: _Terms,
    weights: tf.Tensor,
    peers: _Peers,
    lists: Lists,
) -> list[tf.Tensor]:
    ratio = tf.math.divide_no_nan
    # tf.unique numbers by first appearance, so the query's terms get the lowest numbers.
    query_keys = query.rows * _HASHES + query.hashes
    numbers = tf.unique(tf.concat([query_keys, peers.keys], axis=0)).idx[tf.size(query_keys) :]
    matched = tf.cast(numbers < tf.size(query_keys), tf.float64)
    hits, misses = matched * weights, (1 - matched) * weights

    query_weight = lists.spread(query.total(query_weights))
    query_length = lists.spread(query.total(query.counts))
    coverage = ratio(terms.total(hits), query_weight)
    norms = lists.spread(query.total(tf.square(query_weights))) * terms.total(tf.square(weights))
    length = terms.total(terms.counts)
    relative_length = tf.gather(ratio(length * lists.sizes, lists.total(length)), terms.rows)
    saturated = terms.counts / (terms.counts + _BM25_K1 * (1 - _BM25_B + _BM25_B * relative_length))
    # Terms outside the query that the best-matching documents share: pseudo-relevance feedback.
    feedback = misses * tf.sqrt(peers.weighted_share(tf.square(coverage)))
    return [
        coverage,
        ratio(terms.total(hits), terms.total(weights)),
        ratio(terms.total(hits * weights), tf.sqrt(norms)),
        ratio(2 * terms.total(hits * saturated), query_weight),
        ratio(terms.total(matched), query_length),
        ratio(terms.highest(hits), lists.spread(query.highest(query_weights))),
        ratio(terms.total(matched * (1 - tf.sqrt(peers.share))), query_length),
        2 * ratio(terms.total(feedback), terms.total(weights)),
        4 * terms.highest(feedback),
        tf.math.log1p(query_length) / 3,
    ]
