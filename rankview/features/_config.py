"""What a ranking record holds, declared once. Imports no TensorFlow."""

import dataclasses
import math
import numbers
import os
import runpy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from rankview import storage
from rankview.errors import ConfigError, suggest
from rankview.features import _yaml

FORMAT_VERSION = 2  # A config that uses nothing newer is written as version 1.
MAX_LENGTH = 2**26
MAX_FILE_SIZE = 16 * 2**20
MISSING_LABEL = -1.0
MISSING_INTEGER = -(2**63)  # To a model, what NaN is among floats.
LOG_ROLES = ("position", "group", "time", "baseline")  # What a log tells beside its features.

_DTYPES = ("string", "int64", "float32")
_ROLES = {
    "string": ("categorical", "text", "id", "group"),
    "int64": ("numeric", "categorical", "text", "weight", "id", *LOG_ROLES),
    "float32": ("numeric", "weight", "id", "position", "time", "baseline", "unretrieved"),
}
_ELEMENT_TYPES = {
    "string": (),
    "int64": ("int8", "int16", "int32", "int64", "uint8", "uint16"),
    "float32": ("float16", "float32", "float64"),
}
_FLOAT32_MAX = 3.4028235e38


@dataclasses.dataclass(frozen=True, eq=False)
class Feature:
    """One named list of values in a query's context or in each of its documents.

    Args:
      name: The key in the record. Any text.
      dtype: `tf.string`, `tf.int64`, `tf.float32` or its name. Kept as the name.
      default_value: Fills the feature up to `length` where values are missing.
      length: The number of values. Without it they stay as stored.
      truncate: Cut values past `length` instead of failing.
      role: `numeric`, `categorical`, `text`, `weight`, `id`, `position`, `group`, `time` or
        `baseline`. By default numbers are numeric and strings are categorical.
      bytes_of: The element type of an array that is stored as bytes, by `ndarray.tobytes()`.
      columns: The table columns that are packed into this vector, in order.
      grades: For a label, the number that each word in a table stands for.
      made_from: For a query id, the table columns that it is a combination of. For a text model's
        feature, the text features that it reads.
      encoder, cross_encoder: The pretrained model that computes this feature.
      is_group: For the query's words or id, that it also serves in the role `group`.
    """

    name: str
    dtype: Any
    default_value: Any = None
    length: int | None = None
    _: dataclasses.KW_ONLY
    truncate: bool = False
    role: str | None = None
    bytes_of: str | None = None
    columns: Sequence[str] | None = None
    grades: Mapping[str, float] | None = None
    made_from: Sequence[str] | None = None
    is_group: bool = False
    encoder: str | None = None
    cross_encoder: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ConfigError(
                f"A feature's name must be non-empty text, got {self.name!r}. Put it in quotes."
            )
        # In this order, because each check relies on those before it.
        for field in ("dtype", "length", "default_value", "role", "bytes_of", "columns"):
            object.__setattr__(self, field, getattr(self, f"_checked_{field}")())
        for field in ("grades", "made_from"):
            if getattr(self, field) is not None:
                object.__setattr__(self, field, getattr(self, f"_checked_{field}")())
        for field in ("truncate", "is_group"):
            if not isinstance(getattr(self, field), bool):
                raise self._error(f"{field} must be true or false, got {getattr(self, field)!r}.")
        is_recipe = self.made_from and (self.dtype, self.length) == ("float32", 1)
        if self.text_model and not (is_recipe and isinstance(self.text_model, str)):
            raise self._error("a text model's feature needs dtype float32, length 1 and made_from.")
        if self.truncate and self.length is None:
            raise self._error("truncate needs a length to cut to. Add a length.")

    def _identity(self) -> tuple[Any, ...]:
        """The fields, some as text because NaN equals nothing and a dict has no hash."""
        as_text = {
            "default_value": repr(self.default_value),
            "grades": repr(sorted((self.grades or {}).items())),
        }
        return tuple((vars(self) | as_text).values())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Feature)
            and self.name == other.name
            and self._identity() == other._identity()
        )

    def __hash__(self) -> int:
        return hash(self._identity())

    @property
    def is_input(self) -> bool:
        """Whether a model reads the feature. It must not learn from ids or the old ranker."""
        return self.role in ("numeric", "categorical", "text")

    @property
    def text_model(self) -> str | None:
        return self.encoder or self.cross_encoder

    @property
    def log_role(self) -> str | None:
        return "group" if self.is_group else self.role if self.role in LOG_ROLES else None

    @property
    def stored_dtype(self) -> str:
        """The type of the values in a record."""
        return "string" if self.bytes_of else self.dtype

    def _error(self, problem: str) -> ConfigError:
        return ConfigError(f"feature {self.name!r}: {problem}")

    def _checked_dtype(self) -> str:
        name = _type_name(self.dtype)
        if name not in _DTYPES:
            raise self._error(
                f"dtype {name!r} is not one that records can hold. Use string, int64 or float32."
            )
        return name

    def _checked_length(self) -> int | None:
        if self.length is None:
            return None
        if not _is(self.length, numbers.Integral) or not 1 <= self.length <= MAX_LENGTH:
            raise self._error(
                f"length must be a whole number from 1 to {MAX_LENGTH:,}, got {self.length!r}."
            )
        return int(self.length)

    def _checked_default_value(self) -> Any:
        value = self.default_value
        if value is None:
            return None
        if self.length is None:
            raise self._error("a default_value needs a length to fill up to. Add length: 1.")
        if self.dtype == "string" and isinstance(value, str | bytes):
            try:
                return value.decode() if isinstance(value, bytes) else str(value)
            except UnicodeDecodeError:
                return value
        if self.dtype == "int64" and _is(value, numbers.Integral) and -(2**63) <= value < 2**63:
            return int(value)
        fits_float = _is(value, numbers.Real) and not _FLOAT32_MAX < abs(value) < math.inf
        if self.dtype == "float32" and fits_float:
            return float(value)
        example = {"string": '"none"', "int64": "0", "float32": "0.0"}[self.dtype]
        raise self._error(
            f"default_value {value!r} does not fit {self.dtype}. Give one value, such as {example}."
        )

    def _checked_role(self) -> str:
        roles = _ROLES[self.dtype]
        if self.role is not None and self.role not in roles:
            raise self._error(
                f"role {self.role!r} does not go with {self.dtype}. "
                f"{suggest(str(self.role), roles)}"
            )
        if self.role in ("weight", "time", "baseline") and self.length != 1:
            raise self._error(f"a {self.role} is one number. Add length: 1.")
        return self.role or roles[0]

    def _checked_bytes_of(self) -> str | None:
        if self.bytes_of is None:
            return None
        name = _type_name(self.bytes_of)
        if name not in _ELEMENT_TYPES[self.dtype]:
            choices = "; ".join(
                f"{', '.join(names)} with dtype {dtype}"
                for dtype, names in _ELEMENT_TYPES.items()
                if names
            )
            raise self._error(f"bytes_of {name!r} does not go with {self.dtype}. Use {choices}.")
        return name

    def _checked_columns(self) -> tuple[str, ...] | None:
        columns = self.columns
        if columns is None:
            return None
        if not isinstance(columns, list | tuple) or not all(isinstance(c, str) for c in columns):
            raise self._error("columns must be a list of names. Put numbers in quotes.")
        if self.dtype != "float32" or self.length != len(columns):
            raise self._error(f"its columns need dtype float32 and length {len(columns)}.")
        return tuple(columns)

    def _checked_grades(self) -> dict[str, float]:
        grades, kind = self.grades, numbers.Integral if self.dtype == "int64" else numbers.Real
        if not isinstance(grades, Mapping) or not all(
            isinstance(word, str) and _is(grade, kind) and 0 <= grade < _FLOAT32_MAX
            for word, grade in grades.items()
        ):
            raise self._error(
                f'grades must give each word a {self.dtype} of 0 or more, as in {{"no": 0}}.'
            )
        if len({word.strip().lower() for word in grades}) < len(grades):
            raise self._error("two grades differ only in letter case. Keep one.")
        return {
            word: (int if self.dtype == "int64" else float)(grade) for word, grade in grades.items()
        }

    def _checked_made_from(self) -> tuple[str, ...]:
        parts = self.made_from
        if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
            raise self._error("made_from must be a list of names. Put numbers in quotes.")
        if (self.role, self.dtype) != ("id", "string") and not self.text_model:
            raise self._error("made_from is for a query id, with the role id and the dtype string.")
        return tuple(parts)


