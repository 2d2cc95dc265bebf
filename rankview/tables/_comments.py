"""What the comments of a LibSVM file hold.

# qid:1: red tent              a heading gives the query's words
2 qid:1 1:0.5 # 501 red tent   a row's comment gives the document's id, and perhaps those words
2 qid:1 1:0.5 #docid = 501     LETOR's way to give the id
"""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview.errors import plural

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
                self._leave_out([comment.strip("# \t")])

    def columns(self, comments: pa.Array, queries: pa.Array | None) -> dict[str, pa.Array]:
        columns: dict[str, pa.Array] = {}
        names = [None] * len(comments) if queries is None else queries.to_pylist()
        if comments.null_count < len(comments):
            if self._pattern is None:
                self._settle(comments, names)
            ids, rests = pc.extract_regex(comments, self._pattern).flatten()
            columns |= {"doc_id": ids} if self._has_ids else {}
            texts = (pc.coalesce(rests, comments) if self._has_ids else comments).to_pylist()
            for name, text in zip(names, texts) if self._has_words else ():
                if text:
                    self._words.setdefault(name, text)
            self._leave_out(
                [text for name, text in zip(names, texts) if text != self._words.get(name)]
            )
        if self._words and queries is not None:
            columns["query"] = pa.array(
                [self._words.get(name) or None for name in names], pa.string()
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

    def _leave_out(self, texts: list[str | None]) -> None:
        unused = [text for text in texts if text and text.strip()]
        self._unused += len(unused)
        self._example = self._example or next(iter(unused), "").strip()

    def note_unused(self, name: str) -> None:
        if self._unused:
            log.info(
                "%s: text in %s was not used, such as %.60r.",
                name,
                plural(self._unused, "comment"),
                self._example,
            )
