"""The reader for each file or table in memory."""

from collections.abc import Sequence
from typing import Any

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, UsageError, first_few
from rankview.features import unused_name
from rankview.records import FORMATS_REMEDY, is_record_file
from rankview.storage import find_files
from rankview.tables.formats import _detection
from rankview.tables.formats._columnar import Arrow, FlatExamples, Parquet
from rankview.tables.formats._delimited import Delimited
from rankview.tables.formats._detection import query_prefixes, side_files
from rankview.tables.formats._in_memory import InMemory, column_names, is_in_memory
from rankview.tables.formats._json import Json
from rankview.tables.formats._libsvm import LibSvm
from rankview.tables.formats._source import Source, TextSource
from rankview.tables.formats._trec import Trec, trec_fields
from rankview.tables.formats._workbook import Workbook


def open_sources(files: Sequence[str], options: ColumnOptions) -> list[Source]:
    sources = [open_source(path, options, bool(options.side_tables)) for path in files]
    for source, prefix in zip(sources, query_prefixes(files)):
        source.query_prefix = prefix
    return sources


def open_source(path: str, options: ColumnOptions, is_trec_expected: bool = False) -> Source:
    match _detection.format_of(path, options.encoding):
        case _detection.LISTS if is_record_file(path):
            raise DataError(
                f"{path}: these records are lists already. "
                "Use them as they are, and apart from tables."
            )
        case _detection.LISTS:
            raise DataError(
                f"{path}: this is neither a table nor a TFRecord file. {FORMATS_REMEDY}"
            )
        case _detection.EMPTY:
            return Source(path)
        case _detection.EXAMPLES:
            return FlatExamples(path, options.config)
        case _detection.PARQUET:
            return Parquet(path)
        case _detection.ARROW:
            return Arrow(path)
        case _detection.WORKBOOK:
            return Workbook(path, options)
        case _detection.JSON:
            return Json(path, options)
        case _detection.LIBSVM:
            return LibSvm(path, options.encoding, side_files(path))
    sides = side_files(path)
    is_described = options.columns or options.delimiter or sides.keys() & {"cd", "query", "group"}
    if fields := not is_described and trec_fields(
        TextSource(path, options.encoding), is_trec_expected
    ):
        source = Trec(path, options.encoding, fields)
        log.info("%s: read as %s.", path, "a TREC run" if source.is_run else "judgments")
        return source
    return Delimited(path, options, sides)


def sources_of(data: Any, **columns: Any) -> tuple[list[Source], ColumnOptions]:
    """Opens `data`. For data in memory, a key or the weight may be an array, to add as a column."""
    usual = {"query": "qid", "label": "label", "doc_id": "doc_id", "weight": "weight"}
    names = column_names(data) if is_in_memory(data) else None
    query = columns.get("query")
    if (
        isinstance(query, list | tuple)
        and query
        and all(isinstance(part, str) and (names is None or part in names) for part in query)
    ):
        columns["query"] = ",".join(query)
    arrays = {key: columns[key] for key in usual if not isinstance(columns.get(key), str | None)}
    if "weight" in arrays:
        usual["weight"] = unused_name("weight", names or ())
    columns |= {key: usual[key] for key in arrays}
    options = ColumnOptions(**columns)
    if names is not None:
        return [InMemory(data, {usual[key]: array for key, array in arrays.items()})], options
    if arrays:
        raise UsageError(f"For files, {first_few(arrays)} must be the name of a column.")
    return open_sources(find_files(data), options), options
