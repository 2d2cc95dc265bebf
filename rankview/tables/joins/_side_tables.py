"""Loads the rows of the side tables and of `--judgments` that the main table needs."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import filtering_notes, named
from rankview.errors import DataError, first_few, suggest
from rankview.features import document_id_aliases, first_present, folded, one_id_of, unused_name
from rankview.options import ColumnOptions, Join
from rankview.storage import Input
from rankview.tables._ids import optional_ids
from rankview.tables._values import BadCell, shown
from rankview.tables.columns._keys import combined_ids
from rankview.tables.columns._notes import note_if_like_document_id
from rankview.tables.formats._source import Rows, Source
from rankview.tables.joins._coverage import EXAMPLES, Coverage, OnCoverage, note_coverage
from rankview.tables.joins._id_columns import (
    ANY_ID,
    DOCUMENTS,
    QUERIES,
    Side,
    find_id_column,
    id_column,
)
from rankview.tables.joins._judgments import read_judgments
from rankview.tables.joins._labels import JudgedLabels
from rankview.tables.joins._lookup import IdColumns, Lookup
from rankview.tables.joins._rows import (
    ids_in,
    keys_in,
    open_side_table,
    optional_ids_in,
    rows_of,
)

Key = Side | Join  # What a table is joined by.


class Link(NamedTuple):
    """A side table, and how it is joined."""

    key: Key
    lookup: Lookup
    new_names: dict[str, str]  # What each of its columns is called in the joined table.
    in_context: bool | None  # None leaves that to the values.


class SideTables:
    """The side tables of one conversion, cut down to the ids in the main table's `sources`.

    Their temporary files last as long as `stack`. `on_coverage` takes the place of the notes on
    ids that are lacking, where these sources are only a part of the main table.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        options: ColumnOptions,
        stack: contextlib.ExitStack,
        on_coverage: OnCoverage | None,
    ) -> None:
        self._on_coverage = on_coverage
        self._options = options
        self._stack = stack
        self._main_name = first_few((source.name for source in sources), 2)
        paths = {QUERIES: options.queries, DOCUMENTS: options.documents}
        self._sides = [side for side, path in paths.items() if path or options.judgments]
        self._scanned = sources[0]  # It has learned what its rows tell of the document id.
        self.main_columns: list[str] = []
        self.links: list[Link] = []
        self.judged: JudgedLabels | None = None

        ids = self._scan_main_table(sources)
        if not self.main_columns:
            return
        for side, path in paths.items():
            if path:
                self._link_by_id(side, path, pc.unique(ids[side]))
        for join in options.join:
            self._link_by_keys(join, ids.get(join))
        if options.judgments:
            self.judged = self._load_judgments(options.judgments, ids)

    def ids_of(self, source: Source, rows: Rows) -> dict[Side, pa.Array]:
        """Returns the query ids and the document ids of a batch, if a table is joined by them."""
        header = rows.table.column_names
        return {
            side: ids_in(source, rows, id_column(side, header, source, self._options))
            for side in self._sides
        }

    def side_rows(self, source: Source, rows: Rows, ids: dict[Side, pa.Array]) -> list[np.ndarray]:
        """Returns, for each link, the side table's row for each row of a batch, or -1."""
        found: list[np.ndarray] = []
        for link in self.links:
            if isinstance(link.key, Side):
                keys = ids[link.key]
            else:
                names = [self._key_column(main, link.key) for main, _ in link.key.key_pairs()]
                keys = combined_ids([self._key_part(name, source, rows, found) for name in names])
            found.append(link.lookup.find(keys))
        return found

    def _key_part(self, name: str, source: Source, rows: Rows, found: list[np.ndarray]) -> pa.Array:
        """Returns one key of a batch, which a table that was joined before may have brought."""
        for link, side_rows in zip(self.links, found):
            for own_name, new_name in link.new_names.items():
                if new_name == name:
                    try:
                        return optional_ids(link.lookup.take(side_rows, [own_name])[own_name])
                    except BadCell as bad:
                        place = f"{link.lookup.source.name}, column {own_name!r}"
                        raise DataError(f"{place}: {bad.problem}") from None
        return optional_ids_in(source, rows, name)

    def _scan_main_table(self, sources: Sequence[Source]) -> dict[Key, pa.Array]:
        """Reads copies of the sources to find `main_columns`, and returns the ids that they have.

        Judgments need those of every row. For other tables, most repeats are left out.
        """
        columns: dict[str, None] = {}
        found: dict[Key, list[pa.Array]] = defaultdict(list)
        copies = [source.copy() for source in sources]
        with filtering_notes(lambda note: False):  # The second reading gives them.
            for source, rows in rows_of(copies, "Reading ids", self._options):
                self._scanned = source
                columns |= dict.fromkeys(rows.table.column_names)
                self.main_columns = list(columns)
                for side, ids in self.ids_of(source, rows).items():
                    found[side].append(ids if self._options.judgments else pc.unique(ids))
                for join in self._options.join:
                    found[join].append(self._distinct_keys(join, source, rows))
        return {key: pa.concat_arrays(arrays) for key, arrays in found.items()}

    def _distinct_keys(self, join: Join, source: Source, rows: Rows) -> pa.Array:
        """Returns the whole keys that a batch has in its own columns."""
        names = [self._find_key_column(main) or main for main, _ in join.key_pairs()]
        keys, is_whole = keys_in(source, rows, names)
        return pc.unique(keys.filter(pa.array(is_whole)))

    def _all_columns(self) -> list[str]:
        joined = [name for link in self.links for name in link.new_names.values()]
        return [*self.main_columns, *joined]

    def _id_column(self, side: Side) -> str | None:
        return find_id_column(side, self.main_columns, self._scanned, self._options)

    def _find_key_column(self, key: str) -> str | None:
        if name := first_present([key], self._all_columns()):
            return name
        doc_id = self._id_column(DOCUMENTS)
        if doc_id and first_present([key], document_id_aliases(doc_id)):
            return doc_id
        return None

    def _key_column(self, key: str, join: Join) -> str:
        if name := self._find_key_column(key):
            return name
        raise DataError(
            f"{self._main_name}: there is no column {key!r} to join {join.path} by. "
            f"{suggest(key, self._all_columns())} "
            f"Where the tables' names differ, write the key as MAIN={key}."
        )

    def _link_by_id(self, side: Side, path: Input, wanted: pa.Array) -> None:
        own_name = str(self._id_column(side))
        id_names = [own_name, one_id_of(own_name), *side.usual_id_names, *ANY_ID]
        columns_option = f"{side.noun}_columns"
        options = ColumnOptions(
            query=",".join(dict.fromkeys(id_names)),
            encoding=self._options.encoding,
            columns=getattr(self._options, columns_option),
            columns_option=columns_option,
        )
        sources = open_side_table(path, options, side.text_column)
        lookup = Lookup(sources, IdColumns([id_names], columns_option), wanted, self._stack)
        self._check_coverage(side.plural, path, wanted, lookup)
        self._add_link(side, lookup, side.noun, in_context=side is QUERIES)

    def _link_by_keys(self, join: Join, scanned: pa.Array) -> None:
        pairs = join.key_pairs()
        main_names = [self._key_column(main, join) for main, _ in pairs]
        for name in main_names:
            note_if_like_document_id(name, self._id_column(DOCUMENTS), named("join"))
        side_names = [[side, one_id_of(side)] for _, side in pairs]
        if len(pairs) == 1:
            side_names[0] += ANY_ID
        header_names = dict.fromkeys(name for names in side_names for name in names)
        options = ColumnOptions(query=",".join(header_names), encoding=self._options.encoding)
        sources = open_side_table(join.path, options, text_column="text")

        # Keys that another side table brings were not there to be scanned.
        wanted = pc.unique(scanned) if set(main_names) <= set(self.main_columns) else None
        lookup = Lookup(sources, IdColumns(side_names, None), wanted, self._stack)
        if wanted is not None and len(wanted):
            self._check_coverage("keys", join.path, wanted, lookup)

        of_query = [self._id_column(QUERIES), *self._options.of_query]
        of_query += [name for name, is_so in self._scanned.in_context.items() if is_so]
        in_context = None
        if self._id_column(DOCUMENTS) in main_names:
            in_context = False
        elif set(main_names) <= set(of_query):
            in_context = True
        self._add_link(join, lookup, _prefix_of(main_names), in_context)

    def _add_link(self, key: Key, lookup: Lookup, prefix: str, in_context: bool | None) -> None:
        """Gives each column of a side table a name that is free."""
        earlier = self._all_columns()
        taken = {folded(name) for name in earlier}
        new_names = {}
        for name in lookup.names:
            new_name = "query" if key is QUERIES and name == "text" else name
            if folded(new_name) in taken:
                new_name = unused_name(f"{prefix}_{name}", earlier)
            taken.add(folded(new_name))
            new_names[name] = new_name
        self.links.append(Link(key, lookup, new_names, in_context))

    def _check_coverage(self, things: str, path: Input, wanted: pa.Array, lookup: Lookup) -> None:
        lacking = wanted.filter(pa.array(lookup.find(wanted) < 0))
        examples = [shown(example) for example in lacking[:EXAMPLES].to_pylist()]
        unused = lookup.total_rows - len(lookup.ids)
        coverage = Coverage(things, str(path), len(wanted), len(lacking), examples, unused)
        if self._on_coverage:
            self._on_coverage(coverage)
        else:
            note_coverage(coverage, self._main_name, self._options.is_scoring)

    def _load_judgments(self, path: Input, ids: dict[Key, pa.Array]) -> JudgedLabels:
        judgments = read_judgments(
            path,
            self._options,
            query=str(self._id_column(QUERIES)),
            document=str(self._id_column(DOCUMENTS)),
        )
        return JudgedLabels(judgments, ids[QUERIES], ids[DOCUMENTS], self._options, self._main_name)


def _prefix_of(main_names: list[str]) -> str:
    """Returns `user` for the key `user_id`. A file's name would change from day to day."""
    return re.sub(r"(?<=.)[_ ]?(id|Id|ID)$", "", one_id_of(main_names[0]))
