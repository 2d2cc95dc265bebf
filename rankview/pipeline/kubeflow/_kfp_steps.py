"""What each Kubeflow component runs. Compiled packages call these functions by name.

A parameter of the type `Artifact` is one of Kubeflow's, whose `path` the step reads or fills.
`served` is the folder of the model that is served, or empty if there is none. `dask` is empty too,
unless it names a cluster. `lists` is what `ingest` returns.
"""

import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from rankview import cluster, console, releases, steps, storage
from rankview.console import as_command
from rankview.errors import DataError, RankviewError
from rankview.evaluation import Evaluation, Result, Versions
from rankview.features import to_yaml, with_inputs_of
from rankview.options import OTHER_TABLES, ColumnOptions, decode_settings
from rankview.pipeline.kubeflow._kept_lists import KeptLists
from rankview.pipeline.kubeflow._kept_scans import scans_of
from rankview.pipeline.kubeflow._kept_surveys import surveyed
from rankview.pipeline.local._span_tables import span_keys
from rankview.pipeline.local._splits import choose_division, ingest_spans, lists_of, splits_in
from rankview.pipeline.local._staged import convert_tables, import_messages
from rankview.pipeline.local._window import Groups, Window, find_window
from rankview.records import SPLIT_RULE, Splits
from rankview.records.checks import FileScan, Marks, describe_finding, raise_errors, with_key_names
from rankview.releases import last_pushed_model
from rankview.serving import inputs_of_incumbents
from rankview.steps import REPORT_FILE, read_findings, read_result

Artifact: TypeAlias = Any


class Found(NamedTuple):
    """What can change between two runs of one package."""

    data: str  # A value and not an artifact, so that later steps are reused while it is the same.
    served: str
    config: str  # The settings that hold it, handed on.


