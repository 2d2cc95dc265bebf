"""Scores as CSV or as a TREC run."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

import numpy as np

from rankview import storage
from rankview.evaluation import ScoredList

COLUMNS = ("query_id", "doc_id", "score")


def spreadsheet_safe(text: str) -> str:
    """Puts ' before what a spreadsheet would run, and before ' itself so that it can be undone."""
    is_formula = re.match(r"\s*[=+\-@]|[\t\r\n']", text) and not re.fullmatch(r"-\d+", text)
    return f"'{text}" if is_formula else text


def csv_text(lists: Iterable[ScoredList], header: Sequence[str] = ()) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([map(spreadsheet_safe, header)] if header else [])
    for one in lists:
        query = itertools.repeat(spreadsheet_safe(one.query))
        numbers = [one.scores, *([] if one.reasons is None else one.reasons.T)]
        texts = (map(str, column) for column in numbers)
        writer.writerows(zip(query, map(spreadsheet_safe, one.documents), *texts))
    return text.getvalue()


def trec_text(one: ScoredList) -> str:
    """TREC's fields end at white space, so any inside an id is percent-encoded."""

    def field(text: str) -> str:
        return re.sub(r"\s", lambda space: quote(space[0]), text) or "-"

    ranked = enumerate(np.argsort(-one.scores, kind="stable"), 1)
    return "".join(
        f"{field(one.query)} Q0 {field(one.documents[at])} {rank} {one.scores[at]!s} rankview\n"
        for rank, at in ranked
    )


def write_scores(
    lists: Iterable[ScoredList],
    path: str,
    *,
    trec: bool,
    overwrite: bool,
    reasons: Sequence[str] = (),
) -> tuple[int, int]:
    """Returns how many lists and documents were written."""
    count = documents = 0
    with (
        storage.staged(path, overwrite=overwrite) as temporary,
        storage.open_write(temporary) as file,
    ):
        file.write(csv_text([], () if trec else [*COLUMNS, *reasons]).encode())
        for one in lists:
            file.write((trec_text(one) if trec else csv_text([one])).encode())
            count, documents = count + 1, documents + len(one.documents)
    return count, documents
