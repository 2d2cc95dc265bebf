"""The whole job on this machine."""

import contextlib

from typing_extensions import Unpack

from rankview import cluster, storage
from rankview.console import log, named, notes_shown_if_watched
from rankview.errors import UsageError
from rankview.evaluation import Result, Versions
from rankview.features import FeatureConfig, interchange
from rankview.job import Job, LocalKeywords, settings_text, takes_settings
from rankview.options import Table
from rankview.pipeline.local._engines import Outcome, check_learner, choose_engine
from rankview.pipeline.local._folder import RunFolder, after_the_push
from rankview.pipeline.local._old_outputs import (
    remove_reports_without_version,
    remove_unused_outputs,
)
from rankview.pipeline.local._opened import Opened, open_job
from rankview.pipeline.local._run_result import Run
from rankview.pipeline.local._splits import choose_division
from rankview.pipeline.local._window import find_window
from rankview.records import Division, joined
from rankview.releases import Pushing
from rankview.tables import require_counts

_SETTINGS_COMMENT = "To repeat this run: rankview run --settings THIS_FILE --out DIR"


@takes_settings("data", "config", "pipeline", "local")
def run(
    train: storage.Paths | Table,
    out: storage.Path,
    *,
    features: FeatureConfig | storage.Path | None = None,
    **options: Unpack[LocalKeywords],
) -> Run:
    """Checks the data, trains a model, evaluates it, and pushes it if it passes the gate.

    Args:
      train, eval, test: DataFrames, or files, globs or folders of tables or records. Without
        `eval`, a fifth of `train` is held out: the latest lists, or else whole searches.
      out: The run's folder. Running again reuses its finished steps.
      features: By default the config that was edited in `out`, or the one beside converted
        shards. Failing both, one is inferred.
      engine: `direct` runs the steps in this process, and `tfx` as a TFX pipeline. The default is
        `direct`, unless `beam_args` or `schema` needs TFX.
      dask: A Dask scheduler's address, a client, or a number of local workers to start.
      no_push: Train and report, but leave the serving folder alone.
      keep: How many versions and their reports to keep. The outputs of earlier runs' steps go too.
      options: The column options of `convert`, `transposed`, and any field of `Training` or
        `Evaluation`. `settings` names a file of any arguments, over which those here win.

    The other arguments are those of `create_pipeline`.
    """
    job = Job.of({"train": train, "features": features, **options})
    folder = RunFolder(out)
    settings = job.inputs_as_keywords(folder.config) | job.choices_as_keywords()
    engine = _engine_for(job, out)
    window = find_window(job.paths, job.spans)
    pushing = job.pushing(
        data=[storage.absolute(path) if isinstance(path, str) else str(path) for path in job.train],
        spans=[span for span in window if span is not None],
    )
    folder.check_candidate()

    with notes_shown_if_watched(), cluster.using(job.dask), open_job(job, window, folder) as opened:
        if opened.served:
            folder.keep_earlier_report(opened.served)
        require_counts(joined(opened.groups.values()).files, opened.config)
        division = choose_division(opened.groups, opened.config, job.columns.split_by)
        # What a killed push left may have the highest number.
        storage.remove_leftovers(folder.serving)
        with contextlib.ExitStack() as stack:
            stack.enter_context(folder.noise_to_log())
            outcome = _run_on(engine, opened, division, pushing)
            result = outcome.result
            is_changed = outcome.pushed not in (None, opened.served)
            with after_the_push() if is_changed else contextlib.nullcontext(), stack.pop_all():
                folder.save_settings(settings_text(settings, _SETTINGS_COMMENT))
                result = _publish(outcome, opened)
                if job.keep:
                    remove_reports_without_version(folder)
                    remove_unused_outputs(folder, [*opened.cache.used, *outcome.used])
        _log_warnings(result)

    candidate = None if outcome.pushed else folder.candidate
    return Run(outcome.pushed, result.to_json(), opened.config, candidate, folder.path)


def _engine_for(job: Job, out: storage.Path) -> str:
    if job.dask is not None and (job.engine == "tfx" or job.beam_args or job.schema):
        raise UsageError(f"The TFX engine spreads its steps by Beam. Leave {named('dask')} out.")
    if job.schema:
        if job.engine == "direct":
            raise UsageError(
                f"The direct engine has no ExampleValidator. With {named('schema')}, pass "
                f"{named('engine', 'tfx')}."
            )
        engine = choose_engine(job.engine or "tfx", job.beam_args, out)
        interchange.read_schema(job.schema)  # A wrong file is refused before any step.
        return engine
    return choose_engine(job.engine, job.beam_args, out)


def _run_on(engine: str, opened: Opened, division: Division | None, pushing: Pushing) -> Outcome:
    """Runs the steps on an engine.

    The imports take seconds and make noise, so they wait until the data has been checked.
    """
    if engine == "tfx":
        # Before the learner is checked, since TFX decides which Keras a user's scorer gets.
        from rankview.pipeline.local._tfx_engine import run_on_tfx

        check_learner(opened.job.training)
        return run_on_tfx(opened, pushing)

    from rankview.pipeline.local._direct_engine import run_directly

    check_learner(opened.job.training)
    return run_directly(opened, division, pushing)


def _publish(outcome: Outcome, opened: Opened) -> Result:
    """Writes the report, with what only a local run knows: the user's files and the versions."""
    from rankview.steps import report, reported_options

    folder = opened.folder
    result = report(
        outcome.evaluated,
        outcome.logs,
        folder.path,
        findings=opened.staged.all_findings,
        options=reported_options(opened.job.training, opened.job.evaluation),
        versions=Versions.of_folders(outcome.pushed, opened.served),
    )
    opened.staged.config.save(folder.measured_config, overwrite=True)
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
