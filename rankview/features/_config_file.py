"""A feature config as a file: YAML to read and write, or a Python module to run."""

import dataclasses
import functools
import os
import runpy
from collections.abc import Mapping
from typing import Any

import yaml

from rankview import storage
from rankview.errors import ConfigError, suggest
from rankview.features import _yaml
from rankview.features._config import MISSING_LABEL, FeatureConfig
from rankview.features._feature import SWITCHES, TREND, Feature, default_role
from rankview.features.proto._proto import Proto

FORMAT_VERSION = 4  # A config is written in the lowest version that can hold it.
MAX_FILE_SIZE = 16 * 2**20

_FILE_KEYS = ["version", "context", "examples", "label", "list_size", "proto"]
_PROTO_KEYS = [field.name for field in dataclasses.fields(Proto)]
_FEATURE_KEYS = [field.name for field in dataclasses.fields(Feature)]
_LINE_WIDTH = 2**20  # So wide that a feature stays on its line.


def load(path: str) -> FeatureConfig:
    """Reads a config from a YAML file or a Python module. Every error names the file."""
    try:
        if storage.size(path) > MAX_FILE_SIZE:
            raise ConfigError("the file is over 16 MiB, so it is not a feature config.")
        if path.endswith(".py"):
            return _from_module(path)
        return _from_file(storage.read_bytes(path), os.path.dirname(path))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigError(_yaml.describe_yaml_error(path, error)) from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def save_config(
    config: FeatureConfig, path: str, *, overwrite: bool, descriptors: str | None = None
) -> None:
    """Writes a config as YAML, unless the file holds just that already."""
    text = to_yaml(config, descriptors)
    if storage.exists(path) and storage.read_bytes(path) == text.encode():
        return
    storage.write_text(path, text, overwrite=overwrite)


def to_yaml(config: FeatureConfig, descriptors: str | None = None) -> str:
    """Returns a config as YAML, with one line for each feature.

    It holds the descriptors of any proto itself, unless it is given a path to name for them.
    """
    document: dict[str, Any] = {
        "version": _lowest_version(config),
        "context": [_to_line(feature) for feature in config.context],
        "examples": [_to_line(feature) for feature in config.examples if feature.role != "label"],
        "label": _label_lines(config),
        "list_size": config.list_size,
    }
    if config.proto:
        entry = {key: value for key, value in vars(config.proto).items() if value is not None}
        embedded = entry.pop("descriptors")  # It is long, so it goes last.
        document["proto"] = entry | {"descriptors": descriptors or embedded}
    return _dumped(document)


def _dumped(document: object) -> str:
    return yaml.dump(
        document, Dumper=_yaml.Dumper, sort_keys=False, allow_unicode=True, width=_LINE_WIDTH
    )


def from_yaml(text: str | bytes) -> FeatureConfig:
    """Returns the config that a YAML document declares."""
    return _from_file(text, folder="")


def _from_file(text: str | bytes, folder: str) -> FeatureConfig:
    config, proto = _parsed(text)
    # Not cached, since the file of descriptors may have changed.
    return config if proto is None else dataclasses.replace(config, proto=_to_proto(proto, folder))


@functools.lru_cache(4)  # A command reads one config several times, and a wide one takes seconds.
def _parsed(text: str | bytes) -> tuple[FeatureConfig, Any]:
    """Returns the config without its proto, and the entry for that."""
    document = yaml.load(text, _yaml.StrictLoader)
    _check_keys(document, "the file", _FILE_KEYS)
    _check_version(document.get("version", 1))
    context = _features_under(document, "context")
    examples = _features_under(document, "examples")
    label: Any = document.get("label")
    if isinstance(label, list):
        label = _features_under(document, "label")
    elif label is not None:
        label = _to_feature(label, "the label")
    list_size = document.get("list_size", FeatureConfig.list_size)
    config = FeatureConfig(context, examples, label, list_size)
    if document.get("proto") is None:
        _refuse_paths(config)
    return config, document.get("proto")


def _refuse_paths(config: FeatureConfig) -> None:
    for feature, _ in config.placed():
        if feature.path:
            raise ConfigError(
                f"feature {feature.name!r} has a path, which is for a message of your own. "
                "Add the entry proto, or leave the path out."
            )


def _lowest_version(config: FeatureConfig) -> int:
    """Returns the lowest version of the format that can hold a config."""
    if config.proto:
        return 4
    return max((_version_of(feature) for feature, _ in config.placed()), default=1)


