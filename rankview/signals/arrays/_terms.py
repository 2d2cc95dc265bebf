"""Text to terms, in the four units that `signals._text` defines."""

import itertools
import string
from typing import NamedTuple

import farmhash
import numpy as np

from rankview.records import Column, ListBatch, splits_of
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

Words = list[list[str]]  # The words of each row.

_ASCII_WORD = frozenset((string.ascii_letters + string.digits).encode())
_ASCII_CLEANER = bytes(byte if byte in _ASCII_WORD else ord(" ") for byte in range(256)).lower()


class Terms(NamedTuple):
    """The term hashes of some rows. All rows of one unit come before those of the next unit."""

    hashes: np.ndarray
    splits: np.ndarray


def words_by_feature(plan: TextPlan, batch: ListBatch) -> dict[str, Words]:
    words = {}
    for name in (*plan.queries, *plan.fields):
        rows = strings_by_row(batch.columns[name])
        words[name] = [words_of(b" ".join(strings)) for strings in rows]
    return words


def strings_by_row(column: Column) -> list[list[bytes]]:
    """Returns the values of each row, with whole numbers written in decimal."""
    if column.text_ends is None:
        strings = [b"%d" % number for number in column.values.tolist()]
    else:
        text = column.values.tobytes()
        strings = [text[start:end] for start, end in itertools.pairwise(column.text_ends.tolist())]
    return [strings[start:end] for start, end in itertools.pairwise(column.splits().tolist())]


def words_of(text: bytes) -> list[str]:
    """Returns the lower-case words of UTF-8 text. A damaged byte separates words."""
    if text.isascii():  # The usual case, and much the quicker.
        return text.translate(_ASCII_CLEANER).decode().split()
    import regex  # Python's own `re` knows no scripts and no combining marks.

    letters = regex.sub(SEPARATORS, " ", text.decode(errors="replace"))
    return regex.sub(UNSPACED, r" \1 ", letters.lower()).split()


def terms_of(rows: Words) -> Terms:
    word_counts = np.array([len(words) for words in rows], np.int64)
    whole, stems = _word_hashes(list(itertools.chain.from_iterable(rows)))
    pairs, pair_counts = _pairs(whole, word_counts)
    trigrams, trigram_counts = _trigrams(rows)
    hashes = np.concatenate([whole, stems, pairs, trigrams]) & (HASHES - 1)
    counts = np.concatenate([word_counts, word_counts, pair_counts, trigram_counts])
    return Terms(hashes, splits_of(counts))


def _word_hashes(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the hash of each word and of its stem. Each spelling is hashed once."""
    numbers = dict(zip(dict.fromkeys(words), itertools.count()))
    spelling_of_word = np.fromiter(map(numbers.__getitem__, words), np.intp, len(words))
    whole = _fingerprints(list(numbers))
    stems = _fingerprints([spelling[:STEM_LENGTH] for spelling in numbers])
    return whole[spelling_of_word], stems[spelling_of_word]


def _fingerprints(strings: list[str]) -> np.ndarray:
    """Returns what TensorFlow's `to_hash_bucket_fast` does."""
    hashes = np.fromiter(map(farmhash.fingerprint64, strings), np.uint64, len(strings))
    return (hashes % np.uint64(HASHES)).astype(np.int64)


def _pairs(words: np.ndarray, word_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns a hash for each two neighbouring words of a row, and how many each row has."""
    row_of_word = np.repeat(np.arange(len(word_counts)), word_counts)
    is_within_row = row_of_word[:-1] == row_of_word[1:]
    pairs = words[:-1] * PAIR_MIXER + words[1:]
    return pairs[is_within_row], np.maximum(word_counts - 1, 0)


def _trigrams(rows: Words) -> tuple[np.ndarray, np.ndarray]:
    """Returns a hash for each character of a row's first words, and how many each row has."""
    openings = [" ".join(words[:TRIGRAM_WORDS]) for words in rows]
    # Each row stands between two NULs, which count as spaces but get no trigram of their own.
    joined = "\0".join(["", *openings, ""])
    code_points = np.frombuffer(joined.encode("utf-32-le"), "<u4").astype(np.int64)
    is_border = code_points == 0
    code_points[is_border] = ord(" ")
    before, middle, after = TRIGRAM_MIXERS
    hashes = code_points[:-2] * before + code_points[1:-1] * middle + code_points[2:] * after
    return hashes[~is_border[1:-1]], np.array([len(opening) for opening in openings], np.int64)
