"""What `run`, `cross_validate`, `tune` and `Ranker` do before the first step."""

import contextlib
import dataclasses
import gc
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rankview import learners, storage
from rankview._progress import log
from rankview._threads import SharedContext
from rankview.column_options import ColumnOptions
from rankview.errors import first_few
from rankview.evaluation import Evaluation, suited_to
from rankview.exports import require_writer
from rankview.features import FeatureConfig, as_config
from rankview.learners import Training
from rankview.pipeline.local._engines import Job
from rankview.pipeline.local._folder import RunFolder
from rankview.pipeline.local._staging import Staged, stage
from rankview.pipeline.local._step_cache import StepCache
from rankview.pipeline.local._window import Groups, Window, merge_spans
from rankview.records import Division
from rankview.records.checks import describe_finding
from rankview.steps import plan_division, require_something_to_learn, trainable_config
from rankview.storage import config_beside


def apply_config(
    options: ColumnOptions,
    features: FeatureConfig | storage.Path | None,
    folder: RunFolder,
    window: Window,
) -> tuple[ColumnOptions, str | None]:
    """Returns the options under the config that is given or found, and that config's file.

    Without `features`, a config is looked for in the run's folder, where the user may have edited
    it, and then beside the training files. If there is none, the options stay as they are.
    """
    if features:
        config_file = None if isinstance(features, FeatureConfig) else os.fspath(features)
        return dataclasses.replace(options, config=as_config(features)), config_file
    config_file = folder.edited_config() or config_beside(merge_spans(window.values())["train"])
    if not config_file:
        return options, None
    if options.given("role"):
        log.info("Using %s, in place of the column options.", config_file)
    else:
        log.info("Using %s.", config_file)
    return options.under(as_config(config_file)), config_file


def inputs_as_keywords(
    paths: Groups, features: FeatureConfig | storage.Path | None, folder: RunFolder
) -> dict[str, Any]:
    """Returns the data and the config for a settings file, which cannot name a table in memory."""
    keywords: dict[str, Any] = {}
    for group, patterns in paths.items():
        if patterns and not any(isinstance(path, storage.HeldTable) for path in patterns):
            keywords[group] = ["-" if path == storage.STDIN else path for path in patterns]
    if features:
        config_file = folder.config if isinstance(features, FeatureConfig) else features
        keywords["features"] = os.fspath(config_file)
    return keywords


def prepare_job(
    window: Window,
    columns: ColumnOptions,
    config_file: str | None,
    training: Training,
    evaluation: Evaluation,
    folder: RunFolder,
    cache: StepCache,
    served: str | None = None,
    paths: Groups | None = None,
) -> Job:
    """Converts and checks the data, and returns what an engine needs to train on it.

    Args:
      columns, config_file: As `apply_config` returns them.
      served: The last blessed model, if there is one.
      paths: Those that the window was found by, if they may have spans.
    """
    staged = stage(window, columns, served, cache, paths)
    config = _finalize_config(staged, config_file, folder, training, evaluation)
    check_learnable(staged, window, config, columns.transposed)
    evaluation = suited_to(config, evaluation)
    return Job(
        folder, staged, config, columns.transposed, training, evaluation, served, columns.split_by
    )


def divide_window(spans: Window, config: FeatureConfig, columns: ColumnOptions) -> Division | None:
    """Chooses the eval lists among those of all spans, and says by which rule."""
    division = plan_division(merge_spans(spans.values()), config, columns)
    if division:
        log.info("%s", division.sentence)
    return division


def _finalize_config(
    staged: Staged,
    config_file: str | None,
    folder: RunFolder,
    training: Training,
    evaluation: Evaluation,
) -> FeatureConfig:
    """Saves the config, tells the user about it and the data, and returns it ready for training."""
    folder.save_config(staged.config, config_file)
    config = trainable_config(staged.config, training, evaluation)
    log.info("Features: %s.", _summary(config))
    of_query = [feature.name for feature in config.inputs().context]
    if of_query:
        log.info(
            "Of the query, and so one value for each request: %s. "
            "If one belongs to the documents, move it under examples in %s.",
            first_few(of_query),
            folder.config,
        )
    for finding in staged.findings:
        log.warning("%s", describe_finding(finding))
    return config


def check_learnable(
    staged: Staged, window: Window, config: FeatureConfig, transposed: bool
) -> None:
    """Refuses train or eval data without an order, under the names of the user's own files."""
    records = merge_spans(staged.spans.values())
    for group, files in merge_spans(window.values()).items():
        if group != "test":
            require_something_to_learn(records[group], config, first_few(files, 3), transposed)


def _summary(config: FeatureConfig) -> str:
    """Returns how many features have each role, and the label's name."""
    roles = Counter(feature.role for feature in (*config.context, *config.examples))
    counts = ", ".join(f"{count} {role}" for role, count in roles.items())
    label = config.label.name if config.label else None
    return f"{counts}; label {label!r}"


@SharedContext
@contextlib.contextmanager
def less_frequent_gc() -> Iterator[None]:
    """Makes Python collect garbage less often.

    Importing TFX and tracing graphs make millions of objects, which it would keep scanning.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def check_learner(training: Training) -> None:
    """Finds a wrong loss or scorer before any step has run. Either loads TensorFlow."""
    if training.loss != Training.loss:
        learners.get_loss(training.loss)
    if training.scorer:
        learners.load_scorer(training.scorer)
    if training.for_:
        require_writer(training.for_)
    if training.learner != "network":
        learners.require_lightgbm()
