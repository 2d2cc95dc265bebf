"""The steps as components of Kubeflow Pipelines 2.

The source of each component goes into the package, so each is one call into `_kfp_steps`, where
its docstring is.
"""

import dataclasses
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kfp import compiler, dsl
from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from rankview import storage
from rankview.column_options import OTHER_TABLES, ColumnOptions
from rankview.errors import UsageError, suggest
from rankview.evaluation import Evaluation, suited_to
from rankview.features import FeatureConfig
from rankview.learners import Training, get_loss
from rankview.pipeline.local._window import check_spans
from rankview.releases import Pushing
from rankview.steps import encode_settings, encode_training_settings, trainable_config

Limits = str | Mapping[str, str] | None
_OTHER_STEPS = ""  # Among limits by step, the key for all steps that are not named.
# How each kind of limit is written: a pattern, and an example for the user.
_QUANTITIES = {
    "cpu": (r"\d+(\.\d+)?m?", "4 or 500m"),
    "memory": (r"\d+(\.\d+)?([KMGT]i?)", "8Gi"),
}
# These two look at what can change between runs. All else follows from their results.
_UNCACHED_STEPS = ("find_data", "push")


def find_data(
    train: list[str],
    eval: list[str],
    test: list[str],
    spans: int,
    serving_dir: str,
    side_tables: dict,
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


def push(
    model: Input[Model], evaluation: Input[Artifact], serving_dir: str, data: str, settings: str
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
    no_push: bool = False,
    keep: int | None = None,
) -> str:
    """Returns the text of the package. `compile_pipeline` explains the arguments."""
    training = training or Training()
    evaluation = evaluation or Evaluation()
    config = trainable_config(config, training, evaluation)
    evaluation = suited_to(config, evaluation)
    get_loss(training.loss)  # Refuses an unknown loss before a cluster would.
    paths = {
        "train": storage.as_list(train),
        "eval": storage.as_list(eval),
        "test": storage.as_list(test),
    }
    check_spans(paths, spans)
    serving = os.fspath(serving_dir or os.path.join(pipeline_root, "serving"))
    pods = _Pods(image, volume, _limits_by_step("cpu", cpu), _limits_by_step("memory", memory))
    columns = ColumnOptions(**(import_options or {}))
    other_tables = {name: getattr(columns, name) for name in OTHER_TABLES}
    other_tables = {name: paths for name, paths in other_tables.items() if paths}
    settings = _step_settings(config, training, evaluation, columns)
    settings["push"] = encode_settings(pushing=Pushing(no_push=no_push, keep=keep))

    # Its arguments are what a run on the cluster may override.
    @dsl.pipeline(name=name, pipeline_root=pipeline_root)
    def pipeline(
        train: list[str] = paths["train"],
        eval: list[str] = paths["eval"],
        test: list[str] = paths["test"],
        spans: int = spans,
        serving_dir: str = serving,
    ) -> str:
        """Checks ranking data, trains a model, and pushes it if it is blessed."""
        finding = pods.add_task(
            "find_data",
            train=train,
            eval=eval,
            test=test,
            spans=spans,
            serving_dir=serving_dir,
            side_tables=json.loads(json.dumps(other_tables)),
        )
        data = finding.outputs["data"]
        served = finding.outputs["served"]
        return _add_later_tasks(pods, settings, data, served, serving_dir)

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "package.yaml")
        compiler.Compiler().compile(pipeline, path)
        return storage.read_bytes(path).decode()


@dataclasses.dataclass(frozen=True)
class _Pods:
    """What the pods of the steps are given. The limits are by step."""

    image: str
    volume: str | None
    cpu: dict[str, str]
    memory: dict[str, str]

    def add_task(self, step: str, **inputs: Any) -> dsl.PipelineTask:
        """Adds a step to the pipeline that is being defined."""
        component = dsl.component(_STEPS[step], base_image=self.image, install_kfp_package=False)
        task = component(**inputs)
        task.set_caching_options(step not in _UNCACHED_STEPS)
        if cpu := self.cpu.get(step) or self.cpu.get(_OTHER_STEPS):
            task.set_cpu_limit(cpu)
        if memory := self.memory.get(step) or self.memory.get(_OTHER_STEPS):
            task.set_memory_limit(memory)
        if self.volume:
            from kfp import kubernetes

            claim, _, mount_path = self.volume.partition(":")
            kubernetes.mount_pvc(task, claim, mount_path)
        return task


def _step_settings(
    config: FeatureConfig, training: Training, evaluation: Evaluation, columns: ColumnOptions
) -> dict[str, str]:
    """Returns each step's `settings`. They are part of its cache key, so each gets only its own."""
    reading_options = columns.given("key", "layout", "file", "filter")
    only_config = encode_settings(config=config)
    return {
        "ingest": encode_settings(config=config, columns=reading_options),
        "check": only_config,
        "analyze": only_config,
        "train": encode_training_settings(config, training, evaluation),
        "evaluate": encode_settings(evaluation=evaluation),
    }


def _add_later_tasks(
    pods: _Pods, settings: dict[str, str], data: Any, served: Any, serving_dir: Any
) -> Any:
    """Adds the steps after `find_data`, and returns the output of `push`.

    That, and the last three arguments, are Kubeflow's placeholders for the strings of a run.
    """
    ingesting = pods.add_task("ingest", data=data, served=served, settings=settings["ingest"])
    lists = ingesting.output
    checking = pods.add_task("check", lists=lists, settings=settings["check"])
    analyzing = pods.add_task("analyze", lists=lists, settings=settings["analyze"])
    analyzing.after(checking)
    training = pods.add_task(
        "train", lists=lists, signals=analyzing.output, settings=settings["train"]
    )
    model = training.outputs["model"]
    evaluating = pods.add_task(
        "evaluate", lists=lists, model=model, served=served, settings=settings["evaluate"]
    )
    evaluation = evaluating.outputs["evaluation"]
    pushing = pods.add_task(
        "push",
        model=model,
        evaluation=evaluation,
        serving_dir=serving_dir,
        data=data,
        settings=settings["push"],
    )
    pods.add_task(
        "report",
        evaluation=evaluation,
        logs=training.outputs["logs"],
        findings=checking.output,
        served=served,
        pushed=pushing.output,
    )
    return pushing.output


def _limits_by_step(kind: str, limits: Limits) -> dict[str, str]:
    """Checks the user's limits of the kind `cpu` or `memory`, and returns them by step."""
    if not limits:
        return {}
    by_step = limits if isinstance(limits, Mapping) else {_OTHER_STEPS: limits}
    pattern, example = _QUANTITIES[kind]
    for step, limit in by_step.items():
        if step and step not in _STEPS:
            raise UsageError(f"There is no step {step!r} to limit. {suggest(step, _STEPS)}")
        if not re.fullmatch(pattern, str(limit)):
            raise UsageError(f"A {kind} limit is written as in {example}, got {limit!r}.")
    return {step: str(limit) for step, limit in by_step.items()}
