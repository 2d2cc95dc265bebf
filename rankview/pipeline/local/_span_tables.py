"""Converts the tables of each span into the cache, and carries any history from span to span."""

import dataclasses
import hashlib
import os
from typing import Any, NamedTuple

from rankview import storage
from rankview.console import log
from rankview.errors import RankviewError, plural
from rankview.exports import COUNTS_FOLDER
from rankview.features import (
    FeatureConfig,
    for_counting,
    has_tags,
    histories_of,
    with_inputs_of,
    without_columns,
)
from rankview.options import ColumnOptions
from rankview.pipeline.local._configs import (
    with_served_histories,
    with_served_vector_names,
    with_what_reading_decided,
)
from rankview.pipeline.local._kept_warnings import KeptWarnings, keep_warnings
from rankview.pipeline.local._step_cache import StepCache, title_with_span
from rankview.pipeline.local._window import (
    Groups,
    Span,
    Window,
    has_events_by_span,
    merge_spans,
    spans_between,
    with_events_of,
)
from rankview.serving import config_of, inputs_of_incumbents
from rankview.steps import all_files, digest, files_of_options, fingerprint
from rankview.storage import CONFIG_FILE, COUNTS_FILE, EARLIER_COUNTS_FILE, files_in
from rankview.tables import (
    Start,
    TableReader,
    convert_groups,
    load_counts,
    open_sources,
    read_header,
)

RecordWindow = dict[Span, dict[str, list[str]]]  # The record files of each group, by span.
SpanKeys = dict[Span, str]  # A span's key changes whenever the content of its files does.


class RecordFiles(NamedTuple):
    """The input as record files, with the options that read them."""

    spans: RecordWindow
    keys: SpanKeys
    columns: ColumnOptions
    conversion_findings: list[dict[str, Any]]


def span_keys(window: Window, columns: ColumnOptions) -> SpanKeys:
    """Returns a key for each span, which also changes with the files that the options name."""
    shared = fingerprint(files_of_options(with_events_of([], columns)))
    keys = {}
    with storage.listings_kept(storage.paths_among(all_files(merge_spans(window.values())))):
        for span, groups in window.items():
            if has_events_by_span(columns):
                own_events = storage.find_inputs(with_events_of([span], columns).events)
                groups = {**groups, "events": own_events}
            keys[span] = digest(fingerprint(groups), shared)
    return keys


def _span_key(files_key: str, options: ColumnOptions, counts: str | None) -> tuple[object, ...]:
    counts_key = hashlib.sha256(storage.read_bytes(counts)).hexdigest() if counts else None
    return files_key, options, counts_key


