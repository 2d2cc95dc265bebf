"""Dates, times and durations as seconds."""

import contextlib
import datetime
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rankview.tables._values import cast, mask, refuse

# What may be a date, in a column that must be numeric.
DATE = r"^\d{1,4}([-/.]\d{1,2}[-/.]|[- ][A-Za-z]{3,9}[- ])\d{2,4}([Tt ]\d.*)?$"
DATE += r"|^[A-Za-z]{3,9} \d{1,2}, \d{4}$"
_DAY_FORMATS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "-/." for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "-/" for year in ("%Y", "%y")),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIME_FORMATS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_TIME_FORMATS += [" %H:%M:%S %z"]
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


def are_dates(cells: Sequence[str]) -> bool:
    """For a column of unknown type, in which 1.2.10 and 10-20-30 are more often codes."""
    dates = [cell for cell in cells if re.search(DATE, cell)]
    if 2 * len(dates) <= len(cells):
        return False
    sure = r"[a-z:]|^(19|20)\d\d([-/]|\.\d\d\.\d\d$)|^\d\d?[-/.]\d\d?[-/.](19|20)\d\d$"
    if 2 * sum(bool(re.search(sure, date)) for date in dates) > len(dates):
        return True
    is_padded = all(re.fullmatch(r"\d\d[-.]\d\d[-.]\d\d", date) for date in dates)
    is_usual = all("/" in date for date in dates) or (
        is_padded and any(re.search(r"\b0", date) for date in dates)
    )
    return is_usual and any(
        all(_parse(date, day) is not None for date in dates) for day in _DAY_FORMATS
    )


def to_seconds(array: pa.Array) -> pa.Array:
    """Dates as whole seconds since 1970 in UTC. Durations and times of day keep any fraction."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    unit = re.split(r"\W", str(array.type))[1]  # In Arrow 10 a time of day has no `unit`.
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
    ticks = (
        array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).fill_null(0).to_numpy()
    )
    is_whole = pa.types.is_timestamp(array.type) or not (ticks % per_second).any()
    return pa.array(
        ticks // per_second if is_whole else ticks / per_second, mask=mask(array.is_null())
    )


class DateReader:
    """Reads one column of date strings. A date that can be read in two ways is an error."""

    def __init__(self) -> None:
        self._formats = _FORMATS

    def seconds(self, strings: pa.Array) -> pa.Array:
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                return to_seconds(strings.cast(pa.timestamp("us", zone)))
        iso = strings
        for pattern, replacement in _TO_ISO:
            iso = pc.replace_substring_regex(iso, pattern, replacement)
        with contextlib.suppress(pa.ArrowInvalid):
            return to_seconds(iso.cast(pa.timestamp("s", "UTC")))
        if all(
            mask(pc.match_substring_regex(strings.drop_null()[:100], r"^\d{4}-\d\d-\d\d[T ]\d\d:"))
        ):
            cast(
                iso,
                pa.timestamp("s", "UTC"),
                "{} is not a time. Write it as 2024-01-31 09:30:00 UTC.",
            )
        encoded = strings.dictionary_encode()
        texts = encoded.dictionary.to_pylist()

        def fail(index: int, problem: str) -> None:
            refuse(
                strings,
                mask(pc.equal(encoded.indices, index)),
                f"{problem} Write it as 2024-01-31.",
            )

        readings = []
        for index, text in enumerate(texts):
            readings.append(
                {f: time for f in self._formats if (time := _parse(text, f)) is not None}
            )
            self._formats = list(readings[-1])
            if not self._formats:
                fail(index, "{} is not a date like the others.")
        for index, reading in enumerate(readings):
            if len({reading[layout] for layout in self._formats}) > 1:
                fail(index, "the date {} could have the day or the month first.")
        times = [reading[self._formats[0]] for reading in readings]
        return pa.array(times, pa.int64()).take(encoded.indices)


def _parse(text: str, layout: str) -> int | None:
    try:
        moment = datetime.datetime.strptime(re.sub(" (UTC|GMT)$", "", text), layout)
    except ValueError:
        return None
    return int(moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp())
