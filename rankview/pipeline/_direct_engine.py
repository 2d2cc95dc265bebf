"""The direct engine: the steps in order, in this process."""

import itertools
import os
from typing import Any

from rankview import _files
from rankview._inputs import matches
from rankview.evaluation import for_stopping
from rankview.features import FeatureConfig
from rankview.learners import scorer_digest
from rankview.pipeline._engines import Job, Outcome
from rankview.pipeline._step_cache import StepCache, with_span
from rankview.pipeline._window import joined
from rankview.records import Columns
from rankview.steps import (
    analyze,
    evaluate_model,
    ingest,
    push,
    query_features,
    read_metrics,
    train,
)
from rankview.tables import are_elwc


def run_directly(job: Job, cache: StepCache) -> Outcome:
    config, training, evaluation = job.config, job.training, job.evaluation
    spans = [_ingested(span, job, cache) for span in job.staged.spans]
    cache.keep_only_used("ingested")
    splits = joined(
        {split: matches(os.path.join(folder, split)) for split in _files.names_in(folder)}
        for folder in spans
    )
    splits = {split: splits[split] for split in ("train", "eval", "test") if split in splits}

    # Each key holds the one before it, and no path, so that a moved folder is still reused.
    key: tuple[Any, ...] = (list(map(os.path.basename, spans)), config)
    analyzed = cache.run("Analyze", "analyzed", key, lambda out: analyze(splits, config, out))

    def train_into(out: str) -> None:
        outputs = {name: os.path.join(out, name) for name in ("model", "logs")}
        train(splits, analyzed, config, training, evaluation, **outputs)

    key += (training, scorer_digest(training), for_stopping(evaluation))
    trained = cache.run("Train", "trained", key, train_into)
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


def _ingested(span: int | None, job: Job, cache: StepCache) -> str:
    groups, columns = job.staged.spans[span], Columns(transposed=job.transposed)
    # ELWC is copied as it is, so a new feature need not make it copy old spans again.
    is_elwc = are_elwc(list(itertools.chain(*groups.values())))
    config = FeatureConfig(query_features(job.config)) if is_elwc else job.config
    key = (job.staged.keys[span], config, columns)
    return cache.run(
        with_span("Ingest", span), "ingested", key, lambda out: ingest(groups, config, columns, out)
    )
