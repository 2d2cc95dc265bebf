"""Which records of which files to decode, in what order, and in what batches."""

import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from rankview._threads import core_count
from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig
from rankview.records.io import _kinds
from rankview.records.io._framing import Record
from rankview.records.io._located import Located, is_worth_locating, locate_records
from rankview.records.io._read_ahead import ReadAhead

_READ_AHEAD_BYTES = 2**28
_CHUNK_BYTES = 2**23  # What a thread reads ahead at a time.
_SHUFFLE_WINDOW_BYTES = 2**28
_RECORD_OVERHEAD = 256  # Bytes that a record counts for, beyond its own.
_MIN_FILES_A_SHARD = 4  # With fewer, whole files would give the workers very unequal parts.


class Unreadable(NamedTuple):
    """Stands for the rest of a damaged file. Decoding it raises its error."""

    error: DataError
    size: int = 0


SelectedRecord = Record | Located | Unreadable
Sized = TypeVar("Sized", bound=SelectedRecord)


def select_records(
    files: list[str],
    config: FeatureConfig,
    shuffle_seed: int | None = None,
    shard: tuple[int, int] = (0, 1),
    transposed: bool = False,
    threads: int | None = None,
) -> Iterator[SelectedRecord]:
    """Returns an iterator of the records of one shard, as ELWC. The options are `read_batches`'s.

    A shard takes whole files if there are enough, and otherwise its share of each file's records.
    """
    _check_shard(shard)
    shard_index, shard_count = shard
    takes_whole_files = len(files) >= _MIN_FILES_A_SHARD * shard_count
    if takes_whole_files:
        files = files[shard_index::shard_count]
    numbered_files = list(enumerate(files))
    generator = random.Random(np.asarray(shuffle_seed).item())  # It refuses NumPy's integers.
    if shuffle_seed is not None:
        generator.shuffle(numbered_files)

    def read_chunks(file_index: int, path: str) -> Iterator[tuple[int, list[SelectedRecord]]]:
        for chunk in sized_batches(_until_damage(path, config, transposed), _CHUNK_BYTES):
            yield file_index, chunk

    streams = [read_chunks(file_index, path) for file_index, path in numbered_files]
    chunks = ReadAhead(streams, threads or core_count(), room=_READ_AHEAD_BYTES // _CHUNK_BYTES)

    def records_of_shard() -> Iterator[SelectedRecord]:
        for file_index, chunk in chunks:
            if takes_whole_files:
                yield from chunk
                continue
            for record in chunk:
                # Every shard hears of damage. The shards take the records in turns.
                if (
                    isinstance(record, Unreadable)
                    or (file_index + record.number - 1) % shard_count == shard_index
                ):
                    yield record

    if shuffle_seed is None:
        return records_of_shard()
    return _shuffled(records_of_shard(), generator)


def _check_shard(shard: tuple[int, int]) -> None:
    is_pair = np.shape(shard) == (2,)
    if not is_pair or not 0 <= shard[0] < shard[1] or any(number % 1 for number in shard):
        raise UsageError(
            f"shard must be (index, count), whole numbers with 0 <= index < count, got {shard}."
        )


def _until_damage(path: str, config: FeatureConfig, transposed: bool) -> Iterator[SelectedRecord]:
    """Yields a file's records. If it is damaged, an `Unreadable` stands for the rest."""
    try:
        if is_worth_locating(path):
            yield from locate_records(path)
        else:
            yield from _kinds.read_as_elwc([path], config, transposed)
    except DataError as error:
        yield Unreadable(error)


def sized_batches(records: Iterable[Sized], size: int = 2**22) -> Iterator[list[Sized]]:
    """Yields batches of about `size` bytes, so that memory does not depend on the lists' length."""
    batch: list[Sized] = []
    room = size
    for record in records:
        batch.append(record)
        room -= record.size + _RECORD_OVERHEAD
        if room <= 0:
            yield batch
            batch = []
            room = size
    if batch:
        yield batch


def _shuffled(
    records: Iterable[SelectedRecord], generator: random.Random
) -> Iterator[SelectedRecord]:
    """Yields the records, shuffled within a window of a fixed number of bytes."""
    window: list[SelectedRecord] = []
    room = _SHUFFLE_WINDOW_BYTES
    for record in records:
        if isinstance(record, Record):
            record = record._replace(data=bytes(record.data))  # A view would pin its block.
        window.append(record)
        room -= record.size + _RECORD_OVERHEAD
        while room < 0:
            drawn = generator.randrange(len(window))
            window[drawn], window[-1] = window[-1], window[drawn]
            room += window[-1].size + _RECORD_OVERHEAD
            yield window.pop()
    generator.shuffle(window)
    yield from window
