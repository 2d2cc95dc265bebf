"""The package for Kubeflow Pipelines 2: its parameters, and how its steps connect."""

import json
import os
import tempfile
from collections.abc import Mapping
from typing import Any

from kfp import compiler, dsl

from rankview import storage
from rankview.column_options import OTHER_TABLES, ColumnOptions
from rankview.evaluation import Evaluation, suited_to
from rankview.features import FeatureConfig
from rankview.learners import Training, get_loss
from rankview.pipeline.kubeflow._environment import Environment
from rankview.pipeline.kubeflow._kfp_pods import Limits, Pods, limits_by_step
from rankview.pipeline.local._window import check_spans
from rankview.records import check_split_by
from rankview.releases import Pushing
from rankview.steps import encode_settings, encode_training_settings, trainable_config


def kfp_package(
    train: storage.Paths,
    config: FeatureConfig,
    *,
    name: str,
    image: str,
    pipeline_root: str,
    volume: str | None,
    environment: Environment,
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
    root_folder, _, _ = pipeline_root.partition("?")  # What follows is about the store.
    serving = os.fspath(serving_dir or os.path.join(root_folder, "serving"))
    pods = Pods(
        image, volume, environment, limits_by_step("cpu", cpu), limits_by_step("memory", memory)
    )
    columns = ColumnOptions(**(import_options or {}))
    check_split_by(config, columns.split_by)
    other_tables = {name: getattr(columns, name) for name in OTHER_TABLES}
    other_tables = {name: paths for name, paths in other_tables.items() if paths}
    # They are part of a step's cache key, so each gets only its own.
    settings = {
        "ingest": encode_settings(
            columns=columns.given("key", "layout", "file", "filter", "split")
        ),
        "train": encode_training_settings(None, training, evaluation),
        "evaluate": encode_settings(evaluation=evaluation),
        "push": encode_settings(pushing=Pushing(no_push=no_push, keep=keep)),
    }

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
            features=encode_settings(config=config),
        )
        return _add_later_tasks(pods, settings, finding.outputs, serving_dir)

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "package.yaml")
        compiler.Compiler().compile(pipeline, path)
        return storage.read_bytes(path).decode()


def _add_later_tasks(
    pods: Pods, settings: dict[str, str], found: Mapping[str, Any], serving_dir: Any
) -> Any:
    """Adds the steps after `find_data`, whose outputs are `found`, and returns that of `push`.

    Those, and `serving_dir`, are Kubeflow's placeholders for the strings of a run.
    """
    data = found["data"]
    config = found["config"]
    served = found["served"]  # It changes with each push, so no step up to `train` takes it.
    ingesting = pods.add_task(
        "ingest", data=data, serving_dir=serving_dir, config=config, settings=settings["ingest"]
    )
    lists = ingesting.output
    checking = pods.add_task("check", lists=lists, config=config)
    analyzing = pods.add_task("analyze", lists=lists, config=config)
    analyzing.after(checking)
    training = pods.add_task(
        "train", lists=lists, signals=analyzing.output, config=config, settings=settings["train"]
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
