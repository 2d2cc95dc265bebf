"""Reads TFRecord files of flat Examples, in which each record is one row."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rankview import storage
from rankview._threads import batched
from rankview.column_options import ColumnOptions
from rankview.features import Feature, FeatureConfig
from rankview.records import BatchDecoder, OnRead, read_as_elwc
from rankview.records.checks import scan_file
from rankview.tables._values import first_values
from rankview.tables.formats._source import BATCH_BYTES, Rows, Source

_DECODED_BYTES_PER_STORED_BYTE = 8  # An estimate, for the size of a batch.


class FlatExamples(Source):
    """A file of Examples. It is scanned for its features first, and then decoded."""

    def __init__(self, name: str, config: FeatureConfig | None) -> None:
        super().__init__(name)
        declared = [feature for feature, _ in config.placed()] if config else []
        # Only a config can tell that a feature's bytes are an array of numbers.
        self._byte_arrays = {feature.name: feature for feature in declared if feature.bytes_of}

    def locate(self, position: int) -> str:
        return f"record {position + 1:,}"

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        scan = scan_file(self.name, ColumnOptions())
        features = []
        scalar_names = set()
        for (name, _), summary in sorted(scan.features.items()):
            if declared := self._byte_arrays.get(name):
                features.append(Feature(name, declared.dtype, bytes_of=declared.bytes_of))
            elif summary.lengths:
                features.append(Feature(name, summary.dtypes[0]))
                if summary.lengths == [1]:
                    scalar_names.add(name)
        if mixed := scan.problems.get("mixed_kinds"):
            problem = f"a record is {mixed.detail} in a file of Example. Keep to one kind."
            raise self.error(mixed.first.number - 1, None, problem)

        decoder = BatchDecoder(FeatureConfig(examples=features, list_size=None))
        decoded_bytes = _DECODED_BYTES_PER_STORED_BYTE * storage.size(self.name)
        records_at_once = max(1, scan.records * BATCH_BYTES // max(decoded_bytes, 1))
        for records in batched(read_as_elwc([self.name], None, on_read=on_read), records_at_once):
            table = decoder.decode(records).to_arrow()
            positions = np.array([record.number - 1 for record in records])
            yield Rows(_with_scalars(table, scalar_names), positions)


def _with_scalars(table: pa.Table, scalar_names: set[str]) -> pa.Table:
    """Returns a table of lists with the named columns as single values."""
    columns = {
        name: first_values(column.chunk(0)) if name in scalar_names else column
        for name, column in zip(table.column_names, table.columns)
    }
    return pa.table(columns)
