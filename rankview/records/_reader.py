"""Record files to NumPy values, through the native parser."""

import itertools
import numbers
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rankview import _files
from rankview._inputs import expand
from rankview._progress import log
from rankview._threads import batched, ordered_map
from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig, as_config
from rankview.records import _kinds, _native
from rankview.records._batch import VALUE_TYPES, Column, ListBatch
from rankview.records._compression import Buffer
from rankview.records._framing import Record, read_records
from rankview.records._located import Located, is_worth_locating, locate_records

_READ_AHEAD = 2**26  # Bytes of each coming file.


class Unreadable(NamedTuple):
    """Stands for the rest of a damaged file. Decoding it raises its error."""

    error: DataError
    size: int = 0


Selected = Record | Located | Unreadable
Sized = TypeVar("Sized", bound=Selected)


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

    def decode(self, records: Sequence[Selected]) -> ListBatch:
        readable = []
        for item in records:
            if isinstance(item, Unreadable):
                raise item.error
            readable.append(item)
        try:
            return self.decode_bytes([r.data if isinstance(r, Record) else r for r in readable])
        except _native.Fault as fault:
            problem, index = fault.args
        record = readable[index]
        record = record if isinstance(record, Record) else record.read()
        raise record.error(problem + _layout_hint(record))

    def decode_bytes(self, records: Iterable[Buffer | Located]) -> ListBatch:
        splits, columns = self._native.decode(records)
        return ListBatch(self._config, splits, dict(zip(self._names, map(Column._make, columns))))


def _layout_hint(record: Record) -> str:
    """Suggests the transposed layout for a SequenceExample that came out as one document."""
    sizes = _native.scan([record.data], 0, None, False, None, None, None, {}, [], [])["sizes"]
    was_sequence = _files.exists(record.path) and (
        _kinds.file_kind(record.path) == _kinds.SEQUENCE_EXAMPLE
    )
    return f" {_kinds.TRANSPOSED_HINT}" if sizes[0] == 1 and was_sequence else ""


def read_batches(
    paths: _files.Paths,
    config: FeatureConfig | _files.Path,
    *,
    batch_size: int,
    shuffle_seed: int | None = None,
    shard: tuple[int, int] = (0, 1),
    transposed: bool = False,
    threads: int | None = None,
) -> Iterator[ListBatch]:
    """Reads record files as batches of NumPy arrays, without TensorFlow.

    Args:
      paths: Files, folders or globs of ELWC or SequenceExample records. A file that they name
        twice is read once.
      config: What to decode. Other features are skipped.
      batch_size: Lists in a batch.
      shuffle_seed: Shuffles the files, and the lists within a window of 256 MiB. Without it the
        order is that of the files.
      shard: `(index, count)`: read one of `count` disjoint parts.
      transposed: SequenceExample feature lists are one Feature with all documents' values.
      threads: Decoding threads. By default one a core, up to 8.
    """
    config = as_config(config)
    for name, value in (("batch_size", batch_size), ("threads", threads or 1)):
        if not isinstance(value, numbers.Integral) or value < 1:
            raise UsageError(f"{name} must be a whole number of 1 or more, got {value!r}.")
    records = select_records(expand(paths), config, shuffle_seed, shard, transposed, threads)
    decoder = BatchDecoder(config)

    def attempt(batch: list[Selected]) -> ListBatch | DataError:
        try:
            return decoder.decode(batch)
        except DataError as error:
            return error

    # A generator would end at its first error, and a caller who goes on would lose all the rest.
    return map(_raised, ordered_map(attempt, batched(records, batch_size), threads))


def _raised(outcome: ListBatch | DataError) -> ListBatch:
    if isinstance(outcome, DataError):
        raise outcome
    return outcome


def select_records(
    files: list[str],
    config: FeatureConfig,
    shuffle_seed: int | None = None,
    shard: tuple[int, int] = (0, 1),
    transposed: bool = False,
    threads: int | None = None,
) -> Iterator[Selected]:
    if np.shape(shard) != (2,) or not 0 <= shard[0] < shard[1]:
        raise UsageError(f"shard must be (index, count) with 0 <= index < count, got {shard}.")
    index, count = shard
    # With few files, whole files would give the workers very unequal parts.
    by_file = len(files) >= 4 * count
    files = files[index::count] if by_file else list(files)
    generator = random.Random(shuffle_seed)
    numbered = list(enumerate(files))
    if shuffle_seed is not None:
        generator.shuffle(numbered)

    def begun(path: str) -> Iterator[Selected]:
        """A compressed or remote file is a stream, so only several files can keep cores busy."""
        if is_worth_locating(path):
            return _until_damage(locate_records(path))
        stream = _until_damage(_kinds.read_as_elwc([path], config, transposed))
        return itertools.chain(iter(next(sized_batches(stream, _READ_AHEAD), [])), stream)

    streams = ordered_map(begun, [path for _, path in numbered], threads)
    records = (
        record
        for (position, _), stream in zip(numbered, streams)
        for record in stream
        if by_file
        or isinstance(record, Unreadable)
        or (position + record.number - 1) % count == index
    )
    return records if shuffle_seed is None else _shuffled(records, generator)


def _until_damage(records: Iterator[Record | Located]) -> Iterator[Selected]:
    try:
        yield from records
    except DataError as error:
        yield Unreadable(error)


def sized_batches(records: Iterable[Sized], size: int = 2**22) -> Iterator[list[Sized]]:
    """Batches of about `size` bytes, so that memory does not depend on how long lists are."""
    batch: list[Sized] = []
    room = size
    for record in records:
        batch.append(record)
        room -= record.size + 256
        if room <= 0:
            yield batch
            batch, room = [], size
    if batch:
        yield batch


def _shuffled(records: Iterable[Selected], generator: random.Random) -> Iterator[Selected]:
    window: list[Selected] = []
    room = 2**28
    for record in records:
        if isinstance(record, Record):
            record = record._replace(data=bytes(record.data))  # A view would pin its block.
        window.append(record)
        room -= record.size + 256
        while room < 0:
            at = generator.randrange(len(window))
            window[at], window[-1] = window[-1], window[at]
            room += window[-1].size + 256
            yield window.pop()
    generator.shuffle(window)
    yield from window


def read_lists(paths: _files.Paths, *, transposed: bool = False) -> Iterator[dict[str, Any]]:
    """Yields each record as stored: `{"context": {name: array}, "examples": [{name: array}]}`.

    Needs no config. A SequenceExample's steps are its examples; a flat Example is one example.
    """
    for path in expand(paths):
        kind, warned = _kinds.file_kind(path), False
        for stored in read_records(path):
            record, uneven = _kinds.to_elwc(stored, kind, None, transposed)
            if uneven and not warned:
                log.warning("%s, so later examples lack the shorter one.", record.error(uneven))
                warned = True
            yield to_python(record)


def to_python(record: Record) -> dict[str, Any]:
    try:
        return _native.to_python(record.data)
    except _native.Fault as fault:
        raise record.error(fault.args[0]) from None
