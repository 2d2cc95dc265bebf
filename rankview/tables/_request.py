"""One list from plain Python values, typed as the same cells of a table would be."""

import contextlib
import difflib
import itertools
import math
import operator
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankview._progress import log
from rankview.errors import DataError, suggest
from rankview.features import Feature, FeatureConfig, folded, is_sparse
from rankview.records import Column, encode_columns, length_problem, splits_of
from rankview.tables import _values
from rankview.tables.columns._declared import declared_columns
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._source import TextSource
from rankview.tables.lists._encoding import as_stored
from rankview.tables.text_models._models import TextModels

Row = Mapping[Any, Any]
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class RequestEncoder:
    def __init__(self, trained: FeatureConfig) -> None:
        self._config = trained.inputs()
        self._models = TextModels(self._config, is_cached=False)
        self._declared = declared_columns(self._config)
        self._names = {folded(name): name for name in declared_columns(trained)}
        self._known: dict[Any, str | None] = {name: name for name in declared_columns(trained)}
        own = {name for f in self._config.examples for name in f.columns or [f.name]}
        self._floats = [
            name
            for name, f in self._declared.items()
            if name in own and (f.dtype, f.length) == ("float32", 1)
        ]

    def __call__(self, documents: Sequence[Row], context: Row) -> bytes:
        if not all(isinstance(row, Mapping) for row in (context, *documents)):
            raise DataError("Give the context as a dict, and the documents as a list of dicts.")
        keys, shared_keys = self._keys(set().union(*documents)), self._keys(set(context))
        floats = _plain_floats(documents, {n: keys[n] for n in self._floats if n in keys})

        def cells(name: str, in_context: bool) -> list[Any]:
            if in_context and name in shared_keys:
                return [context[shared_keys[name]]]
            if name in keys:
                values = [row.get(keys[name]) for row in documents]
                if in_context and len(set(map(repr, values))) > 1:
                    raise DataError(f"{name!r} differs between documents. Put it in the context.")
                return values[:1] if in_context else values
            if name in shared_keys:
                return [context[shared_keys[name]]] * len(documents)
            feature = self._declared[name]
            if length_problem(feature, 0) or (in_context and feature.role == "text"):
                given = map(str, (*context, *documents[0]))
                raise DataError(
                    f"The request has no {name!r}. Add it, as None if it is not known. "
                    f"{suggest(name, given)}"
                )
            return [None] * (1 if in_context else len(documents))

        def typed(feature: Feature, in_context: bool) -> Column:
            return floats.get(feature.name) or _column(feature, cells(feature.name, in_context))

        def column(feature: Feature, in_context: bool) -> Column:
            if not feature.columns:
                return as_stored(feature, typed(feature, in_context))
            parts = [typed(self._declared[name], in_context) for name in feature.columns]
            return as_stored(
                feature, Column(np.stack([p.values for p in parts], 1).ravel(), width=len(parts))
            )

        shared, own = (
            {
                feature.name: column(feature, in_context)
                for feature in place
                if not feature.text_model
            }
            for place, in_context in ((self._config.context, True), (self._config.examples, False))
        )
        splits = np.array([0, len(documents)], np.int64)
        return bytes(next(encode_columns(shared, own | self._models(shared | own, splits), splits)))

    def load_text_models(self) -> None:
        texts = [f.name for f, _ in self._config.placed() if f.role == "text"]
        self._models(dict.fromkeys(texts, Column.of_strings([b"some words"])), np.array([0, 1]))

    def _keys(self, keys: set[Any]) -> dict[str, Any]:
        """The request's key for each column. As in a header, case and spacing do not count."""
        named: dict[str, Any] = {}
        for key in keys:
            name = self._known[key] if key in self._known else self._learn(key)
            if name and named.setdefault(name, key) != key:
                raise DataError(f"The request has both {key!r} and {named[name]!r}. Keep one.")
        return named

    def _learn(self, key: Any) -> str | None:
        name = self._names.get(folded(str(key)))
        if name is None:
            near = difflib.get_close_matches(str(key), self._declared, 1, 0.8)
            log.warning(
                "The model does not read %r.%s", key, f" Did you mean {near[0]!r}?" if near else ""
            )
        if len(self._known) < len(self._names) + 10_000:
            self._known[key] = name
        return name


def _plain_floats(documents: Sequence[Row], keys: Mapping[str, Any]) -> dict[str, Column]:
    """The columns that hold only ordinary numbers, made in one step for them all."""
    if len(keys) < 2 or set(map(type, documents)) != {dict}:  # A defaultdict would invent cells.
        return {}
    pick, pack = operator.itemgetter(*keys.values()), struct.Struct(f"{len(keys)}d").pack
    try:
        if not all(isinstance(cell, float | int | np.floating) for cell in pick(documents[0])):
            return {}  # NumPy would give a duration as nanoseconds.
        packed = b"".join([pack(*pick(row)) for row in documents])
    except (KeyError, OverflowError, struct.error):  # A gap, or a cell that is no number.
        return {}
    matrix = np.frombuffer(packed).reshape(len(documents), -1).T
    is_plain = (np.abs(matrix) <= _FLOAT32_MAX).all(axis=1)
    columns = np.ascontiguousarray(matrix[is_plain], np.float32)
    return dict(zip(itertools.compress(keys, is_plain), map(Column, columns)))


def _column(feature: Feature, cells: list[Any]) -> Column:
    """The usual cells take a short cut past Arrow, which costs up to a millisecond a column."""
    missing: Any = feature.default_value
    missing = _values.MISSING[feature.dtype] if missing is None else missing
    kinds = set(map(type, cells))
    if feature.dtype == "string" and feature.length in (None, 1):
        if kinds == {str} and all(cells):
            return Column.of_strings([cell.encode() for cell in cells])
        if all(isinstance(c, str | None) or (type(c) is float and math.isnan(c)) for c in cells):
            filler = [missing.encode() if isinstance(missing, str) else missing] * (
                feature.length or 0
            )
            rows = [[c.encode()] if isinstance(c, str) and c else filler for c in cells]
            return Column.of_strings(list(itertools.chain(*rows)), splits_of(list(map(len, rows))))
    elif feature.length == 1 and kinds <= {float, int, type(None)}:
        if feature.dtype == "float32":
            numbers = np.array(cells, np.float64)
            is_gap = [cell is None for cell in cells] if is_sparse(feature) else np.isnan(numbers)
            if not (np.abs(numbers) > _FLOAT32_MAX).any():
                return Column(np.where(is_gap, missing, numbers).astype(np.float32))
        elif float not in kinds:
            with contextlib.suppress(OverflowError):
                return Column(np.array([missing if c is None else c for c in cells], np.int64))
    return _values.to_column(_values.with_gaps_filled(_typed(feature, cells), feature, missing))


def _typed(feature: Feature, cells: list[Any]) -> pa.Array:
    try:
        array = pa.array(
            [None if isinstance(c, str) and not c else c for c in cells], from_pandas=True
        )
        typed = ColumnTyper(feature.dtype).convert(array, TextSource(""))
        counts = _values.lengths(typed)
        for count in np.unique(counts[counts > 0]):
            if problem := length_problem(feature, int(count)):
                _values.refuse(typed, counts == count, f"the value {problem}")
    except _values.BadCell as bad:
        raise DataError(f"document {bad.row + 1}, {feature.name!r}: {bad.problem}") from None
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"{feature.name!r}: {error}. Give its values one type.") from None
    return typed
