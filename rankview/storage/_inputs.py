"""The data files that a user's paths stand for. Every command finds them in this one way."""

import itertools
import os
import re
from collections.abc import Sequence

from rankview._progress import log
from rankview.errors import DataError, UsageError
from rankview.storage import _files

CONFIG_FILE = "features.yaml"
ORIGINS_FILE = ".origins.json"
SHARD_PREFIX = "lists-"

# Never data, even if named, since a shell turns data/* into names.
_NOT_DATA = re.compile(
    r"\.(query|group|weight|position|cd)$|^(_SUCCESS|features\.yaml)$"
    r"|^(readme|licen[cs]e|notice|copying)(\.(txt|md|rst))?$",
    re.I,
)
# Data only if named.
_UNLIKELY = re.compile(
    r"^[._]|^~\$|\.(ya?ml|md|log|html|py|ipynb|crc|init|base_margin|pairs)$", re.I
)


def matching_files(pattern: str, skipped: list[str] | None = None) -> list[str]:
    """For a file, a glob, or a folder with its subfolders, in name order. Adds to `skipped`."""
    skipped = [] if skipped is None else skipped
    if _files.is_stream(pattern):
        raise UsageError(f"{pattern} can be read only once. Save it to a file, and name that.")
    if not _files.exists(pattern):
        found = _files.globbed(pattern)
        if "**" in pattern:  # Then it has found the content of each folder too.
            found = [
                path for path in found if not (_files.is_folder(path) and pattern.endswith("*"))
            ]
        return _among(found, skipped)
    if _files.is_folder(pattern):
        return _among([os.path.join(pattern, name) for name in _files.names_in(pattern)], skipped)
    if _NOT_DATA.search(os.path.basename(pattern)):
        skipped.append(pattern)
        return []
    return [pattern]


def _among(paths: list[str], skipped: list[str]) -> list[str]:
    for path in paths:
        if os.path.basename(path) == _files.UNFINISHED:
            raise DataError(
                f"{os.path.dirname(path)}: its upload has not finished. Wait, or write it again."
            )
    folders = set(filter(_files.is_folder, paths))
    usual = {path for path in paths if not is_companion(path)}
    has_own_data = bool(usual - folders)
    files = []
    for path in paths:
        if path not in usual or (path in folders and _is_output(path, has_own_data)):
            skipped.append(path)
        else:
            files += matching_files(path, skipped) if path in folders else [path]
    return files


def is_companion(path: str) -> bool:
    name = os.path.basename(path.rstrip("/"))
    return bool(_NOT_DATA.search(name) or _UNLIKELY.search(name))


def _is_output(folder: str, is_beside_data: bool) -> bool:
    """A run's folder, or a conversion of the files that it stands among."""
    if _files.exists(os.path.join(folder, "pipeline", "lock")):
        return True
    return is_beside_data and _files.exists(os.path.join(folder, CONFIG_FILE))


def why_no_match(pattern: str) -> tuple[str, str]:
    """The cause and the remedy."""
    if _files.is_folder(pattern):
        return "the folder holds no data files", "Name the files themselves."
    if _files.exists(pattern):
        return "this file describes data and is not data", "Name the data file beside it."
    return "no file matches", "Check the path."


def find_files(paths: _files.Paths, *, unmatched: list[str] | None = None) -> list[str]:
    """Every file once. A path that gives none is an error, or is added to `unmatched`."""
    patterns, skipped = _files.as_list(paths), list[str]()
    if not patterns:
        raise UsageError("No input was given. Name at least one file.")
    found = {pattern: matching_files(pattern, skipped) for pattern in patterns}
    files = list(dict.fromkeys(itertools.chain(*found.values())))
    note_skipped(skipped)
    for pattern in patterns:
        if not found[pattern] and not (files and pattern in skipped):
            if unmatched is None:
                raise DataError("{}: {}. {}".format(pattern, *why_no_match(pattern)))
            unmatched.append(pattern)
    return files


def note_skipped(paths: list[str]) -> None:
    names = {path: os.path.basename(path) for path in paths}
    told = [path for path, name in names.items() if name not in (CONFIG_FILE, ORIGINS_FILE)]
    told.sort(key=lambda path: names[path].startswith((".", "_")))
    if told:
        more = f" and {len(told) - 8:,} more" * (len(told) > 8)
        log.warning("Not read as data: %s%s.", ", ".join(told[:8]), more)


def config_beside(files: Sequence[str]) -> str | None:
    """The config of the conversion that wrote these shards, if one did."""
    if not files or not os.path.basename(files[0]).startswith(SHARD_PREFIX):
        return None
    folder = os.path.dirname(files[0])
    places = (os.path.join(place, CONFIG_FILE) for place in (folder, os.path.dirname(folder)))
    return next(filter(_files.exists, places), None)
