"""What every table format provides: batches of rows that know where they came from.

A format only cuts its file into named columns. It does not type the cells, find the query or the
label, or group the rows: `columns` and `lists` do that, in the same way for every format.
"""

import codecs
import contextlib
import copy
import enum
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.console import log, named
from rankview.errors import DataError, PlacedError, first_few, plural
from rankview.features import DOCUMENT_NAMES, LABEL_NAMES, folded
from rankview.records import STREAM_FAULTS, OnRead
from rankview.tables.formats._expansion import limited_blocks

MAX_COLUMNS = 10_000
MAX_LINE = 2**24  # In bytes.
MAX_CELLS = 2**23  # In one batch.
BATCH_BYTES = 2**25  # What a batch should take in memory, roughly.

# Two columns that go with labels from events: when each rise of the grade came, and how large it
# was. They are for the history alone, and are never stored.
RISE_TIMES = "\0rise times"
RISES = "\0rises"


class Cells(NamedTuple):
    """The numbered features of sparse rows: three arrays, each with an entry for each cell.

    Attributes:
      rows: The cell's row in the batch, from 0, in ascending order.
      ids: The feature's number, which occurs at most once in a row.
      values: Floats. NaN is a missing value, and a feature without a cell is 0.
    """

    rows: np.ndarray
    ids: np.ndarray
    values: np.ndarray


class Rows(NamedTuple):
    """One batch of a source, with a row for each document. It may be empty.

    Attributes:
      table: The cells, under the file's own column names, with null where a cell is empty. A
        column may hold text, numbers, booleans, times, or lists of these, and its type may change
        from one batch to the next.
      positions: An integer for each row, which `Source.locate` turns into its place in the file.
      cells: More features of the same rows. Only a source that `is_sparse` has them.
    """

    table: pa.Table
    positions: np.ndarray
    cells: Cells | None = None


def dense_parts(
    table: pa.Table, positions: np.ndarray, cells: Cells, names: Sequence[str]
) -> Iterator[Rows]:
    """Yields the table with a column for each feature, in parts of at most `MAX_CELLS`.

    The ids of the cells are places in `names`.
    """
    rows_at_once = MAX_CELLS // max(len(names), 1)
    for first_row in range(0, len(table), rows_at_once):
        end_row = first_row + rows_at_once
        part = table.slice(first_row, rows_at_once)
        start, end = cells.rows.searchsorted([first_row, end_row])
        values = cells.values[start:end]
        matrix = np.zeros((len(names), len(part)))
        matrix[cells.ids[start:end], cells.rows[start:end] - first_row] = values
        has_gaps = bool(np.isnan(values).any())
        columns = [pa.array(column, from_pandas=has_gaps) for column in matrix]  # NaN to null.
        part = pa.table([*part.columns, *columns], [*part.column_names, *names])
        yield Rows(part, positions[first_row:end_row])


class StringParsing(enum.Enum):
    """What a format's strings may be taken for, in a column whose type is not declared."""

    NONE = enum.auto()  # The format has types, so a string is text.
    DECIMALS = enum.auto()  # Decimals, dates and booleans. A whole number in quotes is a category.
    NUMBERS = enum.auto()  # Whole numbers too, since the file has all of those in quotes.
    ALL = enum.auto()  # Every cell is a string, so any number, date, boolean or list.


