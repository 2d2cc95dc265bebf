"""The declaration of one feature: its type, its length, its default and its role."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankview.errors import ConfigError, suggest
from rankview.features._durations import SECONDS_A_DAY, seconds_in

MAX_LENGTH = 2**26
MISSING_INTEGER = -(2**63)  # To a model, what NaN is among floats.
MISSING_VALUES = {"float32": math.nan, "int64": MISSING_INTEGER, "string": ""}
LOG_ROLES = ("position", "group", "time", "baseline")  # What a log tells beside its features.
DAY_FIRST = "day_first"
MONTH_FIRST = "month_first"
TREND = "trend"
TOTAL_CLICKS = "total_clicks"
HISTORY_MEASURES = ("views", "clicks", "rate", TREND)  # These have a half-life.
HISTORY_TIMES = tuple(
    f"hours_since_{when}" for when in ("first_shown", "first_clicked", "last_shown", "last_clicked")
)
KEYED_MEASURES = (*HISTORY_MEASURES, TOTAL_CLICKS, *HISTORY_TIMES)
SIMILARITIES = tuple(f"recent_similarity_{of}" for of in ("max", "mean", "last", "last_5"))
RECENT_MEASURES = (
    "recent_count",
    "recent_repeats",
    "recent_clicks_ago",
    "recent_hours_ago",
    *SIMILARITIES,
)
SHARE = "recent_share"
_COUNTED = (*KEYED_MEASURES, *RECENT_MEASURES, SHARE)
SWITCHES = ("truncate", "is_group", "plain_keys", "trusted", "optional", "lower_is_better")
# For each other thing that can be computed, how many features it is made from.
_SOURCE_COUNTS = {"age": 1, "equal": 2}

_DTYPES = ("string", "int64", "float32")
# The roles that go with each dtype. The first is the default.
_ROLES = {
    "string": ("categorical", "text", "id", "key", "recent", "group"),
    "int64": (
        "numeric",
        "categorical",
        "text",
        "weight",
        "id",
        "key",
        "recent",
        *LOG_ROLES,
        "label",
    ),
    "float32": ("numeric", "weight", "id", "position", "time", "baseline", "unretrieved", "label"),
}
# What `bytes_of` may be for each dtype.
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
      default_value: Fills the feature up to `length` where values are missing. A numeric feature
        may have a list, with a default for each place.
      length: The number of values. Without it they stay as stored.
      truncate: Cut values past `length` instead of failing.
      role: `numeric`, `categorical`, `text`, `weight`, `id`, `key`, `recent`, `position`, `group`,
        `time` or `baseline`. By default numbers are numeric and strings are categorical.
      bytes_of: The element type of an array that is stored as bytes, by `ndarray.tobytes()`.
      columns: The table columns that are packed into this vector, in order.
      grades: For a label, the number that each word in a table stands for.
      made_from: For a query id, the table columns that it is a combination of. For a text model's
        feature, or one that is `computed`, the features that it reads.
      encoder, cross_encoder: The pretrained model that computes this feature.
      is_group: For the query's words or id, that it also serves in the role `group`.
      query_prompt, document_prompt: What an encoder reads before each text, such as `query: `.
      date_order: `day_first` or `month_first`, which says what a date such as 01/02/2024 means.
      libsvm_id: The feature's number in a LibSVM file, where `--columns` gave it this name.
      computed: What Rankview works out for each document: the `age` of a date, whether two
        categories are `equal`, or a measure of a history, such as a key's past `clicks`.
      half_life: For `views`, `clicks`, `rate` and `trend`, the time after which an event counts
        half: a number of days, or text such as `3h`.
      plain_keys: For a history, that a model keeps people's ids and query words unhashed.
      refresh_every: For the time, how often the counts of a history are renewed, such as `15min`.
      trusted: That it is an input, though it looks like a leak, a position or a person's id.
      optional: That a request or a table to score may leave it out.
      lower_is_better: For a label, that a table gives places, with 1 for the best. Records hold
        1 / place.
      worth: For one of several labels, its factor in their sum. By default 1.
      shape: The dimensions of the values in a padded batch, such as `(2, 3)` for a length of 6.
      path: Where a message of your own holds the feature, as in `item.price`. By default its name.
      former_names: What older data calls the feature.
      former_dtype: `int64`, for a float32 feature that older data stores as integers.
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
    query_prompt: str | None = None
    document_prompt: str | None = None
    date_order: str | None = None
    libsvm_id: int | None = None
    computed: str | None = None
    half_life: float | str | None = None
    plain_keys: bool = False
    refresh_every: str | None = None
    trusted: bool = False
    optional: bool = False
    lower_is_better: bool = False
    worth: float | None = None
    shape: Sequence[int] | None = None
    path: str | None = None
    former_names: Sequence[str] | None = None
    former_dtype: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ConfigError(
                f"A feature's name must be non-empty text, got {self.name!r}. Put it in quotes."
            )
        # In this order, because each check relies on those before it.
        self._set("dtype", self._checked_dtype())
        self._set("length", self._checked_length())
        self._set("shape", self._checked_shape())
        self._set("role", self._checked_role())
        self._set("default_value", self._checked_default_value())
        self._set("bytes_of", self._checked_bytes_of())
        self._set("columns", self._checked_columns())
        self._set("grades", self._checked_grades())
        self._set("made_from", self._checked_made_from())
        self._set("former_names", self._checked_former_names())
        self._set("former_dtype", self._checked_former_dtype())
        self._set("worth", self._checked_worth())
        if not isinstance(self.path, str | None):
            raise self._error(f"path must be text, such as item.price, got {self.path!r}.")
        for switch in SWITCHES:
            self._check_boolean(switch, getattr(self, switch))
        self._check_text_model()
        self._check_prompts()
        self._check_date_order()
        self._check_libsvm_id()
        self._check_computed()
        self._check_refresh_every()
        if self.truncate and self.length is None:
            raise self._error("truncate needs a length to cut to. Add a length.")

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
        """The pretrained model that computes this feature, if one does."""
        return self.encoder or self.cross_encoder

    @property
    def is_history(self) -> bool:
        """Whether the feature is counted from the log's past."""
        return self.computed in _COUNTED

    @property
    def half_life_days(self) -> float:
        """It is 0 where there is none."""
        if isinstance(self.half_life, str):
            return seconds_in(self.half_life) / SECONDS_A_DAY
        return float(self.half_life or 0) if _is_number(self.half_life, numbers.Real) else 0

    @property
    def is_column(self) -> bool:
        """Whether tables and requests bring the feature. Rankview works out the others."""
        return not self.text_model and not self.computed

    @property
    def log_role(self) -> str | None:
        """Which of `LOG_ROLES` the feature has, if any."""
        if self.is_group:
            return "group"
        return self.role if self.role in LOG_ROLES else None

    @property
    def stored_dtype(self) -> str:
        """The type of the values in a record."""
        return "string" if self.bytes_of else self.dtype

    @property
    def dimensions(self) -> tuple[int | None, ...]:
        """The shape of one row's values in a padded batch. None varies from batch to batch."""
        return (self.length,) if self.shape is None else tuple(self.shape)

    @property
    def has_changed(self) -> bool:
        """Whether older data has the feature under another name or type."""
        return bool(self.former_names or self.former_dtype)

    def stored_as(self, other: "Feature") -> "Feature":
        """Returns this declaration, found in the data as the other one is."""
        return dataclasses.replace(
            self, path=other.path, former_names=other.former_names, former_dtype=other.former_dtype
        )

    def _identity(self) -> tuple[Any, ...]:
        """Returns the fields, some as text because NaN equals nothing and a dict has no hash."""
        grades = self.grades or {}
        as_text = {
            "default_value": repr(self.default_value),
            "grades": repr(sorted(grades.items())),
        }
        # A feature from an earlier release's pickle has its newer fields only through the class.
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return tuple((fields | as_text).values())

    def _set(self, field: str, value: object) -> None:
        """Sets a field of this frozen instance, while it is being made."""
        object.__setattr__(self, field, value)

    def _error(self, problem: str) -> ConfigError:
        return ConfigError(f"feature {self.name!r}: {problem}")

    # Each `_checked_` method returns its field in the normal form, or raises a ConfigError.

    def _checked_dtype(self) -> str:
        name = _type_name(self.dtype)
        if name not in _DTYPES:
            raise self._error(
                f"dtype {name!r} is not one that records can hold. Use string, int64 or float32."
            )
        return name

    def _checked_length(self) -> int | None:
        if self.shape is not None:
            self._set("length", self._length_of_shape(self.shape))
        if self.length is None:
            return None
        if not _is_number(self.length, numbers.Integral) or not 1 <= self.length <= MAX_LENGTH:
            raise self._error(
                f"length must be a whole number from 1 to {MAX_LENGTH:,}, got {self.length!r}."
            )
        return int(self.length)

    def _length_of_shape(self, shape: object) -> int:
        if not isinstance(shape, list | tuple) or not all(map(_is_count, shape)):
            raise self._error(f"shape must be a list of sizes, such as [2, 3], got {shape!r}.")
        length = math.prod(shape)
        if self.length not in (None, length):
            raise self._error(f"the shape {list(shape)} has {length} values. Leave the length out.")
        return length

    def _checked_shape(self) -> tuple[int, ...] | None:
        if self.shape is None or len(self.shape) == 1:  # The length says that already.
            return None
        return tuple(map(int, self.shape))

    def _checked_default_value(self) -> Any:
        value = self.default_value
        if value is None:
            return None
        if self.length is None:
            raise self._error("a default_value needs a length to fill up to. Add length: 1.")
        if not isinstance(value, list | tuple | np.ndarray):
            return self._checked_value(value)
        values = tuple(map(self._checked_value, np.array(value, object).ravel()))
        if len(values) != self.length:
            raise self._error(
                f"default_value has {len(values)} values. Give one value, or {self.length}."
            )
        if len(set(map(repr, values))) == 1:
            return values[0]
        if self.role != "numeric" or self.columns:
            raise self._error("only a numeric vector can have several defaults. Give one value.")
        return values

    def _checked_value(self, value: Any) -> str | bytes | int | float:
        if self.dtype == "string" and isinstance(value, str | bytes):
            return _as_text_if_possible(value)
        if self.dtype == "int64" and _fits_int64(value):
            return int(value)
        if self.dtype == "float32" and _fits_float32(value):
            return float(value)
        example = {"string": '"none"', "int64": "0", "float32": "0.0"}[self.dtype]
        raise self._error(
            f"default_value {value!r} does not fit {self.dtype}. Give one value, such as {example}."
        )

    def _checked_role(self) -> str:
        if self.role is None:
            return default_role(self.dtype)
        roles = _ROLES[self.dtype]
        if self.role not in roles:
            remedy = suggest(str(self.role), roles)
            raise self._error(f"role {self.role!r} does not go with {self.dtype}. {remedy}")
        if self.role in ("weight", "time", "baseline") and self.length != 1:
            raise self._error(f"a {self.role} is one number. Add length: 1.")
        return self.role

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
        if self.columns is None:
            return None
        if not _is_list_of_names(self.columns):
            raise self._error("columns must be a list of names. Put numbers in quotes.")
        if self.dtype != "float32" or self.length != len(self.columns):
            raise self._error(f"its columns need dtype float32 and length {len(self.columns)}.")
        return tuple(self.columns)

    def _checked_grades(self) -> dict[str, float] | None:
        if self.grades is None:
            return None
        is_integer = self.dtype == "int64"
        if not _are_grades(self.grades, numbers.Integral if is_integer else numbers.Real):
            kind = "whole number" if is_integer else "number"
            raise self._error(
                f'grades must give each word a {kind} of 0 or more, as in {{"no": 0}}.'
            )
        distinct_words = {word.strip().lower() for word in self.grades}
        if len(distinct_words) < len(self.grades):
            raise self._error("two grades differ only in letter case. Keep one.")
        convert = int if is_integer else float
        return {word: convert(grade) for word, grade in self.grades.items()}

    def _checked_made_from(self) -> tuple[str, ...] | None:
        if self.made_from is None:
            return None
        if not _is_list_of_names(self.made_from):
            raise self._error("made_from must be a list of names. Put numbers in quotes.")
        is_string_id = self.role == "id" and self.dtype == "string"
        if not is_string_id and self.is_column:
            raise self._error("made_from is for a query id, with the role id and the dtype string.")
        return tuple(self.made_from)

    def _checked_former_names(self) -> tuple[str, ...] | None:
        if self.former_names is None:
            return None
        names = [self.former_names] if isinstance(self.former_names, str) else self.former_names
        if not _is_list_of_names(names):
            raise self._error("former_names must be a list of names. Put numbers in quotes.")
        return tuple(names) or None

    def _checked_former_dtype(self) -> str | None:
        if self.former_dtype is None:
            return None
        if (_type_name(self.former_dtype), self.stored_dtype) != ("int64", "float32"):
            raise self._error("former_dtype can only be int64, for a feature that is float32 now.")
        return "int64"

    def _checked_worth(self) -> float | None:
        if self.worth is None:
            return None
        if not _is_number(self.worth, numbers.Real) or not 0 <= self.worth < _FLOAT32_MAX:
            raise self._error(f"worth must be a number of 0 or more, got {self.worth!r}.")
        return float(self.worth)

    def _check_boolean(self, field: str, value: object) -> None:
        if not isinstance(value, bool):
            raise self._error(f"{field} must be true or false, got {value!r}.")

    def _check_text_model(self) -> None:
        if not self.text_model:
            return
        is_one_float = self.dtype == "float32" and self.length == 1
        if not (is_one_float and self.made_from and isinstance(self.text_model, str)):
            raise self._error("a text model's feature needs dtype float32, length 1 and made_from.")

    def _check_prompts(self) -> None:
        for prompt in (self.query_prompt, self.document_prompt):
            if prompt is not None and not (self.encoder and isinstance(prompt, str)):
                raise self._error("a prompt must be text, and needs an encoder.")

    def _check_date_order(self) -> None:
        if self.date_order is None:
            return
        if self.date_order not in (DAY_FIRST, MONTH_FIRST):
            raise self._error(
                f"date_order must be {DAY_FIRST} or {MONTH_FIRST}, got {self.date_order!r}."
            )
        if self.dtype == "string":
            raise self._error("dates are stored as seconds, so date_order needs the dtype int64.")

    def _check_libsvm_id(self) -> None:
        if self.libsvm_id is None:
            return
        if not _is_number(self.libsvm_id, int) or self.libsvm_id < 0:
            raise self._error(f"libsvm_id must be a whole number from 0, got {self.libsvm_id!r}.")

    def _check_computed(self) -> None:
        kinds = [*_COUNTED, *_SOURCE_COUNTS]
        if self.computed not in (None, *kinds):
            remedy = suggest(str(self.computed), kinds)
            raise self._error(f"{self.computed!r} cannot be computed. {remedy}")
        if self.half_life is not None and self.computed not in HISTORY_MEASURES:
            raise self._error("half_life is for the computed views, clicks, rate and trend.")
        if self.plain_keys and self.computed not in KEYED_MEASURES:
            raise self._error("plain_keys is for a feature of a key's history.")
        if self.computed is None:
            return
        is_one_number = (self.dtype, self.length, self.role) == ("float32", 1, "numeric")
        if not is_one_number or not self.made_from or self.bytes_of or self.text_model:
            raise self._error("a computed feature needs dtype float32, length 1 and made_from.")
        count = len(self.made_from)
        if self.computed in HISTORY_MEASURES and not self.half_life_days > 0:
            raise self._error(
                f"half_life must be days above 0, or such as 3h, got {self.half_life!r}."
            )
        if self.computed in RECENT_MEASURES and count < 2:
            raise self._error("it is made from whose clicks they are, and then the document id.")
        if self.computed == SHARE and count < 3:
            raise self._error("it is made from the user, the document id and then a category.")
        if count != _SOURCE_COUNTS.get(self.computed, count):
            raise self._error("age is made from one feature, and equal from two.")

    def _check_refresh_every(self) -> None:
        if self.refresh_every is None:
            return
        if self.role != "time":
            raise self._error("refresh_every is for the feature with the role time.")
        if not seconds_in(self.refresh_every):
            raise self._error(
                f"refresh_every must be a time such as 15min or 1d, got {self.refresh_every!r}."
            )


