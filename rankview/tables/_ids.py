"""Ids in one spelling, so that 7 in one file meets "7" or "7.0" in another."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import KEY_RESPELLING
from rankview.tables import _values

_NO_ID = pa.scalar(b"", pa.large_binary())
_SPACE = ord(" ")
_POINT = ord(".")


def optional_ids(cells: pa.Array) -> pa.Array:
    """Returns ids of any type as trimmed bytes, which are empty for none. Raises BadCell."""
    cells = _values.plain(cells)
    if pa.types.is_nested(cells.type):
        raise _values.BadCell(0, "a key must be one value. Choose another column.")
    if cells.type in (pa.string(), pa.large_string()):
        cells = pc.utf8_trim_whitespace(cells)
    return without_decimal_points(as_keys(_values.to_text(cells).fill_null(_NO_ID)))


def as_keys(texts: pa.Array) -> pa.Array:
    """Returns bytes in the one spelling that a key has in joins, histories and equalities."""
    column = _values.to_column(texts)
    ends = np.asarray(column.text_ends)
    letters = column.values[ends[0] : ends[-1]]
    # Each of Arrow's patterns would cost a request a tenth of a millisecond.
    if letters.min(initial=_POINT + 1) > _POINT:
        return texts
    is_filled = ends[1:] > ends[:-1]
    edges = np.concatenate([ends[:-1][is_filled], ends[1:][is_filled] - 1])
    if column.values[edges].min() <= _SPACE:
        texts = pc.replace_substring_regex(texts, r"^\s+|\s+$", "")
    if b".0" in letters.tobytes():
        texts = pc.replace_substring_regex(texts, *KEY_RESPELLING)
    return texts


def are_given(ids: pa.Array) -> np.ndarray:
    return pc.binary_length(ids).to_numpy() > 0


def without_decimal_points(ids: pa.Array) -> pa.Array:
    """Returns `7.0` as `7`, also as a part of a combined id."""
    if _POINT not in _values.letters_of(ids) or not pc.any(pc.match_substring(ids, ".0")).as_py():
        return ids
    for _ in range(2):  # Two parts in a row share the bar between them.
        ids = pc.replace_substring_regex(ids, r"(^|\|)(-?\d+)\.0($|\|)", r"\1\2\3")
    return ids


def are_in_row(
    values: pa.Array, rows: np.ndarray, others: pa.Array, other_rows: np.ndarray
) -> np.ndarray:
    """Tells for each value whether it is among the others that have the same row number."""
    encoded = others.dictionary_encode()
    codes = pc.index_in(values, encoded.dictionary).fill_null(-1).to_numpy()
    width = len(encoded.dictionary) + 1  # With room for the -1.
    pairs = pa.array(rows * width + codes)
    return _values.mask(pc.is_in(pairs, pa.array(other_rows * width + encoded.indices.to_numpy())))
