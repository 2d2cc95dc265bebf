"""Clicks and views of each document at each position, in memory that does not grow with the log."""

import functools
import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rankview import cluster
from rankview.console import named
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig, search_features
from rankview.records import (
    BatchDecoder,
    ListBatch,
    Lists,
    SelectedRecord,
    positions_of,
    row_keys,
    sized_batches,
)
from rankview.threads import ordered_map

MAX_POSITION = 10_000
_MAX_CELLS = 2**20
_NO_LIMIT = 2**64 - 1
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # An odd number, so multiplying by it loses nothing.


class ViewCells(NamedTuple):
    """One row for each document of a search and each position that it was shown at."""

    documents: np.ndarray  # A hash.
    positions: np.ndarray
    views: np.ndarray
    clicks: np.ndarray

    def rows(self, is_kept: np.ndarray) -> "ViewCells":
        return ViewCells(*(column[is_kept] for column in self))


class ClickCounts(NamedTuple):
    sample: ViewCells  # Of some documents, each with all its cells.
    views: np.ndarray  # By position, over all documents, as are the clicks.
    clicks: np.ndarray
    limit: int = _NO_LIMIT  # Of the sample's hashes.


def count_clicks(lists: Lists, config: FeatureConfig) -> ClickCounts:
    work = functools.partial(_count_shard, config)
    return _merged(cluster.map_shards(work, lists.shards(), "Counting clicks"))


def _count_shard(config: FeatureConfig, lists: Lists) -> ClickCounts:
    decoder = BatchDecoder(config)

    def count(records: list[SelectedRecord]) -> ClickCounts:
        cells = _cells_of(decoder.decode(records))
        views = np.bincount(cells.positions, cells.views, MAX_POSITION + 1)
        return ClickCounts(cells, views, np.bincount(cells.positions, cells.clicks, len(views)))

    return _merged(ordered_map(count, sized_batches(lists.to_decode())))


def _merged(parts: Iterable[ClickCounts]) -> ClickCounts:
    sample = _CellSample()
    views = np.zeros(MAX_POSITION + 1)
    clicks = np.zeros(MAX_POSITION + 1)
    for part in parts:
        views += part.views
        clicks += part.clicks
        sample.add(part.sample, part.limit)
    return ClickCounts(sample.merged(), views, clicks, sample.limit)


class _CellSample:
    """Keeps the documents whose hash is under a limit, which halves whenever there are too many."""

    def __init__(self) -> None:
        self.limit = _NO_LIMIT
        self._parts = [ViewCells(np.zeros(0, np.uint64), *np.zeros((3, 0), np.int64))]

    def add(self, cells: ViewCells, limit: int) -> None:
        if limit < self.limit:
            self.limit = limit
            self._parts = [self._under_limit(part) for part in self._parts]
        self._parts.append(self._under_limit(cells))
        if sum(len(part.views) for part in self._parts) <= 2 * _MAX_CELLS:
            return
        kept = self.merged()
        while len(kept.views) > _MAX_CELLS:
            self.limit //= 2
            kept = self._under_limit(kept)
        self._parts = [kept]

    def merged(self) -> ViewCells:
        """Returns one row for each document and position."""
        cells = ViewCells(*(np.concatenate(columns) for columns in zip(*self._parts)))
        keys = cells.documents + cells.positions.astype(np.uint64)  # The hashes are far apart.
        _, firsts, merged_row = np.unique(keys, return_index=True, return_inverse=True)
        return ViewCells(
            cells.documents[firsts],
            cells.positions[firsts],
            np.bincount(merged_row, cells.views),
            np.bincount(merged_row, cells.clicks),
        )

    def _under_limit(self, cells: ViewCells) -> ViewCells:
        return cells.rows(cells.documents <= np.uint64(self.limit))


def _cells_of(batch: ListBatch) -> ViewCells:
    """Returns a row for each labelled document that was shown."""
    positions = np.asarray(positions_of(batch))
    is_seen = ~np.isnan(positions) & (batch.labels >= 0)
    deepest = positions[is_seen].max(initial=0)
    if deepest > MAX_POSITION:
        raise DataError(
            f"The position {deepest:,.0f} is over the limit of {MAX_POSITION:,}. Check that "
            f"{named('position')} names the rank on the page."
        )
    return ViewCells(
        documents=_document_hashes(batch)[is_seen],
        positions=positions[is_seen].astype(np.int64),
        views=np.ones(is_seen.sum(), np.int64),
        clicks=(batch.labels[is_seen] > 0).astype(np.int64),
    )


def _document_hashes(batch: ListBatch) -> np.ndarray:
    """Returns a hash for each document, which is the same in each impression of its search.

    Impressions of different lengths are kept apart. In a longer list a document is lower down, and
    it also shares the user's one click with more rivals.
    """
    inputs = batch.config.inputs()
    document_id = batch.config.document_id
    of_search = search_features(batch.config)
    of_document = [document_id] if document_id else []
    if not (of_search and of_document):
        # Without an id for the search or the document, equal features must stand for one.
        of_search = of_search or list(inputs.context)
        of_document += inputs.examples
    searches = _row_hashes(batch, of_search, len(batch)) + batch.list_sizes.astype(np.uint64)
    searches = searches.repeat(batch.list_sizes)
    return searches * _MIXER + _row_hashes(batch, of_document, len(batch.labels))


def _row_hashes(batch: ListBatch, features: list[Feature], rows: int) -> np.ndarray:
    dense = [feature for feature in features if feature.length and feature.dtype != "string"]
    blocks = [batch.dense(feature.name) for feature in dense]
    matrix = np.concatenate([np.zeros((rows, 1)), *blocks], axis=1)
    others = [feature for feature in features if feature not in dense]
    texts = row_keys(batch, others) if others else [b""] * rows
    digests = [
        hashlib.blake2b(row.tobytes() + text, digest_size=8).digest()
        for row, text in zip(matrix, texts)
    ]
    return np.frombuffer(b"".join(digests), np.uint64)
