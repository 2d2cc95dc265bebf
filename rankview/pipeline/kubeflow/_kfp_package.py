"""The package for Kubeflow Pipelines 2: its parameters, and how its steps connect."""

import json
import os
import tempfile
from collections.abc import Mapping
from typing import Any

from kfp import compiler, dsl

from rankview import storage
from rankview.evaluation import suited_to
from rankview.features import FeatureConfig
from rankview.job import Job
from rankview.learners import get_loss
from rankview.options import OTHER_TABLES, ColumnOptions, encode_settings
from rankview.pipeline.kubeflow._kfp_tasks import add_task
from rankview.pipeline.kubeflow._package import Package
from rankview.pipeline.local._window import check_spans
from rankview.records import check_split_by
from rankview.steps import encode_training_settings, trainable_config


def kfp_package(job: Job, config: FeatureConfig, package: Package) -> str:
    """Returns the text of the package."""
    training = job.training
    config = trainable_config(config, training, job.evaluation)
    evaluation = suited_to(config, job.evaluation)
    get_loss(training.loss)  # Refuses an unknown loss before a cluster would.
    paths = job.files_only()
    check_spans(paths, job.spans)
    serving = os.fspath(package.serving_dir or os.path.join(package.root_folder, "serving"))
    columns = ColumnOptions(**package.import_options)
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
        "push": encode_settings(pushing=job.pushing()),
    }

    # Its arguments are what a run on the cluster may override.
    @dsl.pipeline(name=package.name, pipeline_root=package.root)
    def pipeline(
        train: list[str] = paths["train"],
        eval: list[str] = paths["eval"],
        test: list[str] = paths["test"],
        spans: int = job.spans,
        serving_dir: str = serving,
        lists_dir: str = package.lists_folder,
        dask: str = str(job.dask or ""),
    ) -> str:
        """Checks ranking data, trains a model, and pushes it if it is blessed."""
        finding = add_task(
            package,
            "find_data",
            train=train,
            eval=eval,
            test=test,
            spans=spans,
            serving_dir=serving_dir,
            side_tables=json.loads(json.dumps(other_tables)),
            features=encode_settings(config=config),
        )
        return _add_later_tasks(package, settings, finding.outputs, serving_dir, lists_dir, dask)

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "package.yaml")
        compiler.Compiler().compile(pipeline, path)
        return storage.read_bytes(path).decode()


def _add_later_tasks(
    package: Package,
    settings: dict[str, str],
    found: Mapping[str, Any],
    serving_dir: Any,
    lists_dir: Any,
    dask: Any,
) -> Any:
    """Adds the steps after `find_data`, whose outputs are `found`, and returns that of `push`.

    Those, and the arguments after them, are Kubeflow's placeholders for the strings of a run.
    """
    data = found["data"]
    config = found["config"]
    served = found["served"]  # It changes with each push, so no step up to `train` takes it.
    ingesting = add_task(
        package,
        "ingest",
        data=data,
        serving_dir=serving_dir,
        config=config,
        settings=settings["ingest"],
        lists_dir=lists_dir,
        dask=dask,
    )
    lists = ingesting.output
    checking = add_task(
        package, "check", lists=lists, config=config, lists_dir=lists_dir, dask=dask
    )
    analyzing = add_task(package, "analyze", lists=lists, config=config, dask=dask)
    analyzing.after(checking)
    training = add_task(
        package,
        "train",
        lists=lists,
        signals=analyzing.output,
        config=config,
        settings=settings["train"],
        dask=dask,
    )
    model = training.outputs["model"]
    evaluating = add_task(
        package,
        "evaluate",
        lists=lists,
        model=model,
        served=served,
        settings=settings["evaluate"],
        dask=dask,
    )
    evaluation = evaluating.outputs["evaluation"]
    pushing = add_task(
        package,
        "push",
        model=model,
        evaluation=evaluation,
        serving_dir=serving_dir,
        data=data,
        settings=settings["push"],
    )
    add_task(
        package,
        "report",
        evaluation=evaluation,
        logs=training.outputs["logs"],
        findings=checking.output,
        served=served,
        pushed=pushing.output,
    )
    return pushing.output
