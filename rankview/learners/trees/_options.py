"""The user's own LightGBM parameters: which of them can hold here."""

import re
from typing import Any

from rankview.console import named
from rankview.errors import UsageError, suggest
from rankview.learners._tree_options import TreeOptions
from rankview.learners.trees._booster import require_lightgbm

_MAX_LEAVES = 256  # What our scorer takes.
_BY_COLUMN = "It goes by column, and the trees read signals in place of your columns."
_NOT_IN_MODEL = "Rankview's trees cannot hold such a model."
_NOT_OF_TRAINING = "It has no effect, since Rankview reads the data and scores the trees itself."
_OF_CLUSTER = "Rankview sets it when the trees grow on a Dask cluster."
_OUR_OPTIONS = {
    "num_iterations": "max_trees",
    "metric|eval_at|first_metric_only": "metric",
    "categorical_feature": "categorical",
    "monotone_constraints": "monotone",
    "lambdarank_position_bias_regularization": "position",
}
_REFUSED = {
    "early_stopping_min_delta": "Use early_stopping_round.",
    "interaction_constraints|feature_contri|max_bin_by_feature": _BY_COLUMN,
    r"cegb_penalty_feature_\w+|forced\w+": _BY_COLUMN,
    "linear_tree|linear_lambda|zero_as_missing|num_class": _NOT_IN_MODEL,
    r"\w+_column|\w*predict\w*|pred_\w+|convert_\w+|(in|out)put_\w+": _NOT_OF_TRAINING,
    "data|valid|task|config|header|two_round|save_binary|snapshot_freq": _NOT_OF_TRAINING,
    r"machine\w+|num_machines|local_listen_port|tree_learner|pre_partition": _OF_CLUSTER,
}


def lightgbm_settings(options: TreeOptions) -> dict[str, Any]:
    """Returns the options under LightGBM's main names, which outrank any other name."""
    if not options:
        return {}
    # LightGBM has no public list of its parameters.
    aliases = require_lightgbm().basic._ConfigAliases._get_all_param_aliases()
    main_names = {alias: main for main, names in aliases.items() for alias in names}
    settings = {}
    for name, value in options:
        if name not in main_names:
            raise UsageError(f"LightGBM has no parameter {name!r}. {suggest(name, main_names)}")
        if main_names[name] in settings:
            raise UsageError(
                f"{named('tree_option')} sets {main_names[name]} under two names. Keep one."
            )
        if reason := _reason_to_refuse(main_names[name], value):
            raise UsageError(f"The tree option {name}={value} cannot be used. {reason}")
        settings[main_names[name]] = value
    if "bagging_fraction" in settings:  # Alone, it has no effect.
        settings.setdefault("bagging_freq", 1)
    return settings


def _reason_to_refuse(name: str, value: Any) -> str | None:
    for pattern, option in _OUR_OPTIONS.items():
        if re.fullmatch(pattern, name):
            return f"Pass {named(option)}."
    for pattern, reason in _REFUSED.items():
        if re.fullmatch(pattern, name):
            return reason
    if name == "boosting" and value not in ("gbdt", "gbrt", "goss"):
        return "Early stopping needs trees that stay as they were grown: gbdt or goss."
    if name == "objective" and re.match("multi|softmax|ova|ovr|none|null|custom|na$", str(value)):
        return "Choose one of LightGBM's own that gives one score, such as lambdarank."
    if name == "num_leaves" and not (isinstance(value, int) and 2 <= value <= _MAX_LEAVES):
        return f"A tree has from 2 to {_MAX_LEAVES} leaves."
    if name == "learning_rate" and (isinstance(value, str) or not value > 0):
        return "It must be a number above 0."
    if name == "early_stopping_round" and not (isinstance(value, int) and value > 0):
        return "It must be a whole number above 0."
    return None
