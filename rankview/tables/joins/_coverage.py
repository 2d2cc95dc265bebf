"""Says which ids only one of two joined tables has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rankview.console import log
from rankview.errors import DataError, first_few, plural

EXAMPLES = 3


class Coverage(NamedTuple):
    """How many of the main table's ids a side table has. `things` is what they are the ids of."""

    things: str
    path: str
    wanted: int
    lacking: int
    examples: list[str]  # Of those that are lacking.
    unused_rows: int


OnCoverage = Callable[[Coverage], object]


def note_coverage(coverage: Coverage, main_name: str, is_scoring: bool) -> None:
    """Notes the ids that only one of the two tables has. Raises if they share none."""
    things, path, wanted, lacking, _, unused = coverage
    examples = first_few(coverage.examples[:EXAMPLES])
    # A few requests may well all be from new users.
    may_share_none = things == "keys" and is_scoring
    if lacking == wanted and not may_share_none:
        raise DataError(
            f"{path}: it has none of the ids in {main_name}, such as {examples}. "
            "Check that both files spell them alike."
        )
    if lacking:
        log.warning(
            "%s: it lacks %s of the %s %s in %s, such as %s. Their columns are missing.",
            path,
            f"{lacking:,}",
            f"{wanted:,}",
            things,
            main_name,
            examples,
        )
    if unused:
        verb = "is" if unused == 1 else "are"
        log.info("%s: %s %s not in %s.", path, plural(unused, "row"), verb, main_name)


def note_coverage_of_files(
    by_file: Sequence[Sequence[Coverage]], main_name: str, is_scoring: bool
) -> None:
    """Works like `note_coverage`, for the files of a main table that were joined one by one."""
    by_table: dict[tuple[str, str], list[Coverage]] = {}
    for coverages in by_file:
        for coverage in coverages:
            by_table.setdefault((coverage.things, coverage.path), []).append(coverage)
    for parts in by_table.values():
        if len(parts) == 1:
            note_coverage(parts[0], main_name, is_scoring)
            continue
        total = parts[0]._replace(
            wanted=sum(part.wanted for part in parts),
            lacking=sum(part.lacking for part in parts),
            examples=list(dict.fromkeys(example for part in parts for example in part.examples)),
            unused_rows=0,
        )
        note_coverage(total, f"{main_name}, counted file by file", is_scoring)
