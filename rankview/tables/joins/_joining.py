"""Adds the columns of `--queries`, `--documents` and `--judgments` to the main table's rows.

The main table is read twice. The first time gives the ids that the side tables are filtered by.
"""

import contextlib
import copy
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few, plural
from rankview.features import QUERY_NAMES, first_present, folded, unused_name
from rankview.records import OnRead
from rankview.tables import _values
from rankview.tables.columns._keys import combined_ids
from rankview.tables.formats._source import BATCH_BYTES, Rows, Source
from rankview.tables.joins._judgments import SIDE_DOCUMENT_NAMES, Pairs, read_judgments
from rankview.tables.joins._side_tables import ANY_ID, Lookup, ids_in, open_side, rows_of

UNRETRIEVED = "unretrieved"


class Join:
    def __init__(
        self, sources: Sequence[Source], options: ColumnOptions, stack: contextlib.ExitStack
    ) -> None:
        self._options, self._main = options, first_few((source.name for source in sources), 2)
        self.names: dict[str, None] = {}  # The main table's columns.
        ids: dict[str, list[pa.Array]] = {"queries": [], "documents": []}
        self.needs = [kind for kind in ids if options.judgments or getattr(options, kind)]
        with _without_notes():  # The second reading gives them.
            for source, rows in rows_of(sources, "Reading ids"):
                self.names |= dict.fromkeys(rows.table.column_names)
                for kind in self.needs:
                    ids[kind].append(self.ids(source, rows, kind))
        self.lookups: dict[str, Lookup] = {}
        self.judged: Pairs | None = None
        self.unretrieved: dict[bytes, list[float]] = {}
        if not self.names:
            return
        found = {kind: pa.concat_arrays(ids[kind]) for kind in self.needs}
        for kind, usual, text in (
            ("queries", QUERY_NAMES, "query"),
            ("documents", SIDE_DOCUMENT_NAMES, "text"),
        ):
            if path := getattr(options, kind):
                keys, wanted = (
                    [self.key(kind, list(self.names)), *usual, *ANY_ID],
                    pc.unique(found[kind]),
                )
                self.lookups[kind] = Lookup(
                    open_side(path, keys, text, options.encoding), keys, wanted, stack
                )
                self._note_partners(path, kind, wanted, self.lookups[kind])
        if options.judgments:
            self._judge(options.judgments, found["queries"], found["documents"])

    def key(self, kind: str, names: list[str]) -> str:
        """The main table's column for the id of a query or a document."""
        options, known = self._options, self._options.config and self._options.config.document_id
        given = [name for name in (options.doc_id, getattr(known, "name", None)) if name]
        wanted = (
            options.query_names if kind == "queries" else [*given, *SIDE_DOCUMENT_NAMES, *ANY_ID]
        )
        if kind == "queries" and options.query and len(wanted) > 1:  # A list for each combination.
            wanted = [*(name for name in wanted if first_present(QUERY_NAMES, [name])), *wanted]
        if name := first_present(wanted, names):
            return name
        what, option = ("query", "--query") if kind == "queries" else ("document", "--doc-id")
        raise DataError(
            f"{self._main}: no column has a usual name for the {what} id to join by. Name it "
            f"with {option}. The columns are: {first_few(names)}."
        )

    def ids(self, source: Source, rows: Rows, kind: str) -> pa.Array:
        return ids_in(source, rows, self.key(kind, rows.table.column_names))

    def _note_partners(self, path: str, kind: str, wanted: pa.Array, lookup: Lookup) -> None:
        lonely = wanted.filter(pa.array(lookup.find(wanted) < 0))
        examples = first_few((_values.shown(one) for one in lonely[:3].to_pylist()), 3)
        if len(lonely) == len(wanted):
            raise DataError(
                f"{path}: it has none of the ids in {self._main}, such as {examples}. Check "
                "that both files spell them alike."
            )
        if len(lonely):
            log.warning(
                "%s: it lacks %s of the %s %s in %s, such as %s. Their columns are missing.",
                path,
                f"{len(lonely):,}",
                f"{len(wanted):,}",
                kind,
                self._main,
                examples,
            )
        if unused := lookup.total - len(lookup.ids):
            log.info(
                "%s: %s not in %s.",
                path,
                plural(unused, "row") + (" is" if unused == 1 else " are"),
                self._main,
            )

    def _judge(self, path: str, queries: pa.Array, documents: pa.Array) -> None:
        keys = ([self.key(kind, list(self.names))] for kind in ("queries", "documents"))
        self.judged = judged = read_judgments(path, self._options, *keys)
        self.judged_keys, candidates = judged.keys(), combined_ids([queries, documents])
        is_used, is_asked = (
            _values.mask(pc.is_in(*pair))
            for pair in ((self.judged_keys, candidates), (judged.queries, queries))
        )
        if not is_used.any():
            raise DataError(
                f"{path}: it judges none of the candidates in {self._main}. Check that both "
                "files spell the ids alike."
            )
        unjudged = len(candidates) - pc.sum(pc.is_in(candidates, self.judged_keys)).as_py()
        rule = "have no label" if self._options.unjudged == "skip" else "count as 0"
        log.info(
            "%s: %s of the %s candidates are not judged, and %s. %s of its %s judgments have "
            "no candidate.",
            path,
            f"{unjudged:,}",
            f"{len(candidates):,}",
            rule,
            f"{(~is_used).sum():,}",
            f"{len(is_used):,}",
        )
        if bare := len(pc.unique(queries)) - len(
            pc.unique(judged.queries.filter(pa.array(is_asked)))
        ):
            log.warning(
                "%s: it has no judgment for %s. With --no-relevant skip, metrics leave such "
                "lists out.",
                path,
                plural(bare, "query"),
            )
        is_missed, counts = (
            is_asked & ~is_used & (judged.values > 0),
            defaultdict[bytes, Counter[float]](Counter),
        )
        for query, grade in zip(
            judged.queries.filter(pa.array(is_missed)).to_pylist(),
            judged.values[is_missed].tolist(),
        ):
            counts[query][grade] += 1
        config = self._options.config
        if not config or config.with_role(UNRETRIEVED):
            self.unretrieved = {
                q: [n for pair in sorted(own.items()) for n in pair] for q, own in counts.items()
            }

    def labels(self, queries: pa.Array, documents: pa.Array) -> pa.Array:
        values = self.judged.values if self.judged else np.zeros(0)
        is_whole = (values % 1 == 0).all() and values.max() < 2**53
        labels = pa.array(values.astype(np.int64) if is_whole else values).take(
            pc.index_in(combined_ids([queries, documents]), self.judged_keys)
        )
        return labels if self._options.unjudged == "skip" else labels.fill_null(0)


