"""The quick way to read JSON Lines: Arrow parses a whole block, if each line is a flat object."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.json

from rankview.tables.formats._source import MAX_CELLS

_LONG_INTEGER = re.compile(rb": ?-?\d{19}")  # Past int64, Arrow would round it.
_STRING_AND_COLON = re.compile(rb'"((?:[^"\\]|\\.)*)"(\s*:)?')
_MAX_BRACKETS = 500  # Arrow recurses on nesting, and no table row needs this much.
_MAX_REUSED_COLUMNS = 1000


class FlatLineParser:
    """Parses the blocks of one file, each with the schema of the one before if that fits.

    With `drops_nested`, it leaves out the keys that hold objects, and adds them to `nested_keys`.
    """

    def __init__(self, drops_nested: bool, nested_keys: set[str]) -> None:
        self._drops_nested = drops_nested
        self._nested_keys = nested_keys
        self._schema: pa.Schema | None = None

    def parse(self, block: bytes, lines: Collection[bytes]) -> pa.Table | None:
        """Returns a row for each of the block's non-blank `lines`.

        Returns None for whatever Arrow would refuse, change, or take too long over.
        """
        if _LONG_INTEGER.search(block) or not _are_shallow_objects(lines):
            return None
        table = _read(block, self._schema) if self._schema else None
        # Arrow fills in every key for every row, so new keys are counted first.
        if table is None and _count_keys(block) * len(lines) <= MAX_CELLS:
            table = _read(block, schema=None)
        if table is None or len(table) != len(lines):
            return None
        schema = table.schema
        if self._drops_nested:
            self._nested_keys.update(field.name for field in schema if "struct" in str(field.type))
            table = table.drop([name for name in schema.names if name in self._nested_keys])
        # Arrow takes text like 2024-01-01 for a time even in an id.
        if re.search("time|struct", str(table.schema.types)):
            return None
        self._schema = schema if table.num_columns <= _MAX_REUSED_COLUMNS else None
        return table


def _are_shallow_objects(lines: Collection[bytes]) -> bool:
    for line in lines:
        brackets = line.count(b"{") + line.count(b"[")
        if brackets > _MAX_BRACKETS or not line.lstrip().startswith(b"{"):
            return False
    return True


def _count_keys(block: bytes) -> int:
    """Counts the distinct strings that a colon follows."""
    strings = set(_STRING_AND_COLON.findall(block))
    return len({text for text, colon in strings if colon})


def _read(block: bytes, schema: pa.Schema | None) -> pa.Table | None:
    """Returns the block's rows, or None if Arrow cannot read them or they break the schema."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    parsing = pyarrow.json.ParseOptions(
        schema, unexpected_field_behavior="error" if schema else "infer"
    )
    try:
        return pyarrow.json.read_json(pa.BufferReader(block), reading, parsing)
    except pa.ArrowException:
        return None
