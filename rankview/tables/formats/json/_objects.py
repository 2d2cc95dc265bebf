"""Turns decoded JSON objects into rows.

{"qid": 7, "price": 1}                              ->  qid 7, price 1
{"qid": 7, "item": {"price": 1}}                    ->  qid 7, item.price 1
{"qid": 7, "docs": [{"price": 1}, {"price": 2}]}    ->  qid 7, price 1
                                                        qid 7, price 2
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rankview._threads import batched
from rankview.features import DOCUMENT_NAMES, QUERY_NAMES, first_present
from rankview.tables.formats._source import (
    MAX_CELLS,
    MAX_COLUMNS,
    Rows,
    Source,
    StringParsing,
    too_wide,
)
from rankview.tables.formats.json import _responses
from rankview.tables.formats.json._cells import (
    from_cat,
    is_array_of_arrays,
    is_nested,
    to_array,
    unread_keys,
    with_dotted_names,
)

_USUAL_DOCUMENTS_KEYS = ("examples", "documents", "docs", "candidates", "results", "items")
_CELLS_A_BATCH = MAX_CELLS // 8

Row = dict[str, Any]


class ObjectReader:
    """Makes the rows of one file, and tells its `source` what their shape reveals.

    The keys that a side table or a search response leaves out are added to `nested_keys`.
    """

    def __init__(self, source: Source, query_names: Sequence[str], nested_keys: set[str]) -> None:
        self._source = source
        self._query_names = query_names
        self._nested_keys = nested_keys
        self._seen_keys: set[str] = set()
        self._responses = 0
        self.documents_key: str | None = None  # Set if each object holds a list of documents.
        self.bare_queries: list[object] = []  # Those whose list is empty.

    def batches(self, objects: list[tuple[int, Any]]) -> Iterator[Rows]:
        """Yields the rows of these objects, each of which comes after its position."""
        rows = [
            (position, self._flat(position, row))
            for position, value in objects
            for row in self._rows(position, value)
        ]
        keys = {key for _, row in rows for key in row}
        self._seen_keys |= keys
        if len(self._seen_keys) > MAX_COLUMNS:
            raise too_wide(self._source.name)
        rows_at_once = _CELLS_A_BATCH // max(len(keys), 1) + 1
        for part in batched(rows, rows_at_once):
            yield self._as_batch(part)

    def _flat(self, position: int, row: Row) -> Row:
        """Gives the keys of inner objects dotted names, and leaves out what no cell can hold."""
        has_objects = dict in map(type, row.values())
        if not has_objects and not self._source.is_side_table:
            return row
        try:
            flat = with_dotted_names(row)
        except KeyError as repeated:
            problem = "an inner key gets the name of another key. Rename one."
            raise self._source.error(position, repeated.args[0], problem) from None
        for key, cell in flat.items():
            if self._source.is_side_table:
                is_left_out = is_nested(cell)
            else:
                is_left_out = key not in row and is_nested(cell) and not is_array_of_arrays(cell)
            if is_left_out:
                self._nested_keys.add(key)
        return {key: cell for key, cell in flat.items() if key not in self._nested_keys}

    def _as_batch(self, rows: list[tuple[int, Row]]) -> Rows:
        cells_by_key: dict[str, dict[int, Any]] = defaultdict(dict)
        for index, (position, row) in enumerate(rows):
            for key, value in row.items():
                if is_nested(value) and not is_array_of_arrays(value):
                    raise self._source.error(position, key, "the value is nested. Flatten it.")
                cells_by_key[key][index] = value
        columns = {}
        for key, cells in cells_by_key.items():
            with_gaps = list(map(cells.get, range(len(rows))))
            try:
                columns[key] = to_array(with_gaps)
            except pa.ArrowException:
                position = next(rows[index][0] for index, cell in cells.items() if is_nested(cell))
                raise self._source.error(
                    position, key, "the value is nested. Flatten it."
                ) from None
        return Rows(pa.table(columns), np.array([position for position, _ in rows]))

    def _rows(self, position: int, value: Any) -> list[Row]:
        """Returns the rows that one object stands for."""
        if not isinstance(value, dict):
            problem = "this is not an object. Write one for each row or query."
            raise self._source.error(position, None, problem)
        if _responses.is_bulk_action(value):
            return []
        value = _responses.without_ubi_wrapper(value)
        if self._source.is_side_table:
            unread = {key for key in unread_keys(value) if isinstance(value[key], dict)}
            self._nested_keys |= unread
            return [{key: cell for key, cell in value.items() if key not in unread}]
        if failure := _responses.failure_in(value):
            problem = f"the search failed ({failure:.200}). Run it again, or remove its response."
            raise self._source.error(position, None, problem)
        answers = _responses.responses_in(value)
        if answers[0] is not value:
            return self._rows_of_answers(position, answers)
        if _responses.is_response(value):
            value = self._as_list(value)
        if not self._seen_keys and not self.documents_key:
            self.documents_key = _find_documents_key(value)
            if self.documents_key:
                self._describe_source(value, value[self.documents_key])
        if self.documents_key is None:
            return [_responses.flat_hit(value, self._nested_keys)]
        return self._rows_of_list(position, value, self.documents_key)

    def _rows_of_answers(self, position: int, answers: list[Row]) -> list[Row]:
        rows = [row for answer in answers for row in self._rows(position, answer)]
        self._source.has_own_lists = False  # They share one position.
        return rows

    def _as_list(self, response: Row) -> Row:
        """A response without an id is named after its file, and any later one gets a number too."""
        self._responses += 1
        name = os.path.basename(self._source.name).removesuffix(".gz").rpartition(".json")[0]
        if self._responses > 1 or not name:
            name = f"{self._source.query_prefix}:{self._responses}"
        listed = _responses.as_list(response, self._query_names, name)
        if not self._seen_keys and not self.documents_key:
            self.documents_key = _responses.DOCUMENTS_KEY
            self._describe_source(listed, [])
        return listed

    def _describe_source(self, first_object: Row, documents: list[Row]) -> None:
        """Tells the source what follows from the first object that has a list of documents."""
        source = self._source
        # Rows that name their own query are a table inside a wrapper.
        is_wrapper = bool(documents) and first_present(self._query_names, documents[0]) is not None
        source.has_own_lists = not is_wrapper
        source.document_names = (*DOCUMENT_NAMES, "id", "_id")
        if first_object.keys() == {"context", "examples"}:  # As `cat` prints it, with exact types.
            source.string_parsing = StringParsing.NONE

    def _rows_of_list(self, position: int, value: Row, documents_key: str) -> list[Row]:
        """Returns a row for each of an object's documents, with the query's keys in each."""
        source = self._source
        context, documents = self._context_and_documents(position, value, documents_key)
        if source.has_own_lists:
            self._ensure_query_id(context, position)
        if not documents:
            query_key = first_present(self._query_names, context)
            self.bare_queries.append(context.get(query_key or "", position))
        for document in documents:
            if shared_keys := context.keys() & document.keys():
                problem = "the query and its documents both have this key. Rename one."
                raise source.error(position, next(iter(shared_keys)), problem)
            if source.has_own_lists:
                source.in_context |= dict.fromkeys(document, False)
        source.in_context |= dict.fromkeys(context, True)
        return [context | document for document in documents]

    def _context_and_documents(
        self, position: int, value: Row, documents_key: str
    ) -> tuple[Row, list[Row]]:
        context = dict(value)
        documents = context.pop(documents_key, None) or []
        if not isinstance(documents, list) or not all(isinstance(row, dict) for row in documents):
            problem = "this is not a list of objects. Write one for each document."
            raise self._source.error(position, documents_key, problem)
        if isinstance(context.get("context"), dict):
            inner_context = context.pop("context")
            context = inner_context | context
        is_from_cat = self._source.string_parsing is StringParsing.NONE
        if is_from_cat:
            return from_cat(context), [from_cat(document) for document in documents]
        return context, [_responses.flat_hit(hit, self._nested_keys) for hit in documents]

    def _ensure_query_id(self, context: Row, position: int) -> None:
        """Gives a list that has no usual query id its "id", or else its place in the file."""
        accepts_usual_names = "qid" in self._query_names
        if not accepts_usual_names or first_present(QUERY_NAMES, context):
            return
        if "id" in context:
            context["query_id"] = context.pop("id")
        elif not first_present(self._query_names, context):
            context["qid"] = f"{self._source.query_prefix}:{position}"


def _find_documents_key(value: Row) -> str | None:
    """Returns the key of an object's first list of objects, or of an empty list of a usual name."""
    list_keys = [key for key, cell in value.items() if isinstance(cell, list)]
    for key in list_keys:
        if value[key] and isinstance(value[key][0], dict):
            return key
    usual_key = first_present(_USUAL_DOCUMENTS_KEYS, list_keys)
    if usual_key and not value[usual_key]:
        return usual_key
    return None
