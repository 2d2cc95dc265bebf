"""The options for training and evaluation, one for each field of Training and Evaluation."""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from rankview import _parsing
from rankview.cli._options import Arguments, values_of
from rankview.column_options import flag
from rankview.evaluation import Evaluation
from rankview.learners import Training


class _Setting(NamedTuple):
    """How a field is explained, written and parsed on the command line."""

    meaning: str
    metavar: str
    parse: Callable[[str], object]


_SETTINGS = {
    "learner": _Setting("network, trees, or both (default: blend)", "{network,trees,blend}", str),
    "monotone": _Setting("the direction of the trees' score in a feature", "COL:-,COL:+", str),
    "loss": _Setting(
        "softmax, pairwise_logistic, approx_ndcg, mean_squared or TF-Ranking's", "NAME", str
    ),
    "hidden": _Setting("the scorer's layer widths", "N,N", _parsing.counts),
    "epochs": _Setting("the most passes over the data", "N", _parsing.count),
    "patience": _Setting("epochs without progress before stopping", "N", _parsing.count),
    "learning_rate": _Setting("Adam's step size", "X", float),
    "batch_size": _Setting("lists in a step", "N", _parsing.count),
    "max_list_size": _Setting("sample longer lists, in training only", "N", _parsing.count),
    "seed": _Setting("makes a run repeatable", "N", _parsing.count),
    "scorer": _Setting("a function that returns your Keras scorer", "FILE.py:NAME", str),
    "propensities": _Setting(
        "with --position, how often each is looked at (default: estimated)",
        "FILE",
        str,
    ),
    "max_trees": _Setting("the most trees in the whole model", "N", _parsing.count),
    "tree_memory": _Setting(
        "what the trees' data may take, as in 8Gi (default: half of the memory)", "SIZE", str
    ),
    "for_": _Setting(
        "train what this format can hold, and export each version",
        "{solr,xgboost,lightgbm,onnx}",
        str,
    ),
    "missing": _Setting("what the engine does with a missing value", "{native,zero,right}", str),
    "metric": _Setting(
        "decides stopping and blessing: ndcg, mrr, map, precision or recall, with any @cut-off",
        "NAME",
        str,
    ),
    "no_relevant": _Setting("what a list with nothing relevant counts as", "{zero,one,skip}", str),
    "slices": _Setting("context features to break metrics down by", "COL,COL", _parsing.names),
    "tolerance": _Setting("how much worse than the last blessed model may pass", "X", float),
    "floor": _Setting("the least metric that is blessed", "X", float),
    "must_beat": _Setting(
        "baseline: it must beat --baseline, or else the logged order; none: ignore all rivals",
        "{baseline,none}",
        str,
    ),
}
_SWITCHES = {
    "accept_drift": "bless a model even if its data looks broken beside the served model's",
}


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Adds a group of options for training and one for evaluation. `settings` reads them."""
    for title, settings_class in (("training", Training), ("evaluation", Evaluation)):
        group = parser.add_argument_group(title)
        for field in dataclasses.fields(settings_class):
            add_setting(group, field.name, field.default)


def add_setting(group: argparse._ActionsContainer, name: str, default: object) -> None:
    """Adds the option of one field."""
    if name == "list_signals":
        meaning = "score each document without regard to the others in its list"
        group.add_argument("--no-list-signals", dest=name, action="store_false", help=meaning)
        return
    if name == "refit":
        meaning = "train once more, on the eval lists too (default: on small data without --eval)"
        group.add_argument("--refit", action=argparse.BooleanOptionalAction, help=meaning)
        return
    if name == "tree_option":
        meaning = "any LightGBM parameter; repeat it for more"
        group.add_argument(flag(name), action="append", metavar="KEY=VALUE", help=meaning)
        return
    if name in _SWITCHES:
        group.add_argument(flag(name), action="store_true", help=_SWITCHES[name])
        return
    setting = _SETTINGS[name]
    group.add_argument(
        flag(name),
        dest=name,
        default=default,
        help=setting.meaning + _default_note(default),
        metavar=setting.metavar,
        type=setting.parse,
    )


def _default_note(default: object) -> str:
    if default is None or default == ():
        return ""
    if isinstance(default, tuple):
        default = ",".join(str(value) for value in default)
    return f" (default: {default})"


def settings(arguments: Arguments) -> dict[str, Any]:
    """Returns the keywords `training` and `evaluation`, as the command line has set them."""
    return {
        "training": Training(**_field_values(arguments, Training)),
        "evaluation": Evaluation(**_field_values(arguments, Evaluation)),
    }


def _field_values(arguments: Arguments, settings_class: type) -> dict[str, Any]:
    return values_of(arguments, *(field.name for field in dataclasses.fields(settings_class)))
