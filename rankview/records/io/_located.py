"""Records of a file in the page cache, which the threads that decode them read for themselves."""

import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

from rankview import storage
from rankview.records import _native
from rankview.records.io import _kinds
from rankview.records.io._compression import file_compression
from rankview.records.io._framing import FRAME_OVERHEAD, Record, read_records

_SMALL_FILE = 2**22  # Telling its kind would read much of it a second time.
_RECORDS_A_CALL = 256


class Located(NamedTuple):
    """A record that has not been read yet. The native decoder takes it as it is."""

    encoded_path: bytes
    offset: int
    size: int
    checksum: int
    number: int

    def read(self) -> Record:
        """The record as the file has it now. Damage is an error, as when streaming."""
        path = os.fsdecode(self.encoded_path)
        gone = Record(b"", path, self.number, self.offset)
        return next(read_records(path, start=(self.number, self.offset)), gone)


def is_worth_locating(path: str) -> bool:
    is_large = os.path.isfile(path) and storage.size(path) > _SMALL_FILE
    return is_large and file_compression(path) == "none" and _kinds.file_kind(path) == _kinds.ELWC


def locate_records(path: str) -> Iterator[Located | Record]:
    """Every record of a plain file. Streaming takes over where it is cold or damaged."""
    encoded, numbers, end = os.fsencode(path), itertools.count(1), 0
    with open(path, "rb", buffering=0) as file:
        while found := _native.locate(file.fileno(), end, _RECORDS_A_CALL):
            for offset, size, checksum in found:
                yield Located(encoded, offset, size, checksum, next(numbers))
            end = offset + size + FRAME_OVERHEAD
        if end == os.fstat(file.fileno()).st_size:
            return
    yield from read_records(path, start=(next(numbers), end))
