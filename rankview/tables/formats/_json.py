"""JSON Lines, or a JSON array. An object is a row, or a query with the list of its documents."""

import base64
import contextlib
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from rankview._progress import log
from rankview._threads import batched
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few
from rankview.features import DOCUMENT_NAMES, QUERY_NAMES, first_present
from rankview.records import OnRead
from rankview.tables.formats._source import (
    MAX_CELLS,
    MAX_COLUMNS,
    Rows,
    TextSource,
    note_bare_queries,
    too_wide,
)

_LONG_INTEGER = re.compile(rb": ?-?\d{19}")  # Past int64, Arrow would round it.
_KEY = re.compile(rb'"((?:[^"\\]|\\.)*)"(\s*:)?')
_MAX_BRACKETS = 500  # Arrow recurses on nesting, and no table row needs this much.
_MAX_DOCUMENT = 2**28
_OBJECTS_A_BATCH = 5000

Objects = list[tuple[int, Any]]  # Each with its position.


class Json(TextSource):
    parses_strings = "decimals"
    has_header = False

    def __init__(self, name: str, options: ColumnOptions) -> None:
        super().__init__(name, options.encoding)
        self._query_names = options.query_names
        self._schema: pa.Schema | None = None
        self._nested: set[str] = set()
        self._keys: set[Any] = set()
        self._bare_queries: list[object] = []
        head = next(filter(bytes.strip, self.pieces()), b"").lstrip(b"\xef\xbb\xbf \t\r\n")
        # An array, or objects that are spread over lines.
        self._is_document = bool(
            re.match(rb"\[|\{[^\n}]*\n\s*[\"{]", head)
        ) and not head.startswith(b"[[")
        self._documents_key: str | None = None

    def locate(self, position: int) -> str:
        return f"object {position:,}" if self._is_document else super().locate(position)

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for objects in (
            batched(self._document(on_read), _OBJECTS_A_BATCH) if self._is_document else ()
        ):
            yield from self._tables(objects)
        for first_line, block in () if self._is_document else self.line_blocks(on_read):
            lines = {
                n: line for n, line in enumerate(block.splitlines(), first_line) if line.strip()
            }
            if lines and not self._documents_key and (table := self._parse_quickly(block, lines)):
                yield Rows(table, np.array(list(lines)))
            else:
                yield from self._tables([(n, self._loaded(n, line)) for n, line in lines.items()])
        note_bare_queries(self.name, self._bare_queries)
        if self._nested:
            log.info(
                "%s: left out, since they are nested: %s.",
                self.name,
                first_few(sorted(self._nested)),
            )

    def _document(self, on_read: OnRead) -> Iterator[tuple[int, Any]]:
        whole = bytearray()
        for piece in self.pieces(on_read):
            whole += piece
            if len(whole) > _MAX_DOCUMENT:
                raise DataError(
                    f"{self.name}: a JSON array can be up to 256 MiB. "
                    "Write one object on each line."
                )
        text, decoder = (
            self.checked(bytes(whole), 1).decode().strip(),
            json.JSONDecoder(object_pairs_hook=_without_repeats),
        )
        is_array, gap = text.startswith("["), re.compile(r"\s*,?\s*")
        if is_array and not text.endswith("]"):
            raise DataError(f"{self.name}: the JSON array is not closed. Copy the file again.")
        at, end = (1, len(text) - 1) if is_array else (0, len(text))
        for number in itertools.count(1):
            if (at := gap.match(text, at).end()) >= end:  # type: ignore[union-attr]
                return
            with self._valid(number):
                value, at = decoder.raw_decode(text, at)
            yield number, value

    def _loaded(self, number: int, line: bytes) -> Any:
        with self._valid(number):
            return json.loads(line, object_pairs_hook=_without_repeats)

    @contextlib.contextmanager
    def _valid(self, position: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or str(error)
            raise self.error(
                position, None, f"this is not valid JSON ({cause}). Write whole objects."
            ) from None

    def _parse_quickly(self, block: bytes, lines: dict[int, bytes]) -> pa.Table | None:
        """None for whatever Arrow would refuse, change, or take too long over."""
        if _LONG_INTEGER.search(block):
            return None
        for line in lines.values():
            if line.count(b"{") + line.count(b"[") > _MAX_BRACKETS or line.lstrip()[:1] != b"{":
                return None
        table = _read(block, self._schema) if self._schema else None
        if table is None:
            # Arrow fills in every key for every row, so new keys are counted first.
            keys = {key for key, colon in set(_KEY.findall(block)) if colon}
            table = _read(block, None) if len(keys) * len(lines) <= MAX_CELLS else None
        if table is None or len(table) != len(lines):
            return None
        schema = table.schema
        if self.is_side_table:
            self._nested |= {field.name for field in schema if "struct" in str(field.type)}
            table = table.drop([name for name in schema.names if name in self._nested])
        # Arrow takes text like 2024-01-01 for a time even in an id.
        if re.search("time|struct", str(table.schema.types)):
            return None
        self._schema = schema if table.num_columns <= 1000 else None
        return table

    def _tables(self, objects: Objects) -> Iterator[Rows]:
        rows = [
            (position, row) for position, value in objects for row in self._rows(position, value)
        ]
        names = dict.fromkeys(name for _, row in rows for name in row)
        self._keys |= names.keys()
        if len(self._keys) > MAX_COLUMNS:
            raise too_wide(self.name)
        for part in batched(rows, MAX_CELLS // 8 // max(len(names), 1) + 1):
            values: dict[str, dict[int, Any]] = defaultdict(dict)
            for at, (position, row) in enumerate(part):
                for name, value in row.items():
                    if _is_nested(value):
                        raise self.error(position, name, "the value is nested. Flatten it.")
                    values[name][at] = value
            columns = {
                name: _column(list(map(cells.get, range(len(part)))))
                for name, cells in values.items()
            }
            yield Rows(pa.table(columns), np.array([position for position, _ in part]))

    def _rows(self, position: int, value: Any) -> list[dict[str, Any]]:
        if not isinstance(value, dict):
            raise self.error(
                position, None, "this is not an object. Write one for each row or query."
            )
        if self.is_side_table:
            self._nested |= {name for name, cell in value.items() if _is_nested(cell)}
            return [{name: cell for name, cell in value.items() if name not in self._nested}]
        if not self._keys and not self._documents_key:
            self._documents_key = self._find_documents(value)
        if self._documents_key is None:
            return [value]
        shared, documents = dict(value), value.get(self._documents_key) or []
        shared.pop(self._documents_key, None)
        if not isinstance(documents, list) or not all(isinstance(one, dict) for one in documents):
            raise self.error(
                position,
                self._documents_key,
                "this is not a list of objects. Write one for each document.",
            )
        if isinstance(shared.get("context"), dict):
            context = shared.pop("context")
            shared = context | shared
        if self.parses_strings == "none":
            shared, *documents = map(_from_cat, [shared, *documents])
        if (
            self.has_own_lists
            and "qid" in self._query_names
            and not first_present(QUERY_NAMES, shared)
        ):
            if "id" in shared:
                shared["query_id"] = shared.pop("id")
            elif not first_present(self._query_names, shared):
                shared["qid"] = f"{self.query_prefix}:{position}"
        if not documents:
            self._bare_queries.append(
                shared.get(first_present(self._query_names, shared) or "", position)
            )
        for document in documents:
            for name in shared.keys() & document.keys():
                raise self.error(
                    position, name, "the query and its documents both have this key. Rename one."
                )
            self.in_context |= dict.fromkeys(document, False) if self.has_own_lists else {}
        self.in_context |= dict.fromkeys(shared, True)
        return [shared | document for document in documents]

    def _find_documents(self, first: dict[str, Any]) -> str | None:
        """The key of the list of documents, if the first object has one."""
        lists = [key for key, value in first.items() if isinstance(value, list)]
        usual = first_present(
            ("examples", "documents", "docs", "candidates", "results", "items"), lists
        )
        keys = [key for key in lists if any(isinstance(item, dict) for item in first[key][:1])]
        key = keys[0] if keys else usual if usual and not first[usual] else None
        if key:
            # Rows that name their own query are a table inside a wrapper.
            self.has_own_lists = not any(
                isinstance(row, dict) and first_present(self._query_names, row)
                for row in first[key][:1]
            )
            self.document_names = (*DOCUMENT_NAMES, "id", "_id")
            if first.keys() == {"context", "examples"}:  # As `cat` prints it, with exact types.
                self.parses_strings = "none"
        return key


def _read(block: bytes, schema: pa.Schema | None) -> pa.Table | None:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    parsing = pyarrow.json.ParseOptions(
        schema, unexpected_field_behavior="error" if schema else "infer"
    )
    try:
        return pyarrow.json.read_json(pa.BufferReader(block), reading, parsing)
    except pa.ArrowException:
        return None


def _is_nested(value: Any) -> bool:
    items = value if isinstance(value, list) else ()
    return isinstance(value, dict) or any(isinstance(item, dict | list) for item in items)


def _from_cat(row: dict[str, Any]) -> dict[str, Any]:
    """`cat` prints every value in a list, and spells out what JSON has no form for."""

    def plain(item: Any) -> Any:
        if isinstance(item, dict) and isinstance(item.get("b64"), str):
            with contextlib.suppress(ValueError):
                return base64.b64decode(item["b64"])
        return item

    lists = {name: list(map(plain, _as_list(value) or ())) for name, value in row.items()}
    return {name: items[0] if len(items) == 1 else items or None for name, items in lists.items()}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return row


def _as_list(value: Any) -> list[Any] | None:
    return value if value is None or isinstance(value, list) else [value]


def _column(values: list[Any]) -> pa.Array:
    def as_text(value: Any) -> Any:
        if isinstance(value, list):
            return [as_text(item) for item in value]
        return value if value is None or isinstance(value, str | bytes) else json.dumps(value)

    def as_numbers(value: Any) -> Any:
        if isinstance(value, list):
            return [as_numbers(item) for item in value]
        return float(value) if value in ("NaN", "Infinity", "-Infinity") else value

    if any(isinstance(value, list) for value in values):
        values = [_as_list(value) for value in values]
    for reading in (list, as_numbers):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(reading(values))
    return pa.array(as_text(values))
