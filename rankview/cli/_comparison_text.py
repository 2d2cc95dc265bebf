"""Compared runs as text for a terminal."""

from collections.abc import Mapping, Sequence

from rankview.cli._display import table
from rankview.cli._metrics_text import format_lead, format_value
from rankview.experiments import ComparedRun, Comparison

_SHOWN_DIFFERENCES = 30
_SHOWN_VALUE_LENGTH = 60


def describe_comparison(comparison: Comparison) -> str:
    """Returns what differs between the runs, and then a table of metrics for each split."""
    runs = comparison.runs
    folders = [run.folder for run in runs]
    blocks = [
        _differences_table("features", comparison.features, folders),
        _differences_table("options", comparison.options, folders),
    ]
    splits = dict.fromkeys(split for run in runs for split in run.means)
    blocks += [_split_table(split, runs) for split in splits]
    return "\n\n".join(blocks)


def _differences_table(
    title: str, differences: Mapping[str, Sequence[object]], folders: list[str]
) -> str:
    if not differences:
        return f"The {title} are the same."
    rows = [[title, *folders]]
    for name in list(differences)[:_SHOWN_DIFFERENCES]:
        rows.append([name, *(_setting(value) for value in differences[name])])
    text = table(rows)
    if len(differences) > _SHOWN_DIFFERENCES:
        text += f"\nand {len(differences) - _SHOWN_DIFFERENCES:,} more"
    return text


def _setting(value: object) -> str:
    return "-" if value is None else str(value)[:_SHOWN_VALUE_LENGTH]


def _split_table(split: str, runs: list[ComparedRun]) -> str:
    """Returns each run's metrics on a split, with a note on each run that is paired there."""
    names = dict.fromkeys(name for run in runs for name in run.means.get(split, {}))
    rows = [[split, *(run.folder for run in runs)]]
    for name in names:
        rows.append([name, *(_compared_cell(run, split, name) for run in runs)])
    lines = [table(rows)]
    for run in runs:
        if pairing := run.paired.get(split):
            correction = ", corrected for position" if pairing.is_corrected else ""
            lines.append(
                f"Beside each value of {run.folder} is its lead over {runs[0].folder}{correction}, "
                f"with a 95% interval from {pairing.lists:,} shared lists."
            )
    return "\n".join(lines)


def _compared_cell(run: ComparedRun, split: str, name: str) -> str:
    cell = format_value(run.means.get(split, {}).get(name))
    pairing = run.paired.get(split)
    if pairing and name in pairing.leads:
        cell += f"  {format_lead(pairing.leads[name])}"
    return cell
