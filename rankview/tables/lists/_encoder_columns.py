"""Turns typed Arrow columns into the columns of the native encoder."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import Column, ListBatch, encode_columns
from rankview.tables._values import Arrays, to_column
from rankview.tables.columns._numbered import ENTRIES
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.lists._grouped import Shard


def shard_columns(
    config: FeatureConfig, shard: Shard, compute: ComputedFeatures
) -> tuple[dict[str, Column], dict[str, Column]]:
    """Returns the context's columns and the documents', with those that are computed."""
    context = _stored_columns(config.context, shard.context)
    documents = _stored_columns(config.per_document(), shard.documents)
    return context, documents | compute(context | documents, shard.document_splits)


def encode_batch(config: FeatureConfig, batch: ListBatch) -> list[bytes]:
    """Returns an ELWC record for each list of a decoded batch, with the features of a config."""

    def stored(features: Sequence[Feature]) -> dict[str, Column]:
        return {
            feature.name: as_stored(feature, batch.columns[feature.name]) for feature in features
        }

    records = encode_columns(stored(config.context), stored(config.examples), batch.document_splits)
    return [bytes(record) for record in records]


def _stored_columns(features: Sequence[Feature], arrays: Arrays) -> dict[str, Column]:
    columns = plain_columns(features, arrays)
    for feature in features:
        if feature.name in columns:
            columns[feature.name] = as_stored(feature, columns[feature.name])
    if ENTRIES in arrays:
        columns[ENTRIES] = to_column(arrays[ENTRIES])
    return columns


def plain_columns(features: Sequence[Feature], arrays: Arrays) -> dict[str, Column]:
    """Returns the values of each feature that the arrays hold."""
    columns = {}
    for feature in features:
        if feature.columns:
            fill = np.nan if feature.default_value is None else feature.default_value
            columns[feature.name] = _packed([arrays[name] for name in feature.columns], fill)
        elif feature.name in arrays:
            columns[feature.name] = to_column(arrays[feature.name])
    return columns


def _packed(arrays: list[pa.Array], fill: object) -> Column:
    """Returns columns of numbers as one vector a row, with `fill` in the gaps."""
    parts = [array.cast(pa.float32()).fill_null(fill).to_numpy() for array in arrays]
    return Column(np.stack(parts, axis=1).ravel(), width=len(parts))


def stored_elements(feature: Feature, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns numbers in the type of `bytes_of`, and for each whether it did not fit."""
    with np.errstate(over="ignore"):
        elements = values.astype(feature.bytes_of)
    if feature.dtype == "int64":
        return elements, elements != values
    return elements, np.isinf(elements) & ~np.isinf(values)


def as_stored(feature: Feature, column: Column) -> Column:
    """Turns numbers into the bytes of an array, for a feature that is stored so."""
    if not feature.bytes_of:
        return column
    elements, is_lost = stored_elements(feature, column.values)
    if is_lost.any():
        value = column.values[is_lost][0]
        raise DataError(
            f"column {feature.name!r}: {value} does not fit {feature.bytes_of}. "
            "Declare a wider bytes_of."
        )
    return Column(elements.view(np.uint8), None, column.splits() * elements.itemsize)
