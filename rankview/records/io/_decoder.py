"""Records to columns, through the native parser."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rankview import storage
from rankview.features import FeatureConfig
from rankview.records import _native
from rankview.records._batch import VALUE_TYPES, Column, ListBatch
from rankview.records.io import _kinds
from rankview.records.io._compression import Buffer
from rankview.records.io._framing import Record
from rankview.records.io._selecting import SelectedRecord, Unreadable


class BatchDecoder:
    """Decodes ELWC records by a config. One instance serves many threads."""

    def __init__(self, config: FeatureConfig) -> None:
        self._config = config
        placed = list(config.placed())
        self._names = [feature.name for feature, _ in placed]
        self._native = _native.Decoder(
            [
                {
                    "name": feature.name,
                    "in_context": in_context,
                    "is_label": config.label is not None and feature.name == config.label.name,
                    "stored": VALUE_TYPES[feature.stored_dtype],
                    "type": VALUE_TYPES[feature.dtype],
                    "length": feature.length or 0,
                    "truncate": feature.truncate,
                    "default": feature.default_value,
                    "element_kind": np.dtype(feature.bytes_of).kind,
                    "element_size": np.dtype(feature.bytes_of).itemsize,
                }
                for feature, in_context in placed
            ]
        )

    def decode(self, records: Sequence[SelectedRecord]) -> ListBatch:
        return self._batch(*self._parse(records)[:2])

    def decode_padded(
        self, records: Sequence[SelectedRecord], list_size: int | None
    ) -> tuple[ListBatch, np.ndarray]:
        """Lists of one size, with rows of one length, and the sizes that they were stored with."""
        splits, columns, sizes = self._parse(records, True, list_size or 0)
        return self._batch(splits, columns), sizes

    def decode_bytes(self, records: Iterable[Buffer]) -> ListBatch:
        return self._batch(*self._native.decode(records, False, 0)[:2])

    def _batch(self, splits: np.ndarray, columns: list[tuple[Any, ...]]) -> ListBatch:
        return ListBatch(self._config, splits, dict(zip(self._names, map(Column._make, columns))))

    def _parse(
        self, records: Sequence[SelectedRecord], padded: bool = False, list_size: int = 0
    ) -> Any:
        readable = []
        for item in records:
            if isinstance(item, Unreadable):
                raise item.error
            readable.append(item)
        try:
            inputs = [r.data if isinstance(r, Record) else r for r in readable]
            return self._native.decode(inputs, padded, list_size)
        except _native.Fault as fault:
            problem, index = fault.args
        record = readable[index]
        record = record if isinstance(record, Record) else record.read()
        raise record.error(problem + _layout_hint(record))


def add_strings_op(library: str, name: str) -> bool:
    """Gives the running TensorFlow an op that makes a column's strings. False if it cannot."""
    try:
        _native.add_strings_op(library, name)
    except _native.Fault:
        return False
    return True


def _layout_hint(record: Record) -> str:
    """Suggests the transposed layout for a SequenceExample that came out as one document."""
    sizes = _native.scan([record.data], 0, None, False, None, None, None, {}, [], [])["sizes"]
    was_sequence = storage.exists(record.path) and (
        _kinds.file_kind(record.path) == _kinds.SEQUENCE_EXAMPLE
    )
    return f" {_kinds.TRANSPOSED_HINT}" if sizes[0] == 1 and was_sequence else ""
