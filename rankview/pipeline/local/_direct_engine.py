"""The direct engine: the steps in order, in this process."""

import itertools
import os
from typing import Any

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.evaluation import Evaluation, for_stopping
from rankview.features import FeatureConfig
from rankview.learners import Training, scorer_digest
from rankview.pipeline.local._engines import Job, Outcome
from rankview.pipeline.local._step_cache import StepCache, with_span
from rankview.pipeline.local._window import Groups, joined
from rankview.steps import (
    analyze,
    evaluate_model,
    ingest,
    push,
    read_metrics,
    splitting_config,
    train,
)
from rankview.storage import matching_files
from rankview.tables import are_elwc


def run_directly(job: Job, cache: StepCache) -> Outcome:
    config, evaluation = job.config, job.evaluation
    spans = [
        ingested(span, groups, job.staged.keys[span], config, job.transposed, cache)
        for span, groups in job.staged.spans.items()
    ]
    cache.keep_only_used("ingested")
    splits = splits_in(spans)

    # Each key holds the one before it, and no path, so that a moved folder is still reused.
    key: tuple[Any, ...] = (list(map(os.path.basename, spans)), config)
    trained, key = trained_on(splits, key, config, job.training, evaluation, cache)
    model = os.path.join(trained, "model")

    key += (evaluation, job.served and os.path.basename(job.served))
    evaluated = cache.run(
        "Evaluate",
        "evaluated",
        key,
        lambda out: evaluate_model(splits, model, job.served, evaluation, out),
    )
    pushed = push(model, job.folder.serving) if read_metrics(evaluated)["blessed"] else None
    return Outcome(evaluated, os.path.join(trained, "logs"), pushed)


def trained_on(
    splits: Groups,
    key: tuple[Any, ...],
    config: FeatureConfig,
    training: Training,
    evaluation: Evaluation,
    cache: StepCache,
    suffix: str = "",
) -> tuple[str, tuple[Any, ...]]:
    """The folder with `model` and `logs`, and its key."""
    analyzed = cache.run(
        f"Analyze{suffix}", "analyzed", key, lambda out: analyze(splits, config, out)
    )

    def train_into(out: str) -> None:
        outputs = {name: os.path.join(out, name) for name in ("model", "logs")}
        train(splits, analyzed, config, training, evaluation, **outputs)

    key += (training, scorer_digest(training), for_stopping(evaluation))
    return cache.run(f"Train{suffix}", "trained", key, train_into), key


def ingested(
    span: int | None,
    groups: Groups,
    key: str,
    config: FeatureConfig,
    transposed: bool,
    cache: StepCache,
) -> str:
    # ELWC is copied as it is, so a new feature need not make it copy old spans again.
    if are_elwc(list(itertools.chain(*groups.values()))):
        config = splitting_config(config)
    columns = ColumnOptions(transposed=transposed)
    return cache.run(
        with_span("Ingest", span),
        "ingested",
        (key, config, columns),
        lambda out: ingest(groups, config, columns, out),
    )


def splits_in(spans: list[str]) -> Groups:
    splits = joined(
        {split: matching_files(os.path.join(folder, split)) for split in storage.names_in(folder)}
        for folder in spans
    )
    return {split: splits[split] for split in ("train", "eval", "test") if split in splits}
