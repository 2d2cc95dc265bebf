"""What each Kubeflow component runs. Compiled packages call these functions by name.

A parameter of the type `Artifact` is one of Kubeflow's, whose `path` the step reads or fills.
`served` is the folder of the model that is served, or empty if there is none.
"""

import contextlib
import dataclasses
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from rankview import _progress, releases, steps, storage
from rankview._caller import as_command
from rankview.column_options import OTHER_TABLES, ColumnOptions
from rankview.errors import DataError, RankviewError
from rankview.evaluation import Result, Versions
from rankview.features import to_yaml, with_inputs_of
from rankview.pipeline.local._converting import span_keys
from rankview.pipeline.local._direct_engine import ingest_spans, splits_in
from rankview.pipeline.local._preparing import divide_window
from rankview.pipeline.local._staging import convert_tables
from rankview.pipeline.local._step_cache import StepCache
from rankview.pipeline.local._window import Groups, Window, find_window
from rankview.records.checks import describe_finding
from rankview.serving import inputs_of_incumbents, newest_version
from rankview.steps import REPORT_FILE, decode_settings, read_findings, read_result

Artifact: TypeAlias = Any


class Found(NamedTuple):
    """What can change between two runs of one package."""

    data: str  # A value and not an artifact, so that later steps are reused while it is the same.
    served: str


