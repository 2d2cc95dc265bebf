"""Finds a trained model's folder, and opens the model in it."""

import os
from typing import TYPE_CHECKING

from rankview import storage
from rankview.errors import DataError
from rankview.exports import CONFIG_PATH, MODEL_PATH
from rankview.features import FeatureConfig
from rankview.model import read_model

if TYPE_CHECKING:
    from rankview.evaluation import Ranker


def newest_version(serving_folder: str) -> str | None:
    """Returns the newest complete version in a TF Serving folder."""
    if not storage.is_folder(serving_folder):
        return None
    numbers = [name for name in storage.names_in(serving_folder) if name.isdecimal()]
    for name in sorted(numbers, key=int, reverse=True):
        folder = os.path.join(serving_folder, name)
        if storage.is_whole(folder) and storage.exists(os.path.join(folder, "saved_model.pb")):
            return folder
    return None


def find_model(path: storage.Path) -> str:
    """Returns a version's folder: the path itself, or the newest in a run or serving folder."""
    path = os.fspath(path)
    for folder in (path, newest_version(os.path.join(path, "serving")), newest_version(path)):
        if folder and storage.exists(os.path.join(folder, CONFIG_PATH)):
            return folder
    raise DataError(
        f"{path}: there is no Rankview model here. Name the --out folder of a run that pushed one, "
        "or a version under its serving/ folder."
    )


def config_of(version: str) -> FeatureConfig:
    return FeatureConfig.load(os.path.join(version, CONFIG_PATH))


def open_ranker(version: str) -> "Ranker":
    """Loads the model in a version's folder: as plain data if it is there, else by TensorFlow."""
    path = os.path.join(version, MODEL_PATH)
    if storage.exists(path):
        return read_model(path)
    from rankview.serving._saved_model import SavedModelRanker

    return SavedModelRanker(version, config_of(version))
