"""Chooses the lists of record files to hold out, or checks those that the user has held out."""

import functools
from collections.abc import Mapping

import numpy as np

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import (
    DEFAULT_SPLIT,
    Division,
    Rule,
    by_group,
    by_time,
    choose_rule,
    divide,
    read_points,
    records_with_points,
    shown_time,
    without_strays,
)

_ENOUGH_HASHES = 10_000  # So many different ones fall on both sides of any cut.
# Logs of two days overlap a little at midnight. Lists that were held out at random do far more.
_EARLY_HELD_OUT = 0.25
_MOST_LATER_TRAINING = 0.05


def plan_division(
    groups: Mapping[str, list[str]],
    config: FeatureConfig,
    columns: ColumnOptions,
    shares: Mapping[str, float] = DEFAULT_SPLIT,
) -> Division | None:
    """Returns how the `train` files of all spans are divided, or None if `eval` is given."""
    if columns.split_by in (None, "time") and config.with_role("time"):
        _require_later(groups, config, columns.transposed)
    elif columns.split_by and "eval" in groups and not config.with_role("time"):
        log.warning("--split-by has no effect, since --eval is given.")
    if "eval" in groups:
        return None
    read = functools.partial(_points_for_cuts, groups["train"], config, columns.transposed)
    return divide(choose_rule(config, read, columns.split_by), shares)


def _points_for_cuts(
    files: list[str], config: FeatureConfig, transposed: bool, rule: Rule
) -> np.ndarray:
    """Returns all times, but only as many hashes as tell where to cut."""
    if rule.by == "time":
        return read_points(files, config, transposed, rule)
    parts = [np.zeros(0)]
    distinct: set[float] = set()
    for _, points in records_with_points(files, config, transposed, rule):
        parts.append(points)
        distinct.update(points.tolist())
        if len(distinct) >= _ENOUGH_HASHES:
            break
    return np.concatenate(parts)


def _require_later(
    groups: Mapping[str, list[str]], config: FeatureConfig, transposed: bool
) -> None:
    """Refuses held-out lists from before or among the training lists."""
    held_out = [group for group in groups if group != "train"]
    if not held_out:
        return
    times = {}
    for group, files in groups.items():
        times[group] = without_strays(read_points(files, config, transposed, by_time(config)))
    for group in held_out:
        if not (times["train"].size and times[group].size):
            continue
        is_later = times["train"] > np.quantile(times[group], _EARLY_HELD_OUT)
        if is_later.mean() > _MOST_LATER_TRAINING:
            raise DataError(
                f"The --{group} lists begin at {shown_time(times[group].min())}, and the training "
                f"lists go on until {shown_time(times['train'].max())}. A model that has seen the "
                "future looks better than it will be in service. Pass all the data as --train, "
                "and the latest is held out. If time does not matter here, pass --split-by list."
            )


def query_numbers(files: list[str], config: FeatureConfig) -> np.ndarray:
    """Returns a number for each list, which the lists of one search share."""
    return read_points(files, config, False, by_group(config))
