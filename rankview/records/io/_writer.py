"""Python values and columns to serialized records, and records to files."""

import itertools
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rankview import storage
from rankview._threads import ordered_map
from rankview.errors import DataError, UsageError, suggest
from rankview.features import Feature, FeatureConfig
from rankview.records import _native
from rankview.records._batch import VALUE_TYPES, Column, splits_of
from rankview.records.io import _kinds
from rankview.records.io._compression import Buffer
from rankview.records.io._framing import RecordWriter

Values = Mapping[str, Any]


def encode_columns(
    context: Mapping[str, Column],
    documents: Mapping[str, Column],
    document_splits: np.ndarray,
    kind: str = _kinds.ELWC,
) -> Iterator[memoryview]:
    """One record for each list. Context columns have a row a list, the others a row a document.

    A column without a name holds map entries that are encoded already.
    """

    def sources(columns: Mapping[str, Column]) -> list[tuple[Any, ...]]:
        return [
            (
                name,
                VALUE_TYPES[c.dtype] if name else 0,
                c.values,
                c.row_splits,
                c.text_ends,
                c.width,
            )
            for name, c in columns.items()
        ]

    arguments = (_kinds.kind_number(kind), sources(context), sources(documents), document_splits)
    lists = len(document_splits) - 1
    # Pieces of a few megabytes stay in the cache and reuse their memory.
    size = sum(column.values.nbytes for column in documents.values())
    step = max(1, lists * 2**19 // max(size, 1))
    pieces = ordered_map(
        lambda first: _native.encode(*arguments, first, min(first + step, lists)),
        range(0, lists, step),
        threads=1 if lists <= step else None,
    )
    for data, ends in pieces:
        yield from (data.data[start:end] for start, end in itertools.pairwise(ends))


def serialize_elwc(
    config: FeatureConfig, examples: Sequence[Values], *, context: Values | None = None
) -> bytes:
    """One query as an ExampleListWithContext.

    A value is a scalar, a list or a NumPy array. `None` or an absent key is a missing value.
    """
    return _serialize(_kinds.ELWC, config, examples, context or {})


def serialize_sequence_example(
    config: FeatureConfig, examples: Sequence[Values], *, context: Values | None = None
) -> bytes:
    """One query or sequence as a tf.train.SequenceExample, with a step for each example."""
    return _serialize(_kinds.SEQUENCE_EXAMPLE, config, examples, context or {})


def serialize_example(config: FeatureConfig, values: Values) -> bytes:
    """One flat row as a tf.train.Example, with context and example features side by side."""
    in_context = {feature.name for feature in config.context}
    context = {name: value for name, value in values.items() if name in in_context}
    example = {name: value for name, value in values.items() if name not in in_context}
    return _serialize(_kinds.EXAMPLE, config, [example], context)


def write_records(
    path: storage.Path,
    records: Iterable[Buffer],
    *,
    compression: str | None = None,
    overwrite: bool = False,
) -> int:
    """Writes a TFRecord file, whole or not at all, and returns the number of records.

    `compression` is `none`, `gzip` or `zlib`. By default a name that ends in `.gz` means gzip.
    """
    compression = compression or ("gzip" if os.fspath(path).endswith(".gz") else "none")
    if compression not in ("none", "gzip", "zlib"):
        raise UsageError(f"compression must be none, gzip or zlib, got {compression!r}.")
    with (
        storage.staged(path, overwrite=overwrite) as temporary,
        RecordWriter(temporary, compression) as writer,
    ):
        writer.write(records)
    return writer.count


def _serialize(
    kind: str, config: FeatureConfig, examples: Sequence[Values], context: Values
) -> bytes:
    documents = _columns(config.per_document(), examples, "example {}")
    if config.label and not config.label.bytes_of:
        labels = documents[config.label.name].values
        for label in labels[~(labels >= 0) | np.isinf(labels)][:1]:
            raise DataError(
                f"label {config.label.name!r} is {label}, but must be finite and 0 or more. "
                "Leave it out for a document without a label."
            )
    splits = np.array([0, len(examples)], np.int64)
    shared = _columns(config.context, [context], "the context")
    return bytes(next(encode_columns(shared, documents, splits, kind)))


def _columns(features: Sequence[Feature], rows: Sequence[Values], where: str) -> dict[str, Column]:
    names = {feature.name for feature in features}
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise DataError(f"{where.format(number)} must be a dict, got {type(row).__name__}.")
        for name in row.keys() - names:
            raise DataError(
                f"{where.format(number)}: feature {name!r} is not declared there. "
                + suggest(str(name), names)
            )
    columns = {}
    for feature in features:
        cells = []
        for number, row in enumerate(rows, 1):
            try:
                cells.append(_cell(feature, row.get(feature.name)))
            except DataError as error:
                raise DataError(
                    f"{where.format(number)}: feature {feature.name!r} {error}"
                ) from None
        splits = splits_of([len(cell) for cell in cells])
        if feature.stored_dtype == "string":
            columns[feature.name] = Column.of_strings([s for cell in cells for s in cell], splits)
        else:
            columns[feature.name] = Column(
                np.concatenate([np.empty(0, feature.dtype), *cells]), splits
            )
    return columns


def length_problem(feature: Feature, count: int) -> str | None:
    """Why a row with this many values would not decode, if it would not."""
    if feature.length is None:
        return None
    problem = f"holds {count:,} values but is declared with length {feature.length:,}."
    if count > feature.length and not feature.truncate:
        return f"{problem} Raise the length, or set truncate."
    if count < feature.length and feature.default_value is None:
        return f"{problem} Give it a default_value, or no length."
    return None


def _cell(feature: Feature, value: Any) -> Any:
    is_numeric_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    values = value if is_numeric_array else np.array([] if value is None else value, object)
    if values.ndim > 1:
        raise DataError(f"has the shape {values.shape}. Flatten it.")
    values = values.reshape(-1)
    if problem := length_problem(feature, len(values)):
        raise DataError(problem)
    if feature.dtype == "string":
        for item in values:
            if not isinstance(item, str | bytes):
                raise _misfit(feature, item)
        return [item.encode() if isinstance(item, str) else bytes(item) for item in values]
    converted = _numbers(feature, values)
    if feature.bytes_of:
        return [converted.tobytes()] if len(converted) else []
    return converted


def _numbers(feature: Feature, values: np.ndarray) -> np.ndarray:
    dtype = np.dtype(feature.bytes_of or feature.dtype)
    if values.dtype == object:
        for item in values:
            if not isinstance(item, numbers.Real | np.bool_):
                raise _misfit(feature, item)
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            fits = ~(
                abs(values.astype(object if values.dtype == object else float))
                > float(np.finfo(dtype).max)
            )
            fits |= (values == np.inf) | (values == -np.inf)
        else:
            limits = np.iinfo(dtype)
            fits = (values >= limits.min) & (values < limits.max + 1) & (values % 1 == 0)
            if values.dtype == np.int64 == dtype:  # NumPy would compare 2**63 as a float.
                fits[:] = True
    for item in values[~fits][:1]:
        raise _misfit(feature, item)
    return values.astype(dtype)


def _misfit(feature: Feature, value: Any) -> DataError:
    return DataError(
        f"is declared {feature.bytes_of or feature.dtype}, which cannot hold {value!r:.60}. "
        "Convert the value, or change the dtype."
    )


def float_entries(
    names: Sequence[str], slots: np.ndarray, values: np.ndarray, row_splits: np.ndarray
) -> Any:
    """An Arrow array of each row's encoded map entries. Value i belongs to `names[slots[i]]`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def prefix(name: bytes) -> bytes:  # The name is short, so each length takes one byte.
        return bytes([0x0A, len(name) + 12, 0x0A, len(name)]) + name + b"\x12\x08\x12\x06\x0a\x04"

    kind = pa.large_binary()
    prefixes = pa.array([prefix(name.encode()) for name in names], kind).take(slots)
    buffers = [
        None,
        pa.py_buffer(np.arange(len(values) + 1) * 4),
        pa.py_buffer(values.astype("<f4")),
    ]
    floats = pa.Array.from_buffers(kind, len(values), buffers)
    _, ends, text = pc.binary_join_element_wise(prefixes, floats, pa.scalar(b"", kind)).buffers()
    row_ends = np.frombuffer(ends, np.int64)[row_splits] if len(values) else row_splits
    return pa.Array.from_buffers(
        kind, len(row_splits) - 1, [None, pa.py_buffer(row_ends), text or pa.py_buffer(b"")]
    )
