"""What an engine gives back, and which ones this environment has."""

import importlib.util
from collections.abc import Sequence
from typing import NamedTuple

from rankview import learners, storage
from rankview.console import named
from rankview.errors import UsageError
from rankview.evaluation import Result
from rankview.exports import require_writer
from rankview.learners import Training

_INSTALL_IN_FULL = "Install Rankview without RANKVIEW_SCORING_ONLY, on Linux or macOS for arm64"
_REMEDIES = {
    "tensorflow": f"TensorFlow. {_INSTALL_IN_FULL}",
    "lightgbm": f"LightGBM. {_INSTALL_IN_FULL}",
    "tfx": 'TFX. Install Rankview with its extra "tfx"',
    "optuna": 'Optuna. Install Rankview with its extra "tune"',
    "kfp": 'the Kubeflow SDK. Install Rankview with its extra "kfp"',
}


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
    engine = engine or ("tfx" if beam_args else "direct")
    if engine == "tfx" and storage.is_remote(out):
        raise UsageError(
            f"The TFX engine keeps SQLite in its folder. Give a local {named('out')}, or pass "
            f"{named('engine', 'direct')}."
        )
    if engine == "tfx" and is_like_pattern(storage.absolute(out)):
        raise UsageError(
            f"TFX would take {storage.absolute(out)} for a pattern, and read other folders. "
            f"Give an {named('out')} without *, ? and [, or pass {named('engine', 'direct')}."
        )
    if engine == "tfx":
        require("tfx", named("engine", "tfx"))
    elif beam_args:
        raise UsageError(
            f"The direct engine does not use Beam. With {named('beam_args')}, pass "
            f"{named('engine', 'tfx')}."
        )
    require("tensorflow", "Training")
    return engine


def can_use_tfx(out: storage.Path) -> bool:
    is_plain_folder = not storage.is_remote(out) and not is_like_pattern(storage.absolute(out))
    return is_plain_folder and importlib.util.find_spec("tfx") is not None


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
    if training.learner_name == "trees":
        require("lightgbm", "Training trees")
    else:
        require("tensorflow", "Training a network")


def check_learner(training: Training) -> None:
    """Finds a wrong loss or scorer before any step has run. Either loads TensorFlow."""
    if training.loss != Training.loss:
        learners.get_loss(training.loss)
    if training.scorer:
        learners.load_scorer(training.scorer)
    if training.for_:
        require_writer(training.for_)
    if training.learner_name != "network":
        learners.require_lightgbm()
