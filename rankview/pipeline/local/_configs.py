"""Changes to the config that tables are converted under."""

import dataclasses

from rankview.features import (
    FeatureConfig,
    unused_name,
    values_of_setting,
    with_setting,
)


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
