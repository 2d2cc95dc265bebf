"""TFRecord files as a stream of checked records, whatever their compression."""

import contextlib
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zlib_ng import zlib_ng as zlib

from rankview import storage
from rankview.errors import DataError
from rankview.records import _native
from rankview.records.io._compression import (
    BLOCK_SIZE,
    STREAM_FAULTS,
    Buffer,
    OnRead,
    blocks_of,
    read_blocks,
)

# Compression levels. 2 is several times faster than the default, and little larger on features.
GZIP_STORED, GZIP_FAST = 0, 2
_HEADER_SIZE, FRAME_OVERHEAD = 12, 16
_SOUND, _BAD_PAYLOAD, _BAD_LENGTH, _TOO_LONG = range(4)
_RESTORE = "Copy the file again from its source, or keep the rest with `rankview verify --salvage`."
FORMATS_REMEDY = (
    "Give either record files, or tables to convert: CSV, JSON, Parquet, Arrow, xlsx or LibSVM."
)
_DAMAGE = {
    _BAD_PAYLOAD: ("bad_checksum", "the record does not match its checksum"),
    _BAD_LENGTH: ("bad_checksum", "the record's length does not match its checksum"),
    _TOO_LONG: ("too_long", "the record claims to be over the limit of 1 GiB"),
}


def place(path: str, number: int, offset: int) -> str:
    return f"{path}, record {number:,} (byte {offset:,})"


class Record(NamedTuple):
    data: Buffer
    path: str
    number: int  # From 1.
    offset: int  # In the uncompressed stream.

    @property
    def size(self) -> int:
        return len(self.data)

    def error(self, problem: str) -> DataError:
        return DataError(f"{place(self.path, self.number, self.offset)}: {problem}")


class Damage(NamedTuple):
    code: str
    cause: str
    number: int
    offset: int
    remedy: str = _RESTORE


def is_record_file(path: str) -> bool:
    head = b""
    with contextlib.suppress(*STREAM_FAULTS):
        for block in read_blocks(path):
            head += block[:_HEADER_SIZE]
            if len(head) >= _HEADER_SIZE:
                break
    return _native.starts_with_header(head)


def records_and_damage(
    path: str, on_read: OnRead | None = None, start: tuple[int, int] = (1, 0)
) -> Iterator[Record | Damage]:
    """Every sound record and every damaged spot, in order. Reading goes on after damage.

    In a plain file, `start` may be the number and the offset of a later record.
    """
    pending: list[Buffer] = []
    held, needed = 0, _HEADER_SIZE
    (number, base), lost = start, False
    headless: Damage | None = None  # Kept back until a header shows that this is a TFRecord file.
    stream_fault: tuple[str, str] | None = None

    def pieces() -> Iterator[memoryview]:
        """Blocks, cut so that only a record which lies across two of them is copied."""
        for block in blocks_of(path, on_read, start[1]):
            rest = memoryview(block)
            while rest:
                size = needed - held if held and not lost else len(rest)
                yield rest[:size]
                rest = rest[size:]

    try:
        for piece in pieces():
            pending.append(piece)
            held += len(piece)
            if held < needed:
                continue
            block = b"".join(pending) if len(pending) > 1 else piece
            view = memoryview(block)
            frames, consumed, lost = _native.split_block(block, lost)
            for at, size, state in frames:
                if headless:
                    yield headless
                    headless = None
                if state == _SOUND:
                    payload = view[at + _HEADER_SIZE : at + _HEADER_SIZE + size]
                    yield Record(payload, path, number, base + at)
                elif state == _BAD_LENGTH and number == 1:
                    headless = Damage(*_DAMAGE[state], number, 0)
                else:
                    yield Damage(*_DAMAGE[state], number, base + at)
                number += 1
            base += consumed
            held, needed = held - consumed, _HEADER_SIZE
            pending = [view[consumed:]] if held else []
            if held >= _HEADER_SIZE:  # Memory follows the bytes that arrive, not this claim.
                needed = struct.unpack_from("<Q", block, consumed)[0] + FRAME_OVERHEAD
    except EOFError:
        stream_fault = ("cut_file", "the compressed file is cut off")
    except zlib.error as error:
        stream_fault = ("broken_compression", f"the compression is broken ({error})")
    if headless:
        yield Damage("not_tfrecord", "this is not a TFRecord file", 1, 0, FORMATS_REMEDY)
    if stream_fault:
        yield Damage(*stream_fault, number, base)
    elif held and not lost:
        yield Damage("cut_file", "the file is cut off inside this record", number, base)


def read_records(
    path: str, on_read: OnRead | None = None, start: tuple[int, int] = (1, 0)
) -> Iterator[Record]:
    """Every record of a file. The first damage is an error."""
    return sound_records(path, records_and_damage(path, on_read, start))


def sound_records(path: str, items: Iterable[Record | Damage]) -> Iterator[Record]:
    for item in items:
        if isinstance(item, Damage):
            raise DataError(f"{place(path, item.number, item.offset)}: {item.cause}. {item.remedy}")
        yield item


class RecordWriter:
    """Frames records into a new file. The same records always give the same bytes."""

    def __init__(self, path: str, compression: str = "none", level: int = GZIP_FAST) -> None:
        window = {"none": 0, "gzip": zlib.MAX_WBITS | 16, "zlib": zlib.MAX_WBITS}[compression]
        self._deflater = zlib.compressobj(level, wbits=window) if window else None
        self._file = storage.open_write(path)
        self._pending: list[Buffer] = []
        self._pending_size = 0
        self.count = 0

    def write(self, records: Iterable[Buffer]) -> None:
        for record in records:
            self._pending.append(record)
            self._pending_size += len(record) + FRAME_OVERHEAD
            self.count += 1
            if self._pending_size >= BLOCK_SIZE:
                self._flush()

    def _flush(self) -> None:
        try:
            framed: Buffer = _native.frame_records(self._pending).data
        except _native.Fault as fault:
            raise DataError(fault.args[0]) from None
        self._pending, self._pending_size = [], 0
        framed = self._deflater.compress(framed) if self._deflater else framed
        self._file.write(framed)

    def __enter__(self) -> "RecordWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._file:
            if not failure:
                self._flush()
                if self._deflater:
                    self._file.write(self._deflater.flush())
