"""Writes scores as CSV or as a TREC run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import numpy as np

from rankview import storage, tables
from rankview.evaluation import ScoredList

COLUMNS = ("query_id", "doc_id", "score")


def spreadsheet_safe(text: str) -> str:
    """Puts ' before what a spreadsheet would run, and before ' itself so that it can be undone."""
    looks_like_formula = re.match(r"\s*[=+\-@]|[\t\r\n']", text)
    is_negative_integer = re.fullmatch(r"-\d+", text)
    return f"'{text}" if looks_like_formula and not is_negative_integer else text


def _csv_lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def csv_text(scored: ScoredList) -> str:
    columns = [
        [spreadsheet_safe(scored.query)] * len(scored.documents),
        [spreadsheet_safe(document) for document in scored.documents],
        [str(score) for score in scored.scores],
    ]
    if scored.reasons is not None:
        columns += [[str(value) for value in reason] for reason in scored.reasons.T]
    return _csv_lines(zip(*columns))


def trec_text(scored: ScoredList) -> str:
    query = _trec_field(scored.query)
    lines = []
    for rank, row in enumerate(np.argsort(-scored.scores, kind="stable"), 1):
        document = _trec_field(scored.documents[row])
        lines.append(f"{query} Q0 {document} {rank} {scored.scores[row]!s} rankview\n")
    return "".join(lines)


def _trec_field(text: str) -> str:
    return tables.as_trec_id(text) or "-"  # A field cannot be empty.


def write_scores(
    lists: Iterable[ScoredList],
    path: str,
    *,
    trec: bool,
    overwrite: bool,
    reasons: Sequence[str] = (),
) -> tuple[int, int]:
    """Writes the file whole or not at all, and returns how many lists and documents it holds."""
    as_text = trec_text if trec else csv_text
    list_count = 0
    document_count = 0
    with (
        storage.staged(path, overwrite=overwrite) as temporary,
        storage.open_write(temporary) as file,
    ):
        if not trec:
            header = [spreadsheet_safe(name) for name in (*COLUMNS, *reasons)]
            file.write(_csv_lines([header]).encode())
        for scored in lists:
            file.write(as_text(scored).encode())
            list_count += 1
            document_count += len(scored.documents)
    return list_count, document_count
