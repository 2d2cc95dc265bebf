"""Local and remote paths behind one face. Remote outputs are written here, then uploaded."""

import contextlib
import glob
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from typing import IO

from rankview.errors import DataError
from rankview.storage import _stores

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
STDIN = "<stdin>"  # What messages call the path "-".
UNFINISHED = "_UNFINISHED"  # Stands in a remote folder until all of its files have arrived.
_LAST = "saved_model.pb"  # TF Serving can load a version from the moment that it has this file.

_copies: dict[str, str] = {}


def is_remote(path: Path) -> bool:
    return "://" in os.fspath(path)


def open_read(path: str) -> io.BufferedReader:
    if is_remote(path):
        return io.BufferedReader(_stores.Reader(path))
    return open(on_disk(path), "rb")


def open_write(path: str) -> IO[bytes]:
    """For a local path, such as one from `staged`."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return open(path, "wb")


def read_bytes(path: str) -> bytes:
    with open_read(path) as file:
        return file.read()


def write_bytes(path: str, content: bytes, *, overwrite: bool = True) -> None:
    with staged(path, overwrite=overwrite) as temporary, open_write(temporary) as file:
        file.write(content)


def write_text(path: str, text: str, *, overwrite: bool = True) -> None:
    write_bytes(path, text.encode(), overwrite=overwrite)


def exists(path: str) -> bool:
    return _remote_type(path) is not None if is_remote(path) else os.path.exists(on_disk(path))


def _remote_type(uri: str) -> str | None:
    """fsspec's own tests would take a store that fails for one that is empty."""
    try:
        return _stores.call("info", uri)["type"]
    except FileNotFoundError:
        return None


def is_folder(path: str) -> bool:
    return _remote_type(path) == "directory" if is_remote(path) else os.path.isdir(path)


def size(path: str) -> int:
    return _stores.call("size", path) if is_remote(path) else os.path.getsize(on_disk(path))


def version(path: str) -> object:
    """Changes whenever the file does."""
    if is_remote(path):
        return _stores.version(path)
    return size(path), os.stat(on_disk(path)).st_mtime_ns


def names_in(folder: str) -> list[str]:
    if not is_remote(folder):
        return sorted(os.listdir(folder))
    with _stores.at(folder) as (system, path):
        # A console makes a folder as an empty object of that name.
        inner = {name.rstrip("/") for name in system.ls(path, detail=False)} - {path.rstrip("/")}
    return sorted(map(os.path.basename, inner))


def files_under(folder: str) -> list[str]:
    """Every file in a folder and its subfolders, as a path from there."""
    files = []
    for name in names_in(folder):
        inner = os.path.join(folder, name)
        files += [f"{name}/{one}" for one in files_under(inner)] if is_folder(inner) else [name]
    return files


def remove(path: str) -> None:
    if is_folder(path):
        _stores.call("rm", path, recursive=True) if is_remote(path) else shutil.rmtree(path)
    elif exists(path):
        _stores.call("rm_file", path) if is_remote(path) else os.remove(path)


def copy_folder(source: str, target: str) -> None:
    """Into a local folder."""
    for name in files_under(source):
        old, new = os.path.join(source, name), os.path.join(target, name)
        with open_read(old) as reader, open_write(new) as writer:
            shutil.copyfileobj(reader, writer, 2**22)


