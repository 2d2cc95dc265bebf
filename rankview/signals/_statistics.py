"""What the signals learn from the training split."""

import dataclasses
import io
import os

import numpy as np

from rankview import storage

VOCABULARY_FILE = "vocabulary"
_ARRAYS_FILE = "statistics.npz"


@dataclasses.dataclass(frozen=True, eq=False)
class Statistics:
    """The learned part of the signals.

    Attributes:
      moments: `[3, numbers]` float32. For the logarithm of each number of the `NumericPlan`: its
        mean, its variance, and 1 if it was ever missing.
      totals: The int64 counts that `TextPlan` describes. Empty if the documents have no text.
      vocabulary: The tokens, in the order of their ids from 1 on.
    """

    moments: np.ndarray
    totals: np.ndarray
    vocabulary: tuple[bytes, ...]

    def save(self, folder: str) -> None:
        arrays = io.BytesIO()
        np.savez(arrays, moments=self.moments, totals=self.totals)
        storage.write_bytes(os.path.join(folder, _ARRAYS_FILE), arrays.getvalue())
        storage.write_bytes(os.path.join(folder, VOCABULARY_FILE), self.vocabulary_lines())

    @classmethod
    def is_in(cls, folder: str) -> bool:
        return storage.exists(os.path.join(folder, _ARRAYS_FILE))

    @classmethod
    def load(cls, folder: str) -> "Statistics":
        arrays = np.load(io.BytesIO(storage.read_bytes(os.path.join(folder, _ARRAYS_FILE))))
        # Version 0.2 left out the moments, and wrote a 0 for the totals, where there were none.
        moments = arrays.get("moments", np.zeros((3, 0)))
        totals = arrays["totals"] if arrays["totals"].ndim else np.zeros(0, np.int64)
        lines = storage.read_bytes(os.path.join(folder, VOCABULARY_FILE))
        return cls(rounded_moments(moments), totals, cls.tokens_in(lines))

    def vocabulary_lines(self) -> bytes:
        """Returns a token on each line. No token holds a line break."""
        return b"".join(token + b"\n" for token in self.vocabulary)

    @staticmethod
    def tokens_in(lines: bytes) -> tuple[bytes, ...]:
        return tuple(lines.split(b"\n")[:-1])


def rounded_moments(moments: np.ndarray) -> np.ndarray:
    """Rounds to float32, which hides the order in which an engine added things up.

    A number that was always missing has no moments, and gets zeros.
    """
    with np.errstate(over="ignore"):
        rounded = moments.astype(np.float32)
    return np.where(np.isfinite(rounded), rounded, np.float32(0))
