"""Object stores, through fsspec: reading a file once, and failing loudly."""

import contextlib
import errno
import functools
import io
import os
import re
import shutil
from collections.abc import Iterator
from typing import Any

from rankview._threads import ordered_map
from rankview.errors import UsageError

_EXTRA_OF_SCHEME = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# Telling a file's format takes several looks at its start, so the first two pieces are cached.
_CACHED_PIECES = ((0, 2**16), (2**16, 2**20))  # The start and the end of each.
_PIECE_BYTES = 2**23  # Of every later piece.


@contextlib.contextmanager
def _connected(uri: str) -> Iterator[tuple[Any, str]]:
    """Yields a URI's file system and its path there.

    Each client has errors of its own. They become an OSError that names the URI.
    """
    system, path = _file_system(uri)
    try:
        yield system, path
    except Exception as error:
        names_a_uri = isinstance(error, OSError) and "://" in str(error.filename)
        if names_a_uri:
            raise
        if isinstance(error, FileNotFoundError):
            raise OSError(errno.ENOENT, "No such file", uri) from None
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise OSError(errno.EIO, f"The store failed ({cause})", uri) from None


def _file_system(uri: str) -> tuple[Any, str]:
    import fsspec

    options = {"auto_mkdir": True} if uri.startswith("file:") else {"use_listings_cache": False}
    try:
        return fsspec.url_to_fs(uri, **options)
    except (ImportError, ValueError) as error:
        extra = _EXTRA_OF_SCHEME.get(_scheme(uri))
        remedy = f'Install Rankview with its extra "{extra}"' if extra else str(error)
        raise UsageError(f"{uri}: nothing here reads such a URI. {remedy}.") from None


def _scheme(uri: str) -> str:
    return uri.partition("://")[0]


def call(operation: str, uri: str, *arguments: Any, **options: Any) -> Any:
    """Calls the fsspec method that is named `operation` on a URI."""
    with _connected(uri) as (system, path):
        method = getattr(system, operation)
        return method(path, *arguments, **options)


def put(file: str, uri: str) -> None:
    """Uploads a local file."""
    with _connected(uri) as (system, path):
        system.put_file(file, path)


def copy(source: str, target: str) -> None:
    """Copies a file within one store, which moves the bytes itself."""
    with _connected(source) as (system, source_path), _connected(target) as (_, target_path):
        system.cp_file(source_path, target_path)


def remove_folder(uri: str) -> None:
    """Removes a folder file by file, since fsspec's `rm` would take `out[1]` for a pattern."""
    with _connected(uri) as (system, path):
        if _scheme(uri) == "file":
            shutil.rmtree(path)
            return
        for _ in ordered_map(system.rm_file, system.find(path)):
            pass


def entry_type(uri: str) -> str | None:
    """Returns "file" or "directory", or None if nothing has this name.

    fsspec's own tests for those would take a store that fails for one that is empty.
    """
    try:
        return call("info", uri)["type"]
    except FileNotFoundError:
        return None


def names_in(folder: str) -> list[str]:
    """Returns the names of a folder's files and subfolders, in no order."""
    with _connected(folder) as (system, path):
        entries = {entry.rstrip("/") for entry in system.ls(path, detail=False)}
    entries.discard(path.rstrip("/"))  # A console makes a folder as an empty object of that name.
    return [os.path.basename(entry) for entry in entries]


def globbed(pattern: str) -> list[str]:
    """Returns the URIs that match a pattern.

    As in a shell, a wildcard passes over hidden folders, such as unfinished outputs.
    """
    before_wildcard = re.split(r"[*?[]", pattern)[0]
    fixed_folder = before_wildcard.rpartition("/")[0]
    scheme = _scheme(pattern)
    uris = []
    for path in call("glob", pattern):
        uri = f"{scheme}://{path.rstrip('/')}"
        is_in_hidden_folder = re.search(r"/\.[^/]*/", uri[len(fixed_folder) :])
        if not is_in_hidden_folder:
            uris.append(uri)
    return uris


def version(uri: str) -> str:
    """Returns a text that changes whenever the file's content does."""
    info = call("info", uri)
    return repr([info.get(key) for key in ("size", "ETag", "generation", "mtime")])


def _fetch(uri: str, known_version: str, start: int, end: int) -> bytes:
    """Downloads a range of bytes. It is an error if some are missing, or the file has changed."""
    data = call("cat_file", uri, start=start, end=end)
    if len(data) != end - start:
        cause = f"The store gave {len(data):,} of the {end - start:,} bytes from byte {start:,} on"
        raise OSError(errno.EIO, cause, uri)
    if version(uri) != known_version:
        raise OSError(errno.EIO, "The file changed while it was being read", uri)
    return data


_fetch_cached = functools.lru_cache(256)(_fetch)


class Reader(io.RawIOBase):
    """A remote file, downloaded one piece at a time."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._version = version(uri)
        self._size = call("size", uri)
        self._position = 0
        self._piece = b""
        self._piece_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not self._piece_start <= self._position < self._piece_start + len(self._piece):
            self._piece_start, self._piece = self._fetch_piece(self._position)
        start = self._position - self._piece_start
        data = memoryview(self._piece)[start : start + len(buffer)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch_piece(self, position: int) -> tuple[int, bytes]:
        """Returns the start and the bytes of a piece that holds this position."""
        for start, end in _CACHED_PIECES:
            if position < end:
                return start, _fetch_cached(self._uri, self._version, start, min(end, self._size))
        end = min(position + _PIECE_BYTES, self._size)
        return position, _fetch(self._uri, self._version, position, end)
