"""Finds a trained model's folder, and opens the model in it."""

import functools
import json
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from rankview import storage
from rankview.console import named
from rankview.errors import DataError
from rankview.exports import (
    BEFORE_REFIT_PATH,
    BEST_PATH,
    CONFIG_PATH,
    COUNTS_FOLDER,
    LISTS_PATH,
    MODEL_PATH,
    PROFILE_PATH,
    SIGNALS_PATH,
)
from rankview.features import Expectations, FeatureConfig, histories_of, with_inputs_of
from rankview.model import FittedModel, read_model
from rankview.serving._expectations import expectations_of
from rankview.serving._known_lists import KnownLists

if TYPE_CHECKING:
    from rankview.evaluation import Profile, ScoringModel
    from rankview.tables import Counts

Parsed = TypeVar("Parsed")

CANDIDATE_FOLDER = "candidate"  # In a run's folder: its last model, if that was not pushed.
BLESSED_MARK = "assets.extra/BLESSED"  # In a candidate that passed the gate.
COUNTS_PATH = f"{COUNTS_FOLDER}/{storage.COUNTS_FILE}"


def whole_versions(serving_folder: str) -> Iterator[str]:
    """Yields the complete versions in a TF Serving folder, the newest first."""
    if not storage.is_folder(serving_folder):
        return
    numbers = [name for name in storage.names_in(serving_folder) if name.isdecimal()]
    for name in sorted(numbers, key=int, reverse=True):
        folder = os.path.join(serving_folder, name)
        if storage.is_whole(folder) and storage.exists(os.path.join(folder, "saved_model.pb")):
            yield folder


def newest_version(serving_folder: str) -> str | None:
    """Returns the version that is served from a TF Serving folder."""
    return next(whole_versions(serving_folder), None)


def is_version(folder: storage.Path) -> bool:
    return storage.exists(os.path.join(folder, CONFIG_PATH))


def find_served(path: storage.Path) -> str:
    """Returns a version's folder: the path itself, or the newest in a run or serving folder."""
    path = os.fspath(path)
    for folder in (path, newest_version(os.path.join(path, "serving")), newest_version(path)):
        if folder and is_version(folder):
            return folder
    candidate = os.path.join(path, CANDIDATE_FOLDER)
    if is_version(candidate):
        raise DataError(f"{path}: no model was pushed here. To use the last one, name {candidate}.")
    raise DataError(
        f"{path}: there is no Rankview model here. Name the {named('out')} folder of a run that "
        "pushed one, or a version under its serving/ folder."
    )


def find_model(path: storage.Path) -> str:
    """Works like `find_served`, but also takes a run that has only trained with --no-push."""
    try:
        return find_served(path)
    except DataError:
        candidate = os.path.join(path, CANDIDATE_FOLDER)
        if storage.is_whole(candidate) and storage.exists(os.path.join(candidate, BLESSED_MARK)):
            return candidate
        raise


def profile_of_model(version: str) -> "Profile | None":
    """Returns the profile of a model's training data. Models from before version 0.3 have none."""
    from rankview.evaluation import Profile

    return read_description(version, PROFILE_PATH, Profile.from_json)


def read_description(version: str, name: str, parse: Callable[[Any], Parsed]) -> Parsed | None:
    """Reads one of the JSON files in a version's folder, or returns None if it has no such file."""
    path = os.path.join(version, name)
    if not storage.exists(path):
        return None
    try:
        return parse(json.loads(storage.read_bytes(path)))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DataError(f"{path} is damaged. Copy it again, or remove it.") from None


def config_of(version: str) -> FeatureConfig:
    return FeatureConfig.load(os.path.join(version, CONFIG_PATH))


def inputs_of_incumbents(served: str) -> FeatureConfig:
    """Returns a config with the inputs of each model that a gate compares a new one with."""
    config = config_of(served)
    best = os.path.join(served, BEST_PATH)
    return with_inputs_of(config_of(best), config) if is_version(best) else config


def counts_of(version: str, config: FeatureConfig) -> "Counts | None":
    """Loads the counts that a version's history features are looked up in, if it has such."""
    if not histories_of(config):
        return None
    from rankview.tables import load_counts, read_header

    path = os.path.join(version, COUNTS_PATH)
    if not storage.exists(path) or not read_header(path).covers(config):
        raise DataError(f"{path}: the model's history is not there. Copy the whole version again.")
    return load_counts(path).suited_to(config)


def measured_model(version: str) -> str:
    """Returns the folder of the model that stands for a version on eval lists.

    One that was refitted has learned those, so the model from before is measured in its place.
    """
    before_refit = os.path.join(version, BEFORE_REFIT_PATH)
    return before_refit if is_version(before_refit) else version


def open_ranker(version: str) -> "ScoringModel":
    """Loads the model in a version's folder: as plain data if it is there, else by TensorFlow."""
    path = os.path.join(version, MODEL_PATH)
    if storage.exists(path):
        return read_model(path)
    from rankview.serving._saved_model import SavedModelRanker

    return SavedModelRanker(version, config_of(version))


class Version:
    """The model in a version's folder. Each part of it is read when it is first needed."""

    def __init__(
        self, path: str, ranker: "ScoringModel | None" = None, counts: "Counts | None" = None
    ) -> None:
        self.path = path
        self._ranker = ranker
        self._counts = counts

    @property
    def ranker(self) -> "ScoringModel":
        if self._ranker is None:
            self._ranker = open_ranker(self.path)
        return self._ranker

    @property
    def counts(self) -> "Counts | None":
        if self._counts is None:
            self._counts = counts_of(self.path, self.config)
        return self._counts

    @functools.cached_property
    def config(self) -> FeatureConfig:
        return self._ranker.config if self._ranker else config_of(self.path)

    @functools.cached_property
    def profile(self) -> "Profile | None":
        return profile_of_model(self.path)

    @functools.cached_property
    def expected(self) -> Expectations:
        return expectations_of(self.config, self.profile, self.is_plain_data)

    @functools.cached_property
    def known_lists(self) -> KnownLists | None:
        return KnownLists.of(self.path)

    @functools.cached_property
    def is_from_first_release(self) -> bool:
        if isinstance(self._ranker, FittedModel):
            return False
        return not storage.exists(os.path.join(self.path, SIGNALS_PATH))

    @property
    def is_plain_data(self) -> bool:
        if self._ranker:
            return isinstance(self._ranker, FittedModel)
        return storage.exists(os.path.join(self.path, MODEL_PATH))

    def read_whole(self) -> "Version":
        """Reads all parts now, so that the folder may go."""
        _ = self.ranker, self.config, self.counts, self.profile, self.is_from_first_release
        _ = self.known_lists
        return self

    def files(self) -> dict[str, bytes]:
        """Returns the stored form of all that `read_whole` reads, by each file's relative path."""
        if not self.is_plain_data:
            return storage.read_files(self.path)
        names = (MODEL_PATH, CONFIG_PATH, PROFILE_PATH, LISTS_PATH, COUNTS_PATH)
        paths = {name: os.path.join(self.path, name) for name in names}
        return {
            name: storage.read_bytes(path) for name, path in paths.items() if storage.exists(path)
        }
