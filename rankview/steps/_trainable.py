"""What a config needs before a model can be built from it."""

import dataclasses

from rankview.console import log, named
from rankview.errors import ConfigError, UsageError, suggest
from rankview.evaluation import Evaluation, check_slices
from rankview.exports import fitting_format
from rankview.features import FeatureConfig, check_sources, inputs_named_like_people, unused_name
from rankview.learners import Training, lightgbm_settings, unused_options
from rankview.records.checks import without_people

_MAX_INPUTS = 50_000


def trainable_config(
    config: FeatureConfig, training: Training, evaluation: Evaluation
) -> FeatureConfig:
    """Returns the config with a list size, or raises an error that says what it lacks."""
    config = without_people(config, inputs_named_like_people(config))
    _check_features(config)
    check_sources(config)
    if training.propensities and not config.with_role("position"):
        raise UsageError(
            f"{named('propensities')} needs to know where each document was shown. Add "
            f"{named('position')}."
        )
    _check_monotone(config, training)
    if training.learner_name != "network":
        lightgbm_settings(training.tree_options)
    fitting_format(config, training)  # It refuses a config that leaves nothing to learn from.
    _note_unused_options(training)
    return measurable_config(config, evaluation)


def measurable_config(config: FeatureConfig, evaluation: Evaluation) -> FeatureConfig:
    """Returns the config with a list size, if it has what the evaluation asks for."""
    has_rival = config.with_role("baseline") or config.with_role("position")
    if evaluation.must_beat == "baseline" and not has_rival:
        raise UsageError(
            f"{named('must_beat', 'baseline')} has nothing to beat. Name the scores of today's "
            f"ranker with {named('baseline')}, or its order with {named('position')}."
        )
    check_slices(config, evaluation.slices)
    names = [feature.name for feature, _ in config.placed()]
    list_size = config.list_size or unused_name("example_list_size", names)
    return dataclasses.replace(config, list_size=list_size)


def _note_unused_options(training: Training) -> None:
    for name in unused_options(training):
        user = (
            "your scorer"
            if training.scorer and name == "hidden"
            else f"the {training.learner_name}"
        )
        hint = f" {named('tree_option')} has set it." if name == "learning_rate" else ""
        log.warning("%s has no effect on %s.%s", named(name), user, hint)


def _check_features(config: FeatureConfig) -> None:
    if config.label is None:
        raise ConfigError(
            f"There is no label to learn from. Name it with {named('label')}, or declare it in "
            "the config."
        )
    if not any(feature.is_input for feature in config.examples):
        raise ConfigError(
            "The documents have no feature to learn from. Declare one under examples."
        )
    width = sum(feature.length or 1 for feature, _ in config.placed() if feature.role == "numeric")
    if width > _MAX_INPUTS:
        raise ConfigError(
            f"The model takes up to {_MAX_INPUTS:,} numbers a document, not {width:,}. "
            "Leave some out."
        )


def _check_monotone(config: FeatureConfig, training: Training) -> None:
    single_numbers: list[str] = []
    for feature in config.examples:
        if feature.role != "numeric":
            continue
        if feature.columns:
            single_numbers += feature.columns
        elif feature.length == 1:
            single_numbers.append(feature.name)
    for name in training.directions:
        if name not in single_numbers:
            raise UsageError(
                f"{named('monotone')} needs a single number of each document, and {name!r} is "
                f"none. {suggest(name, single_numbers)}"
            )
