"""CSV and TSV as people save them. Arrow parses; the typing step says what a cell means."""

import contextlib
import csv
import io
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankview._progress import log
from rankview._threads import ordered_map
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few, plural
from rankview.features import DOCUMENT_NAMES, first_present, folded
from rankview.records import OnRead
from rankview.tables.formats._dialect import (
    cells_of,
    find_header,
    has_decimal_comma,
    is_number,
    looks_like_data,
    quotes_are_sound,
)
from rankview.tables.formats._side_files import described_columns
from rankview.tables.formats._source import (
    MAX_COLUMNS,
    MAX_LINE,
    Rows,
    TextSource,
    note_bare_queries,
    too_wide,
)

_SEPARATORS = ",;\t|"
_HEAD_LINES, _HEAD_SIZE = 200, 2**20


class Delimited(TextSource):
    """Positions count the non-blank rows under the header, since a cell may hold line breaks."""

    def __init__(self, name: str, options: ColumnOptions, sides: Mapping[str, str]) -> None:
        super().__init__(name, options.encoding)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        head = self._head()
        self.side_files = dict(sides)
        self._title_lines, self._separator, self._names, self._above = 0, ",", list[str](), 0
        if any(line.strip() for line in head):
            self._read_header(head, options)
        body = head[self._title_lines :]
        cells = cells_of(body[0], self._separator) if body else []
        self._is_padded = all(cell != cell.strip() for cell in cells[1:])
        # Tab-separated text often has quotes that are only text.
        self._has_quoting = self._separator != "\t" or quotes_are_sound(body)
        self.decimal_comma = has_decimal_comma(body, self._separator)
        self.has_comma_lists = self._separator == ","
        self._has_odd_floats = False
        # Judgment tools write a query that has no documents yet as a row with only that cell.
        self._starts_with_query = bool(
            first_present(options.query_names, self._names[:1])
            and first_present(filter(None, [options.doc_id, *DOCUMENT_NAMES]), self._names)
        )

    def _head(self) -> list[str]:
        head, size = [], 0
        for line in itertools.islice(self._lines(), _HEAD_LINES):
            head.append(line)
            if (size := size + len(line)) > _HEAD_SIZE and len(head) > 3:
                break
        return head

    def _read_header(self, head: list[str], options: ColumnOptions) -> None:
        """Settles the separator, the names, and how many lines stand above the first row."""
        separators = options.delimiter or _SEPARATORS
        number, self._separator, has_key = find_header(head, options.query_names, separators)
        above, found = (
            cells_of(line, self._separator) for line in (head[number - 1], head[number])
        )
        if number and len(above) == len(found) and all(above) and looks_like_data(above, False):
            number, has_key = 0, False  # The key's name was only a cell of the data.
        is_described = options.columns or (
            not has_key and self.side_files.keys() & {"cd", "query", "group"}
        )
        if is_described:
            number = next(at for at, line in enumerate(head) if line.strip())
            self._separator = max(separators, key=lambda mark: len(cells_of(head[number], mark)))
        cells = [cell.strip() for cell in cells_of(head[number], self._separator)]
        self._title_lines, self._names, self._above = number, cells, number + 1
        if len(cells) > MAX_COLUMNS:
            raise too_wide(self.name)
        if options.columns:
            if len(options.columns) != len(cells):
                raise DataError(
                    f"{self.header()}: the row has {plural(len(cells), 'cell')}, and --columns "
                    "names "
                    f"{len(options.columns)}. Name every column, or the separator with --delimiter."
                )
            self._names = list(options.columns)
            self._above -= list(map(folded, cells)) != list(map(folded, self._names))
        elif is_described and "cd" in self.side_files:
            self._names, self.roles, has_header = described_columns(self.side_files["cd"], cells)
            self._above -= not has_header
        elif is_described and is_number(cells[0]):  # As in LightGBM, the label comes first.
            self._names, self._above = ["label", *map(str, range(1, len(cells)))], number
        elif looks_like_data(cells, has_key):
            raise DataError(
                f"{self.header()}: the first row looks like data ({first_few(cells, 4)}), not "
                "like a header. "
                "Name the columns in their order, as in --columns qid,price,label."
            )
        elif any(line.strip() for line in head[:number]):
            log.info("%s: skipped %s above the header.", self.name, plural(number, "line"))
        if not is_described or options.columns:
            self.side_files.pop("cd", None)

    @property
    def _may_have_bare_queries(self) -> bool:
        return self._starts_with_query and not self.is_side_table

    def header(self) -> str:
        return f"{self.name}, line {self._title_lines + 1}"

    def locate(self, position: int) -> str:
        line, _ = next(itertools.islice(self._numbered_rows(), position, None))
        return f"line {line:,}"

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        position, empty_rows = 0, 0
        bare_queries: list[str] = []
        blocks = self._row_blocks(on_read) if self._names else ()
        for table, alone in self._parsed(blocks):
            bare_queries += alone
            positions = np.arange(position, position + len(table))
            position += len(table)
            is_empty = _empty_rows(table)
            empty_rows += int(is_empty.sum())
            if self._may_have_bare_queries:
                is_bare = _empty_rows(table.remove_column(0))
                bare_queries += table[0].filter(is_bare & ~is_empty).to_pylist()
                is_empty = is_bare
            if is_empty.any():
                table, positions = table.filter(~is_empty), positions[~is_empty]
            if self._is_padded:
                table = pa.table([_trimmed(column) for column in table.columns], table.column_names)
            yield Rows(table.rename_columns(self._names), positions)
        if empty_rows:
            log.info("%s: skipped %s.", self.name, plural(empty_rows, "empty row"))
        note_bare_queries(self.name, bare_queries)

    def _row_blocks(self, on_read: OnRead) -> Iterator[bytes]:
        """Blocks of several megabytes that end between rows."""
        starts: Iterator[tuple[int, list[str]]] | None = None
        start, to_skip = 0, self._above
        pending: list[bytes] = []
        for first_line, block in self.line_blocks(on_read):
            if starts is None and self._has_quoting and _may_break_inside_quotes(block):
                starts = self._numbered_rows()  # Slower, and strict about unclosed quotes.
            while starts and start < first_line:
                start = next(starts, (2**63,))[0]
            if len(pending) >= 4 and (starts is None or start == first_line):
                yield b"".join(pending)
                pending = []
            if to_skip:
                lines = block.splitlines(keepends=True)
                block, to_skip = b"".join(lines[to_skip:]), max(0, to_skip - len(lines))
            pending.append(block)
        for _ in starts or ():
            pass
        if any(pending):
            yield b"".join(pending)

    def _parsed(self, blocks: Iterable[bytes]) -> Iterator[tuple[pa.Table, list[str]]]:
        # On Python 3.10, read_csv searches every object in the process for a cycle that only the
        # main thread makes. That takes longer than parsing a block once TensorFlow is loaded.
        # open_csv does not search, but its threads can deadlock on errors before pyarrow 15.
        searches = getattr(pa.lib, "have_signal_refcycle", False)
        pa.lib.have_signal_refcycle = False
        try:
            yield from ordered_map(self._parse, blocks)
        finally:
            pa.lib.have_signal_refcycle |= searches

    def _parse(self, block: bytes) -> tuple[pa.Table, list[str]]:
        """The rows, and the queries that stand alone on theirs."""
        floats = frozenset() if self.decimal_comma else self.float_columns
        if floats and not self._has_odd_floats:
            with contextlib.suppress(pa.ArrowInvalid):
                table, alone = self._read(block, floats)
                arrays = (one for column in table.columns for one in column.chunks)
                if not any(map(_has_nan, arrays)):
                    return table, alone
            self._has_odd_floats = True  # Such as N/A, which the typing step counts and reports.
        try:
            return self._read(block, ())
        except pa.ArrowInvalid as error:
            for line, cells in self._numbered_rows():
                if len(cells) != len(self._names):
                    raise DataError(
                        f"{self.name}, line {line:,}: the row has {plural(len(cells), 'cell')} but "
                        f"the header has {len(self._names)}. Complete or remove the row, and put "
                        f"quotes around text that holds {self._separator!r}. If cells end at "
                        "another character, name it with --delimiter."
                    ) from None
            raise DataError(f"{self.name}: {error}. Check the file's format.") from None

    def _read(self, block: bytes, floats: Collection[str]) -> tuple[pa.Table, list[str]]:
        alone = []

        def on_uneven_row(row: Any) -> str:
            if row.text.strip() and self._may_have_bare_queries and row.actual_columns == 1:
                alone.append(row.text.strip().strip('"'))
                return "skip"
            return "error" if row.text.strip() else "skip"

        types = {
            str(at): pa.float64() if name in floats else pa.string()
            for at, name in enumerate(self._names)
        }
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=list(types)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                quote_char=self._has_quoting and '"',
                newlines_in_values=True,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )
        return table, alone

    def _lines(self) -> Iterator[str]:
        for _, block in self.line_blocks():
            yield from io.StringIO(block.decode(), newline="")

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        above = self._above
        quoting: Any = csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE
        lines = itertools.islice(self._lines(), above, None)
        reader = csv.reader(lines, delimiter=self._separator, quoting=quoting, strict=True)
        line = above + 1
        try:
            for cells in reader:
                if len(cells) > 1 or ("".join(cells).strip() and not self._may_have_bare_queries):
                    yield line, cells
                line = above + reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                problem = "a cell is over the limit of 16 MiB. Close its quotes, or use Parquet."
                raise DataError(f"{self.name}, line {line:,}: {problem}") from None
            raise DataError(
                f"{self.name}, line {line:,}: a quoted cell is not closed where it should be. "
                'Write a quote inside quotes as "".'
            ) from None


def _may_break_inside_quotes(block: bytes) -> bool:
    if b'"' not in block:
        return False
    data = np.frombuffer(block, np.uint8)
    quotes, breaks = np.flatnonzero(data == ord('"')), np.flatnonzero((data == 10) | (data == 13))
    return bool(len(quotes) % 2 or (quotes.searchsorted(breaks) % 2).any())


def _has_nan(array: pa.Array) -> bool:
    if array.type != pa.float64() or not len(array):
        return False
    return bool(np.isnan((array.drop_null() if array.null_count else array).to_numpy()).any())


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _empty_rows(table: pa.Table) -> np.ndarray:
    is_empty = np.ones(len(table), bool)
    for column in table.columns:
        is_empty &= _trimmed(column).is_null().to_numpy()
        if not is_empty.any():
            break
    return is_empty
