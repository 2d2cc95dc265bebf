"""Turns decoded JSON values into the cells of a column."""

import base64
import contextlib
import json
from typing import Any

import pyarrow as pa


def is_nested(value: Any) -> bool:
    """Tells whether a value is too deep for a cell, which holds one value or a flat list."""
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict)


def to_array(values: list[Any]) -> pa.Array:
    """Returns one key's values as they are if they share a type, else as numbers, else as text."""
    if any(isinstance(value, list) for value in values):
        values = [_as_list(value) for value in values]
    with contextlib.suppress(pa.ArrowException, OverflowError):
        return pa.array(values)
    with contextlib.suppress(pa.ArrowException, OverflowError):
        return pa.array(_with_special_floats(values))
    return pa.array(_as_text(values))


def from_cat(row: dict[str, Any]) -> dict[str, Any]:
    """Undoes how `rankview cat` prints a row: every value in a list, and bytes as base64."""
    cells = {}
    for key, value in row.items():
        items = [_with_bytes_decoded(item) for item in _as_list(value) or ()]
        if len(items) == 1:
            cells[key] = items[0]
        else:
            cells[key] = items or None
    return cells


def _with_bytes_decoded(item: Any) -> Any:
    if isinstance(item, dict) and isinstance(item.get("b64"), str):
        with contextlib.suppress(ValueError):
            return base64.b64decode(item["b64"])
    return item


def _as_list(value: Any) -> list[Any] | None:
    if value is None or isinstance(value, list):
        return value
    return [value]


def _with_special_floats(value: Any) -> Any:
    """Reads the strings that spell out floats for which JSON has no form."""
    if isinstance(value, list):
        return [_with_special_floats(item) for item in value]
    return float(value) if value in ("NaN", "Infinity", "-Infinity") else value


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if value is None or isinstance(value, str | bytes):
        return value
    return json.dumps(value)
