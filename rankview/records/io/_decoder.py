"""Records to columns, through the native parser."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankview import storage
from rankview.errors import DataError
from rankview.features import Feature, FeatureConfig
from rankview.records import _native
from rankview.records._batch import VALUE_TYPES, Column, ListBatch
from rankview.records.io import _kinds
from rankview.records.io._compression import Buffer
from rankview.records.io._frames import Record
from rankview.records.io._selection import SelectedRecord, Unreadable

_EVERY_DOCUMENT = 0  # As the native decoder's list size.

# The document splits, the fields of each `Column`, and the last two fields of `PaddedBatch`.
_Parsed = tuple[np.ndarray, list[tuple[Any, ...]], np.ndarray, dict[str, np.ndarray]]


class PaddedBatch(NamedTuple):
    """Lists of one size, with rows of one length."""

    batch: ListBatch
    stored_sizes: np.ndarray  # Of the lists.
    row_lengths: dict[str, np.ndarray]  # As stored, for each feature that has no length.


class BatchDecoder:
    """Decodes ELWC records by a config. One instance serves many threads."""

    def __init__(self, config: FeatureConfig) -> None:
        self._config = config
        placed = list(config.placed())
        self._names = [feature.name for feature, _ in placed]
        self._native = _native.Decoder(
            [_column_spec(config, feature, in_context) for feature, in_context in placed]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchDecoder, (self._config,)

    def decode(self, records: Sequence[SelectedRecord]) -> ListBatch:
        """Decodes records. One that does not fit the config is a DataError that names its place."""
        splits, columns, *_ = self._parse(records, padded=False, list_size=_EVERY_DOCUMENT)
        return self._batch(splits, columns)

    def decode_padded(
        self, records: Sequence[SelectedRecord], list_size: int | None
    ) -> PaddedBatch:
        splits, columns, stored_sizes, row_lengths = self._parse(
            records, padded=True, list_size=list_size or _EVERY_DOCUMENT
        )
        return PaddedBatch(self._batch(splits, columns), stored_sizes, row_lengths)

    def decode_bytes(self, records: Iterable[Buffer]) -> ListBatch:
        """Decodes records that have no place in a file."""
        try:
            splits, columns, *_ = self._native.decode(records, False, _EVERY_DOCUMENT)
        except _native.Fault as fault:
            problem, _ = fault.args
            raise DataError(problem) from None
        return self._batch(splits, columns)

    def _batch(self, splits: np.ndarray, columns: list[tuple[Any, ...]]) -> ListBatch:
        by_name = dict(zip(self._names, map(Column._make, columns)))
        return ListBatch(self._config, splits, by_name)

    def _parse(self, records: Sequence[SelectedRecord], padded: bool, list_size: int) -> _Parsed:
        readable = []
        for record in records:
            if isinstance(record, Unreadable):
                raise record.error
            readable.append(record)
        try:
            # The parser reads a located record from its file by itself.
            inputs = [record.data if isinstance(record, Record) else record for record in readable]
            return self._native.decode(inputs, padded, list_size)
        except _native.Fault as fault:
            problem, index = fault.args
        faulty = readable[index]
        if not isinstance(faulty, Record):
            faulty = faulty.read()
        raise faulty.error(problem + _layout_hint(faulty))


def _column_spec(config: FeatureConfig, feature: Feature, in_context: bool) -> dict[str, Any]:
    """Returns a feature's declaration as the native decoder takes it."""
    element = np.dtype(feature.bytes_of)
    default = feature.default_value
    if isinstance(default, int | float):
        default = [default]
    return {
        "name": feature.name,
        "in_context": in_context,
        "is_label": any(feature.name == label.name for label in config.labels),
        "stored": VALUE_TYPES[feature.stored_dtype],
        "type": VALUE_TYPES[feature.dtype],
        "length": feature.length or 0,
        "truncate": feature.truncate,
        "default": default,
        "element_kind": element.kind,
        "element_size": element.itemsize,
    }


def add_strings_op(library: str, name: str) -> bool:
    """Gives the running TensorFlow an op that makes a column's strings. False if it cannot."""
    try:
        _native.add_strings_op(library, name)
    except _native.Fault:
        return False
    return True


def _layout_hint(record: Record) -> str:
    """Suggests the transposed layout for a SequenceExample that came out as one document."""
    elwc = _kinds.kind_number(_kinds.ELWC)
    # Only the size matters here, so no layout is given and no feature is named.
    scan = _native.scan([record.data], elwc, None, False, None, None, None, {}, [], [], [], None)
    was_sequence = storage.exists(record.path) and (
        _kinds.file_kind(record.path) == _kinds.SEQUENCE_EXAMPLE
    )
    if was_sequence and scan["sizes"][0] == 1:
        return f" {_kinds.transposed_hint()}"
    return ""
