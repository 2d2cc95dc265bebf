"""One list from plain Python values, read as the same cells of a table would be."""

import difflib
import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from rankview import tables
from rankview.console import log
from rankview.errors import DataError, suggest
from rankview.features import (
    BROUGHT,
    BROUGHT_IDS,
    MISSING_INTEGER,
    Expectations,
    Feature,
    FeatureConfig,
    document_id_aliases,
    first_present,
    folded,
    histories_of,
    is_sparse,
    needed_keys,
    with_brought_ids,
    with_sources,
)
from rankview.records import NOT_A_DATE, Column, ListBatch, in_trained_unit, made_up_list
from rankview.serving._cells import NumberColumns, read_cells, refuse_nested
from rankview.serving._documents import Columns, Documents, Row, Rows
from rankview.serving._expectations import expectations_of

_MAX_UNKNOWN_KEYS = 10_000  # To remember, so that each gets one warning.
_KEY_SLACK = 200  # A key that is so much longer than any name is not kept: clients choose keys.
_MAX_HINTS = 100  # Each takes a search through all the model's names.


class RequestReader:
    """Turns requests into batches of one list, for a model that was trained on a config."""

    def __init__(
        self,
        trained: FeatureConfig,
        counts: "tables.Counts | None" = None,
        expected: Expectations | None = None,
    ) -> None:
        self._config = trained.inputs()
        read = with_brought_ids(with_sources(self._config, trained))
        self._declared = tables.declared_columns(read)
        self._history_keys = needed_keys(trained, are_ids_brought=False)
        expected = expected or expectations_of(trained, profile=None, is_plain_data=False)
        self._optional = expected.optional - self._history_keys
        self._takes_ids = BROUGHT_IDS in read.context
        self._replaced_by_ids = self._history_keys - needed_keys(trained, are_ids_brought=True)
        if self._takes_ids:
            self._optional |= {BROUGHT}
        self._dates = expected.dates
        self._quantities = expected.quantities
        self._key_names = _KeyNames(
            tables.declared_columns(trained) | self._declared, self._declared
        )
        if trained.document_id and trained.document_id.name in self._history_keys:
            name = trained.document_id.name
            self._key_names.add_aliases(name, document_id_aliases(name))
        self._objects = {
            name[: dot.start()] for name in self._declared for dot in re.finditer(r"\.", name)
        }
        self._features = [
            (feature, in_context) for feature, in_context in read.placed() if feature.is_column
        ]
        self._numbers = NumberColumns(self._single_numbers())
        self._derived = [
            (feature, in_context)
            for feature, in_context in self._features
            if feature.columns or feature.name in self._dates
        ]
        self._plain = {
            feature.name: (feature, in_context)
            for feature, in_context in self._features
            if not feature.columns
        }
        self._complete = [
            name
            for name, feature in self._declared.items()
            if feature.length and (feature.default_value is None or is_sparse(feature))
        ]
        # A table gets warnings about a history, and has a text model's results kept.
        self.reads_any_lists = not (
            self._objects
            or histories_of(read)
            or any(feature.text_model for feature in read.examples)
        )

        self._compute = None
        if not all(feature.is_column for feature in read.examples):
            self._compute = tables.ComputedFeatures(read, counts, for_requests=True)
            sample = made_up_list(read)
            self._compute(sample.columns, sample.document_splits)  # This loads what it needs.

    def _single_numbers(self) -> list[Feature]:
        """Returns the documents' columns that hold one number."""
        columns = [
            self._declared[name]
            for feature, in_context in self._features
            if not in_context
            for name in feature.columns or [feature.name]
        ]
        return [
            column
            for column in columns
            if column.dtype != "string" and column.length == 1 and not column.bytes_of
        ]

    def read(self, documents: list[Row] | Documents, context: Row) -> ListBatch:
        """Returns one list."""
        if self._objects:
            context = self._with_dotted_names(context)
            if not isinstance(documents, list):
                keys = documents.numbers(self._numbers)[1]
                documents = Columns({key: documents.cells(key) for key in keys}).as_rows()
            documents = [self._with_dotted_names(document) for document in documents]
        if isinstance(documents, list):
            documents = Rows(documents)
        return self._batch(documents, context, np.array([0, len(documents)], np.int64))

    def read_lists(self, documents: Documents, splits: np.ndarray) -> ListBatch:
        """Returns the lists of a table. A blank that a table would be warned of is an error."""
        return self._batch(documents, {}, splits, refuses_blanks=True)

    def reads(self, name: str) -> bool:
        return first_present([name], self._declared) is not None

    def count_others(self, table: "tables.NumberBlocks") -> int:
        """Returns how many of a table's columns would be read cell by cell."""
        return len(self._declared) - sum(map(len, self._numbers.names_in(table)))

    def _batch(
        self, documents: Documents, context: Row, splits: np.ndarray, refuses_blanks: bool = False
    ) -> ListBatch:
        columns, keys = documents.numbers(self._numbers)
        document_keys = self._key_names.keys_by_name(keys)
        context_keys = self._key_names.keys_by_name(context)
        request = _Request(documents, document_keys, context, context_keys, splits)
        if self._numbers.has_any(document_keys.keys() - keys):  # They are spelled differently.
            renamed = documents.renamed({key: name for name, key in document_keys.items()})
            columns, _ = renamed.numbers(self._numbers)

        optional = self._optional
        if self._takes_ids and request.cells(BROUGHT_IDS, True, is_required=False)[0] is not None:
            optional |= self._replaced_by_ids

        def add_column(feature: Feature, in_context: bool) -> Column:
            if feature.name not in columns:
                cells = request.cells(feature, in_context, feature.name not in optional)
                takes_fractions = feature.name in self._quantities
                columns[feature.name] = read_cells(feature, cells, in_context, takes_fractions)
            return columns[feature.name]

        for name, placed in self._plain.items():
            if name not in columns:
                add_column(*placed)
        for feature, in_context in self._derived:
            if feature.columns:
                parts = [add_column(self._declared[name], in_context) for name in feature.columns]
                columns[feature.name] = _packed(feature, parts, in_context)
            if feature.name in self._dates:
                columns[feature.name] = self._as_trained_dates(
                    feature, columns[feature.name], in_context
                )
        if refuses_blanks and _have_blanks([columns[name] for name in self._complete]):
            raise DataError("A cell is blank.")
        if self._compute:
            columns |= self._compute(columns, splits)
        return ListBatch(self._config, splits, columns)

    def _as_trained_dates(self, feature: Feature, column: Column, in_context: bool) -> Column:
        values, is_no_date = in_trained_unit(column.values, self._dates[feature.name])
        if is_no_date.any():
            row = int(is_no_date.argmax())
            raise tables.cell_error(feature.name, row, in_context, f"{values[row]} {NOT_A_DATE}")
        return column._replace(values=values)

    def _with_dotted_names(self, row: Row, prefix: str = "") -> Row:
        """Opens the inner objects that the model reads from, as `{"a": {"b": 1}}` for `a.b`."""
        flat: Row = {}
        for key, cell in row.items():
            name = f"{prefix}{key}"
            if type(cell) is dict and name in self._objects:
                flat |= self._with_dotted_names(cell, f"{name}.")
            elif cell is None and name in self._objects:
                flat |= {inner: None for inner in self._declared if inner.startswith(f"{name}.")}
            else:
                flat[name] = cell
        return flat


