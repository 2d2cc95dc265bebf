"""Divides the lists of a conversion between splits, such as train and eval."""

from collections.abc import Mapping

import numpy as np

from rankview.errors import DataError, first_few, plural
from rankview.features import FeatureConfig
from rankview.records import earliest, split_of, splits_at, time_cuts
from rankview.tables._values import to_text
from rankview.tables.lists._grouping import Grouper


def assign_splits(
    grouper: Grouper, config: FeatureConfig, shares: Mapping[str, float]
) -> list[str]:
    """Returns each list's split: by its time, or else by its group or its query.

    It is an error if a split gets no list.
    """
    queries = [query for _, query, _ in grouper.lists]
    if time := config.with_role("time"):
        times = _list_times(grouper, time.name)
        _require_times(times, queries, time.name)
        splits = splits_at(times, time_cuts(times, shares), shares)
    elif group := config.with_role("group"):
        group_ids = to_text(grouper.constant_within_queries[group.name]).to_pylist()
        splits = [
            split_of(group_id or query, shares) for group_id, query in zip(group_ids, queries)
        ]
    else:
        splits = [split_of(query, shares) for query in queries]

    used = set(splits)
    if unused := [name for name in shares if name not in used]:
        raise DataError(
            f"Of {plural(len(splits), 'query')}, none fell in {first_few(unused)}. "
            "Give it a larger share, or use more queries."
        )
    return splits


def _list_times(grouper: Grouper, column: str) -> np.ndarray:
    """Returns each list's time, which is its earliest if its rows differ, or NaN if it has none."""
    if column in grouper.constant_within_queries:
        return grouper.constant_within_queries[column].to_numpy(zero_copy_only=False).astype(float)
    parts = []
    for shard in grouper.shards():
        row_times = shard.documents[column].to_numpy(zero_copy_only=False)
        parts.append(earliest(row_times, shard.document_splits))
    return np.concatenate(parts)


def _require_times(times: np.ndarray, queries: list[bytes], column: str) -> None:
    without_time = np.flatnonzero(np.isnan(times))
    if without_time.size:
        query = queries[without_time[0]].decode(errors="replace")
        raise DataError(f"Query {query!r} has no {column!r}. Fill it in, or leave --time out.")
