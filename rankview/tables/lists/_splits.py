"""Divides the lists of a conversion between splits, such as train and eval."""

import functools
from collections.abc import Mapping

import numpy as np

from rankview import cluster
from rankview.console import log
from rankview.features import FeatureConfig
from rankview.records import Division, PointSample, Rule, choose_rule, divide
from rankview.tables.computed._columns import ComputedFeatures
from rankview.tables.lists._decoded import columns_behind, shard_as_batch
from rankview.tables.lists._grouped import Grouped, Shard


def divide_lists(
    lists: Grouped, config: FeatureConfig, shares: Mapping[str, float], split_by: str | None
) -> Division:
    """Returns where the splits meet, by the rule that `run` would choose."""

    def read_points(rule: Rule) -> np.ndarray:
        shards = lists.shards(columns_behind(rule.config))
        parts = cluster.map_shards(functools.partial(_points_of, rule), shards, "Splitting")
        return PointSample.of(parts).points

    division = divide(choose_rule(config, read_points, split_by), shares)
    log.info("%s", division.sentence)
    return division


def subfolders_of(shard: Shard, division: Division | None) -> list[str]:
    """Returns each list's split or, without a division, its group."""
    if division:
        return division.splits_at(_points_of(division.rule, shard))
    return [group for group, _, _ in shard.keys]


def _points_of(rule: Rule, shard: Shard) -> np.ndarray:
    names = columns_behind(rule.config)
    own = shard._replace(documents={n: shard.documents[n] for n in names if n in shard.documents})
    batch = shard_as_batch(rule.config, own, ComputedFeatures(rule.config))
    return rule.points_of(batch, [query for _, query, _ in shard.keys])