def _have_blanks(columns: list[Column]) -> bool:
    numbers = [column.values for column in columns if column.text_ends is None]
    ends = [column.text_ends for column in columns if column.text_ends is not None]
    # NaN is not above the integer for a gap either.
    has_gap = bool(numbers) and not np.concatenate(numbers).min() > MISSING_INTEGER
    return has_gap or any((part[1:] == part[:-1]).any() for part in ends)


def _packed(feature: Feature, parts: list[Column], in_context: bool) -> Column:
    column = Column(np.array([part.values for part in parts]).T.ravel(), width=len(parts))
    return tables.decoded_cells(feature, column, in_context) if feature.bytes_of else column


class _KeyNames:
    """Which column each key stands for. As in a header, letter case and spacing do not count."""

    def __init__(self, trained: Iterable[str], read: Iterable[str]) -> None:
        self._known: dict[Any, str | None] = {name: name for name in trained}
        self._by_folded = {folded(name): name for name in self._known}
        self._read = list(read)
        self._unknown: set[str] = set()
        self._max_key_length = max(map(len, self._known), default=0) + _KEY_SLACK

    def add_aliases(self, name: str, aliases: Iterable[str]) -> None:
        for alias in aliases:
            self._by_folded.setdefault(folded(alias), name)

    def keys_by_name(self, keys: Iterable[Any]) -> dict[str, Any]:
        by_name: dict[str, Any] = {}
        for key in keys:
            name = self._known[key] if key in self._known else self._learn(key)
            if name is None:
                continue
            if name in by_name:
                raise DataError(
                    f"The request has both {key!r:.80} and {by_name[name]!r:.80}. Keep one."
                )
            by_name[name] = key
        return by_name

    def _learn(self, key: Any) -> str | None:
        text = str(key)
        if len(text) > self._max_key_length:  # Neither `_known` nor the cache of `folded` gets it.
            self._warn_once(text[: self._max_key_length])
            return None
        name = self._by_folded.get(folded(text))
        if len(self._known) < len(self._by_folded) + _MAX_UNKNOWN_KEYS:
            self._known[key] = name
        if name is None:
            self._warn_once(text)
        return name

    def _warn_once(self, key: str) -> None:
        if key in self._unknown or len(self._unknown) >= _MAX_UNKNOWN_KEYS:
            return
        self._unknown.add(key)
        candidates = self._read if len(self._unknown) <= _MAX_HINTS else []
        nearest = difflib.get_close_matches(key, candidates, n=1, cutoff=0.8)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        log.warning("The model does not read %r.%s", key, hint)


