"""Reads dates, times and durations as seconds."""

import contextlib
import datetime
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import DAY_FIRST, MONTH_FIRST
from rankview.tables._values import cast, mask, refuse

# What may be a date, in a column that must be numeric.
DATE = (
    r"^\d{1,4}([-/.]\d{1,2}[-/.]|[- ][A-Za-z]{3,9}[- ])\d{2,4}([Tt ]\d.*)?$"
    r"|^[A-Za-z]{3,9} \d{1,2}, \d{4}$"
)
# Of those, the ones with a month's name, a time, or a year of four digits.
_SURE_DATE = r"[a-z:]|^(19|20)\d\d([-/]|\.\d\d\.\d\d$)|^\d\d?[-/.]\d\d?[-/.](19|20)\d\d$"
_ISO_TIMESTAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:"
_ISO_SAMPLE = 100
_DAY_FORMATS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "-/." for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "-/" for year in ("%Y", "%y")),
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
]
_TIME_FORMATS = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
]
_FORMATS = [day + time for day in _DAY_FORMATS for time in _TIME_FORMATS]
# How the formats begin that could be taken for each other. With dots, the day is always first.
_STARTS_OF_ORDER = {DAY_FIRST: ("%d/%m", "%d-%m"), MONTH_FIRST: ("%m/%d", "%m-%d")}
# Each turns one warehouse's way to end a timestamp into ISO 8601.
_TO_ISO = [
    (r"(:\d\d)[.,]\d+", r"\1"),
    (r"(\d) ?([-+]\d\d:?\d\d) [A-Z]{3,5}$", r"\1\2"),
    (r"(:\d\d) ?(?:UTC|GMT)? ?([-+]\d\d(:?\d\d)?)$", r"\1\2"),
    (r"(:\d\d) ?(UTC|GMT|Z)$", r"\1Z"),
    (r"^(\d{4}-\d\d-\d\d)$", r"\1 00:00"),
    (r"([T ]\d\d:\d\d(:\d\d)?)$", r"\1Z"),
]
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def are_dates(cells: Sequence[str]) -> bool:
    """Tells whether a column of unknown type holds dates. 1.2.10 and 10-20-30 are mostly codes."""
    dates = [cell for cell in cells if re.search(DATE, cell)]
    if len(dates) <= len(cells) / 2:
        return False
    sure_dates = [date for date in dates if re.search(_SURE_DATE, date)]
    if len(sure_dates) > len(dates) / 2:
        return True
    have_slashes = all("/" in date for date in dates)
    have_two_digit_parts = all(re.fullmatch(r"\d\d[-.]\d\d[-.]\d\d", date) for date in dates)
    are_zero_padded = have_two_digit_parts and any(re.search(r"\b0", date) for date in dates)
    if not have_slashes and not are_zero_padded:
        return False
    return any(_all_parse(dates, day_format) for day_format in _DAY_FORMATS)


