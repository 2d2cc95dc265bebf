"""Reads a LibSVM file as a table with the names of `--columns`.

1 qid:7 2:0.5   under   label,qid,bm25,recency   ->   label 1, qid "7", bm25 0.0, recency 0.5
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import first_few, plural
from rankview.records import OnRead
from rankview.tables.formats._source import Cells, Rows, dense_parts
from rankview.tables.formats.libsvm._libsvm import LibSvm


class NamedLibSvm(LibSvm):
    """The names are those of the label, of the query id if rows have one, and of the features.

    Features count from 0 if the first rows have a feature 0, and otherwise from 1.
    """

    is_sparse = False

    def __init__(self, name: str, options: ColumnOptions, side_files: Mapping[str, str]) -> None:
        super().__init__(name, options.encoding, side_files)
        self._names = list(options.columns)

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        first_id = None
        unseen: dict[str, None] = {}
        for table, positions, cells in super().batches(on_read):
            assert cells is not None
            keys = [key for key in ("label", "qid") if key in table.column_names]
            names = self._names[len(keys) :]
            if first_id is None:
                first_id = int(cells.ids.min(initial=1))
                unseen = dict.fromkeys(names)
                self.in_context |= dict.fromkeys(names, False)

            cells = cells._replace(ids=cells.ids.astype(np.int64) - first_id)
            self._require_names(cells, first_id, len(names), positions)
            for index in np.unique(cells.ids):
                unseen.pop(names[index], None)
            new_keys = dict(zip(keys, self._names))
            renamed = [new_keys.get(name, name) for name in table.column_names]
            yield from dense_parts(pa.table(table.columns, renamed), positions, cells, names)
        if unseen:
            log.warning("%s: no row has a value for %s, read as 0.", self.name, first_few(unseen))

    def _require_names(
        self, cells: Cells, first_id: int, count: int, positions: np.ndarray
    ) -> None:
        is_unnamed = (cells.ids < 0) | (cells.ids >= count)
        if not is_unnamed.any():
            return
        cell = is_unnamed.argmax()
        problem = (
            f"--columns has no name for the feature {cells.ids[cell] + first_id}: it names "
            f"{plural(count, 'feature')}, from {first_id} on. "
            "Name the label, any query id, and then every feature."
        )
        raise self.error(positions[cells.rows[cell]], None, problem)
