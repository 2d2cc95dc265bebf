"""What an engine is given and gives back, and which ones this environment has."""

import importlib.util
from collections.abc import Sequence
from typing import NamedTuple

from rankview import storage
from rankview.errors import UsageError
from rankview.evaluation import Evaluation, Result
from rankview.features import FeatureConfig
from rankview.learners import Training
from rankview.pipeline.local._folder import RunFolder
from rankview.pipeline.local._staging import Staged
from rankview.records import Division
from rankview.releases import Pushing

_INSTALL_IN_FULL = "Install Rankview without RANKVIEW_SCORING_ONLY, on Linux or macOS for arm64"
_REMEDIES = {
    "tensorflow": f"TensorFlow. {_INSTALL_IN_FULL}",
    "lightgbm": f"LightGBM. {_INSTALL_IN_FULL}",
    "tfx": 'TFX. Install Rankview with its extra "tfx"',
    "optuna": 'Optuna. Install Rankview with its extra "tune"',
    "kfp": 'the Kubeflow SDK. Install Rankview with its extra "kfp"',
}


class Job(NamedTuple):
    """The checked data and the settings that an engine trains a model from."""

    folder: RunFolder
    staged: Staged
    config: FeatureConfig
    transposed: bool
    training: Training
    evaluation: Evaluation
    served: str | None  # The last blessed model.
    split_by: str | None = None
    division: Division | None = None  # Of the training data, where a run holds the eval lists out.
    pushing: Pushing = Pushing()


class Outcome(NamedTuple):
    """The folders that an engine has filled."""

    evaluated: str  # It holds metrics.json.
    result: Result  # As that file has it.
    logs: str  # Of the train step.
    model: str
    pushed: str | None  # The model's version, unless it was refused or is not to be pushed.
    used: Sequence[str] = ()  # The outputs of all steps, unless the step cache knows them.


def choose_engine(engine: str | None, beam_args: Sequence[str] = (), out: storage.Path = "") -> str:
    """Returns the engine that was asked for, or else the default, once it is known to work."""
    if engine not in (None, "direct", "tfx"):
        raise UsageError(f"engine must be direct or tfx, got {engine!r}.")
    if storage.is_remote(out):
        if engine == "tfx":
            raise UsageError(
                "The TFX engine keeps SQLite in its folder. "
                "Give a local --out, or pass --engine direct."
            )
        engine = "direct"
    if is_like_pattern(storage.absolute(out)):
        if engine == "tfx":
            raise UsageError(
                f"TFX would take {storage.absolute(out)} for a pattern, and read other folders. "
                "Give an --out without *, ? and [, or pass --engine direct."
            )
        engine = "direct"
    if engine is None:
        engine = "tfx" if importlib.util.find_spec("tfx") else "direct"
    if engine == "tfx":
        require("tfx", "--engine tfx")
    elif beam_args:
        raise UsageError("The direct engine does not use Beam. With --beam-arg, pass --engine tfx.")
    require("tensorflow", "Training")
    return engine


def is_like_pattern(path: str) -> bool:
    """Returns whether TensorFlow and Beam, which have no literal paths, would expand this one."""
    return any(character in path for character in "*?[")


def is_beyond_tfx(path: str) -> bool:
    """Returns whether a path is in a store that TFX, which reads through TensorFlow, lacks."""
    return storage.is_remote(path) and not path.startswith(("gs://", "file://"))


def require(package: str, purpose: str) -> None:
    """Raises an error that says how to install a package, unless it is installed."""
    if importlib.util.find_spec(package) is None:
        raise UsageError(f"{purpose} needs {_REMEDIES[package]}.")


def require_learner(training: Training) -> None:
    """Asks for what a learner needs if it writes no SavedModel. Trees do without TensorFlow."""
    if training.learner == "trees":
        require("lightgbm", "Training trees")
    else:
        require("tensorflow", "Training a network")
