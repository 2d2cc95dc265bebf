"""Scores through TensorFlow, for models of versions 0.1 and 0.2 and those with a user's scorer."""

import importlib.util
import json
import os
from typing import Any

import numpy as np

from rankview import storage
from rankview.console import named
from rankview.errors import DataError, UsageError
from rankview.exports import EXAMINATION_PATH, LEARNER_PATH
from rankview.features import FeatureConfig
from rankview.model import Examination
from rankview.records import ListBatch
from rankview.tables import encode_batch


class SavedModelRanker:
    """A SavedModel with the interface of a `FittedModel`."""

    def __init__(self, folder: str, config: FeatureConfig) -> None:
        self._folder = folder
        self._module = _load(folder)
        self.config = config
        self._inputs = config.inputs()
        self.learner = _optional_json(os.path.join(folder, LEARNER_PATH))
        bias = _optional_json(os.path.join(folder, EXAMINATION_PATH))
        self.examination = Examination(**bias) if bias else None

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedModelRanker, (storage.absolute(self._folder), self.config)

    def scores(self, batch: ListBatch) -> np.ndarray:
        outputs = self._call(self._module.signatures["serving_default"], batch)
        padded = outputs["scores"].numpy()
        is_document = np.arange(padded.shape[1]) < batch.list_sizes[:, None]
        return padded[is_document]

    def scores_with_parts(self, batch: ListBatch) -> dict[str, np.ndarray]:
        parts = list(self.learner.get("shares", ()))
        if len(parts) < 2:
            return {"model": self.scores(batch)}
        outputs = self._call(self._module.by_part, batch)
        return {name: outputs[name].numpy() for name in ("model", *parts)}

    def _call(self, function: Any, batch: ListBatch) -> dict[str, Any]:
        return call_with_records(function, "examples", encode_batch(self._inputs, batch))


def call_with_records(function: Any, argument: str, records: list[bytes]) -> dict[str, Any]:
    import tensorflow as tf

    try:
        return function(**{argument: tf.constant(records, tf.string)})
    except tf.errors.OpError as error:
        # The cause is the last line before TensorFlow's trace of the op.
        cause = error.message.split("\n\t [[")[0].strip().splitlines()[-1]
        raise DataError(f"The model cannot read these records: {cause.rstrip('.'):.500}.") from None
    except UnicodeDecodeError:  # TensorFlow has put a record's bytes into its own error.
        raise DataError("The model cannot parse these records.") from None


def _load(folder: str) -> Any:
    if importlib.util.find_spec("tensorflow") is None:
        raise UsageError(
            f"{folder}: this model needs TensorFlow, since it has a {named('scorer')} or is from "
            "before version 0.3. Train it again, or install Rankview in full."
        )
    return load_saved_model(folder)


def load_saved_model(folder: str) -> Any:
    import tensorflow as tf

    try:
        with storage.local_copy(folder) as local:
            return tf.saved_model.load(local)
    except Exception as error:
        raise DataError(f"{folder}: the model does not load ({error}). Copy it again.") from error


def _optional_json(path: str) -> dict[str, Any]:
    return json.loads(storage.read_bytes(path)) if storage.exists(path) else {}
