"""Decides which ages and equal categories a table gets."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import log
from rankview.errors import first_few
from rankview.features import (
    LEAST_SECONDS,
    Feature,
    FeatureConfig,
    age_feature,
    equality_feature,
    looks_like_time,
    name_words,
)
from rankview.options import ColumnOptions
from rankview.records import are_likely_times
from rankview.tables.history._lists import ShownLists

_MAX_EQUALITIES = 32
_NEARLY_ALL = 0.9  # A few stray times decide nothing.
_LEAST_SHARED_VALUES = 3  # Where the names have nothing in common. Any two flags share yes and no.


def may_compute(config: FeatureConfig, options: ColumnOptions) -> bool:
    """Tells whether it is worth reading a sample for `with_computed`."""
    has_categories = _categories(config.context) and _categories(config.examples)
    return bool(options.counts_history or config.with_role("time") or has_categories)


def with_computed(sample: ShownLists, dates: Collection[str]) -> FeatureConfig:
    """Returns the sample's config with its ages and its equal categories.

    Args:
      dates: The columns that are written as dates.
    """
    config = sample.config
    taken = {str(config.list_size), *(feature.name for feature, _ in config.placed())}
    added: list[Feature] = []

    def add(*features: Feature) -> None:
        added.extend(features)
        taken.update(feature.name for feature in features)

    for date in _dates_with_ages(sample, dates):
        add(age_feature(date, taken))
    for of_query, of_document in _comparable_categories(sample):
        add(equality_feature(of_query, of_document, taken))
    if added:
        log.info("Computed from other columns: %s.", first_few(feature.name for feature in added))
    return dataclasses.replace(config, examples=[*config.examples, *added])


def _dates_with_ages(sample: ShownLists, dates: Collection[str]) -> list[str]:
    """Returns the documents' dates, if the lists' times are dates too."""
    if not np.mean(sample.times >= LEAST_SECONDS) > 1 - _NEARLY_ALL:
        return []
    return [
        feature.name
        for feature in sample.config.examples
        if (feature.role, feature.dtype, feature.length) == ("numeric", "int64", 1)
        and (feature.name in dates or _holds_seconds_since_1970(sample, feature.name))
    ]


def _holds_seconds_since_1970(sample: ShownLists, name: str) -> bool:
    if not looks_like_time(name):
        return False
    numbers = sample.numbers(name)
    numbers = numbers[~np.isnan(numbers)]
    return bool(numbers.size) and bool(are_likely_times(numbers).mean() >= _NEARLY_ALL)


def _categories(features: Sequence[Feature]) -> list[str]:
    return [feature.name for feature in features if feature.role == "categorical"]


def _comparable_categories(sample: ShownLists) -> list[tuple[str, str]]:
    """Returns the pairs of a query's category and a document's that draw on the same values."""
    of_query = _categories(sample.config.context)
    of_documents = _categories(sample.config.examples)
    if not of_query or not of_documents:
        return []
    values = {name: pc.unique(sample.keys(name).texts) for name in (*of_query, *of_documents)}
    pairs = (
        (first, second)
        for first, second in itertools.product(of_query, of_documents)
        if _share_values(first, second, values[first], values[second])
    )
    return list(itertools.islice(pairs, _MAX_EQUALITIES))


def _share_values(first: str, second: str, first_values: pa.Array, second_values: pa.Array) -> bool:
    shared = first_values.filter(pc.is_in(first_values, second_values))
    if len(shared) < max(min(len(first_values), len(second_values)) / 2, 1):
        return False
    shared_words = set(name_words(first)) & set(name_words(second))
    if shared_words - {"id", "ids", "is", "has", "type", "code"}:
        return True
    # Unrelated ids are numbered from 1 alike.
    are_numbers = pc.all(pc.match_substring_regex(shared, r"^\d+$")).as_py()
    return len(shared) >= _LEAST_SHARED_VALUES and not are_numbers
