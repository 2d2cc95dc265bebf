"""Adds a version to a TF Serving folder, whole or not at all.

Every server takes the highest number. So going back to an earlier model pushes a copy of it.
"""

import dataclasses
import numbers
import os
import time
from collections.abc import Sequence

from rankview import storage
from rankview.errors import DataError, UsageError, suggest
from rankview.evaluation import Best, Result
from rankview.releases._best import carry_best
from rankview.releases._history import (
    Version,
    is_withdrawn,
    known_release,
    list_versions,
    release_after,
)
from rankview.releases._records import (
    GRAPH,
    Release,
    identity,
    names_of,
    read_release,
    write_release,
)
from rankview.serving import newest_version, whole_versions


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
    served = newest_version(serving)
    if pushing.no_push or (served and is_withdrawn(model, served)):
        return None
    if not served or identity(served) != identity(model):
        release = Release()
        if result:
            release = release_after(result, list(pushing.data), list(pushing.spans))
        withdrawn = read_release(served).withdrawn if served else []
        release = dataclasses.replace(release, withdrawn=withdrawn)
        served = _add_version(model, serving, release, result.best if result else None)
    if pushing.keep:
        _remove_older_versions(serving, pushing.keep)
    return served


def serve_again(serving: str, to: str | None) -> tuple[Version, str]:
    """Pushes a copy of an earlier version, and withdraws the models that came after it.

    Without `to`, it is the one that was served before the present model. Returns that version, and
    the folder of its copy.
    """
    versions = list_versions(serving)
    served = versions[-1]
    target = _named(versions, to) if to else _previous(versions)
    if _first_version(target) == _first_version(served):
        raise DataError(f"The model of version {target.version} is served already.")

    withdrawn = set(read_release(served.path).withdrawn) | names_of(served.path)
    for version in versions:
        if _first_version(version) > _first_version(target):
            withdrawn |= names_of(version.path)
    withdrawn -= names_of(target.path)
    release = dataclasses.replace(
        known_release(target.path), copy_of=str(_first_version(target)), withdrawn=sorted(withdrawn)
    )
    return target, _add_version(target.path, serving, release)


def _first_version(version: Version) -> int:
    """Returns the number under which a version's model was first pushed."""
    return int(version.copy_of or version.version)


def _named(versions: list[Version], name: str) -> Version:
    by_name = {version.version: version for version in reversed(versions)}
    if name not in by_name:
        raise UsageError(
            f"There is no version {name!r}. {suggest('', by_name)} `rankview versions` lists them."
        )
    return by_name[name]


def _previous(versions: list[Version]) -> Version:
    present = _first_version(versions[-1])
    for version in reversed(versions):
        if version.status == "earlier" and _first_version(version) != present:
            return version
    raise DataError(
        f"There is no model to go back to before version {present}. "
        "`rankview versions` lists them all, and --to takes a withdrawn one too."
    )


def _add_version(model: str, serving: str, release: Release, best: Best | None = None) -> str:
    served = newest_version(serving)
    newest = int(os.path.basename(served)) if served else 0
    target = os.path.join(serving, str(max(int(time.time()), newest + 1)))
    storage.remove_leftovers(serving)
    with storage.staged(target) as temporary:
        storage.copy_folder(model, temporary)
        write_release(release, temporary)
        if best and served:
            carry_best(best, served, temporary)
    return target


def _remove_older_versions(serving: str, keep: int) -> None:
    for folder in list(whole_versions(serving))[keep:]:
        storage.remove(os.path.join(folder, GRAPH))  # Then nothing takes the rest for a version.
        storage.remove(folder)
