"""The steps as components of Kubeflow Pipelines 2.

The source of each component goes into the package, so each is one call into `_kfp_steps`.
"""

import os
import re
import tempfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kfp import compiler, dsl
from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.errors import UsageError, suggest
from rankview.evaluation import Evaluation, for_stopping
from rankview.features import FeatureConfig
from rankview.learners import Training, get_loss, scorer_digest
from rankview.pipeline.local._window import check_spans
from rankview.steps import encode_settings, trainable_config

Limits = str | Mapping[str, str] | None
_QUANTITIES = {"cpu": (r"\d+(\.\d+)?m?", "4 or 500m"), "memory": (r"\d+(\.\d+)?([KMGT]i?)", "8Gi")}


def find_data(
    train: list[str],
    eval: list[str],
    test: list[str],
    spans: int,
    serving_dir: str,
    side_tables: dict[str, str],
) -> NamedTuple("Found", [("data", str), ("served", str)]):  # type: ignore[valid-type]
    from rankview.pipeline.kubeflow import _kfp_steps

    return _kfp_steps.find_data(
        {"train": train, "eval": eval, "test": test}, spans, serving_dir, side_tables
    )


def ingest(data: str, served: str, settings: str, lists: Output[Dataset]) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.ingest(data, served, settings, lists)


def check(lists: Input[Dataset], settings: str, findings: Output[Artifact]) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.check(lists, settings, findings)


def analyze(lists: Input[Dataset], settings: str, signals: Output[Artifact]) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.analyze(lists, settings, signals)


def train(
    lists: Input[Dataset],
    signals: Input[Artifact],
    settings: str,
    model: Output[Model],
    logs: Output[Artifact],
) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.train(lists, signals, settings, model, logs)


def evaluate(
    lists: Input[Dataset],
    model: Input[Model],
    served: str,
    settings: str,
    evaluation: Output[Artifact],
    metrics: Output[Metrics],
) -> None:
    from rankview.pipeline.kubeflow import _kfp_steps

    _kfp_steps.evaluate(lists, model, served, settings, evaluation, metrics)


def push(model: Input[Model], evaluation: Input[Artifact], serving_dir: str) -> str:
    from rankview.pipeline.kubeflow import _kfp_steps

    return _kfp_steps.push(model, evaluation, serving_dir)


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


_STEPS: dict[str, Callable[..., Any]] = {
    step.__name__: step
    for step in (find_data, ingest, check, analyze, train, evaluate, push, report)
}


def kfp_package(
    train: storage.Paths,
    config: FeatureConfig,
    *,
    name: str,
    image: str,
    pipeline_root: str,
    volume: str | None,
    cpu: Limits,
    memory: Limits,
    eval: storage.Paths = (),
    test: storage.Paths = (),
    serving_dir: storage.Path | None = None,
    spans: int = 1,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    import_options: Mapping[str, Any] | None = None,
) -> str:
    training, evaluation = training or Training(), evaluation or Evaluation()
    config = trainable_config(config, training, evaluation)
    get_loss(training.loss)
    paths = {
        "train": storage.as_list(train),
        "eval": storage.as_list(eval),
        "test": storage.as_list(test),
    }
    check_spans(paths, spans)
    serving = os.fspath(serving_dir or os.path.join(pipeline_root, "serving"))
    limits = {"cpu": _by_step("cpu", cpu), "memory": _by_step("memory", memory)}
    columns = ColumnOptions(**import_options or {}).given("key", "layout", "file", "filter")
    for_training = encode_settings(
        config=config,
        training=training,
        evaluation=for_stopping(evaluation),
        scorer=scorer_digest(training),
    )

    def task(step: str, **inputs: Any) -> Any:
        component = dsl.component(_STEPS[step], base_image=image, install_kfp_package=False)
        made = component(**inputs)
        # These two look at what can change between runs. All else follows from their results.
        made.set_caching_options(step not in ("find_data", "push"))
        for kind, by_step in limits.items():
            if limit := by_step.get(step) or by_step.get(""):
                getattr(made, f"set_{kind}_limit")(limit)
        if volume:
            from kfp import kubernetes

            kubernetes.mount_pvc(made, *volume.split(":", 1))
        return made

    @dsl.pipeline(name=name, pipeline_root=pipeline_root)
    def pipeline(
        train: list[str] = paths["train"],
        eval: list[str] = paths["eval"],
        test: list[str] = paths["test"],
        spans: int = spans,
        serving_dir: str = serving,
    ) -> str:
        """Checks ranking data, trains a model, and pushes it if it is blessed."""
        found = task(
            "find_data",
            train=train,
            eval=eval,
            test=test,
            spans=spans,
            serving_dir=serving_dir,
            side_tables=ColumnOptions(**columns).side_tables,
        ).outputs
        served, plain = found["served"], encode_settings(config=config)
        reading = encode_settings(config=config, columns=columns)
        lists = task("ingest", data=found["data"], served=served, settings=reading).output
        checked = task("check", lists=lists, settings=plain)
        signals = task("analyze", lists=lists, settings=plain).after(checked).output
        trained = task("train", lists=lists, signals=signals, settings=for_training).outputs
        judging = encode_settings(evaluation=evaluation)
        judged = task(
            "evaluate", lists=lists, model=trained["model"], served=served, settings=judging
        ).outputs["evaluation"]
        pushed = task(
            "push", model=trained["model"], evaluation=judged, serving_dir=serving_dir
        ).output
        task(
            "report",
            evaluation=judged,
            logs=trained["logs"],
            findings=checked.output,
            served=served,
            pushed=pushed,
        )
        return pushed

    with tempfile.TemporaryDirectory() as folder:
        compiler.Compiler().compile(pipeline, path := os.path.join(folder, "package.yaml"))
        return storage.read_bytes(path).decode()


def _by_step(kind: str, limits: Limits) -> dict[str, str]:
    by_step = dict(limits) if isinstance(limits, Mapping) else {"": limits} if limits else {}
    pattern, example = _QUANTITIES[kind]
    for step, limit in by_step.items():
        if step and step not in _STEPS:
            raise UsageError(f"There is no step {step!r} to limit. {suggest(step, _STEPS)}")
        if not re.fullmatch(pattern, str(limit)):
            raise UsageError(f"A {kind} limit is written as in {example}, got {limit!r}.")
    return {step: str(limit) for step, limit in by_step.items()}
