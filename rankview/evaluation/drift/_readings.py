"""Each input of a batch as one number, or as some categories, for each row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankview.features import MISSING_INTEGER
from rankview.records import Column, ListBatch, list_numbers, list_sums
from rankview.signals import as_plain_number, distinct_categories


class Numbers(NamedTuple):
    name: str
    in_context: bool
    measure: str  # As in `NumberProfile`.
    values: np.ndarray  # One for each row, with NaN where it is missing.


class Categories(NamedTuple):
    name: str
    in_context: bool
    names: list[bytes]
    values: np.ndarray  # Places in `names`. Empty values are left out.
    counts: np.ndarray  # How many of them each row has.


def readings_of(batch: ListBatch) -> Iterator[Numbers | Categories]:
    """Yields a reading for each input, or for each column that is packed into it."""
    label = batch.config.label.name if batch.config.label else None
    for feature, in_context in batch.config.placed():
        if not feature.is_input or feature.name == label:
            continue
        column = batch.columns[feature.name]
        if feature.role == "categorical":
            yield Categories(feature.name, in_context, *_categories(column))
        elif feature.role == "text":
            yield Numbers(feature.name, in_context, "length", _lengths(column))
        elif feature.columns or feature.length == 1:
            names = feature.columns or [feature.name]
            matrix = _floats(column).reshape(-1, len(names))
            for name, values in zip(names, matrix.T):
                yield Numbers(name, in_context, "value", values)
        else:
            yield Numbers(feature.name, in_context, "norm", _norms(column))


def missing_counts(batch: ListBatch) -> dict[str, int]:
    """Returns how many rows lack each input."""
    counts = {}
    for reading in readings_of(batch):
        if isinstance(reading, Numbers):
            is_missing = np.isnan(reading.values)
        else:
            is_missing = reading.counts == 0
        counts[reading.name] = int(np.count_nonzero(is_missing))
    return counts


def _floats(column: Column) -> np.ndarray:
    is_missing = ~np.isfinite(column.values)
    if column.values.dtype == np.int64:
        is_missing = column.values == MISSING_INTEGER
    return np.where(is_missing, np.nan, column.values)


def _lengths(column: Column) -> np.ndarray:
    """Returns the bytes of each text, or its number of token ids. An empty one is missing."""
    ends = column.splits()
    if column.text_ends is not None:
        ends = column.text_ends[ends]
    lengths = np.diff(ends)
    return np.where(lengths > 0, lengths, np.nan)


def _norms(column: Column) -> np.ndarray:
    lengths = np.diff(column.splits())
    norms = np.sqrt(list_sums(np.square(_floats(column), dtype=float), lengths))
    return np.where(lengths > 0, norms, np.nan)


def _categories(column: Column) -> tuple[list[bytes], np.ndarray, np.ndarray]:
    spellings, places = distinct_categories(column)
    missing = (b"", b"%d" % MISSING_INTEGER)
    is_present = np.array([spelling not in missing for spelling in spellings], bool)[places]
    lengths = np.diff(column.splits())
    counts = np.bincount(list_numbers(lengths)[is_present], minlength=len(lengths))
    return [as_plain_number(spelling) for spelling in spellings], places[is_present], counts