@contextlib.contextmanager
def _in_a_pod() -> Iterator[None]:
    """Logs our notes, and ends the pod with the message of an error that the user can put right."""
    console.log.setLevel(logging.INFO)
    try:
        with as_command():
            yield
    except (RankviewError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


@_in_a_pod()
def find_data_for(
    config: str, paths: Groups, spans: int, serving: str, side_tables: dict[str, Any]
) -> Found:
    """Looks up the present revision of the data, and the model that is served.

    `data` also changes with the features that only the served model reads, since those are ingested
    for it. Nothing else of that model changes what is trained.
    """
    own = decode_settings(config)["config"]
    storage.remove_leftovers(serving)  # Of a killed push, which may have the highest number.
    window = find_window(paths, spans)
    served = last_pushed_model(serving) or ""
    ingested = with_inputs_of(inputs_of_incumbents(served), own) if served else own
    data = {
        "paths": paths,
        "spans": spans,
        "span_numbers": [span for span in window if span is not None],
        "revision": _revision(window, ColumnOptions(**side_tables)),
        "features": steps.digest(to_yaml(ingested)),
    }
    return Found(json.dumps(data), served, config)


@_in_a_pod()
def served_in(serving: str) -> str:
    return last_pushed_model(serving) or ""


def with_config(settings: str, config: str) -> str:
    """Returns a step's settings with the config that `find_data_for` has handed on."""
    return json.dumps(json.loads(settings) | {"config": json.loads(config)["config"]})


def _revision(window: Window, columns: ColumnOptions) -> str:
    """Returns a hash that changes whenever one of the files does, or a side table."""
    return steps.digest(span_keys(window, columns))


@_in_a_pod()
def ingest(data: str, served: str, settings: str, lists_dir: str, dask: str = "") -> str:
    """Converts and splits what `find_data` found, except for the spans that `lists_dir` has.

    It returns their folders as a value, so that later steps are reused while those are the same.
    """
    source = json.loads(data)
    decoded = decode_settings(settings)
    config = decoded["config"]
    window = find_window(source["paths"], source["spans"])
    columns = ColumnOptions(config=config, **decoded["columns"])
    other_tables = ColumnOptions(**{name: getattr(columns, name) for name in OTHER_TABLES})
    if _revision(window, other_tables) != source["revision"]:
        raise DataError("The data has changed since this run began. Start it again.")
    cache = KeptLists(lists_dir)
    with cluster.using(dask or None):
        records = convert_tables(window, columns, served or None, cache, source["paths"])
        spans, keys = import_messages(records.spans, records.keys, config, served or None, cache)
        groups = surveyed(lists_of(spans, config, columns.transposed), keys, cache)
        division = choose_division(groups, config, columns.split_by)
        folders = ingest_spans(spans, keys, division, config, groups["train"], cache)
    cache.note_use()
    rule = division.sentence if division else None
    return json.dumps({"folders": list(folders.values()), SPLIT_RULE: rule})


@contextlib.contextmanager
def _opened(lists: str, dask: str) -> Iterator[Splits]:
    """Gives the splits where the workers read them or, without those, on the pod's disk."""
    folders = json.loads(lists)["folders"]
    with cluster.using(dask or None), contextlib.ExitStack() as stack:
        if not dask:
            folders = [stack.enter_context(storage.local_copy(folder)) for folder in folders]
        yield splits_in(dict(enumerate(folders)))


def _split_rule(lists: str) -> str | None:
    return json.loads(lists)[SPLIT_RULE]


@_in_a_pod()
def check(lists: str, settings: str, lists_dir: str, dask: str, findings: Artifact) -> None:
    """Checks every record of the spans that are new, and logs the warnings about all."""
    config = decode_settings(settings)["config"]
    folders = json.loads(lists)["folders"]
    cache = KeptLists(lists_dir)
    with cluster.using(dask or None):
        scanned = scans_of(folders, config, cache)
    cache.note_use()

    def kept_marks(scans: Sequence[FileScan]) -> Marks:
        return Marks.joined(filter(None, (scanned[scan.path].marks for scan in scans)))

    files = {split: part.files for split, part in splits_in(dict(enumerate(folders))).items()}
    columns = with_key_names(ColumnOptions(config=config), files["train"])
    scans = [scanned[path].scan for path in steps.all_files(files)]
    steps.write_findings(scans, files, columns, findings.path, kept_marks)
    raise_errors(read_findings(findings.path))
    for finding in read_findings(findings.path):
        console.log.warning("%s", describe_finding(finding))


@_in_a_pod()
def analyze(lists: str, settings: str, dask: str, signals: Artifact) -> None:
    """Learns what the signals must know of the training split."""
    with _opened(lists, dask) as splits:
        steps.analyze(splits, decode_settings(settings)["config"], signals.path)


@_in_a_pod()
def train(
    lists: str, signals: Artifact, settings: str, dask: str, model: Artifact, logs: Artifact
) -> None:
    """Trains and exports a model."""
    with _opened(lists, dask) as splits:
        steps.train(
            splits,
            signals.path,
            *steps.decode_training_settings(settings),
            model=model.path,
            logs=logs.path,
            is_divided=bool(_split_rule(lists)),
        )
    model.framework = "TensorFlow"


@_in_a_pod()
def evaluate(
    lists: str,
    model: Artifact,
    served: str,
    settings: str,
    dask: str,
    evaluation: Artifact,
    metrics: Artifact,
) -> None:
    """Measures and judges the model, and gives Kubeflow the figures to show."""
    options = Evaluation(**decode_settings(settings)["evaluation"])
    with _opened(lists, dask) as splits:
        steps.evaluate_model(
            splits, model.path, served or None, options, evaluation.path, _split_rule(lists)
        )
    result = read_result(evaluation.path)
    _log_metrics(result, metrics)
    console.log.info("%s", result.verdict.text)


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
def push(model: Artifact, evaluation: Artifact, serving: str, data: str, settings: str) -> str:
    """Pushes a blessed model and returns its version's folder, which is empty if it is not."""
    result = read_result(evaluation.path)
    if not result.verdict.blessed:
        return ""
    source = json.loads(data)
    pushing = dataclasses.replace(
        releases.Pushing(**decode_settings(settings)["pushing"]),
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