def to_seconds(array: pa.Array) -> pa.Array:
    """Returns dates as whole seconds since 1970 in UTC. Durations and times keep any fraction."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    unit = re.split(r"\W", str(array.type))[1]  # In Arrow 10 a time of day has no `unit`.
    ticks_per_second = _TICKS_PER_SECOND[unit]
    integer_type = pa.int32() if array.type.bit_width == 32 else pa.int64()
    ticks = array.view(integer_type).fill_null(0).to_numpy()
    is_whole = pa.types.is_timestamp(array.type) or not (ticks % ticks_per_second).any()
    seconds = ticks // ticks_per_second if is_whole else ticks / ticks_per_second
    return pa.array(seconds, mask=mask(array.is_null()))


class DateReader:
    """Reads one column of date strings.

    With an `order`, each cell is read by itself. Without one, the cells must share a format, and a
    date that can then be read in two ways is an error.
    """

    def __init__(self, order: str | None) -> None:
        self._given_order = order
        self._formats = _FORMATS  # Those that a date may still have.
        if order:
            other_starts = _STARTS_OF_ORDER[MONTH_FIRST if order == DAY_FIRST else DAY_FIRST]
            self._formats = [form for form in _FORMATS if not form.startswith(other_starts)]

    @property
    def found_order(self) -> str | None:
        """Whether the day or the month comes first, if the dates so far had to show that."""
        for order, starts in _STARTS_OF_ORDER.items():
            if all(form.startswith(starts) for form in self._formats):
                return order
        return None

    @property
    def formats(self) -> frozenset[str] | None:
        """Those that a date may still have, once one has been ruled out."""
        return frozenset(self._formats) if len(self._formats) < len(_FORMATS) else None

    def absorb(self, later: "DateReader") -> None:
        self._formats = [form for form in self._formats if form in later._formats]

    def seconds(self, strings: pa.Array) -> pa.Array:
        """Returns seconds since 1970, or raises BadCell."""
        seconds = _iso_seconds(strings)
        if seconds is not None:
            return seconds
        if not self._given_order:
            _refuse_bad_iso(strings)
        encoded = strings.dictionary_encode()
        read = self._read_each if self._given_order else self._read_together
        try:
            distinct_seconds = read(encoded.dictionary.to_pylist())
        except _BadDate as bad:
            is_this_date = mask(pc.equal(strings, bad.text))
            refuse(strings, is_this_date, f"{bad.problem} Write it as 2024-01-31.")
        return pa.array(distinct_seconds, pa.int64()).take(encoded.indices)

    def _read_together(self, texts: list[str]) -> list[int]:
        """Parses the dates in every format that has fitted so far."""
        readings = []
        for text in texts:
            seconds_by_format = _parse_in_each(text, self._formats)
            if not seconds_by_format:
                raise _BadDate(text, "{} is not a date like the others.")
            readings.append(seconds_by_format)
            self._formats = list(seconds_by_format)
        for text, seconds_by_format in zip(texts, readings):
            if len({seconds_by_format[date_format] for date_format in self._formats}) > 1:
                raise _BadDate(text, "the date {} could have the day or the month first.")
        return [seconds_by_format[self._formats[0]] for seconds_by_format in readings]

    def _read_each(self, texts: list[str]) -> list[int]:
        return [self._read_alone(text) for text in texts]

    def _read_alone(self, text: str) -> int:
        for index, date_format in enumerate(self._formats):
            seconds = _parse(text, date_format)
            if seconds is not None:
                # The next date is likely to have the same format.
                self._formats.insert(0, self._formats.pop(index))
                return seconds
        iso_seconds = _iso_seconds(pa.array([text]))
        if iso_seconds is None:
            first = "day" if self._given_order == DAY_FIRST else "month"
            raise _BadDate(
                text, f"{{}} is not a date with the {first} first, as the config has it."
            )
        return iso_seconds[0].as_py()


class _BadDate(Exception):
    def __init__(self, text: str, problem: str) -> None:
        self.text = text
        self.problem = problem


def _iso_seconds(strings: pa.Array) -> pa.Array | None:
    """Returns seconds if all dates are ISO 8601, or nearly. The quickest ways are tried first."""
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            return to_seconds(strings.cast(pa.timestamp("us", zone)))
    with contextlib.suppress(pa.ArrowInvalid):
        return to_seconds(_as_iso(strings).cast(pa.timestamp("s", "UTC")))
    return None


def _as_iso(strings: pa.Array) -> pa.Array:
    for pattern, replacement in _TO_ISO:
        strings = pc.replace_substring_regex(strings, pattern, replacement)
    return strings


def _refuse_bad_iso(strings: pa.Array) -> None:
    """Names the cell to blame, if `_iso_seconds` has failed on a column of ISO timestamps."""
    sample = strings.drop_null()[:_ISO_SAMPLE]
    if mask(pc.match_substring_regex(sample, _ISO_TIMESTAMP)).all():
        problem = "{} is not a time. Write it as 2024-01-31 09:30:00 UTC."
        cast(_as_iso(strings), pa.timestamp("s", "UTC"), problem)


def _all_parse(dates: list[str], date_format: str) -> bool:
    return all(_parse(date, date_format) is not None for date in dates)


def _parse_in_each(text: str, formats: list[str]) -> dict[str, int]:
    """Returns the seconds that a date stands for in each format that fits it."""
    seconds_by_format = {}
    for date_format in formats:
        seconds = _parse(text, date_format)
        if seconds is not None:
            seconds_by_format[date_format] = seconds
    return seconds_by_format


def _parse(text: str, date_format: str) -> int | None:
    """Returns seconds since 1970, or None if the format does not fit. No zone means UTC."""
    try:
        moment = datetime.datetime.strptime(re.sub(" (UTC|GMT)$", "", text), date_format)
    except ValueError:
        return None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=datetime.timezone.utc)
    return int(moment.timestamp())
