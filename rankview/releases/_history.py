"""Lists the versions of a serving folder."""

import dataclasses
import datetime
import json
import os

from rankview import storage
from rankview.console import named
from rankview.errors import DataError
from rankview.evaluation import Result
from rankview.releases._records import Release, names_of, read_origin, read_release
from rankview.serving import newest_version, whole_versions

_TIMESTAMPS = range(10**9, 10**10)  # A version is the second of its push, unless a user named it.


@dataclasses.dataclass(frozen=True, kw_only=True)
class ListedVersion:
    """One model in a serving folder. What an older release did not record is None or empty.

    Attributes:
      version: The name of its folder.
      path: That folder.
      pushed: When it was pushed, in ISO 8601.
      status: `serving`, `earlier`, or `withdrawn` by a rollback.
      copy_of: If a rollback made it, the version that it is a copy of.
      refresh_of: If it only brought other counts, the version that pushed its model.
      data, spans: The paths that it was trained on, and the numbers for their `{SPAN}`.
      period: The times of the training lists, in words.
      lists: The number of lists in the train and eval splits.
      fingerprint: A hash of those lists.
      metric, value: The deciding metric, and the model's figure on the eval split.
      verdict: The gate's words.
    """

    version: str
    path: str
    pushed: str | None
    status: str
    copy_of: str | None
    refresh_of: str | None
    data: list[str]
    spans: list[int]
    period: str | None
    lists: int | None
    fingerprint: str | None
    metric: str | None
    value: float | None
    verdict: str | None


def serving_folder_of(path: storage.Path) -> str:
    """Returns the serving folder of a run, or the path itself if it is one."""
    path = os.fspath(path)
    for folder in (os.path.join(path, "serving"), path):
        if newest_version(folder):
            return folder
    raise DataError(
        f"{path}: no model was pushed here. Name the {named('out')} folder of a run, or a serving "
        "folder."
    )


def list_versions(serving: str) -> list[ListedVersion]:
    """Returns the versions, oldest first. The last one is served."""
    served, *earlier = whole_versions(serving)
    withdrawn = set(read_release(served).withdrawn)
    versions = []
    for folder in reversed(earlier):
        is_out = bool(withdrawn) and not withdrawn.isdisjoint(names_of(folder))
        versions.append(_describe(folder, "withdrawn" if is_out else "earlier"))
    return [*versions, _describe(served, "serving")]


def is_withdrawn(model: str, served: str) -> bool:
    """Tells whether a rollback took this model, or one trained just as it was, out of service."""
    withdrawn = set(read_release(served).withdrawn)
    return bool(withdrawn) and not withdrawn.isdisjoint(names_of(model))


def release_after(result: Result, data: list[str], spans: list[int]) -> Release:
    """Returns the record of a model that is pushed with this result."""
    assessment = result.assessment
    return Release(
        data=data,
        spans=spans,
        period=assessment.times["train"].shown if assessment.times else None,
        metric=assessment.metric_title,
        value=assessment.splits["eval"].deciding.model[assessment.metric],
        verdict=result.verdict.text,
    )


def reports_beside(serving: str) -> str:
    return os.path.join(os.path.dirname(serving.rstrip("/")), "reports")


def known_release(folder: str) -> Release:
    """Returns a version's record. For an older version, the run's kept report stands in."""
    release = read_release(folder)
    serving, name = os.path.split(folder)
    report = os.path.join(reports_beside(serving), name, "metrics.json")
    if release.verdict or not storage.exists(report):
        return release
    reported = release_after(Result.from_json(json.loads(storage.read_bytes(report))), [], [])
    return dataclasses.replace(reported, copy_of=release.copy_of, withdrawn=release.withdrawn)


def _describe(folder: str, status: str) -> ListedVersion:
    name = os.path.basename(folder)
    release = dataclasses.asdict(known_release(folder))
    pushed = release.pop("refreshed")
    if not pushed and int(name) in _TIMESTAMPS:
        pushed = datetime.datetime.fromtimestamp(int(name), datetime.timezone.utc).isoformat()
    del release["withdrawn"]
    origin = read_origin(folder)
    return ListedVersion(
        version=name,
        path=folder,
        pushed=pushed,
        status=status,
        lists=origin.lists if origin else None,
        fingerprint=origin.fingerprint if origin else None,
        **release,
    )
