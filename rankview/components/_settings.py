"""How settings travel to an executor."""

import dataclasses
import json
from typing import Any

from rankview import features
from rankview._version import __version__
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig
from rankview.learners import Training

SETTINGS = "settings"


def encode_settings(**settings: Any) -> str:
    """Canonical JSON for an execution property, which is part of TFX's cache key.

    The key does not cover installed code, so the package version goes in too.
    """

    def plain(value: Any) -> Any:
        return (
            features.to_yaml(value)
            if isinstance(value, FeatureConfig)
            else dataclasses.asdict(value)
        )

    return json.dumps({"version": __version__, **settings}, sort_keys=True, default=plain)


def decode_settings(text: str) -> dict[str, Any]:
    settings = json.loads(text)
    if settings.get("config"):
        settings["config"] = features.from_yaml(settings["config"])
    for key, kind in (("training", Training), ("evaluation", Evaluation)):
        if key in settings:
            settings[key] = kind(**settings[key])
    return settings
