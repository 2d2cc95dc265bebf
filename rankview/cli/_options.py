"""Options that several commands share."""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any

from rankview.evaluation import METRICS, Evaluation
from rankview.learners import Training

Arguments = argparse.Namespace
KEYS = ("query", "label", "doc_id")
ROLES = ("context", "text", "categorical", "ignore", "weight", "pack")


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


def _widths(text: str) -> list[int]:
    return list(map(count, _names(text)))


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, folders or globs")


def add_features(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--features",
        metavar="FILE",
        required=required,
        help="a feature config: YAML, or a Python module",
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")


def add_columns(parser: argparse.ArgumentParser, roles: bool = True, records: bool = True) -> None:
    group = parser.add_argument_group("columns and features")
    group.add_argument("--query", metavar="COL", help="the query id (default: qid, query_id, ...)")
    group.add_argument("--label", metavar="COL", help="the label (default: label, relevance, ...)")
    group.add_argument(
        "--doc-id", metavar="COL", help="the document id (default: doc_id, docid, ...)"
    )
    if records:
        meaning = "SequenceExample feature lists are one Feature with all documents' values"
        group.add_argument("--transposed", action="store_true", help=meaning)
    if not roles:
        return
    for name, meaning in {
        "context": "columns that belong to the query",
        "text": "columns of free text",
        "categorical": "columns of categories, even if they look like numbers",
        "ignore": "columns to leave out",
    }.items():
        group.add_argument(
            f"--{name}", type=_names, action="extend", default=[], metavar="COL,COL", help=meaning
        )
    group.add_argument("--weight", metavar="COL", help="a weight for each document or each query")
    group.add_argument(
        "--pack", action="store_true", help="store the numeric columns as one vector"
    )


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


def add_settings(parser: argparse.ArgumentParser) -> None:
    def add(group: Any, defaults: Any, name: str, meaning: str, **options: Any) -> None:
        default = getattr(defaults, name)
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        meaning += "" if shown in (None, "") else f" (default: {shown})"
        group.add_argument(f"--{name.replace('_', '-')}", default=default, help=meaning, **options)

    group, training = parser.add_argument_group("training"), Training()
    add(group, training, "loss", "any TF-Ranking loss", metavar="NAME")
    add(group, training, "hidden", "the scorer's layer widths", type=_widths, metavar="N,N")
    add(group, training, "epochs", "the most passes over the data", type=count, metavar="N")
    add(
        group,
        training,
        "patience",
        "epochs without progress before stopping",
        type=count,
        metavar="N",
    )
    add(group, training, "learning_rate", "Adam's step size", type=float, metavar="X")
    add(group, training, "batch_size", "lists in a step", type=count, metavar="N")
    add(
        group,
        training,
        "max_list_size",
        "sample longer lists, in training only",
        type=count,
        metavar="N",
    )
    add(group, training, "seed", "makes a run repeatable", type=count, metavar="N")
    add(
        group,
        training,
        "scorer",
        "a function that returns your Keras scorer",
        metavar="FILE.py:NAME",
    )
    group, evaluation = parser.add_argument_group("evaluation"), Evaluation()
    add(
        group,
        evaluation,
        "metric",
        f"decides stopping and blessing: {', '.join(METRICS)}",
        metavar="NAME",
    )
    add(
        group,
        evaluation,
        "no_relevant",
        "what a list with nothing relevant counts as",
        choices=["zero", "one", "skip"],
    )
    add(
        group,
        evaluation,
        "slices",
        "context features to break metrics down by",
        type=_names,
        metavar="COL,COL",
    )
    add(
        group,
        evaluation,
        "tolerance",
        "how much worse than the last blessed model may pass",
        type=float,
        metavar="X",
    )
    add(group, evaluation, "floor", "the least metric that is blessed", type=float, metavar="X")


def settings(arguments: Arguments) -> dict[str, Any]:
    return {
        key: kind(**picked(arguments, *(field.name for field in dataclasses.fields(kind))))
        for key, kind in (("training", Training), ("evaluation", Evaluation))
    }
