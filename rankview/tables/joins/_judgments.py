"""Files with a number for each pair of a query and a document: judgments, runs and scores."""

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
from rankview.tables.columns._keys import advice_on_words, combined_ids, graded
from rankview.tables.columns._notes import note_negative_grades
from rankview.tables.columns._typing import ColumnTyper
from rankview.tables.formats._opening import open_source
from rankview.tables.formats._source import Rows, Source
from rankview.tables.formats._trec import Trec
from rankview.tables.joins._side_tables import ids_in, rows_of

SIDE_DOCUMENT_NAMES = (*DOCUMENT_NAMES, "corpus_id", "pid", "product_id", "item_id")


class Pairs(NamedTuple):
    queries: pa.Array
    documents: pa.Array
    values: np.ndarray

    def keys(self) -> pa.Array:
        return combined_ids([self.queries, self.documents])


def read_judgments(
    path: str, options: ColumnOptions, query: Sequence[str] = (), document: Sequence[str] = ()
) -> Pairs:
    """`query` and `document` are more names that the id columns may have."""
    names = (
        [*query, *options.query_names],
        [*filter(None, [options.doc_id]), *document, *SIDE_DOCUMENT_NAMES],
    )
    grades = options.grades or (
        options.config and options.config.label and options.config.label.grades
    )
    labels = [*filter(None, [options.label]), *LABEL_NAMES, "rel", "judgment", "score"]
    pairs = _read(path, options, (*names, labels), grades or None, is_run=False)
    note_negative_grades(path, int((pairs.values < 0).sum()))
    return pairs._replace(values=pairs.values.clip(0))


def read_scores(path: str, options: ColumnOptions) -> Pairs:
    documents = [*filter(None, [options.doc_id]), *SIDE_DOCUMENT_NAMES]
    return _read(
        path, options, (options.query_names, documents, [RUN_ORDER, "score"]), None, is_run=True
    )


def _read(
    path: str,
    options: ColumnOptions,
    names: Sequence[Sequence[str]],
    grades: Mapping[str, float] | None,
    is_run: bool,
) -> Pairs:
    opening = ColumnOptions(query=",".join(names[0]), encoding=options.encoding)
    sources = [open_source(file, opening, is_trec_expected=True) for file in find_files(path)]
    parts, places = [], []
    for source, rows in rows_of(sources, "Reading"):
        if isinstance(source, Trec) and source.is_run != is_run:
            kinds = ("judgments", "a run")
            raise DataError(
                f"{source.name}: this is {kinds[not is_run]}, not {kinds[is_run]}. Swap the files."
            )
        query, document, number = (
            _column(source, rows, own, what)
            for own, what in zip(names, ("query id", "document id", "score" if is_run else "label"))
        )
        ids = [ids_in(source, rows, name) for name in (query, document)]
        if is_run and rows.table.column_names[:3] == ["query_id", "doc_id", "score"]:
            ids = [
                pc.replace_substring_regex(own, "^'", "") for own in ids
            ]  # As `score` writes them.
        values = _numbers(source, rows, number, grades)
        if (is_blank := np.isnan(values)).any() and is_run:
            raise source.error(
                rows.positions[is_blank][0], number, "there is no score. Fill it in."
            )
        if is_blank.any():
            log.info(
                "%s: %s taken as not judged.", source.name, plural(is_blank.sum(), "blank label")
            )
        parts.append((*(own.filter(pa.array(~is_blank)) for own in ids), values[~is_blank]))
        places.append((source, rows.positions[~is_blank]))
    if not parts:
        raise DataError(f"{path}: there are no rows. Check the file.")
    queries, documents, numbers = zip(*parts)
    return _without_repeats(
        Pairs(pa.concat_arrays(queries), pa.concat_arrays(documents), np.concatenate(numbers)),
        places,
        is_run,
    )


def _column(source: Source, rows: Rows, names: Sequence[str], what: str) -> str:
    if name := first_present(names, rows.table.column_names):
        return name
    raise DataError(
        f"{source.header()}: no column holds the {what}. Name it "
        f"{names[-1 if what == 'score' else 0]!r}. The columns are: "
        f"{first_few(rows.table.column_names)}."
    )


def _numbers(
    source: Source, rows: Rows, name: str, grades: Mapping[str, float] | None
) -> np.ndarray:
    raw = rows.table[name].combine_chunks()
    try:
        cells = graded(raw, grades) if grades else _values.plain(raw)
        try:  # Scores keep all their digits, which tell apart what float32 would tie.
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            typed = ColumnTyper("float32").convert(cells, source)
        if _values.is_list(typed.type):
            raise _values.BadCell(0, "this is a list. Write one number.")
        return typed.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except _values.BadCell as bad:
        raise source.error(
            rows.positions[bad.row], name, advice_on_words(raw, bad).problem
        ) from None


def _without_repeats(pairs: Pairs, places: list[tuple[Source, np.ndarray]], is_run: bool) -> Pairs:
    keys = pairs.keys()
    firsts = pc.index_in(keys, keys).to_numpy()
    is_first = firsts == np.arange(len(firsts))
    for row in np.flatnonzero(~is_first if is_run else pairs.values != pairs.values[firsts])[:1]:
        source, position = [(source, at) for source, positions in places for at in positions][row]
        query, document = (_values.shown(ids[row].as_py()) for ids in pairs[:2])
        problem = (
            f"query {query} had the document {document} before, with "
            f"{pairs.values[firsts[row]]:g}. Keep one."
        )
        raise source.error(position, None, problem)
    return Pairs(
        pairs.queries.filter(pa.array(is_first)),
        pairs.documents.filter(pa.array(is_first)),
        pairs.values[is_first],
    )
