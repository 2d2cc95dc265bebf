"""Executors for the stock Trainer and Pusher."""

import json
import os
import time
from typing import Any

from tfx.components.pusher import executor as pusher
from tfx.dsl.components.base import base_executor
from tfx.utils import io_utils, path_utils

from rankview import _files
from rankview.components import SETTINGS, Artifacts, decode_settings, split_files
from rankview.serving import versions
from rankview.steps import make_strategy, train

_WEIGHTS_INDEX = "variables/variables.index"  # It holds a checksum of every weight.


class Trainer(base_executor.BaseExecutor):
    """The stock executor loads the DataView first, after which no cluster can be joined."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        strategy = make_strategy()
        settings = decode_settings(json.loads(properties["custom_config"])[SETTINGS])
        train(
            split_files(inputs["examples"]),
            inputs["transform_graph"][0].uri,
            settings["config"],
            settings["training"],
            settings["evaluation"],
            strategy,
            model_folder=path_utils.serving_model_dir(outputs["model"][0].uri),
            log_folder=outputs["model_run"][0].uri,
        )


class Pusher(pusher.Executor):
    """Pushes by renaming a finished copy, and does not push the served model again."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        (pushed,) = outputs["pushed_model"]
        if not self.CheckBlessing(inputs):
            self._MarkNotPushed(pushed)
            return
        model = self.GetModelPath(inputs)
        base = json.loads(properties["push_destination"])["filesystem"]["base_directory"]
        served = next(reversed(versions(base)), None)
        if served is None or _identity(served) != _identity(model):
            newest = int(os.path.basename(served)) if served else 0
            served = os.path.join(base, str(max(int(time.time()), newest + 1)))
            _copy_whole(model, served)
        io_utils.copy_dir(model, pushed.uri)
        self._MarkPushed(pushed, served, os.path.basename(served))


def _identity(model: str) -> list[bytes]:
    paths = [os.path.join(model, name) for name in ("saved_model.pb", _WEIGHTS_INDEX)]
    return [_files.read_bytes(path) for path in paths if _files.exists(path)]


def _copy_whole(model: str, target: str) -> None:
    if _files.is_remote(target):
        # An object store cannot rename a folder at once; a model counts from its graph file on.
        io_utils.copy_dir(model, target, deny_regex_patterns=[r"saved_model\.pb"])
        io_utils.copy_file(
            os.path.join(model, "saved_model.pb"), os.path.join(target, "saved_model.pb")
        )
        return
    base = os.path.dirname(target)
    for name in _files.names_in(base) if _files.exists(base) else ():
        if name.startswith(".") and name.endswith(".partial"):  # Left by a killed run.
            _files.remove(os.path.join(base, name))
    with _files.staged(target) as temporary:
        io_utils.copy_dir(model, temporary)
