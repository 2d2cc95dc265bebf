"""Gives a table's columns the form that decoding their records would, without making records."""

import numpy as np

from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import BatchDecoder, Column, ListBatch, encode_columns, length_problem
from rankview.tables.columns._numbered import ENTRIES
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.lists._encoder_columns import as_stored, plain_columns, shard_columns
from rankview.tables.lists._grouped import Grouped, Shard


def first_batch(lists: Grouped, config: FeatureConfig, most_lists: int) -> ListBatch:
    """Returns a few plain columns of the first lists."""
    shard = lists.first_lists(columns_behind(config), most_lists)
    return shard_as_batch(config, shard, ComputedFeatures(config))


def columns_behind(config: FeatureConfig) -> list[str]:
    return [feature.name for feature in (*config.context, *config.per_document())]


def shard_as_batch(config: FeatureConfig, shard: Shard, compute: ComputedFeatures) -> ListBatch:
    splits = shard.document_splits
    if ENTRIES in shard.documents:  # Sparse rows are held as encoded entries from the start.
        records = encode_columns(*shard_columns(config, shard, compute), splits)
        return BatchDecoder(config).decode_bytes(list(records))

    columns = plain_columns(config.context, shard.context)
    columns |= plain_columns(config.per_document(), shard.documents)
    columns |= compute(columns, splits)
    decoded = {}
    for feature, in_context in config.placed():
        rows = len(splits) - 1 if in_context else splits[-1]
        column = columns.get(feature.name) or _without_values(feature, rows)
        decoded[feature.name] = as_decoded(feature, column)
    return ListBatch(config, splits, decoded)


def _without_values(feature: Feature, rows: int) -> Column:
    splits = np.zeros(rows + 1, np.int64)
    if feature.dtype == "string":
        return Column.of_strings([], splits)
    return Column(np.zeros(0, feature.dtype), splits)


def as_decoded(feature: Feature, column: Column) -> Column:
    """Returns the column in its stored precision, with each row filled or cut to the length."""
    if feature.bytes_of:
        elements = as_stored(feature, column).values.view(feature.bytes_of)
        column = column._replace(values=elements.astype(feature.dtype))
    if feature.length is None:
        return column._replace(row_splits=column.splits())

    splits = column.splits()
    counts = np.diff(splits)
    if (counts == feature.length).all():
        return column._replace(row_splits=None, width=feature.length)
    for count in (counts.min(), counts.max()):
        problem = length_problem(feature, int(count))
        if problem:
            raise DataError(f"A cell of {feature.name!r} {problem}")
    return _fit_to_length(feature, feature.length, column)


def _fit_to_length(feature: Feature, length: int, column: Column) -> Column:
    splits = column.splits()
    places = splits[:-1, None] + np.arange(length)
    is_given = places < splits[1:, None]
    given = column.flat()[places[is_given]]
    values = np.empty(places.shape, given.dtype)
    values[is_given] = given
    default = feature.default_value
    if isinstance(default, tuple):
        values[~is_given] = np.broadcast_to(default, values.shape)[~is_given]
    elif default is not None:
        values[~is_given] = default.encode() if isinstance(default, str) else default
    if feature.dtype == "string":
        return Column.of_strings(values.ravel().tolist())._replace(width=length)
    return Column(values.ravel(), width=length)
