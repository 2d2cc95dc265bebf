"""Reads files with a number for each pair of a query and a document: judgments, runs and scores."""

import contextlib
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import log, named
from rankview.errors import DataError, first_few, plural
from rankview.features import (
    document_id_among,
    first_present,
    looks_like_id,
    looks_like_rank,
    looks_like_time,
)
from rankview.options import ColumnOptions
from rankview.storage import Input, find_inputs
from rankview.tables import _values
from rankview.tables._ids import without_decimal_points
from rankview.tables.columns._column_typer import ColumnTyper
from rankview.tables.columns._keys import (
    combined_ids,
    graded,
    labels_of_places,
    with_advice_on_grades,
)
from rankview.tables.formats._source import Rows, Source
from rankview.tables.formats._sources import note_unused_options, open_source
from rankview.tables.formats._trec import Expectation, Trec
from rankview.tables.formats.json._pairs import JsonPairs
from rankview.tables.joins._pair_values import Pairs
from rankview.tables.joins._rows import ids_in, rows_of

_SAMPLE_CELLS = 1000
_TOP_OF_USUAL_SCALES = 5


class Expected(NamedTuple):
    """What a file should be, and what each of its three columns may be called, the best first."""

    is_run: bool  # Otherwise it is judgments.
    query_names: Sequence[str]
    document_names: Sequence[str]
    value_names: Sequence[str]
    grades: Mapping[str, float] | None = None
    query_parts: Sequence[str] = ()  # Where a file has them all, its query id is their combination.
    may_lack_documents: bool = False  # They are then numbered from 1 in each query.
    may_have_blank_ids: bool = False
    has_places: bool = False
    raters: str | None = None  # How several judgments of a pair are combined.


class Batch(NamedTuple):
    source: Source
    positions: np.ndarray
    pairs: Pairs


def preferring(name: str | None, usual_names: Sequence[str]) -> Sequence[str]:
    return [name, *usual_names] if name else usual_names


def open_pairs(path: Input, expected: Expected, file_options: dict[str, Any]) -> list[Source]:
    """Opens the files of a run or of judgments."""
    options = ColumnOptions(query=",".join(expected.query_names), **file_options)
    kind: Expectation = "run" if expected.is_run else "judgments"
    sources = [open_source(file, options, kind) for file in find_inputs([path])]
    note_unused_options(sources, options)
    for source in sources:
        if isinstance(source, Trec) and source.is_run != expected.is_run:
            mistake = "a run, not judgments" if source.is_run else "judgments, not a run"
            raise DataError(f"{source.name}: this is {mistake}. Swap the files.")
    return sources


def read_batches(sources: list[Source], expected: Expected) -> list[Batch]:
    rows_so_far: Counter[bytes] = Counter()  # Of each query, where documents are numbered.
    batches = [
        batch
        for source, rows in rows_of(sources, "Reading")
        for batch in _read_batch(source, rows, expected, rows_so_far)
    ]
    if not batches:
        raise DataError(f"{sources[0].name}: there are no rows. Check the file.")
    if rows_so_far:
        log.warning(
            "%s: it has no document ids, so its rows are numbered in each query, as `score` "
            f"numbers them. If a column holds the id, name it with {named('doc_id')}.",
            sources[0].name,
        )
    return batches


def _read_batch(
    source: Source, rows: Rows, expected: Expected, rows_so_far: Counter[bytes]
) -> Iterator[Batch]:
    """Yields the pairs that have a value, by column. Only judgments may leave it blank."""
    header = rows.table.column_names
    query_columns = _query_columns(source, header, expected)
    document_column = document_id_among(expected.document_names, header)
    if not document_column and not expected.may_lack_documents:
        raise _no_column(source, header, expected.document_names[0], "document id")
    value_columns = _value_columns(source, rows, [*query_columns, document_column], expected)

    def ids_of(column: str) -> pa.Array:
        if expected.may_have_blank_ids:
            cells = pc.utf8_trim_whitespace(rows.table[column].combine_chunks())
            return without_decimal_points(_values.to_text(cells))
        return ids_in(source, rows, column)

    queries = combined_ids([ids_of(column) for column in query_columns])
    documents = ids_of(document_column) if document_column else _numbered(queries, rows_so_far)

    for column in value_columns:
        values = _read_values(source, rows, column, expected)
        is_blank = np.isnan(values)
        if is_blank.any() and expected.is_run:
            position = rows.positions[is_blank][0]
            raise source.error(position, column, "there is no score. Fill it in.")
        if is_blank.any() and len(value_columns) == 1:
            count = plural(is_blank.sum(), "blank label")
            log.info("%s: %s taken as not judged.", source.name, count)
        pairs = Pairs(queries, documents, values).filter(~is_blank)
        yield Batch(source, rows.positions[~is_blank], pairs)


