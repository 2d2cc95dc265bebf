"""Which columns are inputs: those that the user trusts or ignores, and those that are only keys."""

import dataclasses
from collections.abc import Collection, Sequence

from rankview.console import named
from rankview.errors import UsageError, suggest
from rankview.features._computed import as_key
from rankview.features._config import FeatureConfig
from rankview.features._feature import SHARE, Feature
from rankview.features._histories import attribute_of
from rankview.features._log_names import looks_like_person
from rankview.features._names import first_present
from rankview.features._variants import with_each_feature

_DOUBTED_ROLES = ("key", "position", "time")


def with_trust(config: FeatureConfig, names: Sequence[str]) -> FeatureConfig:
    """Returns the config in which these columns are trusted inputs."""
    holders = {
        name: feature
        for feature in (*config.context, *config.examples)
        for name in feature.columns or [feature.name]
    }
    trusted = set()
    for requested in names:
        name = first_present([requested], holders)
        if name is None:
            raise UsageError(
                f"There is no feature {requested!r} to trust. {suggest(requested, holders)}"
            )
        if not holders[name].is_input and holders[name].role not in (*_DOUBTED_ROLES, "recent"):
            raise UsageError(
                f"{name!r} has the role {holders[name].role}, so it cannot be an input. Take it "
                f"out of {named('trust')}."
            )
        trusted.add(holders[name].name)
    return with_each_feature(
        config, lambda feature: _as_trusted(feature) if feature.name in trusted else feature
    )


def _as_trusted(feature: Feature) -> Feature:
    role = feature.role
    if role in _DOUBTED_ROLES:
        role = "categorical" if role == "key" else "numeric"
    return dataclasses.replace(feature, role=role, trusted=True)


def may_identify(feature: Feature) -> bool:
    """Returns whether a feature is an untrusted input of a type that ids have."""
    return feature.is_input and feature.dtype != "float32" and not feature.trusted


def inputs_named_like_people(config: FeatureConfig) -> list[str]:
    features = filter(may_identify, (*config.context, *config.examples))
    return [feature.name for feature in features if looks_like_person(feature.name)]


def with_keys(config: FeatureConfig, names: Collection[str]) -> FeatureConfig:
    """Returns the config in which these features are keys, and no inputs."""
    return with_each_feature(
        config, lambda feature: as_key(feature) if feature.name in names else feature
    )


def without_columns(config: FeatureConfig, ignored: Sequence[str]) -> FeatureConfig:
    """Returns the config without these columns, since --ignore also holds for declared ones."""
    shares = [feature for feature in config.examples if feature.computed == SHARE]
    ignored = [*ignored, *(share.name for share in shares if attribute_of(share) in ignored)]
    kept_histories = [
        feature for feature in config.examples if feature.is_history and feature.name not in ignored
    ]
    keys = {key for feature in kept_histories for key in feature.made_from or ()}
    return dataclasses.replace(
        config,
        context=_features_without(config.context, ignored, keys),
        examples=_features_without(config.examples, ignored, keys),
    )


def _features_without(
    features: Sequence[Feature], ignored: Sequence[str], keys: set[str]
) -> list[Feature]:
    """A history's key stays, though not as an input. An age or an equality goes with its column."""
    kept = []
    for feature in features:
        is_from_ignored = feature.computed and not set(feature.made_from or ()).isdisjoint(ignored)
        if is_from_ignored and not feature.is_history:
            continue
        if feature.name in keys and feature.name in ignored:
            kept.append(as_key(feature))
        elif feature.columns:
            columns = [name for name in feature.columns if name not in ignored]
            if columns:
                kept.append(dataclasses.replace(feature, columns=columns, length=len(columns)))
        elif feature.name not in ignored:
            kept.append(feature)
    return kept