@contextlib.contextmanager
def _in_a_pod() -> Iterator[None]:
    """Logs our notes, and ends the pod with the message of an error that the user can put right."""
    _progress.log.setLevel(logging.INFO)
    try:
        with as_command():
            yield
    except (RankviewError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


@_in_a_pod()
def find_data(paths: Groups, spans: int, serving: str, side_tables: dict[str, Any]) -> Found:
    """Looks up the present revision of the data, and the model that is served."""
    storage.remove_leftovers(serving)  # Of a killed push, which may have the highest number.
    window = find_window(paths, spans)
    data = {
        "paths": paths,
        "spans": spans,
        "span_numbers": [span for span in window if span is not None],
        "revision": _revision(window, ColumnOptions(**side_tables)),
    }
    return Found(json.dumps(data), newest_version(serving) or "")


class FoundWithConfig(NamedTuple):
    data: str
    served: str
    config: str


@_in_a_pod()
def find_data_for(
    config: str, paths: Groups, spans: int, serving: str, side_tables: dict[str, Any]
) -> FoundWithConfig:
    """Works like `find_data`, and hands on the settings that hold the config.

    `data` also changes with the features that only the served model reads, since those are ingested
    for it. Nothing else of that model changes what is trained.
    """
    found = find_data(paths, spans, serving, side_tables)
    own = decode_settings(config)["config"]
    ingested = with_inputs_of(inputs_of_incumbents(found.served), own) if found.served else own
    data = json.loads(found.data) | {"features": steps.digest(to_yaml(ingested))}
    return FoundWithConfig(json.dumps(data), found.served, config)


@_in_a_pod()
def served_in(serving: str) -> str:
    return newest_version(serving) or ""


def with_config(settings: str, config: str) -> str:
    """Returns a step's settings with the config that `find_data_for` has handed on."""
    return json.dumps(json.loads(settings) | {"config": json.loads(config)["config"]})


def _revision(window: Window, columns: ColumnOptions) -> str:
    """Returns a hash that changes whenever one of the files does, or a side table."""
    return steps.digest(span_keys(window, columns))


@_in_a_pod()
def ingest(data: str, served: str, settings: str, lists: Artifact) -> None:
    """Converts and ingests what `find_data` found, into a numbered folder for each span."""
    source = json.loads(data)
    decoded = decode_settings(settings)
    config = decoded["config"]
    window = find_window(source["paths"], source["spans"])
    columns = ColumnOptions(config=config, **decoded["columns"])
    other_tables = ColumnOptions(**{name: getattr(columns, name) for name in OTHER_TABLES})
    if _revision(window, other_tables) != source["revision"]:
        raise DataError("The data has changed since this run began. Start it again.")
    with tempfile.TemporaryDirectory() as scratch:
        cache = StepCache(scratch)
        records = convert_tables(window, columns, served or None, cache, source["paths"])
        division = divide_window(records.spans, config, columns)
        folders = ingest_spans(
            records.spans, records.keys, division, config, columns.transposed, cache
        )
        for number, folder in enumerate(folders):
            shutil.move(folder, os.path.join(lists.path, f"{number:05}"))
    lists.metadata["spans"] = source["span_numbers"]
    lists.metadata[steps.SPLIT_RULE] = division.sentence if division else ""


def _splits(lists: Artifact) -> Groups:
    return splits_in([os.path.join(lists.path, name) for name in storage.names_in(lists.path)])


@_in_a_pod()
def check(lists: Artifact, settings: str, findings: Artifact) -> None:
    """Checks every record, and logs the warnings."""
    config = decode_settings(settings)["config"]
    steps.check(_splits(lists), ColumnOptions(config=config), findings.path)
    for finding in read_findings(findings.path):
        _progress.log.warning("%s", describe_finding(finding))


@_in_a_pod()
def analyze(lists: Artifact, settings: str, signals: Artifact) -> None:
    """Learns what the signals must know of the training split."""
    steps.analyze(_splits(lists), decode_settings(settings)["config"], signals.path)


@_in_a_pod()
def train(
    lists: Artifact, signals: Artifact, settings: str, model: Artifact, logs: Artifact
) -> None:
    """Trains and exports a model."""
    decoded = decode_settings(settings)
    steps.train(
        _splits(lists),
        signals.path,
        decoded["config"],
        decoded["training"],
        decoded["evaluation"],
        model=model.path,
        logs=logs.path,
        is_divided=bool(lists.metadata.get(steps.SPLIT_RULE)),
    )
    model.framework = "TensorFlow"


@_in_a_pod()
def evaluate(
    lists: Artifact,
    model: Artifact,
    served: str,
    settings: str,
    evaluation: Artifact,
    metrics: Artifact,
) -> None:
    """Measures and judges the model, and gives Kubeflow the figures to show."""
    options = decode_settings(settings)["evaluation"]
    split_rule = lists.metadata.get(steps.SPLIT_RULE) or None
    steps.evaluate_model(
        _splits(lists), model.path, served or None, options, evaluation.path, split_rule
    )
    result = read_result(evaluation.path)
    _log_metrics(result, metrics)
    _progress.log.info("%s", result.verdict.text)


def _log_metrics(result: Result, metrics: Artifact) -> None:
    """Logs all metrics of the model, and the deciding one of each baseline."""
    deciding = result.assessment.metric
    for split, figures in result.assessment.splits.items():
        for name, value in figures.raw.model.items():
            metrics.log_metric(f"{split} {name}", value)
        for name, baseline in figures.raw.baselines.items():
            metrics.log_metric(f"{split} {deciding} of {name}", baseline.means[deciding])
    metrics.log_metric("blessed", 1 if result.verdict.blessed else 0)


@_in_a_pod()
def push(
    model: Artifact, evaluation: Artifact, serving: str, data: str = "", settings: str = ""
) -> str:
    """Pushes a blessed model and returns its version's folder, which is empty if it is not pushed.

    A package of version 0.2 passes neither `data` nor `settings`.
    """
    result = read_result(evaluation.path)
    if not result.verdict.blessed:
        return ""
    pushing = None
    if settings:
        source = json.loads(data)
        pushing = dataclasses.replace(
            decode_settings(settings)["pushing"],
            data=source["paths"]["train"],
            spans=source["span_numbers"],
        )
    return releases.push(model.path, serving, result, pushing) or ""


@_in_a_pod()
def report(
    evaluation: Artifact,
    logs: Artifact,
    findings: Artifact,
    served: str,
    pushed: str,
    page: Artifact,
    results: Artifact,
) -> None:
    """Writes the results, and a copy of the page for Kubeflow to show."""
    steps.report(
        evaluation.path,
        logs.path,
        results.path,
        findings=steps.read_shard_findings(findings.path),
        versions=Versions.of_folders(pushed, served),
    )
    storage.write_bytes(page.path, storage.read_bytes(os.path.join(results.path, REPORT_FILE)))