def _version_of(feature: Feature) -> int:
    switches = (feature.plain_keys, feature.trusted, feature.optional, feature.lower_is_better)
    if feature.role in ("key", "label") or any(switches) or feature.has_changed or feature.path:
        return 4
    has_days = isinstance(feature.half_life, int | float)
    is_newer_history = feature.is_history and (not has_days or feature.computed == TREND)
    if is_newer_history or feature.refresh_every or feature.role == "recent":
        return 4
    is_shaped = feature.shape is not None or isinstance(feature.default_value, tuple)
    if is_shaped or feature.worth is not None:
        return 4
    has_prompt = feature.query_prompt is not None or feature.document_prompt is not None
    if feature.date_order or has_prompt or feature.libsvm_id is not None or feature.computed:
        return 3
    if feature.grades or feature.made_from or feature.log_role or feature.role == "unretrieved":
        return 2
    return 1


def _to_line(feature: Feature) -> _yaml.Line:
    """Returns a feature's settings, without those that it would get anyway."""
    leading = {"name": feature.name, "dtype": feature.dtype, "length": feature.length}
    settings = leading | vars(feature)
    # The default of every other setting is None.
    defaults = dict.fromkeys(SWITCHES, False) | {"role": default_role(feature.dtype)}
    return _yaml.Line({key: value for key, value in settings.items() if value != defaults.get(key)})


def line_of_feature(feature: Feature) -> str:
    """Returns a feature's settings as a line of YAML, without its name."""
    line = _to_line(feature)
    del line["name"]
    return _dumped(line).strip()


def feature_of_line(text: str, name: str) -> Feature:
    entry = yaml.load(text, _yaml.StrictLoader)
    return _to_feature(entry | {"name": name} if isinstance(entry, dict) else entry, repr(name))


def _label_lines(config: FeatureConfig) -> _yaml.Line | list[_yaml.Line] | None:
    if not config.other_labels:
        return _to_line(config.label) if config.label else None
    lines = [_to_line(label) for label in config.labels]
    for line in lines[1:]:
        del line["role"]
        if line["default_value"] == MISSING_LABEL:
            del line["default_value"], line["length"]
    return lines


def _to_proto(entry: Any, folder: str) -> Proto:
    _check_keys(entry, "proto", _PROTO_KEYS)
    descriptors = entry.get("descriptors")
    if isinstance(descriptors, str) and not storage.is_remote(descriptors):
        descriptors = os.path.join(folder, descriptors)
    return Proto(descriptors, entry.get("message"), entry.get("documents"), entry.get("elwc"))


def _check_version(version: object) -> None:
    readable = [str(number) for number in range(1, FORMAT_VERSION + 1)]
    if str(version) not in readable:
        raise ConfigError(
            f"it has version {version!r}, and this Rankview reads up to version {FORMAT_VERSION}. "
            "Upgrade Rankview, or correct the version."
        )


def _features_under(document: Mapping[str, Any], place: str) -> list[Feature]:
    entries = document.get(place) or []
    if not isinstance(entries, list):
        raise ConfigError(f"{place} must be a list. Start each feature with '- '.")
    return [
        _to_feature(entry, f"entry {number} of {place}") for number, entry in enumerate(entries, 1)
    ]


def _to_feature(entry: Any, place: str) -> Feature:
    _check_keys(entry, place, _FEATURE_KEYS)
    if "name" not in entry or "dtype" not in entry:
        raise ConfigError(f"{place} needs both a name and a dtype.")
    return Feature(**entry)


def _check_keys(mapping: object, place: str, known: list[str]) -> None:
    """Refuses anything but a mapping whose keys are all known."""
    if not isinstance(mapping, Mapping):
        raise ConfigError(f"{place} must be a mapping with keys such as {', '.join(known[:3])}.")
    for key in mapping:
        if key not in known:
            raise ConfigError(f"{place} has the unknown key {key!r}. {suggest(str(key), known)}")


def _from_module(path: str) -> FeatureConfig:
    """Runs a Python module, and returns the config that its `get_features()` declares."""
    try:
        module = runpy.run_path(path)
        if "get_features" not in module:
            raise ConfigError("it has no get_features(). Define one.")
        features = module["get_features"]()
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(f"running it raised {error!r}. Correct the module.") from error
    if not isinstance(features, list | tuple) or len(features) != 3:
        raise ConfigError("get_features() must return (context_features, example_features, label).")
    context, examples, label = features
    list_size = module.get("LIST_SIZE_FEATURE_NAME", FeatureConfig.list_size)
    return FeatureConfig(context, examples, label, list_size, module.get("PROTO"))
