"""The versions of a run, and going back to one."""

import contextlib
import dataclasses
import os
from typing import Any

from rankview import storage
from rankview.pipeline.local._folder import RunFolder, after_the_push
from rankview.releases import before_refreshes, list_versions, serve_again, serving_folder_of


def versions(run: storage.Path) -> list[dict[str, Any]]:
    """Returns what was pushed, oldest first. The last one is served.

    Each entry has `version`, `path`, `pushed`, `status`, `copy_of`, `refresh_of`, `data`, `spans`,
    `period`, `lists`, `fingerprint`, `metric`, `value` and `verdict`.

    Args:
      run: A run's folder, a pipeline's root, or a serving folder.
    """
    return [dataclasses.asdict(version) for version in list_versions(serving_folder_of(run))]


def rollback(run: storage.Path, *, to: str | int | None = None, old_counts: bool = False) -> str:
    """Serves an earlier model again, as a new version whose folder it returns.

    Nothing is deleted. The later models are withdrawn, so that no rerun pushes them again.

    Args:
      run: A run's folder, a pipeline's root, or a serving folder.
      to: The version to go back to. By default it is the one before the served model.
      old_counts: Go back to its history's counts too. By default the newest counts are kept.
    """
    serving = serving_folder_of(run)
    folder = RunFolder(os.path.dirname(storage.absolute(serving).rstrip("/")))
    is_of_run = storage.is_folder(folder.work) and storage.is_folder(folder.reports)
    with folder.claimed() if is_of_run else contextlib.nullcontext():
        original, copy = serve_again(serving, None if to is None else str(to), old_counts)
        report = os.path.join(folder.reports, original.refresh_of or original.version)
        if is_of_run and storage.is_whole(report):
            with after_the_push():
                folder.keep_report(before_refreshes(copy), report)
    return copy
