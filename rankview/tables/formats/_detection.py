"""Tells a file's format from its content, and finds the files that belong with it."""

import codecs
import contextlib
import os
import re
import zipfile
from collections import Counter
from collections.abc import Sequence

from rankview import storage
from rankview.records import (
    ELWC,
    EXAMPLE,
    STREAM_FAULTS,
    file_compression,
    file_kind,
    is_record_file,
    read_blocks,
)

LISTS, EXAMPLES, EMPTY, PARQUET, ARROW, WORKBOOK, JSON, LIBSVM, DELIMITED = range(9)
_SIGNATURES = {
    PARQUET: (b"PAR1",),
    ARROW: (b"ARROW1\0", b"FEA1\0", b"\xff\xff\xff\xff"),
    WORKBOOK: (b"\xd0\xcf\x11\xe0",),  # The old xls, so that the message can say so.
}
_LIBSVM_LINE = re.compile(r"[^\s,;]+\s+(qid:[^\s,;]+|\d+:[^\s,;]+)(\s|#|$)")
_PACKED = r"(\.(gz|zst|zstd|bz2|xz|zip))?$"
_TEXT_SUFFIX = re.compile(rf"\.(csv|tsv|txt|jsonl?|ndjson|xlsx?){_PACKED}", re.I)


def format_of(path: str, encoding: str | None = None) -> int:
    """Damaged records count as LISTS, so that the record reader can say what is wrong."""
    if file_compression(path) == "zip" and _is_workbook(path):
        return WORKBOOK
    if is_record_file(path):
        return EXAMPLES if file_kind(path) == EXAMPLE else LISTS
    head = None
    with contextlib.suppress(*STREAM_FAULTS):
        head = next(filter(None, read_blocks(path)), b"")[: 2**16]
    if head == b"" and not _TEXT_SUFFIX.search(path):
        return EMPTY
    if "tfrecord" in os.path.basename(path).lower() and not _TEXT_SUFFIX.search(path):
        return LISTS
    head = head or b""
    for kind, signatures in _SIGNATURES.items():
        if head.startswith(signatures):
            return kind
    is_wide_text = encoding or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if (not head or b"\0" in head) and not is_wide_text and not _TEXT_SUFFIX.search(path):
        return LISTS
    text = head.decode(encoding or "utf-8", "replace").removeprefix("\ufeff")
    if re.match(r"\s*(\{|\[\s*[{\]])", text) or re.search(f"jsonl?{_PACKED}", path, re.I):
        return JSON
    lines = (line.strip() for line in text.splitlines())
    # A LibSVM row in which every feature is 0 is a label alone.
    first = next((line for line in lines if not re.fullmatch(r"[-+\d.]*\s*(#.*)?", line)), "")
    return LIBSVM if _LIBSVM_LINE.match(first) else DELIMITED


def _is_workbook(path: str) -> bool:
    with contextlib.suppress(zipfile.BadZipFile), storage.open_read(path) as file:
        return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
    return False


def are_tables(files: Sequence[str], *, with_examples: bool = True) -> bool:
    """Whether the files need converting. One file of lists among them makes them all records."""
    records, has_table = (LISTS,) if with_examples else (LISTS, EXAMPLES), False
    for kind in map(format_of, files):
        if kind in records:
            return False
        has_table |= kind != EMPTY
    return has_table


def are_elwc(files: Sequence[str]) -> bool:
    return all(format_of(path) in (LISTS, EMPTY) and file_kind(path) == ELWC for path in files)


def side_files(path: str) -> dict[str, str]:
    """The side files of LightGBM, XGBoost and CatBoost that stand beside a file, by suffix."""
    plain = re.sub(_PACKED, "", path)
    found = {}
    for suffix in ("query", "group", "weight", "position", "cd"):
        names = [f"{stem}.{suffix}" for stem in (path, plain, os.path.splitext(plain)[0])]
        # CatBoost's sets have one description for all their splits.
        names += [os.path.join(os.path.dirname(path), "train.cd")] if suffix == "cd" else []
        if name := next(filter(storage.exists, dict.fromkeys(names)), None):
            found[suffix] = name
    return found


def query_prefixes(files: Sequence[str]) -> list[str]:
    """For each file, what keeps its numbered lists apart from those of the others."""
    uses = Counter(names := list(map(os.path.basename, files)))
    return [path if uses[name] > 1 else name for path, name in zip(files, names)]