@contextlib.contextmanager
def local_copy(folder: str) -> Iterator[str]:
    """For a library that reads local folders only."""
    if not is_remote(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as copy:
        copy_folder(folder, copy)
        yield copy


def remove_leftovers(folder: str) -> None:
    """Removes what `staged` left in a folder when its process was killed."""
    for name in names_in(folder) if exists(folder) else ():
        path = os.path.join(folder, name)
        if (name.startswith(".") and name.endswith(".partial")) or (
            is_remote(path) and is_folder(path) and not is_whole(path)
        ):
            remove(path)


def absolute(path: Path) -> str:
    return os.fspath(path) if is_remote(path) else os.path.abspath(on_disk(os.fspath(path)))


def as_list(paths: Paths) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [STDIN if path == "-" else os.fspath(path) for path in listed]


def globbed(pattern: str) -> list[str]:
    if is_remote(pattern):
        return sorted(_stores.globbed(pattern))
    return sorted(glob.glob(pattern, recursive=True))


def require_free(path: str) -> None:
    """Refuses a path that holds something. An empty folder is free."""
    if exists(path) and not (is_folder(path) and not names_in(path)):
        raise DataError(f"{path} already exists. Choose another name, or ask to overwrite it.")


@contextlib.contextmanager
def staged(path: Path, *, overwrite: bool = False) -> Iterator[str]:
    """Yields a temporary local name for a file or folder, which becomes `path` only on success.

    Without `overwrite`, that fails if anything has taken the name in the meantime.
    """
    path = os.fspath(path)
    if not overwrite:
        require_free(path)
    if is_remote(path):
        with tempfile.TemporaryDirectory() as scratch, failing_as(scratch):
            yield (temporary := os.path.join(scratch, "output"))
            _upload(temporary, path.rstrip("/"), overwrite)
        return
    temporary = _hidden_name(target := os.path.realpath(path))
    try:
        with failing_as(path, temporary):
            yield temporary
            if not overwrite and os.path.isfile(temporary):
                # Renaming would replace another file. Creating it succeeds for one writer only.
                open(target, "x").close()
            elif overwrite and is_folder(temporary) and exists(target):
                os.replace(target, f"{temporary}.old")
            os.replace(temporary, target)
    except OSError:
        if not overwrite:
            require_free(path)  # Renaming fails onto a folder that holds something.
        raise
    finally:
        remove(temporary)
    remove(f"{temporary}.old")


@contextlib.contextmanager
def filling(folder: str) -> Iterator[str]:
    """Yields a local folder to write a step's output into. Its engine knows if the step ended."""
    with (
        staged(folder, overwrite=True)
        if is_remote(folder)
        else contextlib.nullcontext(folder) as local
    ):
        os.makedirs(local, exist_ok=True)
        yield local


@contextlib.contextmanager
def appending(path: str) -> Iterator[str]:
    """Yields a local file to add to. What is added reaches a remote path even after a failure."""
    if not is_remote(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        yield path
        return
    with tempfile.NamedTemporaryFile(buffering=0) as copy:
        copy.write(read_bytes(path) if exists(path) else b"")
        try:
            yield copy.name
        finally:
            _stores.put(copy.name, path)


def _hidden_name(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}.partial")


def _upload(source: str, uri: str, overwrite: bool) -> None:
    """No store can rename a folder. So it goes up under a hidden name, and is copied there."""
    if not os.path.isdir(source):
        if not overwrite:
            require_free(uri)
        _stores.put(source, uri)
        return
    names, hidden = sorted(files_under(source), key=lambda name: name == _LAST), _hidden_name(uri)
    try:
        for name in names:
            _stores.put(os.path.join(source, name), f"{hidden}/{name}")
        remove(uri) if overwrite else require_free(uri)
        try:
            _stores.call("pipe_file", f"{uri}/{UNFINISHED}", b"")
            for name in names:
                _stores.copy(f"{hidden}/{name}", f"{uri}/{name}")
        except BaseException:
            remove(uri)
            raise
        remove(f"{uri}/{UNFINISHED}")
    finally:
        remove(hidden)


def is_whole(folder: str) -> bool:
    """Whether it exists, and is not what a killed upload left."""
    return exists(folder) and not exists(os.path.join(folder, UNFINISHED))


@contextlib.contextmanager
def failing_as(path: str, stand_in: str = "\0") -> Iterator[None]:
    """Gives the name `path` to an OSError that has none, such as a full disk, or the stand-in's."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename).startswith(stand_in)):
            error.filename = path
        raise


def raise_if_unread(error: Exception) -> None:
    """So that a store or a disk that fails is not taken for damaged content."""
    if isinstance(error, OSError) and error.filename:
        raise error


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
