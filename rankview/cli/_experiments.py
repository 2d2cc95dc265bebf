"""cv, compare and evaluate."""

import json
import os
from typing import Any

from rankview.cli import _display, _options
from rankview.cli._failures import failures_to
from rankview.cli._options import Arguments, picked
from rankview.column_options import column_options
from rankview.errors import DataError, UsageError


def add_cv(commands: Any) -> None:
    parser = _options.command(commands, _cv)
    _options.add_paths(parser)
    parser.add_argument("--folds", type=_options.count, default=5, metavar="K", help="(default: 5)")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="the folder for scores and the report"
    )
    _options.add_format(parser)
    _options.add_features(parser)
    _options.add_columns(parser)
    _options.add_settings(parser)


def _cv(arguments: Arguments) -> None:
    """Cross-validate by query, and write the out-of-fold scores."""
    from rankview.experiments import cross_validate
    from rankview.pipeline import LOG_FILE

    options = picked(arguments, "folds", "format", "features") | _options.columns(arguments)
    with failures_to(os.path.join(arguments.out, LOG_FILE)):
        result = cross_validate(
            arguments.paths, arguments.out, **options, **_options.settings(arguments)
        )
    _display.show(f"\n{_display.metrics(result)}\n\n{result['verdict']}")
    _display.show(f"Scores: {os.path.join(arguments.out, f'scores.{arguments.format}')}")
    _display.show(f"Report: {os.path.join(arguments.out, 'report.html')}")


def add_compare(commands: Any) -> None:
    parser = _options.command(commands, _compare)
    parser.add_argument(
        "folders", nargs="+", metavar="DIR", help="folders of run or cv; the first is the reference"
    )
    _options.add_json(parser)


def _compare(arguments: Arguments) -> None:
    """Put runs side by side, with paired intervals against the first."""
    from rankview.experiments import compare

    result = compare(arguments.folders)
    _display.show(json.dumps(result, indent=2) if arguments.json else _comparison(result))
    for run in result["runs"][1:]:
        reasons = "; ".join(f"on {split}, {why}" for split, why in run["unpaired"].items())
        if not run["paired"]:
            raise DataError(
                f"{run['folder']} cannot be paired with {arguments.folders[0]}: {reasons}. "
                "Measure both on the same lists."
            )
        if reasons:
            _display.warn(f"{run['folder']} is not paired {reasons}.")


def _comparison(result: dict[str, Any]) -> str:
    runs, blocks = result["runs"], []
    folders = [run["folder"] for run in runs]
    for title, differing in result["differences"].items():
        rows = [
            [name, *("-" if v is None else str(v)[:60] for v in values)]
            for name, values in differing.items()
        ]
        more = f"\nand {len(rows) - 30:,} more" * (len(rows) > 30)
        blocks.append(
            _display.table([[title, *folders], *rows[:30]], len(runs) + 1) + more
            if rows
            else f"The {title} are the same."
        )
    for split in dict.fromkeys(split for run in runs for split in run["metrics"]):
        names = dict.fromkeys(name for run in runs for name in run["metrics"].get(split, ()))
        rows = [[name, *(_cell(run, split, name) for run in runs)] for name in names]
        blocks.append(_display.table([[split, *folders], *rows], len(runs) + 1))
        for run in runs[1:]:
            if paired := run["paired"].get(split):
                kind = ", corrected for position" * paired["is_corrected"]
                blocks[-1] += (
                    f"\nBeside each value of {run['folder']} is its lead over {folders[0]}{kind}, "
                    f"with a 95% interval from {paired['lists']:,} shared lists."
                )
    return "\n\n".join(blocks)


def _cell(run: dict[str, Any], split: str, name: str) -> str:
    value = run["metrics"].get(split, {}).get(name)
    lead = run.get("paired", {}).get(split, {}).get("leads", {}).get(name)
    shown = "-" if value is None else f"{value:.4f}"
    return f"{shown}  {_display.lead(lead['lead'], lead['interval'])}" if lead else shown


def add_evaluate(commands: Any) -> None:
    parser = _options.command(commands, _evaluate)
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="FILE",
        help="TREC runs or score files; the first is the reference",
    )
    parser.add_argument(
        "--metrics", metavar="A,B", help="ndcg, mrr, map, precision or recall, with any @cut-off"
    )
    parser.add_argument(
        "--convention",
        choices=["rankview", "trec"],
        default="rankview",
        help="measure the candidates alone, or as trec_eval does (default: rankview)",
    )
    parser.add_argument(
        "--gain", choices=["exponential", "linear"], help="(default: linear for trec)"
    )
    parser.add_argument(
        "--relevant",
        type=float,
        metavar="X",
        help="the least label that is relevant (default: any above 0)",
    )
    parser.add_argument(
        "--no-relevant",
        default="zero",
        choices=["zero", "one", "skip"],
        help="what a query with nothing relevant counts as",
    )
    parser.add_argument("--per-query", action="store_true", help="also give each query's values")
    _options.add_json(parser)
    names = ("judgments", "unjudged", "query", "doc_id", "label", "grades", "encoding")
    _options.add_column_options(
        parser, [f for f in column_options("key", "role", "file") if f.name in names]
    )


def _evaluate(arguments: Arguments) -> None:
    """Measure runs or score files against judgments."""
    from rankview.evaluation import evaluate_runs

    if not arguments.judgments:
        raise UsageError("There is nothing to measure against. Name a file with --judgments.")
    options = picked(
        arguments,
        "convention",
        "gain",
        "relevant",
        "no_relevant",
        "per_query",
        *["metrics"] * bool(arguments.metrics),
    )
    result = evaluate_runs(arguments.paths, **options, **_options.columns(arguments))
    _display.show(json.dumps(result, indent=2) if arguments.json else _evaluation(result))


def _evaluation(result: dict[str, Any]) -> str:
    runs, blocks = result["runs"], []
    names = list(runs[0]["metrics"])
    for run in (run for run in runs if "per_query" in run):
        rows = [
            [query, *("-" if v is None else f"{v:.4f}" for v in values.values())]
            for query, values in run["per_query"].items()
        ]
        blocks.append(_display.table([[run["file"], *names], *rows], 1))

    def cell(run: dict[str, Any], name: str) -> str:
        lead = run.get("leads", {}).get(name)
        return f"{run['metrics'][name]:.4f}" + (
            f"  {_display.lead(lead['lead'], lead['interval'])}" if lead else ""
        )

    rows = [
        ["", *(run["file"] for run in runs)],
        ["queries", *(f"{run['queries']:,}" for run in runs)],
    ]
    blocks.append(
        _display.table(
            rows + [[name, *(cell(run, name) for run in runs)] for name in names], len(runs) + 1
        )
    )
    note = (
        "These are trec_eval's rules."
        if result["convention"] == "trec"
        else "All but recall measure the candidates alone. Papers use --convention trec."
    )
    leads = " A lead over the first run has its 95% paired interval." * (len(runs) > 1)
    return "\n\n".join([*blocks, f"The gain is {result['gain']}. {note}{leads}"])
