"""Loads the rows of `--queries`, `--documents` and `--judgments` that the main table needs."""

import contextlib
import copy
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import filtering_notes, log
from rankview.column_options import ColumnOptions, flag
from rankview.errors import DataError, first_few, plural
from rankview.features import QUERY_NAMES, document_id_among, first_present
from rankview.tables._values import shown
from rankview.tables.formats._source import Rows, Source
from rankview.tables.joins._judgments import read_judgments
from rankview.tables.joins._labels import JudgedLabels
from rankview.tables.joins._lookup import IdColumn, Lookup
from rankview.tables.joins._pairs import SIDE_DOCUMENT_NAMES
from rankview.tables.joins._reading import ids_in, open_side_table, rows_of

ANY_ID = ("_id", "id")


class Side(NamedTuple):
    """One of the two things that a row of the main table has an id of."""

    noun: str
    plural: str
    id_flag: str
    usual_id_names: Sequence[str]
    text_column: str  # The name for the text of a side table without a header.


QUERIES = Side("query", "queries", "--query", QUERY_NAMES, text_column="query")
DOCUMENTS = Side("document", "documents", "--doc-id", SIDE_DOCUMENT_NAMES, text_column="text")


class SideTables:
    """The side tables of one conversion, cut down to the ids in the main table's `sources`.

    Their temporary files last as long as `stack`.
    """

    def __init__(
        self, sources: Sequence[Source], options: ColumnOptions, stack: contextlib.ExitStack
    ) -> None:
        self._options = options
        self._main_name = first_few((source.name for source in sources), 2)
        paths = {QUERIES: options.queries, DOCUMENTS: options.documents}
        self._sides = [side for side, path in paths.items() if path or options.judgments]
        self.main_columns: list[str] = []
        self.lookups: dict[Side, Lookup] = {}
        self.judged: JudgedLabels | None = None

        ids = self._scan_main_table(sources)
        if not self.main_columns:
            return
        for side, path in paths.items():
            if path:
                self.lookups[side] = self._load_lookup(side, path, pc.unique(ids[side]), stack)
        if options.judgments:
            self.judged = self._load_judgments(options.judgments, ids)

    def ids_of(self, source: Source, rows: Rows) -> dict[Side, pa.Array]:
        """Returns the ids to join by, for a batch of the main table."""
        header = rows.table.column_names
        return {side: ids_in(source, rows, self._id_column(side, header)) for side in self._sides}

    def _scan_main_table(self, sources: Sequence[Source]) -> dict[Side, pa.Array]:
        """Reads copies of the sources to find `main_columns`, and returns the ids of all rows."""
        columns: dict[str, None] = {}
        batches = []
        with filtering_notes(lambda note: False):  # The second reading gives them.
            for source, rows in rows_of([_copy_of(source) for source in sources], "Reading ids"):
                columns |= dict.fromkeys(rows.table.column_names)
                batches.append(self.ids_of(source, rows))
        self.main_columns = list(columns)
        if not batches:
            return {}
        return {side: pa.concat_arrays([ids[side] for ids in batches]) for side in self._sides}

    def _id_column(self, side: Side, header: list[str]) -> str:
        """Returns the main table's column for the id of a query or a document."""
        wanted = self._query_id_names() if side is QUERIES else self._document_id_names()
        if name := document_id_among(wanted, header):
            return name
        raise DataError(
            f"{self._main_name}: no column has a usual name for the {side.noun} id to join by. "
            f"Name it with {side.id_flag}. The columns are: {first_few(header)}."
        )

    def _query_id_names(self) -> list[str]:
        """Returns the names to try. Of a combination, a part with a usual name comes first."""
        names = self._options.query_names
        if not self._options.query_parts:
            return names
        usual_names = [name for name in names if first_present(QUERY_NAMES, [name])]
        return usual_names + names

    def _document_id_names(self) -> list[str]:
        options = self._options
        names = [options.doc_id] if options.doc_id else []
        if options.config and options.config.document_id:
            names.append(options.config.document_id.name)
        return [*names, *SIDE_DOCUMENT_NAMES, *ANY_ID]

    def _load_lookup(
        self, side: Side, path: str, wanted: pa.Array, stack: contextlib.ExitStack
    ) -> Lookup:
        id_names = [self._id_column(side, self.main_columns), *side.usual_id_names, *ANY_ID]
        columns_option = f"{side.noun}_columns"
        options = ColumnOptions(
            query=",".join(id_names),
            encoding=self._options.encoding,
            columns=getattr(self._options, columns_option),
            columns_flag=flag(columns_option),
        )
        sources = open_side_table(path, options, side.text_column)
        lookup = Lookup(sources, IdColumn(id_names, options.columns_flag), wanted, stack)
        self._check_coverage(side, path, wanted, lookup)
        return lookup

    def _check_coverage(self, side: Side, path: str, wanted: pa.Array, lookup: Lookup) -> None:
        """Notes the ids that only one of the two tables has. Raises if they share none."""
        lacking = wanted.filter(pa.array(lookup.find(wanted) < 0))
        examples = first_few((shown(example) for example in lacking[:3].to_pylist()), 3)
        if len(lacking) == len(wanted):
            raise DataError(
                f"{path}: it has none of the ids in {self._main_name}, such as {examples}. "
                "Check that both files spell them alike."
            )
        if len(lacking):
            log.warning(
                "%s: it lacks %s of the %s %s in %s, such as %s. Their columns are missing.",
                path,
                f"{len(lacking):,}",
                f"{len(wanted):,}",
                side.plural,
                self._main_name,
                examples,
            )
        unused = lookup.total_rows - len(lookup.ids)
        if unused:
            verb = "is" if unused == 1 else "are"
            log.info("%s: %s %s not in %s.", path, plural(unused, "row"), verb, self._main_name)

    def _load_judgments(self, path: str, ids: dict[Side, pa.Array]) -> JudgedLabels:
        judgments = read_judgments(
            path,
            self._options,
            query=self._id_column(QUERIES, self.main_columns),
            document=self._id_column(DOCUMENTS, self.main_columns),
        )
        return JudgedLabels(judgments, ids[QUERIES], ids[DOCUMENTS], self._options, self._main_name)


def _copy_of(source: Source) -> Source:
    """Returns a copy that can be read without changing the source."""
    duplicate = copy.copy(source)
    for name, value in vars(source).items():
        if isinstance(value, dict | list | set):
            setattr(duplicate, name, value.copy())
    return duplicate
