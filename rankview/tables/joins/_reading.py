"""Opens side tables, and reads the rows and ids of any table that takes part in a join."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rankview import _progress, storage
from rankview.column_options import ColumnOptions
from rankview.features import first_present
from rankview.storage import find_files
from rankview.tables._values import BadCell
from rankview.tables.columns._keys import query_ids
from rankview.tables.formats._detection import Format, detect_format
from rankview.tables.formats._opening import note_unused_options, open_source
from rankview.tables.formats._source import Rows, Source, TextSource
from rankview.tables.formats._topics import Topics, are_topics
from rankview.tables.formats._trec import IdAndText


def open_side_table(path: str, options: ColumnOptions, text_column: str) -> list[Source]:
    """Opens the files of a table of queries or documents.

    The `query` of the options is what its id column may be called. `text_column` names the text of
    a file that has no header.
    """
    sources = [_open_side_file(file, options, text_column) for file in find_files(path)]
    for source in sources:
        source.is_side_table = True
    note_unused_options(sources, options)
    return sources


def _open_side_file(path: str, options: ColumnOptions, text_column: str) -> Source:
    is_text = detect_format(path, options.encoding) in (Format.DELIMITED, Format.LIBSVM)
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


def rows_of(sources: Sequence[Source], title: str) -> Iterator[tuple[Source, Rows]]:
    """Yields each batch that has rows, after its source, under a progress bar with this title."""
    total_bytes = sum(storage.size(source.name) for source in sources if source.is_file)
    with _progress.bar(title, total_bytes) as bar:
        for source in sources:
            for rows in source.batches(bar.update):
                if len(rows.positions):
                    yield source, rows


def ids_in(source: Source, rows: Rows, column: str) -> pa.Array:
    """Returns a column's ids as text, so that 7 in one file meets "7" or "7.0" in another."""
    if column in rows.table.column_names:
        cells = rows.table[column].combine_chunks()
    else:
        cells = pa.nulls(len(rows.positions))
    try:
        return without_decimal_points(query_ids(cells))
    except BadCell as bad:
        problem = "there is no id to join by. Fill it in, or remove the row."
        raise source.error(rows.positions[bad.row], column, problem) from None


def without_decimal_points(ids: pa.Array) -> pa.Array:
    """Returns `7.0` as `7`, also as a part of a combined id."""
    if not pc.any(pc.match_substring(ids, ".0")).as_py():
        return ids
    for _ in range(2):  # Two parts in a row share the bar between them.
        ids = pc.replace_substring_regex(ids, r"(^|\|)(-?\d+)\.0($|\|)", r"\1\2\3")
    return ids
