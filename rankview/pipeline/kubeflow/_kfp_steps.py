"""What each Kubeflow component runs. Compiled packages call these functions by name."""

import contextlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from rankview import _progress, steps, storage
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, RankviewError
from rankview.pipeline.local._direct_engine import ingested, splits_in
from rankview.pipeline.local._staging import converted
from rankview.pipeline.local._step_cache import StepCache
from rankview.pipeline.local._window import Groups, Window, find_window
from rankview.records.checks import describe_finding
from rankview.serving import config_of, newest_version
from rankview.steps import (
    REPORT_FILE,
    decode_settings,
    fingerprint,
    read_findings,
    read_metrics,
    side_table_files,
)


class Found(NamedTuple):
    data: str  # A value and not an artifact, so that later steps are reused while it is the same.
    served: str


@contextlib.contextmanager
def _in_a_pod() -> Iterator[None]:
    """The log gets our notes, and ends with the message of an error that the user can put right."""
    _progress.log.setLevel(logging.INFO)
    try:
        yield
    except (RankviewError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


@_in_a_pod()
def find_data(paths: Groups, spans: int, serving: str, side_tables: dict[str, Any]) -> Found:
    revision = _revision(find_window(paths, spans), ColumnOptions(**side_tables))
    data = json.dumps({"paths": paths, "spans": spans, "revision": revision})
    return Found(data, newest_version(serving) or "")


def _revision(window: Window, columns: ColumnOptions) -> str:
    return steps.digest(
        {span: fingerprint(groups | side_table_files(columns)) for span, groups in window.items()}
    )


@_in_a_pod()
def ingest(data: str, served: str, settings: str, lists: Any) -> None:
    found, given = json.loads(data), decode_settings(settings)
    window = find_window(found["paths"], found["spans"])
    columns = ColumnOptions(config=given["config"], **given["columns"])
    if _revision(window, columns) != found["revision"]:
        raise DataError("The data has changed since this run began. Start it again.")
    with tempfile.TemporaryDirectory() as scratch:
        cache = StepCache(scratch)
        window, keys, _ = converted(window, columns, config_of(served) if served else None, cache)
        for number, (span, groups) in enumerate(window.items()):
            folder = ingested(span, groups, keys[span], given["config"], columns.transposed, cache)
            shutil.move(folder, os.path.join(lists.path, f"{number:05}"))
    lists.metadata["spans"] = [span for span in window if span is not None]


def _splits(lists: Any) -> Groups:
    return splits_in([os.path.join(lists.path, name) for name in storage.names_in(lists.path)])


@_in_a_pod()
def check(lists: Any, settings: str, findings: Any) -> None:
    steps.check(
        _splits(lists), ColumnOptions(config=decode_settings(settings)["config"]), findings.path
    )
    for finding in read_findings(findings.path):
        _progress.log.warning("%s", describe_finding(finding))


@_in_a_pod()
def analyze(lists: Any, settings: str, signals: Any) -> None:
    steps.analyze(_splits(lists), decode_settings(settings)["config"], signals.path)


@_in_a_pod()
def train(lists: Any, signals: Any, settings: str, model: Any, logs: Any) -> None:
    given = decode_settings(settings)
    options = (given[name] for name in ("config", "training", "evaluation"))
    steps.train(_splits(lists), signals.path, *options, model=model.path, logs=logs.path)
    model.framework = "TensorFlow"


@_in_a_pod()
def evaluate(
    lists: Any, model: Any, served: str, settings: str, evaluation: Any, metrics: Any
) -> None:
    how = decode_settings(settings)["evaluation"]
    steps.evaluate_model(_splits(lists), model.path, served or None, how, evaluation.path)
    result = read_metrics(evaluation.path)
    for split, baselines in result["baselines"].items():
        for name, value in result[split].items():
            metrics.log_metric(f"{split} {name}", value)
        for name, values in baselines.items():
            metrics.log_metric(f"{split} {how.metric} of {name}", values[how.metric])
    metrics.log_metric("blessed", int(result["blessed"]))
    _progress.log.info("%s", result["verdict"])


@_in_a_pod()
def push(model: Any, evaluation: Any, serving: str) -> str:
    """Returns the new version's folder, or nothing if the model was refused."""
    return steps.push(model.path, serving) if read_metrics(evaluation.path)["blessed"] else ""


@_in_a_pod()
def report(
    evaluation: Any, logs: Any, findings: Any, served: str, pushed: str, page: Any, results: Any
) -> None:
    steps.report(
        evaluation.path,
        logs.path,
        results.path,
        findings=steps.shard_findings(findings.path),
        model_version=os.path.basename(pushed) or None,
        serving_version=os.path.basename(pushed or served) or None,
    )
    storage.write_bytes(page.path, storage.read_bytes(os.path.join(results.path, REPORT_FILE)))
