"""Reads tables on a cluster's workers, a file to a task."""

import contextlib
import functools
import operator
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple

from rankview import console, storage
from rankview.cluster import Cluster, Task, read_in_order
from rankview.console import named
from rankview.errors import RankviewError, first_few
from rankview.options import ColumnOptions
from rankview.tables._spill import HeldSpill
from rankview.tables.columns._batch_typer import TypedBatch
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.events._labelled import LabelledTable
from rankview.tables.events._spread_events import labelled_on_workers
from rankview.tables.formats._source import Source
from rankview.tables.joins._coverage import Coverage, note_coverage_of_files
from rankview.tables.joins._id_columns import label_name
from rankview.tables.joins._joined import with_side_tables
from rankview.tables.lists._read_rows import ReadRows
from rankview.tables.shapes import _ubi


class _ReadFile(NamedTuple):
    rows: ReadRows
    coverages: list[Coverage]


def reason_to_read_here(sources: Sequence[Source], options: ColumnOptions) -> str | None:
    """Returns why the workers cannot read these tables, if they cannot."""
    others = list(options.side_tables.values())
    if not all(source.is_file for source in sources) or others != storage.paths_among(others):
        return "one of them is in its memory"
    paths = [*(source.name for source in sources), *storage.paths_among(others)]
    if any(storage.on_disk(path) != path for path in paths):
        return "one of them comes through a pipe"
    if options.judgments:
        return f"{named('judgments')} are held against all of a query's documents at once"
    if any(_ubi.is_ubi_log(source, label_name(options)) for source in sources):
        return "the searches of a UBI log are told apart over all its files"
    return None


def read_on_workers(
    cluster: Cluster, groups: Mapping[str, Sequence[Source]], reader: TableReader
) -> list[Task]:
    """Returns a task for each file, whose value is its `ReadRows`. The reader learns from all."""
    options = reader.options.with_side_paths(lambda path: cluster.shared_paths([path])[0])
    groups = {
        group: [source.at_paths(cluster.shared_paths) for source in sources]
        for group, sources in groups.items()
    }
    files = [
        (group, source)
        for group, sources in labelled_on_workers(cluster, groups, options).items()
        for source in sources
    ]
    primed = None
    if len(files) > 1:
        prime = functools.partial(_primed, options, reader)
        (primed,) = cluster.map(prime, [files[0][1]], title="Reading")
    read = read_in_order(
        cluster, functools.partial(_read_file, options), files, reader, "Reading", primed
    )
    if options.side_tables:
        coverages = cluster.map(operator.attrgetter("coverages"), read, title="Joining")
        names = [source.name for sources in groups.values() for source in sources]
        note_coverage_of_files(list(coverages), first_few(names, 2), options.is_scoring)
    return cluster.start(operator.attrgetter("rows"), read)


def _primed(options: ColumnOptions, fresh: TableReader, source: Source) -> TableReader:
    """Returns a reader that has seen the first batch. Reading it again gives notes and errors."""
    reader = fresh.without_counts()
    batches = _batches(options, reader, source, [])
    with console.notes_recorded(), contextlib.closing(batches):
        try:
            next(batches, None)
        except RankviewError:
            return fresh
    return reader


def _read_file(
    options: ColumnOptions, reader: TableReader, group: str, source: Source
) -> _ReadFile:
    file = _ReadFile(ReadRows(HeldSpill(), options.separates_files), [])
    # The rows keep their source for messages, and so not one that holds other tables.
    plain = source.main if isinstance(source, LabelledTable) else source
    for batch in _batches(options, reader, source, file.coverages):
        file.rows.add(batch._replace(source=plain), group)
    return file


def _batches(
    options: ColumnOptions, reader: TableReader, source: Source, coverages: list[Coverage]
) -> Generator[TypedBatch, None, None]:
    with contextlib.ExitStack() as stack:
        (joined,) = with_side_tables({"": [source]}, options, stack, coverages.append)[""]
        yield from reader.read(joined, on_read=lambda _: None)
