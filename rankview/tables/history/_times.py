"""Which day a log's time falls on."""

import numpy as np

from rankview.features import LEAST_SECONDS, MOST_SECONDS, SECONDS_A_DAY

_HIGHEST_DAY_NUMBER = 100_000
_WRITTEN_DAYS = (1900_01_01, 2199_12_31)


def as_seconds(times: np.ndarray) -> np.ndarray:
    """Returns times since 1970 in seconds, whether they count those or a finer unit."""
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        times = np.where(abs(times) >= MOST_SECONDS, times / 1000, times)
    return times


def are_day_numbers(times: np.ndarray) -> np.ndarray:
    return abs(times) <= _HIGHEST_DAY_NUMBER


def days_of(times: np.ndarray) -> np.ndarray:
    """Returns the day in UTC as a float64, which is NaN for a time that tells none."""
    days = np.where(times >= LEAST_SECONDS, as_seconds(times) / SECONDS_A_DAY, np.nan)
    days = np.floor(np.where(are_day_numbers(times), times, days))
    is_written = (times >= _WRITTEN_DAYS[0]) & (times <= _WRITTEN_DAYS[1])
    if is_written.any():
        year, rest = np.divmod(times[is_written].astype(np.int64), 10_000)
        month, day = np.divmod(rest, 100)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
        first_days = months.astype("datetime64[D]").astype(float)
        days[is_written] = np.where(is_date, first_days + day - 1, np.nan)
    return days
