"""Executors for the stock Trainer and Pusher."""

import dataclasses
import json
import os
from typing import Any

from tfx.components.pusher import executor as pusher
from tfx.dsl.components.base import base_executor
from tfx.utils import path_utils

from rankview import storage
from rankview.components import Artifacts, lists_of, spans_of, split_rule_of
from rankview.options import SETTINGS, decode_settings
from rankview.pipeline.tfx._validator import schema_to_keep
from rankview.releases import Pushing, push
from rankview.steps import decode_training_settings, read_result, train

# In a package, the folder that a run reads, and that of the paths which it was compiled with.
DATA_FOLDER = "data_folder"
COMPILED_FOLDER = "compiled_folder"


class Trainer(base_executor.BaseExecutor):
    """Runs the train step.

    The stock executor loads the DataView first, after which no cluster can be joined.
    """

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        settings = json.loads(properties["custom_config"])[SETTINGS]
        config, training, evaluation = decode_training_settings(settings)
        train(
            lists_of(inputs["examples"]),
            inputs["transform_graph"][0].uri,
            config,
            training,
            evaluation,
            model=path_utils.serving_model_dir(outputs["model"][0].uri),
            logs=outputs["model_run"][0].uri,
            is_divided=bool(split_rule_of(inputs["examples"])),
            schema=schema_to_keep(inputs["schema"][0].uri, config),
        )


class Pusher(pusher.Executor):
    """Runs the push step, so that a version appears whole or not at all."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        (pushed,) = outputs["pushed_model"]
        version = self._push(inputs, properties) if self.CheckBlessing(inputs) else None
        if version is None:
            self._MarkNotPushed(pushed)
            return
        with storage.filling(pushed.uri) as folder:
            storage.copy_folder(self.GetModelPath(inputs), folder)
        self._MarkPushed(pushed, version, os.path.basename(version))

    def _push(self, inputs: Artifacts, properties: dict[str, Any]) -> str | None:
        model = self.GetModelPath(inputs)
        serving = json.loads(properties["push_destination"])["filesystem"]["base_directory"]
        (blessing,) = inputs["model_blessing"]
        settings = decode_settings(json.loads(properties["custom_config"])[SETTINGS])
        pushing = Pushing(**settings["pushing"])
        if folder := properties.get(DATA_FOLDER):
            within = [path.removeprefix(properties[COMPILED_FOLDER]) for path in pushing.data]
            pushing = dataclasses.replace(
                pushing, data=[os.path.join(folder, path) for path in within]
            )
        if any("{SPAN" in path for path in pushing.data):
            pushing = dataclasses.replace(pushing, spans=spans_of([blessing]))
        return push(model, serving, read_result(blessing.uri), pushing)
