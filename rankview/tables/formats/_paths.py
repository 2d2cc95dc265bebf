"""What a table's path tells: the files beside it, the columns in its folders, its query prefix."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

from rankview import storage
from rankview.tables.formats._detection import COMPRESSION_SUFFIX

GROUP_SIZE_SUFFIXES = frozenset({"query", "group"})  # These files give the rows of each query.
CATBOOST_SUFFIX = "cd"  # This file describes the columns.
HEADERLESS_SUFFIXES = GROUP_SIZE_SUFFIXES | {CATBOOST_SUFFIX}  # Their table needs no header.
_PARTITION_FOLDER = re.compile(r"[^=]+=[^=]*")
_MISSING_PARTITION_VALUES = ("", "__HIVE_DEFAULT_PARTITION__")


def side_files(path: str) -> dict[str, str]:
    """Finds the side files of LightGBM, XGBoost and CatBoost beside a file, by their suffix."""
    uncompressed = re.sub(COMPRESSION_SUFFIX, "", path)
    without_extension, _ = os.path.splitext(uncompressed)
    stems = (path, uncompressed, without_extension)
    paths = {}
    for suffix in ("query", "group", "weight", "position", CATBOOST_SUFFIX):
        candidates = [f"{stem}.{suffix}" for stem in stems]
        if suffix == CATBOOST_SUFFIX:  # CatBoost's sets have one description for all their splits.
            candidates.append(os.path.join(os.path.dirname(path), "train.cd"))
        for candidate in dict.fromkeys(candidates):
            if storage.exists(candidate):
                paths[suffix] = candidate
                break
    return paths


def partition_values(path: str) -> dict[str, str | None]:
    """Returns the columns that Hive and Spark write as folders, as in `country=de/part-0.csv`."""
    partitions: list[str] = []
    for folder in reversed(os.path.dirname(storage.absolute(path)).split("/")):
        if not _PARTITION_FOLDER.fullmatch(folder):
            break
        partitions.insert(0, folder)
    values = {}
    for folder in partitions:
        column, value = folder.split("=")
        values[unquote(column)] = None if value in _MISSING_PARTITION_VALUES else unquote(value)
    return values


def query_prefixes(files: Sequence[str]) -> list[str]:
    """Returns, for each file, what keeps its numbered lists apart from those of the others."""
    names = [os.path.basename(path) for path in files]
    uses = Counter(names)
    return [path if uses[name] > 1 else name for path, name in zip(files, names)]
