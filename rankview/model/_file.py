"""A fitted model as one file: a zip of JSON, YAML and NumPy arrays. docs/model-format.md has it."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankview import storage
from rankview.errors import DataError
from rankview.features import from_yaml, to_yaml
from rankview.model._examination import Examination
from rankview.model._fitted import FittedModel, Part
from rankview.model._forest import ARRAY_TYPES, Forest
from rankview.model._network import Layers, NetworkWeights
from rankview.model._trees import Bag, TreeInputs, Trees
from rankview.signals import SignalPlan, Signals, Statistics

FORMAT_VERSION = 1
_FORMAT_NAME = "rankview-model"
_MANIFEST = "model.json"
_CONFIG = "features.yaml"
_VOCABULARY = "signals/vocabulary.txt"
_MAX_BYTES = 2**31  # Unpacked. The default network on the widest config has a fifth of that.
_MAX_MANIFEST_BYTES = 2**24
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


def write_model(model: FittedModel, path: str) -> None:
    """Saves a model that is plain data. The same model always gives the same bytes."""
    statistics = model.signals.statistics
    arrays = {"signals/moments": statistics.moments, "signals/totals": statistics.totals}
    parts: dict[str, dict[str, Any]] = {}
    for name, part in model.parts.items():
        parts[name] = {"factor": model.factors.get(name, 1.0)}
        if isinstance(part, NetworkWeights):
            parts[name]["hidden_layers"] = len(part.layers.kernels)
            arrays |= _network_arrays(part)
        elif isinstance(part, Trees):
            parts[name]["bags"] = [bag._asdict() for bag in part.inputs.bags]
            arrays |= _tree_arrays(part)
        else:
            raise TypeError(f"The part {name!r} is not plain data.")
    manifest = {
        "format": _FORMAT_NAME,
        "version": FORMAT_VERSION,
        "list_signals": model.signals.list_signals,
        "parts": parts,
        "learner": model.learner,
        "position_bias": dataclasses.asdict(model.examination) if model.examination else None,
    }
    members = {
        _MANIFEST: json.dumps(manifest, indent=2).encode(),
        _CONFIG: to_yaml(model.config).encode(),
        _VOCABULARY: statistics.vocabulary_lines(),
        **{f"{name}.npy": _npy_bytes(array) for name, array in arrays.items()},
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            # A bare ZipInfo has a fixed date.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, compresslevel=1)
    storage.write_bytes(path, content.getvalue())


def _network_arrays(network: NetworkWeights) -> dict[str, np.ndarray]:
    layers = network.layers
    arrays = {"network/embeddings": network.embeddings}
    for number, (kernel, bias) in enumerate(zip(layers.kernels, layers.biases)):
        arrays[f"network/kernel_{number}"] = kernel
        arrays[f"network/bias_{number}"] = bias
    arrays["network/output"] = layers.output
    arrays["network/linear"] = layers.linear
    arrays["network/offset"] = layers.offset
    return arrays


def _tree_arrays(trees: Trees) -> dict[str, np.ndarray]:
    return {
        "trees/signals": trees.inputs.signals,
        "trees/category_slots": trees.inputs.category_slots,
        "trees/category_codes": trees.inputs.category_codes,
        **{f"trees/{name}": array for name, array in trees.forest.arrays().items()},
    }


def _npy_bytes(array: np.ndarray) -> bytes:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    return content.getvalue()


def read_model(path: str) -> FittedModel:
    """Loads a model, and checks that its parts fit together. It runs no code from the file."""
    content = storage.read_bytes(path)
    try:
        return _model_in(_Archive(content))
    except _LaterVersion as later:
        raise DataError(
            f"{path}: the model has format version {later}, and this Rankview reads up to version "
            f"{FORMAT_VERSION}. Upgrade Rankview."
        ) from None
    except Exception as error:  # Zip, zlib, JSON, YAML and NumPy each have errors of their own.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(
            f"{path}: the model is damaged ({cause[:200].rstrip('.')}). Copy it again."
        ) from None


class _LaterVersion(Exception):
    pass


class _Archive:
    """The members of a model's file. Reading one checks its CRC."""

    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        size = sum(member.file_size for member in self._zip.infolist())
        _require(size <= _MAX_BYTES, "it would unpack to over 2 GiB")

    def read(self, name: str, limit: int = _MAX_BYTES) -> bytes:
        _require(name in self._zip.namelist(), f"it lacks {name}")
        _require(self._zip.getinfo(name).file_size <= limit, f"{name} is too large")
        return self._zip.read(name)

    def array(self, name: str, dtype: str, shape: Sequence[int | None]) -> np.ndarray:
        """Returns an array of this type and shape, in which None allows any size."""
        array = np.load(io.BytesIO(self.read(f"{name}.npy")), allow_pickle=False)
        has_shape = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape)
        )
        _require(array.dtype == dtype and has_shape, f"{name} has the wrong type or shape")
        return array

    def finite(self, name: str, shape: Sequence[int | None]) -> np.ndarray:
        array = self.array(name, "float32", shape)
        _require(np.isfinite(array).all(), f"{name} is not finite")
        return array

    def indices(self, name: str, count: int) -> np.ndarray:
        array = self.array(name, "int32", [None])
        _require(((array >= 0) & (array < count)).all(), f"{name} is out of range")
        return array


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _model_in(archive: _Archive) -> FittedModel:
    manifest = json.loads(archive.read(_MANIFEST, _MAX_MANIFEST_BYTES))
    _require(manifest["format"] == _FORMAT_NAME, "it is not a Rankview model")
    if manifest["version"] > FORMAT_VERSION:
        raise _LaterVersion(manifest["version"])

    signals = _signals_in(archive, bool(manifest["list_signals"]))
    parts: dict[str, Part] = {}
    factors = {}
    for name, described in manifest["parts"].items():
        if name == "network":
            parts[name] = _network_in(archive, signals, described["hidden_layers"])
        elif name == "trees":
            parts[name] = _trees_in(archive, signals, described["bags"])
        else:
            raise ValueError(f"it has the unknown part {name!r}")
        factors[name] = float(described["factor"])
        _require(abs(factors[name]) <= _MAX_FLOAT32, f"the factor of the {name} is not finite")
    _require(parts, "it has neither a network nor trees")

    bias = manifest["position_bias"]
    examination = Examination(**bias) if bias else None
    return FittedModel(signals, parts, factors, dict(manifest["learner"]), examination)


