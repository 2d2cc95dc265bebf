"""Finds, in a sample of the lists, the features that seem to know the label."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few
from rankview.features import MISSING_INTEGER, Feature, FeatureConfig
from rankview.records._batch import ListBatch
from rankview.records._log_values import numbers_of, row_keys
from rankview.records._within_lists import centred_ranks, list_sums, sizes_among
from rankview.records.checks._counts import FeatureKey, FeatureScan, FileScan
from rankview.records.io._decoder import BatchDecoder
from rankview.records.io._kinds import read_as_elwc
from rankview.records.io._selecting import sized_batches

_SAMPLE_BYTES = 2**21
_LARGER_SAMPLE_BYTES = 2**25  # For a few columns that are seldom set.

_NOT_SET = (-np.inf, -1, 0)
_LEAST_CASES = 20
_SHARE_OF_RELEVANT = 0.98
_BY_CHANCE = 1e-6

_LEAST_LISTS = 100
_LEAST_ACCURACY = 0.85  # The share of pairs of a clicked and an unclicked document in order.
_ERROR_RATIO = 0.5  # "Far ahead" is with at most this share of the next best's wrong pairs.
_MAX_LEADERS = 3  # Such as today's clicks, and the rates that are made of them.


class Leak(NamedTuple):
    feature: str  # The one that holds the column.
    message: str
    remedy: str


class _Sample(NamedTuple):
    """The labelled documents of the first lists."""

    sizes: np.ndarray
    is_relevant: np.ndarray
    columns: dict[
        str, np.ndarray
    ]  # -inf where there is no value. For strings, 1 unless it is the usual.
    orders: list[np.ndarray]  # The scores of the old ranker: its own, or those of its positions.


def find_leaks(
    scans: list[FileScan], inputs: Mapping[FeatureKey, FeatureScan], options: ColumnOptions
) -> Iterator[Leak]:
    """Yields the columns that are set only after a click, and any that rank too well."""
    features = list(_single_values(inputs, options.config))
    holders = {name: feature for feature in features for name in feature.columns or [feature.name]}
    sample = _read_sample(scans, features, options, _SAMPLE_BYTES)
    if sample is None:
        return

    found = []
    undecided = []
    for name, values in sample.columns.items():
        cases, relevant_cases = _unusual_cases(values, sample.is_relevant)
        if _is_only_for_relevant(cases, relevant_cases, sample):
            found.append(name)
        elif cases - relevant_cases <= 1 and cases < _LEAST_CASES:
            undecided.append(name)
    if undecided and len(sample.sizes) < sum(scan.lists for scan in scans):
        rare = list(dict.fromkeys(holders[name] for name in undecided))
        if larger := _read_sample(scans, rare, options, _LARGER_SAMPLE_BYTES):
            for name in undecided:
                cases, relevant_cases = _unusual_cases(larger.columns[name], larger.is_relevant)
                if _is_only_for_relevant(cases, relevant_cases, larger):
                    found.append(name)

    for name in found:
        yield Leak(
            holders[name].name,
            f"feature {name!r} is set only for documents that are relevant or clicked, "
            "so it may be filled in after the click",
            "Leave it out with --ignore, unless it is known before ranking.",
        )
    numbers = [name for name in holders if name not in found and holders[name].dtype != "string"]
    if leaders := _far_ahead(sample, numbers):
        yield _too_good(leaders, holders)


def _single_values(
    inputs: Mapping[FeatureKey, FeatureScan], config: FeatureConfig | None
) -> Iterator[Feature]:
    """Yields the documents' features that hold one value, and those that pack columns."""
    declared = {feature.name: feature for feature in config.examples} if config else {}
    for (name, in_context), seen in inputs.items():
        feature = declared.get(name)
        if in_context or len(seen.dtypes) != 1:
            continue
        if feature and (feature.columns or feature.length == 1) and feature.role != "text":
            yield feature
        elif not feature and seen.lengths == [1]:
            yield Feature(name, seen.dtypes[0])


