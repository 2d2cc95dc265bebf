"""What an engine keys a step's output by, so that it is reused only while it holds."""

import hashlib
import itertools
from collections.abc import Mapping

from rankview import storage
from rankview._version import __version__
from rankview.column_options import ColumnOptions
from rankview.storage import find_files
from rankview.tables import side_files


def digest(*facts: object) -> str:
    return hashlib.sha256(repr((facts, __version__)).encode()).hexdigest()[:16]


def fingerprint(groups: Mapping[str, list[str]]) -> str:
    """Changes whenever one of the files does, or a side file."""
    files = list(itertools.chain(*groups.values()))
    sides = [side for path in files for side in side_files(path).values()]
    return digest(
        groups, [(storage.absolute(path), storage.version(path)) for path in files + sides]
    )


def side_table_files(columns: ColumnOptions) -> dict[str, list[str]]:
    return {kind: find_files(path) for kind, path in columns.side_tables.items()}