@dataclasses.dataclass(frozen=True)
class FeatureConfig:
    """The features of a query's context and of its documents, the label and the list size."""

    context: Sequence[Feature] = ()
    examples: Sequence[Feature] = ()
    label: Feature | None = None
    list_size: str | None = "example_list_size"

    def __post_init__(self) -> None:
        for place in ("context", "examples"):
            features = getattr(self, place)
            if not isinstance(features, list | tuple) or not all(
                isinstance(feature, Feature) for feature in features
            ):
                raise ConfigError(f"{place} must be a list of rankview.Feature, got {features!r}.")
            if sum(feature.role == "weight" for feature in features) > 1:
                raise ConfigError(f"{place} has several weights. Keep one.")
            object.__setattr__(self, place, tuple(features))
        if self.list_size is not None and not (isinstance(self.list_size, str) and self.list_size):
            raise ConfigError(f"list_size must be a name, got {self.list_size!r}.")
        self._check_label()
        self._check_log_roles()
        for feature in (f for f in (*self.context, *self.examples) if f.text_model):
            if feature in self.context or not all(self.texts_of(feature)):
                raise ConfigError(
                    f"feature {feature.name!r} must be under examples, and made from a text of the "
                    "context and a text of the examples. Declare those with the role text."
                )
        names = Counter([feature.name for feature, _ in self.placed()] + [self.list_size])
        name, uses = names.most_common(1)[0]
        if uses > 1:
            raise ConfigError(
                f"the name {name!r} is used twice. Context, examples, label and list size share "
                "one set of names: remove or rename one."
            )

    def _check_label(self) -> None:
        label = self.label
        if label is None:
            return
        if not isinstance(label, Feature):
            raise ConfigError(f"label must be a rankview.Feature, got {label!r}.")
        if label.dtype == "string" or label.length not in (None, 1) or label.truncate:
            raise ConfigError(
                f"label {label.name!r} must be one int64 or float32 value. Change its dtype, or "
                "remove its length and truncate."
            )

    def _check_log_roles(self) -> None:
        roles = [feature.log_role for feature in (*self.context, *self.examples)]
        for role in (role for role in LOG_ROLES if roles.count(role) > 1):
            raise ConfigError(f"several features have the role {role}. Keep one.")
        for place, features, misplaced in (
            ("examples", self.context, ("position", "baseline")),
            ("context", self.examples, ("group",)),
        ):
            for feature in (feature for feature in features if feature.log_role in misplaced):
                raise ConfigError(
                    f"feature {feature.name!r} has the role {feature.log_role}, which belongs "
                    f"under {place}."
                )

    def texts_of(self, feature: Feature) -> list[list[Feature]]:
        """The query's and the document's texts that a text model reads. Empty if one is gone."""
        texts = [
            {f.name: f for f in place if f.role == "text"}
            for place in (self.context, self.examples)
        ]
        names = feature.made_from or ()
        is_whole = all(name in texts[0] or name in texts[1] for name in names)
        return [[own[name] for name in names if name in own and is_whole] for own in texts]

    def with_role(self, role: str) -> Feature | None:
        """The first feature that has the role."""
        return next(
            (f for f in (*self.context, *self.examples) if role in (f.role, f.log_role)), None
        )

    def placed(self) -> Iterator[tuple[Feature, bool]]:
        """Every feature as it is decoded, and whether it is in the context."""
        yield from ((feature, True) for feature in self.context)
        yield from ((feature, False) for feature in self.examples)
        if self.label:
            fill = self.label.default_value
            fill = int(MISSING_LABEL) if fill is None else fill
            yield dataclasses.replace(self.label, length=1, default_value=fill), False

    def per_document(self) -> list[Feature]:
        """The example features and the label, as they are decoded."""
        return [feature for feature, in_context in self.placed() if not in_context]

    def inputs(self) -> "FeatureConfig":
        """What a model reads: no label, no ids, no weights."""
        context, examples = (
            [
                dataclasses.replace(f, is_group=False) if f.is_group else f
                for f in place
                if f.is_input
            ]
            for place in (self.context, self.examples)
        )
        return dataclasses.replace(self, context=context, examples=examples, label=None)

    @property
    def query_id(self) -> Feature | None:
        """The first context feature with the role `id`."""
        return next((feature for feature in self.context if feature.role == "id"), None)

    @property
    def document_id(self) -> Feature | None:
        """The first example feature with the role `id`."""
        return next((feature for feature in self.examples if feature.role == "id"), None)

    @classmethod
    def load(cls, path: storage.Path) -> "FeatureConfig":
        """Reads a YAML file, or runs a Python module that has `get_features()`."""
        path = os.fspath(path)
        try:
            if storage.size(path) > MAX_FILE_SIZE:
                raise ConfigError("the file is over 16 MiB, so it is not a feature config.")
            if path.endswith(".py"):
                return _from_module(path)
            return from_yaml(storage.read_bytes(path))
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}. Check the path.") from None
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{path}, line {mark.line + 1}" if mark else path
            problem = getattr(error, "problem", None) or getattr(error, "reason", "nested too deep")
            raise ConfigError(f"{place}: {problem}. Correct the YAML.") from None
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None

    def save(self, path: storage.Path, *, overwrite: bool = False) -> None:
        """Writes YAML. A file that holds something else is replaced only with `overwrite`."""
        path, text = os.fspath(path), to_yaml(self)
        if not storage.exists(path) or storage.read_bytes(path) != text.encode():
            storage.write_text(path, text, overwrite=overwrite)


