"""Changes to the config that tables are converted under."""

import dataclasses
from collections.abc import Sequence

from rankview.features import (
    Feature,
    FeatureConfig,
    as_key,
    unused_name,
    values_of_setting,
    with_setting,
)


def without_columns(config: FeatureConfig, ignored: Sequence[str]) -> FeatureConfig:
    """Returns the config without these columns, since --ignore also holds for declared ones."""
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


def with_what_reading_decided(config: FeatureConfig, converted: FeatureConfig) -> FeatureConfig:
    """Adds the settings that a given config left open, and that a conversion under it found."""
    for setting in ("date_order", "libsvm_id"):
        config = with_setting(config, setting, values_of_setting(converted, setting))
    return config


def with_served_vector_names(config: FeatureConfig, served: FeatureConfig | None) -> FeatureConfig:
    """Renames packed vectors: one has a served vector's name only if their columns are equal."""
    served_features = served.examples if served else ()
    served_names = {feature.columns: feature.name for feature in served_features if feature.columns}
    unpacked_names = [feature.name for feature, _ in config.placed() if not feature.columns]
    taken = [*served_names.values(), *unpacked_names]
    examples = []
    for feature in config.examples:
        if feature.columns:
            name = served_names.get(feature.columns) or unused_name(feature.name, taken)
            examples.append(dataclasses.replace(feature, name=name))
        else:
            examples.append(feature)
    return dataclasses.replace(config, examples=examples)
