"""Renews the served model's counts between trainings.

It takes no lock, since it must go on while a run trains in the same folder.
"""

import contextlib
import dataclasses
import os
from typing import Any

from typing_extensions import Unpack

from rankview import cluster, storage, tables
from rankview.console import log, named
from rankview.errors import UsageError, plural
from rankview.job import SETTINGS_FILE, reading_settings
from rankview.options import ColumnKeywords, ColumnOptions, checks_keywords, options_of
from rankview.pipeline.local._folder import RunFolder
from rankview.pipeline.local._old_outputs import remove_reports_without_version
from rankview.records import shown_time
from rankview.releases import (
    Overtaken,
    Pushing,
    before_refreshes,
    refreshed_version,
    remove_older_versions,
    serving_folder_of,
)
from rankview.serving import COUNTS_PATH, Version, find_served

_ATTEMPTS = 3
_OF_ONE_LOG = ("events", "judgments")  # Those of the training do not hold for new lists.


@dataclasses.dataclass(frozen=True)
class Refresh:
    """What `refresh` did.

    Attributes:
      model: The folder of the version that is served now.
      is_pushed: Whether it is a new one. It is not if all was counted before.
      lists, clicks: How many were new.
      known_lists: How many had been counted before.
      latest: The time of the latest list in the counts, in words.
    """

    model: str
    is_pushed: bool
    lists: int
    clicks: int
    known_lists: int
    latest: str


@checks_keywords(ColumnKeywords)
def refresh(
    run: storage.Path,
    data: Any,
    *,
    keep: int | None = None,
    dask: cluster.Dask = None,
    **columns: Unpack[ColumnKeywords],
) -> Refresh:
    """Counts new logs into the served model's history, and pushes the model with those counts.

    A list or a click that was counted before is not counted again.

    Args:
      run: A run's folder, a pipeline's root, or a serving folder.
      data: Tables or records like those of the training.
      keep: How many models, and how many refreshed versions, stay. By default as in the run.
      dask: A Dask scheduler's address, a client, or a number of local workers to start.
      columns: The options of `convert` for keys and files, such as `events`. The others of those
        are as in the run.
    """
    Pushing(keep=keep)  # Checks it.
    allowed = {option.name for option in options_of(ColumnOptions, "key", "file")}
    given = {name: value for name, value in columns.items() if not _is_unset(value)}
    if others := sorted(given.keys() - allowed):
        raise UsageError(f"A refresh follows the model's config, so leave {named(others[0])} out.")
    serving = serving_folder_of(run)
    folder = RunFolder(os.path.dirname(serving.rstrip("/")))
    of_run = _settings_of(before_refreshes(find_served(serving)), folder)
    keep_in_run = of_run.pop("keep", None)
    data = storage.find_inputs(tables.as_inputs(data))
    are_tables = tables.are_tables(data, ColumnOptions())
    for name in _OF_ONE_LOG:
        if of_run.pop(name, None) and name not in given and are_tables:
            raise UsageError(f"The model's labels came from {named(name)}. Pass the new ones too.")

    with cluster.using(dask):
        done = _refresh_served(serving, data, of_run | given)
    if keep := keep or keep_in_run:
        remove_older_versions(serving, keep)
        remove_reports_without_version(folder)
    return done


def _refresh_served(serving: str, data: Any, columns: dict[str, Any]) -> Refresh:
    for _ in range(_ATTEMPTS - 1):
        with contextlib.suppress(Overtaken):
            return _count_and_push(find_served(serving), data, columns)
    return _count_and_push(find_served(serving), data, columns)


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, tuple | list) and not value)


def _settings_of(version: str, folder: RunFolder) -> dict[str, Any]:
    path = os.path.join(folder.reports, os.path.basename(version), SETTINGS_FILE)
    return reading_settings(path) if storage.exists(path) else {}


def _count_and_push(served: str, data: Any, columns: dict[str, Any]) -> Refresh:
    version = Version(served)
    if version.counts is None:
        raise UsageError(
            f"{served}: this model has no counts to refresh. Train with {named('history')} or "
            f"{named('recent')}."
        )
    counts, added = tables.count_new_logs(data, version.config, version.counts, columns)
    if added.too_old_lists:
        log.warning(
            "Not counted: %s from before the model's record of what it has counted. The next "
            "training counts any that it lacks.",
            plural(added.too_old_lists, "list"),
        )
    is_pushed = bool(added.lists or added.clicks)
    if is_pushed:
        with refreshed_version(served) as (served, temporary):
            tables.save_counts(counts, os.path.join(temporary, COUNTS_PATH))
    latest = shown_time(counts.latest_time)
    return Refresh(served, is_pushed, added.lists, added.clicks, added.known_lists, latest)
