"""Opens a user's lists with what measuring a model takes: labels, and the columns of a log."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from rankview import storage, tables
from rankview.console import log
from rankview.errors import first_few
from rankview.features import Expectations, Feature, FeatureConfig, with_brought_ids
from rankview.options import ColumnOptions
from rankview.records import ListBatch
from rankview.records.checks import with_key_names
from rankview.serving._inputs import (
    ids_of_tables,
    record_batches,
    stored_ids,
    stored_types,
    with_ids,
    with_stored_recent_ids,
)
from rankview.serving._shards import Shards, stored_lists

_MEASURING_ROLES = ("position", "group", "baseline", "label")


class LabelledLists(NamedTuple):
    """Lists that can be read several times. Their config lacks what the data lacks."""

    config: FeatureConfig
    read_batches: Callable[[], Iterator[ListBatch]]
    shards: Shards  # On a cluster, these take its place.


@contextlib.contextmanager
def labelled_lists(
    data: Any,
    trained: FeatureConfig,
    expected: Expectations,
    counts: "tables.Counts | None",
    **columns: Any,
) -> Iterator[LabelledLists]:
    """Opens tables or record files for a model that was trained on a config."""
    files = storage.find_inputs(tables.as_inputs(data))
    if not tables.are_tables(files, ColumnOptions(config=trained)):
        yield _open_records(tables.record_files(files), trained, counts, columns)
        return

    config = _with_measuring_features(with_ids(trained, *ids_of_tables(trained)), trained)
    config = _with_label_type(with_brought_ids(config), "float32")
    sources, options = tables.sources_of(
        files, config=config, is_scoring=True, expected=expected, **columns
    )
    reader = tables.TableReader(options)
    with tables.grouped_lists(sources, reader, counts) as lists:
        present = {name for name, typer in reader.typers.items() if typer.present}
        config = reader.as_read(_without_absent(options.config or config, present))
        yield LabelledLists(
            config, lambda: lists.batches(config), Shards(lists.shards, config, counts)
        )


def _open_records(
    files: list[str],
    trained: FeatureConfig,
    counts: "tables.Counts | None",
    columns: dict[str, Any],
) -> LabelledLists:
    options = with_key_names(ColumnOptions(config=trained, **columns), files)
    trained = options.config or trained
    types = stored_types(files[0], options)
    config = _with_measuring_features(with_ids(trained, *stored_ids(types, options)), trained)
    config = with_stored_recent_ids(config, types)
    if config.label and options.label and (options.label, False) in types:
        if options.label != config.label.name:
            config = dataclasses.replace(config, label=Feature(options.label, "float32"))
        config = _with_label_type(config, types[options.label, False])
    config = _without_absent(config, {name for name, _ in types})
    return LabelledLists(
        config,
        lambda: record_batches(files, config, options.transposed, counts),
        Shards(stored_lists(files, config, options.transposed), config, counts),
    )


def _with_measuring_features(config: FeatureConfig, trained: FeatureConfig) -> FeatureConfig:
    """Adds the label and the roles of a log to a config of inputs and ids."""
    group = trained.with_role("group")
    context = [
        dataclasses.replace(feature, is_group=True)
        if group and group.is_group and feature.name == group.name
        else feature
        for feature in config.context
    ]
    present = {feature.name for feature, _ in config.placed()}  # A history's key may be the group.

    def of_log(features: Sequence[Feature]) -> list[Feature]:
        measuring = [feature for feature in features if feature.role in _MEASURING_ROLES]
        return [feature for feature in measuring if feature.name not in present]

    context += of_log(trained.context)
    examples = [*config.examples, *of_log(trained.examples)]
    return FeatureConfig(context, examples, trained.label, "list size", trained.proto)


def _with_label_type(config: FeatureConfig, dtype: str) -> FeatureConfig:
    if config.label is None:
        return config
    return dataclasses.replace(config, label=dataclasses.replace(config.label, dtype=dtype))


def _without_absent(config: FeatureConfig, present: Collection[str]) -> FeatureConfig:
    """Returns the config with its inputs, and with those other features that the data has."""

    absent_labels = [repr(label.name) for label in config.labels if label.name not in present]
    if 0 < len(absent_labels) < len(config.labels):
        log.warning(
            "The data lacks the label %s, so it has no sum of labels.", first_few(absent_labels)
        )

    def is_kept(feature: Feature) -> bool:
        if feature.role == "label":
            return not absent_labels
        return feature.is_input or feature.name in present

    return dataclasses.replace(
        config,
        context=[
            feature for feature in config.context if is_kept(feature) or feature == config.query_id
        ],
        examples=[feature for feature in config.examples if is_kept(feature)],
        label=None if absent_labels else config.label,
    )
