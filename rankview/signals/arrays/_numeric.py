"""The numeric signals, as `signals._numeric` defines them."""

import numpy as np

from rankview.features import MISSING_INTEGER, Feature
from rankview.records import ListBatch
from rankview.signals import _native
from rankview.signals._numeric import (
    CONSTANT_VARIANCE,
    LIST_VARIANCE_FLOOR,
    MAX_Z_SCORE,
    RANK_SCALE,
    RANK_STEPS,
    NumericPlan,
)
from rankview.signals._plan import SignalPlan


class NumericSignals:
    def __init__(self, plan: NumericPlan, moments: np.ndarray) -> None:
        self._compared = plan.compared
        self._marked = np.array(plan.marked, np.intp)
        self._mean, variance, ever_missing = moments.astype(float)
        varies = variance > CONSTANT_VARIANCE * np.square(self._mean)
        self._scale = np.zeros(len(variance))
        self._scale[varies] = 1 / np.sqrt(variance[varies])
        self._was_missing = ever_missing[self._marked] > 0

    def __call__(self, logarithms: np.ndarray, splits: np.ndarray) -> list[np.ndarray]:
        """Returns `[documents, n]` blocks, in the order of the plan's signals."""
        is_missing = np.isnan(logarithms)
        z_scores = ((logarithms - self._mean) * self._scale).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        z_scores[is_missing] = 0
        compared = z_scores[:, : self._compared]
        return [
            z_scores,
            _native.list_z_scores(compared, splits, LIST_VARIANCE_FLOOR),
            _native.list_ranks(compared, splits, RANK_STEPS, RANK_SCALE),
            is_missing.take(self._marked, axis=1) & self._was_missing,
        ]


def logarithms(plan: SignalPlan, batch: ListBatch) -> np.ndarray:
    """Returns `[documents, numbers]` signed logarithms, with NaN for a missing number."""

    def of_document(feature: Feature) -> np.ndarray:
        return _numbers(plan, feature, batch)

    def of_query(feature: Feature) -> np.ndarray:
        return _numbers(plan, feature, batch).repeat(batch.list_sizes, axis=0)

    numeric = plan.numeric
    with np.errstate(all="ignore"):  # What has no value becomes NaN or infinite, and so missing.
        blocks = [
            *(of_document(feature) for feature in numeric.measured),
            *(_similarity(of_query(query), of_document(vector)) for query, vector in numeric.pairs),
            *(of_document(feature) for feature in numeric.embeddings),
            *(of_query(feature) for feature in numeric.of_query),
        ]
        values = np.concatenate(blocks, axis=1)
        values[np.isinf(values)] = np.nan
        return np.copysign(np.log1p(np.abs(values)), values)


def _numbers(plan: SignalPlan, feature: Feature, batch: ListBatch) -> np.ndarray:
    """Returns `[rows, length]`, or the mean, highest and count if the feature has no length."""
    if feature.name in plan.stacks:
        members = [batch.columns[name].values for name in plan.stacks[feature.name].members]
        return _as_floats(np.array(members).T)
    column = batch.columns[feature.name]
    values = _as_floats(column.values)
    if feature.length:
        return values.reshape(-1, feature.length)
    return _summaries(values, column.splits())


def _as_floats(stored: np.ndarray) -> np.ndarray:
    values = stored.astype(float, order="C")
    if stored.dtype == np.int64:
        values[stored == MISSING_INTEGER] = np.nan
    return values


def _summaries(values: np.ndarray, splits: np.ndarray) -> np.ndarray:
    counts = np.diff(splits)
    rows = np.repeat(np.arange(len(counts)), counts)
    mean = np.bincount(rows, values, len(counts)) / counts  # NaN for an empty row.
    # The extra value gives the last split something to point to.
    highest = np.maximum.reduceat(np.append(values, 0), splits)[:-1]
    highest[np.isnan(mean)] = np.nan
    return np.column_stack([mean, highest, counts])


def _similarity(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Returns the dot product and the cosine of each pair of rows."""
    dot = (wanted * offered).sum(axis=1)
    cosine = dot / np.linalg.norm(wanted, axis=1) / np.linalg.norm(offered, axis=1)
    return np.column_stack([dot, cosine])
