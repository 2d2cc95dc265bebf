"""Lengths of time, as people write them: `15min`, `6h`, `1d`."""

import re

SECONDS_A_DAY = 86_400
SECONDS_AN_HOUR = 3600
DAILY = "1d"

_UNITS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": SECONDS_AN_HOUR,
    "d|days?": SECONDS_A_DAY,
    "w|weeks?": 7 * SECONDS_A_DAY,
}


def seconds_in(duration: object) -> int:
    """Returns the seconds in a length of time, or 0 if it is none."""
    for spellings, seconds in _UNITS.items():
        if found := re.fullmatch(rf"(\d{{1,6}}(?:\.\d+)?) ?(?:{spellings})", str(duration).strip()):
            return round(float(found[1]) * seconds)
    return 0


def shown_duration(seconds: float) -> str:
    """Writes a length of time in the largest unit that it is a whole number of."""
    for unit, length in (("d", SECONDS_A_DAY), ("h", SECONDS_AN_HOUR), ("min", 60)):
        if seconds % length == 0:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds:.0f}s"
