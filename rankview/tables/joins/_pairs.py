"""Reads files with a number for each pair of a query and a document: judgments, runs and scores."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, first_few, plural
from rankview.features import DOCUMENT_NAMES, LABEL_NAMES, RUN_ORDER, first_present
from rankview.storage import find_files
from rankview.tables import _values
from rankview.tables.columns._keys import combined_ids, graded, with_advice_on_grades
from rankview.tables.columns._notes import note_negative_grades
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._opening import open_source
from rankview.tables.formats._source import Rows, Source
from rankview.tables.formats._trec import Trec
from rankview.tables.joins._reading import ids_in, rows_of

SIDE_DOCUMENT_NAMES = (*DOCUMENT_NAMES, "corpus_id", "pid", "product_id", "item_id")
_SCORE_FILE_HEADER = ["query_id", "doc_id", "score"]  # As `rankview score` writes it.


class Pairs(NamedTuple):
    """A label or a score for each pair of a query id and a document id."""

    queries: pa.Array
    documents: pa.Array
    values: np.ndarray

    def keys(self) -> pa.Array:
        """Returns one id for each pair."""
        return combined_ids([self.queries, self.documents])

    def filter(self, is_kept: np.ndarray) -> "Pairs":
        kept = pa.array(is_kept)
        return Pairs(self.queries.filter(kept), self.documents.filter(kept), self.values[is_kept])


class _Expected(NamedTuple):
    """What a file should be, and what each of its three columns may be called, the best first."""

    is_run: bool  # Otherwise it is judgments.
    query_names: Sequence[str]
    document_names: Sequence[str]
    value_names: Sequence[str]
    grades: Mapping[str, float] | None = None


class _Batch(NamedTuple):
    source: Source
    positions: np.ndarray
    pairs: Pairs


def read_judgments(
    path: str, options: ColumnOptions, query: Sequence[str] = (), document: Sequence[str] = ()
) -> Pairs:
    """Reads the label of each judged pair. Negative labels become 0.

    `query` and `document` are more names that the id columns may have.
    """
    grades = options.grades
    if not grades and options.config and options.config.label:
        grades = options.config.label.grades
    expected = _Expected(
        is_run=False,
        query_names=[*query, *options.query_names],
        document_names=_preferring(options.doc_id, [*document, *SIDE_DOCUMENT_NAMES]),
        value_names=_preferring(options.label, [*LABEL_NAMES, "rel", "judgment", "score"]),
        grades=grades,
    )
    pairs = _read_pairs(path, options.encoding, expected)
    note_negative_grades(path, int((pairs.values < 0).sum()))
    return pairs._replace(values=pairs.values.clip(0))


def read_scores(path: str, options: ColumnOptions) -> Pairs:
    """Reads the score of each pair in a TREC run, or in a table of scores."""
    expected = _Expected(
        is_run=True,
        query_names=options.query_names,
        document_names=_preferring(options.doc_id, SIDE_DOCUMENT_NAMES),
        value_names=[RUN_ORDER, "score"],
    )
    return _read_pairs(path, options.encoding, expected)


def _preferring(name: str | None, usual_names: Sequence[str]) -> Sequence[str]:
    return [name, *usual_names] if name else usual_names


def _read_pairs(path: str, encoding: str | None, expected: _Expected) -> Pairs:
    options = ColumnOptions(query=",".join(expected.query_names), encoding=encoding)
    sources = [open_source(file, options, is_trec_expected=True) for file in find_files(path)]
    batches = []
    for source, rows in rows_of(sources, "Reading"):
        if isinstance(source, Trec) and source.is_run != expected.is_run:
            mistake = "a run, not judgments" if source.is_run else "judgments, not a run"
            raise DataError(f"{source.name}: this is {mistake}. Swap the files.")
        batches.append(_read_batch(source, rows, expected))
    if not batches:
        raise DataError(f"{path}: there are no rows. Check the file.")
    return _without_repeats(batches, expected.is_run)


def _read_batch(source: Source, rows: Rows, expected: _Expected) -> _Batch:
    """Returns the pairs that have a value. Only judgments may leave it blank."""
    header = rows.table.column_names
    query_column = _find_column(source, header, expected.query_names, "query id")
    document_column = _find_column(source, header, expected.document_names, "document id")
    value_noun = "score" if expected.is_run else "label"
    value_column = _find_column(source, header, expected.value_names, value_noun)

    queries = ids_in(source, rows, query_column)
    documents = ids_in(source, rows, document_column)
    if expected.is_run and header[:3] == _SCORE_FILE_HEADER:
        # `score` puts an apostrophe before some ids.
        queries = pc.replace_substring_regex(queries, "^'", "")
        documents = pc.replace_substring_regex(documents, "^'", "")

    values = _read_values(source, rows, value_column, expected.grades)
    is_blank = np.isnan(values)
    if is_blank.any():
        if expected.is_run:
            position = rows.positions[is_blank][0]
            raise source.error(position, value_column, "there is no score. Fill it in.")
        log.info("%s: %s taken as not judged.", source.name, plural(is_blank.sum(), "blank label"))
    pairs = Pairs(queries, documents, values).filter(~is_blank)
    return _Batch(source, rows.positions[~is_blank], pairs)


def _find_column(source: Source, header: list[str], names: Sequence[str], what: str) -> str:
    if column := first_present(names, header):
        return column
    suggestion = "score" if what == "score" else names[0]
    raise DataError(
        f"{source.locate_header()}: no column holds the {what}. Name it {suggestion!r}. "
        f"The columns are: {first_few(header)}."
    )


def _read_values(
    source: Source, rows: Rows, column: str, grades: Mapping[str, float] | None
) -> np.ndarray:
    """Returns a column as float64, with NaN for a blank cell."""
    raw = rows.table[column].combine_chunks()
    try:
        cells = graded(raw, grades) if grades else _values.plain(raw)
        # Scores keep all their digits, which tell apart what float32 would tie.
        with contextlib.suppress(pa.ArrowException):
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        typed = ColumnTyper("float32").convert(cells, source)
        if _values.is_list(typed.type):
            raise _values.BadCell(0, "this is a list. Write one number.")
        return typed.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except _values.BadCell as bad:
        problem = with_advice_on_grades(raw, bad).problem
        raise source.error(rows.positions[bad.row], column, problem) from None


def _without_repeats(batches: list[_Batch], is_run: bool) -> Pairs:
    """Joins the batches. A judgment may be repeated with the same label, and a score may not."""
    pairs = Pairs(
        pa.concat_arrays([batch.pairs.queries for batch in batches]),
        pa.concat_arrays([batch.pairs.documents for batch in batches]),
        np.concatenate([batch.pairs.values for batch in batches]),
    )
    keys = pairs.keys()
    first_rows = pc.index_in(keys, keys).to_numpy()
    is_first = first_rows == np.arange(len(first_rows))
    first_values = pairs.values[first_rows]
    is_refused = ~is_first if is_run else pairs.values != first_values
    if is_refused.any():
        row = int(is_refused.argmax())
        query = _values.shown(pairs.queries[row].as_py())
        document = _values.shown(pairs.documents[row].as_py())
        problem = (
            f"query {query} had the document {document} before, with {first_values[row]:g}. "
            "Keep one."
        )
        places = [(batch.source, position) for batch in batches for position in batch.positions]
        source, position = places[row]
        raise source.error(position, None, problem)
    return pairs.filter(is_first)
