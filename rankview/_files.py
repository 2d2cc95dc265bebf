"""Local and remote paths behind one face. Only a remote path loads TensorFlow."""

import contextlib
import glob
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from typing import IO, Any

from rankview.errors import DataError

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
STDIN = "<stdin>"  # What messages call the path "-".

_copies: dict[str, str] = {}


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
    return io.BufferedReader(_RemoteReader(path)) if is_remote(path) else open(on_disk(path), "rb")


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
    return _remote("exists", path) if is_remote(path) else os.path.exists(on_disk(path))


def is_folder(path: str) -> bool:
    return _remote("isdir", path) if is_remote(path) else os.path.isdir(path)


def size(path: str) -> int:
    return _remote("stat", path).length if is_remote(path) else os.path.getsize(on_disk(path))


def modified(path: str) -> int:
    """Nanoseconds since 1970."""
    return (
        _remote("stat", path).mtime_nsec if is_remote(path) else os.stat(on_disk(path)).st_mtime_ns
    )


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
    return os.fspath(path) if is_remote(path) else os.path.abspath(on_disk(os.fspath(path)))


def as_list(paths: Paths) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [STDIN if path == "-" else os.fspath(path) for path in listed]


def globbed(pattern: str) -> list[str]:
    return sorted(
        _remote("glob", pattern) if is_remote(pattern) else glob.glob(pattern, recursive=True)
    )


def require_free(path: str) -> None:
    """Refuses a path that holds something. An empty folder is free."""
    if exists(path) and not (is_folder(path) and not names_in(path)):
        raise DataError(f"{path} already exists. Choose another name, or ask to overwrite it.")


@contextlib.contextmanager
def staged(path: Path, *, overwrite: bool = False) -> Iterator[str]:
    """Yields a temporary name for a file or folder, which becomes `path` only on success.

    Without `overwrite`, that fails if anything has taken the name in the meantime.
    """
    target = os.fspath(path).rstrip("/") if is_remote(path) else os.path.realpath(path)
    if not overwrite:
        require_free(os.fspath(path))
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with failing_as(os.fspath(path), temporary):
            yield temporary
            if not overwrite:
                _claim(temporary, target, os.fspath(path))
            elif is_folder(temporary) and exists(target):
                rename(target, f"{temporary}.old")
            rename(temporary, target)
    except OSError:
        if not overwrite:
            require_free(os.fspath(path))  # Renaming fails onto a folder that holds something.
        raise
    finally:
        remove(temporary)
    remove(f"{temporary}.old")


def _claim(temporary: str, target: str, path: str) -> None:
    """Renaming a file would replace another. Creating it first succeeds for one writer only."""
    if is_remote(target):
        require_free(path)
    elif os.path.isfile(temporary):
        open(target, "x").close()


@contextlib.contextmanager
def failing_as(path: str, stand_in: str = "\0") -> Iterator[None]:
    """Gives the name `path` to an OSError that has none, such as a full disk, or the stand-in's."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename).startswith(stand_in)):
            error.filename = path
        raise


@contextlib.contextmanager
def replayable(paths: Iterable[str]) -> Iterator[None]:
    """Lets standard input and pipes be read like files, by copying them to temporary ones."""
    with contextlib.ExitStack() as stack:
        stack.callback(_copies.clear)
        for path in filter(is_stream, dict.fromkeys(as_list(paths))):
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            with failing_as(copy.name), open(0 if path == STDIN else path, "rb") as stream:
                shutil.copyfileobj(stream, copy)
                copy.flush()
            _copies[path] = copy.name
        yield


def is_stream(path: str) -> bool:
    """Whether it can be read only once."""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return path not in _copies and (path == STDIN or is_special)


def on_disk(path: str) -> str:
    return _copies.get(path, path)
