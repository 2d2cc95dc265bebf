"""Tables of queries or documents, to look up by id. Only the ids are held in memory."""

import contextlib
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview import _progress, storage
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few
from rankview.features import first_present
from rankview.records import splits_of
from rankview.storage import find_files
from rankview.tables import _values
from rankview.tables.columns._keys import query_ids
from rankview.tables.formats import _detection
from rankview.tables.formats._opening import open_source
from rankview.tables.formats._source import Rows, Source, TextSource
from rankview.tables.formats._trec import IdAndText

ANY_ID = ("_id", "id")


def ids_in(source: Source, rows: Rows, column: str) -> pa.Array:
    """As text, so that 7 in one file meets "7" in another."""
    cells = (
        rows.table[column].combine_chunks()
        if column in rows.table.column_names
        else pa.nulls(len(rows.positions))
    )
    try:
        return query_ids(cells)
    except _values.BadCell as bad:
        raise source.error(
            rows.positions[bad.row],
            column,
            "there is no id to join by. Fill it in, or remove the row.",
        ) from None


def open_side(
    path: str, keys: Sequence[str], text_column: str, encoding: str | None
) -> list[Source]:
    sources: list[Source] = []
    for file in find_files(path):
        first = ""
        if _detection.format_of(file, encoding) in (_detection.DELIMITED, _detection.LIBSVM):
            _, block = next(TextSource(file, encoding).line_blocks(), (0, b""))
            first = (
                re.split(rb"[\r\n]", block.lstrip(b"\r\n"), maxsplit=1)[0]
                .decode()
                .removesuffix("\t")
            )
        cells = [cell.strip().strip('"') for cell in first.split("\t")]
        if len(cells) == 2 and cells[1] and not first_present(keys, cells):
            sources.append(IdAndText(file, encoding, text_column))
        else:
            sources.append(
                open_source(file, ColumnOptions(query=",".join(keys), encoding=encoding))
            )
        sources[-1].is_side_table = True
    return sources


def rows_of(sources: Sequence[Source], title: str) -> Iterator[tuple[Source, Rows]]:
    with _progress.bar(title, sum(storage.size(s.name) for s in sources if s.is_file)) as bar:
        for source in sources:
            yield from (
                (source, rows) for rows in source.batches(bar.update) if len(rows.positions)
            )


