"""Before either engine starts: converts tables, settles the config and refuses bad data."""

import dataclasses
import itertools
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rankview import storage
from rankview.column_options import ColumnOptions, flag
from rankview.errors import UsageError
from rankview.features import Feature, FeatureConfig, unused_name
from rankview.pipeline.local._step_cache import StepCache, with_span
from rankview.pipeline.local._window import Groups, Window, joined
from rankview.steps import check, digest, fingerprint, read_findings, side_table_files
from rankview.storage import CONFIG_FILE, matching_files
from rankview.tables import TableReader, are_tables, convert_groups, open_sources


class Staged(NamedTuple):
    spans: Window  # Record files.
    keys: dict[int | None, str]  # Changes whenever the content of a span's files does.
    config: FeatureConfig
    findings: list[dict[str, Any]]


def stage(
    window: Window, columns: ColumnOptions, served: FeatureConfig | None, cache: StepCache
) -> Staged:
    window, keys, columns = converted(window, columns, served, cache)
    files = joined(window.values())
    checked = cache.run("Check", "checked", (keys, columns), lambda out: check(files, columns, out))
    config = columns.config or FeatureConfig.load(os.path.join(checked, CONFIG_FILE))
    return Staged(window, keys, config, read_findings(checked))


def converted(
    window: Window, columns: ColumnOptions, served: FeatureConfig | None, cache: StepCache
) -> tuple[Window, dict[int | None, str], ColumnOptions]:
    """Record files in place of any tables, a key for each span, and the options that read them."""
    sides = side_table_files(columns)
    keys = {span: fingerprint(groups | sides) for span, groups in window.items()}
    if are_tables(list(itertools.chain(*joined(window.values()).values()))):
        config = columns.config or _inferred(window, keys, columns, cache)
        config = _without(config, columns.ignore) if columns.config else _renamed(config, served)

        def convert(stored: ColumnOptions) -> tuple[Window, ColumnOptions]:
            return {s: _converted(s, window[s], keys[s], stored, cache) for s in window}, stored

        wider = None
        try:
            wider = _with_dropped(config, served) if served else config
            window, stored = convert(_converting(columns, wider))
        except ValueError:  # A column that only the served model reads must not stop the run.
            if wider == config:
                raise
            window, stored = convert(_converting(columns, config))
        keys = {span: digest(key, stored) for span, key in keys.items()}
        columns = ColumnOptions(config=config)
    else:
        _check_record_options(columns)
    cache.keep_only_used("converted")
    return window, keys, columns


def _convert(groups: Groups, columns: ColumnOptions, out: str) -> FeatureConfig:
    sources = {group: open_sources(files, columns) for group, files in groups.items()}
    return convert_groups(sources, out, TableReader(columns), keep_origins=True).config


def _inferred(
    window: Window, keys: dict[int | None, str], columns: ColumnOptions, cache: StepCache
) -> FeatureConfig:
    """Inferring converts all spans, so their shards are kept where `_converted` will look."""

    def infer(out: str) -> None:
        groups = {
            f"{span}/{group}": files for span in window for group, files in window[span].items()
        }
        config = _convert(groups, columns, out)
        for span, key in keys.items():
            target = cache.path("converted", (key, _converting(columns, config)))
            if not storage.is_whole(target):
                with storage.staged(target, overwrite=True) as temporary:
                    os.makedirs(os.path.dirname(temporary), exist_ok=True)
                    shutil.move(os.path.join(out, str(span)), temporary)
            storage.remove(os.path.join(out, str(span)))

    folder = cache.run("Convert", "inferred", (keys, columns), infer)
    return FeatureConfig.load(os.path.join(folder, CONFIG_FILE))


def _converted(
    span: int | None, groups: Groups, key: str, columns: ColumnOptions, cache: StepCache
) -> Groups:
    folder = cache.path("converted", (key, columns))
    if not (storage.is_whole(folder) and cache.has_used("inferred")):
        cache.run(
            with_span("Convert", span),
            "converted",
            (key, columns),
            lambda out: _convert(groups, columns, out),
        )
    return {group: matching_files(os.path.join(folder, group)) for group in groups}


def _converting(columns: ColumnOptions, config: FeatureConfig) -> ColumnOptions:
    """What a conversion under this config depends on."""
    return ColumnOptions(config=config, **columns.given("key", "filter", "file"))


def _without(config: FeatureConfig, ignored: Sequence[str]) -> FeatureConfig:
    """--ignore also holds for the columns that a config declares."""

    def kept(features: Sequence[Feature]) -> Iterator[Feature]:
        for feature in features:
            if left := [name for name in feature.columns or () if name not in ignored]:
                yield dataclasses.replace(feature, columns=left, length=len(left))
            elif not feature.columns and feature.name not in ignored:
                yield feature

    return dataclasses.replace(
        config, context=[*kept(config.context)], examples=[*kept(config.examples)]
    )


def _renamed(config: FeatureConfig, served: FeatureConfig | None) -> FeatureConfig:
    """A packed vector shares its name with the served model's only if their columns are equal."""
    theirs = {f.columns: f.name for f in served.examples if f.columns} if served else {}
    taken = [*theirs.values(), *(f.name for f, _ in config.placed() if not f.columns)]
    examples = [
        dataclasses.replace(f, name=theirs.get(f.columns) or unused_name(f.name, taken))
        if f.columns
        else f
        for f in config.examples
    ]
    return dataclasses.replace(config, examples=examples)


def _with_dropped(config: FeatureConfig, served: FeatureConfig) -> FeatureConfig:
    """Keeps the columns that only the served model reads, so that it can be compared fairly."""
    served = served.inputs()
    taken = {config.list_size, *(feature.name for feature, _ in config.placed())}
    context, examples = (
        [
            # Lenient, since the new data need not suit the old model.
            dataclasses.replace(
                f, default_value=math.nan if f.default_value is None else f.default_value
            )
            if f.columns
            else f
            if f.text_model
            else Feature(f.name, f.dtype, role=f.role, bytes_of=f.bytes_of)
            for f in place
            if f.name not in taken
        ]
        for place in (served.context, served.examples)
    )
    return dataclasses.replace(
        config, context=[*config.context, *context], examples=[*config.examples, *examples]
    )


def _check_record_options(columns: ColumnOptions) -> None:
    if for_tables := [name for name in columns.given("role", "filter", "file") if name != "text"]:
        raise UsageError(
            f"{flag(for_tables[0])} is for tables. For records, edit the features.yaml that "
            "`rankview inspect --write-features` writes, and pass --features."
        )
    config = columns.config
    for name, declared in (
        [(columns.label, config.label), (columns.query, config.query_id)] if config else []
    ):
        if name and name != getattr(declared, "name", None):
            raise UsageError(
                f"The config does not give {name!r} that role. Leave the option out, or edit it."
            )
