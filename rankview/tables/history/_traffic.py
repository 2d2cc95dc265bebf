"""The views and clicks of a whole log by day and position, which a key's own are held against."""

import dataclasses
import functools
from typing import Any

import numpy as np

from rankview.features import SECONDS_A_DAY
from rankview.records import last_regular_day
from rankview.tables.history._happenings import SLOT_COUNT, Happenings

_HALF_LIFE = 30 * SECONDS_A_DAY  # Of the positions' click rates.
_PRIOR_VIEWS = 10  # A position's rate is drawn toward that of all, as by so many average views.
_PRIOR_CLICKS = 3  # And a key's rate toward 1, as by so many average clicks.
_VIEWS, _CLICKS, _CLICKED = range(3)


@dataclasses.dataclass(frozen=True)
class Traffic:
    """Sums over all keys, for each period: a day, or a step if that is longer.

    The first period has a row for each step, since there is no earlier one to take rates from.

    Attributes:
      steps: The last step of each row, in order.
      sums: `[rows, position slots, 3]`: the views, the sum of the grades, and how many were not 0.
    """

    step_seconds: int = SECONDS_A_DAY
    steps: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    sums: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, SLOT_COUNT, 3)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "days" in state:  # Version 0.3 pickled it.
            state = {"steps": state["days"], "sums": state["sums"]}
        vars(self).update(state)

    def periods_of(self, steps: np.ndarray) -> np.ndarray:
        return steps // self._steps_a_period

    @property
    def _steps_a_period(self) -> int:
        return max(SECONDS_A_DAY // self.step_seconds, 1)

    @classmethod
    def of(cls, happenings: Happenings, step_seconds: int) -> "Traffic":
        row_ends, rows = cls(step_seconds)._rows_for(happenings.steps(step_seconds))
        sums = np.zeros((len(row_ends), SLOT_COUNT, 3))
        cells = rows * SLOT_COUNT + happenings.slots
        amounts = (happenings.views, happenings.clicks, happenings.clicks > 0)
        for index, amount in enumerate(amounts):
            by_cell = np.bincount(cells, amount, len(row_ends) * SLOT_COUNT)
            sums[:, :, index] = by_cell.reshape(len(row_ends), SLOT_COUNT)
        return cls(step_seconds, row_ends, sums)

    def plus(self, other: "Traffic") -> "Traffic":
        row_ends, rows = self._rows_for(np.concatenate([self.steps, other.steps]))
        sums = np.zeros((len(row_ends), SLOT_COUNT, 3))
        np.add.at(sums, rows, np.concatenate([self.sums, other.sums]))
        return Traffic(self.step_seconds, row_ends, sums)

    def _rows_for(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the last step of each row, and the row of each of these steps."""
        periods = self.periods_of(steps)
        period_ends = (periods + 1) * self._steps_a_period - 1
        ends = np.where(periods == periods.min(initial=np.iinfo(np.int64).max), steps, period_ends)
        row_ends = np.unique(ends)
        return row_ends, row_ends.searchsorted(ends)

    @functools.cached_property
    def last_period(self) -> int:
        """The last of the log. Later ones hold only late events, or lists with a stray time."""
        periods, period_of_row = np.unique(self.periods_of(self.steps), return_inverse=True)
        views = np.bincount(period_of_row, self.sums[:, :, _VIEWS].sum(axis=1))
        if not views.any():
            return int(periods[-1])
        return int(last_regular_day(periods[views > 0], views[views > 0]))

    def expected_clicks(self, happenings: Happenings) -> np.ndarray:
        """Returns what each view gets on average at its position, as known when its step ends."""
        rows = self.steps.searchsorted(happenings.steps(self.step_seconds), "right") - 1
        return happenings.views * self._click_rates[rows.clip(0), happenings.slots]

    @functools.cached_property
    def _click_rates(self) -> np.ndarray:
        sums = self.sums.copy()
        for index, gap in enumerate(np.diff(self.steps).tolist()):
            sums[index + 1] += sums[index] * 0.5 ** (gap * self.step_seconds / _HALF_LIFE)
        views = sums[:, :, _VIEWS]
        clicks = sums[:, :, _CLICKS]
        overall = clicks.sum(axis=1) / np.maximum(views.sum(axis=1), 1)
        return (clicks + _PRIOR_VIEWS * overall[:, None]) / (views + _PRIOR_VIEWS)

    def prior_weights(self, steps: np.ndarray) -> np.ndarray:
        """Returns how much the prior weighs in each step, in grades, by the rows before it."""
        return self._prior_weights[self.steps.searchsorted(steps)]

    @functools.cached_property
    def _prior_weights(self) -> np.ndarray:
        totals = self.sums.sum(axis=1).cumsum(axis=0)
        has_clicks = totals[:, _CLICKED] > 0
        mean_grades = np.where(has_clicks, totals[:, _CLICKS] / totals[:, _CLICKED].clip(1), 1)
        return _PRIOR_CLICKS * np.append(1, mean_grades)
