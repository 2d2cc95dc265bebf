"""Parses the lists that a cell of text can hold.

JSON [1, 2]     NumPy [1. 2.]     Python ['a', 'b']     Postgres {a,"b c"}     Spark (3,[1],[0.5])
"""

import json
import re
from typing import Any

import pyarrow as pa

from rankview.tables._values import BadCell, is_number, shown

# Numbers stay as they are written, since they may be ids.
_KEEPING_NUMBERS = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_WITH_GAPS = json.JSONDecoder(parse_constant=lambda _: None)
_GAPS = ("nan", "NaN", "None", "null")
_PYTHON_ITEM = re.compile(r"(?:'([^']*)'|None|nan)\s*,?")
_POSTGRES_ITEM = r'"(?:[^"\\]|\\.)*"|[^\s{}",\\]+'
_POSTGRES_ARRAY = re.compile(rf"\{{((?:{_POSTGRES_ITEM})(?:,(?:{_POSTGRES_ITEM}))*)?\}}", re.S)
_SPARSE_VECTOR = re.compile(r"\((\d{1,10}), ?\[([\d, ]*)\], ?\[([-+.\w, ]*)\]\)")

MAX_VECTOR_SIZE = 10_000
VECTOR_TOO_LARGE = (
    f"a sparse vector of size {{}} is over the limit of {MAX_VECTOR_SIZE:,}. "
    "Save the table in the LibSVM format, or reduce the vector."
)


def are_postgres_arrays(sample: list[str]) -> bool:
    """Tells arrays from text in braces, such as a GUID. Only a comma or a number shows that."""
    if not sample or not all(map(_POSTGRES_ARRAY.fullmatch, sample)):
        return False
    return any("," in cell or is_number(cell[1:-1]) for cell in sample)


def is_written_list(cell: str) -> bool:
    """Tells whether a cell has the form of a Postgres array or of a sparse vector."""
    return bool(_POSTGRES_ARRAY.fullmatch(cell)) or is_sparse_vector(cell)


def is_sparse_vector(cell: str) -> bool:
    return bool(_SPARSE_VECTOR.fullmatch(cell))


def parse_lists(strings: pa.Array) -> pa.Array:
    """Returns cells such as `[1, 2]`, or pandas' `[1. 2.]` and `['a', 'b']`, as lists of text."""
    cells = []
    for row, text in enumerate(strings.to_pylist()):
        cells.append(_list_items(text, row) if text else None)
    return pa.array(cells, pa.list_(pa.string()))


def parse_arrays(strings: pa.Array) -> pa.Array:
    """Works like `parse_lists`, but also takes JSON's null, booleans and inner arrays."""
    cells = []
    for row, text in enumerate(strings.to_pylist()):
        text = (text or "").strip()
        cells.append(_array_items(text, row) if text else None)
    try:
        return pa.array(cells, pa.list_(pa.string()))
    except UnicodeEncodeError:
        raise BadCell(
            0, "an escape in this row or a later one is no character. Correct it."
        ) from None


def _array_items(text: str, row: int) -> list[Any]:
    try:
        items = _KEEPING_NUMBERS.decode(text)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        return _list_items(text, row)
    return [item if type(item) is str else _item_text(item, row) for item in items]


def _item_text(item: Any, row: int) -> str | None:
    if item is None:
        return None
    if isinstance(item, bool):
        return str(item).lower()
    if isinstance(item, list) and all(isinstance(inner, str) for inner in item):
        return json.dumps(item)
    raise BadCell(row, "the array holds objects. Write an array for each key, or use JSON Lines.")


def _with_json_quotes(text: str) -> str:
    """Rewrites Python's `['a', 'b']` and NumPy's `['a' 'b']`, which has no commas."""

    def rewritten(item: re.Match[str]) -> str:
        return "null," if item[1] is None else f'"{item[1]}",'

    return _PYTHON_ITEM.sub(rewritten, text).removesuffix("]").rstrip(", ") + "]"


def _postgres_items(text: str) -> list[str | None]:
    items: list[str | None] = []
    for item in re.findall(_POSTGRES_ITEM, text, re.S):
        if item.startswith('"'):
            items.append(re.sub(r"(?s)\\(.)", r"\1", item[1:-1]))
        else:
            items.append(None if item == "NULL" else item)
    return items


def _vector_items(vector: re.Match[str], row: int) -> list[str | None]:
    size = int(vector[1])
    if size > MAX_VECTOR_SIZE:
        raise BadCell(row, VECTOR_TOO_LARGE.format(size))
    indices = [int(index[:12]) for index in vector[2].replace(",", " ").split()]
    values = vector[3].replace(",", " ").split()
    if len(indices) != len(values) or max(indices, default=-1) >= size:
        raise BadCell(row, "a vector's indices do not fit its values. Correct them.")
    by_index = dict(zip(indices, values))
    return [by_index.get(index, "0.0") for index in range(size)]


def _list_items(text: str, row: int) -> list[str | None]:
    if _POSTGRES_ARRAY.fullmatch(text):
        return _postgres_items(text)
    if vector := _SPARSE_VECTOR.fullmatch(text):
        return _vector_items(vector, row)
    if not (text.startswith("[") and text.endswith("]")):
        raise BadCell(row, f"{shown(text)} is not a list like the others. Write it as [1, 2].")
    if '"' not in text and "'" not in text:
        return [None if item in _GAPS else item for item in text[1:-1].replace(",", " ").split()]
    try:
        items = _WITH_GAPS.decode(text if '"' in text else _with_json_quotes(text))
        json.dumps(items, ensure_ascii=False).encode()  # An escape may be half a surrogate pair.
    except (ValueError, RecursionError):
        items = None
    if items is None or not all(isinstance(item, str | None) for item in items):
        raise BadCell(row, f'{shown(text)} is not a list of strings. Write it as ["a", "b"].')
    return items