class Lookup:
    """The rows whose ids are wanted. They wait in a temporary Arrow file, which is mapped."""

    def __init__(
        self,
        sources: list[Source],
        keys: Sequence[str],
        wanted: pa.Array,
        stack: contextlib.ExitStack,
    ) -> None:
        self.source, self.total = sources[0], 0
        file = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        ids, ends, self._places = [wanted[:0]], [0], list[tuple[Source, np.ndarray]]()
        # Arrow hashes the wanted ids in each call, so small batches are gathered first.
        for group in _gathered(rows_of(sources, "Joining"), len(wanted) // 16):
            own = [ids_in(source, rows, _key(source, rows, keys)) for source, rows in group]
            is_wanted = _values.mask(pc.is_in(pa.concat_arrays(own), wanted))
            self.total += len(is_wanted)
            for (source, rows), these, is_kept in zip(
                group, own, np.split(is_wanted, splits_of(list(map(len, own)))[1:-1])
            ):
                table = rows.table.drop([_key(source, rows, keys)])
                for name in {
                    name for name in table.column_names if table.column_names.count(name) > 1
                }:
                    raise DataError(
                        f"{source.header()}: column {name!r} appears twice. Rename one."
                    )
                with storage.failing_as(file.name), pa.ipc.new_stream(file, table.schema) as writer:
                    writer.write_table(table.filter(pa.array(is_kept)))
                ids.append(these.filter(pa.array(is_kept)))
                ends.append(file.tell())
                self._places.append((source, rows.positions[is_kept]))
        if not self.total:
            raise DataError(f"{self.source.name}: there are no rows. Check the file.")
        file.flush()
        mapped = pa.memory_map(file.name).read_buffer()
        self._tables = [
            pa.ipc.open_stream(mapped[a:b]).read_all() for a, b in itertools.pairwise(ends)
        ]
        self.ids, self._starts = pa.concat_arrays(ids), splits_of(list(map(len, ids[1:])))
        self.row_bytes = ends[-1] / max(len(self.ids), 1)
        self.names = list(
            dict.fromkeys(
                name for table in self._tables for name in table.column_names if name.strip()
            )
        )
        self._refuse_conflicts()

    def find(self, ids: pa.Array) -> np.ndarray:
        """The row of each id, or -1."""
        return pc.index_in(ids, self.ids).fill_null(-1).to_numpy()

    def take(self, rows: np.ndarray) -> dict[str, pa.Array]:
        order = np.argsort(rows, kind="stable")
        cuts = np.searchsorted(rows[order], self._starts)
        parts = [
            (table.take(rows[order[start:end]] - first), end - start)
            for table, first, start, end in zip(self._tables, self._starts, cuts, cuts[1:])
            if end > start
        ]
        back = np.argsort(order)
        return {
            name: _joined(
                [
                    pa.nulls(cuts[0]),
                    *(
                        t[name].combine_chunks() if name in t.column_names else pa.nulls(n)
                        for t, n in parts
                    ),
                ]
            ).take(back)
            for name in self.names
        }

    def _refuse_conflicts(self) -> None:
        firsts = self.find(self.ids)
        repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
        for rows in np.array_split(repeats, len(repeats) // 10_000 + 1) if len(repeats) else ():
            for name, both in self.take(np.concatenate([rows, firsts[rows]])).items():
                for row in rows[_values.differs(both[: len(rows)], both[len(rows) :])][:1]:
                    (source, position), (other, earlier) = (
                        self._place(row),
                        self._place(firsts[row]),
                    )
                    problem = (
                        f"the id {_values.shown(self.ids[row].as_py())} is also in {other.name}, "
                        f"{other.locate(earlier)}, with other content. Keep one."
                    )
                    raise source.error(position, name, problem)

    def _place(self, row: int) -> tuple[Source, int]:
        at = int(self._starts.searchsorted(row, "right")) - 1
        source, positions = self._places[at]
        return source, int(positions[row - self._starts[at]])


def _key(source: Source, rows: Rows, keys: Sequence[str]) -> str:
    if key := first_present(keys, rows.table.column_names):
        return key
    raise DataError(
        f"{source.header()}: no column holds the id to join by. Name it {keys[0]!r}, as in "
        f"the main table, in a header row. The columns are: {first_few(rows.table.column_names)}."
    )


def _gathered(
    batches: Iterator[tuple[Source, Rows]], least_rows: int
) -> Iterator[list[tuple[Source, Rows]]]:
    group: list[tuple[Source, Rows]] = []
    for batch in batches:
        group.append(batch)
        if (
            sum(len(r.positions) for _, r in group) >= least_rows
            or sum(r.table.nbytes for _, r in group) > 2**26
        ):
            yield group
            group = []
    yield from [group] if group else ()


def _joined(arrays: list[pa.Array]) -> pa.Array:
    """End to end, in a type that holds them all. A JSON column can change type between batches."""
    arrays = list(map(_values.plain, arrays))
    kinds = list({array.type for array in arrays if array.null_count < len(array)}) or [pa.null()]
    are_numbers = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
    if len(kinds) > 1 and all(map(_values.is_list, kinds)):
        counts = np.concatenate(list(map(_values.lengths, arrays)))
        return _values.relist(counts, _joined(list(map(_values.flat, arrays))))
    kind = kinds[0] if len(kinds) == 1 else pa.float64() if are_numbers else pa.string()
    return pa.concat_arrays(
        [a.cast(kind) if a.null_count < len(a) else pa.nulls(len(a), kind) for a in arrays]
    )
