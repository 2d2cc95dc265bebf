"""Hashes of keys, which are the same in every process and release."""

import farmhash
import numpy as np
import pyarrow as pa

from rankview.tables import _values

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # An odd number, so multiplying by it loses nothing.
_ROUGH_BYTES = 64
_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)
_FEW = 256  # So few texts are hashed sooner than their repeats are found.


def hashes_of(texts: pa.Array) -> np.ndarray:
    """Returns a uint64 for each text."""
    if len(texts) <= _FEW:
        return _fingerprints(texts)
    encoded = texts.dictionary_encode()
    return _fingerprints(encoded.dictionary)[encoded.indices.to_numpy()]


def _fingerprints(texts: pa.Array) -> np.ndarray:
    # The library takes no bytes, and Latin-1 has a character for each. Nor does it take NUL.
    decoded = [
        text.decode("latin-1").replace("\0", "\u0100")
        for text in texts.to_numpy(zero_copy_only=False)
    ]
    return np.fromiter(map(farmhash.fingerprint64, decoded), np.uint64, len(decoded))


def rough_hashes(texts: pa.Array) -> np.ndarray:
    """Returns a uint64 for each text, from its length and its last bytes. None may be stored."""
    column = _values.to_column(texts)
    ends = np.asarray(column.text_ends)
    lengths = ends[1:] - ends[:-1]
    padded = np.concatenate([np.zeros(_ROUGH_BYTES, np.uint8), column.values[ends[0] : ends[-1]]])
    # One from each byte on.
    words: np.ndarray = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)
    last_words = ends[1:] + (_ROUGH_BYTES - 8 - ends[0])
    hashes = lengths.astype(np.uint64) * _MIXER
    for back in range(0, min(lengths.max(initial=0), _ROUGH_BYTES), 8):
        own_bytes = _LAST_BYTES.take(lengths - back, mode="clip")
        mixed = (words[last_words - back] & own_bytes).byteswap() * _MIXER
        hashes += (mixed ^ (mixed >> np.uint64(32))) * (_MIXER + np.uint64(2 * back))
    return hashes


def with_part(hashes: np.ndarray, part_hashes: np.ndarray) -> np.ndarray:
    """Returns the hashes of keys that have one part more. A part may also be any integer."""
    return hashes * _MIXER + part_hashes.astype(np.uint64, copy=False)


def rows_of_keys(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Returns where each key is among the sorted `known` ones, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    rows = known.searchsorted(keys)
    return np.where(known.take(rows, mode="clip") == keys, rows, -1)


def starts_of_runs(values: np.ndarray) -> np.ndarray:
    """Tells for each value whether it differs from the one before."""
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def first_of_run(is_start: np.ndarray) -> np.ndarray:
    """Returns for each row the one at which its run starts."""
    return np.maximum.accumulate(np.where(is_start, np.arange(len(is_start)), 0))
