"""Tells the user what a conversion left out, changed or guessed."""

import itertools
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rankview._progress import log
from rankview.errors import DataError, first_few, plural
from rankview.features import DOCUMENT_NAMES, LABEL_NAMES, Feature, first_present, looks_like_id
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._source import Source

_SESSION = re.compile(r"session|impression|request|search|visit|page_?view", re.I)


def compare_headers(
    first: tuple[frozenset[str], str], other: tuple[frozenset[str], str], keys: Sequence[str | None]
) -> None:
    """Each is a set of columns and its file. A key under two names would become a feature."""
    only = {
        path: sorted(own - theirs) for (own, path), (theirs, _) in ((first, other), (other, first))
    }
    differences = "; ".join(
        f"only {path} has {first_few(map(repr, names))}" for path, names in only.items() if names
    )
    wanted = [*filter(None, keys), *LABEL_NAMES, *DOCUMENT_NAMES]
    if all(only.values()) and first_present(wanted, itertools.chain(*only.values())):
        raise DataError(
            f"{other[1]}: its columns differ from those of an earlier file: {differences}. "
            "Give each "
            "column one name in all files, or choose the columns with --features."
        )
    log.warning(
        "The files' columns differ: %s. Where a file lacks one, it is missing.", differences
    )


def note_unmatched(
    source: Source,
    seen: Mapping[str, None],
    origins: Mapping[str, tuple[str, Feature]],
    expected: set[Any],
    is_scoring: bool,
) -> None:
    """The columns that only the file has, and those that only the config has."""
    declared = dict(origins.values())
    unused = [name for name in seen if name not in declared and name not in expected]
    # A LibSVM feature that the model lacks is worth a word even when scoring.
    if unused := list(filter(str.isdigit, unused)) if is_scoring else unused:
        log.warning(
            "%s: left out, since the config lacks them: %s.", source.name, first_few(unused)
        )
    lacking = [name for name, f in declared.items() if name not in seen and f.role != "id"]
    zeros = set(filter(str.isdigit, lacking)) if source.is_sparse else set()
    if zeros:
        count = plural(len(zeros), "declared feature")
        log.warning(
            "%s: no row has %s, read as 0: %s.",
            source.name,
            count,
            first_few(sorted(zeros, key=int)),
        )
    if lacking := [name for name in lacking if name not in zeros]:
        count = plural(len(lacking), "declared column")
        log.warning("%s: it lacks %s, read as missing: %s.", source.name, count, first_few(lacking))


def note_values(typers: Mapping[str, ColumnTyper]) -> None:
    for name, typer in typers.items():
        if count := typer.spelled_missing + typer.undecided:
            log.info("%s such as N/A in %r read as missing.", plural(count, "cell"), name)
        if typer.has_quoted_integers:
            log.warning(
                "The numbers in %r are in quotes, so they are categories. If they are "
                "quantities, declare the feature as int64.",
                name,
            )
        if typer.time_unit:
            log.info("The times in %r are stored as %s.", name, typer.time_unit)
        if typer.has_cut_fractions:
            log.warning(
                "%r is declared int64, so fractions of a second are cut. "
                "Declare it float32 to keep them.",
                name,
            )
        if typer.merged and typer.is_rounded:
            log.warning(
                "%r is stored as float32, which has 7 digits, so different values such as %r and "
                "%r "
                "become equal. Subtract a base value, or write whole numbers (say, milliseconds).",
                name,
                *typer.merged,
            )
    if commas := [name for name, typer in typers.items() if typer.has_decimal_commas]:
        log.info(
            "A comma is read as the decimal point in: %s. "
            "If a column holds lists or codes, name it in --categorical.",
            first_few(commas),
        )


def note_sessions(query: str, varying: Iterable[str]) -> None:
    """`varying` are the columns that change within a query."""
    for name in varying:
        if _SESSION.fullmatch(name) or (_SESSION.search(name) and looks_like_id(name)):
            log.warning(
                "%r changes within a query, so several searches may have become one list. To make "
                "a list of each, pass --query %s.",
                name,
                shlex.quote(f"{query},{name}"),
            )


def note_negative_grades(path: str, count: int) -> None:
    if count:
        log.info("%s: %s counted as 0.", path, plural(count, "negative grade"))
