"""How likely a user is to look at each position, and what that makes a click worth."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rankview.records import ListBatch, positions_of

_MAX_BOOST = 30.0  # Larger weights add more noise than they take away bias.


@dataclasses.dataclass(frozen=True)
class Examination:
    """The position bias of a click log.

    Attributes:
      curve: The chance of being looked at, from the top position on, which has 1.
      top: What the log calls the top position.
      source: Where the curve comes from: `given`, `swaps` or `features`.
      click_rates: For each position, or None where nothing was shown.
      doubt: A warning for the user, if the curve is uncertain.
    """

    curve: Sequence[float]
    top: int
    source: str
    click_rates: Sequence[float | None] = ()
    doubt: str | None = None

    def boosts(self, batch: ListBatch) -> np.ndarray:
        """Returns, for each document, how many clicks a click on it stands for."""
        positions = positions_of(batch)
        if positions is None:
            return np.ones_like(batch.labels)
        places = np.clip(np.nan_to_num(positions - self.top), 0, len(self.curve) - 1)
        boost_by_place = np.minimum(1 / np.array(self.curve, np.float32), _MAX_BOOST)
        return boost_by_place[places.astype(int)]
