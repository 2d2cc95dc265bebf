"""The whole job on this machine."""

import dataclasses
import itertools
import os
from collections.abc import Sequence
from typing import Any

from rankview import _progress, storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig
from rankview.learners import Training
from rankview.pipeline.local._engines import Job, Outcome, choose_engine, is_beyond_tfx
from rankview.pipeline.local._folder import LOG_FILE, RunFolder
from rankview.pipeline.local._preparing import check_learner, rare_collections, settled, with_config
from rankview.pipeline.local._staging import stage
from rankview.pipeline.local._step_cache import StepCache
from rankview.pipeline.local._window import find_window
from rankview.serving import config_of, newest_version
from rankview.steps import read_metrics


@dataclasses.dataclass(frozen=True)
class Run:
    """The outcome of `run`. `model` is the pushed version's folder, or None if it was refused."""

    model: str | None
    metrics: dict[str, Any]
    config: FeatureConfig


def run(
    train: storage.Paths,
    out: storage.Path,
    *,
    eval: storage.Paths = (),
    test: storage.Paths = (),
    features: FeatureConfig | storage.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    spans: int = 1,
    engine: str | None = None,
    beam_args: Sequence[str] = (),
    **columns: Any,
) -> Run:
    """Runs the pipeline here, into the folder `out`. Running again reuses finished steps.

    Args:
      features: By default the config that was edited in `out`, or the one beside converted
        shards. Failing both, one is inferred.
      engine: `direct` runs the steps in this process, and `tfx` as a TFX pipeline. The default is
        `tfx` where TFX is installed, unless it cannot reach the paths.
      columns: `query`, `label` and the other column options of `convert`, and `transposed`.

    The other arguments are those of `create_pipeline`.
    """
    paths = {"train": train, "eval": eval, "test": test}
    given = {group: storage.as_list(found) for group, found in paths.items()}
    if not engine and not beam_args and any(map(is_beyond_tfx, itertools.chain(*given.values()))):
        engine = "direct"
    engine, folder = choose_engine(engine, beam_args, out), RunFolder(out)
    training, evaluation, options = (
        training or Training(),
        evaluation or Evaluation(),
        ColumnOptions(**columns),
    )
    window = find_window(given, spans)
    options, source = with_config(options, features, folder, window)
    with folder.claimed(), rare_collections():
        if served := newest_version(folder.serving):
            folder.keep_earlier_report(served)
        cache = StepCache(folder.work)
        staged = stage(window, options, config_of(served) if served else None, cache)
        config = settled(staged, source, folder, training, evaluation)
        job = Job(folder, staged, config, options.transposed, training, evaluation, served)
        with storage.appending(folder.file(LOG_FILE)) as noise, _progress.noise_to(noise):
            outcome = _run_on(engine, job, cache, beam_args)
            metrics = _publish(outcome, job)
    return Run(outcome.pushed, metrics, config)


def _run_on(engine: str, job: Job, cache: StepCache, beam_args: Sequence[str]) -> Outcome:
    """The imports take seconds and make noise, so they wait until the data has been checked."""
    if engine == "tfx":
        # First, since TFX decides which Keras a user's scorer gets.
        from rankview.pipeline.local._tfx_engine import run_on_tfx
    from rankview.pipeline.local._direct_engine import run_directly

    check_learner(job.training)
    return run_on_tfx(job, beam_args) if engine == "tfx" else run_directly(job, cache)


def _publish(outcome: Outcome, job: Job) -> dict[str, Any]:
    """Writes the report, with what only a local run knows: the user's files and the versions."""
    from rankview.steps import options_of, report

    folder, serving = job.folder, outcome.pushed or job.served
    report(
        outcome.evaluated,
        outcome.logs,
        folder.path,
        findings=job.staged.findings,
        options=options_of(job.training, job.evaluation),
        model_version=outcome.pushed and os.path.basename(outcome.pushed),
        serving_version=serving and os.path.basename(serving),
    )
    folder.link_logs(outcome.logs)
    if outcome.pushed:
        folder.keep_report(outcome.pushed, folder.path)
    metrics = read_metrics(folder.path)
    for anomaly in metrics["anomalies"]:
        log.warning("in %(split)s, feature %(feature)r: %(message).300s", anomaly)
    for warning in metrics["warnings"]:
        log.warning("%s", warning)
    return metrics
