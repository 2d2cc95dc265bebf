"""Executors for the stock Trainer and Pusher."""

import json
import os
from typing import Any

from tfx.components.pusher import executor as pusher
from tfx.dsl.components.base import base_executor
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts, split_files
from rankview.steps import SETTINGS, decode_settings, push, train


class Trainer(base_executor.BaseExecutor):
    """Runs the train step.

    The stock executor loads the DataView first, after which no cluster can be joined.
    """

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        settings = decode_settings(json.loads(properties["custom_config"])[SETTINGS])
        train(
            split_files(inputs["examples"]),
            inputs["transform_graph"][0].uri,
            settings["config"],
            settings["training"],
            settings["evaluation"],
            model=path_utils.serving_model_dir(outputs["model"][0].uri),
            logs=outputs["model_run"][0].uri,
        )


class Pusher(pusher.Executor):
    """Runs the push step, so that a version appears whole or not at all."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        (pushed,) = outputs["pushed_model"]
        if not self.CheckBlessing(inputs):
            self._MarkNotPushed(pushed)
            return
        model = self.GetModelPath(inputs)
        destination = json.loads(properties["push_destination"])
        served = push(model, destination["filesystem"]["base_directory"])
        with storage.filling(pushed.uri) as folder:
            storage.copy_folder(model, folder)
        self._MarkPushed(pushed, served, os.path.basename(served))
