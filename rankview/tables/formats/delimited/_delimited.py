"""Reads CSV and TSV as people save them. Arrow parses; the typing step says what a cell means.

Python's `csv` reads the file too, but only where line numbers are needed: for messages, and to
find where rows begin if a cell may hold line breaks.
"""

import csv
import functools
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import log, named
from rankview.errors import DataError, plural
from rankview.features import DOCUMENT_NAMES, first_present
from rankview.options import ColumnOptions
from rankview.records import OnRead
from rankview.tables.formats._arrow_csv import without_cycle_search
from rankview.tables.formats._paths import CATBOOST_SUFFIX
from rankview.tables.formats._source import MAX_LINE, Rows, TextSource, note_bare_queries
from rankview.tables.formats.delimited import _dialect
from rankview.tables.formats.delimited._block_parser import (
    BlockParser,
    ParsedBlock,
)
from rankview.tables.formats.delimited._layout import find_layout
from rankview.threads import ordered_map

_HEAD_LINES = 200
_HEAD_CHARACTERS = 2**20
_LEAST_HEAD_LINES = 4  # However long they are.
_LINE_BLOCKS_A_BATCH = 4

NumberedRows = Iterator[tuple[int, list[str]]]  # Each row's first line, and its cells.


class Delimited(TextSource):
    """A CSV or TSV file.

    Positions count the non-blank rows under the header, since a cell may hold line breaks.
    """

    def __init__(self, name: str, options: ColumnOptions, side_files: Mapping[str, str]) -> None:
        super().__init__(name, options.encoding)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        self._has_backslash_quotes: bool | None = False  # For the head, which has no layout yet.
        head = self._read_head()
        layout = find_layout(name, head, options, side_files, self._locate_head_line)
        self._layout = layout
        self._has_backslash_quotes = None
        self.side_files = dict(side_files)
        if layout.catboost_roles is None:
            self.side_files.pop(CATBOOST_SUFFIX, None)
        else:
            self.roles = layout.catboost_roles

        sample = head[layout.title_lines :]
        self._is_padded = bool(sample) and _dialect.is_padded(sample[0], layout.separator)
        self._has_quoting = True  # Until the first quotes of a tab-separated file say otherwise.
        self.has_decimal_comma = _dialect.has_decimal_comma(sample, layout.separator)
        self.has_comma_lists = layout.separator == ","
        self._is_like_judgments = _is_like_judgments(layout.names, options)

    @property
    def _allows_bare_queries(self) -> bool:
        """Whether a row may hold only a query, as judgment tools write one without documents."""
        return self._is_like_judgments and not self.is_side_table

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        if not self._layout.names:
            self._require_blank()
            return
        position = 0
        empty_count = 0
        bare_queries: list[str] = []
        for parsed in self._parsed_blocks(on_read):
            table = parsed.table
            bare_queries += parsed.bare_queries
            positions = np.arange(position, position + len(table))
            position += len(table)

            is_empty = _empty_rows(table)
            empty_count += int(is_empty.sum())
            is_left_out = is_empty
            if self._allows_bare_queries:
                is_left_out = _empty_rows(table.remove_column(0))
                bare_queries += table.column(0).filter(is_left_out & ~is_empty).to_pylist()
            if is_left_out.any():
                table = table.filter(~is_left_out)
                positions = positions[~is_left_out]

            if self._is_padded:
                table = pa.table([_trimmed(column) for column in table.columns], table.column_names)
            yield Rows(table.rename_columns(self._layout.names), positions)
        if empty_count:
            log.info("%s: skipped %s.", self.name, plural(empty_count, "empty row"))
        note_bare_queries(self.name, bare_queries)

    def line_blocks(self, on_read: OnRead | None = None) -> Iterator[tuple[int, bytes]]:
        """Doubles each quote within quotes, in a file that puts a backslash before those."""
        separator = self._layout.separator if self._has_backslash_quotes is not False else ""
        for first_line, block in super().line_blocks(on_read):
            if self._has_backslash_quotes is None and b'\\"' in block:
                width = len(self._layout.names)
                self._has_backslash_quotes = _dialect.has_backslash_quotes(block, separator, width)
            if self._has_backslash_quotes and b"\\" in block:
                block = _dialect.with_doubled_quotes(block, separator)
            yield first_line, block

    def mentions(self, key: str) -> bool:
        return key in self._layout.names

    def locate(self, position: int) -> str:
        line, _ = next(itertools.islice(self._numbered_rows(), position, None))
        return f"line {line:,}"

    def locate_header(self) -> str:
        return self._locate_head_line(self._layout.title_lines)

    def _locate_head_line(self, index: int) -> str:
        return f"{self.name}, line {index + 1}"

    def _require_blank(self) -> None:
        if any(block.strip() for _, block in self.line_blocks()):
            raise DataError(f"{self.name}: its first {_HEAD_LINES} lines are blank. Remove them.")

    def _read_head(self) -> list[str]:
        head = []
        characters = 0
        for line in itertools.islice(self._lines(), _HEAD_LINES):
            head.append(line)
            characters += len(line)
            if characters > _HEAD_CHARACTERS and len(head) >= _LEAST_HEAD_LINES:
                break
        return head

    def _parsed_blocks(self, on_read: OnRead) -> Iterator[ParsedBlock]:
        parser = BlockParser(self._layout, self._allows_bare_queries)
        with without_cycle_search():
            yield from ordered_map(
                functools.partial(self._parse, parser), self._row_blocks(on_read)
            )

    def _parse(self, parser: BlockParser, block: bytes) -> ParsedBlock:
        float_columns = frozenset() if self.has_decimal_comma else self.float_columns
        try:
            return parser.parse(block, float_columns, self._has_quoting)
        except pa.ArrowInvalid as error:
            raise self._explained(error) from None

    def _explained(self, error: pa.ArrowInvalid) -> DataError:
        """Returns an error that names the first row of another width, which Arrow's does not."""
        width = len(self._layout.names)
        for line, cells in self._numbered_rows():
            if len(cells) != width:
                return DataError(
                    f"{self.name}, line {line:,}: the row has {plural(len(cells), 'cell')} but "
                    f"the header has {width}. Complete or remove the row, and put quotes around "
                    f"text that holds {self._layout.separator!r}. If cells end at another "
                    f"character, name it with {named('delimiter')}."
                )
        return DataError(f"{self.name}: {error}. Check the file's format.")

    def _row_blocks(self, on_read: OnRead) -> Iterator[bytes]:
        """Yields the text under the header, in blocks of several megabytes of whole rows."""
        row_starts: _RowStarts | None = None  # Not needed while each line is a row.
        lines_to_skip = self._layout.lines_above_rows
        pending: list[bytes] = []
        awaits_quotes = self._layout.separator == "\t"
        for first_line, block in self.line_blocks(on_read):
            if lines_to_skip:
                lines = block.splitlines(keepends=True)
                block = b"".join(lines[lines_to_skip:])
                lines_to_skip = max(0, lines_to_skip - len(lines))
            # The blocks before the first quotes are read alike either way.
            if awaits_quotes and (lines_with_quotes := _from_first_quoted_cell(block)):
                self._has_quoting = _dialect.has_quoting(lines_with_quotes, len(self._layout.names))
                awaits_quotes = False
            if row_starts is None and self._has_doubtful_quotes(block):
                # Slower, and strict about unclosed quotes.
                row_starts = _RowStarts(self._numbered_rows())
            begins_row = row_starts is None or row_starts.has(first_line)
            if begins_row and len(pending) >= _LINE_BLOCKS_A_BATCH:
                yield b"".join(pending)
                pending = []
            pending.append(block)
        if row_starts is not None:
            row_starts.check_remaining_rows()
        if any(pending):
            yield b"".join(pending)

    def _has_doubtful_quotes(self, block: bytes) -> bool:
        """Tells whether a cell opens with a quote that is not closed on the same line.

        Between tabs it also counts if text follows the closing quote, which Arrow would drop.
        """
        if not self._has_quoting or b'"' not in block:
            return False
        separator = rf"\x{ord(self._layout.separator):02x}"
        ending = r"[\r\n]|$"
        if self._layout.separator == "\t":
            ending += r'|"[^"\t\r\n]'
        pattern = rf'(^|[\r\n{separator}])"([^"\r\n]|"")*({ending})'
        return pc.match_substring_regex(pa.scalar(block), pattern).as_py()

    def _lines(self) -> Iterator[str]:
        for _, block in self.line_blocks():
            yield from io.StringIO(block.decode(), newline="")

    def _numbered_rows(self) -> NumberedRows:
        """Reads the file again, and yields the rows that positions count. Bad quotes are errors."""
        lines_above = self._layout.lines_above_rows
        quoting: Any = csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE
        lines = itertools.islice(self._lines(), lines_above, None)
        reader = csv.reader(lines, delimiter=self._layout.separator, quoting=quoting, strict=True)
        line = lines_above + 1
        try:
            for cells in reader:
                last_line = lines_above + reader.line_num
                if last_line > line and _dialect.swallows_rows(cells, self._layout.separator):
                    raise DataError(
                        f"{self.name}, line {line:,}: a cell opens with a quote, which would take "
                        f"in the rows up to line {last_line:,}. If the quote is part of the text, "
                        'write "a as """a".'
                    )
                if len(cells) > 1 or ("".join(cells).strip() and not self._allows_bare_queries):
                    yield line, cells
                line = last_line + 1
        except csv.Error as error:
            if "field limit" in str(error):
                problem = "a cell is over the limit of 16 MiB. Close its quotes, or use Parquet."
            else:
                problem = (
                    "a quoted cell is not closed where it should be. "
                    'Write a quote inside quotes as "".'
                )
            raise DataError(f"{self.name}, line {line:,}: {problem}") from None