class Source:
    """One file, or one table in memory. The base class itself is a file without rows.

    A new format must call `__init__` with its path, and override `batches`. If its positions are
    not row numbers from 0, it must override `locate` too. All else is optional: the defaults of
    the attributes below suit a file with named and typed columns, such as Parquet. A format that
    learns one of them from its content sets it before it yields the batch that it applies to.

    With side tables, a source is read twice: first its `copy`, and then the source itself. So
    keep the state of a reading in `batches`.
    """

    # What a format may say about itself.
    name: str  # The path, or what messages call the table.
    is_file: bool = True
    has_header: bool = True  # The first batch has every column. Otherwise one can appear late.
    is_reshaped: bool = False  # Its rows have been through `shapes`, so none is a whole list.
    has_own_lists: bool = False  # Each position is a list, even if its query id recurs.
    has_pages: bool = False  # Several rows of arrays with one query id are parts of one list.
    has_flat_arrays: bool = False  # It cannot nest arrays, so one may be a flattened matrix.
    is_sparse: bool = False  # Numbered features are 0 where absent, and are never context.
    string_parsing: StringParsing = StringParsing.NONE
    has_decimal_comma: bool = False
    has_comma_lists: bool = False  # "38,40" is as likely to be two numbers as one.
    has_negative_grades: bool = False  # Judgments mark spam so. In other tables it is an error.

    # What a format may say about its columns. The user's options win over these.
    roles: dict[str, str]  # By column, such as "text", "categorical", "weight" or "ignore".
    in_context: dict[str, bool]  # By column: True if it is the query's, False if the document's.
    document_names: tuple[str, ...] = DOCUMENT_NAMES  # What the document id may be called.
    label_names: tuple[str, ...] = LABEL_NAMES
    written_arrays: set[str]  # The folded names of the columns whose cells were arrays in text.
    graded_label: str | None = None  # A column of labels that are numbers already.
    side_files: dict[str, str]  # Those from `side_files()` that the format accepts.

    # What others set, for the format to read.
    query_prefix: str  # Begins the query ids that a format makes up, to keep files apart.
    is_side_table: bool = False  # Each row is one query or document; nested values are left out.
    float_columns: frozenset[str]  # Known to hold floats, so they may come parsed, which is faster.
    libsvm_ids: dict[str, int]  # By the name of each feature. The first file to tell adds to it.

    def __init__(self, name: str) -> None:
        self.name = name
        self.roles = {}
        self.in_context = {}
        self.side_files = {}
        self.written_arrays = set()
        self.query_prefix = os.path.basename(name)
        self.float_columns = frozenset()
        self.libsvm_ids = {}

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        """Yields all rows in the file's order, in batches of up to about `BATCH_BYTES`.

        It moves the progress bar by calling `on_read` with the number of stored bytes read since
        the last call. For a fault in the file it raises DataError, through `error` if a row is to
        blame. It may run on another thread, one batch ahead of the rest of the conversion.
        """
        return iter(())

    def locate(self, position: int) -> str:
        """Names a row for a message, as "row 7". It is called seldom, and may be slow."""
        return f"row {position + 1:,}"

    def locate_header(self) -> str:
        """Names the file for a message about its columns, with the header's place if it has one."""
        return self.name

    def count_rows(self) -> int | None:
        """Returns the number of rows if that is quick to tell, and otherwise None."""
        return None

    def origin_of(self, column: str) -> "Source":
        """Returns the table whose format says how a column's cells are read. Joins override it."""
        return _WRITTEN_ITEMS if folded(column) in self.written_arrays else self

    def mentions(self, key: str) -> bool:
        """Tells whether the table begins with this column or key, if that is quick to see."""
        return False

    def copy(self) -> "Source":
        """Returns a source that can be read without changing this one."""
        duplicate = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set):
                setattr(duplicate, name, value.copy())
        return duplicate

    def at_paths(self, names_of: Callable[[list[str]], list[str]]) -> "Source":
        """Returns a copy that finds its files under other names."""
        moved = self.copy()
        moved.name, *side_paths = names_of([self.name, *self.side_files.values()])
        moved.side_files = dict(zip(self.side_files, side_paths))
        return moved

    def error(self, position: int, column: str | None, problem: str) -> DataError:
        """Returns an error that names the file, the row and any column before the problem."""
        in_column = "" if column is None else f", column {column!r}"
        return PlacedError(problem, self.name, f"{self.locate(int(position))}{in_column}")


class Wrapped(Source):
    """Another source's documents, with something added. A subclass overrides `batches`."""

    def __init__(self, main: Source) -> None:
        # It says of itself all that the main table says. The dicts are shared, not copied, so
        # what the main table learns while it is read shows here too.
        for attribute in Source.__annotations__:
            setattr(self, attribute, getattr(main, attribute))
        self.is_reshaped = True
        self._main = main

    def count_rows(self) -> int | None:
        return self._main.count_rows()

    def origin_of(self, column: str) -> Source:
        return self._main.origin_of(column)

    def locate(self, position: int) -> str:
        return self._main.locate(position)

    def locate_header(self) -> str:
        return self._main.locate_header()


