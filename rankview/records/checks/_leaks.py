"""Finds the features that seem to know the label, and tells which of those are surely leaks.

Judges cannot fill a column, so in judged data such a feature may well be honest: a title that
matches the query is nearly always relevant. Clicks are never so certain.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankview.errors import first_few
from rankview.features import (
    Feature,
    FeatureConfig,
    is_click_log,
    looks_like_action,
    looks_like_aftermath,
    looks_like_past,
    recents_of,
)
from rankview.records._within_lists import centred_ranks, list_sums
from rankview.records.checks._counts import FeatureKey, FileScan, merged_features
from rankview.records.checks._leak_sample import NEARLY_ALL, LeakSample, is_number, read_leak_sample

_SAMPLE_BYTES = 2**21
_LARGER_SAMPLE_BYTES = 2**25  # For a few columns that are seldom set.
_NOT_SET = (-np.inf, -1, 0)
_LEAST_CASES = 20  # Fewer documents, or lists, can fit by chance.
_BY_CHANCE = 1e-6
_AFTERMATH_ODDS = 10  # So many times as often with a click. A log loses some of its clicks.

_LEAST_LISTS = 100
_LEAST_ACCURACY = 0.85  # The share of pairs of a clicked and an unclicked document in order.
_ERROR_RATIO = 0.5  # "Far ahead" is with at most this share of the next best's wrong pairs.
_MAX_LEADERS = 3  # Such as today's clicks, and the rates that are made of them.

_SEPARATES = (
    "alone separates the relevant documents, so it may give the label away",
    "each separate the relevant documents, so they may give the label away",
)
_ONLY_RELEVANT = "set only for documents that are relevant or clicked"
_SET_AFTER_CLICK = (
    f"is {_ONLY_RELEVANT}, so it may be filled in after the click",
    f"are {_ONLY_RELEVANT}, so they may be filled in after the click",
)


class Leak(NamedTuple):
    """Some columns that seem to know the label in the same way.

    Attributes:
      feature: The one that holds the first of them.
      is_sure: Whether no model may be trained on them unasked.
    """

    columns: list[str]
    feature: str
    message: str
    is_sure: bool


def find_leaks(
    scans: Sequence[FileScan], config: FeatureConfig, transposed: bool
) -> Iterator[Leak]:
    """Yields the columns that are set only after a click, and any that rank too well."""
    features = _checked_features(config)
    holders = {name: feature for feature in features for name in feature.columns or [feature.name]}

    def read_sample(names: Sequence[str], size: int) -> LeakSample | None:
        chosen = list(dict.fromkeys(holders[name] for name in names))
        return read_leak_sample([scan.path for scan in scans], config, chosen, transposed, size)

    if sum(scan.lists_with_both for scan in scans) < _LEAST_CASES:
        return
    sample = read_sample(list(holders), _SAMPLE_BYTES)
    if sample is None:
        return
    is_log = is_click_log(config)

    def is_sure(name: str) -> bool:
        is_named_so = looks_like_action(name) and not looks_like_past(name)
        return is_log or is_named_so or holders[name].is_history or _is_copy_of_label(sample, name)

    def leak(names: list[str], message: str, are_sure: bool) -> Leak:
        # An equality is the fault of its query's column, such as `clicked_brand`.
        for name in names:
            if sources := holders[name].made_from:
                message += f" (the column behind {name!r} is {sources[-2:][0]!r})"
        return Leak(names, holders[names[0]].name, message, are_sure)

    def leaks(names: list[str], words: tuple[str, str]) -> Iterator[Leak]:
        for are_sure in (True, False):
            if found := [name for name in names if is_sure(name) == are_sure]:
                subject = "features" if len(found) > 1 else "feature"
                subject += f" {first_few(map(repr, found), 6)}"
                yield leak(found, f"{subject} {words[len(found) > 1]}", are_sure)

    separating = _separating(scans, list(holders))
    yield from leaks(separating, _SEPARATES)

    others = [name for name in holders if name not in separating]
    after_click = [name for name in others if _is_only_for_relevant(sample, name)]
    rare = [name for name in others if _is_too_rare_to_tell(sample, name)]
    if rare and len(sample.sizes) < sum(scan.lists for scan in scans):
        larger = read_sample(rare, _LARGER_SAMPLE_BYTES) or sample
        after_click += [name for name in rare if _is_only_for_relevant(larger, name)]
    yield from leaks(after_click, _SET_AFTER_CLICK)

    numbers = [name for name in others if name not in after_click and is_number(holders[name])]
    if (is_log or sample.orders) and (leaders := _far_ahead(sample, numbers)):
        are_of_clicks = is_log and any(map(looks_like_action, leaders.names))
        if are_of_clicks or sample.orders:
            yield leak(leaders.names, _too_good(leaders), are_of_clicks)


def _checked_features(config: FeatureConfig) -> list[Feature]:
    """A history is counted from before each list, but a column of past ids can hold anything.

    An age is checked as its date.
    """
    of_columns = [
        feature
        for recent, features in recents_of(config).items()
        for feature in features
        if recent.past_ids and feature.computed == "recent_repeats"
    ]
    trusted = {feature.name for feature in config.context if feature.trusted}
    return [
        feature
        for feature in config.examples
        if feature.is_input
        and not feature.trusted
        and (feature.computed in (None, "equal") or feature in of_columns)
        and trusted.isdisjoint(feature.made_from or ())
    ]


def _separating(scans: Sequence[FileScan], names: list[str]) -> list[str]:
    """Returns the features that put all relevant documents on one side, in nearly every list."""
    seen = merged_features(scans)
    least = NEARLY_ALL * sum(scan.lists_with_both for scan in scans)
    by_name = {name: seen.get(FeatureKey(name, in_context=False)) for name in names}
    return [
        name
        for name, counts in by_name.items()
        if counts and max(counts.lists_above, counts.lists_below) >= least
    ]


def _set_cases(sample: LeakSample, name: str) -> tuple[int, int]:
    """Counts the documents in which a column is set, and the relevant ones among them."""
    values = sample.columns[name]
    irrelevant = values[~sample.is_relevant]
    if not len(irrelevant):
        return 0, 0
    middle = len(irrelevant) // 2
    if np.partition(irrelevant, middle)[middle] not in _NOT_SET:
        return len(values), 0
    is_set = ~np.isin(values, _NOT_SET)
    return np.count_nonzero(is_set), np.count_nonzero(is_set & sample.is_relevant)


def _is_too_rare_to_tell(sample: LeakSample, name: str) -> bool:
    cases, relevant_cases = _set_cases(sample, name)
    return cases - relevant_cases <= 1 and cases < _LEAST_CASES


def _is_only_for_relevant(sample: LeakSample, name: str) -> bool:
    cases, relevant_cases = _set_cases(sample, name)
    if cases < _LEAST_CASES:
        return False
    if relevant_cases < NEARLY_ALL * cases:
        rate = relevant_cases / max(np.count_nonzero(sample.is_relevant), 1)
        stray_rate = (cases - relevant_cases) / np.count_nonzero(~sample.is_relevant)
        is_with_clicks = relevant_cases >= _LEAST_CASES and rate >= _AFTERMATH_ODDS * stray_rate
        return bool(is_with_clicks) and looks_like_aftermath(name)
    # The cases of a feature that only some queries have can all be relevant by chance.
    return bool(sample.is_relevant.mean() ** relevant_cases < _BY_CHANCE)


def _is_copy_of_label(sample: LeakSample, name: str) -> bool:
    """Tells whether labels of 0 and 1, whatever their name, are just where a column is set."""
    _, relevant_cases = _set_cases(sample, name)
    is_everywhere = relevant_cases >= NEARLY_ALL * np.count_nonzero(sample.is_relevant)
    return bool(sample.labels.max() == 1 and is_everywhere and _is_only_for_relevant(sample, name))


class _Leaders(NamedTuple):
    names: list[str]
    accuracy: float
    old_accuracy: float


def _far_ahead(sample: LeakSample, names: list[str]) -> _Leaders | None:
    """Returns the few columns, if any, that order the documents far better than all else."""
    relevant = list_sums(sample.is_relevant, sample.sizes)
    pairs = relevant * (sample.sizes - relevant)
    has_pairs = pairs > 0
    if np.count_nonzero(has_pairs) < _LEAST_LISTS:
        return None

    def accuracy(values: np.ndarray) -> float:
        """Returns the share of a list's pairs that are in order, or in reverse, on average."""
        ranks = list_sums(centred_ranks(values, sample.sizes) * sample.is_relevant, sample.sizes)
        return 0.5 + abs(float(np.mean(ranks[has_pairs] / pairs[has_pairs])))

    old = max(map(accuracy, sample.orders), default=0.5)
    by_name = {name: accuracy(sample.columns[name]) for name in names}
    ranked = sorted(by_name, key=lambda name: -by_name[name])
    for count in range(1, min(_MAX_LEADERS, len(ranked)) + 1):
        last_leader = by_name[ranked[count - 1]]
        next_best = max([old, *(by_name[name] for name in ranked[count:])])
        if last_leader >= _LEAST_ACCURACY and 1 - last_leader <= _ERROR_RATIO * (1 - next_best):
            return _Leaders(ranked[:count], by_name[ranked[0]], old)
    return None


def _too_good(leaders: _Leaders) -> str:
    first, *others = leaders.names
    rival = f"the old ranker ({old:.0%}) and of " if (old := leaders.old_accuracy) > 0.5 else ""
    company = f" but {first_few(map(repr, others))}" if others else ""
    return (
        f"feature {first!r} alone puts a relevant document above another one "
        f"{math.floor(100 * leaders.accuracy)}% of the time, far ahead of {rival}"
        f"all other features{company}, "
        "as a click rate does that includes the row's own click"
    )
