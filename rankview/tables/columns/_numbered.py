"""Turns the numbered features of LibSVM rows and sparse matrices into columns.

Where most are present, each becomes a column. Where few are, a row's values are encoded at once
and travel as one cell, so that time, memory and the records grow only with the values present.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankview.errors import DataError
from rankview.features import Feature, is_numbered, is_sparse
from rankview.options import ColumnOptions
from rankview.records import float_entries, splits_of
from rankview.tables._values import COARSE_IN_FLOAT32, BadCell
from rankview.tables.columns._column_typer import ColumnTyper, absorb_typers
from rankview.tables.formats._source import MAX_COLUMNS, Cells, Rows, Source, dense_parts, too_wide

ENTRIES = ""  # The name of the column of those cells.
_SPARSE_BELOW = 0.25  # The share of the values that are present.
_FEW_FEATURES = 16  # Up to this many are always columns.


class _NamedCells(NamedTuple):
    """Like `Cells`, but each cell's feature is an index into `names`."""

    rows: np.ndarray
    features: np.ndarray
    values: np.ndarray
    names: list[str]

    def select(self, is_chosen: np.ndarray) -> "_NamedCells":
        """Keeps the features whose entry in `is_chosen` is true, and numbers them anew."""
        is_kept = is_chosen[self.features]
        new_indices = np.cumsum(is_chosen) - 1
        return _NamedCells(
            self.rows[is_kept],
            new_indices[self.features[is_kept]],
            self.values[is_kept],
            list(itertools.compress(self.names, is_chosen)),
        )


class NumberedFeatures:
    """The numbered features of all the sources of one conversion."""

    def __init__(self, options: ColumnOptions, declared: Mapping[str, Feature]) -> None:
        examples = options.config.examples if options.config else ()
        self.declared = {feature.name for feature in examples if is_sparse(feature)}
        self._has_config = bool(options.config)
        # These have a role or a declaration that needs a column.
        self._need_columns = {
            *options.mentioned,
            *options.query_names,
            *(declared.keys() - self.declared),
        }
        # Settled by the first rows, unless the features are to be packed.
        self._uses_entries: bool | None = False if options.pack else None
        self.names: dict[str, None] = {}  # Those in the entries, in order.
        self.large_value_typers: dict[str, ColumnTyper] = {}  # They watch what float32 may round.

    def decisions(self) -> dict[str, object]:
        return {"entries": self._uses_entries}

    def absorb(self, later: "NumberedFeatures") -> None:
        if self._uses_entries is None:
            self._uses_entries = later._uses_entries
        self.names |= later.names
        absorb_typers(self.large_value_typers, later.large_value_typers)

    def as_columns(self, rows: Rows, source: Source, seen: dict[str, None]) -> Iterator[Rows]:
        """Yields the batch, perhaps in parts, with its cells in the table.

        It adds the name of each numbered feature to `seen`.
        """
        if rows.cells is None:
            self._accept_dense_table(rows.table, source)
            yield rows
            return
        cells = _with_names(rows.cells, source)
        seen |= dict.fromkeys(cells.names)
        if self._uses_entries is None:
            self._uses_entries = self._are_few_present(cells, len(rows.positions))
        table = rows.table
        if self._uses_entries:
            needs_column = np.array([name in self._need_columns for name in cells.names], bool)
            is_wanted = np.array(
                [not self._has_config or name in self.declared for name in cells.names], bool
            )
            entries = self._encode(cells.select(is_wanted & ~needs_column), rows.positions, source)
            table = table.append_column(ENTRIES, entries)
            cells = cells.select(needs_column)
        by_index = Cells(cells.rows, cells.features, cells.values)
        yield from dense_parts(table, rows.positions, by_index, cells.names)

    def _accept_dense_table(self, table: pa.Table, source: Source) -> None:
        if self._uses_entries is None:
            self._uses_entries = False
        if self._uses_entries and any(is_numbered(name) for name in table.column_names):
            raise DataError(
                f"{source.name}: it cannot be read after sparse LibSVM files. Name it first."
            )

    def _are_few_present(self, cells: _NamedCells, row_count: int) -> bool:
        width = max(len(cells.names), len(self.declared))
        return width > _FEW_FEATURES and len(cells.values) < _SPARSE_BELOW * width * row_count

    def _encode(self, cells: _NamedCells, positions: np.ndarray, source: Source) -> pa.Array:
        """Returns each row's values as the bytes that they take in a record."""
        self.names |= dict.fromkeys(cells.names)
        self._check_large_values(cells, positions, source)
        splits = splits_of(np.bincount(cells.rows, minlength=len(positions)))
        return float_entries(cells.names, cells.features, cells.values, splits)

    def _check_large_values(
        self, cells: _NamedCells, positions: np.ndarray, source: Source
    ) -> None:
        """Passes each feature's large values through a typer, as those of a column would be."""
        large = np.flatnonzero(abs(cells.values) >= COARSE_IN_FLOAT32)
        if not large.size:
            return
        large = large[np.argsort(cells.features[large], kind="stable")]
        feature_starts = np.flatnonzero(np.diff(cells.features[large])) + 1
        for indices in np.split(large, feature_starts):
            name = cells.names[cells.features[indices[0]]]
            typer = self.large_value_typers.setdefault(name, ColumnTyper("float32"))
            try:
                typer.convert(pa.array(cells.values[indices]), source)
            except BadCell as bad:
                row = cells.rows[indices[bad.row]]
                raise source.error(positions[row], name, bad.problem) from None


def _with_names(cells: Cells, source: Source) -> _NamedCells:
    encoded = pa.array(cells.ids).dictionary_encode()
    if len(encoded.dictionary) > MAX_COLUMNS:
        raise too_wide(source.name)
    names = [str(feature_id) for feature_id in encoded.dictionary.to_pylist()]
    return _NamedCells(cells.rows, encoded.indices.to_numpy().astype(np.int64), cells.values, names)
