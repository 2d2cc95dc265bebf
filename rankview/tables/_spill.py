"""Keeps batches of columns until they are needed: in a temporary file, or as bytes that travel."""

import contextlib
import os
import tempfile
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from rankview import storage
from rankview.tables._values import Arrays

Unpacked = tuple[Arrays, list[np.ndarray]]


class Packed(NamedTuple):
    """One batch. Unlike a slice of an Arrow array, it pickles without all that it was cut from."""

    content: pa.Buffer
    names: list[str]


class Spilled(NamedTuple):
    """Where one batch is in its spill, and what its columns are called."""

    offset: int
    size: int
    names: list[str]


def pack(columns: Arrays, *row_numbers: np.ndarray) -> Packed:
    """Takes the columns, and any further arrays that have a number for each row."""
    stream = pa.BufferOutputStream()
    _write(stream, columns, row_numbers)
    return Packed(stream.getvalue(), list(columns))


def unpack(packed: Packed) -> Unpacked:
    """Returns the columns and the further arrays."""
    arrays = pa.ipc.open_stream(packed.content).read_next_batch().columns
    row_numbers = [array.to_numpy() for array in arrays[len(packed.names) :]]
    return dict(zip(packed.names, arrays)), row_numbers


def _write(file: IO[bytes], columns: Arrays, row_numbers: tuple[np.ndarray, ...]) -> None:
    arrays = [*columns.values(), *map(pa.array, row_numbers)]
    batch = pa.record_batch(arrays, [""] * len(arrays))
    with pa.ipc.new_stream(file, batch.schema) as writer:
        writer.write_batch(batch)


class Spill:
    """A file of batches, which can be read back in any order. See `pack` and `unpack`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    @classmethod
    def within(cls, stack: contextlib.ExitStack) -> "Spill":
        """Returns one in a temporary file, which lasts as long as the stack."""
        return cls(stack.enter_context(storage.scratch_file()))

    def put(self, columns: Arrays, *row_numbers: np.ndarray) -> Spilled:
        with storage.failing_as(tempfile.gettempdir()):
            offset = self._file.seek(0, os.SEEK_END)
            _write(self._file, columns, row_numbers)
            self._file.flush()
            size = self._file.tell() - offset
        return Spilled(offset, size, list(columns))

    def get(self, spilled: Spilled) -> Unpacked:
        self._file.seek(spilled.offset)
        return unpack(Packed(self._file.read(spilled.size), spilled.names))


class HeldSpill:
    """Works like `Spill`, in a worker's memory. Dask moves it to the disk if need be."""

    def __init__(self) -> None:
        self._batches: list[Packed] = []

    def __sizeof__(self) -> int:
        return sum(packed.content.size for packed in self._batches)

    def put(self, columns: Arrays, *row_numbers: np.ndarray) -> Spilled:
        packed = pack(columns, *row_numbers)
        self._batches.append(packed)
        return Spilled(len(self._batches) - 1, packed.content.size, packed.names)

    def get(self, spilled: Spilled) -> Unpacked:
        return unpack(self._batches[spilled.offset])


AnySpill = Spill | HeldSpill
