"""A file's bytes, whatever its compression. The content tells which it is."""

import bz2
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from zlib_ng import gzip_ng, zlib_ng as zlib  # About twice as fast as the standard library's.

from rankview import storage
from rankview.errors import DataError, first_few, plural
from rankview.records import _native

Buffer = bytes | memoryview
OnRead = Callable[[int], object]

STREAM_FAULTS = (zlib.error, EOFError)  # Compressed bytes that are damaged, or cut off.
BLOCK_SIZE, _PACKED_BLOCK_SIZE = 2**21, 2**18
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK\x03\x04",
}


def file_compression(path: str) -> str:
    with storage.open_read(path) as file:
        head = file.read(1024)
    # A plain record file can start like any of these by chance, but then its checksum holds.
    if len(head) < 2 or _native.starts_with_header(head):
        return "none"
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return name
    # zlib's two bytes can also start a text, or a record's length, whose bytes 4 to 7 are zero.
    is_zlib = head[0] & 0x8F == 0x08 and int.from_bytes(head[:2], "big") % 31 == 0
    is_text = not re.search(rb"[\x00-\x08\x0e-\x1f]", head)
    return "zlib" if is_zlib and not is_text and head[4:8] != bytes(4) else "none"


def read_blocks(path: str, on_read: OnRead | None = None) -> Iterator[bytes]:
    """The uncompressed bytes, in blocks. May raise one of STREAM_FAULTS."""
    return map(bytes, blocks_of(path, on_read))


def blocks_of(path: str, on_read: OnRead | None, offset: int = 0) -> Iterator[Buffer]:
    def read(file: Any, size: int) -> Iterator[Buffer]:
        while count := file.readinto1(block := _native.new_block(size).data):
            if on_read:
                on_read(count)
            yield _filled_part(block, count)

    compression = file_compression(path)
    with storage.failing_as(path), storage.open_read(path) as file:
        file.seek(offset)
        if compression == "none":
            yield from read(file, BLOCK_SIZE)
        elif compression == "gzip":
            yield from _gunzip(file, on_read or bool)
        elif compression == "zlib":
            yield from _inflate(read(file, _PACKED_BLOCK_SIZE))
        else:
            yield from _unpack(path, file, compression, on_read or bool)


def _filled_part(block: memoryview, count: int) -> Buffer:
    """A view would keep a whole block alive for each small file in a batch."""
    return block[:count] if 2 * count > len(block) else bytes(block[:count])


def _unpack(path: str, file: IO[bytes], compression: str, on_read: OnRead) -> Iterator[bytes]:
    import pyarrow as pa

    openers: dict[str, Callable[[Any], Any]] = {
        "zstd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
        "bz2": bz2.open,
        "xz": lzma.open,
        "zip": lambda packed: _only_member(path, zipfile.ZipFile(packed)),
    }
    try:
        stream, told = openers[compression](file), 0
        while block := stream.read(BLOCK_SIZE):
            on_read(file.tell() - told)
            told = file.tell()
            yield block
    except (DataError, EOFError):
        raise
    except Exception as error:  # Each library has errors of its own.
        storage.raise_if_unread(error)
        raise zlib.error(str(error)) from None


def _only_member(path: str, archive: zipfile.ZipFile) -> IO[bytes]:
    names = [
        name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)
    ]
    if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
        problem = (
            "is encrypted"
            if len(names) == 1
            else f"holds {plural(len(names), 'file')} ({first_few(names, 4)})"
        )
        raise DataError(f"{path}: the zip archive {problem}. Unpack it, and name what you need.")
    return archive.open(names[0])


def _gunzip(file: IO[bytes], on_read: OnRead) -> Iterator[Buffer]:
    """Straight into our own blocks, which are reused, since fresh memory is slow."""
    stream, given, told = gzip_ng.open(file), 0, 0
    try:
        while count := stream.readinto(block := _native.new_block(BLOCK_SIZE).data):
            on_read(file.tell() - told)
            given, told = given + count, file.tell()
            yield _filled_part(block, count)
    except (*STREAM_FAULTS, gzip_ng.BadGzipFile):
        file.seek(0)  # The failed call's output is lost, and it may hold sound records.
        for again in _inflate(iter(lambda: file.read(_PACKED_BLOCK_SIZE), b"")):
            if len(again) > given:
                yield again[given:]
            given = max(given - len(again), 0)


def _inflate(blocks: Iterator[Buffer]) -> Iterator[bytes]:
    either_header = zlib.MAX_WBITS | 32
    inflater = zlib.decompressobj(either_header)
    for block in blocks:
        while block:
            if inflater.eof:  # Concatenated gzip files are one file.
                inflater = zlib.decompressobj(either_header)
            before = inflater.copy()
            try:
                yield inflater.decompress(block, BLOCK_SIZE)
            except zlib.error:
                # zlib drops a failed call's output, which may hold sound records.
                yield from (before.decompress(block[at : at + 1]) for at in range(len(block)))
                raise
            block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    yield inflater.flush()
    if not inflater.eof:
        raise EOFError
