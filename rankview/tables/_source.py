"""What every table format offers: batches of rows that know where they came from."""

import codecs
import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.errors import DataError
from rankview.records import STREAM_FAULTS, OnRead, content

MAX_COLUMNS = 10_000
MAX_LINE = 2**24


class Rows(NamedTuple):
    table: pa.Table
    positions: np.ndarray  # What `Source.locate` turns into a line or a row number.


class Source:
    """One file, or one table in memory."""

    # Whether strings may be read as numbers: "all", only "decimals" and dates, or "none".
    parses_strings = "none"
    decimal_comma = False
    # An absent feature is 0, and columns are numbered features that are never context.
    is_sparse = False

    def __init__(self, name: str) -> None:
        self.name = name

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        raise NotImplementedError

    def locate(self, position: int) -> str:
        return f"row {position + 1:,}"

    def header(self) -> str:
        return self.name

    def error(self, position: int, column: str | None, problem: str) -> DataError:
        in_column = "" if column is None else f", column {column!r}"
        return DataError(f"{self.name}, {self.locate(int(position))}{in_column}: {problem}")


class TextSource(Source):
    """A text file, perhaps compressed, whose positions are line numbers."""

    def locate(self, position: int) -> str:
        return f"line {position:,}"

    def line_blocks(self, on_read: OnRead | None = None) -> Iterator[tuple[int, bytes]]:
        """Blocks of whole lines of valid UTF-8, each with the number of its first line."""
        line, rest = 1, b""
        with readable(self.name):
            for piece in content(self.name, on_read):
                rest += piece
                end = rest.rfind(b"\n") + 1 or rest.rfind(b"\r", 0, -1) + 1
                if len(rest) - end > MAX_LINE:
                    raise DataError(
                        f"{self.name}, line {line:,}: the line is over the limit of 16 MiB. "
                        "Use Parquet for rows this large."
                    )
                if end:
                    block, rest = rest[:end], rest[end:]
                    yield line, self._checked(block, line)
                    line += block.count(b"\n") or block.count(b"\r")
        if rest:
            yield line, self._checked(rest, line)

    def _checked(self, block: bytes, first_line: int) -> bytes:
        try:
            block.isascii() or block.decode()
        except UnicodeDecodeError as error:
            line = first_line + block.count(b"\n", 0, error.start)
            raise DataError(
                f"{self.name}, line {line:,}: the text is not UTF-8. Save the file as UTF-8."
            ) from None
        return block.removeprefix(codecs.BOM_UTF8) if first_line == 1 else block


@contextlib.contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except STREAM_FAULTS:
        raise DataError(
            f"{name}: the compressed file is cut off or damaged. Copy it again."
        ) from None
