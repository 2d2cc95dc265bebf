"""What `run`, `cross_validate`, `tune` and `Ranker` all do before they split the lists."""

import contextlib
import dataclasses
import gc
import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rankview import storage
from rankview.console import log, notes_shown_if_watched
from rankview.errors import first_few
from rankview.evaluation import suited_to
from rankview.features import FeatureConfig, as_config
from rankview.job import Job
from rankview.options import ColumnOptions
from rankview.pipeline.local._folder import RunFolder
from rankview.pipeline.local._splits import lists_of
from rankview.pipeline.local._staged import Staged, stage
from rankview.pipeline.local._step_cache import StepCache
from rankview.pipeline.local._window import Window, merge_spans
from rankview.records import Splits
from rankview.records.checks import describe_finding
from rankview.releases import last_pushed_model
from rankview.steps import require_something_to_learn, trainable_config
from rankview.threads import SharedContext


class Opened(NamedTuple):
    """A job whose data has been converted and checked, in a folder that it has to itself.

    Attributes:
      job: With a deciding metric that suits the data.
      config: Ready for training.
      served: The last blessed model, if there is one.
    """

    job: Job
    folder: RunFolder
    cache: StepCache
    staged: Staged
    config: FeatureConfig
    served: str | None

    @property
    def groups(self) -> Splits:
        """The lists of all spans, as the user gave them: `train`, and any `eval` and `test`."""
        return lists_of(self.staged.spans, self.config, self.job.columns.transposed)

    @property
    def data_key(self) -> tuple[object, ...]:
        """For the cache. It changes whenever the lists do, or the way that they are split."""
        columns = self.job.columns
        return self.staged.keys, self.config, columns.transposed, columns.split_by


@contextlib.contextmanager
def open_job(job: Job, window: Window, folder: RunFolder, *results: str) -> Iterator[Opened]:
    """Claims the folder, and converts and checks the data. `results` are the caller's own files."""
    columns, config_file = _under_config(job, folder, window)
    with notes_shown_if_watched(), folder.claimed(*results), _less_frequent_gc():
        served = last_pushed_model(folder.serving)
        cache = StepCache(folder.work)
        staged = stage(window, columns, served, cache, job.paths)
        folder.save_config(staged.config, config_file)
        config = trainable_config(staged.config, job.training, job.evaluation)
        if folder.is_kept:
            _describe_features(config, folder)
        for finding in staged.findings:
            log.warning("%s", describe_finding(finding))

        groups = lists_of(staged.spans, config, columns.transposed)
        for group, inputs in merge_spans(window.values()).items():
            if group != "test":
                require_something_to_learn(groups[group], config, first_few(map(str, inputs), 3))
        suited = dataclasses.replace(job, evaluation=suited_to(config, job.evaluation))
        yield Opened(suited, folder, cache, staged, config, served)


def _under_config(job: Job, folder: RunFolder, window: Window) -> tuple[ColumnOptions, str | None]:
    """Returns the column options under the config that is given or found, and that config's file.

    Without `features`, a config is looked for in the run's folder, where the user may have edited
    it, and then beside the training files. If there is none, the options stay as they are.
    """
    if job.features:
        config_file = None if isinstance(job.features, FeatureConfig) else os.fspath(job.features)
        return dataclasses.replace(job.columns, config=as_config(job.features)), config_file
    files = storage.paths_among(merge_spans(window.values())["train"])
    config_file = folder.edited_config() or storage.config_beside(files)
    if not config_file:
        return job.columns, None
    if job.columns.given("role"):
        log.info("Using %s, in place of the column options.", config_file)
    else:
        log.info("Using %s.", config_file)
    return job.columns.under(as_config(config_file)), config_file


def _describe_features(config: FeatureConfig, folder: RunFolder) -> None:
    roles = Counter(feature.role for feature in (*config.context, *config.examples))
    del roles["label"]
    counts = ", ".join(f"{count} {role}" for role, count in roles.items())
    labels = " and ".join(repr(label.name) for label in config.labels)
    log.info("Features: %s; label %s.", counts, labels)
    of_query = [feature.name for feature in config.inputs().context]
    if of_query:
        log.info(
            "Of the query, and so one value for each request: %s. "
            "If one belongs to the documents, move it under examples in %s.",
            first_few(of_query),
            folder.config,
        )


@SharedContext
@contextlib.contextmanager
def _less_frequent_gc() -> Iterator[None]:
    """Makes Python collect garbage less often.

    Importing TFX and tracing graphs make millions of objects, which it would keep scanning.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
