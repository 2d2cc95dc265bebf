"""cv and compare."""

import json
import os
from typing import Any

from rankview.cli import _display, _options
from rankview.cli._failures import failures_to
from rankview.cli._options import Arguments, picked
from rankview.errors import DataError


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
    from rankview.pipeline import LOG_FILE, cross_validate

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
    from rankview.pipeline import compare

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
                kind = ", corrected for position," * paired["is_corrected"]
                blocks[-1] += (
                    f"\nThe lead of {run['folder']}{kind} has a 95% interval from "
                    f"{paired['lists']:,} shared lists."
                )
    return "\n\n".join(blocks)


def _cell(run: dict[str, Any], split: str, name: str) -> str:
    value = run["metrics"].get(split, {}).get(name)
    lead = run.get("paired", {}).get(split, {}).get("leads", {}).get(name)
    shown = "-" if value is None else f"{value:.4f}"
    return f"{shown}  {_display.lead(lead['lead'], lead['interval'])}" if lead else shown
