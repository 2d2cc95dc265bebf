"""Text to terms, in the four units that `signals._text` defines."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from rankview.signals._text import (
    HASHES,
    PAIR_MIXER,
    SEPARATORS,
    STEM_LENGTH,
    TRIGRAM_MIXERS,
    TRIGRAM_WORDS,
    UNSPACED,
)


class Ragged(NamedTuple):
    """Rows of different lengths. A `tf.RaggedTensor` would add many ops of its own."""

    values: tf.Tensor
    splits: tf.Tensor


class Texts:
    """All text features of a batch, with their rows end to end, since a request pays for each op.

    String ops are slow, so they work on the spellings, each of which many words share.
    """

    def __init__(self, tensors: Mapping[str, tf.RaggedTensor]) -> None:
        strings = {name: as_strings(tensor.flat_values) for name, tensor in tensors.items()}
        self._spellings, words = _words(tf.concat(list(strings.values()), axis=0))
        self._spelling_of_word = words.values
        self._splits = {}
        offset = tf.zeros([], tf.int64)
        for name, tensor in tensors.items():
            self._splits[name] = tf.gather(words.splits, tensor.nested_row_splits[-1] + offset)
            offset += tf.size(strings[name], tf.int64)

    def splits(self, name: str) -> tf.Tensor:
        """Returns where each row of a feature starts among all words, and where the last ends."""
        return self._splits[name]

    def words_at(self, places: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._spellings, tf.gather(self._spelling_of_word, places))

    def terms(self) -> dict[str, Ragged]:
        """Returns each feature's term hashes. All rows of one unit come before the next unit's."""
        starts = [splits[:-1] for splits in self._splits.values()]
        all_splits = tf.concat([*starts, tf.shape(self._spelling_of_word, tf.int64)], axis=0)
        hashes, bounds = _terms(self._spellings, Ragged(self._spelling_of_word, all_splits))
        bounds_by_feature = tf.split(bounds, [tf.size(rows) for rows in starts], axis=2)
        terms = {}
        for name, feature_bounds in zip(self._splits, bounds_by_feature):
            row_starts, row_ends = tf.unstack(tf.reshape(feature_bounds, [2, -1]), 2)
            terms[name] = _ranges(hashes, row_starts, row_ends)
        return terms


def as_strings(values: tf.Tensor) -> tf.Tensor:
    return values if values.dtype == tf.string else tf.as_string(values)


def _words(texts: tf.Tensor) -> tuple[tf.Tensor, Ragged]:
    """Returns the spellings, and for each text the place of each of its words among them."""
    chunks = _split_at_spaces(texts)
    distinct_chunks, chunk_numbers = tf.unique(chunks.values, tf.int64)
    # Most chunks are plain words already, and cleaning is slow.
    unclean = tf.where(~tf.strings.regex_full_match(distinct_chunks, "[a-z0-9]*"))
    cleaned = _cleaned(tf.gather_nd(distinct_chunks, unclean))
    spellings = _split_at_spaces(tf.tensor_scatter_nd_update(distinct_chunks, unclean, cleaned))

    spelling_numbers = Ragged(tf.range(spellings.splits[-1]), spellings.splits)
    by_chunk = _gather_rows(spelling_numbers, chunk_numbers)
    return spellings.values, Ragged(by_chunk.values, tf.gather(by_chunk.splits, chunks.splits))


def _cleaned(chunks: tf.Tensor) -> tf.Tensor:
    """Returns lower-case words with spaces between them."""
    valid = tf.strings.unicode_transcode(chunks, "UTF-8", "UTF-8")
    letters = tf.strings.regex_replace(valid, SEPARATORS, " ")  # First, as lowering stops at a NUL.
    return tf.strings.regex_replace(tf.strings.lower(letters, "utf-8"), UNSPACED, r" \1 ")


def _split_at_spaces(texts: tf.Tensor) -> Ragged:
    """Does the work of `tf.strings.split` in a tenth of its ops."""
    places, parts, _ = tf.raw_ops.StringSplitV2(input=texts, sep="")
    rows = tf.range(tf.size(texts, tf.int64) + 1)
    return Ragged(parts, tf.searchsorted(places[:, 0], rows, out_type=tf.int64))


def _gather_rows(ragged: Ragged, rows: tf.Tensor) -> Ragged:
    (splits,), values = tf.raw_ops.RaggedGather(
        params_nested_splits=[ragged.splits],
        params_dense_values=ragged.values,
        indices=rows,
        OUTPUT_RAGGED_RANK=1,
    )
    return Ragged(tf.ensure_shape(values, [None]), splits)


def _ranges(values: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Ragged:
    """Returns `values[start:end]` as a row, for each start and end."""
    step = tf.ones([], tf.int64)
    splits, places = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=step)
    return Ragged(tf.gather(values, places), splits)


def _terms(spellings: tf.Tensor, words: Ragged) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the hashes of all units, and `[2, units, rows]`: where each row starts and ends."""

    def hash_of_each_word(strings: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.strings.to_hash_bucket_fast(strings, HASHES), words.values)

    whole = hash_of_each_word(spellings)
    stems = hash_of_each_word(tf.strings.substr(spellings, 0, STEM_LENGTH, unit="UTF8_CHAR"))
    following = tf.pad(whole, [[0, 1]])[1:]
    pairs = whole * PAIR_MIXER + following
    trigrams = _trigrams(spellings, words)
    hashes = tf.concat([whole, stems, pairs, trigrams.values], axis=0)

    # Each of the first three units has a hash for every word.
    unit_starts = tf.size(whole, tf.int64) * [[0], [1], [2], [3]]
    splits = tf.stack([words.splits, words.splits, words.splits, trigrams.splits]) + unit_starts
    starts = splits[:, :-1]
    # The last pair and the last trigram of a row reach into the next row, and are left out.
    ends = tf.maximum(splits[:, 1:] - [[0], [0], [1], [1]], starts)
    return tf.bitwise.bitwise_and(hashes, HASHES - 1), tf.stack([starts, ends])


def _trigrams(spellings: tf.Tensor, words: Ragged) -> Ragged:
    """Returns a hash of each character of a row's first words, with its two neighbours."""
    starts = words.splits[:-1]
    leading = _ranges(words.values, starts, tf.minimum(words.splits[1:], starts + TRIGRAM_WORDS))
    needed, place_among_needed = tf.unique(leading.values)
    spaced = tf.gather(spellings, needed) + " "
    splits, code_points = tf.raw_ops.UnicodeDecode(input=spaced, input_encoding="UTF-8")
    characters = _gather_rows(Ragged(tf.cast(code_points, tf.int64), splits), place_among_needed)

    padded = tf.pad(characters.values, [[1, 1]], constant_values=ord(" "))
    before, middle, after = TRIGRAM_MIXERS
    hashes = padded[:-2] * before + characters.values * middle + padded[2:] * after
    return Ragged(hashes, tf.gather(characters.splits, leading.splits))
