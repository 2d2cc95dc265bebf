"""Options that several commands share."""

import argparse
import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from rankview.column_options import column_options, flag
from rankview.evaluation import Evaluation
from rankview.learners import Training

Arguments = argparse.Namespace


def command(commands: Any, function: Callable[[Arguments], int | None]) -> argparse.ArgumentParser:
    """A subcommand that takes its name and its help from a function."""
    summary = str(function.__doc__)
    parser = commands.add_parser(
        function.__name__.lstrip("_"),
        help=summary[0].lower() + summary[1:-1],
        description=summary,
        allow_abbrev=False,
    )
    parser.set_defaults(command=function)
    return parser


def picked(arguments: Arguments, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number of 0 or more, got {text!r}")
    return int(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _grades(text: str) -> dict[str, float]:
    pairs = [pair.rpartition("=") for pair in _names(text)]
    with contextlib.suppress(ValueError):
        grades = {word.strip(): float(number) for word, _, number in pairs if word.strip()}
        if len(grades) == len(pairs) > 0:
            return grades
    raise argparse.ArgumentTypeError(
        f"expected each word once, as in Exact=2,Partial=1,Irrelevant=0, got {text!r}"
    )


def limits(text: str) -> dict[str, str]:
    return {step: limit for step, _, limit in (part.rpartition("=") for part in _names(text))}


def _widths(text: str) -> list[int]:
    return list(map(count, _names(text)))


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="files, folders, globs, or - for standard input"
    )


def add_features(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--features",
        metavar="FILE",
        required=required,
        help="a feature config: YAML, or a Python module",
    )


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=["csv", "trec"], default="csv", help="of the scores (default: csv)"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")


def add_columns(
    parser: argparse.ArgumentParser, roles: bool = True, records: bool = True, log: bool = False
) -> None:
    fields = column_options(
        "key", "file", *["layout"] * records, *["role", "filter"] * roles, *["log"] * (roles or log)
    )
    add_column_options(parser, fields)


def add_column_options(
    parser: argparse.ArgumentParser, fields: list[dataclasses.Field[Any]]
) -> None:
    group = parser.add_argument_group("columns and features")
    forms: dict[Any, dict[str, Any]] = {
        None: {"metavar": "COL"},
        False: {"action": "store_true"},
        (): {"type": _names, "action": "extend", "default": [], "metavar": "COL,COL"},
    }
    for field in fields:
        form = forms[field.default] | {k: v for k, v in field.metadata.items() if v and k != "kind"}
        if field.name == "grades":
            form["type"] = _grades
        group.add_argument(flag(field.name), **form)
    parser.set_defaults(column_options=[field.name for field in fields])


def columns(arguments: Arguments) -> dict[str, Any]:
    return picked(arguments, *arguments.column_options)


def add_engine(parser: argparse.ArgumentParser) -> None:
    meaning = "run the steps in this process, or as a TFX pipeline (default: tfx, if installed)"
    parser.add_argument("--engine", choices=["direct", "tfx"], help=meaning)


def add_pipeline(parser: argparse.ArgumentParser) -> None:
    data: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "PATH"}
    parser.add_argument("--train", required=True, help="training data; may hold {SPAN}", **data)
    parser.add_argument(
        "--eval", help="data for early stopping and blessing (default: 20%% of the queries)", **data
    )
    parser.add_argument("--test", help="data that is only reported on", **data)
    parser.add_argument(
        "--spans", type=count, default=1, metavar="N", help="train on the latest N spans"
    )
    parser.add_argument(
        "--beam-arg",
        dest="beam_args",
        action="append",
        default=[],
        metavar="OPTION",
        help="an option for Beam, as in --beam-arg=--direct_num_workers=2",
    )


# For each field of Training and Evaluation: its help, how it is written, and how it is parsed.
_SETTINGS: dict[str, tuple[str, str, Callable[[str], Any]]] = {
    "learner": ("network, trees, or both (default: blend)", "{network,trees,blend}", str),
    "monotone": ("the direction of the trees' score in a feature", "COL:-,COL:+", str),
    "loss": ("softmax, pairwise_logistic, approx_ndcg, mean_squared or TF-Ranking's", "NAME", str),
    "hidden": ("the scorer's layer widths", "N,N", _widths),
    "epochs": ("the most passes over the data", "N", count),
    "patience": ("epochs without progress before stopping", "N", count),
    "learning_rate": ("Adam's step size", "X", float),
    "batch_size": ("lists in a step", "N", count),
    "max_list_size": ("sample longer lists, in training only", "N", count),
    "seed": ("makes a run repeatable", "N", count),
    "scorer": ("a function that returns your Keras scorer", "FILE.py:NAME", str),
    "propensities": (
        "with --position, how often each is looked at (default: estimated)",
        "FILE",
        str,
    ),
    "metric": (
        "decides stopping and blessing: ndcg, mrr, map, precision or recall, with any @cut-off",
        "NAME",
        str,
    ),
    "no_relevant": ("what a list with nothing relevant counts as", "{zero,one,skip}", str),
    "slices": ("context features to break metrics down by", "COL,COL", _names),
    "tolerance": ("how much worse than the last blessed model may pass", "X", float),
    "floor": ("the least metric that is blessed", "X", float),
}


def add_settings(parser: argparse.ArgumentParser) -> None:
    for title, kind in (("training", Training), ("evaluation", Evaluation)):
        group = parser.add_argument_group(title)
        for name, default in ((field.name, field.default) for field in dataclasses.fields(kind)):
            if name == "list_signals":
                meaning = "score each document without regard to the others in its list"
                group.add_argument(
                    "--no-list-signals", dest=name, action="store_false", help=meaning
                )
                continue
            meaning, metavar, parse = _SETTINGS[name]
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            meaning += "" if shown in (None, "") else f" (default: {shown})"
            group.add_argument(
                flag(name), default=default, help=meaning, metavar=metavar, type=parse
            )


def settings(arguments: Arguments) -> dict[str, Any]:
    return {
        key: kind(**picked(arguments, *(field.name for field in dataclasses.fields(kind))))
        for key, kind in (("training", Training), ("evaluation", Evaluation))
    }