def _read_sample(
    scans: list[FileScan], features: Sequence[Feature], options: ColumnOptions, size: int
) -> _Sample | None:
    """Decodes the first lists. Returns None if they have no labels, or if that fails."""
    stored = {key.name: seen for key, seen in scans[0].features.items() if not key.in_context}

    def as_stored(name: str | None) -> Feature | None:
        if name in stored and stored[name].dtypes in (["int64"], ["float32"]):
            return Feature(str(name), stored[name].dtypes[0])
        return None

    label = as_stored(options.label)
    position = as_stored(_name_in_role("position", options))
    baseline = as_stored(_name_in_role("baseline", options))
    if label is None or not features:
        return None
    of_old_ranker = [feature for feature in (position, baseline) if feature]
    config = FeatureConfig([], [*features, *of_old_ranker], label, list_size=None)
    try:
        records = read_as_elwc([scan.path for scan in scans], config, options.transposed)
        batch = BatchDecoder(config).decode(next(sized_batches(records, size), []))
    except (DataError, OSError):  # It is among the errors.
        return None

    is_labelled = batch.labels >= 0
    orders = []
    if position:
        orders.append(-numbers_of(batch, position)[is_labelled])
    if baseline:
        orders.append(numbers_of(batch, baseline)[is_labelled])
    columns = {
        name: values[is_labelled]
        for feature in features
        for name, values in _columns_of(batch, feature)
    }
    sizes = sizes_among(is_labelled, batch.list_sizes)
    return _Sample(sizes, batch.labels[is_labelled] > 0, columns, orders)


def _name_in_role(role: str, options: ColumnOptions) -> str | None:
    declared = options.config.with_role(role) if options.config else None
    return declared.name if declared else getattr(options, role)


def _columns_of(batch: ListBatch, feature: Feature) -> Iterator[tuple[str, np.ndarray]]:
    if feature.dtype == "string":
        keys = row_keys(batch, [feature])
        of_irrelevant = Counter(key for key, label in zip(keys, batch.labels) if label == 0)
        usual = max(of_irrelevant, key=of_irrelevant.__getitem__, default=b"")
        yield feature.name, np.array([key != usual for key in keys], float)
        return
    matrix = batch.dense(feature.name).T if feature.columns else [numbers_of(batch, feature)]
    for name, values in zip(feature.columns or [feature.name], matrix):
        is_missing = np.isnan(values) | (values == MISSING_INTEGER)
        yield name, np.where(is_missing, -np.inf, values)


def _unusual_cases(values: np.ndarray, is_relevant: np.ndarray) -> tuple[int, int]:
    """Counts the documents in which a column is set, and the relevant ones among them."""
    irrelevant = values[~is_relevant]
    if not len(irrelevant):
        return 0, 0
    middle = len(irrelevant) // 2
    usual = np.partition(irrelevant, middle)[middle]
    if usual not in _NOT_SET:
        return len(values), 0
    is_unusual = values != usual
    return np.count_nonzero(is_unusual), np.count_nonzero(is_unusual & is_relevant)


def _is_only_for_relevant(cases: int, relevant_cases: int, sample: _Sample) -> bool:
    if cases < _LEAST_CASES or relevant_cases < _SHARE_OF_RELEVANT * cases:
        return False
    # The cases of a feature that only some queries have can all be relevant by chance.
    return bool(sample.is_relevant.mean() ** relevant_cases < _BY_CHANCE)


class _Leaders(NamedTuple):
    names: list[str]
    accuracy: float
    old_accuracy: float


def _far_ahead(sample: _Sample, names: list[str]) -> _Leaders | None:
    """Returns the few columns, if any, that order the documents far better than all else."""
    relevant = list_sums(sample.is_relevant, sample.sizes)
    pairs = relevant * (sample.sizes - relevant)
    has_pairs = pairs > 0
    if not sample.orders or np.count_nonzero(has_pairs) < _LEAST_LISTS:
        return None

    def accuracy(values: np.ndarray) -> float:
        """Returns the share of a list's pairs that are in order, or in reverse, on average."""
        ranks = list_sums(centred_ranks(values, sample.sizes) * sample.is_relevant, sample.sizes)
        return 0.5 + abs(float(np.mean(ranks[has_pairs] / pairs[has_pairs])))

    old = max(map(accuracy, sample.orders))
    by_name = {name: accuracy(sample.columns[name]) for name in names}
    ranked = sorted(by_name, key=lambda name: -by_name[name])
    for count in range(1, min(_MAX_LEADERS, len(ranked)) + 1):
        last_leader = by_name[ranked[count - 1]]
        next_best = max([old, *(by_name[name] for name in ranked[count:])])
        if last_leader >= _LEAST_ACCURACY and 1 - last_leader <= _ERROR_RATIO * (1 - next_best):
            return _Leaders(ranked[:count], by_name[ranked[0]], old)
    return None


def _too_good(leaders: _Leaders, holders: Mapping[str, Feature]) -> Leak:
    first, *others = leaders.names
    company = f" but {first_few(map(repr, others))}" if others else ""
    return Leak(
        holders[first].name,
        f"feature {first!r} alone puts a relevant document above another one "
        f"{math.floor(100 * leaders.accuracy)}% of the time, far ahead of the old ranker "
        f"({leaders.old_accuracy:.0%}) and of all other features{company}",
        "Check that it is computed only from what happened before the list was shown. "
        "A click rate that includes the row's own click gives the label away.",
    )
