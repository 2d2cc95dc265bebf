"""Files that already have types: Parquet, Arrow and flat Example records."""

import base64
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview import storage
from rankview._progress import log
from rankview._threads import batched
from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import BatchDecoder, OnRead, file_compression, read_as_elwc, read_blocks
from rankview.records.checks import scan_file
from rankview.tables._values import is_category_of_numbers
from rankview.tables.formats._source import BATCH_BYTES, Rows, Source, readable


class Parquet(Source):
    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        position = 0
        try:
            with self._open() as file:
                for batch, share in self._record_batches(file):
                    table = pa.Table.from_batches([batch])
                    index = [
                        name for name in table.column_names if name.startswith("__index_level_")
                    ]
                    if index and not position:
                        log.info("%s: left out the index of pandas, which has no name.", self.name)
                    yield Rows(table.drop(index), np.arange(position, position + len(batch)))
                    position += len(batch)
                    on_read(int(storage.size(self.name) * share))
        except (pa.ArrowException, OSError) as error:
            storage.raise_if_unread(error)
            raise DataError(
                f"{self.name}: the {type(self).__name__} file is damaged ({error}). Copy it again."
            ) from None

    def _record_batches(self, file: Any) -> Iterator[tuple[pa.RecordBatch, float]]:
        """Each with its share of the file."""
        import pyarrow.parquet

        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=2**16)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        rows, size = parquet.metadata.num_rows, sum(g.total_byte_size for g in groups)
        self.roles |= dict.fromkeys(_categories(parquet.metadata.metadata or {}), "categorical")
        row_size = max(size // max(rows, 1), 4 * len(parquet.schema), 1)
        for batch in parquet.iter_batches(max(1, BATCH_BYTES // row_size)):
            yield batch, len(batch) / max(rows, 1)

    def _open(self) -> Any:
        if file_compression(self.name) == "none" and not storage.is_remote(self.name):
            return pa.OSFile(storage.on_disk(self.name))
        file = tempfile.TemporaryFile()  # noqa: SIM115  It is read from many places at once.
        with readable(self.name):
            file.writelines(read_blocks(self.name))
        file.seek(0)
        return file


def _categories(metadata: Mapping[bytes, bytes]) -> list[str]:
    """Arrow reads a category of numbers back as plain numbers, though it stored the difference."""
    if b"ARROW:schema" not in metadata:
        return []
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
    return [field.name for field in schema if is_category_of_numbers(field.type)]


class Arrow(Parquet):
    """Feather, and Arrow's file and stream formats."""

    def _record_batches(self, file: Any) -> Iterator[tuple[pa.RecordBatch, float]]:
        import pyarrow.feather

        signature, _ = file.read(4), file.seek(0)
        if signature == b"ARRO":
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = (
                pyarrow.feather.read_table(file).to_batches()
                if signature == b"FEA1"
                else pa.ipc.open_stream(file)
            )
        for batch in batches:
            batch.validate(full=True)  # Arrow trusts the offsets in a file.
            step = max(1, len(batch) * BATCH_BYTES // max(batch.nbytes, 1))
            yield from ((batch.slice(first, step), 0) for first in range(0, len(batch), step))


class FlatExamples(Source):
    def __init__(self, name: str, config: FeatureConfig | None) -> None:
        super().__init__(name)
        self._arrays = {f.name: f for f, _ in config.placed() if f.bytes_of} if config else {}

    def locate(self, position: int) -> str:
        return f"record {position + 1:,}"

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        scan = scan_file(self.name, ColumnOptions())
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
        size = max(1, scan.records * BATCH_BYTES // max(8 * storage.size(self.name), 1))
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
