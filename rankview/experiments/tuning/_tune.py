"""From the user's data to a search, and from its trials to settings."""

import math
import numbers
import time
from typing import Any

from typing_extensions import Unpack

from rankview import report, storage
from rankview._progress import log, notes_shown_if_watched
from rankview.column_options import ColumnOptions, Table
from rankview.errors import UsageError
from rankview.evaluation import (
    Evaluation,
    for_stopping,
    paired_lead,
    weighted_differences,
)
from rankview.experiments.tuning._piles import Piles
from rankview.experiments.tuning._tuning import Tuning, trial_rows, trials_csv
from rankview.exports import fitting_format
from rankview.features import FeatureConfig
from rankview.learners import Training, scorer_digest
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
    require,
    require_learner,
    step_line,
)
from rankview.settings import RunKeywords, as_keywords, choose, settings_text, takes_settings
from rankview.steps import METRICS_FILE, REPORT_FILE
from rankview.tables import as_paths, options_for

TRIALS_FILE = "trials.csv"
_SETTINGS_COMMENT = "To train with these: rankview run --settings THIS_FILE --out DIR"


@takes_settings
def tune(
    data: storage.Paths | Table,
    out: storage.Path,
    *,
    minutes: float = 5,
    features: FeatureConfig | storage.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    **options: Unpack[RunKeywords],
) -> Tuning:
    """Searches for better settings, and keeps the defaults unless a gain holds on unseen lists.

    The folder `out` gets `settings.yaml`, `trials.csv` and `report.html`. Another call with the
    same data and options goes on from the trials that are there.

    Args:
      minutes: How long this call may take. The first trial, of the defaults, is always finished.

    The other arguments are those of `run`. An option that is given is not searched.
    """
    if not isinstance(minutes, numbers.Real) or not 0 < minutes < math.inf:
        raise UsageError(f"--minutes must be above 0, got {minutes!r}.")
    deadline = time.monotonic() + 60 * minutes
    given_columns, training, evaluation = choose(options, training, evaluation)
    require("optuna", "Tuning")
    require_learner(training)
    folder = RunFolder(out)
    if storage.exists(folder.file(METRICS_FILE)):
        raise UsageError(f"{folder.path} holds a run's report. Choose another --out.")
    paths = as_paths(data)
    chosen_columns = options_for(paths, given_columns)
    inputs = inputs_as_keywords({"train": paths}, features, folder)
    window: Window = {None: {"train": storage.find_files(paths)}}
    columns, config_file = apply_config(chosen_columns, features, folder, window)

    with notes_shown_if_watched(), folder.claimed(TRIALS_FILE), less_frequent_gc():
        cache = StepCache(folder.work)
        job = prepare_job(window, columns, config_file, training, evaluation, folder, cache)
        with folder.noise_to_log():
            return _search_and_report(job, cache, deadline, chosen_columns, inputs)


def _search_and_report(
    job: Job, cache: StepCache, deadline: float, columns: ColumnOptions, inputs: dict[str, Any]
) -> Tuning:
    # Optuna is an extra.
    from rankview.experiments.tuning._bench import Bench
    from rankview.experiments.tuning._search import search
    from rankview.experiments.tuning._space import changes_in, with_choices

    check_learner(job.training)
    files = job.staged.spans[None]["train"]
    piles = Piles(files, job.config, job.transposed, job.split_by)
    log.info("%s", piles.sentence)
    data_key = (job.staged.keys, job.config, job.transposed, job.split_by)
    dealt = cache.run("Deal", "piles", data_key, piles.write)
    cache.keep_only_used("piles")
    config, start = fitting_format(job.config, job.training)
    with step_line("Signals"):
        bench = Bench(piles.files_in(dealt), piles.layout, config, start, job.evaluation)
    key = (data_key, job.training, scorer_digest(job.training), for_stopping(job.evaluation))
    trials = search(bench, start, cache.path("trials", key), deadline)

    best = max(trials, key=lambda trial: trial.value)
    gain = paired_lead(weighted_differences(best.unseen, trials[0].unseen), bench.unseen_queries)
    is_tuned = gain.low > 0
    training = with_choices(job.training, bench.learner, best.choices if is_tuned else {})
    settings = as_keywords(columns, training, job.evaluation)
    text = settings_text(inputs | settings, _SETTINGS_COMMENT)
    if "features" in inputs:
        settings["features"] = inputs["features"]
    tuning = Tuning(
        settings=settings,
        settings_file=job.folder.save_settings(text),
        is_tuned=is_tuned,
        metric=job.evaluation.metric,
        gain=gain.value,
        interval=(gain.low, gain.high),
        unseen_lists=len(bench.unseen_queries),
        trials=[
            {"trial": number, "value": trial.value, "seconds": round(trial.seconds, 2)}
            | changes_in(trial.choices)
            for number, trial in enumerate(trials, 1)
        ],
    )
    page = report.render_tuning(tuning.summary, text, trial_rows(tuning), bench.layout.method)
    storage.write_text(job.folder.file(TRIALS_FILE), trials_csv(tuning))
    storage.write_text(job.folder.file(REPORT_FILE), page)
    return tuning
