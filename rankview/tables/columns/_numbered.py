"""The numbered features of LibSVM rows and sparse matrices.

Where most are present, each becomes a column. Where few are, a row's values are encoded at once
and travel as one cell, so that time, memory and the records grow only with the values present.
"""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import Feature, is_numbered, is_sparse
from rankview.records import float_entries, splits_of
from rankview.tables._values import COARSE_IN_FLOAT32, BadCell
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._source import MAX_CELLS, MAX_COLUMNS, Cells, Rows, Source, too_wide

ENTRIES = ""  # The name of the column of those cells.
_SPARSE_BELOW = 0.25
_FEW_FEATURES = 16


class NumberedFeatures:
    def __init__(self, options: ColumnOptions, declared: Mapping[str, Feature]) -> None:
        own = options.config.examples if options.config else ()
        self.declared = {feature.name for feature in own if is_sparse(feature)}
        self._has_config = bool(options.config)
        # These have a role or a declaration that needs a column.
        self._apart = {*options.named, *options.query_names, *declared.keys() - self.declared}
        self.is_sparse: bool | None = False if options.pack else None  # Settled by the first rows.
        self.names: dict[str, None] = {}  # Those in the entries.
        self.large: dict[str, ColumnTyper] = {}  # Watches those that float32 may round.

    def as_columns(self, rows: Rows, source: Source, seen: dict[str, None]) -> Iterator[Rows]:
        """Adds the name of each feature to `seen`."""
        if rows.cells is None:
            if self.is_sparse and any(map(is_numbered, rows.table.column_names)):
                raise DataError(
                    f"{source.name}: it cannot be read after sparse LibSVM files. Name it first."
                )
            self.is_sparse = self.is_sparse or False
            yield rows
            return
        encoded = pa.array(rows.cells.ids).dictionary_encode()
        if len(encoded.dictionary) > MAX_COLUMNS:
            raise too_wide(source.name)
        names = list(map(str, encoded.dictionary.to_pylist()))
        seen |= dict.fromkeys(names)
        cells = rows.cells._replace(ids=encoded.indices.to_numpy().astype(np.int64))
        if self.is_sparse is None:
            width = max(len(names), len(self.declared))
            self.is_sparse = width > _FEW_FEATURES and len(cells.ids) < _SPARSE_BELOW * width * len(
                rows.positions
            )
        table = rows.table
        if self.is_sparse:
            is_apart = np.array([name in self._apart for name in names], bool)
            is_kept = ~is_apart & np.array(
                [name in self.declared or not self._has_config for name in names], bool
            )
            entries = self._entries(*_chosen(cells, names, is_kept), rows.positions, source)
            table = table.append_column(ENTRIES, entries)
            cells, names = _chosen(cells, names, is_apart)
        step = MAX_CELLS // max(len(names), 1)
        for first in range(0, len(table), step):
            part, within = (
                table.slice(first, step),
                slice(*cells.rows.searchsorted([first, first + step])),
            )
            matrix = np.zeros((len(names), len(part)))
            matrix[cells.ids[within], cells.rows[within] - first] = cells.values[within]
            has_gaps = bool(np.isnan(cells.values[within]).any())
            arrays = [*part.columns, *(pa.array(column, from_pandas=has_gaps) for column in matrix)]
            yield Rows(
                pa.table(arrays, [*part.column_names, *names]), rows.positions[first : first + step]
            )

    def _entries(
        self, cells: Cells, names: list[str], positions: np.ndarray, source: Source
    ) -> pa.Array:
        self.names |= dict.fromkeys(names)
        large = np.flatnonzero(abs(cells.values) >= COARSE_IN_FLOAT32)
        large = large[np.argsort(cells.ids[large], kind="stable")]
        for group in (
            np.split(large, np.flatnonzero(np.diff(cells.ids[large])) + 1) if len(large) else ()
        ):
            name = names[cells.ids[group[0]]]
            try:
                self.large.setdefault(name, ColumnTyper("float32")).convert(
                    pa.array(cells.values[group]), source
                )
            except BadCell as bad:
                raise source.error(
                    positions[cells.rows[group[bad.row]]], name, bad.problem
                ) from None
        splits = splits_of(np.bincount(cells.rows, minlength=len(positions)))
        return float_entries(names, cells.ids, cells.values, splits)


def _chosen(cells: Cells, names: list[str], is_chosen: np.ndarray) -> tuple[Cells, list[str]]:
    kept = is_chosen[cells.ids]
    slots = (np.cumsum(is_chosen) - 1)[cells.ids[kept]]
    return Cells(cells.rows[kept], slots, cells.values[kept]), list(
        itertools.compress(names, is_chosen)
    )
