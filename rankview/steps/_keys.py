"""What an engine keys a step's output by, so that it is reused only while it holds."""

import functools
import hashlib
import os
import pathlib
from collections.abc import Mapping

import rankview
from rankview import storage, tables
from rankview._threads import ordered_map
from rankview.column_options import ColumnOptions
from rankview.storage import find_files

_CODE_SUFFIXES = (".py", ".so", ".html")


def digest(*facts: object) -> str:
    """Returns a short hash of the facts, as `repr` shows them, and of Rankview's code."""
    return hashlib.sha256(repr((facts, code_digest())).encode()).hexdigest()[:16]


@functools.cache
def code_digest() -> str:
    """Returns a hash of the installed package. Two commits can have the same version number."""
    package = pathlib.Path(rankview.__file__).parent
    files = sorted(path for path in package.rglob("*") if path.suffix in _CODE_SUFFIXES)
    contents = [storage.content_key(str(path)) for path in files]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


def fingerprint(groups: Mapping[str, list[str]]) -> str:
    """Returns a hash that changes whenever one of the files does, or one of their side files."""
    files = all_files(groups)
    with storage.listings_kept(files):
        files += [side for path in files for side in tables.side_files(path).values()]
        contents = list(ordered_map(_content_key, files))
    return digest(groups, [storage.absolute(path) for path in files], contents)


def _content_key(path: str) -> str:
    if isinstance(path, storage.HeldTable):
        return tables.content_key(path)
    return storage.content_key(path)


def all_files(groups: Mapping[str, list[str]]) -> list[str]:
    """Returns the files of all groups or splits as one list."""
    return [path for files in groups.values() for path in files]


def files_of_options(columns: ColumnOptions) -> dict[str, list[str]]:
    """Returns the files of the side tables and of the text models' folders that options name."""
    files = {kind: find_files(path) for kind, path in columns.side_tables.items()}
    models = [columns.encoder, columns.cross_encoder]
    if columns.config:
        models += [feature.text_model for feature in columns.config.examples]
    for model in models:
        if model and os.path.isdir(model):
            files[model] = [os.path.join(model, name) for name in storage.files_under(model)]
    return files
