"""The features that Rankview works out from others, and what they are made from."""

import dataclasses
import math
from collections.abc import Collection, Sequence

from rankview.errors import ConfigError
from rankview.features._config import FeatureConfig
from rankview.features._feature import Feature
from rankview.features._names import unused_name

LEAST_SECONDS = 1e8  # Since 1970. A smaller number is a day, by its number or written as 20260301.
# A time from here on is in thousandths of a second, or in a still finer unit. It is the year 5138.
MOST_SECONDS = 1e11


def age_feature(date: str, taken: Collection[str]) -> Feature:
    name = unused_name(f"{date}_age", taken)
    return Feature(name, "float32", math.nan, 1, computed="age", made_from=[date])


def equality_feature(of_query: str, of_document: str, taken: Collection[str]) -> Feature:
    name = unused_name(f"{of_document}_is_{of_query}", taken)
    sources = [of_query, of_document]
    return Feature(name, "float32", math.nan, 1, computed="equal", made_from=sources)


def source_names(config: FeatureConfig, computed: Sequence[Feature] | None = None) -> set[str]:
    """Returns the features that computed ones read, by default all, with the time."""
    names: set[str] = set()
    time = config.with_role("time")
    for feature in config.examples if computed is None else computed:
        if feature.computed:
            names.update(feature.made_from or ())
        if time and (feature.computed == "age" or feature.is_history):
            names.add(time.name)
    return names


def for_counting(config: FeatureConfig) -> FeatureConfig:
    """Returns what a history needs of a config, so that no other column can stop the counting."""
    histories = [feature for feature in config.examples if feature.is_history]
    needed = source_names(config, histories)
    ids = (config.query_id, config.document_id)

    def kept(features: Sequence[Feature]) -> list[Feature]:
        return [
            feature
            for feature in features
            if feature.name in needed
            or feature in ids
            or feature.is_history
            or feature.role in ("position", "label")
        ]

    return dataclasses.replace(config, context=kept(config.context), examples=kept(config.examples))


def integer_quantities(config: FeatureConfig) -> frozenset[str]:
    """Returns the inputs that are declared as one integer, and that a model reads as a float."""
    sources = source_names(config)
    return frozenset(
        feature.name
        for feature in (*config.context, *config.examples)
        if (feature.role, feature.dtype, feature.length) == ("numeric", "int64", 1)
        and not feature.bytes_of
        and feature.name not in sources
    )


def with_sources(
    config: FeatureConfig, trained: FeatureConfig, computed: Sequence[Feature] | None = None
) -> FeatureConfig:
    """Adds to a part of the trained config what its computed features read and it lacks."""
    lacking = source_names(trained, computed) - {feature.name for feature, _ in config.placed()}
    context = [feature for feature in trained.context if feature.name in lacking]
    examples = [feature for feature in trained.examples if feature.name in lacking]
    return dataclasses.replace(
        config, context=[*config.context, *context], examples=[*config.examples, *examples]
    )


def without_computed(config: FeatureConfig) -> FeatureConfig:
    examples = [feature for feature in config.examples if not feature.computed]
    return dataclasses.replace(config, examples=examples)


def with_computed_optional(config: FeatureConfig) -> FeatureConfig:
    """Returns the config under which a computed feature that a record lacks is NaN."""
    examples = [
        dataclasses.replace(feature, default_value=math.nan) if feature.computed else feature
        for feature in config.examples
    ]
    return dataclasses.replace(config, examples=examples)


def as_key(feature: Feature) -> Feature:
    """Returns a feature in a role in which it is stored, and the model does not read it."""
    if feature.is_group:
        return dataclasses.replace(feature, role="group", is_group=False)
    if not feature.is_input:
        return feature
    if feature.dtype == "float32":
        return dataclasses.replace(feature, role="id")
    return Feature(feature.name, feature.dtype, role="key").stored_as(feature)


def check_sources(config: FeatureConfig) -> None:
    """Raises unless the config declares all that its computed features are made from."""
    computed = [feature for feature in config.examples if feature.computed]
    if not computed:
        return
    context = {feature.name: feature for feature in config.context}
    examples = {feature.name: feature for feature in config.examples if feature.is_column}
    for feature in computed:
        sources = feature.made_from or ()
        problem = None
        if undeclared := [name for name in sources if name not in context | examples]:
            problem = f"is made from {undeclared[0]!r}, which the config lacks"
        elif feature.computed == "equal" and (sources[0] in examples or sources[1] in context):
            problem = "must be made from a feature of the context, and then one of the examples"
        elif feature.computed == "age" and not _is_one_number(examples.get(sources[0])):
            problem = "must be made from a date under examples, with the length 1"
        if problem:
            raise ConfigError(f"feature {feature.name!r} {problem}. Correct it, or remove it.")


def _is_one_number(feature: Feature | None) -> bool:
    return feature is not None and feature.dtype != "string" and feature.length == 1
