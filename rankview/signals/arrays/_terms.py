"""Text to terms, in the four units that `signals._text` defines. The loops are `native/words.h`."""

import itertools
from typing import NamedTuple

import farmhash
import numpy as np

from rankview.records import Column, ListBatch
from rankview.signals import _native
from rankview.signals._text import (
    HASHES,
    PAIR_MIXER,
    SEPARATORS,
    STEM_LENGTH,
    TRIGRAM_MIXERS,
    TRIGRAM_WORDS,
    UNSPACED,
    TextPlan,
)

Words = _native.Words


class Terms(NamedTuple):
    """The term hashes of some rows. All rows of one unit come before those of the next unit."""

    hashes: np.ndarray
    splits: np.ndarray


def words_by_feature(plan: TextPlan, batch: ListBatch) -> dict[str, Words]:
    return {name: words_of(batch.columns[name]) for name in (*plan.queries, *plan.fields)}


def words_of(column: Column) -> Words:
    """Returns the lower-case words of each row. A byte that is not UTF-8 separates words."""
    text, ends = as_text(column)
    if not text.isascii():
        strings = [_cleaned(text[start:end]) for start, end in itertools.pairwise(ends.tolist())]
        text, ends = as_text(Column.of_strings(strings))
    return Words(text, ends, column.splits())


def as_text(column: Column) -> tuple[bytes, np.ndarray]:
    """Returns a column's values end to end, with whole numbers in decimal, and where each ends."""
    if column.text_ends is None:
        return as_text(Column.of_strings([b"%d" % number for number in column.values.tolist()]))
    # The column may be a small part of a large buffer.
    start = column.text_ends[0]
    return column.values[start : column.text_ends[-1]].tobytes(), column.text_ends - start


def _cleaned(text: bytes) -> bytes:
    if text.isascii():
        return text  # `Words` cleans these itself.
    import regex  # Python's own `re` knows no scripts and no combining marks.

    letters = regex.sub(SEPARATORS, " ", text.decode(errors="replace"))
    return regex.sub(UNSPACED, r" \1 ", letters.lower()).encode()


def terms_of(words: Words) -> Terms:
    # FarmHash is what TensorFlow's `to_hash_bucket_fast` uses.
    hashes, splits = words.terms(
        farmhash.fingerprint64, HASHES, STEM_LENGTH, PAIR_MIXER, TRIGRAM_WORDS, TRIGRAM_MIXERS
    )
    return Terms(hashes, splits)