def default_role(dtype: str) -> str:
    """Returns the role of a feature that is declared without one."""
    return _ROLES[dtype][0]


def _type_name(dtype: object) -> str:
    """Returns the name of a TensorFlow or NumPy type. A name stays as it is."""
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    return str(name)


def _is_number(value: object, kind: type) -> bool:
    """Returns whether a value is a number of this kind. Python would count True as one."""
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return _is_number(value, numbers.Integral) and value >= 1


def _fits_int64(value: Any) -> bool:
    return _is_number(value, numbers.Integral) and -(2**63) <= value < 2**63


def _fits_float32(value: Any) -> bool:
    """Returns whether float32 can hold a value, as it can NaN and the infinities."""
    if not _is_number(value, numbers.Real):
        return False
    overflows = _FLOAT32_MAX < abs(value) < math.inf
    return not overflows


def _as_text_if_possible(value: str | bytes) -> str | bytes:
    if isinstance(value, str):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value


def _is_list_of_names(names: object) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)


def _are_grades(grades: object, kind: type) -> bool:
    """Returns whether `grades` maps words to numbers of this kind that a label can be."""
    if not isinstance(grades, Mapping):
        return False
    return all(
        isinstance(word, str) and _is_number(grade, kind) and 0 <= grade < _FLOAT32_MAX
        for word, grade in grades.items()
    )
