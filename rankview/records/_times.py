"""The ways in which a number tells a time."""

import datetime
from collections.abc import Sequence

import numpy as np

from rankview.features import LEAST_SECONDS, MOST_SECONDS, SECONDS_A_DAY, TrainedDates

_TICKS_A_SECOND = (1, 10**3, 10**6, 10**9)  # Seconds, and milli-, micro- and nanoseconds.
_LATEST_LIKELY_SECOND = 5e9  # In 2128.
_HIGHEST_DAY_NUMBER = 100_000
_WRITTEN_DAYS = (1900_01_01, 2199_12_31)
_RECENT_SECONDS = (6.3e8, 2.6e9)  # From 1990 to 2052. Few quantities stay within that.
_YEAR_9999 = (253_370_764_800, 253_402_300_800)  # Databases write it for "never".
_LEAST_DATE_SECONDS = 1e6  # A smaller number counts days or years, as a spreadsheet's date does.
_MOST_SECONDS_BEFORE = 1e9  # Before the training data, for a date in another unit: about 30 years.
_NEAR_SECONDS = 2 * 365 * SECONDS_A_DAY
_LONGEST_USUAL_GAP = 3  # Days, as over a weekend.
_RECENT_DAYS = 30
_DAYS_A_YEAR = 365
_STRAY_TRAFFIC = 0.2
NOT_A_DATE = "is not a date, as this feature was in training. Write it as 2024-01-31."


def as_seconds(times: np.ndarray) -> np.ndarray:
    """Returns times since 1970 in seconds, whether they count those or a finer unit."""
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        is_finer = abs(times) >= MOST_SECONDS
        times = np.where(is_finer, times / 1000, times)
        if not is_finer.any():
            break
    return times


def are_likely_times(numbers: np.ndarray) -> np.ndarray:
    """Tells for each number whether it is a time from 1973 to 2128, in seconds or a finer unit."""
    seconds = as_seconds(numbers)
    return (seconds >= LEAST_SECONDS) & (seconds < _LATEST_LIKELY_SECOND)


def are_day_numbers(times: np.ndarray) -> np.ndarray:
    return abs(times) <= _HIGHEST_DAY_NUMBER


def written_days(numbers: np.ndarray) -> np.ndarray:
    """Returns the days since 1970 for numbers such as 20260321, and NaN for all others."""
    days = np.full(len(numbers), np.nan)
    is_written = (numbers >= _WRITTEN_DAYS[0]) & (numbers <= _WRITTEN_DAYS[1])
    if is_written.any():
        year, rest = np.divmod(numbers[is_written].astype(np.int64), 10_000)
        month, day = np.divmod(rest, 100)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
        first_days = months.astype("datetime64[D]").astype(float)
        days[is_written] = np.where(is_date, first_days + day - 1, np.nan)
    return days


def days_of(times: np.ndarray) -> np.ndarray:
    """Returns the day in UTC as a float64, which is NaN for a time that tells none."""
    return np.floor(seconds_of(times) / SECONDS_A_DAY)


def seconds_of(times: np.ndarray) -> np.ndarray:
    """Returns the seconds since 1970, or since day 0. They are NaN for a time that tells none."""
    is_exact = times >= LEAST_SECONDS
    if is_exact.all():
        return as_seconds(times)
    days = np.where(are_day_numbers(times), times, written_days(times))
    return np.where(is_exact, as_seconds(times), days * SECONDS_A_DAY)


def last_regular_day(days: np.ndarray, amounts: np.ndarray) -> float:
    """Returns the last day of a log, before any strays. `days` are in order, each with its traffic.

    Strays come after an unusual gap. They are either very far off, or a trickle of odd days.
    """
    gaps = np.diff(days)
    order = np.argsort(amounts)
    usual_amount = amounts[order][np.cumsum(amounts[order]).searchsorted(amounts.sum() / 2)]
    for index in np.flatnonzero(gaps > _LONGEST_USUAL_GAP):
        later = amounts[index + 1 :]
        recent_gaps = gaps[max(index - _RECENT_DAYS, 0) : index]
        is_far_off = gaps[index] > max(_DAYS_A_YEAR, 2 * recent_gaps.max(initial=0))
        is_trickle = (
            gaps[index] > 2 * recent_gaps.max(initial=0)
            and later.max() <= _STRAY_TRAFFIC * usual_amount
            and np.count_nonzero(gaps[index + 1 :] == 1) < 2
        )
        if is_trickle or (is_far_off and later.sum() <= _STRAY_TRAFFIC * amounts.sum()):
            return days[index]
    return days[-1]


