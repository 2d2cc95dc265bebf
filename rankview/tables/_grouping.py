"""From tables to grouped lists and their config: in this process, or on a cluster's workers."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankview import cluster, console, storage
from rankview.console import log
from rankview.errors import DataError, first_few
from rankview.features import FeatureConfig, with_setting
from rankview.records import OnRead
from rankview.tables._spill import Spill
from rankview.tables._spread_reading import read_on_workers, reason_to_read_here
from rankview.tables.columns._declared import context_columns
from rankview.tables.columns._notes import note_values
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.events._labelled import with_event_labels
from rankview.tables.formats._source import Source
from rankview.tables.joins._joined import with_side_tables
from rankview.tables.lists._computed import with_computed_features
from rankview.tables.lists._grouped import Grouped
from rankview.tables.lists._grouper import Grouper
from rankview.tables.lists._inference import context_columns_of, infer_table_config
from rankview.tables.lists._mixed_lists import FileShare, RepeatedIds, settle_shared_ids
from rankview.tables.lists._origins import FileStart
from rankview.tables.lists._read_rows import Layout, ReadRows
from rankview.tables.lists._spread_grouper import SpreadGrouper
from rankview.tables.lists._spread_numbers import rank_lists

Groups = Mapping[str, Sequence[Source]]
OnRows = Callable[[np.ndarray], object]


class Grouping(NamedTuple):
    lists: Grouped
    config: FeatureConfig
    origins: dict[str, list[FileStart]]  # For each group, where the lists of its files begin.


class _Files(NamedTuple):
    """What each file has added to the lists, and the ids that several have."""

    list_counts: list[int]
    shares: list[FileShare]
    repeated: RepeatedIds


@contextlib.contextmanager
def grouping(
    groups: Groups, reader: TableReader, on_rows: OnRows | None = None
) -> Iterator[Grouping]:
    """Reads and checks all rows. Their config is the reader's, or else an inferred one.

    `on_rows` is told each row's list number, batch by batch, if this process reads them.
    """
    sources = [source for group in groups.values() for source in group]
    names = [source.name for source in sources]
    with contextlib.ExitStack() as stack:
        if cluster.current() and (reason := reason_to_read_here(sources, reader.options)):
            log.info("This process reads the tables by itself, since %s.", reason)
            stack.enter_context(cluster.set_aside())
        if workers := cluster.current():
            lists, files = _group_on(workers, groups, reader)
        else:
            lists, files = _group_here(groups, reader, on_rows, stack)
        config = _config_of(reader, lists, all(source.is_sparse for source in sources))
        if not reader.options.shared_ids:
            # A feature of the query is the same in all its rows, unless it was joined by the id.
            has_witness = len(config.context) > 1 and not reader.options.queries
            settle_shared_ids(files.shares, files.repeated, names, has_witness)
        yield Grouping(lists, config, _origins(groups, files.list_counts))


def _group_on(
    workers: cluster.Cluster, groups: Groups, reader: TableReader
) -> tuple[Grouped, _Files]:
    sources = [source for group in groups.values() for source in group]
    with console.notes_merged(workers.shared_paths([source.name for source in sources])):
        read = read_on_workers(workers, groups, reader)
    ranks, of_files = rank_lists(workers, read)
    counts = [file.own_lists for file in of_files]
    _require_rows(groups, counts)
    first_source = next(source for source, count in zip(sources, counts) if count)
    lists = SpreadGrouper(workers, read, ranks, of_files, first_source, _layout(reader))
    repeated = RepeatedIds.joined(file.repeated for file in of_files)
    return lists, _Files(counts, [file.share for file in of_files], repeated)


def _group_here(
    groups: Groups, reader: TableReader, on_rows: OnRows | None, stack: contextlib.ExitStack
) -> tuple[Grouped, _Files]:
    sources = [source for group in groups.values() for source in group]
    total_bytes = sum(storage.size(source.name) for source in sources if source.is_file)
    rows = ReadRows(Spill.within(stack), reader.options.separates_files)
    counts = []
    shares = []
    continued: set[int] = set()
    with console.notes_merged([source.name for source in sources]), contextlib.ExitStack() as joins:
        labelled = with_event_labels(groups, reader.options, joins)
        joined = with_side_tables(labelled, reader.options, joins)
        with console.bar("Reading", total_bytes) as bar:
            for group, own_sources in joined.items():
                for source in own_sources:
                    first = len(rows.lists)
                    earlier = _read_source(group, source, reader, rows, bar.update, on_rows)
                    counts.append(len(rows.lists) - first)
                    shares.append(FileShare.of(earlier, range(first, len(rows.lists))))
                    continued.update(earlier)
    _require_rows(groups, counts)
    lists = Grouper(rows, _layout(reader))
    repeated = RepeatedIds.of([lists.keys[number][1] for number in continued])
    return lists, _Files(counts, shares, repeated)


def _read_source(
    group: str,
    source: Source,
    reader: TableReader,
    rows: ReadRows,
    on_read: OnRead,
    on_rows: OnRows | None,
) -> set[int]:
    """Adds one source's rows, and returns the lists of earlier ones that it has added to."""
    first_list = len(rows.lists)
    earlier: set[int] = set()
    for batch in reader.read(source, on_read):
        list_numbers = rows.add(batch, group)
        earlier.update(np.unique(list_numbers[list_numbers < first_list]).tolist())
        if on_rows:
            on_rows(list_numbers)
    return earlier


def _origins(groups: Groups, list_counts: Sequence[int]) -> dict[str, list[FileStart]]:
    counts = iter(list_counts)
    origins: dict[str, list[FileStart]] = {}
    end = 0
    for group, sources in groups.items():
        origins[group] = []
        for source in sources:
            origins[group].append(FileStart(source.name, end))
            end += next(counts)
    return origins


def _require_rows(groups: Groups, list_counts: Sequence[int]) -> None:
    counts = iter(list_counts)
    for sources in groups.values():
        if not sum(itertools.islice(counts, len(sources))):
            names = first_few((source.name for source in sources), 3)
            raise DataError(f"{names}: there are no rows. Check the file.")


def _layout(reader: TableReader) -> Layout:
    if reader.options.config:
        return Layout(reader.typers, context_columns(reader.options.config), [])
    return Layout(reader.typers, *context_columns_of(reader))


def _config_of(reader: TableReader, lists: Grouped, is_sparse: bool) -> FeatureConfig:
    note_values(reader.typers | reader.numbered.large_value_typers)
    config = reader.options.config
    if not config:
        config, query_id = infer_table_config(reader, lists, _layout(reader).required, is_sparse)
        lists.copy_constant(str(reader.roles.query), query_id)  # It may have a name of its own.
        config = with_computed_features(config, reader, lists)
    orders = {name: typer.strings.dates.found_order for name, typer in reader.typers.items()}
    config = with_setting(config, "date_order", orders)
    return with_setting(config, "libsvm_id", reader.libsvm_ids)
