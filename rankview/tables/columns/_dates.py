"""Reads dates, times and durations as seconds."""

import contextlib
import datetime
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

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
    """Reads one column of date strings. A date that can be read in two ways is an error."""

    def __init__(self) -> None:
        self._formats = _FORMATS  # Those that fit every date so far.

    def seconds(self, strings: pa.Array) -> pa.Array:
        """Returns seconds since 1970, or raises BadCell. The quickest ways are tried first."""
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                return to_seconds(strings.cast(pa.timestamp("us", zone)))
        iso_strings = strings
        for pattern, replacement in _TO_ISO:
            iso_strings = pc.replace_substring_regex(iso_strings, pattern, replacement)
        with contextlib.suppress(pa.ArrowInvalid):
            return to_seconds(iso_strings.cast(pa.timestamp("s", "UTC")))
        sample = strings.drop_null()[:_ISO_SAMPLE]
        if mask(pc.match_substring_regex(sample, _ISO_TIMESTAMP)).all():
            # The cast has just failed. This one names the cell.
            problem = "{} is not a time. Write it as 2024-01-31 09:30:00 UTC."
            cast(iso_strings, pa.timestamp("s", "UTC"), problem)
        return self._seconds_by_format(strings)

    def _seconds_by_format(self, strings: pa.Array) -> pa.Array:
        """Parses each distinct date in Python, in every format that has fitted so far."""
        encoded = strings.dictionary_encode()

        def refuse_date(index: int, problem: str) -> None:
            is_this_date = mask(pc.equal(encoded.indices, index))
            refuse(strings, is_this_date, f"{problem} Write it as 2024-01-31.")

        readings = []
        for index, text in enumerate(encoded.dictionary.to_pylist()):
            seconds_by_format = _parse_in_each(text, self._formats)
            readings.append(seconds_by_format)
            self._formats = list(seconds_by_format)
            if not self._formats:
                refuse_date(index, "{} is not a date like the others.")
        for index, seconds_by_format in enumerate(readings):
            if len({seconds_by_format[date_format] for date_format in self._formats}) > 1:
                refuse_date(index, "the date {} could have the day or the month first.")
        seconds = [seconds_by_format[self._formats[0]] for seconds_by_format in readings]
        return pa.array(seconds, pa.int64()).take(encoded.indices)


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
