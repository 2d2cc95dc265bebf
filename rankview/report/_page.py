"""The page: one file, with no script and nothing to fetch."""

import importlib.resources

import jinja2

from rankview.evaluation import NO_RELEVANT_WORDS, Result, RunDetails
from rankview.records.checks import describe_finding
from rankview.report import _plots


def render(result: Result) -> str:
    """Returns the page for a result that has the details of its run."""
    assessment = result.assessment
    details = result.details
    if details is None:
        raise ValueError("A page needs the details of the run, and this result has none.")
    # Slices, the data's shape and the worst lists are shown for the first split alone.
    first_name, first = next(iter(assessment.splits.items()))
    return _template().render(
        result=result,
        assessment=assessment,
        details=details,
        metric=assessment.metric,
        first_name=first_name,
        first=first,
        trec_by_split={name: split.trec for name, split in assessment.splits.items() if split.trec},
        titles=assessment.rival_titles(),
        rule=NO_RELEVANT_WORDS[assessment.no_relevant],
        findings=[describe_finding(finding) for finding in details.findings],
        plots=_draw_plots(result, details, first_name),
    )


def _template() -> jinja2.Template:
    source = importlib.resources.files("rankview.report").joinpath("page.html")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(source.read_text(encoding="utf-8"))


def _draw_plots(result: Result, details: RunDetails, split: str) -> dict[str, str]:
    """Returns each chart that the result has figures for, by its name in the template."""
    assessment = result.assessment
    plots = {}
    if details.history:
        plots["curves"] = _plots.learning_curves(details.history, assessment.metric)
    if assessment.examination:
        plots["positions"] = _plots.position_bias(assessment.examination)
    plots["data"] = _plots.data_shape(assessment.splits[split].counts)
    plots["importance"] = _plots.importance(result.importance.drops, assessment.metric)
    return plots
