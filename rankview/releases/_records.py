"""What a version's folder says of its own past.

Each fact is inside a version, so it appears with that version or not at all, in any store.
"""

import dataclasses
import hashlib
import json
import os
from typing import Any

from rankview import storage
from rankview.exports import ORIGIN_PATH
from rankview.serving import read_description

RELEASE_PATH = "assets.extra/release.json"
GRAPH = "saved_model.pb"
_WEIGHTS_INDEX = "variables/variables.index"  # It holds a checksum of every weight.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Origin:
    """What a model was trained on."""

    lists: int
    fingerprint: str  # Of the train and eval lists, in any order and any files.
    recipe: str  # A hash of that and the options. Training again gives the same, on any engine.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Release:
    """Why a version is in the serving folder. One from before version 0.3 has only the defaults.

    Attributes:
      data: The user's paths, and `spans` the numbers that stood for their `{SPAN}`.
      period: The times of the training lists, in words.
      copy_of: For a rollback, the version that first had this model.
      refresh_of: For a version that only has other counts, the one that pushed its model.
      refreshed: When such a version was pushed, in ISO 8601.
      withdrawn: The `names_of` all models that rollbacks have taken out of service so far.
    """

    data: list[str] = dataclasses.field(default_factory=list)
    spans: list[int] = dataclasses.field(default_factory=list)
    period: str | None = None
    metric: str | None = None
    value: float | None = None
    verdict: str | None = None
    copy_of: str | None = None
    refresh_of: str | None = None
    refreshed: str | None = None
    withdrawn: list[str] = dataclasses.field(default_factory=list)


def read_origin(version: str) -> Origin | None:
    return read_description(version, ORIGIN_PATH, lambda stored: Origin(**stored))


def write_origin(origin: Origin, version: str) -> None:
    _write(origin, os.path.join(version, ORIGIN_PATH))


def read_release(version: str) -> Release:
    return read_description(version, RELEASE_PATH, lambda stored: Release(**stored)) or Release()


def write_release(release: Release, version: str) -> None:
    _write(release, os.path.join(version, RELEASE_PATH))


def _write(record: Any, path: str) -> None:
    storage.write_text(path, json.dumps(dataclasses.asdict(record), indent=2) + "\n")


def identity(model: str) -> str:
    """Returns a hash of the files that tell one model from another."""
    checksum = hashlib.sha256()
    for name in (GRAPH, _WEIGHTS_INDEX):
        if storage.exists(path := os.path.join(model, name)):
            checksum.update(storage.read_bytes(path))
    return checksum.hexdigest()[:16]


def names_of(model: str) -> set[str]:
    """Returns the hashes by which a model is known again: its own files, and its recipe."""
    origin = read_origin(model)
    return {identity(model), origin.recipe} if origin else {identity(model)}
