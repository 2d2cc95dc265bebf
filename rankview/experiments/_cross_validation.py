"""Cross-validation by query, on the direct engine."""

import numbers
import os
from typing import Any

from rankview import _progress, storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import UsageError
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig
from rankview.learners import Training
from rankview.pipeline import (
    LOG_FILE,
    RunFolder,
    StepCache,
    Window,
    check_learner,
    choose_engine,
    rare_collections,
    settled,
    stage,
    with_config,
)
from rankview.storage import find_files

SCORES_FILES = {"csv": "scores.csv", "trec": "scores.trec"}
_MAX_FOLDS = 100


def cross_validate(
    data: storage.Paths,
    out: storage.Path,
    *,
    folds: int = 5,
    format: str = "csv",
    features: FeatureConfig | storage.Path | None = None,
    training: Training | None = None,
    evaluation: Evaluation | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """Scores each list with a model that has not seen its query, and returns the metrics.

    The folder `out` gets `metrics.json`, `report.html` and `scores.csv`, and with the format `trec`
    also `scores.trec`. No model is pushed. The other arguments are those of `run`.
    """
    if not isinstance(folds, numbers.Integral) or not 2 <= folds <= _MAX_FOLDS:
        raise UsageError(f"folds must be a whole number from 2 to {_MAX_FOLDS}, got {folds!r}.")
    if format not in SCORES_FILES:
        raise UsageError(f"format must be csv or trec, got {format!r}.")
    choose_engine("direct")
    training, evaluation, folder = (
        training or Training(),
        evaluation or Evaluation(),
        RunFolder(out),
    )
    if storage.exists(folder.serving):
        raise UsageError(f"{folder.path} holds a run's models and report. Choose another --out.")
    window: Window = {None: {"train": find_files(data)}}
    options, source = with_config(ColumnOptions(**columns), features, folder, window)
    with folder.claimed(*SCORES_FILES.values()), rare_collections():
        cache = StepCache(folder.work)
        staged = stage(window, options, None, cache)
        config = settled(staged, source, folder, training, evaluation)
        with storage.appending(folder.file(LOG_FILE)) as noise, _progress.noise_to(noise):
            from rankview.experiments._folds import Folds, OutOfFold
            from rankview.pipeline import trained_on
            from rankview.serving import write_scores
            from rankview.steps import options_of, read_metrics, report

            check_learner(training)
            dealer = Folds(staged.spans[None]["train"], config, options.transposed, folds)
            key: tuple[Any, ...] = (staged.keys, config, options.transposed, folds)
            dealt = cache.run("Deal", "dealt", key, dealer.write)
            cache.keep_only_used("dealt")
            trained = [
                trained_on(
                    dealer.splits(dealt, n),
                    (*key, n),
                    config,
                    training,
                    evaluation,
                    cache,
                    f" (fold {n + 1})",
                )[0]
                for n in range(folds)
            ]
            ranker = OutOfFold(dealer, [os.path.join(one, "model") for one in trained])
            key = (list(map(os.path.basename, trained)), evaluation)
            evaluated = cache.run(
                "Evaluate", "evaluated", key, lambda out: ranker.evaluate(dealt, evaluation, out)
            )
            for kind, name in SCORES_FILES.items():
                if kind in ("csv", format):
                    write_scores(
                        ranker.scored_lists(dealt),
                        folder.file(name),
                        trec=kind == "trec",
                        overwrite=True,
                    )
                else:
                    storage.remove(folder.file(name))  # It is of an earlier model.
            more = {"findings": staged.findings, "options": options_of(training, evaluation)}
            report(evaluated, os.path.join(trained[0], "logs"), folder.path, **more)
            metrics = read_metrics(folder.path)
    for warning in metrics["warnings"]:
        log.warning("%s", warning)
    return metrics
