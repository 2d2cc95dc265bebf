"""The views and clicks of a whole log by day and position, which a key's own are held against."""

import dataclasses
import functools

import numpy as np

from rankview.records import last_regular_day
from rankview.tables.history._happenings import SLOT_COUNT, Happenings

_HALF_LIFE = 30  # In days, of the positions' click rates.
_PRIOR_VIEWS = 10  # A position's rate is drawn toward that of all, as by so many average views.
_PRIOR_CLICKS = 3  # And a key's rate toward 1, as by so many average clicks.
_VIEWS, _CLICKS, _CLICKED = range(3)


@dataclasses.dataclass(frozen=True)
class Traffic:
    """Sums over all keys.

    Attributes:
      days: Those on which something happened, in order.
      sums: `[days, position slots, 3]`: the views, the sum of the grades, and how many were not 0.
    """

    days: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    sums: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, SLOT_COUNT, 3)))

    def plus(self, happenings: Happenings) -> "Traffic":
        days = np.union1d(self.days, happenings.days)
        sums = np.zeros((len(days), SLOT_COUNT, 3))
        sums[days.searchsorted(self.days)] = self.sums
        cells = days.searchsorted(happenings.days) * SLOT_COUNT + happenings.slots
        amounts = (happenings.views, happenings.clicks, happenings.clicks > 0)
        for index, amount in enumerate(amounts):
            by_cell = np.bincount(cells, amount, len(days) * SLOT_COUNT)
            sums[:, :, index] += by_cell.reshape(len(days), SLOT_COUNT)
        return Traffic(days, sums)

    @functools.cached_property
    def last_day(self) -> int:
        """The last day of the log. Later ones hold only late events, or lists with a stray time."""
        views = self.sums[:, :, _VIEWS].sum(axis=1)
        if not views.any():
            return int(self.days[-1])
        return int(last_regular_day(self.days[views > 0], views[views > 0]))

    def expected_clicks(self, happenings: Happenings) -> np.ndarray:
        """Returns what each view gets on average at its position, as known when its day ends."""
        day_indices = self.days.searchsorted(happenings.days)
        return happenings.views * self._click_rates[day_indices, happenings.slots]

    @functools.cached_property
    def _click_rates(self) -> np.ndarray:
        sums = self.sums.copy()
        for index, gap in enumerate(np.diff(self.days).tolist()):
            sums[index + 1] += sums[index] * 0.5 ** (gap / _HALF_LIFE)
        views = sums[:, :, _VIEWS]
        clicks = sums[:, :, _CLICKS]
        overall = clicks.sum(axis=1) / np.maximum(views.sum(axis=1), 1)
        return (clicks + _PRIOR_VIEWS * overall[:, None]) / (views + _PRIOR_VIEWS)

    def prior_weights(self, days: np.ndarray) -> np.ndarray:
        """Returns how much the prior weighs on each day, in grades, by the days before it."""
        totals = self.sums.sum(axis=1).cumsum(axis=0)
        has_clicks = totals[:, _CLICKED] > 0
        mean_grades = np.where(has_clicks, totals[:, _CLICKS] / totals[:, _CLICKED].clip(1), 1)
        return _PRIOR_CLICKS * np.append(1, mean_grades)[self.days.searchsorted(days)]
