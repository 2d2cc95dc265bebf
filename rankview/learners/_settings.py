"""The options of training."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from rankview import storage
from rankview.console import named
from rankview.errors import UsageError, suggest
from rankview.learners._memory import parse_bytes
from rankview.learners._tree_options import TreeOptions, parse_tree_options
from rankview.learners.clicks._propensities import read_propensities
from rankview.options import (
    COUNT,
    COUNTS,
    DIRECTIONS,
    EITHER,
    NUMBER,
    PAIRS,
    PROPENSITIES,
    SWITCH,
    ChecksKeywords,
    declare,
    given_in,
)

LEARNERS = ("network", "trees", "blend")
TREE_FORMATS = ("solr", "xgboost", "lightgbm")
FORMATS = (*TREE_FORMATS, "onnx")
NETWORK_RATE = 0.003
_LEAST_RATE_OF_TREES = 0.01  # The rates that suit trees, and those that suit Adam, part about here.
# What an engine may do with a missing value, besides sending it the way that a split says.
_MISSING_RULES = {"solr": ("zero",), "xgboost": ("zero", "right")}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training(ChecksKeywords):
    """How `run` and `cross_validate` train a model.

    The options from `loss` to `batch_size`, and `scorer`, are the network's. Those from
    `max_trees` to `tree_memory` are the trees'.

    Args:
      learner: `network`, `trees` or `blend`. The default is `blend`, but `network` with a scorer
        and `trees` with `monotone`. As the default, a blend leaves its network out where that is
        not expected to help.
      monotone: The direction of the score in some features, such as `{"price": "-"}`.
      list_signals: Whether a document's score may depend on the other documents of its list.
      loss: `softmax_loss`, `pairwise_logistic_loss`, `approx_ndcg_loss`, `mean_squared_loss` or,
        where TF-Ranking is installed, any other of its losses.
      hidden: The widths of the default scorer's layers.
      epochs: The most passes over the training lists.
      patience: Epochs without a better eval metric before training stops.
      learning_rate: The step size of the trees, or of the network. In a blend, one of 0.01 or more
        is the trees', and a smaller one the network's.
      batch_size: Lists in a step. Small data sets get smaller batches.
      max_list_size: Longer lists are sampled down to this for training, and only for training.
      seed: Makes a run repeatable.
      scorer: `module:function` or `file.py:function`. The function returns a Keras layer from
        `[documents, inputs]` to `[documents, 1]`, which replaces the default scorer.
      propensities: The chance that each position is looked at, top first, or a file with one a
        line. By default they are estimated from the log.
      max_trees: The most trees in the whole model.
      tree_option: LightGBM's parameters, such as `{"num_leaves": 63}`, for every set of trees.
      tree_memory: What the trees' data may take, such as `8Gi`. By default it is half of the
        memory of the machine or container.
      refit: Whether the model that is released is trained once more, on the eval lists too.
        By default it is, if there are under 50,000 documents and no eval data was given.
      for_: A format of `export`. The model does without what that cannot hold, and each version
        comes with the export.
      missing: With `for_`, what the engine does with a missing value, as for `export`.
    """

    learner: str | None = declare(
        "learner", "network, trees, or both (default: blend)", choices=LEARNERS
    )
    monotone: Mapping[str, str] | Sequence[Sequence[str]] | str = declare(
        "learner", "the direction of the trees' score in a feature", DIRECTIONS, ()
    )
    list_signals: bool = declare(
        "learner", "score each document without regard to the others in its list", SWITCH, True
    )
    loss: str = declare(
        "network",
        "softmax, pairwise_logistic, approx_ndcg, mean_squared or TF-Ranking's",
        default="softmax_loss",
        metavar="NAME",
    )
    hidden: Sequence[int] = declare("network", "the scorer's layer widths", COUNTS, (64, 32))
    epochs: int = declare("network", "the most passes over the data", COUNT, 100)
    patience: int = declare("network", "epochs without progress before stopping", COUNT, 15)
    learning_rate: float | None = declare(
        "learner", "the step size; in a blend, from 0.01 up that of the trees", NUMBER
    )
    batch_size: int = declare("network", "lists in a step", COUNT, 32)
    max_list_size: int = declare("learner", "sample longer lists, in training only", COUNT, 200)
    seed: int = declare("learner", "makes a run repeatable", COUNT, 0)
    scorer: str | None = declare(
        "learner", "a function that returns your Keras scorer", metavar="FILE.py:NAME"
    )
    propensities: Sequence[float] | storage.Path | None = declare(
        "learner", "with --position, how often each is looked at (default: estimated)", PROPENSITIES
    )
    max_trees: int | None = declare("trees", "the most trees in the whole model", COUNT)
    tree_option: Mapping[str, Any] | Sequence[Any] | str = declare(
        "trees", "any LightGBM parameter; repeat it for more", PAIRS, ()
    )
    tree_memory: str | None = declare(
        "trees",
        "what the trees' data may take, as in 8Gi (default: half of the memory)",
        metavar="SIZE",
    )
    refit: bool | None = declare(
        "learner",
        "train once more, on the eval lists too (default: on small data without --eval)",
        EITHER,
    )
    for_: str | None = declare(
        "export", "train what this format can hold, and export each version", choices=FORMATS
    )
    missing: str | None = declare(
        "export", "what the engine does with a missing value", choices=("native", "zero", "right")
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(self.hidden))
        if self.propensities is not None:  # As numbers, they reach a cluster and a cache key.
            object.__setattr__(self, "propensities", read_propensities(self.propensities))
        object.__setattr__(self, "monotone", _parse_directions(self.monotone))
        object.__setattr__(self, "tree_option", self.tree_options)
        self._check_learner()
        self._check_values()
        self._check_format()

    @property
    def directions(self) -> dict[str, str]:
        """The sign, `+` or `-`, of each feature in `monotone`."""
        return dict(_parse_directions(self.monotone))

    @property
    def tree_options(self) -> TreeOptions:
        """`tree_option` as pairs, however it was given."""
        return parse_tree_options(self.tree_option)

    @property
    def network_rate(self) -> float:
        if self.learning_rate is None or self._is_rate_of_trees:
            return NETWORK_RATE
        return self.learning_rate

    @property
    def options_for_trees(self) -> TreeOptions:
        """`tree_options`, with any `learning_rate` that is meant for the trees."""
        rate = {"learning_rate": self.learning_rate} if self._is_rate_of_trees else {}
        return parse_tree_options(rate | dict(self.tree_options))

    @property
    def _is_rate_of_trees(self) -> bool:
        if self.learning_rate is None or self.learner_name == "network":
            return False
        return self.learner_name == "trees" or self.learning_rate >= _LEAST_RATE_OF_TREES

    @property
    def given_propensities(self) -> tuple[float, ...] | None:
        """`propensities` as numbers, however they were given."""
        return None if self.propensities is None else read_propensities(self.propensities)

    @property
    def learner_name(self) -> str:
        """`learner`, or else the one that the other options call for."""
        if self.learner:
            return self.learner
        if self.scorer:
            return "network"
        return "trees" if self.monotone else "blend"

    def _check_learner(self) -> None:
        if self.learner_name not in LEARNERS:
            raise UsageError(f"learner must be network, trees or blend, got {self.learner!r}.")
        if self.learner == "trees" and self.scorer:
            raise UsageError(
                f"{named('scorer')} replaces the network. With it, pass "
                f"{named('learner', 'network')} or blend."
            )
        if self.learner_name == "network" and self.monotone:
            raise UsageError(
                f"Only trees can keep a direction. With {named('monotone')}, pass "
                f"{named('learner', 'trees')}."
            )

    def _check_format(self) -> None:
        if self.for_ is None:
            if self.missing not in (None, "native"):
                raise UsageError(
                    f"{named('missing')} is about an export. Name its format with {named('for_')}."
                )
            return
        check_format(self.for_, self.missing)
        if self.scorer:
            raise UsageError(
                f"No format can hold a {named('scorer')}. Leave that out, or {named('for_')}."
            )
        if self.for_ in TREE_FORMATS and asks_for_network(self):
            raise UsageError(
                f"The format {self.for_} cannot hold a network. Leave out {named('learner')} and "
                f"the network's options, or pass {named('for_', 'onnx')}."
            )

    def _check_values(self) -> None:
        _require_count("epochs", self.epochs, least=1)
        _require_count("patience", self.patience, least=1)
        _require_count("batch_size", self.batch_size, least=1)
        _require_count("max_list_size", self.max_list_size, least=2)
        _require_count("seed", self.seed, least=0)
        for width in self.hidden:
            _require_count("Each width in hidden", width, least=1)
        if self.max_trees is not None:
            _require_count("max_trees", self.max_trees, least=1)
        if self.tree_memory is not None:
            parse_bytes("tree_memory", self.tree_memory)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError(f"learning_rate must be above 0, got {self.learning_rate!r}.")
        if self.scorer is not None and ":" not in str(self.scorer):
            raise UsageError(
                f"scorer must be module:function or file.py:function, got {self.scorer!r}."
            )


def _require_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, numbers.Integral) or value < least:
        raise UsageError(f"{name} must be a whole number of {least} or more, got {value!r}.")


def check_format(format: str, missing: str | None) -> None:
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. {suggest(str(format), FORMATS)}")
    rules = ("native", *_MISSING_RULES.get(format, ()))
    if missing is not None and missing not in rules:
        raise UsageError(
            f"For {format}, {named('missing')} can be {' or '.join(rules)}, not {missing!r}."
        )


def asks_for_network(training: Training) -> bool:
    """Tells whether the user has chosen a learner with a network, or set one of its options."""
    if training.learner_name == "trees":
        return False
    has_rate = training.network_rate == training.learning_rate
    return bool(training.learner or training.scorer or has_rate or given_in(training, "network"))


def unused_options(training: Training) -> list[str]:
    """Returns the options that were set, and that the learner does not use."""
    other_kind = {"trees": "network", "network": "trees"}.get(training.learner_name)
    unused = list(given_in(training, other_kind)) if other_kind else []
    if training._is_rate_of_trees and "learning_rate" in dict(training.tree_options):
        unused.append("learning_rate")
    if training.scorer and "hidden" in given_in(training):
        unused.append("hidden")
    return unused


def _parse_directions(monotone: Any) -> tuple[tuple[str, str], ...]:
    """Returns sorted pairs of a name and a sign, from text, a mapping or such pairs."""
    if isinstance(monotone, str):
        parts = [part.strip().rpartition(":") for part in monotone.split(",") if part.strip()]
        pairs = [(name, sign) for name, _, sign in parts]
    elif isinstance(monotone, Mapping):
        pairs = list(monotone.items())
    else:
        pairs = list(monotone or ())

    signs = {"+": "+", "-": "-", 1: "+", -1: "-", "1": "+", "-1": "-"}
    directions = {}
    for name, sign in pairs:
        if not name or name in directions or sign not in signs:
            raise UsageError(
                "monotone names each feature once with + or -, as in price:-,rating:+."
            )
        directions[name] = signs[sign]
    return tuple(sorted(directions.items()))
