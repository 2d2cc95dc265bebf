"""What every table format offers: batches of rows that know where they came from."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview._progress import log
from rankview.errors import DataError, first_few, plural
from rankview.features import DOCUMENT_NAMES
from rankview.records import STREAM_FAULTS, OnRead, read_blocks

MAX_COLUMNS = 10_000
MAX_LINE = 2**24
MAX_CELLS, BATCH_BYTES = 2**23, 2**25  # In one batch.


class Cells(NamedTuple):
    """The numbered features of sparse rows, row after row. NaN is missing, and absent is 0."""

    rows: np.ndarray
    ids: np.ndarray
    values: np.ndarray


class Rows(NamedTuple):
    table: pa.Table
    positions: np.ndarray  # What `Source.locate` turns into a line or a row number.
    cells: Cells | None = None


class Source:
    """One file, or one table in memory."""

    # Whether strings may be read as numbers: "all", only "decimals" and dates, or "none".
    parses_strings = "none"
    decimal_comma = False
    is_file = True
    has_comma_lists = False  # Whether "38,40" is as likely to be two numbers as one.
    has_header = True  # Otherwise a column can first appear late.
    has_own_lists = False  # Each position is a list, even if its query id recurs.
    has_negative_grades = False  # Judgments mark spam so. In any other table it is an error.
    graded_label: str | None = None  # A column of labels that are numbers already.
    is_side_table = False  # Then each row is one query or document, and nested values are left out.
    document_names: tuple[str, ...] = DOCUMENT_NAMES
    # An absent feature is 0, and columns are numbered features that are never context.
    is_sparse = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.roles: dict[str, str] = {}  # What the file itself says about its columns.
        self.in_context: dict[str, bool] = {}
        self.side_files: dict[str, str] = {}
        # The reader has found these to hold floats, so they may come parsed, which is quicker.
        self.float_columns: frozenset[str] = frozenset()
        self.query_prefix = os.path.basename(name)  # Keeps the numbered lists of files apart.

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        return iter(())

    def locate(self, position: int) -> str:
        return f"row {position + 1:,}"

    def origin_of(self, column: str) -> "Source":
        """The table whose format says how a column's cells are read."""
        return self

    def count_rows(self) -> int | None:
        """Where that is quick to tell."""
        return None

    def header(self) -> str:
        return self.name

    def error(self, position: int, column: str | None, problem: str) -> DataError:
        in_column = "" if column is None else f", column {column!r}"
        return DataError(f"{self.name}, {self.locate(int(position))}{in_column}: {problem}")


class TextSource(Source):
    """A text file, perhaps compressed, whose positions are line numbers."""

    parses_strings = "all"

    def __init__(self, name: str, encoding: str | None = None) -> None:
        super().__init__(name)
        self._encoding = encoding

    def locate(self, position: int) -> str:
        return f"line {position:,}"

    def line_blocks(self, on_read: OnRead | None = None) -> Iterator[tuple[int, bytes]]:
        """Blocks of whole lines of valid UTF-8, each with the number of its first line."""
        line, rest = 1, b""
        for piece in self.pieces(on_read):
            if len(rest) + len(piece) > MAX_LINE and not re.search(
                rb"[\r\n]", piece[: MAX_LINE + 1 - len(rest)]
            ):
                problem = "the line is over the limit of 16 MiB. Use Parquet for rows this large."
                raise DataError(f"{self.name}, line {line:,}: {problem}")
            rest += piece
            if end := rest.rfind(b"\n") + 1 or rest.rfind(b"\r", 0, -1) + 1:
                block, rest = rest[:end], rest[end:]
                yield line, self.checked(block, line)
                breaks = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
                line += int(breaks) or block.count(b"\r")
        if rest:
            yield line, self.checked(rest, line)

    def pieces(self, on_read: OnRead | None = None) -> Iterator[bytes]:
        """The content as UTF-8, cut anywhere."""
        with readable(self.name):
            stored = read_blocks(self.name, on_read)
            try:
                yield from (
                    map(str.encode, codecs.iterdecode(stored, self._encoding))
                    if self._encoding
                    else stored
                )
            except UnicodeError as error:
                cause = getattr(error, "reason", error)
                raise DataError(
                    f"{self.name}: the text is not {self._encoding} ({cause}). "
                    "Name another --encoding."
                ) from None

    def checked(self, block: bytes, first_line: int) -> bytes:
        try:
            block.isascii() or block.decode()
            # UTF-16 without its mark is valid UTF-8, with a zero in every other byte.
            at = 0 if first_line == 1 and b"\0" in block[:2] else None
        except UnicodeDecodeError as error:
            at = error.start
        if at is not None:
            line = first_line + block.count(b"\n", 0, at)
            raise DataError(
                f"{self.name}, line {line:,}: the text is not UTF-8. Name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16, or save the file as UTF-8."
            )
        return block.removeprefix(codecs.BOM_UTF8) if first_line == 1 else block


@contextlib.contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except STREAM_FAULTS:
        raise DataError(
            f"{name}: the compressed file is cut off or damaged. Copy it again."
        ) from None


def too_wide(name: str) -> DataError:
    return DataError(
        f"{name}: it has over {MAX_COLUMNS:,} columns or features. "
        "Select fewer, or use list columns."
    )


def note_bare_queries(name: str, queries: Sequence[object]) -> None:
    if queries:
        count = plural(len(queries), "query")
        log.warning(
            "%s: left out %s without documents: %s.", name, count, first_few(map(repr, queries))
        )
