"""What a batch of a click log says beside its features."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from rankview.features import MISSING_INTEGER, Feature
from rankview.records._batch import ListBatch


def numbers_of(batch: ListBatch, feature: Feature) -> np.ndarray:
    """The first value of each row as float64, with NaN where there is none."""
    values, splits = batch.values(feature.name), batch.row_splits(feature.name)
    numbers = np.append(np.where(values == MISSING_INTEGER, math.nan, values), math.nan).astype(
        float
    )
    return numbers[np.where(np.diff(splits) > 0, splits[:-1], -1)]


def positions_of(batch: ListBatch) -> np.ndarray | None:
    """`[documents]`, with NaN for one that was not shown, which logs also write as -1."""
    if not (feature := batch.config.with_role("position")):
        return None
    positions = numbers_of(batch, feature)
    return np.where(np.isfinite(positions) & (positions >= 0), np.floor(positions), math.nan)


def times_of(batch: ListBatch) -> np.ndarray | None:
    """`[lists]`. If the documents have times, the earliest."""
    if not (feature := batch.config.with_role("time")):
        return None
    times = numbers_of(batch, feature)
    return times if feature in batch.config.context else earliest(times, batch.document_splits)


def earliest(times: np.ndarray, splits: np.ndarray) -> np.ndarray:
    least = np.fmin.reduceat(np.append(times, math.nan), splits)[:-1]
    return np.where(np.diff(splits) > 0, least, math.nan)


def row_keys(batch: ListBatch, features: Sequence[Feature]) -> list[bytes]:
    """For each row, its values of these features as text. Empty if it has none."""
    columns = []
    for feature in features:
        values = batch.values(feature.name).tolist()
        texts = values if feature.dtype == "string" else [str(v).encode() for v in values]
        columns.append(
            [texts[a:b] for a, b in itertools.pairwise(batch.row_splits(feature.name).tolist())]
        )
    return [b" ".join(itertools.chain(*cells)) for cells in zip(*columns)]
