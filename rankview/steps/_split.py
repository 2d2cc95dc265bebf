"""Chooses the lists to hold out, or checks those that the user has held out."""

import functools
from collections.abc import Mapping

import numpy as np

from rankview.console import log, named
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import (
    DEFAULT_SPLIT,
    Division,
    Lists,
    Rule,
    Splits,
    by_group,
    by_time,
    choose_rule,
    divide,
    shown_time,
    without_strays,
)

MAX_HELD_OUT = 200_000  # Lists in a split. They give a metric to about 0.002, and a lead finer.
_ENOUGH_HASHES = 10_000  # So many different ones fall on both sides of any cut.
# Logs of two days overlap a little at midnight. Lists that were held out at random do far more.
_EARLY_HELD_OUT = 0.25
_MOST_LATER_TRAINING = 0.05


def plan_division(
    groups: Splits,
    config: FeatureConfig,
    split_by: str | None,
    shares: Mapping[str, float] = DEFAULT_SPLIT,
) -> Division | None:
    """Returns how the `train` lists of all spans are divided, or None if `eval` is given."""
    if split_by in (None, "time") and config.with_role("time"):
        _require_later(groups, config)
    elif split_by and "eval" in groups and not config.with_role("time"):
        log.warning("%s has no effect, since %s is given.", named("split_by"), named("eval"))
    if "eval" in groups:
        return None
    lists = groups["train"]
    first, *held_out = shares
    usual = sum(shares[name] for name in held_out) / sum(shares.values())
    room = lists.share_of(round(MAX_HELD_OUT * len(held_out) / usual)) if held_out else 1
    if room == 1:
        read = functools.partial(_points_for_cuts, lists)
        return divide(choose_rule(config, read, split_by), shares)

    lesser = {name: shares[name] * room for name in held_out}
    shares = {first: sum(shares.values()) - sum(lesser.values()), **lesser}
    choice = choose_rule(config, lambda rule: lists.point_sample(rule).points, split_by)
    division = divide(choice, shares, is_bound=True)
    bound = f"Only about {MAX_HELD_OUT:,} lists are held out, since more would tell no more."
    return division._replace(sentence=f"{division.sentence} {bound}")


def bounded(held_out: Lists) -> Lists:
    """Returns the lists that a model is measured on. Those that we held out are about so many."""
    return held_out.at_most(MAX_HELD_OUT + MAX_HELD_OUT // 4)


def _points_for_cuts(lists: Lists, rule: Rule) -> np.ndarray:
    """Returns all times, but only as many hashes as tell where to cut."""
    if rule.by == "time":
        return lists.point_sample(rule).points
    parts = [np.zeros(0)]
    distinct: set[float] = set()
    for _, points in lists.with_points(rule):
        parts.append(points)
        distinct.update(points.tolist())
        if len(distinct) >= _ENOUGH_HASHES:
            break
    return np.concatenate(parts)


def _require_later(groups: Splits, config: FeatureConfig) -> None:
    """Refuses held-out lists from before or among the training lists."""
    held_out = [group for group in groups if group != "train"]
    if not held_out:
        return
    times = {}
    for group, lists in groups.items():
        times[group] = without_strays(lists.point_sample(by_time(config)).points)
    for group in held_out:
        if not (times["train"].size and times[group].size):
            continue
        is_later = times["train"] > np.quantile(times[group], _EARLY_HELD_OUT)
        if is_later.mean() > _MOST_LATER_TRAINING:
            raise DataError(
                f"The {named(group)} lists begin at {shown_time(times[group].min())}, and the "
                f"training lists go on until {shown_time(times['train'].max())}. A model that has "
                "seen the future looks better than it will be in service. Pass all the data as "
                f"{named('train')}, and the latest is held out. If time does not matter here, "
                f"pass {named('split_by', 'list')}."
            )


def query_numbers(lists: Lists, config: FeatureConfig) -> np.ndarray:
    """Returns a number for each list, which the lists of one search share."""
    return lists.points(by_group(config))
