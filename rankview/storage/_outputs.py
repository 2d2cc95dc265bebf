"""Writing outputs so that they appear whole or not at all.

A remote output is written on the local disk, and then uploaded.
"""

import contextlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import IO

from rankview.errors import DataError
from rankview.storage import _scratch, _stores
from rankview.storage._files import (
    exists,
    files_under,
    is_at_hand,
    is_folder,
    names_in,
    open_read,
    read_bytes,
)
from rankview.storage._paths import Path, failing_as, is_remote
from rankview.threads import ordered_map

UNFINISHED = "_UNFINISHED"  # Stands in a remote folder until all of its files have arrived.

# TF Serving can load a version from the moment that it has this file.
_UPLOADED_LAST = "saved_model.pb"
_PARTIAL_SUFFIX = ".partial"
_COPY_BUFFER_BYTES = 2**22
_REQUESTS_AT_ONCE = 32


def open_write(path: str) -> IO[bytes]:
    """Opens a path that is at hand, such as one from `staged`, and makes its folder if need be."""
    if _scratch.is_in_memory(path):
        return _stores.call("open", path, "wb")
    _make_parent_folder(path)
    return open(path, "wb")


def make_folder(path: str) -> None:
    """Makes a local folder. In memory or in a store, a folder comes with its first file."""
    if not is_remote(path):
        os.makedirs(path, exist_ok=True)


def move(source: str, target: str) -> None:
    """Gives a file or folder that is at hand another name there."""
    if _scratch.is_in_memory(source):
        _stores.call("mv", source, _scratch.file_system(target)[1], recursive=True)
        return
    _make_parent_folder(target)
    shutil.move(source, target)


def replace_folder(source: str, target: str) -> None:
    """Puts a folder in the place of another. It is at hand, or in the same store as that."""
    if is_at_hand(source):
        with staged(target, overwrite=True) as temporary:
            move(source, temporary)
        return
    remove(target)
    _copy_into_place(source, target, files_under(source))
    remove(source)


def write_bytes(path: str, content: bytes, *, overwrite: bool = True) -> None:
    with staged(path, overwrite=overwrite) as temporary, open_write(temporary) as file:
        file.write(content)


def write_text(path: str, text: str, *, overwrite: bool = True) -> None:
    write_bytes(path, text.encode(), overwrite=overwrite)


def write_files(files: Mapping[str, bytes], folder: str) -> None:
    """Writes each content under its path within the folder."""
    for name, content in files.items():
        write_bytes(os.path.join(folder, name), content)


def remove(path: str) -> None:
    """Removes a file, or a folder with all that it holds. The path need not exist.

    A folder first stops counting as whole, so that a kill cannot leave a part that passes for it.
    """
    if not is_remote(path):
        _remove_local(path.rstrip("/"))
    elif is_folder(path):
        _stores.call("pipe_file", f"{path.rstrip('/')}/{UNFINISHED}", b"")
        _stores.remove_folder(path, last=UNFINISHED)
    elif exists(path):
        _stores.call("rm_file", path)


def _remove_local(path: str) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.remove(path)
        return
    if not path.endswith(_PARTIAL_SUFFIX):
        hidden = _hidden_name(path)
        os.rename(path, hidden)
        path = hidden
    shutil.rmtree(path)


def copy_folder(source: str, target: str) -> None:
    """Copies the files under any folder into a local one."""
    for name in files_under(source):
        with (
            open_read(os.path.join(source, name)) as reader,
            open_write(os.path.join(target, name)) as writer,
        ):
            shutil.copyfileobj(reader, writer, _COPY_BUFFER_BYTES)


