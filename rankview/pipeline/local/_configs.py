"""Changes to the config that tables are converted under."""

import dataclasses

from rankview.features import (
    SHARE,
    TOTAL_CLICKS,
    Feature,
    FeatureConfig,
    histories_of,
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


def with_served_histories(config: FeatureConfig, served: FeatureConfig) -> FeatureConfig:
    """Keeps the served model's half-lives and compared categories, so that its counts can go on."""
    names = {feature.name for feature, _ in config.placed()}
    old_by_keys = {(type(old), old.keys): some for old, some in histories_of(served).items()}
    examples = list(config.examples)
    for history, features in histories_of(config).items():
        old = old_by_keys.get((type(history), history.keys))
        if old is None:
            continue
        inherited = [
            dataclasses.replace(feature, plain_keys=features[0].plain_keys)
            for feature in filter(_depends_on_the_log, old)
            if names.issuperset(feature.made_from or ())
        ]
        own = list(filter(_depends_on_the_log, features))
        if own != inherited:
            place = examples.index(own[0]) if own else len(examples)
            examples[place : place + len(own)] = inherited
    return dataclasses.replace(config, examples=examples)


def _depends_on_the_log(feature: Feature) -> bool:
    return bool(feature.half_life) or feature.computed in (SHARE, TOTAL_CLICKS)
