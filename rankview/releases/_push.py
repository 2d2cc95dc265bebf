"""Adds a version to a TF Serving folder, whole or not at all."""

import contextlib
import dataclasses
import numbers
import os
import time
from collections.abc import Iterator, Sequence

from rankview import storage
from rankview.console import log
from rankview.errors import DataError, UsageError
from rankview.evaluation import Result
from rankview.exports import COUNTS_FOLDER
from rankview.releases._best import carry_best
from rankview.releases._history import (
    is_withdrawn,
    release_after,
    reports_beside,
)
from rankview.releases._records import (
    Release,
    identity,
    read_release,
    write_release,
)
from rankview.releases._refreshed import before_refreshes, keep_later_counts, last_pushed_model
from rankview.releases._soundness import write_checksums
from rankview.serving import whole_versions


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pushing:
    """What is done with a blessed model.

    Args:
      no_push: Whether to leave the serving folder alone.
      keep: How many of the newest versions stay. By default all do.
      data, spans: What the version's record says that it was trained on.
    """

    no_push: bool = False
    keep: int | None = None
    data: Sequence[str] = ()
    spans: Sequence[int] = ()

    def __post_init__(self) -> None:
        keep = self.keep
        if keep is not None and not (isinstance(keep, numbers.Integral) and keep >= 1):
            raise UsageError(f"keep must be a whole number of 1 or more, got {keep!r}.")


def push(
    model: str, serving: str, result: Result | None = None, pushing: Pushing | None = None
) -> str | None:
    """Copies a blessed model into the serving folder, and returns the folder of its version.

    The model that is served already is not pushed again. A withdrawn one is not pushed at all.
    """
    pushing = pushing or Pushing()
    served = last_pushed_model(serving)
    if pushing.no_push or (served and is_withdrawn(model, served)):
        return None
    if not served or not _is_served(model, served):
        release = Release()
        if result:
            release = release_after(result, list(pushing.data), list(pushing.spans))
        withdrawn = read_release(served).withdrawn if served else []
        release = dataclasses.replace(release, withdrawn=withdrawn)
        with new_version(model, serving, release) as (pushed, temporary):
            if served and result and result.best:
                carry_best(result.best, served, temporary)
        served = pushed
        _keep_later_counts(serving, pushed)
    if pushing.keep:
        with contextlib.suppress(OSError):
            storage.remove_leftovers(serving)
        remove_older_versions(serving, pushing.keep)
    return served


def _keep_later_counts(serving: str, pushed: str) -> None:
    """A failure here leaves the push as it is, so it must not pass for a failed one."""
    earlier = [folder for folder in whole_versions(serving) if folder != pushed]
    try:
        if earlier:
            keep_later_counts(earlier[0], pushed)
    except (OSError, DataError) as error:
        log.warning("The new version does not have the refreshed counts: %s", error)


def _is_served(model: str, served: str) -> bool:
    """The same trees with newer counts are another version."""
    return identity(served) == identity(model) and counts_in(served) == counts_in(model)


def counts_in(version: str) -> bytes | None:
    path = os.path.join(version, COUNTS_FOLDER, storage.COUNTS_FILE)
    return storage.read_bytes(path) if storage.exists(path) else None


@contextlib.contextmanager
def new_version(model: str, serving: str, release: Release) -> Iterator[tuple[str, str]]:
    """Yields the folder that a new version will have, and a copy of the model to complete first."""
    storage.remove_leftovers(serving)
    target = os.path.join(serving, str(_next_number(serving)))
    with storage.staged(target) as temporary:
        storage.copy_folder(model, temporary)
        write_release(release, temporary)
        write_checksums(temporary)
        yield target, temporary


def _next_number(serving: str) -> int:
    """Returns one that no version has had. A run keeps the report of one that was removed."""
    folders = [folder for folder in (serving, reports_beside(serving)) if storage.is_folder(folder)]
    names = [name for folder in folders for name in storage.names_in(folder)]
    return max([int(time.time()), *(int(name) + 1 for name in names if name.isdecimal())])


def remove_older_versions(serving: str, keep: int) -> None:
    """Keeps so many versions of models, and so many that only have other counts."""
    try:
        versions = list(whole_versions(serving))
        refreshed = [folder for folder in versions if read_release(folder).refresh_of]
        models = [folder for folder in versions if folder not in refreshed]
        removed = [*models[keep:], *refreshed[keep:]]
        removed += [folder for folder in refreshed[:keep] if before_refreshes(folder) in removed]
        for folder in removed:
            storage.remove(folder)
    except (OSError, DataError) as error:
        log.warning("An older version could not be removed: %s", error)
