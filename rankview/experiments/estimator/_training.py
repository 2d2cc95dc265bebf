"""The steps of `run` up to the model, in a scratch folder."""

import os
from typing import NamedTuple

from rankview import storage, tables
from rankview.console import log, noise_to
from rankview.evaluation import Assessment, assess, warnings_about
from rankview.job import Job
from rankview.learners import usable_bytes
from rankview.pipeline import (
    RunFolder,
    analyze_and_train,
    check_learner,
    choose_division,
    find_window,
    open_job,
    require_learner,
    split_lists,
)
from rankview.serving import Model, measured_model, open_ranker
from rankview.steps import all_files, files_of_options

# The records, the learners' inputs and the trees' own data take up to so many times a table's size.
_TIMES_THE_TABLE = 24


class Trained(NamedTuple):
    files: dict[str, bytes]  # The model's folder, by relative path.
    assessment: Assessment | None  # A saved model does not keep it, since it quotes queries.


def train_model(job: Job) -> tuple[Model, Trained, str]:
    """Also returns the metric that decided."""
    require_learner(job.training)
    window = find_window(job.paths, spans=1)
    with (
        storage.scratch_folder(in_memory=_fits_in_memory(job)) as scratch,
        open_job(job, window, RunFolder(scratch, is_kept=False)) as opened,
    ):
        division = choose_division(opened.groups, opened.config, job.columns.split_by)
        with noise_to(os.devnull):
            check_learner(job.training)
            splits = split_lists(opened, division)
            folder = analyze_and_train(opened, splits, division, saved_model=False).model
            measured = open_ranker(measured_model(folder))
            assessment, _ = assess(measured, splits, opened.job.evaluation, None)
            model = Model(folder, is_scratch=True)
        for warning in warnings_about(assessment):
            log.warning("%s", warning)
        return model, Trained(storage.read_files(folder), assessment), assessment.metric


def _fits_in_memory(job: Job) -> bool:
    """Tells whether the work needs no disk. TensorFlow saves a user's scorer only there."""
    inputs = all_files(job.paths)
    if job.training.scorer or storage.paths_among(inputs):
        return False
    sizes = [
        storage.size(table) if isinstance(table, str) else tables.byte_count(table)
        for table in inputs + all_files(files_of_options(job.columns))
    ]
    return _TIMES_THE_TABLE * sum(sizes) < usable_bytes()
