"""Which records of which files to decode, in what order, and in what batches."""

import itertools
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

_READ_AHEAD = 2**28  # Bytes.
_STEP = 2**23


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
    if np.shape(shard) != (2,) or not 0 <= shard[0] < shard[1] or any(n % 1 for n in shard):
        raise UsageError(
            f"shard must be (index, count), whole numbers with 0 <= index < count, got {shard}."
        )
    index, count = shard
    # With few files, whole files would give the workers very unequal parts.
    by_file = len(files) >= 4 * count
    files = files[index::count] if by_file else list(files)
    generator = random.Random(np.asarray(shuffle_seed).item())  # It refuses NumPy's integers.
    numbered = list(enumerate(files))
    if shuffle_seed is not None:
        generator.shuffle(numbered)

    def steps(position: int, path: str) -> Iterator[tuple[int, list[SelectedRecord]]]:
        for step in sized_batches(_until_damage(path, config, transposed), _STEP):
            yield position, step

    streams = itertools.starmap(steps, numbered)
    records = (
        record
        for position, step in ReadAhead(streams, threads or core_count(), _READ_AHEAD // _STEP)
        for record in step
        if by_file
        or isinstance(record, Unreadable)
        or (position + record.number - 1) % count == index
    )
    return records if shuffle_seed is None else _shuffled(records, generator)


def _until_damage(path: str, config: FeatureConfig, transposed: bool) -> Iterator[SelectedRecord]:
    try:
        if is_worth_locating(path):
            yield from locate_records(path)
        else:
            yield from _kinds.read_as_elwc([path], config, transposed)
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


def _shuffled(
    records: Iterable[SelectedRecord], generator: random.Random
) -> Iterator[SelectedRecord]:
    window: list[SelectedRecord] = []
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
