"""CSV and TSV as people save them. Arrow parses; every cell stays text for the typing step."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rankview._progress import log
from rankview.errors import DataError, plural
from rankview.records import OnRead, folded
from rankview.tables._source import MAX_LINE, Rows, TextSource

_SEPARATORS = ",;\t|"
_HEAD_LINES = 200


class Delimited(TextSource):
    """Positions count the non-blank rows under the header, since a cell may hold line breaks."""

    parses_strings = "all"

    def __init__(self, name: str, key_names: Sequence[str]) -> None:
        super().__init__(name)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        head = list(itertools.islice(self._lines(), _HEAD_LINES))
        self._title_lines, self._separator = _find_header(head, key_names)
        cells = _cells(head[self._title_lines], self._separator) if head else []
        self._is_padded = all(cell != cell.strip() for cell in cells[1:])
        self._names = [cell.strip() for cell in cells]
        # Tab-separated text often has quotes that are only text.
        body = head[self._title_lines :]
        self._has_quoting = self._separator != "\t" or _quotes_are_sound(body)
        self.decimal_comma = _has_decimal_comma(body, self._separator)
        if any(line.strip() for line in head[: self._title_lines]):
            log.info("%s: skipped %s above the header.", name, plural(self._title_lines, "line"))

    def header(self) -> str:
        return f"{self.name}, line {self._title_lines + 1}"

    def locate(self, position: int) -> str:
        line, _ = next(itertools.islice(self._numbered_rows(), position, None))
        return f"line {line:,}"

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        position, empty_rows = 0, 0
        for block in self._row_blocks(on_read):
            table = self._parse(block)
            positions = np.arange(position, position + len(table))
            position += len(table)
            is_empty = _empty_rows(table)
            if is_empty.any():
                empty_rows += int(is_empty.sum())
                table, positions = table.filter(~is_empty), positions[~is_empty]
            if self._is_padded:
                table = pa.table([_trimmed(column) for column in table.columns], table.column_names)
            yield Rows(table.rename_columns(self._names), positions)
        if empty_rows:
            log.info("%s: skipped %s.", self.name, plural(empty_rows, "empty row"))

    def _row_blocks(self, on_read: OnRead) -> Iterator[bytes]:
        """Blocks of several megabytes that end between rows."""
        starts: Iterator[tuple[int, list[str]]] | None = None
        start, to_skip = 0, self._title_lines + 1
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

    def _parse(self, block: bytes) -> pa.Table:
        names = [str(index) for index in range(len(self._names))]
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char=self._has_quoting and '"',
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            for line, cells in self._numbered_rows():
                if len(cells) != len(names):
                    raise DataError(
                        f"{self.name}, line {line:,}: the row has {plural(len(cells), 'cell')} but "
                        f"the header has {len(names)}. Complete or remove the row, and put quotes "
                        f"around text that holds {self._separator!r}."
                    ) from None
            raise DataError(f"{self.name}: {error}. Check the file's format.") from None

    def _lines(self) -> Iterator[str]:
        for _, block in self.line_blocks():
            yield from io.StringIO(block.decode(), newline="")

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        above = self._title_lines + 1
        quoting: Any = csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE
        lines = itertools.islice(self._lines(), above, None)
        reader = csv.reader(lines, delimiter=self._separator, quoting=quoting, strict=True)
        line = above + 1
        try:
            for cells in reader:
                if len(cells) > 1 or "".join(cells).strip():
                    yield line, cells
                line = above + reader.line_num + 1
        except csv.Error:
            raise DataError(
                f"{self.name}, line {line:,}: a quoted cell is not closed where it should be. "
                'Write a quote inside quotes as "".'
            ) from None


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\0", "")], delimiter=separator), [])


def _find_header(head: list[str], key_names: Sequence[str]) -> tuple[int, str]:
    """The line that names a key column or, to report on, the first that is as wide as any."""
    keys = set(map(folded, key_names))
    candidates = []
    for number, line in enumerate(head):
        for separator in _SEPARATORS:
            cells = [folded(cell.strip()) for cell in _cells(line, separator) if cell.strip()]
            candidates.append(
                (len(cells) > 1 and bool(keys & set(cells)), len(cells), -number, separator)
            )
    _, _, number, separator = max(candidates, default=(False, 0, 0, ","))
    # A data row can repeat a key's name too; the header is the first such line of full width.
    width = len(_cells(head[-number], separator)) if head else 0
    firsts = [
        -n
        for has_key, count, n, s in candidates
        if has_key and s == separator and 2 * count > width
    ]
    return min(firsts, default=-number), separator


def _quotes_are_sound(lines: list[str]) -> bool:
    cells = (cell for line in lines for cell in line.rstrip("\r\n").split("\t"))
    return not any(re.match(r'"(?:[^"]|"")*"[^"]', cell) for cell in cells)


def _has_decimal_comma(lines: list[str], separator: str) -> bool:
    cells = [cell.strip() for line in lines for cell in _cells(line, separator)]
    with_comma = [cell for cell in cells if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", cell)]
    could_be_thousands = r"[-+]?[1-9]\d{0,2}[,.]\d{3}"
    if any(not re.fullmatch(could_be_thousands, cell) for cell in with_comma):
        return True
    return separator == ";" and not any(re.fullmatch(r"[-+]?\d*\.\d+", cell) for cell in cells)


def _may_break_inside_quotes(block: bytes) -> bool:
    if b'"' not in block:
        return False
    data = np.frombuffer(block, np.uint8)
    quotes, breaks = np.flatnonzero(data == ord('"')), np.flatnonzero((data == 10) | (data == 13))
    return bool(len(quotes) % 2 or (quotes.searchsorted(breaks) % 2).any())


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _empty_rows(table: pa.Table) -> np.ndarray:
    is_empty = np.ones(len(table), bool)
    for column in table.columns:
        is_empty &= _trimmed(column).is_null().to_numpy()
        if not is_empty.any():
            break
    return is_empty
