"""Connects grouped lists with the features that are computed from them."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from rankview import cluster
from rankview.features import Feature, FeatureConfig, for_counting
from rankview.tables._values import Arrays, to_column
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.computed._declarations import may_compute, with_computed
from rankview.tables.computed._histories import (
    history_keys,
    lists_of_integers,
    with_histories,
    without_past_ids_as_numbers,
)
from rankview.tables.formats._source import RISE_TIMES, RISES
from rankview.tables.history._counted_log import CountedLog, Start
from rankview.tables.history._lists import ShownLists
from rankview.tables.lists._grouped import Grouped, Shard

Result = TypeVar("Result")

_SAMPLE_DOCUMENTS = 500_000


def with_computed_features(
    config: FeatureConfig, reader: TableReader, lists: Grouped
) -> FeatureConfig:
    """Adds to an inferred config what the options ask for, and what its first lists suggest."""
    options = reader.options
    if config.document_id and (suspects := lists_of_integers(config)):
        sample = lists.even_sample([*suspects, config.document_id.name], _SAMPLE_DOCUMENTS)
        config = without_past_ids_as_numbers(_as_lists(config, sample))
    if not may_compute(config, options):
        return config
    features = (*config.context, *config.examples)
    names = [feature.name for feature in features if _may_be_a_source(feature)]
    config = with_computed(_as_lists(config, lists.first_lists(names)), reader.date_columns)
    if not options.counts_history:
        return config
    keys = [name for keys in history_keys(config, options).values() for name in keys]
    ids = [config.document_id.name] if config.document_id else []
    names += [*keys, *ids, *options.recent_parts]
    sample = lists.even_sample(names, _SAMPLE_DOCUMENTS)
    lists_of_values = {name for name, typer in reader.typers.items() if typer.is_list}
    return with_histories(_as_lists(config, sample), options, lists_of_values)


def _may_be_a_source(feature: Feature) -> bool:
    return feature.role in ("categorical", "time") or feature.dtype == "int64"


def count_history(
    config: FeatureConfig,
    lists: Grouped,
    start: Start,
    stack: contextlib.ExitStack,
    with_features: bool = True,
) -> CountedLog:
    """Counts the config's histories. The parts of the log are the shards."""
    names = _counted_names(config)
    as_lists = functools.partial(_as_lists, config, names=names)

    def read_here() -> Iterator[ShownLists]:
        return map(as_lists, lists.shards(names))

    workers = cluster.current()
    read_parts = workers.start(as_lists, lists.shards()).copy if workers else read_here
    return CountedLog(config, read_parts, start, stack, with_features)


def history_columns(config: FeatureConfig, counted: CountedLog | None, shard: Shard) -> Arrays:
    if counted is None:
        return {}
    return counted.columns_of(shard.number, _as_lists(config, shard, _counted_names(config)))


def map_with_history(
    work: Callable[..., Result],
    lists: Grouped,
    config: FeatureConfig,
    counted: CountedLog | None,
    title: str,
) -> Iterator[Result]:
    """Gives the work each shard, and then its history features in any number of dicts."""
    if workers := cluster.current():
        history = counted.spread_columns() if counted else []
        return workers.map(work, lists.shards(), *history, title=title)
    return (work(shard, history_columns(config, counted, shard)) for shard in lists.shards())


def _counted_names(config: FeatureConfig) -> set[str]:
    names = {feature.name for feature, _ in for_counting(config).placed()}
    return {*names, RISE_TIMES, RISES}


def _as_lists(
    config: FeatureConfig, shard: Shard, names: Collection[str] | None = None
) -> ShownLists:
    in_context = {feature.name for feature in config.context}
    arrays = {name: array for name, array in shard.documents.items() if name not in in_context}
    arrays |= {name: array for name, array in shard.context.items() if name in in_context}
    columns = {name: to_column(arrays[name]) for name in names or arrays if name in arrays}
    return ShownLists(config, columns, shard.document_splits)
