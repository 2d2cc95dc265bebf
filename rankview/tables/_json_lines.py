"""JSON Lines: one flat object a row."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from rankview.records import OnRead
from rankview.tables._source import Rows, TextSource

_LONG_INTEGER = re.compile(rb": ?-?\d{19}")  # Past int64, Arrow would round it.
_MAX_BRACKETS = 500  # Arrow recurses on nesting, and no table row needs this much.


class JsonLines(TextSource):
    parses_strings = "decimals"

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for first_line, block in self.line_blocks(on_read):
            lines = {
                n: line for n, line in enumerate(block.splitlines(), first_line) if line.strip()
            }
            if lines:
                table = _parse_quickly(block, lines) or self._parse_carefully(lines)
                yield Rows(table, np.array(list(lines)))

    def _parse_carefully(self, lines: dict[int, bytes]) -> pa.Table:
        """Finds the line that Arrow refused, or turns a column of mixed types into text."""
        rows = []
        for number, line in lines.items():
            if line.lstrip().startswith(b"["):
                raise self.error(
                    number, None, "this starts a JSON array. Write one object on each line."
                )
            try:
                row = json.loads(line, object_pairs_hook=_without_repeats)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", None) or str(error)
                problem = f"this is not valid JSON ({cause}). Write one whole object on each line."
                raise self.error(number, None, problem) from None
            if not isinstance(row, dict):
                raise self.error(number, None, "this is not an object. Write one on each line.")
            for name, value in row.items():
                if any(isinstance(item, dict | list) for item in _as_list(value) or ()):
                    raise self.error(number, name, "the value is nested. Flatten it.")
            rows.append(row)
        names = dict.fromkeys(name for row in rows for name in row)
        return pa.table({name: _column([row.get(name) for row in rows]) for name in names})


def _parse_quickly(block: bytes, lines: dict[int, bytes]) -> pa.Table | None:
    if _LONG_INTEGER.search(block):
        return None
    for line in lines.values():
        if line.count(b"{") + line.count(b"[") > _MAX_BRACKETS or line.lstrip()[:1] != b"{":
            return None
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(block), options)
    except pa.ArrowInvalid:
        return None
    # Arrow takes text like 2024-01-01 for a time even in an id.
    is_plain = not any(
        word in str(kind) for kind in table.schema.types for word in ("time", "struct")
    )
    return table if is_plain and len(table) == len(lines) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return row


def _as_list(value: Any) -> list[Any] | None:
    return value if value is None or isinstance(value, list) else [value]


def _column(values: list[Any]) -> pa.Array:
    def as_text(value: Any) -> Any:
        if isinstance(value, list):
            return [as_text(item) for item in value]
        return value if value is None or isinstance(value, str) else json.dumps(value)

    if any(isinstance(value, list) for value in values):
        values = [_as_list(value) for value in values]
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array(as_text(values))
