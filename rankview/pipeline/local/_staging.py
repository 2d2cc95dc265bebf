"""Before either engine starts: converts tables, settles the config and refuses bad data."""

import os
import shutil
from typing import Any, NamedTuple

from rankview import storage
from rankview.column_options import ColumnOptions, flag
from rankview.errors import UsageError
from rankview.features import Feature, FeatureConfig, with_inputs_of
from rankview.pipeline.local._configs import (
    with_served_vector_names,
    with_what_reading_decided,
    without_columns,
)
from rankview.pipeline.local._kept_warnings import KeptWarnings, keep_warnings
from rankview.pipeline.local._step_cache import StepCache, title_with_span
from rankview.pipeline.local._window import Groups, Span, Window, merge_spans
from rankview.steps import all_files, check, digest, files_of_options, fingerprint, read_findings
from rankview.storage import CONFIG_FILE, files_in
from rankview.tables import TableReader, are_tables, convert_groups, open_sources

SpanKeys = dict[Span, str]  # A span's key changes whenever the content of its files does.


class RecordFiles(NamedTuple):
    """The input as record files, with the options that read them."""

    spans: Window
    keys: SpanKeys
    columns: ColumnOptions
    conversion_findings: list[dict[str, Any]]


class Staged(NamedTuple):
    """The input as record files that have passed the checks, with their config."""

    spans: Window
    keys: SpanKeys
    config: FeatureConfig
    findings: list[dict[str, Any]]
    conversion_findings: list[dict[str, Any]]  # The user has seen these already.

    @property
    def all_findings(self) -> list[dict[str, Any]]:
        return self.conversion_findings + self.findings


def stage(
    window: Window, columns: ColumnOptions, served: FeatureConfig | None, cache: StepCache
) -> Staged:
    """Converts any tables and checks all records. `served` is the config of the served model."""
    spans, keys, columns, conversion_findings = convert_tables(window, columns, served, cache)
    files = merge_spans(spans.values())
    checked = cache.run("Check", "checked", (keys, columns), lambda out: check(files, columns, out))
    config = columns.config or FeatureConfig.load(os.path.join(checked, CONFIG_FILE))
    return Staged(spans, keys, config, read_findings(checked), conversion_findings)


def convert_tables(
    window: Window, columns: ColumnOptions, served: FeatureConfig | None, cache: StepCache
) -> RecordFiles:
    """Converts the input if it is tables. Record files stay where they are."""
    keys = span_keys(window, columns)
    if are_tables(all_files(merge_spans(window.values()))):
        records = _Tables(window, keys, columns, cache).convert(served)
    else:
        _check_record_options(columns)
        records = RecordFiles(window, keys, columns, conversion_findings=[])
    cache.keep_only_used("converted")
    return records


def span_keys(window: Window, columns: ColumnOptions) -> SpanKeys:
    """Returns a key for each span, which also changes with the files that the options name."""
    shared = fingerprint(files_of_options(columns))
    return {span: digest(fingerprint(groups), shared) for span, groups in window.items()}


