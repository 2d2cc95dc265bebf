"""Local and remote paths behind one face. Only a remote path loads TensorFlow."""

import contextlib
import glob
import io
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from typing import IO, Any

from rankview.errors import DataError, UsageError

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]

# Files that stand beside data without being data.
_COMPANION = re.compile(r"^([._]|readme|licen[cs]e)|\.(ya?ml|query|md|log|html|py|crc)$", re.I)


def is_remote(path: Path) -> bool:
    return "://" in os.fspath(path)


def _gfile() -> Any:
    import tensorflow as tf

    return tf.io.gfile


@contextlib.contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(None, error.message, path) from None


def _remote(operation: str, path: str, *arguments: Any) -> Any:
    with _as_os_error(path):
        return getattr(_gfile(), operation)(path, *arguments)


class _RemoteReader(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._path, self._file, self._position = path, _gfile().GFile(path, "rb"), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (size(self._path) if whence == 2 else whence * self._position)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with _as_os_error(self._path):
            self._file.seek(self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_read(path: str) -> IO[bytes]:
    return io.BufferedReader(_RemoteReader(path)) if is_remote(path) else open(path, "rb")


def open_write(path: str) -> IO[bytes]:
    make_folder(os.path.dirname(path) or ".")
    return _gfile().GFile(path, "wb") if is_remote(path) else open(path, "wb")


def read_bytes(path: str) -> bytes:
    with open_read(path) as file:
        return file.read()


def write_text(path: str, text: str, *, overwrite: bool = True) -> None:
    with staged(path, overwrite=overwrite) as temporary, open_write(temporary) as file:
        file.write(text.encode())


def exists(path: str) -> bool:
    return _remote("exists", path) if is_remote(path) else os.path.exists(path)


def is_folder(path: str) -> bool:
    return _remote("isdir", path) if is_remote(path) else os.path.isdir(path)


def size(path: str) -> int:
    return _remote("stat", path).length if is_remote(path) else os.path.getsize(path)


def modified(path: str) -> int:
    """Nanoseconds since 1970."""
    return _remote("stat", path).mtime_nsec if is_remote(path) else os.stat(path).st_mtime_ns


def names_in(folder: str) -> list[str]:
    names = _remote("listdir", folder) if is_remote(folder) else os.listdir(folder)
    return sorted(name.rstrip("/") for name in names)


def make_folder(path: str) -> None:
    if is_remote(path):
        _remote("makedirs", path)
    else:
        os.makedirs(path, exist_ok=True)


def remove(path: str) -> None:
    if is_folder(path):
        _remote("rmtree", path) if is_remote(path) else shutil.rmtree(path)
    elif exists(path):
        _remote("remove", path) if is_remote(path) else os.remove(path)


def rename(source: str, target: str) -> None:
    _remote("rename", source, target, True) if is_remote(source) else os.replace(source, target)


def copy_folder(source: str, target: str, last: str = "") -> None:
    make_folder(target)
    for name in sorted(names_in(source), key=lambda name: name == last):
        old, new = os.path.join(source, name), os.path.join(target, name)
        if is_folder(old):
            copy_folder(old, new)
        else:
            with open_read(old) as reader, open_write(new) as writer:
                shutil.copyfileobj(reader, writer, 2**24)


def remove_leftovers(folder: str) -> None:
    """Removes what `staged` left in a folder when its process was killed."""
    for name in names_in(folder) if exists(folder) else ():
        if name.startswith(".") and name.endswith(".partial"):
            remove(os.path.join(folder, name))


def absolute(path: Path) -> str:
    return os.fspath(path) if is_remote(path) else os.path.abspath(path)


def as_list(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def is_companion(path: str) -> bool:
    return bool(_COMPANION.search(os.path.basename(path)))


def matches(pattern: str, *, recursive: bool = False) -> list[str]:
    """The data files that a file name, a folder or a glob stands for, in name order."""
    if not exists(pattern):
        found = (
            _remote("glob", pattern) if is_remote(pattern) else glob.glob(pattern, recursive=True)
        )
        paths = sorted(path for path in found if not is_companion(path))
        return [file for path in paths for file in matches(path, recursive=recursive)]
    if not is_folder(pattern):
        return [pattern]
    inside = [os.path.join(pattern, name) for name in names_in(pattern) if not is_companion(name)]
    kept = [path for path in inside if recursive or not is_folder(path)]
    return [file for path in kept for file in matches(path, recursive=recursive)]


def why_no_match(pattern: str) -> tuple[str, str]:
    """The cause and the remedy."""
    if is_folder(pattern):
        return "the folder holds no data files", "Name the files, or the subfolder that has them."
    return "no file matches", "Check the path."


def expand(paths: Paths, *, recursive: bool = False) -> list[str]:
    """Every file that the paths stand for, once. A path that matches nothing is an error."""
    files: list[str] = []
    for pattern in as_list(paths):
        found = matches(pattern, recursive=recursive)
        if not found:
            raise DataError("{}: {}. {}".format(pattern, *why_no_match(pattern)))
        files += found
    if not files:
        raise UsageError("No input was given. Name at least one file.")
    return list(dict.fromkeys(files))


def require_free(path: str) -> None:
    """Refuses a path that holds something. An empty folder is free."""
    if exists(path) and not (is_folder(path) and not names_in(path)):
        raise DataError(f"{path} already exists. Choose another name, or ask to overwrite it.")


@contextlib.contextmanager
def staged(path: Path, *, overwrite: bool = False) -> Iterator[str]:
    """Yields a temporary name for a file or folder, which becomes `path` only on success."""
    target = os.fspath(path).rstrip("/") if is_remote(path) else os.path.realpath(path)
    if not overwrite:
        require_free(os.fspath(path))
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield temporary
        if is_folder(temporary) and exists(target):
            rename(target, f"{temporary}.old")
        rename(temporary, target)
    finally:
        remove(temporary)
    remove(f"{temporary}.old")