def without_strays(times: np.ndarray) -> np.ndarray:
    """Returns the known times, but for a few that are far before or after all others."""
    times = times[np.isfinite(times)]
    days = days_of(times)
    distinct, counts = np.unique(days[~np.isnan(days)], return_counts=True)
    if not distinct.size:
        return times
    last = last_regular_day(distinct, counts)
    first = -last_regular_day(-distinct[::-1], counts[::-1])
    return times[~(days < first) & ~(days > last)]


def shown_time(time: float) -> str:
    """Formats a time: as a date if it is likely to count from 1970, and otherwise as a number."""
    for ticks in _TICKS_A_SECOND:
        if LEAST_SECONDS <= time / ticks < _LATEST_LIKELY_SECOND:
            moment = datetime.datetime.fromtimestamp(time // ticks, datetime.timezone.utc)
            return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return f"{time:.15g}"


def trained_dates(quantiles: Sequence[float], is_named: bool) -> TrainedDates | None:
    """Returns how a feature with these quantiles wrote its dates, or None if it is no date.

    With `is_named`, something else suggests a date, and then it need not be a recent one.
    """
    values = np.array(quantiles, float)
    if not values.size:
        return None
    if is_named and (values >= _WRITTEN_DAYS[0]).all() and (values <= _WRITTEN_DAYS[1]).all():
        year = values.min() // 10_000  # A profile has rounded the day away.
        return TrainedDates(None, (year - 1970) * 365 * SECONDS_A_DAY)
    for ticks in _TICKS_A_SECOND:
        seconds = values / ticks
        is_recent = (seconds >= _RECENT_SECONDS[0]) & (seconds < _RECENT_SECONDS[1])
        is_possible = abs(seconds) < _LATEST_LIKELY_SECOND
        is_late_enough = np.median(abs(seconds)) >= LEAST_SECONDS
        if is_recent.all() or (is_named and is_possible.all() and is_late_enough):
            return TrainedDates(ticks, float(seconds.min()), float(seconds.max()))
    return None


def in_trained_unit(values: np.ndarray, trained: TrainedDates) -> tuple[np.ndarray, np.ndarray]:
    """Returns dates as training wrote them, and for each whether it is no date in any form.

    What is not above 0 stays, since it marks a gap or is before 1970.
    """
    numbers = values.astype(float)
    written = written_days(numbers) * SECONDS_A_DAY
    is_written = ~np.isnan(written)
    fits = ~(numbers > 0) | (
        is_written if trained.ticks is None else _are_in_unit(numbers, is_written, trained)
    )
    has_hour = _are_written_with_hours(numbers, trained)
    fits &= ~has_hour
    if fits.all():
        return values, ~fits

    seconds = np.where(is_written, written, as_seconds(numbers))
    is_other_form = ~fits & ~has_hour & (is_written | are_likely_times(numbers))
    is_other_form &= is_written | (seconds >= trained.earliest - _MOST_SECONDS_BEFORE)
    converted = values.copy()
    converted[is_other_form] = _in_unit(seconds[is_other_form], trained.ticks)
    return converted, ~fits & ~is_other_form


def _are_written_with_hours(numbers: np.ndarray, trained: TrainedDates) -> np.ndarray:
    """Finds such as 2026032109, which as seconds would be far from the dates of training."""

    def are_near(seconds: np.ndarray) -> np.ndarray:
        return (seconds > trained.earliest - _NEAR_SECONDS) & (
            seconds < trained.latest + _NEAR_SECONDS
        )

    found = np.zeros(len(numbers), bool)
    is_far = (numbers > 0) & ~are_near(as_seconds(numbers))
    if is_far.any():
        for digits_of_time in (2, 4, 6):
            days = written_days(numbers // 10**digits_of_time)
            found |= is_far & are_near(days * SECONDS_A_DAY)
    return found


def _are_in_unit(numbers: np.ndarray, is_written: np.ndarray, trained: TrainedDates) -> np.ndarray:
    seconds = numbers / (trained.ticks or 1)
    are_dates = (seconds >= LEAST_SECONDS) & (seconds < _LATEST_LIKELY_SECOND)
    are_dates |= (seconds >= _YEAR_9999[0]) & (seconds < _YEAR_9999[1])
    is_before_1973 = (seconds >= _LEAST_DATE_SECONDS) & (seconds < LEAST_SECONDS)
    if trained.earliest < LEAST_SECONDS:  # Training had such dates, so 20260321 is one too.
        return are_dates | is_before_1973
    return are_dates | (
        is_before_1973 & ~is_written & (seconds >= trained.earliest - _MOST_SECONDS_BEFORE)
    )


def _in_unit(seconds: np.ndarray, ticks: int | None) -> np.ndarray:
    whole_seconds = seconds.astype(np.int64)
    if ticks:
        return whole_seconds * ticks
    days = np.datetime_as_string(whole_seconds.astype("datetime64[s]"), "D")
    return np.array([int(day.replace("-", "")) for day in days], np.int64)
