"""Reads the examination probabilities that a user gives."""

import math
import os
import re
from collections.abc import Iterable

from rankview import storage
from rankview.errors import DataError

_NUMBER = re.compile(r"\d*\.?\d+([eE][-+]?\d+)?|\d+\.")


def read_propensities(source: Iterable[float] | storage.Path) -> tuple[float, ...]:
    """Returns checked numbers, from numbers or from a file with one on each line."""
    values = []
    for place, cell in _cells_by_place(source).items():
        if not cell or cell.startswith("#"):
            continue
        if not _NUMBER.fullmatch(cell) or not 0 < float(cell) < math.inf:
            raise DataError(
                f"{place}: {cell!r:.40} is not a number above 0. Give one examination "
                "probability a line, top position first, as in 0.5."
            )
        values.append(float(cell))
    if not values:
        raise DataError(f"{source}: there is no propensity. Give one a line, top position first.")
    return tuple(values)


def _cells_by_place(source: Iterable[float] | storage.Path) -> dict[str, str]:
    if not isinstance(source, str | os.PathLike):
        return {f"propensities[{index}]": str(value) for index, value in enumerate(source)}
    lines = storage.read_bytes(os.fspath(source)).decode("utf-8-sig", "replace").splitlines()
    return {f"{source}, line {number}": line.strip() for number, line in enumerate(lines, 1)}
