"""Finds an exported model and calls it."""

import os
from collections.abc import Sequence

import numpy as np

from rankview import _files
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import Buffer

CONFIG_PATH = "assets.extra/features.yaml"


def versions(serving_folder: str) -> list[str]:
    """The complete versions in a TF Serving folder, oldest first."""
    names = _files.names_in(serving_folder) if _files.is_folder(serving_folder) else []
    folders = [
        os.path.join(serving_folder, name) for name in sorted(filter(str.isdecimal, names), key=int)
    ]
    return [folder for folder in folders if _files.exists(os.path.join(folder, "saved_model.pb"))]


def find_model(path: _files.Path) -> str:
    """A SavedModel, or the newest one in a run folder or a serving folder."""
    path = os.fspath(path)
    for folder in (path, *versions(os.path.join(path, "serving"))[-1:], *versions(path)[-1:]):
        if _files.exists(os.path.join(folder, CONFIG_PATH)):
            return folder
    raise DataError(
        f"{path}: there is no Rankview model here. Name the --out folder of a run that pushed one, "
        "or a version under its serving/ folder."
    )


def config_of(model_folder: str) -> FeatureConfig:
    return FeatureConfig.load(os.path.join(model_folder, CONFIG_PATH))


class SavedRanker:
    def __init__(self, folder: str) -> None:
        import tensorflow as tf  # Only now, so that bad input is refused without the wait.

        try:
            self._model = tf.saved_model.load(folder)
        except Exception as error:
            raise DataError(
                f"{folder}: the model does not load ({error}). Copy it again."
            ) from error
        self.config = config_of(folder)

    def scores(self, records: Sequence[Buffer]) -> np.ndarray:
        """`[documents]` for ELWC records, list after list."""
        import tensorflow as tf

        examples = tf.constant([bytes(record) for record in records], tf.string)
        try:
            result = self._model.signatures["serving_default"](examples=examples)
        except tf.errors.InvalidArgumentError as error:
            cause = error.message.split("\n\t [[")[0].strip().splitlines()[-1]
            raise DataError(f"The model cannot read these records: {cause}") from None
        padded, sizes = result["scores"].numpy(), result["list_size"].numpy()
        return padded[np.arange(padded.shape[1]) < sizes[:, None]]
