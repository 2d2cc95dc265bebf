"""Refuses a small file that unpacks to far more than any real table does."""

from collections.abc import Iterator

from rankview import storage
from rankview.errors import DataError
from rankview.records import OnRead, read_blocks

MAX_EXPANSION = 500  # Meant to be far above what real tables reach.
# A log with each document's text in all of its rows can be stored in a few bytes a row.
MAX_DICTIONARY_EXPANSION = 10_000
_ALWAYS_ALLOWED_BYTES = 2**26


class ExpansionLimit:
    """Counts the bytes that come out of one file."""

    def __init__(self, path: str, factor: int = MAX_EXPANSION) -> None:
        self._path = path
        self._factor = factor
        self._count = 0
        self._allowed = _ALWAYS_ALLOWED_BYTES

    def add(self, count: int) -> None:
        """Raises once there are too many."""
        self._count += count
        if self._count <= self._allowed:
            return
        self._allowed = self._factor * storage.size(self._path)
        if self._count > self._allowed:
            raise DataError(
                f"{self._path}: it unpacks to over {self._factor:,} times its size, which is the "
                "limit. If that much repetition is meant, save the table as a plain CSV file."
            )


def limited_blocks(path: str, on_read: OnRead | None = None) -> Iterator[bytes]:
    """Yields a file's uncompressed bytes, as far as the limit allows."""
    limit = ExpansionLimit(path)
    for block in read_blocks(path, on_read):
        limit.add(len(block))
        yield block
