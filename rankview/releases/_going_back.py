"""Serves an earlier version again. Every server takes the highest number, so it pushes a copy."""

import dataclasses
import os

from rankview import tables
from rankview.console import log, named
from rankview.errors import DataError, UsageError, suggest
from rankview.exports import COUNTS_FOLDER
from rankview.features import histories_of
from rankview.releases._history import ListedVersion, known_release, list_versions
from rankview.releases._push import counts_in, new_version
from rankview.releases._records import names_of, read_release
from rankview.releases._refreshed import before_refreshes, can_serve_counts_of, push_counts_of
from rankview.releases._soundness import damage_of
from rankview.serving import config_of


def serve_again(
    serving: str, to: str | None, old_counts: bool = False
) -> tuple[ListedVersion, str]:
    """Pushes a copy of an earlier version, and withdraws the models that came after it.

    Without `to`, it is the one that was served before the present model. Returns that version, and
    the folder of its copy.
    """
    versions = list_versions(serving)
    served = versions[-1]
    target = _named(versions, to) if to else _previous(versions)
    is_same_model = _first_version(target) == _first_version(served)
    if is_same_model and not (old_counts and counts_in(target.path) != counts_in(served.path)):
        remedy = f" To undo a refresh, add {named('old_counts', True)}."
        raise DataError(
            f"The model of version {target.version} is served already."
            f"{remedy if served.refresh_of and not old_counts else ''}"
        )

    model = before_refreshes(target.path)
    if damage := damage_of(model) or (old_counts and damage_of(target.path)):
        raise DataError(
            f"Version {target.version} is damaged, so nothing was changed: {damage} To go back to "
            f"another version, name it with {named('to')}."
        )

    if is_same_model:
        return target, push_counts_of(target.path, served.path)

    withdrawn = set(read_release(served.path).withdrawn) | names_of(served.path)
    for version in versions:
        if _first_version(version) > _first_version(target):
            withdrawn |= names_of(version.path)
    withdrawn -= names_of(target.path)
    release = dataclasses.replace(
        known_release(model),
        copy_of=str(_first_version(target)),
        refresh_of=None,
        refreshed=None,
        withdrawn=sorted(withdrawn),
    )
    with new_version(model, serving, release) as (copy, temporary):
        if not old_counts:
            _keep_counts(before_refreshes(served.path), temporary)
    # The next run goes on from the counts of a training, so refreshed ones get their own version.
    with_counts = target if old_counts else served
    if with_counts.refresh_of and can_serve_counts_of(with_counts.path, copy):
        return target, push_counts_of(with_counts.path, copy)
    return target, copy


def _first_version(version: ListedVersion) -> int:
    """Returns the number under which a version's model was first pushed."""
    return int(version.copy_of or version.refresh_of or version.version)


def _named(versions: list[ListedVersion], name: str) -> ListedVersion:
    by_name = {version.version: version for version in reversed(versions)}
    if name not in by_name:
        raise UsageError(
            f"There is no version {name!r}. {suggest('', by_name)} `rankview versions` lists them."
        )
    return by_name[name]


def _previous(versions: list[ListedVersion]) -> ListedVersion:
    present = _first_version(versions[-1])
    for version in reversed(versions):
        if version.status == "earlier" and _first_version(version) != present:
            return version
    raise DataError(
        f"There is no model to go back to before version {present}. `rankview versions` lists "
        f"them all, and {named('to')} takes a withdrawn one too."
    )


def _keep_counts(served: str, version: str) -> None:
    """Gives a copy of an earlier version the served one's counts, which have the days since."""
    config = config_of(version)
    if not histories_of(config):
        return
    if can_serve_counts_of(served, version):
        newer, own = (os.path.join(folder, COUNTS_FOLDER) for folder in (served, version))
        tables.take_over_counts(newer, own, config)
        log.info(
            "It keeps the newest counts. To go back to its own too, pass "
            f"{named('old_counts', True)}."
        )
    else:
        log.warning(
            "It has its own counts again. The next run counts the days since, from their files."
        )
