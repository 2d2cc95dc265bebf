"""Cross-validation, on the direct engine."""

import numbers
import os
from collections.abc import Callable, Iterable

from typing_extensions import Unpack

from rankview import storage
from rankview._progress import log, notes_shown_if_watched
from rankview.column_options import Table
from rankview.errors import UsageError
from rankview.evaluation import Evaluation, Result, ScoredList
from rankview.experiments._results import Figures, of_cross_validation
from rankview.features import FeatureConfig
from rankview.learners import Training
from rankview.pipeline import (
    Job,
    RunFolder,
    StepCache,
    Window,
    apply_config,
    check_learner,
    inputs_as_keywords,
    less_frequent_gc,
    prepare_job,
    require_learner,
)
from rankview.settings import (
    RunKeywords,
    as_keywords,
    choose,
    note_gate_options,
    settings_text,
    takes_settings,
)
from rankview.storage import find_files
from rankview.tables import as_paths, options_for

SCORES_FILES = {"csv": "scores.csv", "trec": "scores.trec"}
_MAX_FOLDS = 100
_SETTINGS_COMMENT = "To repeat this: rankview cv --settings THIS_FILE --out DIR"


@takes_settings
def cross_validate(
    data: storage.Paths | Table,
    out: storage.Path,
    *,
    folds: int = 5,
    format: str = "csv",
    features: FeatureConfig | storage.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    **options: Unpack[RunKeywords],
) -> Figures:
    """Scores each list with a model that has not seen its query, and returns the metrics.

    With a time, each fold is instead scored by a model of the earlier lists.
    The folder `out` gets `metrics.json`, `report.html` and `scores.csv`, and with the format `trec`
    also `scores.trec`. No model is pushed. The other arguments are those of `run`.
    """
    if not isinstance(folds, numbers.Integral) or not 2 <= folds <= _MAX_FOLDS:
        raise UsageError(f"folds must be a whole number from 2 to {_MAX_FOLDS}, got {folds!r}.")
    if format not in SCORES_FILES:
        raise UsageError(f"format must be csv or trec, got {format!r}.")
    given_columns, training, evaluation = choose(options, training, evaluation)
    require_learner(training)
    note_gate_options(evaluation)
    folder = RunFolder(out)
    if storage.exists(folder.serving):
        raise UsageError(f"{folder.path} holds a run's models and report. Choose another --out.")
    paths = as_paths(data)
    columns = options_for(paths, given_columns)
    settings = inputs_as_keywords({"train": paths}, features, folder)
    settings |= as_keywords(columns, training, evaluation) | {"folds": int(folds)}
    if format != "csv":
        settings["format"] = format
    window: Window = {None: {"train": find_files(paths)}}
    columns, config_file = apply_config(columns, features, folder, window)
    with notes_shown_if_watched(), folder.claimed(*SCORES_FILES.values()), less_frequent_gc():
        cache = StepCache(folder.work)
        job = prepare_job(window, columns, config_file, training, evaluation, folder, cache)
        with folder.noise_to_log():
            result = _run_folds(job, folds, format, cache)
        job.staged.config.save(folder.measured_config, overwrite=True)
        folder.save_settings(settings_text(settings, _SETTINGS_COMMENT))
    for warning in result.verdict.warnings:
        log.warning("%s", warning)
    return of_cross_validation(result, folder.path)


def _run_folds(job: Job, fold_count: int, format: str, cache: StepCache) -> Result:
    """Trains a model for each fold, and writes the out-of-fold scores and the report."""
    # These take seconds and make noise, so they wait until the data has been checked.
    from rankview.experiments._folds import Folds
    from rankview.experiments._out_of_fold import OutOfFold
    from rankview.pipeline import analyze_and_train
    from rankview.steps import options_of, report

    check_learner(job.training)
    folds = Folds(
        job.staged.spans[None]["train"], job.config, job.transposed, fold_count, job.split_by
    )
    log.info("%s", folds.sentence)
    dealt_key = (job.staged.keys, job.config, job.transposed, fold_count, job.split_by)
    dealt = cache.run("Deal", "dealt", dealt_key, folds.write)
    cache.keep_only_used("dealt")

    by_fold = []
    for fold in range(folds.count):
        splits = folds.splits(dealt, fold)
        trained = analyze_and_train(
            job,
            splits,
            (*dealt_key, fold),
            cache,
            title_suffix=f" (fold {fold + 1})",
            is_for_serving=False,
        )
        by_fold.append(trained)

    ranker = OutOfFold(folds, dealt, [trained.model for trained in by_fold])
    evaluated_key = ([os.path.basename(trained.folder) for trained in by_fold], job.evaluation)
    evaluated = cache.run(
        "Evaluate", "evaluated", evaluated_key, lambda out: ranker.evaluate(job.evaluation, out)
    )
    _write_score_files(ranker.scored_lists, job.folder, format)
    return report(
        evaluated,
        by_fold[0].logs,
        job.folder.path,
        findings=job.staged.all_findings,
        options=options_of(job.training, job.evaluation),
    )


def _write_score_files(
    score_all: Callable[[], Iterable[ScoredList]], folder: RunFolder, format: str
) -> None:
    """Writes the scores as CSV, and also as a TREC run if that is the format."""
    from rankview.serving import write_scores

    write_scores(score_all(), folder.file(SCORES_FILES["csv"]), trec=False, overwrite=True)
    trec_file = folder.file(SCORES_FILES["trec"])
    if format == "trec":
        write_scores(score_all(), trec_file, trec=True, overwrite=True)
    else:
        storage.remove(trec_file)  # It is of an earlier model.
