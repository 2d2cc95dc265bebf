"""Finds an exported model and calls it."""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankview import storage
from rankview.errors import DataError
from rankview.exports import CONFIG_PATH, EXAMINATION_PATH, LEARNER_PATH
from rankview.features import FeatureConfig
from rankview.learners import Examination
from rankview.records import Buffer
from rankview.storage import matching_files


def newest_version(serving_folder: str) -> str | None:
    """The newest complete version in a TF Serving folder."""
    names = storage.names_in(serving_folder) if storage.is_folder(serving_folder) else []
    newest_first = sorted(filter(str.isdecimal, names), key=int, reverse=True)
    folders = (os.path.join(serving_folder, name) for name in newest_first)
    whole = filter(storage.is_whole, folders)
    return next((f for f in whole if storage.exists(os.path.join(f, "saved_model.pb"))), None)


def find_model(path: storage.Path) -> str:
    """A SavedModel, or the newest one in a run folder or a serving folder."""
    path = os.fspath(path)
    for folder in (path, newest_version(os.path.join(path, "serving")), newest_version(path)):
        if folder and storage.exists(os.path.join(folder, CONFIG_PATH)):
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
            with storage.local_copy(folder) as local:
                self._model = tf.saved_model.load(local)
        except Exception as error:
            raise DataError(
                f"{folder}: the model does not load ({error}). Copy it again."
            ) from error
        self.config = config_of(folder)
        curve, self.learner = (
            _optional_json(os.path.join(folder, name)) for name in (EXAMINATION_PATH, LEARNER_PATH)
        )
        self.examination = Examination(**curve) if curve else None
        self._recalled: dict[str, list[float]] = {}

    def recall(self, folder: str) -> None:
        """Takes the scores that `save_scores` put there, in place of scoring those lists again."""
        for path in matching_files(folder):
            self._recalled |= json.loads(storage.read_bytes(path))

    def scores(self, records: Sequence[Buffer]) -> np.ndarray:
        """`[documents]` for ELWC records, list after list."""
        if self._recalled and all(_digest(record) in self._recalled for record in records):
            return np.concatenate([self._recalled[_digest(r)] for r in records], dtype=np.float32)
        import tensorflow as tf

        examples = tf.constant([bytes(record) for record in records], tf.string)
        try:
            result = self._model.signatures["serving_default"](examples=examples)
        except tf.errors.InvalidArgumentError as error:
            cause = error.message.split("\n\t [[")[0].strip().splitlines()[-1]
            raise DataError(f"The model cannot read these records: {cause}") from None
        padded, sizes = result["scores"].numpy(), result["list_size"].numpy()
        return padded[np.arange(padded.shape[1]) < sizes[:, None]]

    def part_scores(self, records: Sequence[Buffer]) -> dict[str, np.ndarray]:
        """The scores of each part of a blend. Nothing for another model."""
        if len(names := self.learner.get("shares", ())) < 2:
            return {}
        import tensorflow as tf

        outputs = self._model.by_part(tf.constant([bytes(record) for record in records], tf.string))
        return {name: outputs[name].numpy() for name in names}


def _optional_json(path: str) -> dict[str, Any]:
    return json.loads(storage.read_bytes(path)) if storage.exists(path) else {}


def save_scores(records: Sequence[Buffer], scores: Sequence[np.ndarray], folder: str) -> None:
    by_list = {_digest(record): own.tolist() for record, own in zip(records, scores)}
    storage.write_text(os.path.join(folder, f"{uuid.uuid4().hex}.json"), json.dumps(by_list))


def _digest(record: Buffer) -> str:
    return hashlib.blake2b(record, digest_size=16).hexdigest()
