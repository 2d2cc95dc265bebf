"""What a trained model expects of the data that it scores, beyond what its config declares."""

import math
from collections.abc import Mapping
from typing import NamedTuple


class TrainedDates(NamedTuple):
    """How a feature's dates were written in training.

    Attributes:
      ticks: How many of its units make a second since 1970, or None for numbers such as 20260321.
      earliest: About the earliest of them, in seconds since 1970.
      latest: About the latest, if that is known.
    """

    ticks: int | None
    earliest: float
    latest: float = math.inf


class Expectations(NamedTuple):
    """The columns that may be left out, those of dates, and the integers that may get fractions."""

    optional: frozenset[str]
    dates: Mapping[str, TrainedDates]
    quantities: frozenset[str] = frozenset()