class SpaceAligned(Delimited):
    """A table whose columns are lined up with spaces. It is read with one between two cells."""

    def line_blocks(self, on_read: OnRead | None = None) -> Iterator[tuple[int, bytes]]:
        # Quoted text stays, spaces at the ends of a line go, and other runs keep their first.
        pattern = r'(?m)("[^"\n]*")|^ +| +(\r?)$|( ) +'
        for first_line, block in super().line_blocks(on_read):
            yield first_line, pc.replace_substring_regex(block, pattern, r"\1\2\3").as_py()


class _RowStarts:
    """The lines on which rows begin, read only as far as they are asked for."""

    def __init__(self, rows: NumberedRows) -> None:
        self._rows = rows
        self._latest: float = 0

    def has(self, line: int) -> bool:
        """Tells whether a row begins on this line. Lines must be asked for in ascending order."""
        while self._latest < line:
            self._latest, _ = next(self._rows, (math.inf, None))
        return self._latest == line

    def check_remaining_rows(self) -> None:
        """Reads to the end, which raises if a quote is left open."""
        for _ in self._rows:
            pass


def _from_first_quoted_cell(block: bytes) -> list[str]:
    """Returns some tab-separated lines, from the first in which a cell opens with a quote."""
    quote = re.search(rb'(?:^|[\t\r\n])"', block) if b'"' in block else None
    if not quote:
        return []
    start = max(block.rfind(mark, 0, quote.end()) for mark in (b"\n", b"\r")) + 1
    return list(itertools.islice(io.StringIO(block[start:].decode(), newline=""), _HEAD_LINES))


def _is_like_judgments(names: list[str], options: ColumnOptions) -> bool:
    """Tells whether the first column is the query, and some column is the document id."""
    document_names = [options.doc_id, *DOCUMENT_NAMES] if options.doc_id else DOCUMENT_NAMES
    starts_with_query = first_present(options.query_names, names[:1]) is not None
    return starts_with_query and first_present(document_names, names) is not None


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Returns strings without the spaces around them, and with null where nothing is left."""
    if column.type != pa.string():
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _empty_rows(table: pa.Table) -> np.ndarray:
    """Tells for each row whether all its cells are blank."""
    is_empty = np.ones(len(table), bool)
    for column in table.columns:
        is_empty &= _trimmed(column).is_null().to_numpy()
        if not is_empty.any():
            break
    return is_empty
