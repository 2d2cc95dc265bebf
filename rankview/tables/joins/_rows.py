"""Opens side tables, and reads the rows and ids of any table that takes part in a join."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from rankview import console, storage
from rankview.features import first_present
from rankview.options import ColumnOptions
from rankview.storage import Input, find_inputs
from rankview.tables._ids import are_given, optional_ids, without_decimal_points
from rankview.tables._values import BadCell
from rankview.tables.columns._keys import combined_ids, query_ids
from rankview.tables.formats._detection import Format, detect_format
from rankview.tables.formats._source import Rows, Source, TextSource
from rankview.tables.formats._sources import note_unused_options, open_source
from rankview.tables.formats._topics import Topics, are_topics
from rankview.tables.formats._trec import IdAndText
from rankview.tables.shapes._document_rows import document_rows
from rankview.threads import prefetched


def open_side_table(path: Input, options: ColumnOptions, text_column: str) -> list[Source]:
    """Opens the files of a table of queries or documents.

    The `query` of the options is what its id column may be called. `text_column` names the text of
    a file that has no header.
    """
    sources = [_open_side_file(file, options, text_column) for file in find_inputs([path])]
    for source in sources:
        source.is_side_table = True
    note_unused_options(sources, options)
    return sources


def _open_side_file(path: Input, options: ColumnOptions, text_column: str) -> Source:
    if not isinstance(path, str):
        return open_source(path, options)
    is_text = detect_format(path, options) in (Format.DELIMITED, Format.LIBSVM)
    if is_text and not options.columns:
        text = TextSource(path, options.encoding)
        if are_topics(text):
            return Topics(path, options.encoding)
        if _is_id_and_text(text, options.query_names):
            return IdAndText(path, options.encoding, text_column)
    return open_source(path, options)


def _is_id_and_text(text: TextSource, id_names: Sequence[str]) -> bool:
    """Tells whether the first line is two cells with a tab between them, and is no header."""
    block = text.first_block().lstrip(b"\r\n")
    first_line = re.split(rb"[\r\n]", block, maxsplit=1)[0].decode()
    cells = [cell.strip().strip('"') for cell in first_line.removesuffix("\t").split("\t")]
    return len(cells) == 2 and cells[1] != "" and not first_present(id_names, cells)


def rows_of(
    sources: Sequence[Source], title: str, main_options: ColumnOptions | None = None
) -> Iterator[tuple[Source, Rows]]:
    """Yields each batch that has rows, after its source, under a progress bar with this title.

    With `main_options` the sources are the main table, whose rows may be whole lists.
    """
    total_bytes = sum(storage.size(source.name) for source in sources if source.is_file)
    with console.bar(title, total_bytes) as bar:
        for source in sources:
            if main_options:
                batches = document_rows(source, main_options, bar.update)
            else:
                batches = prefetched(source.batches(bar.update))
            for rows in batches:
                if len(rows.positions):
                    yield source, rows


def ids_in(source: Source, rows: Rows, column: str) -> pa.Array:
    """Returns a column's ids as text, so that 7 in one file meets "7" or "7.0" in another."""
    try:
        return without_decimal_points(query_ids(cells_in(rows, column)))
    except BadCell as bad:
        problem = "there is no id to join by. Fill it in, or remove the row."
        raise source.error(rows.positions[bad.row], column, problem) from None


def optional_ids_in(source: Source, rows: Rows, column: str) -> pa.Array:
    """Works like `ids_in`, but returns an empty id for a row that has none."""
    try:
        return optional_ids(cells_in(rows, column))
    except BadCell as bad:
        raise source.error(rows.positions[bad.row], column, bad.problem) from None


def keys_in(source: Source, rows: Rows, columns: Sequence[str]) -> tuple[pa.Array, np.ndarray]:
    """Returns one key for each row, and whether the row has all its parts."""
    parts = [optional_ids_in(source, rows, column) for column in columns]
    return combined_ids(parts), np.logical_and.reduce([are_given(part) for part in parts])


def cells_in(rows: Rows, column: str) -> pa.Array:
    """Returns a column in any spelling, or nulls if this batch lacks it."""
    header = rows.table.column_names
    name = first_present([column], header)
    if name is None:
        return pa.nulls(len(rows.positions))
    return rows.table.column(header.index(name)).combine_chunks()
