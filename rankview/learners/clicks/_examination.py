"""How likely a user is to look at each position, and what that makes a click worth."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Iterable, Sequence

import numpy as np

from rankview import storage
from rankview.errors import DataError
from rankview.records import ListBatch, positions_of

MAX_BOOST = 30.0  # Larger weights add more noise than they take away bias.


@dataclasses.dataclass(frozen=True)
class Examination:
    curve: Sequence[float]  # From the top position on, which has 1.
    top: int  # What the log calls the top position.
    source: str  # "given", "swaps" or "features".
    click_rates: Sequence[float | None] = ()
    doubt: str | None = None

    def boosts(self, batch: ListBatch) -> np.ndarray:
        """For each document, how many clicks a click on it stands for."""
        positions = positions_of(batch)
        if positions is None:
            return np.ones_like(batch.labels)
        places = np.clip(np.nan_to_num(positions - self.top), 0, len(self.curve) - 1).astype(int)
        return np.minimum(1 / np.array(self.curve, np.float32), MAX_BOOST)[places]

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))


def read_propensities(given: Iterable[float] | storage.Path) -> tuple[float, ...]:
    if isinstance(given, str | os.PathLike):
        text = storage.read_bytes(os.fspath(given)).decode("utf-8-sig", "replace")
        cells = {f"{given}, line {n}": line.strip() for n, line in enumerate(text.splitlines(), 1)}
    else:
        cells = {f"propensities[{at}]": str(value) for at, value in enumerate(given)}
    values = []
    for place, cell in cells.items():
        if cell and not cell.startswith("#"):
            values.append(
                float(cell) if re.fullmatch(r"\d*\.?\d+([eE][-+]?\d+)?|\d+\.", cell) else 0
            )
            if not 0 < values[-1] < math.inf:
                raise DataError(
                    f"{place}: {cell!r:.40} is not a number above 0. Give one examination "
                    "probability a line, top position first, as in 0.5."
                )
    if not values:
        raise DataError(f"{given}: there is no propensity. Give one a line, top position first.")
    return tuple(values)
