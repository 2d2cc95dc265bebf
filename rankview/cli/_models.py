"""The commands for models: demo, run, score, export, request and compile."""

import json
import os
from typing import TYPE_CHECKING, Any

from rankview import console
from rankview.cli import _display
from rankview.cli._failures import failures_to, quietly
from rankview.cli._options import (
    INPUTS,
    OVERWRITE,
    Arguments,
    column_options,
    command,
    required_out,
    values_of,
)
from rankview.cluster import DASK
from rankview.errors import UsageError, plural
from rankview.evaluation import Evaluation
from rankview.job import FEATURES, PACKAGE_OPTIONS, Job, job_options
from rankview.learners import FORMATS, Training
from rankview.options import COUNT, REPEATED, SWITCH, ColumnOptions, Option, options_of

if TYPE_CHECKING:
    from rankview.evaluation import Result
    from rankview.pipeline import Run

_RUNNING = job_options("data", "config", "pipeline", "local")
_OF_DEMO = [
    option._replace(default=("device",)) if option.name == "slices" else option
    for option in (*options_of(Job, "local"), *options_of(Training), *options_of(Evaluation))
]
_TO_SCORE = [option for option in column_options("layout") if option.name != "label"]
# These have no effect, since the config decides. So one set of table options serves every command.
_PASSED_OVER = [
    option._replace(help=None)
    for option in options_of(ColumnOptions)
    if option.kind in ("role", "log") or option.name == "label"
]
_MODEL_AND_DATA = (
    INPUTS,
    Option("model", "a run's folder or a SavedModel", metavar="DIR", is_required=True),
    *_TO_SCORE,
    *_PASSED_OVER,
)
_OF_OWN_MODEL = (
    FEATURES._replace(help="for a SavedModel of your own, the config of the records"),
    Option(
        "signature", "its signature that takes records (default: serving_default)", metavar="NAME"
    ),
    Option("output_key", "that signature's scores, if it has several outputs", metavar="KEY"),
)
_EXPORTING = (
    Option(
        "format",
        "xgboost is for OpenSearch and Elasticsearch, and lightgbm also for Vespa; "
        "history is only the counts",
        choices=(*FORMATS, "history"),
        is_required=True,
    ),
    Option("name", "the name in the engine (default: ranker; for xgboost, with a checksum)"),
    Option("store", "Solr's feature store, if not the default one", metavar="NAME"),
    *(option for option in options_of(Training) if option.name == "missing"),
    OVERWRITE,
)
_COMPILING = (
    FEATURES._replace(is_required=True),
    required_out("the package: JSON for vertex, else YAML", "FILE"),
    *PACKAGE_OPTIONS,
    # The config takes the place of the roles. A history is only checked against it.
    *(
        option
        for option in job_options("data", "pipeline")
        if option.kind not in ("role", "filter")
    ),
    Option("history", None, REPEATED, ()),
)


@command(Option("out", "the run's folder", default="rankview-demo", metavar="DIR"), *_OF_DEMO)
def demo(arguments: Arguments) -> int:
    """Train a ranker on a synthetic product search."""
    from rankview.cli._demo_data import write_product_search
    from rankview.pipeline import can_use_tfx, choose_engine

    options = values_of(arguments, _OF_DEMO)
    usual = "tfx" if can_use_tfx(arguments.out) else "direct"
    options["engine"] = choose_engine(arguments.engine or usual, out=arguments.out)
    files = write_product_search(os.path.join(arguments.out, "data"))
    console.log.info("A synthetic product search is in %s.", os.path.dirname(files["train"]))
    return _run_and_show(arguments.out, **files, **options)


@command(required_out("the run's folder; finished steps in it are reused"), *_RUNNING)
def run(arguments: Arguments) -> int:
    """Check the data, train, evaluate and push a model."""
    return _run_and_show(arguments.out, **values_of(arguments, _RUNNING))


def _run_and_show(out: str, **options: Any) -> int:
    """Runs the pipeline, shows its result, and returns the exit status."""
    from rankview.evaluation import Result
    from rankview.pipeline import LOG_FILE, after_the_push, run

    with failures_to(os.path.join(out, LOG_FILE)):
        finished = run(out=out, **options)
    result = Result.from_json(finished.metrics)
    if not finished.model:
        _show_run(finished, result, out, options["for_"])
        return 0 if result.verdict.blessed else 1
    with after_the_push():  # The output may be a file on a full disk.
        _show_run(finished, result, out, options["for_"])
    return 0


def _show_run(finished: "Run", result: "Result", out: str, format: str | None) -> None:
    from rankview.cli._metrics_text import describe_result
    from rankview.exports import EXPORT_PATH
    from rankview.steps import REPORT_FILE

    _display.show(f"\n{describe_result(result)}")
    _display.show(f"Model:  {finished.model or f'not pushed, and kept in {finished.candidate}'}")
    if format:
        _display.show(f"Export: {os.path.join(finished, EXPORT_PATH)}")
    _display.show(f"Report: {os.path.join(out, REPORT_FILE)}")
    if not finished.model and result.serving_version:
        model = os.path.join(out, "serving", result.serving_version)
        reports = os.path.join(out, "reports", result.serving_version)
        _display.show(f"Still serving {model}. Its report, metrics and config are in {reports}.")


@command(
    *_MODEL_AND_DATA,
    required_out("a new file", "FILE"),
    Option("format", "of the scores", default="csv", choices=("csv", "trec")),
    Option("explain", "add each feature's contribution to the score", SWITCH, False),
    *_OF_OWN_MODEL,
    DASK,
    OVERWRITE,
)
def score(arguments: Arguments) -> None:
    """Score lists with a trained model."""
    from rankview.serving import any_scored_lists, write_scores

    if arguments.explain and arguments.format == "trec":
        raise UsageError("A TREC run has no place for contributions. With --explain, write CSV.")
    with quietly():
        options = values_of(arguments, [*_OF_OWN_MODEL, *_TO_SCORE, DASK])
        scored, reasons = any_scored_lists(
            arguments.paths, arguments.model, explain=arguments.explain, **options
        )
        lists, documents = write_scores(
            scored,
            arguments.out,
            trec=arguments.format == "trec",
            overwrite=arguments.overwrite,
            reasons=reasons,
        )
    counts = f"{plural(documents, 'document')} in {plural(lists, 'list')}"
    _display.show(f"Wrote scores for {counts} to {arguments.out}")


@command(
    Option("model", "a run's folder or one version", metavar="MODEL", is_positional=True),
    required_out("a new folder"),
    *_EXPORTING,
)
def export(arguments: Arguments) -> None:
    """Write a model for Solr, OpenSearch, Elasticsearch, LightGBM, Vespa or ONNX."""
    from rankview.serving import export

    options = values_of(arguments, _EXPORTING)
    with quietly():
        files = export(arguments.model, arguments.out, **options)
    _display.show("\n".join(f"Wrote {path}" for path in files))


@command(*_MODEL_AND_DATA, Option("head", "the first N lists", COUNT, 1))
def request(arguments: Arguments) -> None:
    """Print a TF Serving REST body for your own lists."""
    from rankview.serving import rest_body

    options = values_of(arguments, _TO_SCORE)
    body = rest_body(arguments.paths, arguments.model, arguments.head, **options)
    _display.show(json.dumps(body))


@command(*_COMPILING)
def compile(arguments: Arguments) -> None:
    """Write the pipeline as a package for Kubeflow Pipelines or Vertex AI."""
    with quietly():
        from rankview.pipeline import compile_pipeline

        compile_pipeline(**values_of(arguments, _COMPILING))
    _display.show(f"Wrote {arguments.out}")
