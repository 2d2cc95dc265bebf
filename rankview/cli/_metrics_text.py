"""Metrics as text for a terminal: those of a model, and those of runs in files."""

from collections.abc import Mapping

from rankview.cli._display import table
from rankview.evaluation import (
    NO_RELEVANT_WORDS,
    Assessment,
    Result,
    RunFigures,
    RunsResult,
    Standings,
    TrecFigures,
)
from rankview.report import format_lead, format_value, lower_case_titles, standings_rows

_SHOWN_POSITIONS = 10


def describe_result(result: Result) -> str:
    """Returns the model's metrics beside those of its rivals, and then the verdict."""
    assessment = result.assessment
    figures = _raw_figures(assessment)
    if assessment.examination:
        corrected = {name: split.deciding for name, split in assessment.splits.items()}
        curve = assessment.examination.curve[:_SHOWN_POSITIONS]
        shown_curve = ", ".join(f"{value:.2f}" for value in curve)
        figures = (
            f"On raw clicks, which favour the logged order:\n{figures}\n\n"
            f"Corrected for position:\n{_standings_table(assessment, corrected)}\n"
            f"Examination by position: {shown_curve}."
        )
    first = next(iter(assessment.splits.values()))
    for label in first.by_label or ():
        alone = {name: (split.by_label or {})[label] for name, split in assessment.splits.items()}
        figures += f"\n\nFor the label {label!r} alone:\n{_standings_table(assessment, alone)}"
    if result.frozen_counts:
        figures += f"\n\n{result.frozen_counts.sentence(assessment.metric_title)}"
    return f"{figures}\n\n{result.verdict.text}"


def _raw_figures(assessment: Assessment) -> str:
    splits = assessment.splits
    lines = [_standings_table(assessment, {name: split.raw for name, split in splits.items()})]
    without_relevant = ", ".join(
        f"{split.counts.lists_without_relevant:,} of {split.counts.lists:,} in {name}"
        for name, split in splits.items()
    )
    rule = NO_RELEVANT_WORDS[assessment.no_relevant]
    lines.append(f"Lists with nothing relevant {rule}: {without_relevant}.")
    for name, split in splits.items():
        if split.trec:
            lines.append(_trec_line(assessment, name, split.trec))
    return "\n".join(lines)


def _standings_table(assessment: Assessment, by_split: Mapping[str, Standings]) -> str:
    return table(standings_rows(assessment, by_split), right_aligned_from=2)


def _trec_line(assessment: Assessment, split: str, trec: TrecFigures) -> str:
    metric = assessment.metric
    values = f"{trec.scorers['model'][metric]:.4f} for the model"
    if "baseline" in trec.scorers:
        title = lower_case_titles(assessment)["baseline"]
        values += f" and {trec.scorers['baseline'][metric]:.4f} for {title}"
    return (
        f"In {split}, the candidates hold {trec.recall:.1%} of the relevant documents. "
        f"Under trec_eval's rules, {metric} is {values}."
    )


def describe_runs(result: RunsResult) -> str:
    """Returns any values of single queries, the means of all runs, and a note on the rules."""
    runs = result.runs
    names = list(runs[0].means)
    blocks = []
    for run in runs:
        if run.per_query is not None:
            rows = [[run.file, *names]]
            for query, values in run.per_query.items():
                rows.append([query, *(format_value(values[name]) for name in names)])
            blocks.append(table(rows, right_aligned_from=1))
    blocks.append(_means_table(runs, names))
    blocks.append(_rules_note(result))
    return "\n\n".join(blocks)


def _means_table(runs: list[RunFigures], names: list[str]) -> str:
    rows = [
        ["", *(run.file for run in runs)],
        ["queries", *(f"{run.queries:,}" for run in runs)],
    ]
    for name in names:
        rows.append([name, *(_run_cell(run, name) for run in runs)])
    return table(rows)


def _run_cell(run: RunFigures, name: str) -> str:
    cell = format_value(run.means[name])
    if name in run.leads:
        cell += f"  {format_lead(run.leads[name].lead)}"
    return cell


def _rules_note(result: RunsResult) -> str:
    sentences = [f"The gain is {result.gain}."]
    if result.convention == "trec":
        sentences.append("These are trec_eval's rules, as of its version 9.0.")
    else:
        sentences.append("All but recall measure the candidates alone.")
        sentences.append("Papers use --convention trec.")
    if len(result.runs) > 1:
        sentences.append("A lead over the first run has its 95% paired interval.")
    return " ".join(sentences)
