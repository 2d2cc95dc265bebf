"""Clicks and views of each document at each position, in memory that does not grow with the log."""

import hashlib
from typing import NamedTuple

import numpy as np

from rankview._threads import ordered_map
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    BatchDecoder,
    ListBatch,
    positions_of,
    row_keys,
    select_records,
    sized_batches,
)

MAX_POSITION = 10_000
_MAX_CELLS = 2**20
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Cells(NamedTuple):
    """One row for each document of a search and each position that it was shown at."""

    documents: np.ndarray  # A hash.
    positions: np.ndarray
    views: np.ndarray
    clicks: np.ndarray


def count_clicks(files: list[str], config: FeatureConfig) -> tuple[Cells, np.ndarray]:
    """The cells of a sample of the documents, and `[2, positions]` views and clicks of all."""
    decoder = BatchDecoder(config)
    parts, limit = [Cells(np.zeros(0, np.uint64), *np.zeros((3, 0), np.int64))], 2**64 - 1
    totals = np.zeros((2, MAX_POSITION + 1))
    batches = sized_batches(select_records(files, config))
    for cells in ordered_map(lambda records: _cells(decoder.decode(records)), batches):
        totals += [np.bincount(cells.positions, one, MAX_POSITION + 1) for one in cells[2:]]
        parts.append(_below(cells, limit))
        if sum(len(part.views) for part in parts) > 2 * _MAX_CELLS:
            parts = [_merged(parts)]
            while (
                len(parts[0].views) > _MAX_CELLS
            ):  # Half of the documents go, with all their cells.
                parts = [_below(parts[0], limit := limit // 2)]
    return _merged(parts), totals


def _below(cells: Cells, limit: int) -> Cells:
    is_kept = cells.documents <= np.uint64(limit)
    return Cells(*(column[is_kept] for column in cells))


def _merged(parts: list[Cells]) -> Cells:
    documents, positions, views, clicks = map(np.concatenate, zip(*parts))
    keys = documents + positions.astype(np.uint64)  # The hashes are far apart.
    _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
    return Cells(
        documents[firsts], positions[firsts], *(np.bincount(cells, one) for one in (views, clicks))
    )


def _cells(batch: ListBatch) -> Cells:
    positions = np.asarray(positions_of(batch))
    is_seen = ~np.isnan(positions) & (batch.labels >= 0)
    if (deepest := positions[is_seen].max(initial=0)) > MAX_POSITION:
        raise DataError(
            f"The position {deepest:,.0f} is over the limit of {MAX_POSITION:,}. Check that "
            "--position names the rank on the page."
        )
    columns = _identities(batch), positions, np.ones(len(positions)), batch.labels > 0
    documents, *numbers = (column[is_seen] for column in columns)
    return Cells(documents, *(column.astype(np.int64) for column in numbers))


def _identities(batch: ListBatch) -> np.ndarray:
    """A hash for each document, which is the same in each impression of its search.

    Without an id for the search or the document, equal features must stand for one.
    """
    config, group = batch.config, batch.config.with_role("group")
    inputs = config.inputs()
    search = [group] if group else [f for f in inputs.context if f.role == "text"]
    own = [config.document_id] if config.document_id else []
    if not (search and own):
        search, own = search or [*inputs.context], [*own, *inputs.examples]
    return _hashes(batch, search, len(batch)).repeat(batch.list_sizes) * _MIXER + _hashes(
        batch, own, len(batch.labels)
    )


def _hashes(batch: ListBatch, features: list[Feature], rows: int) -> np.ndarray:
    dense = [f for f in features if f.length and f.dtype != "string"]
    matrix = np.concatenate([np.zeros((rows, 1)), *(batch.dense(f.name) for f in dense)], axis=1)
    texts = row_keys(batch, [f for f in features if f not in dense]) or [b""] * rows
    digests = (
        hashlib.blake2b(row.tobytes() + text, digest_size=8).digest()
        for row, text in zip(matrix, texts)
    )
    return np.frombuffer(b"".join(digests), np.uint64)
