"""Typed lists, as history and the other computed features read them.

A table leaves a missing value out, and a record or a request fills in its default. Both are read
alike here, so that a key means the same in training and in service.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import MISSING_INTEGER, FeatureConfig
from rankview.records import Column, earliest, splits_of
from rankview.tables import _values
from rankview.tables._hashes import hashes_of, starts_of_runs, with_part
from rankview.tables._ids import as_keys

MAX_TAGS = 32  # Of one row, in a key.


class Keys(NamedTuple):
    """A feature's values, and the list or the document that each is of."""

    texts: pa.Array
    rows: np.ndarray


class Entries(NamedTuple):
    """An entry for each key of each document, in the order of the documents.

    Attributes:
      parts: For each part of the key, the entries' places in that part's `texts`.
    """

    documents: np.ndarray
    hashes: np.ndarray
    parts: list[np.ndarray]
    texts: list[pa.Array]


class ShownLists:
    """Some lists. A feature that the columns lack is missing throughout."""

    def __init__(
        self, config: FeatureConfig, columns: Mapping[str, Column], document_splits: np.ndarray
    ) -> None:
        self.config = config
        self.columns = columns
        self.splits = document_splits
        self.count = len(document_splits) - 1
        self.list_of_document = np.repeat(np.arange(self.count), np.diff(document_splits))
        self._keys: dict[tuple[str, bool], Keys] = {}
        self._hashes: dict[tuple[str, bool], np.ndarray] = {}
        self._of_query = {feature.name for feature in config.context}
        self._features = {feature.name: feature for feature in (*config.examples, *config.context)}

    def __sizeof__(self) -> int:
        """Dask goes by this when it moves data to the disk."""
        return sum(column.values.nbytes for column in self.columns.values())

    def is_of_query(self, name: str) -> bool:
        return name in self._of_query

    def _default_of(self, name: str) -> object:
        return self._features[name].default_value if name in self._features else None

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
        return self.times_of_lists[self.list_of_document]

    @functools.cached_property
    def times_of_lists(self) -> np.ndarray:
        time = self.config.with_role("time")
        if time is None:
            return np.full(self.count, np.nan)
        return earliest(self.numbers(time.name), self.splits)

    def texts(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """Returns a feature's values as bytes, and the list or the document that each is of."""
        column = self.columns.get(name)
        splits = np.zeros(1, np.int64) if column is None else column.splits()
        if column is None or not splits[-1]:
            return pa.array([], pa.large_binary()), np.zeros(0, np.int64)
        rows = np.arange(self._row_count(name)).repeat(splits[1:] - splits[:-1])
        values = column.flat_arrow()
        if column.text_ends is not None:
            are_gaps = column.text_ends[1:] == column.text_ends[:-1]
            if default := self._default_of(name):
                are_gaps |= _values.mask(pc.equal(values, pa.scalar(default, values.type)))
        else:
            are_gaps = self._are_gaps(name, column.values)
        if are_gaps.any():
            values = values.filter(pa.array(~are_gaps))
            rows = rows[~are_gaps]
        return values if column.dtype == "string" else _values.to_text(values), rows

    def keys(self, name: str, each_tag: bool = True) -> Keys:
        """Returns a feature's values as keys. Without `each_tag`, a row's values are one key."""
        if (name, each_tag) not in self._keys:
            texts, rows = self.texts(name)
            if not each_tag and (rows[1:] == rows[:-1]).any():
                counts = np.bincount(rows)
                space = pa.scalar(b" ", pa.large_binary())
                texts = pc.binary_join(_values.relist(counts[counts > 0], texts), space)
                rows = np.flatnonzero(counts)
            self._keys[name, each_tag] = Keys(as_keys(texts), rows)
        return self._keys[name, each_tag]

    def _hashes_of(self, name: str, each_tag: bool) -> np.ndarray:
        if (name, each_tag) not in self._hashes:
            self._hashes[name, each_tag] = hashes_of(self.keys(name, each_tag).texts)
        return self._hashes[name, each_tag]

    def _has_one_a_row(self, name: str, rows: np.ndarray) -> bool:
        """That is the usual case, and a quicker one."""
        return len(rows) == self._row_count(name) and not (rows[1:] == rows[:-1]).any()

    def single_hashes(self, name: str) -> np.ndarray:
        """Returns the hash of each list's or each document's first value, or 0 if it has none."""
        rows = self.keys(name).rows
        if self._has_one_a_row(name, rows):
            return self._hashes_of(name, each_tag=True)
        is_first = starts_of_runs(rows)
        hashes = np.zeros(self._row_count(name), np.uint64)
        hashes[rows[is_first]] = self._hashes_of(name, each_tag=True)[is_first]
        return hashes

    def entries(self, names: Sequence[str], each_tag: bool = True) -> Entries:
        """Returns each key that a document has. With a part missing, it has none."""
        documents = np.arange(len(self.list_of_document))
        hashes = np.zeros(len(documents), np.uint64)
        parts: list[np.ndarray] = []
        texts = []
        for name in names:
            has_tags = each_tag and not self._is_text(name)
            keys = self.keys(name, has_tags)
            part_hashes = self._hashes_of(name, has_tags)
            rows = self.list_of_document[documents] if self.is_of_query(name) else documents
            texts.append(keys.texts)
            if self._has_one_a_row(name, keys.rows):
                hashes = with_part(hashes, part_hashes[rows])
                parts.append(rows)
                continue
            kept = _distinct_in_rows(part_hashes, keys.rows)
            earlier, places = pairs_by_row(rows, keys.rows[kept], self._row_count(name))
            documents = documents[earlier]
            hashes = with_part(hashes[earlier], part_hashes[kept[places]])
            parts = [*(part[earlier] for part in parts), kept[places]]
        return Entries(documents, hashes, parts, texts)

    def _is_text(self, name: str) -> bool:
        """The words of a query are one key, even where they are stored one by one."""
        return name in self._features and self._features[name].role in ("text", "group")


def pairs_by_row(
    rows: np.ndarray, other_rows: np.ndarray, row_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the two indices of each pair with the same row. The `other_rows` are in order."""
    counts = np.bincount(other_rows, minlength=row_count)
    firsts = splits_of(counts)[:-1][rows]
    counts = counts[rows]
    own = np.arange(len(rows)).repeat(counts)
    return own, np.arange(len(own)) + (firsts - splits_of(counts)[:-1])[own]


def _distinct_in_rows(hashes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns the places of each row's first few different values."""
    if (rows[1:] != rows[:-1]).all():
        return np.arange(len(rows))
    _, kept = np.unique(with_part(hashes, rows), return_index=True)
    kept.sort()
    place_in_row = np.arange(len(kept)) - rows[kept].searchsorted(rows[kept])
    return kept[place_in_row < MAX_TAGS]
