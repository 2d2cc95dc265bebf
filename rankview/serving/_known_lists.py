"""The lists that a model has seen, on which its figures would flatter it."""

import io
import os
import zipfile
from typing import NamedTuple

import numpy as np

from rankview import storage
from rankview.errors import DataError
from rankview.exports import LISTS_PATH


class KnownLists(NamedTuple):
    """The fingerprints of the lists that a model learned from, and of others that it counted."""

    trained: np.ndarray
    counted: np.ndarray

    def save(self, version: str) -> None:
        content = io.BytesIO()
        np.savez(content, trained=np.unique(self.trained), counted=np.unique(self.counted))
        storage.write_bytes(os.path.join(version, LISTS_PATH), content.getvalue())

    @classmethod
    def of(cls, version: str) -> "KnownLists | None":
        """Returns None for a model from before version 0.4."""
        path = os.path.join(version, LISTS_PATH)
        if not storage.exists(path):
            return None
        try:
            with np.load(io.BytesIO(storage.read_bytes(path))) as arrays:
                return cls(arrays["trained"], arrays["counted"])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise DataError(f"{path} is damaged. Copy it again, or remove it.") from None
