"""Groups rows by query through a temporary file, so that memory does not grow with the table.

add      batches go to the file as they are typed, each row with the number of its list
arrange  chunks are sorted by list and cut into shards; context columns are found
shards   each shard is read back whole and sorted once more
"""

import itertools
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from rankview import storage
from rankview.records import splits_of
from rankview.tables import _values
from rankview.tables.columns._reading import TypedBatch
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._source import Source

_SHARD_BYTES = 2**26
_CHUNK_BYTES = 2**27

Arrays = dict[str, pa.Array]


class _Piece(NamedTuple):
    offset: int
    size: int
    names: list[str]


class _Spill:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, columns: Arrays, *numbers: np.ndarray) -> _Piece:
        arrays = [*columns.values(), *map(pa.array, numbers)]
        batch = pa.record_batch(arrays, [""] * len(arrays))
        with storage.failing_as(tempfile.gettempdir()):
            offset = self._file.seek(0, 2)
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write_batch(batch)
            self._file.flush()
            size = self._file.tell() - offset
        return _Piece(offset, size, list(columns))

    def get(self, piece: _Piece) -> tuple[Arrays, list[np.ndarray]]:
        self._file.seek(piece.offset)
        arrays = pa.ipc.open_stream(self._file.read(piece.size)).read_next_batch().columns
        return dict(zip(piece.names, arrays)), [a.to_numpy() for a in arrays[len(piece.names) :]]


class Shard(NamedTuple):
    number: int
    first_list: int
    document_splits: np.ndarray
    context: Arrays
    documents: Arrays


class Grouper:
    def __init__(self, file: IO[bytes]) -> None:
        self._spill = _Spill(file)
        self._batches: list[tuple[Source, _Piece]] = []
        self._shards: list[list[_Piece]] = []
        self._shard_starts = np.zeros(1, np.int64)
        self._firsts: Arrays = {}  # For a column that has not varied yet, each list's value.
        self._lists_seen = 0
        self.rows = 0
        # Lists are numbered as they first appear. The key is the group, the query, and the place
        # in a file that gives each list whole: the same query in another of those is another list.
        self.lists: dict[tuple[str, bytes, tuple[Any, ...]], int] = {}
        self._sizes = np.zeros(0, np.int64)

    def add(self, batch: TypedBatch, group: str) -> np.ndarray:
        """Returns the number of each row's list."""
        if batch.source.has_own_lists:
            places, firsts, indices = np.unique(batch.positions, True, True)
            queries = batch.queries.take(firsts).to_pylist()
            keys: list[Any] = [
                (group, query, (batch.source.name, at))
                for query, at in zip(queries, places.tolist())
            ]
        else:
            encoded = batch.queries.dictionary_encode()
            keys, indices = (
                [(group, q, ()) for q in encoded.dictionary.to_pylist()],
                encoded.indices.to_numpy(),
            )
        numbers = np.array([self.lists.setdefault(key, len(self.lists)) for key in keys])
        if len(self.lists) > len(self._sizes):
            self._sizes = np.pad(self._sizes, (0, len(self.lists)))
        self._sizes[numbers] += np.bincount(indices)
        self.rows += len(indices)
        piece = self._spill.put(batch.columns, numbers[indices], batch.positions)
        self._batches.append((batch.source, piece))
        return numbers[indices]

    def arrange(
        self, typers: Mapping[str, ColumnTyper], required: list[str], candidates: list[str]
    ) -> Iterator[int]:
        """Yields row counts as it goes. The `required` columns must not vary within a query."""
        row_size = max(
            1, sum(typer.size for typer in typers.values()) // self.rows, 4 * len(typers)
        )
        ends = np.cumsum(self._sizes[: len(self.lists)]) * row_size // _SHARD_BYTES
        self._shard_starts = np.append(np.unique(ends, return_index=True)[1], len(self.lists))
        self._shards = [[] for _ in self._shard_starts[1:]]
        self._firsts = {name: _conform(None, typers[name], 0) for name in (*required, *candidates)}
        chunk: list[tuple[Arrays, np.ndarray]] = []
        for index, (source, piece) in enumerate(self._batches, 1):
            stored, (lists, positions) = self._spill.get(piece)
            columns = {
                name: _conform(
                    stored.get(name), typer, len(lists), source.is_sparse and name.isdigit()
                )
                for name, typer in typers.items()
            }
            for name, row in self._newly_varying(columns, lists, required):
                if name in required:
                    here, first = columns[name][row], self._firsts[name][lists[row]]
                    raise source.error(positions[row], name, varies(here.as_py(), first.as_py()))
                del self._firsts[name]
            chunk.append(({name: columns[name] for name in columns if name not in required}, lists))
            if sum(len(rows) for _, rows in chunk) * row_size >= _CHUNK_BYTES or index == len(
                self._batches
            ):
                self._distribute(*_sorted(chunk))
                chunk = []
            yield len(lists)

    @property
    def constant_within_queries(self) -> Arrays:
        return self._firsts

    def shards(self) -> Iterator[Shard]:
        for number, (first, last) in enumerate(itertools.pairwise(self._shard_starts)):
            pieces = self._shards[number]
            documents, _ = _sorted([(c, numbers[0]) for c, numbers in map(self._spill.get, pieces)])
            context = {name: values[first:last] for name, values in self._firsts.items()}
            yield Shard(number, int(first), splits_of(self._sizes[first:last]), context, documents)

    def _newly_varying(
        self, columns: Arrays, lists: np.ndarray, required: list[str]
    ) -> Iterator[tuple[str, int]]:
        numbers, first_rows = np.unique(lists, return_index=True)
        new_rows = first_rows[numbers >= self._lists_seen]
        self._lists_seen += len(new_rows)
        news, owners = pa.array(new_rows), pa.array(lists)
        neighbours = np.flatnonzero(lists[1:] == lists[:-1])[:1].tolist()
        for name in list(self._firsts):
            # Most columns differ in the first two rows of a list, which is far quicker to see.
            if name not in required and any(_differ(columns[name], row) for row in neighbours):
                yield name, neighbours[0] + 1
                continue
            self._firsts[name] = pa.concat_arrays([self._firsts[name], columns[name].take(news)])
            changed = _values.differs(columns[name], self._firsts[name].take(owners))
            if changed.any():
                yield name, int(changed.argmax())

    def _distribute(self, columns: Arrays, lists: np.ndarray) -> None:
        cuts = lists.searchsorted(self._shard_starts)
        for pieces, start, end in zip(self._shards, cuts, cuts[1:]):
            if end > start:
                part = {name: column[start:end] for name, column in columns.items()}
                pieces.append(self._spill.put(part, lists[start:end]))