class Joined(Source):
    """A main table with the side tables' columns after its own."""

    def __init__(self, main: Source, join: Join, options: ColumnOptions) -> None:
        vars(self).update(
            {
                name: getattr(main, name)
                for name in dir(Source(main.name))
                if not name.startswith("_") and not callable(getattr(main, name))
            }
        )
        self._main, self._join, self._origins = main, join, dict[str, Source]()
        self.document_names = (*main.document_names, *SIDE_DOCUMENT_NAMES, *ANY_ID)
        taken = set(map(folded, join.names))
        self._label = (
            options.label
            or (options.config and options.config.label and options.config.label.name)
            or "label"
        )
        if join.judged and (own := first_present([self._label], join.names)):
            raise DataError(
                f"{main.name}: it has the labels {own!r} already. Leave --judgments out, or "
                "remove that column."
            )
        self.graded_label = self._label if join.judged else None
        self._renamed: dict[str, dict[str, str]] = defaultdict(dict)
        for kind, lookup in join.lookups.items():
            prefix = "query" if kind == "queries" else "document"
            for name in lookup.names:
                new = "query" if (kind, name) == ("queries", "text") else name
                new = unused_name(f"{prefix}_{name}", join.names) if folded(new) in taken else new
                taken.add(folded(new))
                self._renamed[kind][name], self._origins[new] = new, lookup.source
                self.in_context[new] = kind == "queries"
                if role := lookup.source.roles.get(name):
                    self.roles[new] = role
        if join.unretrieved:
            self.roles[UNRETRIEVED], self.in_context[UNRETRIEVED] = UNRETRIEVED, True

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        join = self._join
        step = int(BATCH_BYTES / (1 + sum(one.row_bytes for one in join.lookups.values()))) + 1
        for whole in _gathered(self._main.batches(on_read)):
            self.has_own_lists = self._main.has_own_lists  # JSON tells this only once it is read.
            ids = {kind: join.ids(self._main, whole, kind) for kind in join.needs}
            found, table = (
                {kind: one.find(ids[kind]) for kind, one in join.lookups.items()},
                whole.table,
            )
            if join.judged:
                table = table.append_column(
                    self._label, join.labels(ids["queries"], ids["documents"])
                )
            if join.unretrieved:
                encoded = ids["queries"].dictionary_encode()
                missed = pa.array(
                    map(join.unretrieved.get, encoded.dictionary.to_pylist()),
                    pa.list_(pa.float32()),
                )
                table = table.append_column(UNRETRIEVED, missed.take(encoded.indices))
            size = len(whole.positions) if whole.cells else step
            for start in range(0, len(whole.positions), size):
                rows, part = slice(start, start + size), table.slice(start, size)
                for kind, lookup in join.lookups.items():
                    for name, column in lookup.take(found[kind][rows]).items():
                        part = part.append_column(self._renamed[kind][name], column)
                yield Rows(part, whole.positions[rows], whole.cells)

    def origin_of(self, column: str) -> Source:
        return self._origins.get(column, self._main)

    def locate(self, position: int) -> str:
        return self._main.locate(position)

    def header(self) -> str:
        return self._main.header()

    def error(self, position: int, column: str | None, problem: str) -> DataError:
        if side := self._origins.get(column or ""):
            return DataError(
                f"{side.name}, column {column!r}, for the id in {self.name}, "
                f"{self.locate(int(position))}: {problem}"
            )
        return self._main.error(position, column, problem)


