"""The whole job on this machine."""

import contextlib
from collections.abc import Sequence
from typing import Any

from typing_extensions import Unpack

from rankview import storage
from rankview._progress import log, notes_shown_if_watched
from rankview.column_options import Table
from rankview.evaluation import Evaluation, Result, Versions
from rankview.features import FeatureConfig
from rankview.learners import Training
from rankview.pipeline.local._engines import Job, Outcome, choose_engine, is_beyond_tfx
from rankview.pipeline.local._folder import RunFolder, after_the_push
from rankview.pipeline.local._preparing import (
    apply_config,
    check_learner,
    divide_window,
    inputs_as_keywords,
    less_frequent_gc,
    prepare_job,
)
from rankview.pipeline.local._run_result import Run
from rankview.pipeline.local._step_cache import StepCache
from rankview.pipeline.local._tidying import remove_reports_without_version, remove_unused_outputs
from rankview.pipeline.local._window import find_window, merge_spans
from rankview.releases import Pushing
from rankview.serving import newest_version
from rankview.settings import RunKeywords, as_keywords, choose, settings_text, takes_settings
from rankview.steps import all_files
from rankview.tables import as_paths, options_for, require_counts

_SETTINGS_COMMENT = "To repeat this run: rankview run --settings THIS_FILE --out DIR"


@takes_settings
def run(
    train: storage.Paths | Table,
    out: storage.Path,
    *,
    eval: storage.Paths | Table = (),
    test: storage.Paths | Table = (),
    features: FeatureConfig | storage.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    spans: int = 1,
    engine: str | None = None,
    beam_args: Sequence[str] = (),
    no_push: bool = False,
    keep: int | None = None,
    **options: Unpack[RunKeywords],
) -> Run:
    """Checks the data, trains a model, evaluates it, and pushes it if it passes the gate.

    Args:
      train, eval, test: DataFrames, or files, globs or folders of tables or records. Without
        `eval`, a fifth of `train` is held out: the latest lists, or else whole searches.
      out: The run's folder. Running again reuses its finished steps.
      features: By default the config that was edited in `out`, or the one beside converted
        shards. Failing both, one is inferred.
      engine: `direct` runs the steps in this process, and `tfx` as a TFX pipeline. The default is
        `tfx` where TFX is installed, unless it cannot reach the paths.
      no_push: Train and report, but leave the serving folder alone.
      keep: How many versions and their reports to keep. The outputs of earlier runs' steps go too.
      options: The column options of `convert`, `transposed`, and any field of `Training` or
        `Evaluation`. `settings` names a file of any arguments, over which those here win.

    The other arguments are those of `create_pipeline`.
    """
    paths = {
        "train": as_paths(train, "train"),
        "eval": as_paths(eval, "eval"),
        "test": as_paths(test, "test"),
    }
    folder = RunFolder(out)
    given_columns, training, evaluation = choose(options, training, evaluation)
    columns = options_for(all_files(paths), given_columns)
    of_run: dict[str, Any] = {
        "spans": spans if spans > 1 else None,
        "engine": engine,
        "beam_args": list(beam_args),
        "no_push": no_push,
        "keep": keep,
    }
    settings = inputs_as_keywords(paths, features, folder)
    settings |= as_keywords(columns, training, evaluation)
    settings |= {name: value for name, value in of_run.items() if value}

    if not engine and not beam_args and any(is_beyond_tfx(path) for path in all_files(paths)):
        engine = "direct"
    engine = choose_engine(engine, beam_args, out)
    window = find_window(paths, spans)
    pushing = Pushing(
        no_push=no_push,
        keep=keep,
        data=[storage.absolute(path) for path in paths["train"]],
        spans=[span for span in window if span is not None],
    )
    columns, config_file = apply_config(columns, features, folder, window)

    with notes_shown_if_watched(), folder.claimed(), less_frequent_gc():
        folder.check_candidate()
        served = newest_version(folder.serving)
        if served:
            folder.keep_earlier_report(served)
        cache = StepCache(folder.work)
        job = prepare_job(
            window, columns, config_file, training, evaluation, folder, cache, served, paths
        )
        require_counts(all_files(merge_spans(job.staged.spans.values())), job.config)
        division = divide_window(job.staged.spans, job.config, columns)
        job = job._replace(division=division, pushing=pushing)
        # What a killed push left may have the highest number.
        storage.remove_leftovers(folder.serving)
        with contextlib.ExitStack() as stack:
            stack.enter_context(folder.noise_to_log())
            outcome = _run_on(engine, job, cache, beam_args)
            result = outcome.result
            is_changed = outcome.pushed not in (None, served)
            with after_the_push() if is_changed else contextlib.nullcontext(), stack.pop_all():
                folder.save_settings(settings_text(settings, _SETTINGS_COMMENT))
                result = _publish(outcome, job)
                if keep:
                    remove_reports_without_version(folder)
                    remove_unused_outputs(folder, [*cache.used, *outcome.used])
        _log_warnings(result)

    candidate = None if outcome.pushed else folder.candidate
    return Run(outcome.pushed, result.to_json(), job.config, candidate, folder.path)


def _run_on(engine: str, job: Job, cache: StepCache, beam_args: Sequence[str]) -> Outcome:
    """Runs the steps on an engine.

    The imports take seconds and make noise, so they wait until the data has been checked.
    """
    if engine == "tfx":
        # Before the learner is checked, since TFX decides which Keras a user's scorer gets.
        from rankview.pipeline.local._tfx_engine import run_on_tfx

        check_learner(job.training)
        return run_on_tfx(job, beam_args)

    from rankview.pipeline.local._direct_engine import run_directly

    check_learner(job.training)
    return run_directly(job, cache)


def _publish(outcome: Outcome, job: Job) -> Result:
    """Writes the report, with what only a local run knows: the user's files and the versions."""
    from rankview.steps import options_of, report

    folder = job.folder
    result = report(
        outcome.evaluated,
        outcome.logs,
        folder.path,
        findings=job.staged.all_findings,
        options=options_of(job.training, job.evaluation),
        versions=Versions.of_folders(outcome.pushed, job.served),
    )
    job.staged.config.save(folder.measured_config, overwrite=True)
    folder.link_logs(outcome.logs)
    if outcome.pushed:
        folder.keep_report(outcome.pushed, folder.path)
        storage.remove(folder.candidate)
    else:
        folder.keep_candidate(outcome.model, bool(result.verdict.blessed))
    return result


def _log_warnings(result: Result) -> None:
    if result.details:
        for anomaly in result.details.anomalies:
            log.warning(
                "in %s, feature %r: %.300s", anomaly.split, anomaly.feature, anomaly.message
            )
    for warning in result.verdict.warnings:
        log.warning("%s", warning)
