"""What a batch of a click log says beside its features."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from rankview.features import KEY_RESPELLING, MISSING_INTEGER, Feature, search_features
from rankview.records._batch import ListBatch

_DECIMAL_ID = re.compile(KEY_RESPELLING[0].encode())
_WHOLE_ID = KEY_RESPELLING[1].encode()


def numbers_of(batch: ListBatch, feature: Feature) -> np.ndarray:
    """Returns the first value of each row as float64, with NaN where there is none."""
    values = batch.values(feature.name)
    splits = batch.row_splits(feature.name)
    numbers = np.where(values == MISSING_INTEGER, math.nan, values)
    # An empty row takes the NaN that is added at the end.
    numbers = np.append(numbers, math.nan).astype(float)
    first_of_row = np.where(np.diff(splits) > 0, splits[:-1], -1)
    return numbers[first_of_row]


def positions_of(batch: ListBatch) -> np.ndarray | None:
    """Returns where each document was shown, or None if the config has no position.

    A document that was not shown, which logs also write as -1, gets NaN.
    """
    feature = batch.config.with_role("position")
    if feature is None:
        return None
    positions = numbers_of(batch, feature)
    was_shown = np.isfinite(positions) & (positions >= 0)
    return np.where(was_shown, np.floor(positions), math.nan)


def times_of(batch: ListBatch) -> np.ndarray | None:
    """Returns the time of each list, or None if the config has no time.

    If the documents have times, that of a list is their earliest.
    """
    feature = batch.config.with_role("time")
    if feature is None:
        return None
    times = numbers_of(batch, feature)
    if feature in batch.config.context:
        return times
    return earliest(times, batch.document_splits)


def earliest(times: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Returns the earliest time of each list, or NaN for a list without any."""
    padded = np.append(times, math.nan)  # So that the last split is an index too.
    least = np.fmin.reduceat(padded, splits)[:-1]
    return np.where(np.diff(splits) > 0, least, math.nan)


def search_keys(batch: ListBatch) -> list[bytes]:
    """Returns what each list shares with the others of its search, which is empty if nothing."""
    features = search_features(batch.config)
    if not features:
        return [b""] * len(batch)
    keys = row_keys(batch, features)
    if batch.config.with_role("group"):
        return [_DECIMAL_ID.sub(_WHOLE_ID, key.strip()) for key in keys]
    # People type one query in several ways.
    return [" ".join(key.decode(errors="replace").lower().split()).encode() for key in keys]


def row_keys(batch: ListBatch, features: Sequence[Feature]) -> list[bytes]:
    """Returns each row's values of these features as one text, which is empty if it has none."""
    columns = [_texts_by_row(batch, feature) for feature in features]
    return [b" ".join(itertools.chain(*cells)) for cells in zip(*columns)]


def _texts_by_row(batch: ListBatch, feature: Feature) -> list[list[bytes]]:
    texts = batch.values(feature.name).tolist()
    if feature.dtype != "string":
        texts = [str(number).encode() for number in texts]
    splits = batch.row_splits(feature.name).tolist()
    return [texts[start:end] for start, end in itertools.pairwise(splits)]