def _value_columns(
    source: Source, rows: Rows, id_columns: list[str | None], expected: Expected
) -> list[str]:
    """Returns the column of the scores or labels, or else with `--raters` one for each rater."""
    header = rows.table.column_names
    if column := first_present(expected.value_names, header):
        return [column]
    if expected.is_run:
        raise _no_column(source, header, "score", "score")
    grades_by_column = {
        name: grades
        for name in header
        if name not in id_columns
        and not (looks_like_id(name) or looks_like_rank(name) or looks_like_time(name))
        and (grades := _grades_among(rows.table[name], expected.grades or {})) is not None
    }
    others = _numbered_alike(list(grades_by_column))
    if not others or not expected.raters:
        error = _no_column(source, header, expected.value_names[0], "label")
        raise (
            DataError(f"{error} If each rater has a column, pass {named('raters', 'mean')}.")
            if others
            else error
        )
    highest = {name: max(grades_by_column[name], default=0) for name in others}
    usual = max(statistics.median_low(highest.values()), _TOP_OF_USUAL_SCALES)
    for name in others:
        if highest[name] > 2 * usual:
            raise DataError(
                f"{source.name}: {name!r} goes up to {highest[name]:g}, far above the other "
                "raters' grades. If it is no rater's, remove that column."
            )
    log.info("%s: each of these columns is taken for a rater: %s.", source.name, first_few(others))
    return others


def _grades_among(cells: pa.ChunkedArray, words: Mapping[str, float]) -> list[float] | None:
    """Returns a column's grades, or None if most of its cells are something else."""
    texts = [str(cell).strip() for cell in cells.drop_null()[:_SAMPLE_CELLS].to_pylist()]
    by_word = {word.casefold(): grade for word, grade in words.items()}
    numbers = [by_word.get(text.casefold(), text.replace(",", ".")) for text in texts if text]
    grades = [float(number) for number in numbers if _values.is_number(str(number))]
    return grades if 2 * len(grades) >= len(numbers) else None


def _numbered_alike(names: list[str]) -> list[str]:
    """Returns those such as rating_1 and rating_2, or all if there are none."""
    stems = {name: re.sub(r"\d+", "", name) for name in names}
    uses = Counter(stems.values())
    return [name for name in names if uses[stems[name]] > 1] or names


def _query_columns(source: Source, header: list[str], expected: Expected) -> list[str]:
    if isinstance(source, Trec | JsonPairs):  # No option can have named their columns.
        return ["qid"]
    parts = [first_present([part], header) or "" for part in expected.query_parts]
    if parts and all(parts):
        return parts
    if column := first_present(expected.query_names, header):
        return [column]
    raise _no_column(source, header, expected.query_names[0], "query id")


def _no_column(source: Source, header: list[str], suggestion: str, what: str) -> DataError:
    return DataError(
        f"{source.locate_header()}: no column holds the {what}. Name it {suggestion!r}. "
        f"The columns are: {first_few(header)}."
    )


def _numbered(queries: pa.Array, rows_so_far: Counter[bytes]) -> pa.Array:
    numbers = []
    for query in queries.to_pylist():
        rows_so_far[query] += 1
        numbers.append(rows_so_far[query])
    return _values.to_text(pa.array(numbers))


def _read_values(source: Source, rows: Rows, column: str, expected: Expected) -> np.ndarray:
    """Returns a column as float64, with NaN for a blank cell."""
    raw = rows.table[column].combine_chunks()
    try:
        cells = graded(raw, expected.grades) if expected.grades else _values.plain(raw)
        if expected.has_places:
            cells = labels_of_places(ColumnTyper("float32").convert(cells, source))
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


def joined(batches: list[Batch]) -> Pairs:
    return Pairs(
        pa.concat_arrays([batch.pairs.queries for batch in batches]),
        pa.concat_arrays([batch.pairs.documents for batch in batches]),
        np.concatenate([batch.pairs.values for batch in batches]),
    )


def without_repeats(batches: list[Batch], is_run: bool) -> Pairs:
    """Joins the batches. A judgment may be repeated with the same label, and a score may not."""
    pairs = joined(batches)
    first_rows = pairs.first_rows()
    is_first = first_rows == np.arange(len(first_rows))
    if is_first.all():
        return pairs
    first_values = pairs.values[first_rows]
    is_refused = ~is_first if is_run else pairs.values != first_values
    if is_refused.any():
        row = int(is_refused.argmax())
        query = _values.shown(pairs.queries[row].as_py())
        document = _values.shown(pairs.documents[row].as_py())
        remedy = (
            "Keep one." if is_run else f"Keep one, or combine them with {named('raters', 'mean')}."
        )
        problem = (
            f"query {query} had the document {document} before, with {first_values[row]:g}. "
            f"{remedy}"
        )
        places = [(batch.source, position) for batch in batches for position in batch.positions]
        source, position = places[row]
        raise source.error(position, None, problem)
    return pairs.filter(is_first)


def combined(pairs: Pairs, how: str) -> Pairs:
    """Returns each pair once, with the `mean`, `max` or `min` of its values."""
    first_rows = pairs.first_rows()
    values = pairs.values.copy()
    if how == "mean":
        counts = np.bincount(first_rows, minlength=len(values))
        values = np.bincount(first_rows, values, len(values)) / np.maximum(counts, 1)
    else:
        (np.maximum if how == "max" else np.minimum).at(values, first_rows, pairs.values)
    return Pairs(pairs.queries, pairs.documents, values).filter(
        first_rows == np.arange(len(values))
    )
