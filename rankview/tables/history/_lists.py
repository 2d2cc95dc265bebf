"""Typed lists, as history and the other computed features read them.

A table leaves a missing value out, and a record or a request fills in its default. Both are read
alike here, so that a key means the same in training and in service.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import MISSING_INTEGER, FeatureConfig
from rankview.records import Column, earliest
from rankview.tables import _values
from rankview.tables._buckets import hashes_of

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # An odd number, so multiplying by it loses nothing.


class Lists:
    """Some lists. A feature that the columns lack is missing throughout."""

    def __init__(
        self, config: FeatureConfig, columns: Mapping[str, Column], document_splits: np.ndarray
    ) -> None:
        self.config = config
        self.columns = columns
        self.splits = document_splits
        self.count = len(document_splits) - 1
        self.list_of_document = np.repeat(np.arange(self.count), np.diff(document_splits))
        self._keys: dict[str, tuple[pa.Array, np.ndarray, np.ndarray]] = {}

    def is_of_query(self, name: str) -> bool:
        return any(feature.name == name for feature in self.config.context)

    def _default_of(self, name: str) -> object:
        features = (*self.config.context, *self.config.examples)
        return next((feature.default_value for feature in features if feature.name == name), None)

    def _row_count(self, name: str) -> int:
        return self.count if self.is_of_query(name) else len(self.list_of_document)

    def _for_documents(self, name: str, by_row: np.ndarray) -> np.ndarray:
        return by_row[self.list_of_document] if self.is_of_query(name) else by_row

    def numbers(self, name: str) -> np.ndarray:
        """Returns each document's first value of a feature as float64, with NaN for none."""
        numbers = np.full(self._row_count(name), np.nan)
        if column := self.columns.get(name):
            splits = column.splits()
            has_value = np.diff(splits) > 0
            values = column.values[splits[:-1][has_value]]
            numbers[has_value] = np.where(self._are_gaps(name, values), np.nan, values)
        return self._for_documents(name, numbers)

    def _are_gaps(self, name: str, numbers: np.ndarray) -> np.ndarray:
        are_gaps = numbers == MISSING_INTEGER if numbers.dtype == np.int64 else np.isnan(numbers)
        default = self._default_of(name)
        return are_gaps if default is None else are_gaps | (numbers == default)

    @functools.cached_property
    def times(self) -> np.ndarray:
        """For each document, the earliest time in its list, or NaN."""
        time = self.config.with_role("time")
        if time is None:
            return np.full(len(self.list_of_document), np.nan)
        return earliest(self.numbers(time.name), self.splits)[self.list_of_document]

    def texts(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """Returns a feature's values as bytes, and the list or the document that each is of."""
        column = self.columns.get(name)
        if column is None or not column.splits()[-1]:
            return pa.array([], pa.large_binary()), np.zeros(0, np.int64)
        rows = np.repeat(np.arange(self._row_count(name)), np.diff(column.splits()))
        values = column.flat_arrow()
        if column.dtype == "string":
            are_gaps = np.diff(column.text_ends) == 0  # type: ignore[arg-type]
            if default := self._default_of(name):
                are_gaps |= _values.mask(pc.equal(values, pa.scalar(default, values.type)))
        else:
            are_gaps = self._are_gaps(name, column.values)
        if are_gaps.any():
            values = values.filter(pa.array(~are_gaps))
            rows = rows[~are_gaps]
        return _values.to_text(values), rows

    def _key(self, name: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Returns one text for each row of a feature, its hash, and whether it has a value."""
        if name not in self._keys:
            texts, rows = self.texts(name)
            counts = np.bincount(rows, minlength=self._row_count(name))
            if (counts != 1).any():
                space = pa.scalar(b" ", pa.large_binary())
                texts = pc.binary_join(_values.relist(counts, texts), space)
            self._keys[name] = (texts, hashes_of(texts), counts > 0)
        return self._keys[name]

    def key_hashes(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns a hash of each document's key, and whether it has all parts of that."""
        combined = np.zeros(len(self.list_of_document), np.uint64)
        is_whole = np.ones(len(combined), bool)
        for name in names:
            _, hashes, is_given = self._key(name)
            combined = combined * _MIXER + self._for_documents(name, hashes)
            is_whole &= self._for_documents(name, is_given)
        return combined, is_whole

    def key_texts(self, name: str, documents: np.ndarray) -> pa.Array:
        """Returns one part of the key of these documents."""
        texts, _, _ = self._key(name)
        return texts.take(self.list_of_document[documents] if self.is_of_query(name) else documents)