class _Tables:
    """The tables of all spans. Each span is converted into its own folder of the cache."""

    def __init__(
        self, window: Window, keys: SpanKeys, columns: ColumnOptions, cache: StepCache
    ) -> None:
        self._window = window
        self._keys = keys
        self._columns = columns
        self._cache = cache
        self._warnings = KeptWarnings()
        self._converted_configs: list[FeatureConfig] = []

    def convert(self, served: FeatureConfig | None) -> RecordFiles:
        """Returns records that the new model can read, and if possible the served one too."""
        if self._columns.config:
            config = without_columns(self._columns.config, self._columns.ignore)
        else:
            config = with_served_vector_names(self._infer_config(), served)

        stored_config = None
        try:
            stored_config = with_inputs_of(served, config) if served else config
            spans, keys = self._convert_spans(stored_config)
        except ValueError:  # A column that only the served model reads must not stop the run.
            if stored_config == config:
                raise
            spans, keys = self._convert_spans(config)
        for converted in self._converted_configs:
            config = with_what_reading_decided(config, converted)
        options = ColumnOptions(config=config)
        return RecordFiles(spans, keys, options, self._warnings.as_findings())

    def _options_under(self, config: FeatureConfig) -> ColumnOptions:
        """Returns only the options that a conversion under this config depends on."""
        return ColumnOptions(config=config, **self._columns.given("key", "filter", "file"))

    def _infer_config(self) -> FeatureConfig:
        key = (self._keys, self._columns)
        folder = self._cache.run("Convert", "inferred", key, self._infer_into)
        self._warnings.repeat_from(folder)
        return FeatureConfig.load(os.path.join(folder, CONFIG_FILE))

    def _infer_into(self, out: str) -> None:
        """Infers the config by converting all spans, whose shards are then kept for reuse."""
        groups = {
            f"{span}/{group}": files
            for span, span_groups in self._window.items()
            for group, files in span_groups.items()
        }
        config, warnings = self._convert_files(groups, self._columns, out)
        for span, key in self._keys.items():
            shards = os.path.join(out, str(span))
            target = self._cache.path("converted", (key, self._options_under(config)))
            if not storage.is_whole(target):
                config.save(os.path.join(shards, CONFIG_FILE))
                keep_warnings(warnings, shards)
                with storage.staged(target, overwrite=True) as temporary:
                    os.makedirs(os.path.dirname(temporary), exist_ok=True)
                    shutil.move(shards, temporary)
            storage.remove(shards)

    def _convert_spans(self, config: FeatureConfig) -> tuple[Window, SpanKeys]:
        """Returns the shards of each span under this config, and their keys."""
        options = self._options_under(config)
        spans = {span: self._convert_span(span, options) for span in self._window}
        keys = {span: digest(key, options) for span, key in self._keys.items()}
        return spans, keys

    def _convert_span(self, span: Span, options: ColumnOptions) -> Groups:
        groups = self._window[span]
        key = (self._keys[span], options)
        folder = self._cache.path("converted", key)
        # Inferring has shown a line for these shards already.
        is_from_inferring = storage.is_whole(folder) and self._cache.has_used("inferred")
        if not is_from_inferring:
            title = title_with_span("Convert", span)
            self._cache.run(
                title, "converted", key, lambda out: self._convert_files(groups, options, out)
            )
        self._warnings.repeat_from(folder)
        self._converted_configs.append(FeatureConfig.load(os.path.join(folder, CONFIG_FILE)))
        return {group: files_in(os.path.join(folder, group)) for group in groups}

    def _convert_files(
        self, groups: Groups, columns: ColumnOptions, out: str
    ) -> tuple[FeatureConfig, list[str]]:
        """Writes the shards of each group into `out/GROUP`. Returns their config, and warnings."""
        with self._warnings.collecting() as warnings:
            sources = {group: open_sources(files, columns) for group, files in groups.items()}
            conversion = convert_groups(sources, out, TableReader(columns), keep_origins=True)
        keep_warnings(warnings, out)
        return conversion.config, warnings


def _check_record_options(columns: ColumnOptions) -> None:
    """Refuses options that only tables can follow, and those that contradict the config."""
    for_tables = [name for name in columns.given("role", "filter", "file") if name != "text"]
    if for_tables:
        raise UsageError(
            f"{flag(for_tables[0])} is for tables. For records, edit the features.yaml that "
            "`rankview inspect --write-features` writes, and pass --features."
        )
    if columns.config:
        _check_role(columns.label, columns.config.label)
        _check_role(columns.query, columns.config.query_id)


def _check_role(name: str | None, declared: Feature | None) -> None:
    if name and (declared is None or declared.name != name):
        raise UsageError(
            f"The config does not give {name!r} that role. Leave the option out, or edit it."
        )
