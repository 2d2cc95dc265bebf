"""The headerless files of test collections: runs, judgments, and an id and a text on each line."""

import os
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.errors import plural
from rankview.features import RUN_ORDER, RUN_RANK, RUN_SCORE
from rankview.records import OnRead
from rankview.tables import _values
from rankview.tables.formats._source import Rows, TextSource

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+|(?i:inf))(?:[eE][-+]?\d+)?"
_BEIR_HEADER = re.compile(r"query[-_]id\s+corpus[-_]id\s+score", re.I)
# The fields of a line. Those without a name say nothing.
RUN, SHORT_RUN = ("qid", "", "doc_id", RUN_RANK, RUN_SCORE, ""), ("qid", "doc_id", RUN_RANK)
QRELS, SHORT_QRELS = ("qid", "", "doc_id", "label"), ("qid", "doc_id", "label")


def trec_fields(source: TextSource, is_expected: bool) -> tuple[str, ...] | None:
    """The fields of a run or of judgments, if the first lines are such.

    Three columns could be any table, so they count only where the options lead us to expect them.
    """
    _, block = next(source.line_blocks(), (0, b""))
    lines = [line.strip() for line in block[: 2**16].decode(errors="replace").splitlines()]
    lines = list(filter(None, lines[: -1 if len(block) > 2**16 else None]))

    if not lines:
        return None
    if _BEIR_HEADER.fullmatch(lines[0]):
        return SHORT_QRELS
    is_likely = (
        is_expected
        or "qrel" in os.path.basename(source.name).lower()
        or lines[0].upper().split()[1:2] == ["Q0"]
    )

    def fit(pattern: str) -> bool:
        """The first line does, and most do. The reader names a line that does not."""
        fits = [bool(re.fullmatch(pattern.replace(" ", r"\s+"), line)) for line in lines]
        return fits[0] and sum(fits) / len(fits) > (0.5 if is_likely else 0.99)

    if not is_likely:  # A table of numbers without a header must not pass for one of these.
        if fit(rf"\S+ 0 \S+ \d+ {_NUMBER} (?!{_NUMBER}$)\S+"):
            return RUN
        return QRELS if fit(r"\S+ 0 (?![-+]?\d*\.\d+\s)\S+ -?\d") else None
    if fit(rf"[^\s,;]+ \S+ \S+ \d+ {_NUMBER} \S+"):
        return RUN
    if fit(rf"[^\s,;]+ \S+ \S+ {_NUMBER}"):
        return QRELS
    if fit(rf"[^\s,;]+ \S+ {_NUMBER}"):  # MS MARCO's runs have a rank where judgments have a label.
        return (
            SHORT_RUN if [line.split()[-1] for line in lines[:6]] == list("123456") else SHORT_QRELS
        )
    return None


class _Lines(TextSource):
    def _lines(self, on_read: OnRead) -> Iterator[tuple[pa.Array, np.ndarray]]:
        """Those that are not blank, with their numbers."""
        for first, block in self.line_blocks(on_read):
            lines = pa.array(block.splitlines(), pa.string())
            is_filled = _values.mask(pc.not_equal(pc.ascii_trim_whitespace(lines), ""))
            if is_filled.any():
                yield lines.filter(pa.array(is_filled)), first + np.flatnonzero(is_filled)


class Trec(_Lines):
    def __init__(self, name: str, encoding: str | None, fields: tuple[str, ...]) -> None:
        super().__init__(name, encoding)
        self._fields, self.is_run = fields, RUN_RANK in fields
        self.has_negative_grades = not self.is_run
        self.roles = {RUN_ORDER: "baseline"} if self.is_run else {}
        self.in_context = {RUN_RANK: False, RUN_SCORE: False}

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for number, (lines, positions) in enumerate(self._lines(on_read)):
            lines = pc.ascii_trim_whitespace(lines)
            if not number and _BEIR_HEADER.fullmatch(lines[0].as_py()):
                lines, positions = lines[1:], positions[1:]
            cells, width = pc.ascii_split_whitespace(lines), len(self._fields)
            counts = _values.lengths(cells)
            for at in np.flatnonzero(counts != width)[:1]:
                problem = f"it has {plural(counts[at], 'field')}, and the first line {width}."
                raise self.error(
                    positions[at], None, f"{problem} Correct it; an id cannot hold a space."
                )
            flat, starts = cells.flatten(), np.arange(len(lines)) * width
            columns = {name: flat.take(starts + at) for at, name in enumerate(self._fields) if name}
            if self.is_run:
                negated = pc.replace_substring_regex(columns[RUN_RANK], "^(.)", r"-\1")
                columns[RUN_ORDER] = columns.get(RUN_SCORE, negated)
            yield Rows(pa.table(columns), positions)


class IdAndText(_Lines):
    """Quotes are text here, unless the ids have them too. So is any tab after the first."""

    def __init__(self, name: str, encoding: str | None, column: str) -> None:
        super().__init__(name, encoding)
        self._column, self.roles = column, {column: "text"}

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for lines, positions in self._lines(on_read):
            cells = pc.split_pattern(lines, "\t", max_splits=1)
            for at in np.flatnonzero(_values.lengths(cells) != 2)[:1]:
                raise self.error(
                    positions[at], None, "there is no tab. Write an id, a tab and a text."
                )
            ids, texts = (cells.flatten().take(np.arange(len(lines)) * 2 + at) for at in (0, 1))
            if pc.all(pc.starts_with(ids, '"')).as_py():  # A program has put every cell in quotes.
                ids, texts = (
                    pc.replace_substring_regex(cells, '^"|"$|"(")', r"\1") for cells in (ids, texts)
                )
            yield Rows(
                pa.table({"id": ids, self._column: pc.if_else(pc.equal(texts, ""), None, texts)}),
                positions,
            )
