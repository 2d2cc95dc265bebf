"""The page: one file, with no script and nothing to fetch."""

import importlib.resources
from typing import Any

import jinja2

from rankview.evaluation import NO_RELEVANT_WORDS, baseline_titles
from rankview.records.checks import describe_finding
from rankview.report import _plots


def render(result: dict[str, Any]) -> str:
    """The page for the content of a metrics.json."""
    source = (
        importlib.resources.files("rankview.report")
        .joinpath("page.html")
        .read_text(encoding="utf-8")
    )
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    splits = list(result["counts"])
    return environment.from_string(source).render(
        result=result,
        metric=result["metric"],
        splits=splits,
        titles=baseline_titles(result),
        rule=NO_RELEVANT_WORDS[result["conventions"]["no_relevant"]],
        findings=list(map(describe_finding, result["findings"])),
        plots={
            "curves": result["history"]
            and _plots.learning_curves(result["history"], result["metric"]),
            "positions": "positions" in result
            and _plots.position_bias(result["position_bias"], result["positions"]),
            "data": _plots.data_shape(result["counts"][splits[0]]),
            "importance": _plots.importance(result["importance"]["drops"], result["metric"]),
        },
    )
