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
from rankview.evaluation import Evaluation, for_stopping
from rankview.features import FeatureConfig
from rankview.learners import Training, chosen_options, scorer_digest
from rankview.releases import Pushing
from rankview.steps._keys import code_digest

SETTINGS = "settings"  # The name of the parameter that carries them.
# A longer config is compressed, since Linux limits an argument to 128 KiB.
_MAX_PLAIN_CONFIG = 2**14


@dataclasses.dataclass(frozen=True)
class ConfigAtPath(FeatureConfig):
    """A config that steps read from a file, because even compressed it is too long to carry."""

    path: str = ""


def encode_settings(**settings: Any) -> str:
    """Returns canonical JSON for a step's parameter, which is part of its cache key.

    The key does not cover installed code, so the package's version and hash go in too.
    """
    settings |= {"version": __version__, "code": code_digest()}
    return json.dumps(settings, sort_keys=True, default=_encode_value)


def encode_training_settings(
    config: FeatureConfig | None, training: Training, evaluation: Evaluation
) -> str:
    """Returns the settings of the train step, which change only if it would train another model."""
    return encode_settings(
        config=config,
        training=training,
        evaluation=for_stopping(evaluation),
        scorer=scorer_digest(training),
    )


def decode_settings(text: str) -> dict[str, Any]:
    """Returns the arguments of `encode_settings`.

    Those named `config`, `training`, `evaluation` and `pushing` get their types back.
    """
    settings = json.loads(text)
    if settings.get("config"):
        settings["config"] = _decode_config(settings["config"])
    if "training" in settings:
        settings["training"] = Training(**settings["training"])
    if "evaluation" in settings:
        settings["evaluation"] = Evaluation(**settings["evaluation"])
    if "pushing" in settings:
        settings["pushing"] = Pushing(**settings["pushing"])
    return settings


def _encode_value(value: Any) -> str | dict[str, Any]:
    if isinstance(value, FeatureConfig):
        return _encode_config(value)
    if isinstance(value, Training):  # So that a default learner arrives as one.
        return vars(value) | {"learner": chosen_options(value).get("learner")}
    return dataclasses.asdict(value)


def _encode_config(config: FeatureConfig) -> str | dict[str, Any]:
    """Returns the config as YAML, as compressed YAML, or as a path with a checksum."""
    if isinstance(config, ConfigAtPath):
        return {"path": config.path, "list_size": config.list_size, "sha256": _checksum(config)}
    text = features.to_yaml(config)
    if len(text) <= _MAX_PLAIN_CONFIG:
        return text
    return {"xz": base64.b64encode(lzma.compress(text.encode())).decode()}


def _decode_config(stored: str | dict[str, Any]) -> FeatureConfig:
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
