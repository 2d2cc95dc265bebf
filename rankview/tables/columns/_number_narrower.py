"""Narrows one column's numbers to int64 or float32, and watches what float32 would lose."""

import numpy as np
import pyarrow as pa

from rankview.tables import _values
from rankview.tables._values import (
    COARSE_IN_FLOAT32,
    EXACT_IN_FLOAT32,
    EXACT_IN_FLOAT64,
    NotNumeric,
    refuse,
)

TOO_LARGE_FOR_INT64 = "{} does not fit int64."
_WATCHED_VALUES = 1000


class NumberNarrower:
    """Converts a column's numbers batch by batch. `dtype` is its declared type, if it has one."""

    def __init__(self, dtype: str | None, takes_fractions: bool = False) -> None:
        self._dtype = dtype
        self._takes_fractions = takes_fractions
        self._has_floats = False
        self._has_fractions = False
        self.lowest = 0  # Of the whole numbers and 0.
        self._highest = 0
        self.merged: tuple[float, float] | None = None  # Two values that are one in float32.
        self._large_values = np.zeros(0)

    @property
    def inferred_dtype(self) -> str:
        """The type for the numbers so far. Whole floats are int64 if float32 would round them."""
        if not self._has_floats or (self.is_large and not self._has_fractions):
            return "int64"
        return "float32"

    @property
    def is_widened(self) -> bool:
        """Whether it is declared int64, and has taken a fraction all the same."""
        return self._dtype == "int64" and self._has_fractions

    @property
    def is_large(self) -> bool:
        """Whether it has whole numbers that float32 would round."""
        return max(-self.lowest, self._highest) > EXACT_IN_FLOAT32

    @property
    def is_surely_float(self) -> bool:
        """Whether the column is float32, whatever numbers are still to come."""
        return self._has_fractions or self._dtype == "float32"

    def absorb(self, later: "NumberNarrower") -> None:
        self._has_floats |= later._has_floats
        self._has_fractions |= later._has_fractions
        self.lowest = min(self.lowest, later.lowest)
        self._highest = max(self._highest, later._highest)
        self.merged = self.merged or later.merged
        if later._large_values.size:
            self._watch_rounding(later._large_values)

    def narrow(self, array: pa.Array) -> pa.Array:
        """Returns numbers or booleans of any type as int64 or float32. Raises BadCell."""
        kind = array.type
        is_decimal = pa.types.is_decimal(kind)
        if not (pa.types.is_floating(kind) or (is_decimal and kind.scale != 0)):
            return self._narrow_integers(
                _values.cast(array, pa.int64(), TOO_LARGE_FOR_INT64, NotNumeric)
            )
        if kind == pa.float16():  # Arrow cannot cast these.
            array = pa.array(array.to_numpy(zero_copy_only=False).astype(float), from_pandas=True)
        if array.type != pa.float32():
            array = _values.cast(array, pa.float64(), "")
        return self._narrow_floats(array)

    def _narrow_integers(self, array: pa.Array) -> pa.Array:
        numbers = _values.zero_filled(array)
        lowest = int(numbers.min())
        highest = int(numbers.max())
        if max(-lowest, highest) > EXACT_IN_FLOAT32 and self._dtype != "int64":
            self._watch_rounding(numbers)
        if self._dtype == "float32":
            return array.cast(pa.float32(), safe=False)
        self.lowest = min(self.lowest, lowest)
        self._highest = max(self._highest, highest)
        return array

    def _narrow_floats(self, array: pa.Array) -> pa.Array:
        """Returns int64 for as long as the column may be whole numbers, and otherwise float32."""
        self._has_floats = True
        numbers = _values.zero_filled(array)
        if self._dtype != "float32" and not self._has_fractions:
            is_inexact = (numbers != np.round(numbers)) | (abs(numbers) > EXACT_IN_FLOAT64)
            if not is_inexact.any():
                return self._narrow_integers(array.cast(pa.int64()))
            if self._dtype == "int64" and not self._takes_fractions:
                refuse(array, is_inexact, "{} is not an exact whole number. Declare it as float32.")
            self._has_fractions = True
        if array.type == pa.float32():
            return array
        are_all_small = abs(numbers).max() < COARSE_IN_FLOAT32  # False if there is a NaN.
        if not are_all_small:
            is_too_large = np.isfinite(numbers) & (abs(numbers) > np.finfo(np.float32).max)
            refuse(array, is_too_large, "{} is too large for float32. Scale the column down.")
            self._watch_rounding(numbers)
        return array.cast(pa.float32())

    def _watch_rounding(self, numbers: np.ndarray) -> None:
        """Looks for two values that float32 would merge, among these and the largest so far."""
        if self.merged is not None:
            return
        large = numbers[abs(numbers) >= COARSE_IN_FLOAT32]
        values = np.unique(np.append(self._large_values, large))
        values = values[np.isfinite(values)]
        rounded = values.astype(np.float32)
        equal_to_next = np.flatnonzero(rounded[:-1] == rounded[1:])
        if equal_to_next.size:
            index = equal_to_next[0]
            self.merged = (float(values[index]), float(values[index + 1]))
        self._large_values = values[-_WATCHED_VALUES:].copy()