def _signals_in(archive: _Archive, list_signals: bool) -> Signals:
    config = from_yaml(archive.read(_CONFIG, _MAX_MANIFEST_BYTES))
    moments = archive.finite("signals/moments", [3, None])
    # Planning takes time for each number that the config declares, so it must not outrun the file.
    numeric = [feature for feature, _ in config.inputs().placed() if feature.role == "numeric"]
    declared = sum(feature.length or 1 for feature in numeric)
    _require(declared <= moments.shape[1], "signals/moments has the wrong shape")
    plan = SignalPlan(config)
    _require(plan.numeric.width == moments.shape[1], "signals/moments has the wrong shape")
    totals = archive.array("signals/totals", "int64", [plan.text.totals_size])
    _require((totals >= 0).all() and (moments[1] >= 0).all(), "a count or a variance is negative")
    vocabulary = Statistics.tokens_in(archive.read(_VOCABULARY))
    return Signals(config, Statistics(moments, totals, vocabulary), list_signals)


def _network_in(archive: _Archive, signals: Signals, hidden_layers: int) -> NetworkWeights:
    embeddings = archive.finite("network/embeddings", [signals.vocabulary_size + 1, None])
    inputs = signals.width + embeddings.shape[1] * len(signals.slots)
    numbers = range(hidden_layers)
    layers = Layers(
        kernels=[archive.finite(f"network/kernel_{number}", [None] * 3) for number in numbers],
        biases=[archive.finite(f"network/bias_{number}", [None, None]) for number in numbers],
        output=archive.finite("network/output", [None, None]),
        linear=archive.finite("network/linear", [inputs, None]),
        offset=archive.finite("network/offset", [None]),
    )
    return NetworkWeights(signals.slots, embeddings, layers)


def _trees_in(archive: _Archive, signals: Signals, described_bags: list[dict[str, Any]]) -> Trees:
    bags = []
    for described in described_bags:
        tags = tuple(int(tag) for tag in described["tags"])
        bag = Bag(int(described["start"]), int(described["end"]), tags)
        has_slots = 0 <= bag.start < bag.end <= signals.token_width
        has_known_tags = all(0 < tag <= signals.vocabulary_size for tag in tags)
        _require(has_slots and has_known_tags, "a bag is out of range")
        bags.append(bag)
    inputs = TreeInputs(
        archive.indices("trees/signals", signals.width),
        archive.indices("trees/category_slots", signals.token_width),
        archive.finite("trees/category_codes", [signals.vocabulary_size + 1]),
        tuple(bags),
    )
    arrays = {
        name: archive.array(f"trees/{name}", dtype, [None]) for name, dtype in ARRAY_TYPES.items()
    }
    return Trees(inputs, Forest(inputs.width, **arrays))
