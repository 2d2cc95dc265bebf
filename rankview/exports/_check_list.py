"""A made-up list with the scores that Rankview gives it, to check an engine against."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankview.exports._sources import Number, categories_of, numbers_of, raw_numbers
from rankview.features import MISSING_INTEGER, Feature
from rankview.model import FittedModel
from rankview.records import BatchDecoder, serialize_elwc

_DOCUMENTS = 8
_SHARE_MISSING = 0.2
_SPREAD = 0.8  # In standard deviations of the training data.
_LARGEST = 2**53

Row = dict[str, Any]  # By a number's or a category's name. None is missing.


def made_up_rows(model: FittedModel, *, is_positive: bool = False) -> list[Row]:
    """Returns documents of one list, each with the query's values too.

    Args:
      is_positive: For an engine whose features cannot be negative.
    """
    generator = np.random.default_rng(0)
    signals = model.signals
    of_query = {feature.name for feature in model.config.context}
    columns: dict[str, Sequence[Any]] = {}
    is_shared: dict[str, bool] = {}
    for number, moments in zip(raw_numbers(signals), signals.statistics.moments.T):
        if number:
            columns[number.name] = _made_up_numbers(number, moments, generator, is_positive)
            is_shared[number.name] = number.feature.name in of_query
    for feature in signals.plan.token_slots:
        if feature.role == "categorical":
            known: list[str | None] = list(categories_of(signals, feature).values())
            del known[_DOCUMENTS:]
            if not known or feature.default_value is not None:
                known.append(None)
            columns[feature.name] = [
                known[turn] for turn in generator.choice(len(known), _DOCUMENTS)
            ]
            is_shared[feature.name] = feature.name in of_query
    return [
        {name: values[0 if is_shared[name] else row] for name, values in columns.items()}
        for row in range(_DOCUMENTS)
    ]


def _made_up_numbers(
    number: Number, moments: np.ndarray, generator: np.random.Generator, is_positive: bool
) -> list[float | None]:
    mean, variance, was_missing = moments.tolist()
    logarithms = generator.normal(mean, _SPREAD * variance**0.5, _DOCUMENTS)
    values = np.expm1(np.minimum(abs(logarithms), 80))  # Within the range of float32.
    if not is_positive:
        values *= np.sign(logarithms)
    if number.feature.dtype == "int64":
        values = values.round().clip(-_LARGEST, _LARGEST)
    made_up: list[float | None] = values.astype(np.float32).tolist()  # As every engine holds them.
    can_be_missing = bool(was_missing) != (number.default is not None)  # With both, it is unclear.
    if can_be_missing and number.feature.length == 1:
        for row in np.flatnonzero(generator.random(_DOCUMENTS) < _SHARE_MISSING):
            made_up[row] = None
    return made_up


def scores_of(model: FittedModel, rows: list[Row]) -> list[float]:
    """Scores the rows as one list, in the way that `rankview score` does."""
    config = model.config.inputs()
    plain = dataclasses.replace(
        config, context=_as_decoded(config.context), examples=_as_decoded(config.examples)
    )
    documents = [_stored_values(config.examples, row) for row in rows]
    record = serialize_elwc(plain, documents, context=_stored_values(config.context, rows[0]))
    return model.scores(BatchDecoder(plain).decode_bytes([record])).tolist()


def _as_decoded(features: Sequence[Feature]) -> list[Feature]:
    return [dataclasses.replace(feature, bytes_of=None) for feature in features]


def _stored_values(features: Sequence[Feature], row: Mapping[str, Any]) -> dict[str, list[Any]]:
    stored = {}
    for feature in features:
        if feature.role == "numeric":
            stored[feature.name] = [_stored_number(number, row) for number in numbers_of(feature)]
        else:
            stored[feature.name] = _stored_categories(feature, row.get(feature.name))
    return stored


def _stored_number(number: Number, row: Mapping[str, Any]) -> float:
    value = number.default if row[number.name] is None else row[number.name]
    if number.feature.dtype == "int64":
        return MISSING_INTEGER if value is None else int(value)
    return math.nan if value is None else value


def _stored_categories(feature: Feature, category: str | None) -> list[Any]:
    is_integer = feature.dtype == "int64"
    if category is None and feature.length and feature.default_value is None:
        return [MISSING_INTEGER if is_integer else ""] * feature.length
    if category is None:
        return []
    value = int(category) if is_integer else category
    return [value for _ in range(feature.length or 1)]