def _differ(array: pa.Array, row: int) -> bool:
    """Whether a row and the next differ. As text, so that NaN equals NaN."""
    first, second = array[row].as_py(), array[row + 1].as_py()
    return first != second and repr(first) != repr(second)


def varies(here: object, first: object) -> str:
    return (
        f"a context column must not vary within a query, but it is {_values.shown(here)} here and "
        f"{_values.shown(first)} earlier. Correct the cell, or make it an example feature."
    )


def _sorted(parts: list[tuple[Arrays, np.ndarray]]) -> tuple[Arrays, np.ndarray]:
    """Joins the parts and orders their rows by list. Rows of one list keep their order."""
    lists = np.concatenate([numbers for _, numbers in parts])
    order = None if (np.diff(lists) >= 0).all() else np.argsort(lists, kind="stable")
    columns = {}
    for name in list(parts[0][0]):
        arrays = [part.pop(name) for part, _ in parts]
        joined = pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
        columns[name] = joined if order is None else joined.take(order)
    return columns, lists if order is None else lists[order]


def _conform(
    array: pa.Array | None, typer: ColumnTyper, rows: int, absent_is_zero: bool = False
) -> pa.Array:
    """Gives one batch the type that the whole column turned out to have."""
    kind = _values.ARROW_TYPES[typer.dtype]
    if array is None:
        array = pa.array(np.zeros(rows, np.int64)) if absent_is_zero else pa.nulls(rows)
    is_gaps = typer.dtype != "string" and _values.is_text(array.type)  # See `typer.undecided`.
    if array.null_count == len(array) or is_gaps:
        array = pa.nulls(rows, kind)
    values = _values.flat(array) if typer.is_list else array
    if values.type != kind:
        values = (
            _values.to_text(values) if typer.dtype == "string" else values.cast(kind, safe=False)
        )
    return _values.relist(_values.lengths(array), values) if typer.is_list else values