def _gathered(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Arrow hashes a side table's ids in each call, so small batches are put together first."""
    waiting: list[Rows] = []

    def together() -> Rows:
        tables, positions, cells = zip(*waiting)
        waiting.clear()
        return Rows(pa.concat_tables(tables), np.concatenate(positions), cells[0])

    for rows in (rows for rows in batches if len(rows.positions)):
        if waiting and (
            rows.cells
            or waiting[0].cells
            or rows.table.schema != waiting[0].table.schema
            or sum(r.table.nbytes for r in waiting) > BATCH_BYTES // 2
        ):
            yield together()
        waiting.append(rows)
    yield from [together()] if waiting else ()


@contextlib.contextmanager
def _without_notes() -> Iterator[None]:
    def refuse(_: logging.LogRecord) -> bool:
        return False

    log.addFilter(refuse)
    try:
        yield
    finally:
        log.removeFilter(refuse)


def _fresh(source: Source) -> Source:
    """A copy that can be read without changing the source."""
    other = copy.copy(source)
    vars(other).update(
        {k: v.copy() for k, v in vars(source).items() if isinstance(v, dict | list | set)}
    )
    return other


def with_side_tables(
    groups: Mapping[str, Sequence[Source]], options: ColumnOptions, stack: contextlib.ExitStack
) -> Mapping[str, Sequence[Source]]:
    """Each side table is read once for all groups."""
    if not options.side_tables:
        return groups
    join = Join(
        [_fresh(s) for group in groups.values() for s in group],
        options,
        stack,
    )
    return {
        name: [Joined(source, join, options) for source in group] for name, group in groups.items()
    }
