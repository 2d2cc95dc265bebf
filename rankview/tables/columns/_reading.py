"""Sources to typed batches: finds the columns that the options name, and checks every cell."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview._threads import prefetched
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few, suggest
from rankview.features import (
    LABEL_NAMES,
    RUN_ORDER,
    USUAL_TYPES,
    Feature,
    FeatureConfig,
    first_present,
    folded,
    looks_like_id,
    unused_name,
)
from rankview.records import OnRead, length_problem
from rankview.tables import _values
from rankview.tables._values import BadCell, refuse
from rankview.tables.columns._declared import check_roles, declared_columns
from rankview.tables.columns._keys import (
    advice_on_words,
    check_amounts,
    combined_ids,
    graded,
    query_ids,
    whole_times,
)
from rankview.tables.columns._notes import compare_headers, note_negative_grades, note_unmatched
from rankview.tables.columns._numbered import ENTRIES, NumberedFeatures
from rankview.tables.columns._typing import ColumnTyper, parsed_together
from rankview.tables.formats._delimited import Delimited
from rankview.tables.formats._side_files import partition_values, with_side_columns
from rankview.tables.formats._source import MAX_COLUMNS, Rows, Source, TextSource, too_wide

_FOLDER_NAMES = TextSource("")  # Stands for the source of partition values, which are all text.


class TypedBatch(NamedTuple):
    source: Source
    positions: np.ndarray
    queries: pa.Array
    columns: dict[str, pa.Array]


class TableReader:
    """Reads any number of sources under one set of column names and types."""

    def __init__(self, options: ColumnOptions) -> None:
        check_roles(options)
        self.options = options
        self.typers: dict[str, ColumnTyper] = {}
        self.declared = declared_columns(options.config) if options.config else {}
        config = options.config or FeatureConfig()
        self.query: str | None = None
        self.query_parts: Sequence[str] = ()  # If the query id is a combination of columns.
        self.label = options.label or (config.label.name if config.label else None)
        self.doc_id = options.doc_id or (config.document_id.name if config.document_id else None)
        self.grades = options.grades or (config.label.grades if config.label else None)
        self.roles: dict[str, str] = {
            name: role
            for role in ("text", "categorical", "ignore")
            for name in getattr(options, role)
        }
        self.roles |= {options.weight: "weight"} if options.weight else {}
        self.roles |= {name: role for role, name in options.given("log").items() if role != "group"}
        self.in_context = dict.fromkeys(filter(None, [*options.context, options.group]), True)
        self.numbered = NumberedFeatures(options, self.declared)
        self.filled: Counter[str] = Counter()  # Blank cells that were scored as missing.
        self._negative = 0
        self._headers: dict[frozenset[str], str] = {}  # Each set of columns, and its first file.
        # Case and spacing do not count in headers; the spelling asked for, or first seen, is kept.
        asked = [*self.declared, *options.named, *(options.query_names if options.query else ())]
        self._spellings = {folded(name): name for name in asked}

    def read(self, source: Source, on_read: OnRead) -> Iterator[TypedBatch]:
        seen: dict[str, None] = {}
        partitions = partition_values(source.name) if source.is_file else {}
        batch, unnamed = None, set[int]()

        def has_query(names: list[str]) -> bool:
            return first_present(self.options.query_names, names) is not None

        for whole in prefetched(with_side_columns(source, has_query, on_read)):
            for rows in (
                self.numbered.as_columns(whole, source, seen) if len(whole.positions) else ()
            ):
                columns = self._columns(rows, source, unnamed)
                added = {self._spelling(name): value for name, value in partitions.items()}
                added = {name: value for name, value in added.items() if name not in columns}
                columns |= {
                    name: pa.repeat(pa.scalar(value, pa.string()), len(rows.positions))
                    for name, value in added.items()
                }
                seen |= dict.fromkeys(filter(None, columns))
                names = {*self.typers, *self.numbered.names, *seen}
                if sum(
                    map(str.isdigit, names) if source.is_sparse else map(bool, names)
                ) > MAX_COLUMNS + len(partitions) + len(source.side_files):
                    raise too_wide(source.name)
                if batch is None:
                    self._find_query(source, list(columns))
                    self._take_roles(source, list(columns))
                self._find_keys(source, list(columns))
                self.in_context = source.in_context | self.in_context
                batch = self._typed(source, rows.positions, columns, set(added))
                if isinstance(source, Delimited):
                    source.float_columns = self._float_columns(rows.table.column_names)
                yield batch
        if batch is None:
            log.info("%s: it has no rows.", source.name)
            return
        self._require(source, self.options.named, list(seen))
        note_negative_grades(source.name, self._negative)
        self._negative = 0
        if self.declared:
            note_unmatched(source, seen, self._origins(), self._expected(), self.options.is_scoring)
        query, position = batch.queries[-1].as_py(), batch.positions[-1]
        if query.lower() in (b"total", b"totals", b"grand total", b"sum"):
            problem = (
                "this looks like a row of totals. It was read as a list; remove it if it is none."
            )
            log.warning("%s", source.error(position, self.query, problem))

    def _spelling(self, name: str) -> str:
        return name if name in self.declared else self._spellings.setdefault(folded(name), name)

    def _float_columns(self, header: list[str]) -> frozenset[str]:
        """Those whose text nothing else reads."""
        keys = {self.query, *self.query_parts, self.label, self.doc_id}
        times = {name for name, feature in self.declared.items() if feature.role == "time"}
        floats = {name for name, typer in self.typers.items() if typer.takes_floats}
        floats -= keys | times | self.roles.keys()
        return frozenset(n for n in header if {n, self._spellings.get(folded(n), n)} <= floats)

    def _columns(self, rows: Rows, source: Source, unnamed: set[int]) -> dict[str, pa.Array]:
        names = rows.table.column_names
        uses = Counter(map(folded, names))
        columns = {}
        for at, (name, column) in enumerate(zip(names, rows.table.columns)):
            if not name.strip() and not source.is_sparse:
                if column.null_count < len(column) and at not in unnamed:
                    unnamed.add(at)
                    log.warning("%s: a column without a name was left out.", source.header())
                continue
            name = self._spelling(name) if uses[folded(name)] == 1 else name
            if name in columns:
                raise DataError(f"{source.header()}: column {name!r} appears twice. Rename one.")
            columns[name] = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return columns

    def _find_query(self, source: Source, names: list[str]) -> None:
        options, declared = self.options, self.options.config and self.options.config.query_id
        if source.has_header:
            self._require(source, options.named, names)
        if self.query is None:
            if options.query and options.query not in names:
                self.query_parts = options.query_names[1:]
            elif not options.query and declared and declared.name not in names:
                self.query_parts = declared.made_from or ()
            if self.query_parts:
                self.query = declared.name if declared else unused_name("qid", names)
                self.in_context |= dict.fromkeys(self.query_parts, True)
        if self.query_parts:
            self._require(source, self.query_parts, names)
            return
        wanted = [self.query] if self.query else options.query_names
        if not (query := first_present(wanted, names)):
            self._require(source, wanted if len(wanted) == 1 else [], names)
            remedy = "Name it with --query."
            if isinstance(source, Delimited):
                remedy += " If the first row is data, name the columns with --columns."
                remedy += " Name the separator with --delimiter." * (len(names) == 1)
            raise DataError(
                f"{source.header()}: no column has a usual name for the query id. "
                f"The columns are: {first_few(names)}. {remedy}"
            )
        self.query = query

    def _take_roles(self, source: Source, names: list[str]) -> None:
        for name, role in source.roles.items():
            option = "weight" if "weight" in role else role
            is_overruled = option in ("weight", "position", "baseline") and getattr(
                self.options, option
            ) not in (None, name)
            if is_overruled:
                log.warning("%s: --%s is used in place of its own %r.", source.name, option, name)
            if name not in self.options.named and name not in self.query_parts:
                self.roles.setdefault(self._spelling(name), "ignore" if is_overruled else role)
        if source.has_header and not self.declared:
            own = frozenset(
                name
                for name in names
                if self.roles.get(name) != "ignore" and name not in source.roles
            )
            if own not in self._headers and self._headers:
                compare_headers(
                    next(iter(self._headers.items())), (own, source.name), [self.label, self.doc_id]
                )
            self._headers.setdefault(own, source.name)

    def _find_keys(self, source: Source, names: list[str]) -> None:
        """A label or a document id can first appear late, but not after it has been a feature."""
        if self.options.config or (self.label and self.doc_id):
            return
        named = {*self.options.named, *self.query_parts, self.query}
        free = [name for name in names if name not in named and name not in self.typers]
        self.doc_id = self.doc_id or first_present(source.document_names, free)
        if not self.label:
            self.label = first_present(LABEL_NAMES, free)
            if self.label and folded(self.label) == "rating":  # It is as often a feature.
                log.info(
                    "%r is taken for the label. If it is not, name the label with --label.",
                    self.label,
                )

    def _require(self, source: Source, wanted: Sequence[str], names: list[str]) -> None:
        for name in wanted:
            if name not in names:
                raise DataError(
                    f"{source.header()}: there is no column {name!r}. {suggest(name, names)}"
                )

    def _origins(self) -> dict[str, tuple[str, Feature]]:
        """The column that feeds each declared one: its namesake, unless an option names another."""
        config = self.options.config or FeatureConfig()
        keys = (
            (config.query_id, self.query),
            (config.label, self.label),
            (config.document_id, self.doc_id),
        )
        others = {feature.name: column for feature, column in keys if feature and column}
        return {name: (others.get(name, name), feature) for name, feature in self.declared.items()}

    def _expected(self) -> set[Any]:
        ignored = (name for name, role in self.roles.items() if role == "ignore")
        return {self.query, *self.query_parts, *ignored, RUN_ORDER}

    def _typed(
        self,
        source: Source,
        positions: np.ndarray,
        columns: dict[str, pa.Array],
        partitions: set[str],
    ) -> TypedBatch:
        nothing = pa.nulls(len(positions))
        absent = pa.array(np.zeros(len(positions))) if source.is_sparse else nothing
        origin, typed, raw = self.query, {}, nothing
        try:
            parts = []
            for origin in self.query_parts or [str(self.query)]:
                parts.append(query_ids(columns.get(origin, nothing)))
            columns[str(self.query)] = queries = (
                combined_ids(parts) if self.query_parts else parts[0]
            )
            wanted: dict[str, tuple[str, Feature | None]] = {**self._origins()} or {
                name: (name, None) for name in columns if self.roles.get(name) != "ignore"
            }
            if ENTRIES in columns:
                wanted = {
                    name: pair
                    for name, pair in wanted.items()
                    if name not in self.numbered.declared
                }
                wanted[ENTRIES] = ENTRIES, None
            for name, (origin, _) in wanted.items():
                if name not in self.typers:
                    self.typers[name] = ColumnTyper(self._dtype(name, source), origin == self.label)
            if isinstance(source, Delimited) and len(wanted) > len(positions):
                columns |= self._parsed_together(columns, source)
            for name, (origin, feature) in wanted.items():
                if feature and origin not in columns and length_problem(feature, 0):
                    self._require(source, [] if source.is_sparse else [origin], list(columns))
                raw = columns.get(origin, absent if name.isdigit() else nothing)
                is_words = self.grades and origin == self.label != source.graded_label
                cells = graded(raw, self.grades or {}) if is_words else raw
                if (feature.role if feature else self.roles.get(name)) == "time":
                    cells = whole_times(cells)
                array = self.typers[name].convert(
                    cells, _FOLDER_NAMES if origin in partitions else source.origin_of(origin)
                )
                if origin == self.label and source.has_negative_grades:
                    self._negative += pc.sum(pc.less(array, 0)).as_py()
                    array = pc.max_element_wise(array, pa.scalar(0, array.type))
                typed[name] = self._checked(array, feature, origin, source)
        except BadCell as bad:
            fault = advice_on_words(raw, bad) if origin == self.label else bad
            raise source.error(positions[fault.row], origin, fault.problem) from None
        except pa.ArrowException as error:
            problem = (
                f"its values cannot be read ({error}). "
                "Store them as text or numbers, or --ignore it."
            )
            raise source.error(positions[0], origin, problem) from None
        return TypedBatch(source, positions, queries, typed)

    def _parsed_together(self, columns: dict[str, pa.Array], source: Source) -> dict[str, pa.Array]:
        names = [
            name
            for name, typer in self.typers.items()
            if typer.takes_numbers and name in columns and columns[name].type == pa.string()
        ]
        if not names or source.decimal_comma:
            return {}
        return dict(zip(names, parsed_together([columns[name] for name in names])))

    def _dtype(self, name: str, source: Source) -> str | None:
        role = self.roles.get(name, "")
        if name in self.declared:
            return self.declared[name].dtype
        if name == self.label:
            return "float32" if any(grade % 1 for grade in (self.grades or {}).values()) else None
        if role in ("text", "categorical") or name in (
            self.query,
            self.doc_id,
            self.options.group,
            ENTRIES,
        ):
            return "string"
        if "weight" in role or role == "unretrieved" or (source.is_sparse and name.isdigit()):
            return "float32"
        return USUAL_TYPES.get(role) or ("string" if looks_like_id(name) else None)

    def _checked(
        self, array: pa.Array, feature: Feature | None, origin: str, source: Source
    ) -> pa.Array:
        is_weight = "weight" in (str(feature.role) if feature else self.roles.get(origin, ""))
        if origin == self.label or is_weight:
            check_amounts(array, "weight" if is_weight else "label")
        elif feature and feature.length:
            is_zero_by_default = (
                source.is_sparse and feature.dtype == "float32" and feature.default_value == 0
            )
            if is_zero_by_default or (self.options.is_scoring and feature.default_value is None):
                array = self._with_gaps_marked(array, feature, is_counted=not is_zero_by_default)
            counts = _values.lengths(array)
            for count in np.flatnonzero(np.bincount(counts)):
                if problem := length_problem(feature, int(count)):
                    refuse(array, counts == count, f"the cell {problem}")
        return array

    def _with_gaps_marked(self, array: pa.Array, feature: Feature, is_counted: bool) -> pa.Array:
        """Writes out the value for "missing", where leaving a cell out would not mean that."""
        counts = _values.lengths(array)
        if counts.all():
            return array
        self.filled += Counter({feature.name: int((counts == 0).sum()) * is_counted})
        filled = _values.with_gaps_filled(array, feature, _values.MISSING[feature.dtype])
        self.typers[feature.name].is_list |= feature.length != 1
        return filled if self.typers[feature.name].is_list else filled.flatten()
