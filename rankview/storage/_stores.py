"""Object stores, through fsspec: reading a file once, and failing loudly."""

import contextlib
import errno
import functools
import io
import re
from collections.abc import Iterator
from typing import Any

from rankview.errors import UsageError

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# Telling a file's format takes several looks at its start, so the first two pieces are kept.
_KEPT = ((0, 2**16), (2**16, 2**20))
_PIECE = 2**23


@contextlib.contextmanager
def at(uri: str) -> Iterator[tuple[Any, str]]:
    """The file system and the path in it. Each client has its own errors; they become OSError."""
    import fsspec

    try:
        options = {"auto_mkdir": True} if uri.startswith("file:") else {"use_listings_cache": False}
        system, path = fsspec.url_to_fs(uri, **options)
    except (ImportError, ValueError) as error:
        extra = _EXTRAS.get(uri.partition("://")[0])
        remedy = f'Install Rankview with its extra "{extra}"' if extra else error
        raise UsageError(f"{uri}: nothing here reads such a URI. {remedy}.") from None
    try:
        yield system, path
    except Exception as error:
        if isinstance(error, OSError) and "://" in str(error.filename):
            raise
        is_absent = isinstance(error, FileNotFoundError)
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        cause = "No such file" if is_absent else f"The store failed ({cause})"
        raise OSError(errno.ENOENT if is_absent else errno.EIO, cause, uri) from None


def call(operation: str, uri: str, *arguments: Any, **options: Any) -> Any:
    with at(uri) as (system, path):
        return getattr(system, operation)(path, *arguments, **options)


def put(file: str, uri: str) -> None:
    with at(uri) as (system, path):
        system.put_file(file, path)


def copy(source: str, target: str) -> None:
    """Within one store, which moves the bytes itself."""
    with at(source) as (system, old), at(target) as (_, new):
        system.cp_file(old, new)


def globbed(pattern: str) -> list[str]:
    """Like a shell, a wildcard passes over hidden folders, such as unfinished outputs."""
    scheme = pattern.partition("://")[0]
    fixed = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
    found = (f"{scheme}://{path.rstrip('/')}" for path in call("glob", pattern))
    return [uri for uri in found if not re.search(r"/\.[^/]*/", uri[len(fixed) :])]


def version(uri: str) -> str:
    """Changes whenever the content does."""
    info = call("info", uri)
    return repr([info.get(key) for key in ("size", "ETag", "generation", "mtime")])


def _fetch(uri: str, known_version: str, start: int, end: int) -> bytes:
    data = call("cat_file", uri, start=start, end=end)
    if len(data) != end - start:
        cause = f"The store gave {len(data):,} of the {end - start:,} bytes from byte {start:,} on"
        raise OSError(errno.EIO, cause, uri)
    if version(uri) != known_version:
        raise OSError(errno.EIO, "The file changed while it was being read", uri)
    return data


_fetch_kept = functools.lru_cache(256)(_fetch)


class Reader(io.RawIOBase):
    def __init__(self, uri: str) -> None:
        self._uri, self._version, self._size = uri, version(uri), call("size", uri)
        self._position, self._piece_start, self._piece = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        position = self._position
        if position >= self._size:
            return 0
        if not 0 <= position - self._piece_start < len(self._piece):
            kept = next((bounds for bounds in _KEPT if position < bounds[1]), None)
            start, end = kept or (position, position + _PIECE)
            fetch = _fetch_kept if kept else _fetch
            self._piece = fetch(self._uri, self._version, start, min(end, self._size))
            self._piece_start = start
        data = memoryview(self._piece)[position - self._piece_start :][: len(buffer)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)
