"""How settings travel to a step in another process."""

import base64
import dataclasses
import functools
import hashlib
import json
import lzma
import pathlib
from typing import Any

from rankview import features, storage
from rankview._version import __version__
from rankview.errors import ConfigError
from rankview.features import FeatureConfig

SETTINGS = "settings"  # The name of the parameter that carries them.
# A longer config is compressed, since Linux limits an argument to 128 KiB.
_MAX_PLAIN_CONFIG = 2**14
_CODE_SUFFIXES = (".py", ".so", ".html")


@dataclasses.dataclass(frozen=True)
class ConfigAtPath(FeatureConfig):
    """A config that steps read from a file, because even compressed it is too long to carry."""

    path: str = ""


@functools.cache
def code_digest() -> str:
    """Returns a hash of the installed package. Two commits can have the same version number."""
    return _digest_of(_CODE_SUFFIXES)


@functools.cache
def source_digest() -> str:
    """Works like `code_digest`, but is the same for two builds of one commit."""
    return _digest_of((".py",))


def _digest_of(suffixes: tuple[str, ...]) -> str:
    package = pathlib.Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.suffix in suffixes)
    contents = [storage.content_key(str(path)) for path in files]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


def encode_settings(**settings: Any) -> str:
    """Returns canonical JSON for a step's parameter, which is part of its cache key.

    The key does not cover installed code, so the package's version and hash go in too. A dataclass
    of options travels as the dict of its fields.
    """
    settings |= {"version": __version__, "code": code_digest()}
    return json.dumps(settings, sort_keys=True, default=_encode_value)


def decode_settings(text: str) -> dict[str, Any]:
    """Returns the arguments of `encode_settings`. The one named `config` gets its type back."""
    settings = json.loads(text)
    if settings["version"] != __version__:
        raise SystemExit(
            f"error: This package was compiled by Rankview {settings['version']}, and its image "
            f"has {__version__}. Compile it again with {__version__}."
        )
    if settings.get("config"):
        settings["config"] = _decode_config(settings["config"])
    return settings


def _encode_value(value: Any) -> str | dict[str, Any]:
    return _encode_config(value) if isinstance(value, FeatureConfig) else dataclasses.asdict(value)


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
