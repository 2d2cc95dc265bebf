"""Answers many questions about remote files from one listing, where each would be a request."""

import contextlib
import contextvars
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from rankview.storage import _stores
from rankview.storage._paths import is_remote
from rankview.storage._stores import Listed

Entries = dict[str, Listed | None]  # By name, with None for a subfolder.

# With fewer files in a folder, asking about each may be quicker than listing all their neighbours.
_LEAST_FILES = 3
_MAX_SINGLE_FOLDERS = 8

_known: contextvars.ContextVar[dict[str, Entries] | None] = contextvars.ContextVar(
    "listings", default=None
)


@contextlib.contextmanager
def listings_kept(files: Iterable[str] = ()) -> Iterator[None]:
    """Keeps what is listed in this block, which must write nothing. It lists around these files."""
    outer = _known.get()
    token = _known.set({} if outer is None else outer)
    try:
        _list_around([path for path in files if is_remote(path)])
        yield
    finally:
        _known.reset(token)


def _list_around(files: list[str]) -> None:
    known = _known.get()
    unlisted = [path for path in files if known is not None and _folder_of(path) not in known]
    if known is None or len(unlisted) < _LEAST_FILES:
        return
    folders = Counter(map(_folder_of, unlisted))
    common = _folder_of(os.path.commonprefix([f"{folder}/" for folder in folders]) + "_")  # noqa: RUF071
    is_in_one_bucket = bool(common.partition("://")[2])
    with contextlib.suppress(OSError):  # A user may be allowed to read, and not to list.
        if len(folders) > _MAX_SINGLE_FOLDERS and is_in_one_bucket:
            list_tree(common)
            return
        for folder, count in folders.items():
            if count >= _LEAST_FILES:
                known[folder] = _stores.entries_in(folder)


def list_tree(folder: str) -> None:
    """Lists a remote folder with its subfolders, if listings are being kept and it is not known."""
    known = _known.get()
    folder = folder.rstrip("/")
    if known is None or not is_remote(folder) or folder in known:
        return
    tree: dict[str, Entries] = {folder: {}}
    for path, listed in _stores.files_under(folder).items():
        *subfolders, name = path.split("/")
        parent = folder
        for subfolder in subfolders:
            tree[parent][subfolder] = None
            parent = f"{parent}/{subfolder}"
            tree.setdefault(parent, {})
        if name:
            tree[parent].setdefault(name, listed)  # A folder wins over its marker.
    known |= tree


def entries_in(folder: str) -> Entries | None:
    """Returns a folder's entries, or None if it has not been listed."""
    return (_known.get() or {}).get(folder.rstrip("/"))


def entry_type(uri: str) -> str | None:
    siblings = entries_in(_folder_of(uri))
    if siblings is None:
        return "directory" if entries_in(uri) else _stores.entry_type(uri)
    name = _name_of(uri)
    if name not in siblings:
        return None
    return "directory" if siblings[name] is None else "file"


def listed_file(uri: str) -> Listed | None:
    return (entries_in(_folder_of(uri)) or {}).get(_name_of(uri))


def _folder_of(uri: str) -> str:
    return uri.rstrip("/").rpartition("/")[0]


def _name_of(uri: str) -> str:
    return uri.rstrip("/").rpartition("/")[2]
