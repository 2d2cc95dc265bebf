"""A sheet of an xlsx file, read as the CSV that it would be saved as."""

import csv
import dataclasses
import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from rankview import storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, RankviewError, first_few, suggest
from rankview.features import first_present
from rankview.records import OnRead
from rankview.tables.formats._delimited import Delimited
from rankview.tables.formats._source import MAX_COLUMNS

_MAX_UNPACKED = 2**31


class Workbook(Delimited):
    def __init__(self, name: str, options: ColumnOptions) -> None:
        try:
            self._text = _as_csv(name, options.sheet)
        except RankviewError:
            raise
        except Exception as error:  # openpyxl passes on the errors of zip, XML and its own checks.
            storage.raise_if_unread(error)
            raise DataError(
                f"{name}: this is not a sound xlsx file ({error}). "
                "Save it again as xlsx, with no password."
            ) from None
        super().__init__(name, dataclasses.replace(options, delimiter=",", encoding=None), {})
        self.decimal_comma = self._is_padded = False

    def pieces(self, on_read: OnRead | None = None) -> Iterator[bytes]:
        for start in range(0, len(self._text), 2**21):
            yield self._text[start : start + 2**21]

    def header(self) -> str:
        return f"{self.name}, row {self._title_lines + 1}"

    def locate(self, position: int) -> str:
        """A cell can hold line breaks, so rows are counted."""
        rows = enumerate(
            itertools.islice(csv.reader(self._lines()), self._above, None), self._above + 1
        )
        return f"row {next(itertools.islice(rows, position, None))[0]:,}"


def _as_csv(name: str, wanted: str | None) -> bytes:
    import openpyxl

    with storage.open_read(name) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which hold no data.
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > _MAX_UNPACKED:
            raise DataError(f"{name}: it unpacks to over 2 GiB. Save the sheet as CSV.")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [sheet.title for sheet in book.worksheets]
        title = first_present([wanted], titles) if wanted else titles[0]
        if title is None:
            raise DataError(f"{name}: there is no sheet {wanted!r}. {suggest(str(wanted), titles)}")
        if not wanted and len(titles) > 1:
            log.warning(
                "%s: read the sheet %r, and not %s. --sheet chooses.",
                name,
                title,
                first_few(map(repr, titles[1:])),
            )
        sheet = book[title]
        sheet.reset_dimensions()  # Some writers state a size that is too small.
        rows = [list(map(_as_text, row)) for row in sheet.iter_rows(values_only=True)]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    width = max(map(len, rows), default=0)
    if width > MAX_COLUMNS or width * len(rows) > _MAX_UNPACKED // 8:
        raise DataError(
            f"{name}: the sheet spans {len(rows):,} rows of {width:,} cells. Remove stray cells."
        )
    text = io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode()


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return "" if value is None else str(value)
