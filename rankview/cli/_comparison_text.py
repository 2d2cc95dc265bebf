"""Compared runs as text for a terminal."""

from collections.abc import Mapping, Sequence

from rankview.cli._display import table
from rankview.evaluation import ChangedList
from rankview.experiments import ComparedRun, Comparison, HeadToHead, Pairing
from rankview.report import format_lead, format_value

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
    for split in splits:
        blocks.append(_split_table(split, runs, is_corrected=False))
        if any(split in run.corrected for run in runs):
            blocks.append(_split_table(split, runs, is_corrected=True))
    return "\n\n".join(blocks)


def describe_head_to_head(compared: HeadToHead) -> str:
    """Returns the two models' figures, and the queries that lost and gained most."""
    blocks = [compared.summary]
    if changes := compared.result.changes:
        blocks.append(
            f"Of the queries with a relevant document, {changes.worse:,} got worse, "
            f"{changes.better:,} got better and {changes.level:,} stayed level."
        )
        for title, entries in (("lost most", changes.lost), ("gained most", changes.gained)):
            if entries:
                rows = [[title, "", *compared.models], *map(_changed_row, entries)]
                blocks.append(table(rows, right_aligned_from=2))
    return "\n\n".join(blocks)


def _changed_row(entry: ChangedList) -> list[str]:
    values = [format_value(entry.before), format_value(entry.after)]
    return [_setting(entry.query), _setting(entry.text), *values]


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
    text = "-" if value is None else str(value)
    return text if len(text) <= _SHOWN_VALUE_LENGTH else f"{text[:_SHOWN_VALUE_LENGTH]}..."


def _split_table(split: str, runs: list[ComparedRun], is_corrected: bool) -> str:
    """Returns each run's raw or corrected metrics on a split, with its leads of the same kind."""
    means = [(run.corrected if is_corrected else run.means).get(split, {}) for run in runs]
    pairings = [_pairing_of(run, split, is_corrected) for run in runs]
    title = split
    if is_corrected:
        title += ", corrected for position"
    elif any(split in run.corrected for run in runs):
        title += ", on raw clicks"

    rows = [[title, *(run.folder for run in runs)]]
    for name in dict.fromkeys(name for its_means in means for name in its_means):
        rows.append([name, *(_compared_cell(name, *compared) for compared in zip(means, pairings))])
    lines = [table(rows)]
    for run, pairing in zip(runs, pairings):
        if pairing:
            lines.append(
                f"Beside each value of {run.folder} is its lead over {runs[0].folder}, "
                f"with a 95% interval from {pairing.lists:,} shared lists."
            )
        elif is_corrected and split in run.paired and split in run.corrected:
            lines.append(
                f"{run.folder} was not corrected as {runs[0].folder} was, so their values cannot "
                "be compared. Give both the same --propensities."
            )
    return "\n".join(lines)


def _pairing_of(run: ComparedRun, split: str, is_corrected: bool) -> Pairing | None:
    pairing = run.paired.get(split)
    return pairing if pairing and pairing.is_corrected == is_corrected else None


def _compared_cell(name: str, means: Mapping[str, float], pairing: Pairing | None) -> str:
    cell = format_value(means.get(name))
    if pairing and name in pairing.leads:
        cell += f"  {format_lead(pairing.leads[name])}"
    return cell