@contextlib.contextmanager
def local_copy(folder: str) -> Iterator[str]:
    """Yields a local folder with this folder's files, for a library that reads no others."""
    if not is_remote(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as copy:
        copy_folder(folder, copy)
        yield copy


def require_free(path: str) -> None:
    """Refuses a path that holds something. An empty folder is free."""
    if not exists(path):
        return
    if is_folder(path) and not names_in(path):
        return
    raise DataError(f"{path} already exists. Choose another name, or ask to overwrite it.")


@contextlib.contextmanager
def staged(path: Path, *, overwrite: bool = False, is_shared: bool = False) -> Iterator[str]:
    """Yields a temporary local name for a file or folder, which becomes `path` only on success.

    Without `overwrite`, that fails if anything has taken the name in the meantime.
    With `is_shared`, other machines write into the folder, so one for a store is staged there.
    """
    path = os.fspath(path)
    if not overwrite:
        require_free(path)
    if _scratch.is_in_memory(path):  # It is gone after any failure.
        remove(path)
        yield path
        return
    stage = _staged_for_renaming
    if is_remote(path):
        stage = _staged_in_store if is_shared else _staged_for_upload
    with stage(path, overwrite) as temporary:
        yield temporary


@contextlib.contextmanager
def filling(folder: str) -> Iterator[str]:
    """Yields a local folder to write a step's output into.

    A local output is written in place, because the step's engine knows whether the step ended.
    """
    if is_at_hand(folder):
        make_folder(folder)
        yield folder
        return
    with staged(folder, overwrite=True) as local:
        os.makedirs(local, exist_ok=True)
        yield local


@contextlib.contextmanager
def appending(path: str) -> Iterator[str]:
    """Yields a local file to add to. What is added reaches a remote path even after a failure."""
    if not is_remote(path):
        _make_parent_folder(path)
        yield path
        return
    with tempfile.NamedTemporaryFile(buffering=0) as copy:
        if exists(path):
            copy.write(read_bytes(path))
        try:
            yield copy.name
        finally:
            _stores.put(copy.name, path)


def is_whole(folder: str) -> bool:
    """Returns whether a folder exists, and is not what a killed upload left."""
    return exists(folder) and not exists(os.path.join(folder, UNFINISHED))


def remove_leftovers(folder: str) -> None:
    """Removes what `staged` left in a folder when its process was killed."""
    if not exists(folder):
        return
    for name in names_in(folder):
        path = os.path.join(folder, name)
        is_temporary = name.startswith(".") and name.endswith(_PARTIAL_SUFFIX)
        if is_temporary or _is_unfinished_upload(path):
            remove(path)


def _is_unfinished_upload(path: str) -> bool:
    return is_remote(path) and is_folder(path) and not is_whole(path)


def _make_parent_folder(path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)


def _hidden_name(path: str) -> str:
    """Returns a new name beside a path, which readers pass over."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{uuid.uuid4().hex[:8]}{_PARTIAL_SUFFIX}")


@contextlib.contextmanager
def _staged_for_renaming(path: str, overwrite: bool, /) -> Iterator[str]:
    """Yields a hidden name beside a local path, and renames it on success."""
    target = os.path.realpath(path)
    temporary = _hidden_name(target)
    replaced = _hidden_name(target)
    try:
        with failing_as(path, temporary):
            yield temporary
            if not overwrite and os.path.isfile(temporary):
                # Renaming would replace another file. Creating it succeeds for one writer only.
                open(target, "x").close()
            elif overwrite and is_folder(temporary) and exists(target):
                os.replace(target, replaced)
            os.replace(temporary, target)
    except OSError:
        if not overwrite:
            require_free(path)  # Renaming fails onto a folder that holds something.
        raise
    finally:
        remove(temporary)
    remove(replaced)


@contextlib.contextmanager
def _staged_for_upload(uri: str, overwrite: bool, /) -> Iterator[str]:
    """Yields a name in a local scratch folder, and uploads what it holds on success."""
    uri = uri.rstrip("/")
    with tempfile.TemporaryDirectory() as scratch, failing_as(scratch):
        temporary = os.path.join(scratch, "output")
        yield temporary
        if os.path.isdir(temporary):
            _upload_folder(temporary, uri, overwrite)
        else:
            if not overwrite:
                require_free(uri)
            _stores.put(temporary, uri)


def _upload_folder(source: str, uri: str, overwrite: bool) -> None:
    names = files_under(source)
    with _staged_in_store(uri, overwrite) as hidden:
        _at_once(lambda name: _stores.put(os.path.join(source, name), f"{hidden}/{name}"), names)


@contextlib.contextmanager
def _staged_in_store(uri: str, overwrite: bool, /) -> Iterator[str]:
    """Yields a hidden folder's name, and then copies that within the store, which cannot rename."""
    uri = uri.rstrip("/")
    hidden = _hidden_name(uri)
    try:
        yield hidden
        if overwrite:
            remove(uri)
        else:
            require_free(uri)
        _copy_into_place(hidden, uri, files_under(hidden) if exists(hidden) else [])
    finally:
        remove(hidden)


def _copy_into_place(hidden: str, uri: str, names: list[str]) -> None:
    """Copies uploaded files to their folder, which is marked as unfinished meanwhile."""
    marker = f"{uri}/{UNFINISHED}"

    def copy(name: str) -> None:
        _stores.copy(f"{hidden}/{name}", f"{uri}/{name}")

    try:
        _stores.call("pipe_file", marker, b"")
        _at_once(copy, [name for name in names if name != _UPLOADED_LAST])
        if _UPLOADED_LAST in names:
            copy(_UPLOADED_LAST)
    except BaseException:
        remove(uri)
        raise
    remove(marker)


def _at_once(request: Callable[[str], None], names: list[str]) -> None:
    for _ in ordered_map(request, names, _REQUESTS_AT_ONCE):
        pass
