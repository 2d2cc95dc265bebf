"""Tells a file's format from its content."""

import contextlib
import os
import re
from collections.abc import Sequence

from rankview import _files
from rankview.records import ELWC, EXAMPLE, STREAM_FAULTS, content, file_kind, is_record_file

CONFIG_FILE = "features.yaml"
LISTS, EXAMPLES, PARQUET, JSON_LINES, LIBSVM, DELIMITED = range(6)
_LIBSVM_LINE = re.compile(rb"[^\s,;]+\s+(qid:[^\s,;]+|\d+:[^\s,;]+)(\s|#|$)")
_TEXT_SUFFIX = re.compile(r"\.(csv|tsv|txt|jsonl?|ndjson|xlsx?)(\.gz)?$", re.I)


def format_of(path: str) -> int:
    """Damaged records count as LISTS, so that the record reader can say what is wrong."""
    if is_record_file(path):
        return EXAMPLES if file_kind(path) == EXAMPLE else LISTS
    head = b""
    with contextlib.suppress(*STREAM_FAULTS):
        head = next(filter(None, content(path)), b"")[: 2**16]
    if head.startswith(b"PAR1"):
        return PARQUET
    is_binary = not head or b"\0" in head
    if "tfrecord" in os.path.basename(path).lower() or (
        is_binary and not _TEXT_SUFFIX.search(path)
    ):
        return LISTS
    lines = (line.strip() for line in head.removeprefix(b"\xef\xbb\xbf").splitlines())
    first = next((line for line in lines if line and not line.startswith(b"#")), b"")
    if first.startswith(b"{") or re.search(r"json(l)?(\.gz)?$", path, re.I):
        return JSON_LINES
    return LIBSVM if _LIBSVM_LINE.match(first) else DELIMITED


def are_tables(files: Sequence[str], *, with_examples: bool = True) -> bool:
    """Whether the files need converting. One file of lists among them makes them all records."""
    records = (LISTS,) if with_examples else (LISTS, EXAMPLES)
    return bool(files) and not any(format_of(path) in records for path in files)


def are_elwc(files: Sequence[str]) -> bool:
    return all(format_of(path) == LISTS and file_kind(path) == ELWC for path in files)


def group_files(path: str) -> list[str]:
    """Where LightGBM's side file with the group sizes of a LibSVM file may be."""
    plain = path.removesuffix(".gz")
    return [f"{stem}.query" for stem in (path, plain, os.path.splitext(plain)[0])]


def config_beside(paths: _files.Paths) -> str | None:
    """The `features.yaml` of the conversion that wrote these shards, if one did."""
    first = next(
        (file for path in _files.as_list(paths) for file in _files.matches(path, recursive=True)),
        "",
    )
    if not os.path.basename(first).startswith("lists-"):
        return None
    folder = os.path.dirname(first)
    places = (os.path.join(place, CONFIG_FILE) for place in (folder, os.path.dirname(folder)))
    return next(filter(_files.exists, places), None)
