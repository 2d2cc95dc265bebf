"""Reads the headerless files of test collections: runs, judgments, and texts after their ids."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rankview.console import log, named
from rankview.errors import DataError, plural
from rankview.features import RUN_ORDER, RUN_RANK, RUN_SCORE
from rankview.records import OnRead
from rankview.tables import _values
from rankview.tables.formats._arrow_csv import without_cycle_search
from rankview.tables.formats._source import Rows, TextSource

Fields = tuple[str, ...]  # The column of each field of a line. Those without a name say nothing.
Expectation = Literal["run", "judgments", "either"]  # What the options say that a file is.
_RUN = ("qid", "", "doc_id", RUN_RANK, RUN_SCORE, "")
_SHORT_RUN = ("qid", "doc_id", RUN_RANK)
_SCORED_SHORT_RUN = (*_SHORT_RUN, RUN_SCORE)
_QRELS = ("qid", "", "doc_id", "label")
_SHORT_QRELS = ("qid", "doc_id", "label")

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+|(?i:inf|nan))(?:[eE][-+]?\d+)?"
_RANK = r"\d+(?:\.0*)?"  # pandas writes ranks as floats.
# A comma in the first field suggests a CSV file, unless the second is as TREC has it.
_QUERY_AND_ITERATION = r"(?:[^\s,;]+ \S+|\S+ [Qq]?0)"
_HASHTAG_ROW = r"#\S+\s+[Qq]?0\s"  # It is no comment, but has a query such as #1.
_MAX_USUAL_GRADE = 10
_SURE_RANK = 6  # Grades do not count up so far by chance.
_BEIR_HEADER = re.compile(r"query[-_]id\s+corpus[-_]id\s+score", re.I)
_SAMPLE_BYTES = 2**16
_HEADER_BYTES = 100
_MOST = 0.5
_NEARLY_ALL = 0.99


def trec_fields(source: TextSource, expected: Expectation | None) -> Fields | None:
    """Returns the fields of a run or of judgments if the first lines are such, and else None.

    Three columns could be any table, so they count only where the options lead us to expect them.
    """
    lines = _sample_lines(source)
    if not lines:
        return None
    if _BEIR_HEADER.fullmatch(lines[0]):
        return _SHORT_QRELS
    is_named_qrels = "qrel" in os.path.basename(source.name).lower()
    has_q0 = lines[0].upper().split()[1:2] == ["Q0"]
    if is_named_qrels:
        return _fields_of_likely_file(lines, "judgments")
    if expected or has_q0:
        return _fields_of_likely_file(lines, expected or "either")
    return _fields_of_unlikely_file(lines)


def first_lines(source: TextSource) -> list[str]:
    block = source.first_block()
    lines = block[:_SAMPLE_BYTES].decode(errors="replace").splitlines()
    if len(block) > _SAMPLE_BYTES:
        lines = lines[:-1]  # It may be cut off.
    return lines


def _sample_lines(source: TextSource) -> list[str]:
    """Returns the first lines that are neither blank nor comments."""
    lines = [line.strip() for line in first_lines(source)]
    return [line for line in lines if line and (line[0] != "#" or re.match(_HASHTAG_ROW, line))]


def _fields_of_likely_file(lines: list[str], expected: Expectation) -> Fields | None:
    """Goes by most of the lines. The reader names a line that does not fit."""
    if _lines_fit(lines, rf"{_QUERY_AND_ITERATION} \S+ {_RANK} {_NUMBER} \S.*", _MOST):
        return _RUN
    if _lines_fit(lines, rf"{_QUERY_AND_ITERATION} \S+ {_NUMBER}", _MOST):
        return _SCORED_SHORT_RUN if _has_ranks_third(lines, expected) else _QRELS
    if _lines_fit(lines, rf"[^\s,;]+ \S+ {_NUMBER}", _MOST):
        return _SHORT_RUN if _has_ranks_third(lines, expected) else _SHORT_QRELS
    return None


def _has_ranks_third(lines: list[str], expected: Expectation) -> bool:
    """Tells MS MARCO's runs from judgments: each query's documents differ, and count up from 1."""
    documents: dict[str, set[str]] = defaultdict(set)
    for query, document, third, *_ in (line.split() for line in lines if len(line.split()) > 2):
        documents[query].add(document)
        if third != str(len(documents[query])):
            return False
        if len(documents[query]) == _SURE_RANK:
            return True
    longest = max(map(len, documents.values()))
    return expected != "judgments" and longest > 1


def _fields_of_unlikely_file(lines: list[str]) -> Fields | None:
    """Goes by strict patterns, since a table of numbers without a header must not pass."""
    if _lines_fit(lines, rf"\S+ 0 \S+ {_RANK} {_NUMBER} (?!{_NUMBER}$)\S+", _NEARLY_ALL):
        return _RUN
    if _lines_fit(lines, r"\S+ 0 (?![-+]?\d*\.\d+\s)\S+ -?\d", _NEARLY_ALL):
        return _QRELS
    return None


def _lines_fit(lines: list[str], pattern: str, share: float) -> bool:
    """Tells whether the first line fits, and over this share of all. A space is any white space."""
    expression = re.compile(pattern.replace(" ", r"\s+"))
    fits = [bool(expression.fullmatch(line)) for line in lines]
    return fits[0] and sum(fits) / len(fits) > share


def as_trec_id(text: str) -> str:
    """Percent-encodes white space, at which the fields of a line end."""
    return re.sub(r"\s", lambda space: quote(space[0]), text)


def as_trec_ids(ids: pa.Array) -> pa.Array:
    """Does the same to an array of bytes."""
    if _values.are_visible_ascii(ids):
        return ids
    may_have_space = pc.match_substring_regex(ids, "[^!-~]")
    texts = [
        text.decode(errors="surrogateescape") for text in ids.filter(may_have_space).to_pylist()
    ]
    encoded = [as_trec_id(text).encode(errors="surrogateescape") for text in texts]
    return pc.replace_with_mask(ids, may_have_space, pa.array(encoded, ids.type))


def _filled_lines(source: TextSource, on_read: OnRead) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """Yields batches of the lines that are not blank, with their numbers."""
    for first_line, block in source.line_blocks(on_read):
        lines, positions = _filled_lines_of(block, first_line)
        if len(lines):
            yield lines, positions


def _filled_lines_of(block: bytes, first_line: int) -> tuple[pa.Array, np.ndarray]:
    lines = pa.array(block.splitlines(), pa.string())
    is_filled = _values.mask(pc.not_equal(pc.ascii_trim_whitespace(lines), ""))
    return lines.filter(pa.array(is_filled)), first_line + np.flatnonzero(is_filled)


class Trec(TextSource):
    """A run or a file of judgments, with white space between the fields of a line."""

    def __init__(self, name: str, encoding: str | None, fields: Fields) -> None:
        super().__init__(name, encoding)
        self._fields = fields
        self._width = 0  # That of the first line. A run may have more fields after its name.
        self.is_run = RUN_RANK in fields
        self.has_negative_grades = not self.is_run
        self.roles = {RUN_ORDER: "baseline"} if self.is_run else {}
        self.in_context = {RUN_RANK: False, RUN_SCORE: False}

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for columns, positions in self._columns(on_read):
            if self.is_run and ord(".") in _values.letters_of(columns[RUN_RANK]):
                columns[RUN_RANK] = pc.replace_substring_regex(columns[RUN_RANK], r"\.0*$", "")
            if RUN_SCORE in columns:
                columns[RUN_ORDER] = columns[RUN_SCORE]
            elif self.is_run:  # The negated rank stands in for a score.
                columns[RUN_ORDER] = pc.replace_substring_regex(columns[RUN_RANK], "^(.)", r"-\1")
            yield Rows(pa.table(columns), positions)

    def refuse_id_triples(self) -> None:
        """Raises if what would be the labels are ids, as in the triples of MS MARCO."""
        name = os.path.basename(self.name).lower()
        if self._fields != _SHORT_QRELS or "qrel" in name:
            return
        lines = _sample_lines(self)
        if _BEIR_HEADER.fullmatch(lines[0]):
            return
        last_fields = [line.split()[-1] for line in lines]
        id_count = sum(
            field.isdecimal() and float(field) > _MAX_USUAL_GRADE for field in last_fields
        )
        if "triple" in name or id_count > _NEARLY_ALL * len(lines):
            raise DataError(
                f"{self.name}: its third field looks like the id of a document, not like a label. "
                "Write each triple as two rows, with the labels 1 and 0. If those are labels, "
                f"pass {named('columns', ['qid', 'doc_id', 'label'])}."
            )

    def _columns(self, on_read: OnRead) -> Iterator[tuple[_values.Arrays, np.ndarray]]:
        """Yields batches of the lines that are not comments, with their numbers."""
        comment_count = 0
        is_first = True
        for first_line, block in self.line_blocks(on_read):
            with without_cycle_search():
                tidy = self._tidy_columns(block)
            if tidy:
                yield tidy, first_line + np.arange(len(tidy["qid"]))
                is_first = False
                continue
            lines, positions = _filled_lines_of(block, first_line)
            lines, is_kept = self._without_comments(pc.ascii_trim_whitespace(lines))
            positions = positions[is_kept]
            comment_count += int((~is_kept).sum())
            if len(lines):
                start = int(is_first and bool(_BEIR_HEADER.fullmatch(lines[0].as_py())))
                is_first = False
                if len(lines) > start:
                    yield self._split_fields(lines[start:], positions[start:]), positions[start:]
        if comment_count:
            log.info("%s: skipped %s.", self.name, plural(comment_count, "comment line"))

    def _tidy_columns(self, block: bytes) -> _values.Arrays | None:
        """Lets Arrow cut a block that has only rows, with one space or one tab between fields."""
        delimiter, other = ("\t", b" ") if b"\t" in block else (" ", b"\t")
        has_header = _BEIR_HEADER.match(block[:_HEADER_BYTES].decode(errors="replace"))
        if has_header or any(mark in block for mark in (other, b"#", b"\v", b"\f")):
            return None
        fields = self._fields + ("",) * (self._width - len(self._fields))
        names = [name or str(number) for number, name in enumerate(fields)]
        try:
            table = csv.read_csv(
                pa.py_buffer(block),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
                csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=list(filter(None, fields)),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if any(column.null_count for column in table.columns):
            return None
        self._width = len(names)
        table = table.combine_chunks()
        return {name: table[name].chunk(0) for name in table.column_names}

    def _without_comments(self, lines: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """Also returns which lines are kept."""
        is_kept = ~_values.mask(pc.starts_with(lines, "#"))
        if not is_kept.all():
            is_kept |= _values.mask(pc.match_substring_regex(lines, f"^{_HASHTAG_ROW}"))
            lines = lines.filter(pa.array(is_kept))
        if _values.mask(pc.match_substring(lines, "#")).any():
            with_comment_after = rf"^((?:\S+\s+){{{len(self._fields) - 1}}}\S+)\s+#.*$"
            lines = pc.replace_substring_regex(lines, with_comment_after, r"\1")
        return lines, is_kept

    def _split_fields(self, lines: pa.Array, positions: np.ndarray) -> _values.Arrays:
        cells = pc.ascii_split_whitespace(lines)
        counts = _values.lengths(cells)
        self._width = self._width or max(int(counts[0]), len(self._fields))
        uneven = np.flatnonzero(counts != self._width)
        if uneven.size:
            row = uneven[0]
            problem = (
                f"it has {plural(counts[row], 'field')}, and the first line {self._width}. "
                "Correct it; an id cannot hold a space."
            )
            raise self.error(positions[row], None, problem)
        all_cells = cells.flatten()
        starts = np.arange(len(lines)) * self._width
        return {
            name: all_cells.take(starts + index) for index, name in enumerate(self._fields) if name
        }


class IdAndText(TextSource):
    """A side table with an id, a tab and a text on each line.

    Quotes are text here, unless the ids have them too. So is any tab after the first.
    """

    def __init__(self, name: str, encoding: str | None, text_column: str) -> None:
        super().__init__(name, encoding)
        self._text_column = text_column
        self.roles = {text_column: "text"}

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for lines, positions in _filled_lines(self, on_read):
            cells = pc.split_pattern(lines, "\t", max_splits=1)
            without_tab = positions[_values.lengths(cells) != 2]
            if without_tab.size:
                problem = "there is no tab. Write an id, a tab and a text."
                raise self.error(without_tab[0], None, problem)
            starts = np.arange(len(lines)) * 2
            ids = cells.flatten().take(starts)
            texts = cells.flatten().take(starts + 1)
            if pc.all(pc.starts_with(ids, '"')).as_py():  # A program has put every cell in quotes.
                ids = _unquoted(ids)
                texts = _unquoted(texts)
            texts = pc.if_else(pc.equal(texts, ""), None, texts)
            yield Rows(pa.table({"id": ids, self._text_column: texts}), positions)


def _unquoted(cells: pa.Array) -> pa.Array:
    """Removes the outer quotes, and makes doubled quotes single."""
    return pc.replace_substring_regex(cells, '^"|"$|"(")', r"\1")
