"""Parses blocks of delimited rows with Arrow."""

import contextlib
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rankview.tables.formats.delimited._layout import Layout

_NULLS = ["", "\\N"]  # The second is how Postgres, MySQL and Hive write one.


class ParsedBlock(NamedTuple):
    table: pa.Table  # Its columns are named by their index, since a header can repeat a name.
    bare_queries: list[str]  # Those that stand alone on their rows.


class BlockParser:
    """Parses the blocks of one file. Several threads may use it at once."""

    def __init__(self, layout: Layout, allows_bare_queries: bool) -> None:
        self._layout = layout
        self._allows_bare_queries = allows_bare_queries
        self._has_odd_floats = False

    def parse(self, block: bytes, float_columns: Collection[str], has_quoting: bool) -> ParsedBlock:
        """Returns the cells as strings, or raises ArrowInvalid.

        The `float_columns` come as floats for as long as all their cells are plain numbers.
        """
        if float_columns and not self._has_odd_floats:
            with contextlib.suppress(pa.ArrowInvalid):
                parsed = self._read(block, float_columns, has_quoting)
                if not _has_nan(parsed.table):
                    return parsed
            self._has_odd_floats = True  # Such as N/A, which the typing step counts and reports.
        return self._read(block, float_columns=(), has_quoting=has_quoting)

    def _read(self, block: bytes, float_columns: Collection[str], has_quoting: bool) -> ParsedBlock:
        bare_queries = []

        def on_uneven_row(row: Any) -> str:
            text = row.text.strip()
            if not text:
                return "skip"
            if self._allows_bare_queries and row.actual_columns == 1:
                bare_queries.append(text.strip('"'))
                return "skip"
            return "error"

        types = {
            str(index): pa.float64() if name in float_columns else pa.string()
            for index, name in enumerate(self._layout.names)
        }
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, column_names=list(types)
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._layout.separator,
            quote_char='"' if has_quoting else False,
            newlines_in_values=True,
            invalid_row_handler=on_uneven_row,
        )
        converting = pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=types, null_values=_NULLS, strings_can_be_null=True
        )
        table = pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        return ParsedBlock(table, bare_queries)


def _has_nan(table: pa.Table) -> bool:
    for column in table.columns:
        if column.type != pa.float64():
            continue
        for chunk in column.chunks:
            numbers = chunk.drop_null() if chunk.null_count else chunk
            if len(numbers) and np.isnan(numbers.to_numpy()).any():
                return True
    return False
