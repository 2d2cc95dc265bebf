"""What decides the split that a list falls in: its time, or else its query."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import (
    BatchDecoder,
    Buffer,
    ListBatch,
    Record,
    read_as_elwc,
    row_keys,
    sized_batches,
    split_of,
    splits_at,
    time_cuts,
    times_of,
)
from rankview.records.checks import describe_place
from rankview.tables import at_origin


def splitting_config(config: FeatureConfig) -> FeatureConfig:
    """Returns a config of only what decides a list's split: its time, or else its query."""
    time = config.with_role("time")
    if time is None:
        return query_config(config)
    if time in config.context:
        return FeatureConfig([time], [], list_size=None)
    return FeatureConfig([], [time], list_size=None)


def query_config(config: FeatureConfig) -> FeatureConfig:
    """Returns a config of only what the lists of one search share: a group, an id or else text."""
    key = config.with_role("group") or config.query_id
    keys = [key] if key else [feature for feature in config.context if feature.role == "text"]
    as_stored = [
        dataclasses.replace(feature, length=None, default_value=None, truncate=False)
        for feature in keys
    ]
    return FeatureConfig(as_stored, list_size=None)


def query_keys(batch: ListBatch, records: Sequence[Buffer]) -> list[bytes]:
    """Returns each list's query, or all its bytes if it has none.

    `batch` holds the records as decoded under `query_config`.
    """
    queries = row_keys(batch, batch.config.context) or [b""] * len(records)
    return [query or bytes(record) for query, record in zip(queries, records)]


def find_time_cuts(
    records: Iterable[Record], config: FeatureConfig, shares: Mapping[str, float]
) -> list[float]:
    """Returns the first time of each split after the first."""
    times = [np.empty(0)]  # There may be no record at all.
    for batch_records, batch in _decode_keys(records, config):
        times.append(_required_times(batch_records, batch))
    return time_cuts(np.concatenate(times), shares)


def assign_splits(
    records: Iterable[Record],
    config: FeatureConfig,
    shares: Mapping[str, float],
    cuts: Sequence[float],
) -> Iterator[tuple[str, Buffer]]:
    """Yields each record's split and its bytes. Lists go by their time if there are `cuts`."""
    for batch_records, batch in _decode_keys(records, config):
        serialized = [record.data for record in batch_records]
        if cuts:
            splits = splits_at(_required_times(batch_records, batch), cuts, shares)
        else:
            splits = [split_of(query, shares) for query in query_keys(batch, serialized)]
        yield from zip(splits, serialized)


def _decode_keys(
    records: Iterable[Record], config: FeatureConfig
) -> Iterator[tuple[list[Record], ListBatch]]:
    """Yields each batch of records, as stored and as decoded under `splitting_config`."""
    decoder = BatchDecoder(splitting_config(config))
    for batch_records in sized_batches(records):
        yield batch_records, decoder.decode(batch_records)


def _required_times(records: list[Record], batch: ListBatch) -> np.ndarray:
    """Returns each list's time, or raises an error that names the first list without one."""
    times = np.asarray(times_of(batch))
    missing = np.flatnonzero(np.isnan(times))
    if missing.size:
        record = records[missing[0]]
        place = at_origin({"file": record.path, "record": record.number, "offset": None})
        raise DataError(
            f"{describe_place(place)}: the list has no time. Fill it in, or leave --time out."
        )
    return times


def query_numbers(files: list[str], config: FeatureConfig) -> np.ndarray:
    """Returns a number for each list, which the lists of one search share."""
    decoder = BatchDecoder(query_config(config))
    numbers: dict[bytes, int] = {}
    of_lists = []
    for batch in sized_batches(read_as_elwc(files, config)):
        for query in query_keys(decoder.decode(batch), [record.data for record in batch]):
            of_lists.append(numbers.setdefault(query, len(numbers)))
    return np.array(of_lists)
