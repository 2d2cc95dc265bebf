"""How settings travel to a step in another process."""

import base64
import dataclasses
import hashlib
import json
import lzma
from typing import Any

from rankview import features
from rankview._version import __version__
from rankview.errors import ConfigError
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig
from rankview.learners import Training

SETTINGS = "settings"
_READABLE = 2**14  # Longer configs are compressed, since Linux limits an argument to 128 KiB.


@dataclasses.dataclass(frozen=True)
class ConfigAtPath(FeatureConfig):
    """A config that steps read from a file, because even compressed it is too long to carry."""

    path: str = ""


def encode_settings(**settings: Any) -> str:
    """Canonical JSON for a step's parameter, which is part of its cache key.

    The key does not cover installed code, so the package version goes in too.
    """

    def plain(value: Any) -> Any:
        return _encoded(value) if isinstance(value, FeatureConfig) else dataclasses.asdict(value)

    return json.dumps({"version": __version__, **settings}, sort_keys=True, default=plain)


def decode_settings(text: str) -> dict[str, Any]:
    settings = json.loads(text)
    if settings.get("config"):
        settings["config"] = _decoded(settings["config"])
    for key, kind in (("training", Training), ("evaluation", Evaluation)):
        if key in settings:
            settings[key] = kind(**settings[key])
    return settings


def _encoded(config: FeatureConfig) -> Any:
    if isinstance(config, ConfigAtPath):
        return {"path": config.path, "list_size": config.list_size, "sha256": _checksum(config)}
    text = features.to_yaml(config)
    if len(text) <= _READABLE:
        return text
    return {"xz": base64.b64encode(lzma.compress(text.encode())).decode()}


def _decoded(stored: Any) -> FeatureConfig:
    if isinstance(stored, str):
        return features.from_yaml(stored)
    if "xz" in stored:
        return features.from_yaml(lzma.decompress(base64.b64decode(stored["xz"])))
    config = dataclasses.replace(FeatureConfig.load(stored["path"]), list_size=stored["list_size"])
    if _checksum(config) != stored["sha256"]:
        raise ConfigError(f"{stored['path']} has changed since it was compiled. Compile again.")
    return config


def _checksum(config: FeatureConfig) -> str:
    return hashlib.sha256(features.to_yaml(config).encode()).hexdigest()
