"""What the search may change. Whatever the user has set stays as it is."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from rankview.learners import Training, asks_for_network, lightgbm_settings
from rankview.options import given_in

_USUAL = "usual"  # Each set of trees keeps the value that Rankview gives it.

_OF_TREES: dict[str, BaseDistribution] = {
    "num_leaves": IntDistribution(4, 127, log=True),
    "min_data_in_leaf": IntDistribution(2, 300, log=True),
    "lambda_l2": FloatDistribution(0.01, 100, log=True),
    "bagging_fraction": FloatDistribution(0.5, 1, step=0.1),
    "feature_fraction": CategoricalDistribution([_USUAL, 0.15, 0.4, 0.7, 1.0]),
    "learning_rate": CategoricalDistribution([_USUAL, 0.03, 0.06, 0.12]),
    "extra_trees": CategoricalDistribution([_USUAL, "true", "false"]),
}
_OF_NETWORK: dict[str, BaseDistribution] = {
    "hidden": CategoricalDistribution(["16", "32,16", "64,32", "128,64", "256,128,64"]),
    "learning_rate": FloatDistribution(0.0003, 0.02, log=True),
    "batch_size": CategoricalDistribution([8, 16, 32, 64]),
    "loss": CategoricalDistribution(
        ["softmax_loss", "pairwise_logistic_loss", "approx_ndcg_loss", "mean_squared_loss"]
    ),
}
_OF_BLEND = {"network": CategoricalDistribution(["with", "without"])}


def search_space(training: Training, learner: str) -> dict[str, BaseDistribution]:
    """The trees' options are searched or, if the learner is the network alone, its options."""
    chosen = given_in(training)
    if learner == "network":
        fixed = {*chosen, "hidden"} if training.scorer else set(chosen)
        return {name: values for name, values in _OF_NETWORK.items() if name not in fixed}
    fixed = set(lightgbm_settings(training.options_for_trees))
    space = {name: values for name, values in _OF_TREES.items() if name not in fixed}
    if learner == "blend" and not asks_for_network(training):
        space |= _OF_BLEND
    return space


def with_choices(training: Training, learner: str, choices: Mapping[str, Any]) -> Training:
    """Returns the settings of the trial that has made these choices."""
    values = changes_in(choices)
    if learner == "network":
        if "hidden" in values:
            values["hidden"] = [int(width) for width in values["hidden"].split(",")]
        return dataclasses.replace(training, **values)
    if values.pop("network", "with") == "without":
        training = dataclasses.replace(training, learner="trees")
    return dataclasses.replace(training, tree_option=dict(training.tree_options) | values)


def changes_in(choices: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the choices that change something, with numbers short enough to read."""
    return {
        name: float(f"{value:.3g}") if isinstance(value, float) else value
        for name, value in choices.items()
        if value != _USUAL
    }
