"""Which records of which files to decode, in what order, and in what batches."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig
from rankview.records.io._as_elwc import read_as_elwc
from rankview.records.io._compression import is_only_wrapped
from rankview.records.io._frames import Record, records_at
from rankview.records.io._located import Located, is_worth_locating, locate_records
from rankview.records.io._read_ahead import ReadAhead
from rankview.threads import core_count

_READ_AHEAD_BYTES = 2**28
# Where reading is much quicker than parsing, or one thread reads, more would only cost memory.
_QUICK_READ_AHEAD_BYTES = 2**25
_CHUNK_BYTES = 2**23  # What a thread reads ahead at a time.
_SHUFFLE_WINDOW_BYTES = 2**28
_RECORD_OVERHEAD = 256  # Bytes that a record counts for, beyond its own.
_MIN_FILES_A_SHARD = 4  # With fewer, whole files would give the workers very unequal parts.
_GOLDEN_RATIO = 0.6180339887498949  # Its multiples spread more evenly than those of any other.

Item = TypeVar("Item")


class Unreadable(NamedTuple):
    """Stands for the rest of a damaged file. Decoding it raises its error."""

    error: DataError
    size: int = 0


class Part(NamedTuple):
    """A share of some records, from all over them: those whose draw is from `start` up to `end`."""

    start: float
    end: float
    phase: int  # So that files of few records do not all give their first.

    def has(self, index: int) -> bool:
        return self.start <= (index + self.phase) * _GOLDEN_RATIO % 1 < self.end

    def cut(self, start: float, end: float) -> "Part":
        width = self.end - self.start
        return Part(self.start + start * width, self.start + end * width, self.phase)


class Selection(NamedTuple):
    """The records of one file, or some of them.

    Attributes:
      places: `[records, 3]`: the number, offset and size of each. None stands for the whole file.
      part: If it is set, only these of those records.
    """

    path: str
    span: int | None = None
    places: np.ndarray | None = None
    part: Part | None = None

    def records(self, config: FeatureConfig | None, transposed: bool) -> Iterator[Record]:
        if self.places is None:
            return self.in_part(read_as_elwc([self.path], config, transposed))
        return records_at(self.path, map(np.ndarray.tolist, self.in_part(iter(self.places))))

    def in_part(self, items: Iterator[Item]) -> Iterator[Item]:
        return (
            itertools.compress(items, map(self.part.has, itertools.count())) if self.part else items
        )

    def cut(self, start: float, end: float, phase: int) -> "Selection":
        """Returns a share of these records."""
        if (start, end) == (0, 1):
            return self
        return self._replace(part=(self.part or Part(0, 1, phase)).cut(start, end))


SelectedRecord = Record | Located | Unreadable
Sized = TypeVar("Sized", bound=SelectedRecord)


def select_records(
    files: Sequence[Selection],
    config: FeatureConfig | None,
    transposed: bool,
    shuffle_seed: int | None,
    shard: tuple[int, int],
    threads: int | None,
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

    def read_chunks(turn: int, file: Selection) -> Iterator[tuple[int, list[SelectedRecord]]]:
        """The shards take the records in turns. Yields each chunk with its first record's turn."""
        for chunk in sized_batches(_until_damage(file, config, transposed), _CHUNK_BYTES):
            yield turn, chunk
            turn += len(chunk)

    streams = [read_chunks(file_index, file) for file_index, file in numbered_files]

    def records_of_shard() -> Iterator[SelectedRecord]:
        readers = threads or core_count()
        is_quick = readers == 1 or (bool(files) and is_only_wrapped(files[0].path))
        room = (_QUICK_READ_AHEAD_BYTES if is_quick else _READ_AHEAD_BYTES) // _CHUNK_BYTES
        chunks = ReadAhead(streams, readers, room)
        for first_turn, chunk in chunks:
            if takes_whole_files:
                yield from chunk
                continue
            for turn, record in enumerate(chunk, first_turn):
                # Every shard hears of damage.
                if isinstance(record, Unreadable) or turn % shard_count == shard_index:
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


def _until_damage(
    file: Selection, config: FeatureConfig | None, transposed: bool
) -> Iterator[SelectedRecord]:
    """Yields a file's records. If it is damaged, an `Unreadable` stands for the rest."""
    try:
        if file.places is None and is_worth_locating(file.path, config):
            yield from file.in_part(locate_records(file.path))
        else:
            yield from file.records(config, transposed)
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
            # A view would pin its block.
            record = record._replace(data=bytes(record.data), original=None)
        window.append(record)
        room -= record.size + _RECORD_OVERHEAD
        while room < 0:
            drawn = generator.randrange(len(window))
            window[drawn], window[-1] = window[-1], window[drawn]
            room += window[-1].size + _RECORD_OVERHEAD
            yield window.pop()
    generator.shuffle(window)
    yield from window