class TextSource(Source):
    """A text file, whose positions are line numbers from 1.

    A new text format overrides only `batches`, and takes its lines from `line_blocks(on_read)`,
    which sees to remote files, compression, the encoding and progress. It may leave every cell as
    a string.
    """

    string_parsing = StringParsing.ALL

    def __init__(self, name: str, encoding: str | None = None) -> None:
        super().__init__(name)
        self._encoding = encoding

    def locate(self, position: int) -> str:
        return f"line {position:,}"

    def line_blocks(self, on_read: OnRead | None = None) -> Iterator[tuple[int, bytes]]:
        """Yields blocks of whole lines of valid UTF-8, each after the number of its first line."""
        line = 1
        pending = b""
        for piece in self.pieces(on_read):
            if _makes_line_too_long(pending, piece):
                problem = "the line is over the limit of 16 MiB. Use Parquet for rows this large."
                raise DataError(f"{self.name}, line {line:,}: {problem}")
            pending += piece
            if end := _end_of_whole_lines(pending):
                block = pending[:end]
                pending = pending[end:]
                yield line, self.checked_utf8(block, line)
                line += _count_lines(block)
        if pending:
            yield line, self.checked_utf8(pending, line)

    def first_block(self) -> bytes:
        """Returns the first of the `line_blocks`, which is empty for an empty file."""
        _, block = next(self.line_blocks(), (0, b""))
        return block

    def pieces(self, on_read: OnRead | None = None) -> Iterator[bytes]:
        """Yields the content, cut anywhere. It is turned into UTF-8 if an encoding was named."""
        with reporting_damage(self.name):
            stored = limited_blocks(self.name, on_read)
            try:
                if self._encoding:
                    for text in codecs.iterdecode(stored, self._encoding):
                        yield text.encode()
                else:
                    yield from stored
            except UnicodeError as error:
                cause = getattr(error, "reason", error)
                raise DataError(
                    f"{self.name}: the text is not {self._encoding} ({cause}). Name another "
                    f"{named('encoding')}."
                ) from None

    def checked_utf8(self, block: bytes, first_line: int) -> bytes:
        """Returns the block without the file's byte order mark, or raises if it is not UTF-8."""
        starts_file = first_line == 1
        try:
            if not block.isascii():
                block.decode()
        except UnicodeDecodeError as error:
            raise self._not_utf8(first_line + block.count(b"\n", 0, error.start)) from None
        # UTF-16 without its mark is valid UTF-8, with a zero in every other byte.
        if starts_file and b"\0" in block[:2]:
            raise self._not_utf8(first_line)
        return block.removeprefix(codecs.BOM_UTF8) if starts_file else block

    def _not_utf8(self, line: int) -> DataError:
        return DataError(
            f"{self.name}, line {line:,}: the text is not UTF-8. Name its encoding, as in "
            f"{named('encoding', 'cp1252')} or {named('encoding', 'utf-16')}, or save the file as "
            "UTF-8."
        )


_WRITTEN_ITEMS = TextSource("")  # Stands for the source of the items of such arrays.


def _makes_line_too_long(unfinished_line: bytes, piece: bytes) -> bool:
    room = MAX_LINE - len(unfinished_line)
    return len(piece) > room and not re.search(rb"[\r\n]", piece[: room + 1])


def _end_of_whole_lines(text: bytes) -> int:
    """Returns the offset after the last line break, or 0 if there is none."""
    last_break = text.rfind(b"\n")
    if last_break < 0:
        last_break = text.rfind(b"\r", 0, -1)  # A CR at the very end may be half of a CRLF.
    return last_break + 1


def _count_lines(block: bytes) -> int:
    line_feeds = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return line_feeds or block.count(b"\r")


@contextlib.contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turns the errors of decompression into a DataError that names the file."""
    try:
        yield
    except STREAM_FAULTS:
        raise DataError(
            f"{name}: the compressed file is cut off or damaged. Copy it again."
        ) from None


def repeated_column(source: Source, name: str) -> DataError:
    return DataError(f"{source.locate_header()}: column {name!r} appears twice. Rename one.")


def too_wide(name: str) -> DataError:
    """Returns the error for a table with more than `MAX_COLUMNS`."""
    return DataError(
        f"{name}: it has over {MAX_COLUMNS:,} columns or features. "
        "Select fewer, or use list columns."
    )


def note_bare_queries(name: str, queries: Sequence[object]) -> None:
    """Warns of the queries that were left out because they have no documents, if there are any."""
    if queries:
        count = plural(len(queries), "query")
        examples = first_few(repr(query) for query in queries)
        log.warning("%s: left out %s without documents: %s.", name, count, examples)
