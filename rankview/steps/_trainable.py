"""What a config needs before a model can be built from it."""

import dataclasses

from rankview.errors import ConfigError, UsageError, suggest
from rankview.evaluation import Evaluation, check_slices
from rankview.features import FeatureConfig, unused_name
from rankview.learners import Training

_MAX_INPUTS = 50_000


def trainable(config: FeatureConfig, training: Training, evaluation: Evaluation) -> FeatureConfig:
    """The config with a list size, or an error that says what it lacks."""
    if config.label is None:
        raise ConfigError(
            "There is no label to learn from. Name it with --label, or declare it in the config."
        )
    if all(not feature.is_input for feature in config.examples):
        raise ConfigError(
            "The documents have no feature to learn from. Declare one under examples."
        )
    width = sum(f.length or 1 for f, _ in config.placed() if f.role == "numeric")
    if width > _MAX_INPUTS:
        raise ConfigError(
            f"The model takes up to {_MAX_INPUTS:,} numbers a document, not {width:,}. "
            "Leave some out."
        )
    if training.propensities and not config.with_role("position"):
        raise UsageError(
            "--propensities needs to know where each document was shown. Add --position."
        )
    numbers = [
        name
        for f in config.examples
        if f.role == "numeric"
        for name in f.columns or [f.name] * (f.length == 1)
    ]
    for name in (name for name in training.directions if name not in numbers):
        raise UsageError(
            f"--monotone needs a single number of each document, and {name!r} is none. "
            f"{suggest(name, numbers)}"
        )
    check_slices(config, evaluation.slices)
    names = [feature.name for feature, _ in config.placed()]
    return dataclasses.replace(
        config, list_size=config.list_size or unused_name("example_list_size", names)
    )
