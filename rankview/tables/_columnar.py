"""Tables that already have types: Parquet, flat Example records, and tables in memory."""

import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview import _files
from rankview._threads import batched
from rankview.errors import DataError, UsageError
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    BatchDecoder,
    Columns,
    OnRead,
    content,
    file_compression,
    read_as_elwc,
    scan_file,
)
from rankview.tables._source import Rows, Source, readable

_BATCH_BYTES = 2**25


class Parquet(Source):
    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        import pyarrow.parquet

        try:
            with self._open() as file:
                parquet = pyarrow.parquet.ParquetFile(file, buffer_size=2**16)
                groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
                rows, size = parquet.metadata.num_rows, sum(g.total_byte_size for g in groups)
                row_size = max(size // max(rows, 1), 4 * len(parquet.schema), 1)
                position = 0
                for batch in parquet.iter_batches(max(1, _BATCH_BYTES // row_size)):
                    table = pa.Table.from_batches([batch])
                    index = [
                        name for name in table.column_names if name.startswith("__index_level_")
                    ]
                    yield Rows(table.drop(index), np.arange(position, position + len(batch)))
                    position += len(batch)
                    on_read(_files.size(self.name) * len(batch) // rows)
        except (pa.ArrowException, OSError) as error:
            raise DataError(
                f"{self.name}: the Parquet file is damaged ({error}). Copy it again."
            ) from None

    def _open(self) -> Any:
        if file_compression(self.name) == "none":
            return (
                _files.open_read(self.name) if _files.is_remote(self.name) else pa.OSFile(self.name)
            )
        file = tempfile.TemporaryFile()  # noqa: SIM115  Parquet is read from its end.
        with readable(self.name):
            file.writelines(content(self.name))
        return file


class FlatExamples(Source):
    def __init__(self, name: str, config: FeatureConfig | None) -> None:
        super().__init__(name)
        self._arrays = {f.name: f for f, _ in config.placed() if f.bytes_of} if config else {}

    def locate(self, position: int) -> str:
        return f"record {position + 1:,}"

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        scan = scan_file(self.name, Columns())
        features, scalars = [], set()
        for (name, _), found in sorted(scan.features.items()):
            if array := self._arrays.get(name):
                features.append(Feature(name, array.dtype, bytes_of=array.bytes_of))
            elif found.lengths:
                features.append(Feature(name, found.dtypes[0]))
                scalars |= {name} if found.lengths == [1] else set()
        if mixed := scan.problems.get("mixed_kinds"):
            problem = f"a record is {mixed.detail} in a file of Example. Keep to one kind."
            raise self.error(mixed.first.number - 1, None, problem)
        decoder = BatchDecoder(FeatureConfig(examples=features, list_size=None))
        size = max(1, scan.records * _BATCH_BYTES // max(8 * _files.size(self.name), 1))
        for records in batched(read_as_elwc([self.name], None, on_read=on_read), size):
            table = decoder.decode(records).to_arrow()
            columns = {
                name: first_values(column.chunk(0)) if name in scalars else column
                for name, column in zip(table.column_names, table.columns)
            }
            yield Rows(pa.table(columns), np.array([record.number - 1 for record in records]))


def first_values(lists: pa.Array) -> pa.Array:
    """Lists of at most one value as scalars, with null for an empty list."""
    is_empty = pc.list_value_length(lists).to_numpy() == 0
    return lists.values.take(pa.array(lists.offsets.to_numpy()[:-1], mask=is_empty))


class InMemory(Source):
    def __init__(self, data: Any, extra_columns: Mapping[str, Any]) -> None:
        super().__init__(f"the {type(data).__name__}")
        columns = [*_named_columns(data), *extra_columns.items()]
        if len({len(values) for _, values in columns}) > 1:
            lengths = ", ".join(f"{name} {len(values):,}" for name, values in columns[-4:])
            raise DataError(f"{self.name}: its columns differ in length ({lengths}). Align them.")
        self._table = pa.table(
            [self._array(*column) for column in columns], [n for n, _ in columns]
        )

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        rows = len(self._table)
        step = max(1, rows * _BATCH_BYTES // max(self._table.nbytes, 1))
        for first in range(0, rows, step):
            yield Rows(self._table.slice(first, step), np.arange(first, min(first + step, rows)))

    def _array(self, name: str, values: Any) -> Any:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        if isinstance(values, np.ndarray) and values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise DataError(f"{self.name}, column {name!r}: {error}. Give it one type.") from None


def is_in_memory(data: Any) -> bool:
    return isinstance(data, np.ndarray | Mapping | pa.Table | pa.RecordBatch) or hasattr(
        data, "iloc"
    )


def _named_columns(data: Any) -> list[tuple[str, Any]]:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(zip(data.schema.names, data.columns))
    if isinstance(data, np.ndarray):
        if data.ndim != 2:
            raise UsageError(
                f"The array must be [documents, features], got the shape {data.shape}."
            )
        return [(str(number), column) for number, column in enumerate(data.T, 1)]
    if hasattr(data, "iloc"):
        data = data.reset_index([n for n in data.index.names if n and n not in data.columns])
    return [(str(name), values) for name, values in data.items()]
