"""The direct engine: the steps in order, in this process.

Each step's cache key holds the key before it, and no path, so that a moved folder is still reused.
"""

import functools
import os
from collections.abc import Mapping
from typing import NamedTuple

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.evaluation import for_stopping
from rankview.features import FeatureConfig
from rankview.learners import scorer_digest
from rankview.pipeline.local._engines import Job, Outcome
from rankview.pipeline.local._step_cache import StepCache, title_with_span
from rankview.pipeline.local._window import Groups, Span, Window, merge_spans
from rankview.records import Division, read_points, splitting_config
from rankview.releases import push
from rankview.steps import (
    all_files,
    analyze,
    evaluate_model,
    ingest,
    read_result,
    train,
)
from rankview.storage import files_in
from rankview.tables import are_elwc

_MODEL = "model"
_LOGS = "logs"
_SPLITS = ("train", "eval", "test")


class Trained(NamedTuple):
    """The output of the train step, and its cache key."""

    folder: str
    key: tuple[object, ...]

    @property
    def model(self) -> str:
        return os.path.join(self.folder, _MODEL)

    @property
    def logs(self) -> str:
        return os.path.join(self.folder, _LOGS)


def run_directly(job: Job, cache: StepCache) -> Outcome:
    """Runs the steps from ingest to push, except those that the cache has."""
    span_folders = ingest_spans(
        job.staged.spans, job.staged.keys, job.division, job.config, job.transposed, cache
    )
    cache.keep_only_used("ingested")
    splits = splits_in(span_folders)

    data_key = ([os.path.basename(folder) for folder in span_folders], job.config)
    trained = analyze_and_train(job, splits, data_key, cache)

    split_rule = job.division.sentence if job.division else None
    served_version = os.path.basename(job.served) if job.served else None
    evaluated = cache.run(
        "Evaluate",
        "evaluated",
        (*trained.key, job.evaluation, served_version, split_rule),
        lambda out: evaluate_model(
            splits, trained.model, job.served, job.evaluation, out, split_rule
        ),
    )
    pushed = None
    result = read_result(evaluated)
    if result.verdict.blessed:
        pushed = push(trained.model, job.folder.serving, result, job.pushing)
    return Outcome(evaluated, result, trained.logs, trained.model, pushed)


def analyze_and_train(
    job: Job,
    splits: Groups,
    data_key: tuple[object, ...],
    cache: StepCache,
    *,
    title_suffix: str = "",
    is_for_serving: bool = True,
) -> Trained:
    """Trains a model on the splits. `data_key` must change whenever they or the config do.

    A model that is never served needs neither a SavedModel nor a profile.
    """
    analyzed = cache.run(
        f"Analyze{title_suffix}", "analyzed", data_key, lambda out: analyze(splits, job.config, out)
    )

    def train_into(out: str) -> None:
        train(
            splits,
            analyzed,
            job.config,
            job.training,
            job.evaluation,
            model=os.path.join(out, _MODEL),
            logs=os.path.join(out, _LOGS),
            saved_model=is_for_serving,
            described=is_for_serving,
            is_divided="eval" not in merge_spans(job.staged.spans.values()),
        )

    key = (*data_key, job.training, scorer_digest(job.training), for_stopping(job.evaluation))
    folder = cache.run(f"Train{title_suffix}", "trained", key, train_into)
    return Trained(folder, key)


def ingest_spans(
    spans: Window,
    keys: Mapping[Span, str],
    division: Division | None,
    config: FeatureConfig,
    transposed: bool,
    cache: StepCache,
) -> list[str]:
    """Ingests the record files of each span, and returns the folders that hold their splits."""
    columns = ColumnOptions(transposed=transposed)
    folders = []
    for span, groups in spans.items():
        # ELWC is copied as it is, so a new feature need not make it copy old spans again.
        own_config = splitting_config(config) if are_elwc(all_files(groups)) else config
        own_division = division
        if division and division.rule.by == "time":  # Nor need a cut that has moved past them.
            times = read_points(groups["train"], config, transposed, division.rule)
            own_division = division.for_times(times)
        key = (keys[span], own_division, own_config, columns)
        work = functools.partial(ingest, groups, own_division, own_config, columns)
        folders.append(cache.run(title_with_span("Ingest", span), "ingested", key, work))
    return folders


def splits_in(span_folders: list[str]) -> Groups:
    """Returns the shards of train, eval and test, in that order, over all ingested spans."""
    splits = merge_spans(_shards_by_split(folder) for folder in span_folders)
    return {split: splits[split] for split in _SPLITS if split in splits}


def _shards_by_split(folder: str) -> Groups:
    splits = [name for name in storage.names_in(folder) if name in _SPLITS]
    return {split: files_in(os.path.join(folder, split)) for split in splits}
