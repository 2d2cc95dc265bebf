"""The steps as components of Kubeflow Pipelines 2.

The source of each component goes into the package, so each only calls into `_kfp_steps`, where its
docstring is. Only `find_data` is given the config, and hands it on: the whole DAG reaches a pod as
one argument, which has a limit. A `run` is the id of the run, which keeps a step from being reused
even if the client turns the cache on for all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kfp.dsl import HTML, Artifact, Input, Metrics, Model, Output


def find_data(
    train: list[str],
    eval: list[str],
    test: list[str],
    spans: int,
    serving_dir: str,
    side_tables: dict,
    features: str,
    run: str,
) -> NamedTuple("Found", [("data", str), ("served", str), ("config", str)]):  # type: ignore[valid-type]
    from rankview.pipeline.kubeflow import _kfp_steps

    paths = {"train": train, "eval": eval, "test": test}
    return _kfp_steps.find_data_for(features, paths, spans, serving_dir, side_tables)


def ingest(
    data: str, serving_dir: str, config: str, settings: str, lists_dir: str, dask: str, run: str
) -> str:
    from rankview.pipeline.kubeflow import _kfp_steps

    served = _kfp_steps.served_in(serving_dir)
    return _kfp_steps.ingest(
        data, served, _kfp_steps.with_config(settings, config), lists_dir, dask
    )


def check(lists: str, config: str, lists_dir: str, dask: str, findings: Output[Artifact]) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.check(lists, config, lists_dir, dask, findings)


def analyze(lists: str, config: str, dask: str, signals: Output[Artifact]) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.analyze(lists, config, dask, signals)


def train(
    lists: str,
    signals: Input[Artifact],
    config: str,
    settings: str,
    dask: str,
    model: Output[Model],
    logs: Output[Artifact],
) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.train(lists, signals, _kfp_steps.with_config(settings, config), dask, model, logs)


def evaluate(
    lists: str,
    model: Input[Model],
    served: str,
    settings: str,
    dask: str,
    evaluation: Output[Artifact],
    metrics: Output[Metrics],
) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.evaluate(lists, model, served, settings, dask, evaluation, metrics)


def push(
    model: Input[Model],
    evaluation: Input[Artifact],
    serving_dir: str,
    data: str,
    settings: str,
    run: str,
) -> str:
    from rankview.pipeline.kubeflow import _kfp_steps

    return _kfp_steps.push(model, evaluation, serving_dir, data, settings)


def report(
    evaluation: Input[Artifact],
    logs: Input[Artifact],
    findings: Input[Artifact],
    served: str,
    pushed: str,
    page: Output[HTML],
    results: Output[Artifact],
) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.report(evaluation, logs, findings, served, pushed, page, results)


STEPS: dict[str, Callable[..., Any]] = {
    step.__name__: step
    for step in (find_data, ingest, check, analyze, train, evaluate, push, report)
}
