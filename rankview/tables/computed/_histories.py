"""Declares the features that `--history` and `--recent` ask for."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from rankview.console import log, named
from rankview.errors import UsageError, first_few, suggest
from rankview.features import (
    SECONDS_A_DAY,
    Feature,
    FeatureConfig,
    History,
    Recent,
    document_id_aliases,
    first_present,
    history_features,
    recent_features,
    refresh_seconds,
    seconds_in,
    shown_duration,
    with_each_feature,
    with_keys,
    with_setting,
)
from rankview.options import ColumnOptions
from rankview.records import seconds_of
from rankview.tables._hashes import starts_of_runs
from rankview.tables.columns._declared import require_time_for_history
from rankview.tables.columns._notes import note_if_like_document_id
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._pace import half_lives_for

_MAX_ATTRIBUTES = 8
_NEARLY_ALL = 0.9
_MANY_IDS = 200  # A column of sizes or of weekdays has fewer values.
_LEAST_SHARE_SHOWN = 0.01  # Of the words in a column, for them to be ids of documents.


def history_keys(config: FeatureConfig, options: ColumnOptions) -> dict[str, tuple[str, ...]]:
    """Returns the features that each history is keyed by."""
    option = named("history" if options.history else "recent")
    if config.label is None:
        raise UsageError(
            f"{option} counts the labels. Name them with {named('label')}, or add "
            f"{named('events')}."
        )
    require_time_for_history(config, option)
    by_keys = {_key_names(history, config): history for history in options.history}
    return {history: keys for keys, history in by_keys.items()}


def with_histories(
    sample: ShownLists, options: ColumnOptions, lists_of_values: Collection[str]
) -> FeatureConfig:
    """Returns the sample's config with those features.

    Args:
      sample: Lists from all over the log.
      lists_of_values: The columns whose cells are arrays.
    """
    config = _with_refresh_time(sample, options.refresh_every)
    taken = {str(config.list_size), *(feature.name for feature, _ in config.placed())}
    added: list[Feature] = []
    for title, keys in history_keys(config, options).items():
        history = History(keys, half_lives_for(sample, keys, refresh_seconds(config)))
        added += history_features(title.replace(",", "_"), history, taken, options.plain_keys)
        taken.update(feature.name for feature in added)
    if options.recent:
        recent = _recent_of(sample, options.recent_parts, lists_of_values)
        added += recent_features(recent, taken)
        config = with_each_feature(
            config,
            lambda feature: (
                Feature(feature.name, feature.dtype, role="recent", trusted=feature.trusted)
                if feature.name in recent.past_ids
                else feature
            ),
        )
    return dataclasses.replace(config, examples=[*config.examples, *added])


def lists_of_integers(config: FeatureConfig) -> list[str]:
    """Returns the query's inputs that may be past ids."""
    return [
        feature.name
        for feature in config.context
        if (feature.role, feature.dtype) == ("numeric", "int64")
        and feature.length != 1
        and not (feature.trusted or feature.columns)
    ]


def without_past_ids_as_numbers(sample: ShownLists) -> FeatureConfig:
    """Makes keys of the lists of document ids, whose sum or mean would say nothing."""
    config = sample.config
    if config.document_id is None:
        return config
    shown = pc.unique(sample.keys(config.document_id.name).texts)
    for name in lists_of_integers(config):
        values = pc.unique(sample.keys(name).texts)
        shared = pc.sum(pc.is_in(values, shown)).as_py() or 0
        if shared > max(len(values) / 2, min(len(shown) / 3, _MANY_IDS)):
            log.warning(
                "%r holds ids of documents, so it is no input. If they are what the user clicked "
                "before, pass %s. If they are plain numbers, name it in %s.",
                name,
                named("recent", name),
                named("trust"),
            )
            config = with_keys(config, [name])
    return config


def _with_refresh_time(sample: ShownLists, refresh_every: str | None) -> FeatureConfig:
    time = sample.config.with_role("time")
    seconds = seconds_in(refresh_every) or SECONDS_A_DAY
    if time is None or seconds == SECONDS_A_DAY:
        return sample.config
    times_of_day = np.unique(seconds_of(sample.times_of_lists) % SECONDS_A_DAY)
    if seconds < SECONDS_A_DAY and len(times_of_day) == 1 and len(set(sample.times_of_lists)) > 1:
        log.warning(
            "%s has no effect, since %r tells only the day. A list sees the days before its own.",
            named("refresh_every", refresh_every),
            time.name,
        )
        return sample.config
    return with_setting(sample.config, "refresh_every", {time.name: shown_duration(seconds)})


def _key_names(history: str, config: FeatureConfig) -> tuple[str, ...]:
    features = [feature for feature in (*config.context, *config.examples) if feature.is_column]
    names = [feature.name for feature in features if not feature.columns]
    document_id = config.document_id
    keys = []
    for key in history.split(","):
        name = first_present([key], names)
        if not name and document_id and first_present([key], document_id_aliases(document_id.name)):
            name = document_id.name
        if first_present([key], [label.name for label in config.labels]):
            raise UsageError(f"{key!r} is the label, so it cannot be a key of {named('history')}.")
        if not name:
            raise UsageError(
                f"There is no column {key!r} for {named('history')}. {suggest(key, names)}"
            )
        note_if_like_document_id(name, document_id.name if document_id else None, named("history"))
        keys.append(name)
    return tuple(keys)


def _recent_of(sample: ShownLists, names: list[str], lists_of_values: Collection[str]) -> Recent:
    config = sample.config
    option = named("recent")
    if config.document_id is None:
        raise UsageError(f"{option} needs the documents' ids. Name them with {named('doc_id')}.")
    document = config.document_id.name
    columns = [feature.name for feature in (*config.context, *config.examples)]
    for name in names:
        if name == document or name not in columns:
            raise UsageError(
                f"{option} takes the column of the user or the session, or one of past ids, and "
                f"{name!r} is none of those. {suggest(name, columns)}"
            )
    past_ids = [
        name for name in names if name in lists_of_values or _holds_spaced_ids(sample, name)
    ]
    attributes = [
        feature.name
        for feature in config.examples
        if feature.role == "categorical" and _belongs_to_documents(sample, feature.name, document)
    ][:_MAX_ATTRIBUTES]
    if attributes:
        log.info("Documents are compared with the recent ones by: %s.", first_few(attributes))
    user = [name for name in names if name not in past_ids]
    return Recent(tuple(user), tuple(past_ids), document, tuple(sorted(attributes)))


def _holds_spaced_ids(sample: ShownLists, name: str) -> bool:
    """Tells a cell such as `N5 N6` from a user's name that has a space."""
    texts = sample.keys(name).texts
    if not pc.any(pc.match_substring(texts, " ")).as_py():
        return False
    words = pc.split_pattern(texts, " ").flatten()
    shown = sample.keys(sample.config.document_id.name).texts  # type: ignore[union-attr]
    return pc.mean(pc.is_in(words, shown)).as_py() >= _LEAST_SHARE_SHOWN


def _belongs_to_documents(sample: ShownLists, name: str, document: str) -> bool:
    """Tells a brand from a category such as the kind of match, which changes from list to list."""
    entries = sample.entries([name])
    ids = sample.single_hashes(document)
    values = np.zeros(len(ids), np.uint64)
    np.add.at(values, entries.documents, entries.hashes)
    order = np.argsort(ids, kind="stable")
    is_repeat = ~starts_of_runs(ids[order])
    are_same = ~starts_of_runs(values[order])[is_repeat]
    return len(np.unique(values)) > 1 and are_same.sum() >= _NEARLY_ALL * len(are_same)
