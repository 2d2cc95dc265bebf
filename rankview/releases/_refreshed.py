"""Versions that have the model of an earlier one, and other counts.

Such a version follows the served one by one number. So a model that is pushed meanwhile, under the
number of its second, comes after it.
"""

import contextlib
import dataclasses
import datetime
import os
from collections.abc import Iterator

from rankview import storage, tables
from rankview.console import log
from rankview.errors import DataError
from rankview.exports import COUNTS_FOLDER
from rankview.features import histories_of
from rankview.records import shown_time
from rankview.releases._history import known_release
from rankview.releases._records import read_release, write_release
from rankview.serving import COUNTS_PATH, config_of, is_version, newest_version

_EARLIER_COUNTS_PATH = f"{COUNTS_FOLDER}/{storage.EARLIER_COUNTS_FILE}"
_NEARLY_ALL = 0.99


class Overtaken(DataError):
    """Another version was pushed since the served one was read."""


def before_refreshes(version: str) -> str:
    """Returns the version that pushed this one's model, which has the counts of its training."""
    first = read_release(version).refresh_of
    folder = os.path.join(os.path.dirname(version), first) if first else version
    return folder if is_version(folder) else version


def last_pushed_model(serving: str) -> str | None:
    """Returns the served model's version from before its refreshes. `--keep` leaves that one."""
    served = newest_version(serving)
    return before_refreshes(served) if served else None


@contextlib.contextmanager
def refreshed_version(served: str) -> Iterator[tuple[str, str]]:
    """Yields the folder that the next version will have, and a copy to put other counts into."""
    serving, name = os.path.split(served)
    target = os.path.join(serving, str(int(name) + 1))
    release = known_release(served)
    now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
    release = dataclasses.replace(release, refresh_of=release.refresh_of or name, refreshed=now)
    names = set(storage.files_under(served)) - {COUNTS_PATH, _EARLIER_COUNTS_PATH}
    _require_newest(served)
    with storage.staged(target, overwrite=not storage.is_whole(target)) as temporary:
        files = {name: storage.read_bytes(os.path.join(served, name)) for name in names}
        storage.write_files(files, temporary)
        write_release(release, temporary)
        yield target, temporary
        _require_newest(served)
        if not names <= set(storage.files_under(temporary)):  # A push clears such folders away.
            raise Overtaken(f"{serving}: another version is being pushed. Try again.")


def _require_newest(served: str) -> None:
    if newest_version(os.path.dirname(served)) != served:
        raise Overtaken(f"{served} is no longer the newest version. Try again.")


def push_counts_of(source: str, served: str) -> str:
    """Pushes the served model with another version's counts, and returns the new folder."""
    with refreshed_version(served) as (pushed, temporary):
        theirs, own = (os.path.join(folder, COUNTS_FOLDER) for folder in (source, temporary))
        tables.take_over_counts(theirs, own, config_of(served))
    return pushed


def can_serve_counts_of(source: str, version: str) -> bool:
    config = config_of(version)
    theirs, own = (os.path.join(folder, COUNTS_FOLDER) for folder in (source, version))
    return bool(histories_of(config)) and tables.can_take_over(theirs, own, config)


def keep_later_counts(replaced: str, pushed: str) -> None:
    """Gives a new model what was refreshed after its training data ended."""
    if not read_release(replaced).refresh_of or not histories_of(config_of(pushed)):
        return
    refreshed, own = (
        tables.load_counts(os.path.join(version, COUNTS_PATH)) for version in (replaced, pushed)
    )
    if refreshed.latest_seconds <= own.latest_seconds:
        return
    has_all = own.ledger.share_known_to(refreshed.ledger) >= _NEARLY_ALL
    if has_all and can_serve_counts_of(replaced, pushed):
        push_counts_of(replaced, pushed)
        log.info("It keeps the refreshed counts, up to %s.", shown_time(refreshed.latest_time))
    else:
        log.warning(
            "The refreshed counts lack some of what the new model counts, so it has its own. They "
            "end at %s. Give `rankview refresh` the logs from then on again.",
            shown_time(own.latest_time),
        )
