"""Joins and sorts more rows than memory holds, in DuckDB."""

import contextlib
import errno
import importlib.util
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rankview.errors import UsageError
from rankview.tables._values import Arrays, concatenated
from rankview.threads import core_count

_MEMORY_A_THREAD = 300  # In MB. The rest waits in TMPDIR.
_LEAST_MEMORY = 600
_ROWS_AT_ONCE = 2**16
# The other modules take only large strings.
_ARROW_SETTINGS = "SET GLOBAL arrow_large_buffer_size = true"

Columns = Mapping[str, pa.Array | np.ndarray]


class Database:
    """Temporary tables, which last as long as `stack`. Users' text goes in only as values."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        if importlib.util.find_spec("duckdb") is None:
            raise UsageError(
                "Joining events and counting a history need DuckDB, which the scoring-only install "
                "leaves out. Add it with `pip install duckdb`."
            )
        import duckdb

        settings: dict[str, Any] = {
            "threads": core_count(),
            "memory_limit": f"{max(_MEMORY_A_THREAD * core_count(), _LEAST_MEMORY)}MB",
            # DuckDB makes this folder only if it needs it, and then removes it.
            "temp_directory": os.path.join(tempfile.gettempdir(), f"rankview-{uuid.uuid4().hex}"),
            "autoinstall_known_extensions": False,
        }
        self._connection = stack.enter_context(duckdb.connect(config=settings))
        self._tables: set[str] = set()
        self.run(_ARROW_SETTINGS)
        self.run("SET enable_progress_bar = false")

    def append(self, table: str, columns: Columns) -> None:
        """Adds rows to a table, which the first call makes."""
        from pyarrow.dataset import dataset

        start = f"INSERT INTO {table}" if table in self._tables else f"CREATE TABLE {table} AS"
        self._tables.add(table)
        # DuckDB takes no plain table of an older Arrow.
        self._connection.register("new_rows", dataset(pa.table(dict(columns))))
        self.run(f"{start} FROM new_rows")
        self._connection.unregister("new_rows")

    def sort(self, table: str, column: str) -> None:
        """Orders a table, so that `between` reads only the rows that it returns."""
        self.run(f"CREATE OR REPLACE TABLE {table} AS FROM {table} ORDER BY {column}")

    def run(self, statement: str) -> None:
        with _plain_errors():
            self._connection.execute(statement)

    def first_row(self, query: str) -> tuple[Any, ...]:
        with _plain_errors():
            return self._connection.execute(query).fetchall()[0]

    def between(self, table: str, column: str, start: int, end: int) -> Arrays:
        """Returns in their order the rows whose `column` is from `start` up to `end`."""
        query = f"FROM {table} WHERE {column} >= {start:d} AND {column} < {end:d}"
        with _plain_errors():
            rows = self._connection.sql(query).to_arrow_table()
        return {name: _joined(rows[name]) for name in rows.column_names}

    def batches(self, query: str) -> Iterator[Arrays]:
        """Yields a query's rows. Other tables may be changed meanwhile."""
        with _plain_errors(), self._connection.cursor() as cursor:
            for batch in cursor.sql(query).to_arrow_reader(_ROWS_AT_ONCE):
                yield dict(zip(batch.schema.names, batch.columns))

    def groups(self, table: str, column: str, then: str) -> Iterator[Arrays]:
        """Yields a table's rows in order, with all that are equal in `column` in one batch."""
        held: list[Arrays] = []
        for batch in self.batches(f"FROM {table} ORDER BY {column}, {then}"):
            values = batch[column].to_numpy()
            if last_group := int(values.searchsorted(values[-1])):
                held.append({name: cells[:last_group] for name, cells in batch.items()})
                yield concatenated(held)
                held = []
            held.append({name: cells[last_group:] for name, cells in batch.items()})
        yield concatenated(held) if held else self.between(table, column, 0, 0)


def _joined(column: pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.array([], column.type)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException:  # It is also what a full temporary folder gives.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir()) from None
    except duckdb.IOException as error:
        raise OSError(errno.EIO, str(error), tempfile.gettempdir()) from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise
