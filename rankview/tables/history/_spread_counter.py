"""Counts one history across a cluster's workers, each of which takes a range of the keys."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.cluster import Cluster, Task
from rankview.tables._values import Arrays, concatenated, parted, taken
from rankview.tables.history._counting import Cells, Counting, PartKeys, Tallied
from rankview.tables.history._tally import Tally

_PART_SHIFT = 32  # A cell's number begins with that of its part.
_CELLS_A_RANGE = 2**20
_HALF = np.uint64(32)


class _Range(NamedTuple):
    tallied: Tallied
    measures: dict[int, Arrays]  # By the part that the cells came from.


class SpreadCount(NamedTuple):
    tally: Tally
    features: list[Task]  # For each part, if they were asked for.


def count_on_workers(
    cluster: Cluster,
    counting: Counting,
    cells: Sequence[Task],
    earlier: Tally | None,
    last_step: int,
    with_features: bool,
) -> SpreadCount:
    """Takes each part's `Cells`."""
    cell_count = sum(cluster.map(operator.attrgetter("size"), cells, title="Counting"))
    count = max(cell_count // _CELLS_A_RANGE + 1, min(cluster.threads, len(cells)))
    sent = cluster.start(functools.partial(_by_range, count), cells, itertools.count())
    add_up = functools.partial(_add_up, counting, earlier, last_step, with_features, count)
    ranges = cluster.start(add_up, cluster.exchange(sent, count), itertools.count())
    whole = counting.most_shown(
        cluster.map(operator.attrgetter("tallied"), ranges, title="Adding up")
    )
    least_views = counting.least_views(whole)
    if not with_features:
        return SpreadCount(whole.tally, [])
    measures = cluster.exchange(cluster.start(operator.attrgetter("measures"), ranges), len(cells))
    keys = cluster.start(operator.attrgetter("keys"), cells)
    features = cluster.start(functools.partial(_features, counting, least_views), keys, measures)
    return SpreadCount(whole.tally, features)


def _ranges_of(hashes: np.ndarray, count: int) -> np.ndarray:
    return (hashes >> _HALF) * np.uint64(count) >> _HALF


def _by_range(count: int, cells: Cells, part: int) -> dict[int, Arrays]:
    numbers = pa.array(part << _PART_SHIFT | np.arange(cells.size))
    columns = cells.columns | {"number": numbers}
    pieces = parted(columns, _ranges_of(columns["hash"].to_numpy(), count))
    if part:
        return pieces
    # So that a range without cells knows the columns.
    none = {name: pa.array([], values.type) for name, values in columns.items()}
    return dict.fromkeys(range(count), none) | pieces


def _add_up(
    counting: Counting,
    earlier: Tally | None,
    last_step: int,
    with_features: bool,
    count: int,
    pieces: list[Arrays],
    number: int,
) -> _Range:
    cells = concatenated(pieces)
    order = np.lexsort((cells["step"].to_numpy(), cells["hash"].to_numpy()))
    cells = taken(cells, order)
    if earlier:
        earlier = earlier.take(np.flatnonzero(_ranges_of(earlier.hashes, count) == number))
    measured: list[Arrays] = []
    keep = measured.append if with_features else None
    tallied = counting.most_shown(counting.tallied([cells], earlier, last_step, keep))
    if not measured:
        return _Range(tallied, {})
    measures = concatenated(measured)
    return _Range(tallied, parted(measures, measures["number"].to_numpy() >> _PART_SHIFT))


def _features(
    counting: Counting, least_views: float, keys: PartKeys, pieces: list[Arrays]
) -> Arrays:
    if not pieces:
        return counting.features_of(keys, None, least_views)
    measures = concatenated(pieces)
    order = np.argsort(measures["number"].to_numpy())
    return counting.features_of(keys, taken(measures, order), least_views)
