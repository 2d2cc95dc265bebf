"""Sources to typed batches: finds the columns that the options name, and checks every cell."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview._threads import prefetched
from rankview.errors import DataError, UsageError, plural, some, suggest
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    DOCUMENT_NAMES,
    LABEL_NAMES,
    Columns,
    OnRead,
    first_present,
    folded,
    length_problem,
    looks_like_id,
)
from rankview.tables import _formats, _values
from rankview.tables._column_types import ColumnTyper
from rankview.tables._columnar import FlatExamples, Parquet
from rankview.tables._delimited import Delimited
from rankview.tables._json_lines import JsonLines
from rankview.tables._libsvm import LibSvm
from rankview.tables._source import MAX_COLUMNS, Rows, Source
from rankview.tables._values import BadCell, mask, refuse


def _check_roles(options: Columns) -> None:
    if options.config and (given := options.given("role")):
        raise UsageError(
            f"A feature config already says what {some(f'--{name}' for name in given)} would. "
            "Leave that out, or edit the config."
        )
    roles = [options.label, options.doc_id, options.weight, *options.categorical, *options.ignore]
    for names in (
        [*roles, options.query],
        [*roles, *options.text],
        [options.label, options.doc_id, *options.context],
    ):
        for name, uses in Counter(filter(None, names)).items():
            if uses > 1:
                raise UsageError(f"Column {name!r} is given two roles. Choose one.")


def open_sources(files: Sequence[str], options: Columns) -> list[Source]:
    names = Counter(map(os.path.basename, files))

    def source(path: str) -> Source:
        match _formats.format_of(path):
            case _formats.LISTS:
                raise DataError(
                    f"{path}: this is not a table. If it holds lists as records, it needs no "
                    "converting; do not mix it with tables."
                )
            case _formats.EXAMPLES:
                return FlatExamples(path, options.config)
            case _formats.PARQUET:
                return Parquet(path)
            case _formats.JSON_LINES:
                return JsonLines(path)
            case _formats.LIBSVM:
                return LibSvm(path, path if names[name := os.path.basename(path)] > 1 else name)
        return Delimited(path, options.query_names)

    return [source(path) for path in files]


class TypedBatch(NamedTuple):
    source: Source
    positions: np.ndarray
    queries: pa.Array
    columns: dict[str, pa.Array]


class TableReader:
    """Reads any number of sources under one set of column names and types."""

    def __init__(self, options: Columns) -> None:
        _check_roles(options)
        self.options = options
        self.typers: dict[str, ColumnTyper] = {}
        self.declared = declared_columns(options.config) if options.config else {}
        config = options.config or FeatureConfig()
        self.query: str | None = None
        self.label = options.label or (config.label.name if config.label else None)
        self.doc_id = options.doc_id or (config.document_id.name if config.document_id else None)
        # Case and spacing do not count in headers; the spelling asked for, or first seen, is kept.
        self._spellings = {folded(name): name for name in [*self.declared, *options.named]}

    def read(self, source: Source, on_read: OnRead) -> Iterator[TypedBatch]:
        seen: dict[str, None] = {}
        rows_read = 0
        for rows in prefetched(source.batches(on_read)):
            columns = self._columns(rows, source)
            seen |= dict.fromkeys(columns)
            if len(self.typers.keys() | seen.keys()) > MAX_COLUMNS:
                raise DataError(
                    f"{source.name}: it has over {MAX_COLUMNS:,} columns. Use list columns."
                )
            if not rows_read:
                self._find_keys(source, list(columns))
            if len(rows.positions):
                rows_read += len(rows.positions)
                batch = self._typed(source, rows.positions, columns)
                yield batch
        if not rows_read:
            raise DataError(f"{source.name}: it has no rows. Check the file.")
        self._require(source, self.options.named, list(seen))
        self._report_unmatched(source, list(seen))
        query, position = batch.queries[-1].as_py(), batch.positions[-1]
        if query.lower() in (b"total", b"totals", b"grand total", b"sum"):
            problem = (
                "this looks like a row of totals. It was read as a list; remove it if it is none."
            )
            log.warning("%s", source.error(position, self.query, problem))

    def _columns(self, rows: Rows, source: Source) -> dict[str, pa.Array]:
        names = rows.table.column_names
        uses = Counter(map(folded, names))
        columns = {}
        for name, column in zip(names, rows.table.columns):
            if not name.strip():
                if column.null_count < len(column) and not rows.positions[0]:
                    log.warning("%s: a column without a name was left out.", source.header())
                continue
            if uses[folded(name)] == 1 and name not in self.declared:
                name = self._spellings.setdefault(folded(name), name)
            if name in columns:
                raise DataError(f"{source.header()}: column {name!r} appears twice. Rename one.")
            columns[name] = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return columns

    def _find_keys(self, source: Source, names: list[str]) -> None:
        if not isinstance(source, JsonLines | LibSvm):  # Their columns can first appear late.
            self._require(source, self.options.named, names)
        wanted = [self.query] if self.query else self.options.query_names
        query = first_present(wanted, names)
        if query is None:
            self._require(source, wanted if len(wanted) == 1 else [], names)
            raise DataError(
                f"{source.header()}: no column has a usual name for the query id. Name it with "
                f"--query. The columns are: {some(names)}."
            )
        if self.query is None and not self.options.config:
            free = [name for name in names if name not in self.options.named]
            self.label = self.label or first_present(LABEL_NAMES, free)
            self.doc_id = self.doc_id or first_present(DOCUMENT_NAMES, free)
        self.query = query

    def _require(self, source: Source, wanted: Sequence[str], names: list[str]) -> None:
        for name in wanted:
            if name not in names:
                raise DataError(
                    f"{source.header()}: there is no column {name!r}. {suggest(name, names)}"
                )

    def _origin(self, name: str) -> str | None:
        """The column that feeds a declared one: its namesake, unless an option names another."""
        config = self.options.config or FeatureConfig()
        keys = (
            (config.query_id, self.query),
            (config.label, self.label),
            (config.document_id, self.doc_id),
        )
        return next((column for feature, column in keys if feature and feature.name == name), name)

    def _typed(
        self, source: Source, positions: np.ndarray, columns: dict[str, pa.Array]
    ) -> TypedBatch:
        nothing = pa.nulls(len(positions))
        absent = pa.array(np.zeros(len(positions))) if source.is_sparse else nothing
        origins = {name: self._origin(name) for name in self.declared} or {
            name: name for name in columns if name not in self.options.ignore
        }
        origin = self.query
        try:
            queries = _query_keys(columns.get(str(origin), nothing))
            typed = {}
            for name, origin in origins.items():
                if name not in self.typers:
                    self.typers[name] = ColumnTyper(self._dtype(name, source), origin == self.label)
                feature = self.declared.get(name)
                if feature and origin not in columns and length_problem(feature, 0):
                    self._require(source, [] if source.is_sparse else [str(origin)], list(columns))
                raw = columns.get(str(origin), absent if name.isdigit() else nothing)
                typed[name] = self.typers[name].convert(
                    queries if origin == self.query else raw, source
                )
                self._check(typed[name], feature, origin)
        except BadCell as bad:
            raise source.error(positions[bad.row], origin, bad.problem) from None
        return TypedBatch(source, positions, queries, typed)

    def _dtype(self, name: str, source: Source) -> str | None:
        options = self.options
        if name in self.declared:
            return self.declared[name].dtype
        if name == options.weight or (
            source.is_sparse and name.isdigit() and name not in options.categorical
        ):
            return "float32"
        is_text = name in (self.query, self.doc_id, *options.text, *options.categorical)
        return "string" if is_text or (looks_like_id(name) and name != self.label) else None

    def _check(self, array: pa.Array, feature: Feature | None, origin: str | None) -> None:
        is_weight = origin == self.options.weight or (feature and feature.role == "weight")
        if origin == self.label or is_weight:
            _check_grades(array, "weight" if is_weight else "label")
        elif feature and feature.length:
            counts = _values.lengths(array)
            for count in np.flatnonzero(np.bincount(counts)):
                if problem := length_problem(feature, int(count)):
                    refuse(array, counts == count, f"the cell {problem}")

    def _report_unmatched(self, source: Source, seen: list[str]) -> None:
        if not self.declared:
            return
        origins = {self._origin(name): feature for name, feature in self.declared.items()}
        unused = [name for name in seen if name not in (*origins, self.query, *self.options.ignore)]
        # A LibSVM feature that the model lacks is worth a word even when scoring.
        unused = unused if self.options.reports_extra_columns else list(filter(str.isdigit, unused))
        if unused:
            log.warning("%s: left out, since the config lacks them: %s.", source.name, some(unused))
        lacking = [
            str(n) for n, f in origins.items() if n not in (*seen, self.label) and f.role != "id"
        ]
        if lacking and not source.is_sparse:
            columns = plural(len(lacking), "declared column")
            log.warning(
                "%s: it lacks %s, read as missing: %s.", source.name, columns, some(lacking)
            )


def declared_columns(config: FeatureConfig) -> dict[str, Feature]:
    """What each column must hold. A packed vector stands for its columns."""
    columns: dict[str, Feature] = {}
    for feature, _ in config.placed():
        for name in feature.columns or ():
            columns.setdefault(name, Feature(name, "float32", feature.default_value, 1))
        if not feature.columns:
            columns[feature.name] = feature
    return columns


def context_columns(config: FeatureConfig) -> list[str]:
    return [name for feature in config.context for name in feature.columns or [feature.name]]


def _query_keys(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type):
        raise BadCell(0, "a query id must be one value. Choose another column with --query.")
    if array.type in (pa.string(), pa.large_string()):
        array = pc.utf8_trim_whitespace(array)
    keys = _values.to_text(array)
    is_given = mask(pc.greater(pc.binary_length(keys), 0))
    refuse(keys, ~is_given, "the row has no query. Fill in the cell, or remove the row.")
    return keys


def _check_grades(array: pa.Array, what: str) -> None:
    refuse(array, _values.lengths(array) > 1, f"the {what} {{}} is not one number. Keep one.")
    if _values.is_list(array.type):
        raise BadCell(0, f"the {what} is a list. Store it as a number.")
    if array.null_count < len(array):
        numbers = array.fill_null(0).to_numpy()
        reason = ", which TF-Ranking takes for padding" if what == "label" else ""
        remedy = f"Make {what}s 0 or more, or leave the cell empty."
        refuse(array, numbers < 0, f"the {what} {{}} is negative{reason}. {remedy}")
        refuse(array, ~np.isfinite(numbers), f"the {what} {{}} is not a finite number. {remedy}")
