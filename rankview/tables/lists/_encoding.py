"""Typed Arrow columns to the columns of the native encoder."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import Column
from rankview.tables import _values
from rankview.tables.columns._numbered import ENTRIES
from rankview.tables.lists._grouping import Shard
from rankview.tables.text_models._models import TextModels


def feature_columns(
    features: Sequence[Feature], arrays: Mapping[str, pa.Array]
) -> dict[str, Column]:
    columns = {f.name: _column(f, arrays) for f in features if f.columns or f.name in arrays}
    return columns | ({ENTRIES: _values.to_column(arrays[ENTRIES])} if ENTRIES in arrays else {})


def _column(feature: Feature, arrays: Mapping[str, pa.Array]) -> Column:
    if feature.columns:
        fill = np.nan if feature.default_value is None else feature.default_value
        parts = [
            arrays[name].cast(pa.float32()).fill_null(fill).to_numpy() for name in feature.columns
        ]
        column = Column(np.stack(parts, axis=1).ravel(), width=len(parts))
    else:
        column = _values.to_column(arrays[feature.name])
    return as_stored(feature, column)


def as_stored(feature: Feature, column: Column) -> Column:
    """Turns numbers into the bytes of an array, for a feature that is stored so."""
    if not feature.bytes_of:
        return column
    with np.errstate(over="ignore"):
        elements = column.values.astype(feature.bytes_of)
    is_int = feature.dtype == "int64"
    lost = elements != column.values if is_int else np.isinf(elements) & ~np.isinf(column.values)
    if lost.any():
        raise DataError(
            f"column {feature.name!r}: {column.values[lost][0]} does not fit {feature.bytes_of}. "
            "Declare a wider bytes_of."
        )
    return Column(elements.view(np.uint8), None, column.splits() * elements.itemsize)


def shard_columns(
    config: FeatureConfig, shard: Shard, models: TextModels
) -> tuple[dict[str, Column], dict[str, Column]]:
    """The context's columns and the documents'."""
    context = feature_columns(config.context, shard.context)
    documents = feature_columns(config.per_document(), shard.documents)
    return context, documents | models(context | documents, shard.document_splits)
