"""Python values to serialized records, checked against a feature config."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankview.errors import DataError, suggest
from rankview.features import Feature, FeatureConfig
from rankview.records._batch import Column, splits_of
from rankview.records.io import _kinds
from rankview.records.io._encoder import encode_columns

Values = Mapping[str, Any]  # One row: the context, or one example.


def serialize_elwc(
    config: FeatureConfig, examples: Sequence[Values], *, context: Values | None = None
) -> bytes:
    """Serializes one query as an ExampleListWithContext.

    A value is a scalar, a list or a NumPy array. `None` or an absent key is a missing value.
    """
    return _serialize(_kinds.ELWC, config, examples, context or {})


def serialize_sequence_example(
    config: FeatureConfig, examples: Sequence[Values], *, context: Values | None = None
) -> bytes:
    """Serializes one query or sequence as a tf.train.SequenceExample, with a step an example."""
    return _serialize(_kinds.SEQUENCE_EXAMPLE, config, examples, context or {})


def serialize_example(config: FeatureConfig, values: Values) -> bytes:
    """Serializes one flat row as a tf.train.Example: context and example features side by side."""
    in_context = {feature.name for feature in config.context}
    context = {name: value for name, value in values.items() if name in in_context}
    example = {name: value for name, value in values.items() if name not in in_context}
    return _serialize(_kinds.EXAMPLE, config, [example], context)


def length_problem(feature: Feature, count: int) -> str | None:
    """Returns why a row with this many values would not decode, or None if it would."""
    if feature.length is None:
        return None
    problem = f"holds {count:,} values but is declared with length {feature.length:,}."
    if count > feature.length and not feature.truncate:
        return f"{problem} Raise the length, or set truncate."
    if count < feature.length and feature.default_value is None:
        return f"{problem} Give it a default_value, or no length."
    return None


def _serialize(
    kind: str, config: FeatureConfig, examples: Sequence[Values], context: Values
) -> bytes:
    document_columns = _to_columns(config.per_document(), examples, "example {}")
    for label in config.labels:
        if not label.bytes_of:
            _check_labels(label.name, document_columns[label.name].values)
    context_columns = _to_columns(config.context, [context], "the context")
    document_splits = np.array([0, len(examples)], np.int64)
    records = encode_columns(context_columns, document_columns, document_splits, kind)
    return bytes(next(records))


def _check_labels(name: str, labels: np.ndarray) -> None:
    invalid = labels[(labels < 0) | ~np.isfinite(labels)]
    if invalid.size:
        raise DataError(
            f"label {name!r} is {invalid[0]}, but must be finite and 0 or more. "
            "Leave it out for a document without a label."
        )


def _to_columns(
    features: Sequence[Feature], rows: Sequence[Values], row_title: str
) -> dict[str, Column]:
    """Returns a column for each feature. Errors call a row `row_title`, with its number for {}."""
    names = {feature.name for feature in features}
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise DataError(f"{row_title.format(number)} must be a dict, got {type(row).__name__}.")
        undeclared = row.keys() - names
        if undeclared:
            name = next(iter(undeclared))
            raise DataError(
                f"{row_title.format(number)}: feature {name!r} is not declared there. "
                f"{suggest(str(name), names)}"
            )
    return {feature.name: _to_column(feature, rows, row_title) for feature in features}


def _to_column(feature: Feature, rows: Sequence[Values], row_title: str) -> Column:
    if column := _of_single_values(feature, [row.get(feature.name) for row in rows]):
        return column
    cells = []
    for number, row in enumerate(rows, 1):
        try:
            cells.append(_stored_values(feature, row.get(feature.name)))
        except DataError as error:
            place = row_title.format(number)
            raise DataError(f"{place}: feature {feature.name!r} {error}") from None
    splits = splits_of([len(cell) for cell in cells])
    if feature.stored_dtype == "string":
        return Column.of_strings([string for cell in cells for string in cell], splits)
    no_values = np.empty(0, feature.dtype)  # For a list without examples.
    return Column(np.concatenate([no_values, *cells]), splits)


def _of_single_values(feature: Feature, values: list[Any]) -> Column | None:
    """Takes the usual column in one step. Any other is read cell by cell, which names a fault."""
    if feature.bytes_of or not values:
        return None
    given = [value for value in values if value is not None]
    counts = np.array([value is not None for value in values])
    types = set(map(type, given))
    if any(length_problem(feature, int(count)) for count in {counts.min(), counts.max()}):
        return None
    try:
        if feature.dtype == "string" and types <= {str}:
            return Column.of_strings([value.encode() for value in given], splits_of(counts))
        if feature.dtype != "string" and types in ({int}, {float}):
            numbers = np.array(given, np.int64 if types == {int} else float)
            return Column(_as_numbers(feature, numbers), splits_of(counts))
    except (DataError, OverflowError):
        return None
    return None


def _stored_values(feature: Feature, value: object) -> Any:
    """Returns what a record holds for one row's value: a list of bytes, or an array of numbers.

    The message of its DataError goes on from "feature 'name'".
    """
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":  # Booleans or numbers.
        values = value
    else:
        values = np.array([] if value is None else value, object)
    if values.ndim > 1 and values.shape != feature.shape:
        raise DataError(f"has the shape {values.shape}. Flatten it.")
    values = values.reshape(-1)
    problem = length_problem(feature, len(values))
    if problem:
        raise DataError(problem)
    if feature.dtype == "string":
        return _as_strings(feature, values)
    converted = _as_numbers(feature, values)
    if feature.bytes_of:
        return [converted.tobytes()] if len(converted) else []
    return converted


def _as_strings(feature: Feature, values: np.ndarray) -> list[bytes]:
    for value in values:
        if not isinstance(value, str | bytes):
            raise _misfit(feature, value)
    return [value.encode() if isinstance(value, str) else bytes(value) for value in values]


def _as_numbers(feature: Feature, values: np.ndarray) -> np.ndarray:
    """Converts values to the feature's type, and refuses any that it cannot hold."""
    dtype = np.dtype(feature.bytes_of or feature.dtype)
    if values.dtype == object:
        for value in values:
            if not isinstance(value, numbers.Real | np.bool_):
                raise _misfit(feature, value)
    with np.errstate(all="ignore"):
        fits = _fit_floats(values, dtype) if dtype.kind == "f" else _fit_integers(values, dtype)
    misfits = values[~fits]
    if misfits.size:
        raise _misfit(feature, misfits[0])
    return values.astype(dtype)


def _fit_floats(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns which values a float type can hold. NaN and the infinities are among them."""
    magnitudes = abs(values if values.dtype == object else values.astype(float))
    is_too_large = magnitudes > float(np.finfo(dtype).max)
    return ~is_too_large | (values == np.inf) | (values == -np.inf)


def _fit_integers(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns which values an integer type can hold."""
    if values.dtype == np.int64 and dtype == np.int64:  # NumPy would compare 2**63 as a float.
        return np.ones(len(values), bool)
    limits = np.iinfo(dtype)
    return (values >= limits.min) & (values < limits.max + 1) & (values % 1 == 0)


def _misfit(feature: Feature, value: object) -> DataError:
    return DataError(
        f"is declared {feature.bytes_of or feature.dtype}, which cannot hold {value!r:.60}. "
        "Convert the value, or change the dtype."
    )