def as_config(features: "FeatureConfig | storage.Path") -> FeatureConfig:
    if isinstance(features, dict | list):
        raise ConfigError("Give the features as a FeatureConfig, or as the path of one.")
    return features if isinstance(features, FeatureConfig) else FeatureConfig.load(features)


def to_yaml(config: FeatureConfig) -> str:
    """One line a feature, without the settings that it would get anyway."""

    def entry(feature: Feature) -> _yaml.Line:
        plain = {"truncate": False, "is_group": False, "role": _ROLES[feature.dtype][0]}
        fields = dict.fromkeys(("name", "dtype", "length")) | vars(feature)
        return _yaml.Line({key: value for key, value in fields.items() if value != plain.get(key)})

    is_newer = any(
        f.grades or f.made_from or f.log_role or f.role == "unretrieved" for f, _ in config.placed()
    )

    document = {
        "version": FORMAT_VERSION if is_newer else 1,
        "context": [entry(feature) for feature in config.context],
        "examples": [entry(feature) for feature in config.examples],
        "label": config.label and entry(config.label),
        "list_size": config.list_size,
    }
    return yaml.dump(
        document, Dumper=_yaml.Dumper, sort_keys=False, allow_unicode=True, width=2**20
    )


def from_yaml(text: str | bytes) -> FeatureConfig:
    return _from_mapping(yaml.load(text, _yaml.Loader))


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _type_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))


