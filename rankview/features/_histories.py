"""The features that are counted from a log: a key's past clicks, and a user's recent ones."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rankview.features._config import FeatureConfig
from rankview.features._durations import DAILY, SECONDS_A_DAY, seconds_in, shown_duration
from rankview.features._feature import (
    HISTORY_MEASURES,
    HISTORY_TIMES,
    KEYED_MEASURES,
    RECENT_MEASURES,
    SHARE,
    TOTAL_CLICKS,
    TREND,
    Feature,
)
from rankview.features._names import unused_name

BROUGHT = "recent"  # In a request's context: the ids that its user clicked last.
BROUGHT_IDS = Feature(BROUGHT, "string", role="recent", optional=True)
FOREVER = 1e15  # A half-life under which nothing fades.


class History(NamedTuple):
    """What one `--history` counts. The half-lives are in days: FOREVER, if any, and then rising."""

    keys: tuple[str, ...]
    half_lives: tuple[float, ...]


class Recent(NamedTuple):
    """What `--recent` follows.

    Attributes:
      user: The features that tell whose list it is.
      past_ids: The features that hold ids which were clicked before.
      document: The document id.
      attributes: The categories that a document is compared by.
    """

    user: tuple[str, ...]
    past_ids: tuple[str, ...]
    document: str
    attributes: tuple[str, ...] = ()

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.user, *self.past_ids, self.document)


def histories_of(config: FeatureConfig) -> dict[History | Recent, list[Feature]]:
    """Returns all that a config counts, with the features that each gives."""
    return dict([*keyed_histories(config).items(), *recents_of(config).items()])


def keyed_histories(config: FeatureConfig) -> dict[History, list[Feature]]:
    by_keys: dict[tuple[str, ...], list[Feature]] = {}
    for feature in config.examples:
        if feature.computed in KEYED_MEASURES:
            by_keys.setdefault(tuple(feature.made_from or ()), []).append(feature)
    histories = {}
    for keys, features in by_keys.items():
        half_lives = {feature.half_life_days for feature in features if feature.half_life}
        totals = {FOREVER for feature in features if feature.computed in (TOTAL_CLICKS, TREND)}
        # The keys that are kept are chosen by their views, which needs a half-life.
        histories[History(keys, (*totals, *sorted(half_lives or [365.0])))] = features
    return histories


def recents_of(config: FeatureConfig) -> dict[Recent, list[Feature]]:
    columns_of_ids = {feature.name for feature, _ in config.placed() if feature.role == "recent"}
    by_names: dict[tuple[str, ...], list[Feature]] = {}
    for feature in config.examples:
        if feature.computed in (*RECENT_MEASURES, SHARE):
            names = tuple(feature.made_from or ())
            by_names.setdefault(names[:-1] if feature.computed == SHARE else names, []).append(
                feature
            )
    recents = {}
    for (*sources, document), features in by_names.items():
        attributes = {attribute_of(feature) for feature in features if feature.computed == SHARE}
        user = tuple(name for name in sources if name not in columns_of_ids)
        past_ids = tuple(name for name in sources if name in columns_of_ids)
        recents[Recent(user, past_ids, document, tuple(sorted(attributes)))] = features
    return recents


def attribute_of(share: Feature) -> str:
    return (share.made_from or [""])[-1]


def refresh_seconds(config: FeatureConfig) -> int:
    """Returns how often the counts are renewed."""
    time = config.with_role("time")
    return seconds_in((time and time.refresh_every) or DAILY)


def has_tags(config: FeatureConfig) -> bool:
    """Tells whether a key of a history may be a list of categories."""
    keys = {key for history in keyed_histories(config) for key in history.keys}
    features = [feature for feature, _ in config.placed() if feature.name in keys]
    return any(feature.role == "categorical" and feature.length != 1 for feature in features)


def history_features(
    title: str, history: History, taken: Collection[str], plain_keys: bool = False
) -> list[Feature]:
    """Declares a history. It has no defaults, so that a record which lacks it is refused."""

    def declared(suffix: str, measure: str, half_life: int | str | None = None) -> Feature:
        return Feature(
            unused_name(f"{title}_{suffix}", taken),
            "float32",
            length=1,
            computed=measure,
            made_from=history.keys,
            half_life=half_life,
            plain_keys=plain_keys,
        )

    # A pair of keys has too few clicks to show a trend.
    has_trends = len(history.keys) == 1
    measures = [name for name in HISTORY_MEASURES if has_trends or name != TREND]
    features = []
    for days in history.half_lives:
        duration = shown_duration(round(days * SECONDS_A_DAY))
        half_life = int(days) if days % 1 == 0 else duration
        features += [declared(f"{name}_{duration}", name, half_life) for name in measures]
    others = [TOTAL_CLICKS, *HISTORY_TIMES] if has_trends else HISTORY_TIMES
    return features + [declared(name, name) for name in others]


def recent_features(recent: Recent, taken: Collection[str]) -> list[Feature]:
    def declared(name: str, measure: str, sources: Sequence[str]) -> Feature:
        name = unused_name(name, taken)
        return Feature(name, "float32", length=1, computed=measure, made_from=sources)

    shares = [
        declared(f"{SHARE}_{name}", SHARE, [*recent.keys, name]) for name in recent.attributes
    ]
    return [declared(name, name, recent.keys) for name in RECENT_MEASURES] + shares


def with_brought_ids(config: FeatureConfig, dtype: str = "string") -> FeatureConfig:
    """Returns the config of lists to score, which may bring the ids that were clicked last."""
    if not recents_of(config) or any(feature.name == BROUGHT for feature, _ in config.placed()):
        return config
    brought = dataclasses.replace(BROUGHT_IDS, dtype=dtype)
    return dataclasses.replace(config, context=[*config.context, brought])


def needed_keys(config: FeatureConfig, are_ids_brought: bool) -> set[str]:
    """Returns the features without which every document or user would seem to be new."""
    keys = {key for history in keyed_histories(config) for key in history.keys}
    for recent in recents_of(config):
        keys.update([recent.document] if are_ids_brought else recent.keys)
    return keys
