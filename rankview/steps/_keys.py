"""What an engine keys a step's output by, so that it is reused only while it holds."""

import hashlib
from collections.abc import Mapping

from rankview import storage
from rankview._version import __version__
from rankview.column_options import ColumnOptions
from rankview.storage import find_files
from rankview.tables import side_files


def digest(*facts: object) -> str:
    """Returns a short hash of the facts, as `repr` shows them, and of Rankview's version."""
    return hashlib.sha256(repr((facts, __version__)).encode()).hexdigest()[:16]


def fingerprint(groups: Mapping[str, list[str]]) -> str:
    """Returns a hash that changes whenever one of the files does, or one of their side files."""
    files = all_files(groups)
    sides = [side for path in files for side in side_files(path).values()]
    versions = [(storage.absolute(path), storage.version(path)) for path in files + sides]
    return digest(groups, versions)


def all_files(groups: Mapping[str, list[str]]) -> list[str]:
    """Returns the files of all groups or splits as one list."""
    return [path for files in groups.values() for path in files]


def side_table_files(columns: ColumnOptions) -> dict[str, list[str]]:
    """Returns the files of the queries, documents and judgments that the options name."""
    return {kind: find_files(path) for kind, path in columns.side_tables.items()}
