"""The direct engine: the steps in order, in this process.

Each step's cache key holds the key before it, and no path, so that a moved folder is still reused.
"""

import os
from typing import NamedTuple

from rankview import cluster
from rankview.evaluation import for_stopping
from rankview.learners import scorer_digest
from rankview.pipeline.local._engines import Outcome
from rankview.pipeline.local._opened import Opened
from rankview.pipeline.local._splits import ingest_spans, select_splits, splits_in
from rankview.pipeline.local._step_cache import step_line
from rankview.records import Division, Splits, joined
from rankview.releases import Pushing, push
from rankview.steps import analyze, evaluate_model, read_result, train

_MODEL = "model"
_LOGS = "logs"


class TrainOutput(NamedTuple):
    """The folder that the train step has filled, and its cache key."""

    folder: str
    key: tuple[object, ...]

    @property
    def model(self) -> str:
        return os.path.join(self.folder, _MODEL)

    @property
    def logs(self) -> str:
        return os.path.join(self.folder, _LOGS)


def run_directly(opened: Opened, division: Division | None, pushing: Pushing) -> Outcome:
    """Runs the steps from the split to the push, except those that the cache has."""
    evaluation = opened.job.evaluation
    splits = split_lists(opened, division)
    trained = analyze_and_train(opened, splits, division)

    split_rule = division.sentence if division else None
    served_version = os.path.basename(opened.served) if opened.served else None
    evaluated = opened.cache.run(
        "Evaluate",
        "evaluated",
        (*trained.key, evaluation, served_version),
        lambda out: evaluate_model(
            splits, trained.model, opened.served, evaluation, out, split_rule
        ),
    )
    pushed = None
    result = read_result(evaluated)
    if result.verdict.blessed:
        pushed = push(trained.model, opened.folder.serving, result, pushing)
    return Outcome(evaluated, result, trained.logs, trained.model, pushed)


def split_lists(opened: Opened, division: Division | None) -> Splits:
    """Returns the lists of train, eval and any test."""
    staged = opened.staged
    # A selection holds the place of each list, which is too much for a cluster's driver.
    is_copied = division is not None and cluster.current() is not None
    if not is_copied and joined(opened.groups.values()).can_be_dealt():
        with step_line("Split"):
            splits = select_splits(opened.groups, division)
    else:
        train = opened.groups["train"]
        splits = splits_in(
            ingest_spans(staged.spans, staged.keys, division, opened.config, train, opened.cache)
        )
    opened.cache.keep_only_used("ingested")
    return {name: lists.for_workers() for name, lists in splits.items()}


def analyze_and_train(
    opened: Opened,
    splits: Splits,
    split_key: object,
    *,
    title_suffix: str = "",
    saved_model: bool = True,
    described: bool = True,
) -> TrainOutput:
    """Trains a model on the splits. `split_key` tells them from others of the same lists.

    `steps.train` explains the last two arguments.
    """
    job = opened.job
    data_key = (*opened.data_key, split_key)
    analyzed = opened.cache.run(
        f"Analyze{title_suffix}",
        "analyzed",
        data_key,
        lambda out: analyze(splits, opened.config, out),
    )

    def train_into(out: str) -> None:
        train(
            splits,
            analyzed,
            opened.config,
            job.training,
            job.evaluation,
            model=os.path.join(out, _MODEL),
            logs=os.path.join(out, _LOGS),
            saved_model=saved_model,
            described=described,
            is_divided=not job.eval,
        )

    key = (*data_key, job.training, scorer_digest(job.training), for_stopping(job.evaluation))
    folder = opened.cache.run(f"Train{title_suffix}", "trained", key, train_into)
    return TrainOutput(folder, key)
