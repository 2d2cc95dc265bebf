"""The steps of `run` up to the model, in a folder that is then removed."""

import os
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from rankview import storage
from rankview._noise import noise_to
from rankview._progress import log, notes_shown_if_watched
from rankview.column_options import ColumnOptions
from rankview.evaluation import Assessment, Evaluation, assess, suited_to, warnings_about
from rankview.features import FeatureConfig
from rankview.learners import Training
from rankview.pipeline import (
    RunFolder,
    StepCache,
    apply_config,
    check_learnable,
    check_learner,
    divide_window,
    find_window,
    ingest_spans,
    less_frequent_gc,
    require_learner,
    splits_in,
    stage,
    step_line,
)
from rankview.records.checks import describe_finding
from rankview.serving import Model, measured_model, open_ranker, version_of
from rankview.steps import analyze, train, trainable_config


class Trained(NamedTuple):
    files: dict[str, bytes]  # The model's folder, by relative path.
    assessment: Assessment


def train_in_memory(
    paths: dict[str, list[str]],
    features: FeatureConfig | storage.Path | None,
    columns: ColumnOptions,
    training: Training,
    evaluation: Evaluation,
) -> Trained:
    require_learner(training)
    window = find_window(paths, spans=1)
    with tempfile.TemporaryDirectory() as scratch, notes_shown_if_watched(), less_frequent_gc():
        columns, _ = apply_config(columns, features, RunFolder(scratch), window)
        cache = StepCache(scratch)
        staged = stage(window, columns, None, cache)
        config = trainable_config(staged.config, training, evaluation)
        for finding in staged.findings:
            log.warning("%s", describe_finding(finding))
        check_learnable(staged, window, config, columns.transposed)
        evaluation = suited_to(config, evaluation)
        division = divide_window(staged.spans, config, columns)
        splits = splits_in(
            ingest_spans(staged.spans, staged.keys, division, config, columns.transposed, cache)
        )
        model, analyzed, logs = (
            os.path.join(scratch, name) for name in ("model", "signals", "logs")
        )
        with noise_to(os.devnull), step_line("Train"):
            check_learner(training)
            analyze(splits, config, analyzed)
            train(
                splits,
                analyzed,
                config,
                training,
                evaluation,
                model=model,
                logs=logs,
                saved_model=False,
                is_divided=division is not None,
            )
            assessment, _ = assess(open_ranker(measured_model(model)), splits, evaluation, None)
        for warning in warnings_about(assessment):
            log.warning("%s", warning)
        names = storage.files_under(model)
        files = {name: storage.read_bytes(os.path.join(model, name)) for name in names}
    return Trained(files, assessment)


def load_files(files: Mapping[str, bytes]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        storage.write_files(files, folder)
        model = Model(folder)
        version_of(model).read_whole()
    model.path = "memory"
    return model
