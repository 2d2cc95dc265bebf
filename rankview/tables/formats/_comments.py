"""What the comments of a LibSVM file hold.

# qid:1: red tent              a heading gives the query's words
2 qid:1 1:0.5 # 501 red tent   a row's comment gives the document's id, and perhaps those words
2 qid:1 1:0.5 #docid = 501     LETOR's way to give the id
"""

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview.errors import plural
from rankview.tables._values import mask

_SAMPLE = 2000
_HEADING = re.compile(r"\s*qid:\s*([^\s:]+):\s*(.*?)(\*1)?\s*")
_NAMED_ID = r"(?i)\bdoc_?id\s*[=:]\s*(?P<id>\S+)\s*(?P<rest>.*)"
_FIRST_WORD = r"^\s*(?P<id>\S+)\s*(?P<rest>.*?)\s*$"


class Comments:
    def __init__(self) -> None:
        self._words: dict[str | None, str] = {}
        self._pattern: str | None = None  # Settled by the first rows that have comments.
        self._has_ids = self._has_words = False
        self._unused, self._example = 0, ""

    def read_headings(self, comments: list[str]) -> None:
        for comment in comments:
            if heading := _HEADING.fullmatch(comment):
                self._words[heading[1]] = heading[2]
            else:
                self._leave_out(pa.array([comment.strip("#")]))

    def columns(self, comments: pa.Array, queries: pa.Array | None) -> dict[str, pa.Array]:
        columns: dict[str, pa.Array] = {}

        @functools.cache
        def names() -> list[Any]:
            return [None] * len(comments) if queries is None else queries.to_pylist()

        if comments.null_count < len(comments):
            if self._pattern is None:
                rows = np.flatnonzero(mask(comments.is_valid()))[:_SAMPLE]
                self._settle(comments.take(rows), [names()[row] for row in rows])
            ids, rests = pc.extract_regex(comments, self._pattern).flatten()
            columns |= {"doc_id": ids} if self._has_ids else {}
            texts = pc.coalesce(rests, comments) if self._has_ids else comments
            if self._has_words or self._words:
                pairs = list(zip(names(), texts.to_pylist()))
                for name, text in pairs if self._has_words else ():
                    self._words[name] = self._words.get(name) or text
                texts = pa.array(
                    [text for name, text in pairs if text != self._words.get(name)], pa.string()
                )
            self._leave_out(texts)
        if self._words and queries is not None:
            columns["query"] = pa.array(
                [self._words.get(name) or None for name in names()], pa.string()
            )
        return columns

    def _settle(self, comments: pa.Array, queries: list[Any]) -> None:
        is_named = pc.any(pc.match_substring_regex(comments, _NAMED_ID)).as_py()
        self._pattern = _NAMED_ID if is_named else _FIRST_WORD
        parts = pc.extract_regex(comments, self._pattern).to_pylist()
        rows = [(query, part["id"], part["rest"]) for query, part in zip(queries, parts) if part]
        # Ids seldom repeat within a query. The query's words always do.
        self._has_ids = is_named or len({row[:2] for row in rows}) > 0.7 * len(rows)
        lists, texts = {row[0] for row in rows}, {row[::2] for row in rows}
        is_shared = len(texts) == len(lists) < len(rows) and None not in lists
        self._has_words = self._has_ids and is_shared and not is_named

    def _leave_out(self, texts: pa.Array) -> None:
        unused = texts.filter(pc.not_equal(pc.utf8_trim_whitespace(texts), ""))
        self._unused += len(unused)
        self._example = self._example or "".join(unused[:1].to_pylist()).strip()

    def note_unused(self, name: str) -> None:
        if self._unused:
            log.info(
                "%s: text in %s was not used, such as %.60r.",
                name,
                plural(self._unused, "comment"),
                self._example,
            )