class SpanTables:
    """The tables of all spans. Each span is converted into its own folder of the cache.

    Args:
      served: The folder of the served model, if there is one.
      paths: Those that the window was found by. A history also counts their earlier spans.
    """

    def __init__(
        self,
        window: Window,
        columns: ColumnOptions,
        served: str | None,
        cache: StepCache,
        paths: Groups | None,
    ) -> None:
        self._window = window
        self._keys = span_keys(window, columns)
        self._columns = columns
        self._served = served
        self._cache = cache
        self._paths = paths
        self._warnings = KeptWarnings()
        self._converted_configs: list[FeatureConfig] = []

    def convert(self) -> RecordFiles:
        """Returns records that the new model can read, and if possible the served one too."""
        served = inputs_of_incumbents(self._served) if self._served else None
        if self._columns.config:
            config = without_columns(self._columns.config, self._columns.ignore)
        else:
            config = with_served_vector_names(self._infer_config(), served)
            if self._served and None not in self._window:
                config = with_served_histories(config, config_of(self._served))

        stored_config = None
        try:
            stored_config = with_inputs_of(served, config) if served else config
            spans, keys = self._convert_spans(stored_config)
        except RankviewError:  # A column that only the served model reads must not stop the run.
            if stored_config == config:
                raise
            spans, keys = self._convert_spans(config)
        for converted in self._converted_configs:
            config = with_what_reading_decided(config, converted)
        options = ColumnOptions(config=config)
        return RecordFiles(spans, keys, options, self._warnings.as_findings())

    def _options_under(self, config: FeatureConfig) -> ColumnOptions:
        """Returns only the options that a conversion under this config depends on."""
        return ColumnOptions(
            config=config, fills_gaps=True, **self._columns.given("key", "filter", "file")
        )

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
        columns = with_events_of(self._window, self._columns)
        config, warnings = self._convert_files(groups, columns, Start(), out)
        counts = os.path.join(out, COUNTS_FILE)
        # Where one span bears on another, each is converted again by itself.
        is_reusable = None in self._window or not (histories_of(config) or columns.events)
        for span, key in self._keys.items():
            shards = os.path.join(out, str(span))
            target = self._cache.path("converted", (key, self._options_under(config), None))
            if is_reusable and not storage.is_whole(target):
                config.save(os.path.join(shards, CONFIG_FILE))
                keep_warnings(warnings, shards)
                if storage.exists(counts):
                    storage.write_bytes(
                        os.path.join(shards, COUNTS_FILE), storage.read_bytes(counts)
                    )
                storage.replace_folder(shards, target)
            storage.remove(shards)
        storage.remove(counts)

    def _convert_spans(self, config: FeatureConfig) -> tuple[RecordWindow, SpanKeys]:
        """Returns the shards of each span under this config, and their keys."""
        options = self._options_under(config)
        counts = self._counts_before_window(config, options) if histories_of(config) else None
        spans: RecordWindow = {}
        keys: SpanKeys = {}
        for span, groups in self._window.items():
            folder = self._convert_span(span, groups, self._keys[span], options, counts)
            self._warnings.repeat_from(folder)
            self._converted_configs.append(FeatureConfig.load(os.path.join(folder, CONFIG_FILE)))
            spans[span] = {group: files_in(os.path.join(folder, group)) for group in groups}
            keys[span] = os.path.basename(folder)
            if histories_of(config):
                counts = os.path.join(folder, COUNTS_FILE)
        return spans, keys

    def _counts_before_window(self, config: FeatureConfig, options: ColumnOptions) -> str | None:
        """Returns the file of counts over all earlier spans, if there are any.

        Only those spans are read that the served model has not counted.
        """
        first = next(iter(self._window))
        if first is None or self._paths is None:
            return None
        counts, last_counted = self._served_counts(config, first)
        uncounted = spans_between(self._paths, last_counted, first)
        if uncounted:
            log.info("Counting the history of %s.", plural(len(uncounted), "earlier span"))
        only_counting = dataclasses.replace(options, config=for_counting(config), only_counts=True)
        for span, key in span_keys(uncounted, self._columns).items():
            # It may have been converted whole, while it was in the window.
            folder = self._cache.path("converted", _span_key(key, options, counts))
            if not storage.is_whole(folder):
                folder = self._convert_span(span, uncounted[span], key, only_counting, counts)
            counts = os.path.join(folder, COUNTS_FILE)
        return counts

    def _served_counts(self, config: FeatureConfig, first: int) -> tuple[str | None, int]:
        """Returns the served model's latest counts from before a span, and their last span."""
        for name in (COUNTS_FILE, EARLIER_COUNTS_FILE) if self._served else ():
            path = os.path.join(str(self._served), COUNTS_FOLDER, name)
            if storage.exists(path):
                header = read_header(path)
                is_earlier = header.span is not None and header.span < first
                if (
                    is_earlier
                    and header.covers(config)
                    and (header.each_tag or not has_tags(config))
                ):
                    return path, header.span or 0
        return None, -1

    def _convert_span(
        self, span: Span, groups: Groups, span_key: str, options: ColumnOptions, counts: str | None
    ) -> str:
        """Returns the folder of a span's shards. Its history goes on from the file `counts`."""

        def convert_into(out: str) -> None:
            start = Start(
                load_counts(counts) if counts else None, counts or "", is_sure=True, span=span
            )
            self._convert_files(groups, with_events_of([span], options), start, out)

        key = _span_key(span_key, options, counts)
        folder = self._cache.path("converted", key)
        # Inferring has shown a line for these shards already.
        is_from_inferring = storage.is_whole(folder) and self._cache.has_used("inferred")
        if not is_from_inferring:
            self._cache.run(title_with_span("Convert", span), "converted", key, convert_into)
        return folder

    def _convert_files(
        self, groups: Groups, columns: ColumnOptions, start: Start, out: str
    ) -> tuple[FeatureConfig, list[str]]:
        """Writes the shards of each group into `out/GROUP`. Returns their config, and warnings."""
        with self._warnings.collecting() as warnings:
            sources = {group: open_sources(files, columns) for group, files in groups.items()}
            reader = TableReader(columns)
            conversion = convert_groups(sources, out, reader, keep_origins=True, start=start)
        keep_warnings(warnings, out)
        return conversion.config, warnings
