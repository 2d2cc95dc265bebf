"""Text to terms, in four units.

"Red shoes"  ->  words     red, shoes
                 stems     red, shoe
                 pairs     red shoes
                 trigrams  " re", "red", "ed ", ...
"""

from collections.abc import Mapping

import tensorflow as tf

UNITS = ("words", "stems", "pairs", "trigrams")
HASHES = 2**36  # A term's hash and its row share one int64.
_STEM_LENGTH = 4
_TRIGRAM_WORDS = 32  # Of the start only: a long text holds nearly every common trigram.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"


class Texts:
    """All text features of a batch, with their rows end to end, since a request pays for each op.

    String ops are slow, so they work on the spellings, each of which many words share.
    """

    def __init__(self, tensors: Mapping[str, tf.RaggedTensor]) -> None:
        values = [one.flat_values for one in tensors.values()]
        values = [one if one.dtype == tf.string else tf.as_string(one) for one in values]
        self._spellings, self._numbers, splits = _words(tf.concat(values, axis=0))
        self._splits, offset = {}, tf.zeros([], tf.int64)
        for (name, tensor), own in zip(tensors.items(), values):
            self._splits[name] = tf.gather(splits, tensor.nested_row_splits[-1] + offset)
            offset += tf.size(own, tf.int64)

    def splits(self, name: str) -> tf.Tensor:
        """Where each row of a feature starts among all words, and where the last one ends."""
        return self._splits[name]

    def words_at(self, places: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._spellings, tf.gather(self._numbers, places))

    def terms(self) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
        """For each feature: the hash of every term, and splits with a row for each unit and row."""
        starts = [splits[:-1] for splits in self._splits.values()]
        splits = tf.concat([*starts, tf.shape(self._numbers, tf.int64)], axis=0)
        hashes, bounds = _terms(self._spellings, self._numbers, splits)
        parts = tf.split(bounds, list(map(tf.size, starts)), axis=2)
        return {
            name: _ranges(hashes, *tf.unstack(tf.reshape(part, [2, -1]), 2))
            for name, part in zip(self._splits, parts)
        }


def _words(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The spellings, each word's place among them, and splits. Chinese splits into characters."""
    chunks, chunk_splits = _split(text)
    distinct, numbers = tf.unique(chunks, tf.int64)
    is_odd = ~tf.strings.regex_full_match(distinct, "[a-z0-9]*")
    odd = tf.where(is_odd)
    text = tf.strings.unicode_transcode(tf.gather_nd(distinct, odd), "UTF-8", "UTF-8")
    text = tf.strings.regex_replace(text, r"[^\p{L}\p{N}\p{M}]+", " ")  # Lowering stops at a NUL.
    text = tf.strings.regex_replace(tf.strings.lower(text, "utf-8"), _UNSPACED, r" \1 ")
    spellings, splits = _split(tf.tensor_scatter_nd_update(distinct, odd, text))
    numbers, splits = _rows_at(tf.range(splits[-1]), splits, numbers)
    return spellings, numbers, tf.gather(splits, chunk_splits)


def _split(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The parts between white space, and row splits, in a tenth of the ops of tf.strings.split."""
    places, parts, _ = tf.raw_ops.StringSplitV2(input=text, sep="")
    bounds = tf.range(tf.size(text, tf.int64) + 1)
    return parts, tf.searchsorted(places[:, 0], bounds, out_type=tf.int64)


def _rows_at(values: tf.Tensor, splits: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    (splits,), values = tf.raw_ops.RaggedGather(
        params_nested_splits=[splits],
        params_dense_values=values,
        indices=rows,
        OUTPUT_RAGGED_RANK=1,
    )
    return tf.ensure_shape(values, [None]), splits


def _ranges(values: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    splits, places = tf.raw_ops.RaggedRange(
        starts=starts, limits=ends, deltas=tf.ones([], tf.int64)
    )
    return tf.gather(values, places), splits


def _terms(
    spellings: tf.Tensor, numbers: tf.Tensor, splits: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Hashes, and `[2, units, rows]`: where the terms of each row start and end."""
    stems = tf.strings.substr(spellings, 0, _STEM_LENGTH, unit="UTF8_CHAR")
    whole, stems = (
        tf.gather(tf.strings.to_hash_bucket_fast(strings, HASHES), numbers)
        for strings in (spellings, stems)
    )
    pairs = whole * 1_000_003 + tf.pad(whole, [[0, 1]])[1:]
    lead_ends = tf.minimum(splits[1:], (starts := splits[:-1]) + _TRIGRAM_WORDS)
    leading, lead_splits = _ranges(numbers, starts, lead_ends)
    needed, leading = tf.unique(leading)
    spaced = tf.gather(spellings, needed) + " "
    point_splits, points = tf.raw_ops.UnicodeDecode(input=spaced, input_encoding="UTF-8")
    points, point_splits = _rows_at(tf.cast(points, tf.int64), point_splits, leading)
    around = tf.pad(points, [[1, 1]], constant_values=ord(" "))
    trigrams = around[:-2] * 68_718_952_447 + points * 2_147_483_647 + around[2:] * 40_503

    hashes = tf.concat([whole, stems, pairs, trigrams], axis=0)
    bounds = tf.stack([splits, splits, splits, tf.gather(point_splits, lead_splits)])
    bounds += tf.size(whole, tf.int64) * [[0], [1], [2], [3]]
    starts = bounds[:, :-1]
    # The last pair and the last trigram of a row reach into the next row.
    ends = tf.maximum(bounds[:, 1:] - [[0], [0], [1], [1]], starts)
    return tf.bitwise.bitwise_and(hashes, HASHES - 1), tf.stack([starts, ends])
