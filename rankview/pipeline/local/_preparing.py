"""What `run` and `cross_validate` both do before the first step."""

import contextlib
import dataclasses
import gc
import os
from collections.abc import Iterator

from rankview import storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig, as_config
from rankview.learners import Training
from rankview.pipeline.local._folder import RunFolder
from rankview.pipeline.local._staging import Staged
from rankview.pipeline.local._window import Window, joined
from rankview.records.checks import describe_finding
from rankview.steps import trainable
from rankview.storage import config_beside


def with_config(
    options: ColumnOptions,
    features: FeatureConfig | storage.Path | None,
    folder: RunFolder,
    window: Window,
) -> tuple[ColumnOptions, str | None]:
    """The options under the config that is given or found, and that config's file."""
    if features:
        options = dataclasses.replace(options, config=as_config(features))
    elif features := folder.edited_config() or config_beside(joined(window.values())["train"]):
        log.info(
            "Using %s%s.",
            features,
            ", in place of the column options" * bool(options.given("role")),
        )
        options = options.under(as_config(features))
    return options, None if isinstance(features, FeatureConfig | None) else os.fspath(features)


def settled(
    staged: Staged,
    source: str | None,
    folder: RunFolder,
    training: Training,
    evaluation: Evaluation,
) -> FeatureConfig:
    """Saves the config, and tells the user about it and about the data."""
    folder.save_config(staged.config, source)
    config = trainable(staged.config, training, evaluation)
    log.info("Features: %s.", _summary(config))
    for finding in staged.findings:
        log.warning("%s", describe_finding(finding))
    return config


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Importing TFX and tracing graphs make millions of objects, which Python keeps scanning."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _summary(config: FeatureConfig) -> str:
    roles = [feature.role for feature in (*config.context, *config.examples)]
    counts = ", ".join(f"{roles.count(role)} {role}" for role in dict.fromkeys(roles))
    return f"{counts}; label {config.label and config.label.name!r}"


def check_learner(training: Training) -> None:
    """Finds a wrong loss or scorer before any step has run. This loads TensorFlow."""
    from rankview.learners import get_loss, load_scorer, require_lightgbm

    get_loss(training.loss)
    if training.scorer:
        load_scorer(training.scorer)
    if training.learner != "network":
        require_lightgbm()
