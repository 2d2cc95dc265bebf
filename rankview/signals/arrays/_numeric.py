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


def numeric_signals(plan: NumericPlan, moments: np.ndarray) -> _native.NumericSignals:
    """Returns what computes the plan's signals from `logarithms`. It is in `native/numeric.h`."""
    return _native_signals(moments, plan.compared, plan.marked)


def z_scores(moments: np.ndarray, number: int, values: np.ndarray) -> np.ndarray:
    """Returns the z-score that each value of one of the plan's numbers gets."""
    column = np.array(values, float).reshape(-1, 1)
    _native.take_logarithms(column)
    signals = _native_signals(moments[:, [number]], compared=0, marked=[])
    return signals.compute(column, np.array([0, len(column)], np.int64))[:, 0]


def scales_of(moments: np.ndarray) -> np.ndarray:
    """Returns what each number's centred logarithm is multiplied by."""
    means, variances, _ = moments.astype(float)
    varies = variances > CONSTANT_VARIANCE * np.square(means)
    scales = np.zeros(len(variances))
    scales[varies] = 1 / np.sqrt(variances[varies])
    return scales


def _native_signals(
    moments: np.ndarray, compared: int, marked: list[int]
) -> _native.NumericSignals:
    means, _, ever_missing = moments.astype(float)
    return _native.NumericSignals(
        means=means.tolist(),
        scales=scales_of(moments).tolist(),
        compared=compared,
        marked=marked,
        marks=[float(ever_missing[column] > 0) for column in marked],
        max_z_score=MAX_Z_SCORE,
        variance_floor=LIST_VARIANCE_FLOOR,
        rank_steps=RANK_STEPS,
        rank_scale=RANK_SCALE,
    )


def logarithms(plan: SignalPlan, batch: ListBatch) -> np.ndarray:
    """Returns `[documents, numbers]` signed logarithms, with NaN for a missing number."""

    def of_document(feature: Feature) -> np.ndarray:
        return _numbers(plan, feature, batch)

    def of_query(feature: Feature) -> np.ndarray:
        return _numbers(plan, feature, batch).repeat(batch.list_sizes, axis=0)

    numeric = plan.numeric
    blocks = [
        *map(of_document, numeric.measured),
        *(_similarity(of_query(query), of_document(vector)) for query, vector in numeric.pairs),
        *map(of_document, numeric.embeddings),
        *map(of_query, numeric.of_query),
    ]
    values = np.empty((len(blocks[0]), numeric.width))
    np.concatenate(blocks, axis=1, out=values)
    _native.take_logarithms(values)
    return values


def _numbers(plan: SignalPlan, feature: Feature, batch: ListBatch) -> np.ndarray:
    """Returns `[rows, length]`, or the mean, highest and count if the feature has no length."""
    if feature.name in plan.stacks:
        members = [batch.columns[name].values for name in plan.stacks[feature.name].members]
        if len({member.dtype for member in members}) > 1:  # An integer has come with a fraction.
            members = [_as_floats(member) for member in members]
        return _as_floats(np.concatenate(members).reshape(len(members), len(members[0])).T)
    column = batch.columns[feature.name]
    values = _as_floats(column.values)
    if feature.length:
        return values.reshape(-1, feature.length)
    return _summaries(values, column.splits())


def _as_floats(stored: np.ndarray) -> np.ndarray:
    if stored.dtype == np.int64:
        return np.where(stored == MISSING_INTEGER, np.nan, stored)
    return stored


def _summaries(values: np.ndarray, splits: np.ndarray) -> np.ndarray:
    counts = np.diff(splits)
    rows = np.repeat(np.arange(len(counts)), counts)
    with np.errstate(invalid="ignore"):
        mean = np.bincount(rows, values, len(counts)) / counts  # NaN for an empty row.
        # The extra value gives the last split something to point to.
        highest = np.maximum.reduceat(np.append(values, 0.0), splits)[:-1]
    highest[np.isnan(mean)] = np.nan
    return np.column_stack([mean, highest, counts])


def _similarity(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Returns the dot product and the cosine of each pair of rows."""
    wanted = wanted.astype(float)
    offered = offered.astype(float)
    with np.errstate(all="ignore"):  # What has no value becomes NaN or infinite, and so missing.
        dot = (wanted * offered).sum(axis=1)
        cosine = dot / np.linalg.norm(wanted, axis=1) / np.linalg.norm(offered, axis=1)
    return np.column_stack([dot, cosine])