class _Request:
    """Finds the cells of each column, whether the documents or the context hold them."""

    def __init__(
        self,
        documents: Documents,
        document_keys: dict[str, Any],
        context: Row,
        context_keys: dict[str, Any],
        splits: np.ndarray,
    ) -> None:
        self._splits = splits
        self._documents = documents
        self._document_keys = document_keys
        self._context = context
        self._context_keys = context_keys

    def cells(self, feature: Feature, in_context: bool, is_required: bool) -> list[Any]:
        """Returns a cell for each list for a feature of the context, and else for each document."""
        name = feature.name
        rows = len(self._splits) - 1 if in_context else len(self._documents)
        is_with_documents = name in self._document_keys
        if name in self._context_keys and (in_context or not is_with_documents):
            return [self._context[self._context_keys[name]]] * rows
        if is_with_documents:
            cells = self._documents.cells(self._document_keys[name])
            if not in_context:
                return cells
            for start, end in itertools.pairwise(self._splits):
                _require_all_equal(feature, cells[start:end])
            return [cells[start] for start in self._splits[:-1]]

        if is_required:
            keys = [
                str(key) for key in (*self._context, *self._documents.numbers(NumberColumns([]))[1])
            ]
            raise DataError(
                f"The request has no {name!r}. Add it, as None if it is not known. "
                f"{suggest(name, keys[:_MAX_UNKNOWN_KEYS])}"
            )
        return [None] * rows


def _require_all_equal(feature: Feature, cells: list[Any]) -> None:
    """Checks a feature of the context that is given with each document."""
    refuse_nested(feature, cells, in_context=False)
    first = repr(cells[0])  # As text, because NaN equals nothing.
    for row, cell in enumerate(cells):
        if repr(cell) != first:
            problem = (
                "the value differs between documents, but in training it was the query's. "
                "Put it in the context, or move it under examples in the config and train again."
            )
            raise tables.cell_error(feature.name, row, in_context=False, problem=problem)
