"""The options of the functions that take a job, and how a settings file reaches those."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from rankview.errors import UsageError
from rankview.evaluation import Evaluation
from rankview.job._job import Job, job_options
from rankview.job._settings_file import read_settings
from rankview.learners import Training
from rankview.options import (
    COUNT,
    LIMITS,
    NUMBER,
    PAIRS,
    REPEATED,
    SWITCH,
    ColumnOptions,
    Option,
    given_in,
    options_of,
    require_known,
)

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

(FEATURES,) = options_of(Job, "config")
CV_OPTIONS = (
    Option("folds", "the number of folds", COUNT, 5, metavar="K"),
    Option("format", "of the scores", default="csv", choices=("csv", "trec")),
)
TUNE_OPTIONS = (Option("minutes", "the time to search", NUMBER, 5, metavar="M"),)
_LIMIT = "a size for every step or for single ones, as in"
PACKAGE_OPTIONS = (
    Option("image", "the container image of every step", is_required=True),
    Option("pipeline_root", "where steps keep their outputs", metavar="URI", is_required=True),
    Option(
        "target",
        "Kubeflow Pipelines 2, Vertex AI, or TFX on Argo",
        choices=("kfp", "vertex", "kfp-v1"),
        is_required=True,
    ),
    Option("serving_dir", "where blessed models go (default: ROOT/serving)", metavar="URI"),
    Option("lists_dir", "for kfp, where converted spans stay (default: ROOT/lists)", metavar="URI"),
    Option("name", "the pipeline's name (default: rankview- and a hash of the root)"),
    Option("volume", "a volume claim to mount in every step", metavar="CLAIM:/PATH"),
    Option("cpu", f"{_LIMIT} 2,train=8", LIMITS),
    Option("memory", f"{_LIMIT} 4Gi,train=16Gi", LIMITS),
    Option("pods", "the pods' sizes, places, retries and identity, as YAML", metavar="FILE"),
    Option("root_as_is", "for kfp, add no region or endpoint to an s3:// root", SWITCH, False),
    Option(
        "secret",
        "a Kubernetes secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or these keys",
        REPEATED,
        (),
        metavar="NAME[:KEY=VARIABLE,...]",
    ),
    Option("env", "a variable for every step, such as AWS_ENDPOINT_URL", PAIRS, ()),
    Option("overwrite", "replace an earlier output", SWITCH, False),
)
# A file can serve several functions, and each passes over those of these that it does not take.
_ALL_OPTIONS = (
    *options_of(Job),
    *job_options(),
    *CV_OPTIONS,
    *TUNE_OPTIONS,
    *PACKAGE_OPTIONS,
    Option("out", None),
)


def takes_settings(
    *kinds: str,
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """Decorates a function whose `**options` are `job_options(*kinds)`.

    It checks the keywords, and adds those of the file that `settings` names.
    """

    def decorate(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        signature = inspect.signature(function)
        names = [*signature.parameters][:-1] + [option.name for option in job_options(*kinds)]
        known = [*dict.fromkeys(names), "training", "evaluation", "settings"]

        @functools.wraps(function)
        def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
            require_known(keywords, known, function.__name__)
            completed = with_settings(keywords, known, function.__name__)
            for name in signature.bind_partial(*args).arguments.keys() - keywords.keys():
                completed.pop(name, None)
            return function(*args, **completed)

        return call

    return decorate


def with_settings(keywords: Mapping[str, Any], known: Sequence[str], user: str) -> dict[str, Any]:
    """Returns the keywords, with the options of the file that `settings` names in place of it."""
    given = dict(keywords)
    path = given.pop("settings", None)
    if path is None:
        return given
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"settings is the path of a file. Pass a {type(path).__name__} with **.")
    own = [option for option in _ALL_OPTIONS if option.name in known]
    if "data" in known:
        own.append(options_of(Job, "data")[0]._replace(name="data"))
    read = read_settings(path, own, _ALL_OPTIONS, user)
    overridden = given_in(keywords.get("training") or Training())
    overridden |= given_in(keywords.get("evaluation") or Evaluation())
    return {name: value for name, value in read.items() if name not in overridden} | given


def reading_settings(path: str) -> dict[str, Any]:
    """Returns what a run's settings say of its keys and its files, and any `keep`."""
    wanted = ["keep", *(option.name for option in options_of(ColumnOptions, "key", "file"))]
    settings = read_settings(path, _ALL_OPTIONS, (), "refresh")
    return {name: value for name, value in settings.items() if name in wanted}
