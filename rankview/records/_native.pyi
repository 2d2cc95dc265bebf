from collections.abc import Iterable
from typing import Any

import numpy as np

_Buffer = bytes | memoryview
_Widths = dict[str, int] | None

class Fault(Exception): ...

class Decoder:
    def __init__(self, columns: list[dict[str, Any]]) -> None: ...
    def decode(
        self, records: Iterable[_Buffer | tuple[Any, ...]], padded: bool, list_size: int
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, Any, Any, int]], np.ndarray]: ...

def locate(file: int, offset: int, limit: int) -> list[tuple[int, int, int]]: ...
def starts_with_header(data: _Buffer) -> bool: ...
def likely_kinds(record: _Buffer) -> int: ...
def new_block(size: int) -> np.ndarray: ...
def split_block(block: _Buffer, lost: bool) -> tuple[list[tuple[int, int, int]], int, bool]: ...
def frame_records(records: Iterable[_Buffer]) -> np.ndarray: ...
def encode(
    kind: int,
    context: list[tuple[Any, ...]],
    documents: list[tuple[Any, ...]],
    document_splits: np.ndarray,
    first: int,
    last: int,
) -> tuple[np.ndarray, list[int]]: ...
def to_elwc(record: _Buffer, kind: int, widths: _Widths, transposed: bool) -> tuple[bytes, str]: ...
def to_python(record: _Buffer) -> dict[str, Any]: ...
def scan(
    records: Iterable[_Buffer],
    kind: int,
    widths: _Widths,
    transposed: bool,
    label: str | None,
    query: str | None,
    document_id: str | None,
    element_sizes: dict[str, int],
    query_texts: list[str],
    weights: list[str],
) -> dict[str, Any]: ...