def _from_module(path: str) -> FeatureConfig:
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
    return FeatureConfig(context, examples, label, list_size)


def _from_mapping(document: Any) -> FeatureConfig:
    _check_keys(document, "the file", ["version", "context", "examples", "label", "list_size"])
    if str(document.get("version", 1)) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ConfigError(
            f"it has version {document['version']!r}, and this Rankview reads up to version "
            f"{FORMAT_VERSION}. Upgrade Rankview, or correct the version."
        )

    def feature(entry: Any, place: str) -> Feature:
        _check_keys(entry, place, [field.name for field in dataclasses.fields(Feature)])
        if "name" not in entry or "dtype" not in entry:
            raise ConfigError(f"{place} needs both a name and a dtype.")
        return Feature(**entry)

    def features(place: str) -> list[Feature]:
        entries = document.get(place) or []
        if not isinstance(entries, list):
            raise ConfigError(f"{place} must be a list. Start each feature with '- '.")
        return [feature(entry, f"entry {n} of {place}") for n, entry in enumerate(entries, 1)]

    label = document.get("label")
    return FeatureConfig(
        features("context"),
        features("examples"),
        None if label is None else feature(label, "the label"),
        document.get("list_size", FeatureConfig.list_size),
    )


def _check_keys(mapping: Any, place: str, known: list[str]) -> None:
    if not isinstance(mapping, Mapping):
        raise ConfigError(f"{place} must be a mapping with keys such as {', '.join(known[:3])}.")
    for key in mapping:
        if key not in known:
            raise ConfigError(f"{place} has the unknown key {key!r}. {suggest(str(key), known)}")
