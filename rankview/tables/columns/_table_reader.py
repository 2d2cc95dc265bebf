"""Reads sources as typed batches, under one set of column names, roles and types."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from rankview.console import log, named
from rankview.features import (
    MISSING_INTEGER,
    RUN_ORDER,
    Feature,
    FeatureConfig,
    as_float,
    new_names,
    values_of_setting,
    with_each_feature,
)
from rankview.options import ColumnOptions
from rankview.records import OnRead
from rankview.tables.columns._batch_typer import BatchTyper, RawBatch, TypedBatch
from rankview.tables.columns._column_typer import ColumnTyper, absorb_typers
from rankview.tables.columns._declared import check_roles, declared_columns
from rankview.tables.columns._headers import HeaderComparer, Spellings, require_columns
from rankview.tables.columns._keys import is_word_for_totals
from rankview.tables.columns._notes import note_lacking, note_negative_grades, note_undeclared
from rankview.tables.columns._numbered import NumberedFeatures
from rankview.tables.columns._roles import ColumnRoles
from rankview.tables.formats._feature_logs import FeatureLogs
from rankview.tables.formats._paths import partition_values
from rankview.tables.formats._side_columns import with_side_columns
from rankview.tables.formats._source import MAX_COLUMNS, RISE_TIMES, RISES, Rows, Source, too_wide
from rankview.tables.formats.delimited._delimited import Delimited
from rankview.tables.shapes._document_rows import reshaped
from rankview.threads import prefetched


class TableReader:
    """Reads any number of sources, and keeps what it learns of their columns."""

    def __init__(self, options: ColumnOptions) -> None:
        check_roles(options)
        declared = declared_columns(options.config) if options.config else {}
        self.options = options
        self.roles = ColumnRoles(options, declared)
        self.numbered = NumberedFeatures(options, declared)
        self._spellings = Spellings(options, declared)
        self._new_names = new_names(options.config) if options.config else {}
        self._headers = HeaderComparer()
        self._batch_typer = BatchTyper(options, self.roles, self.numbered)
        self.libsvm_ids: dict[str, int] = values_of_setting(options.config, "libsvm_id")

    @property
    def typers(self) -> dict[str, ColumnTyper]:
        """The type and the statistics of each column so far."""
        return self._batch_typer.typers

    @property
    def filled(self) -> Counter[str]:
        """How many blank cells of each column were scored as missing."""
        return self._batch_typer.filled

    @property
    def date_columns(self) -> list[str]:
        return [name for name, typer in self.typers.items() if typer.holds_dates]

    def decisions(self) -> dict[Hashable, object]:
        """This and the next two let workers read files side by side. See `read_in_order`."""
        by_subject: dict[Hashable, Mapping[Any, object]] = {
            "roles": self.roles.decisions(),
            "numbered": self.numbered.decisions(),
            "spellings": self._spellings.decisions(),
            "headers": self._headers.decisions(),
            "libsvm": {"ids": dict(self.libsvm_ids)},
            **{("column", name): typer.decisions() for name, typer in self.typers.items()},
        }
        return {
            (subject, name): value
            for subject, decisions in by_subject.items()
            for name, value in decisions.items()
        }

    def without_counts(self) -> "TableReader":
        reader = copy.deepcopy(self)
        reader.typers.update({name: each.without_counts() for name, each in self.typers.items()})
        reader.filled.clear()
        reader._batch_typer.negative_grades = 0
        return reader

    def absorb(self, later: "TableReader") -> None:
        self.roles.absorb(later.roles)
        self.numbered.absorb(later.numbered)
        self._spellings.absorb(later._spellings)
        self._headers.absorb(later._headers)
        self.libsvm_ids |= later.libsvm_ids
        self.filled.update(later.filled)
        absorb_typers(self.typers, later.typers)

    def as_read(self, config: FeatureConfig) -> FeatureConfig:
        """Returns the config of what was read to score: with the gaps and fractions of integers."""
        expected = self.options.expected

        def as_read(feature: Feature) -> Feature:
            if not expected or feature.name not in expected.quantities:
                return feature
            if self.typers[feature.name].numbers.is_widened:
                return as_float(feature)
            if feature.default_value is None:
                return dataclasses.replace(feature, default_value=MISSING_INTEGER)
            return feature

        return with_each_feature(config, as_read)

    def read(self, source: Source, on_read: OnRead) -> Iterator[TypedBatch]:
        """Yields a source's rows typed and checked, and then notes what the user should know."""
        partitions = partition_values(source.name) if source.is_file else {}
        seen: dict[str, None] = {}  # The source's columns and numbered features, in order.
        noted_unnamed: set[int] = set()
        batch = None
        source.libsvm_ids |= self.libsvm_ids
        for rows in self._rows_of(source, on_read, seen):
            raw = self._name_columns(rows, source, partitions, noted_unnamed)
            names = list(raw.columns)
            seen |= dict.fromkeys(name for name in names if name)
            self._check_width(source, seen, len(partitions))
            if batch is None:
                self._start_source(source, names)
            self.roles.find_label_and_doc_id(source, names, features=self.typers)
            self.roles.adopt_places(source, self._spellings)
            batch = self._batch_typer.convert(raw)
            if isinstance(source, Delimited):
                header = rows.table.column_names
                unparsed = [name for name in header if source.origin_of(name) is source]
                source.float_columns = self._float_columns(unparsed)
            yield batch
        if batch is None:
            log.info("%s: it has no rows.", source.name)
        else:
            self._finish_source(source, list(seen), batch)

    def _rows_of(self, source: Source, on_read: OnRead, seen: dict[str, None]) -> Iterator[Rows]:
        """Yields the batches that have rows. Side files, logs and numbered features are columns."""
        logs = FeatureLogs(source, [*self.roles.declared, *self.options.mentioned])
        batches = prefetched(with_side_columns(source, self.options.query_names, on_read))
        for rows in reshaped(batches, source, self.options):
            for expanded in logs.expand(rows):
                yield from self.numbered.as_columns(expanded, source, seen)

    def _name_columns(
        self,
        rows: Rows,
        source: Source,
        partitions: Mapping[str, str | None],
        noted_unnamed: set[int],
    ) -> RawBatch:
        """Returns the columns under their settled names, and after them those of the folders."""
        columns = self._spellings.columns_of(rows.table, source, noted_unnamed)
        for old, new in self._new_names.items():
            if old in columns:
                columns.setdefault(new, columns.pop(old))
        partition_columns = {}
        for name, value in partitions.items():
            name = self._spellings.settle(name)
            if name not in columns:
                cell = pa.scalar(value, pa.string())
                partition_columns[name] = pa.repeat(cell, len(rows.positions))
        return RawBatch(source, rows.positions, columns | partition_columns, set(partition_columns))

    def _check_width(self, source: Source, seen: dict[str, None], partition_count: int) -> None:
        """Raises if all sources so far have too many columns between them."""
        names = {*self.typers, *self.numbered.names, *seen}
        if source.is_sparse:
            width = sum(map(str.isdigit, names))
        else:
            width = sum(1 for name in names if name)
        if width > MAX_COLUMNS + partition_count + len(source.side_files):
            raise too_wide(source.name)

    def _start_source(self, source: Source, names: list[str]) -> None:
        """Checks the columns of a source's first batch, and learns their roles."""
        roles = self.roles
        if source.has_header:
            require_columns(source, self.options.mentioned, names)
        roles.find_query(source, names)
        roles.find_declared_doc_id(names)
        roles.adopt_roles(source, self._spellings)
        if source.has_header and not roles.declared:
            compared = frozenset(
                name for name in names if not roles.is_ignored(name) and name not in source.roles
            )
            self._headers.compare(source.name, compared, keys=[roles.label, roles.doc_id])

    def _float_columns(self, header: list[str]) -> frozenset[str]:
        """Returns the names in a header whose cells the source may parse as floats."""
        floats = self._batch_typer.float_columns()
        return frozenset(
            name for name in header if name in floats and self._spellings.look_up(name) in floats
        )

    def _finish_source(self, source: Source, seen: list[str], last_batch: TypedBatch) -> None:
        """Makes the checks and the notes that need all of a source's rows."""
        require_columns(source, self.options.mentioned, seen)
        self.libsvm_ids |= {
            self._spellings.look_up(name): number for name, number in source.libsvm_ids.items()
        }
        note_negative_grades(source.name, self._batch_typer.negative_grades)
        self._batch_typer.negative_grades = 0
        if self.roles.declared:
            self._note_unmatched(source, seen)
        *earlier_query, last_query = last_batch.queries[-2:].to_pylist()
        if is_word_for_totals(last_query) and earlier_query != [last_query]:
            problem = "this looks like a row of totals, and would count as a list. Remove it."
            raise source.error(last_batch.positions[-1], self.roles.query, problem)

    def _note_unmatched(self, source: Source, seen: list[str]) -> None:
        """Warns of the columns that only the file has, and of those that only the config has."""
        roles = self.roles
        features = {
            column: roles.declared[name] for name, column in roles.feeding_columns().items()
        }
        known = {*features, roles.query, *roles.query_parts, RUN_ORDER, RISE_TIMES, RISES}
        undeclared = [name for name in seen if name not in known and not roles.is_ignored(name)]
        if not self.options.only_counts:
            note_undeclared(source, undeclared, self.options.is_scoring)
        if self.options.is_scoring:
            inputs = {name: feature for name, feature in features.items() if feature.is_input}
            features = {name: feature for name, feature in inputs.items() if name != roles.label}
        require_columns(source, roles.history_keys(seen), seen)
        if (expected := self.options.expected) and not source.is_sparse:
            needed = [name for name in features if name not in expected.optional]
            advice = (
                "The model reads it. Add it, with blank cells where it is not known, or join it "
                f"with {named('documents')} or {named('join')}."
            )
            require_columns(source, needed, seen, advice)
            features = {}  # The others may be left out.
        note_lacking(source, features, set(seen))
