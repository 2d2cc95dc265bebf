"""Checks tables on a cluster, whose workers share no folder to write the records into."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rankview.features import FeatureConfig, histories_of
from rankview.options import ColumnOptions
from rankview.records import Lists, sized_batches, write_records
from rankview.records.checks import (
    FileScan,
    Marks,
    findings_of,
    marks_of,
    scan_file,
    summarize,
    with_key_names,
)
from rankview.tables._convert import checked_grouping
from rankview.tables._grouping import Grouping, Groups
from rankview.tables._values import Arrays
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.history._counted_log import CountedLog, Start
from rankview.tables.lists._computed import count_history, map_with_history
from rankview.tables.lists._grouped import Shard
from rankview.tables.lists._origins import write_origins
from rankview.tables.lists._shard_files import ShardWriter

# More than the search for leaks reads.
_SAMPLED_SHARDS = 2
_SAMPLED_BYTES = 2**25 + 2**23


class _CheckedFile(NamedTuple):
    scan: FileScan  # Its path is relative.
    first_list: int
    marks: Marks | None
    records: list[bytes] | None  # The first ones.


def verify_tables(groups: Groups, options: ColumnOptions, folder: str) -> dict[str, Any]:
    """Works like `verify_records`. Only the first shards come to `folder`, with their origins."""
    with checked_grouping(groups, TableReader(options)) as grouped, contextlib.ExitStack() as stack:
        lists, config, _ = grouped
        counted = count_history(config, lists, Start(), stack) if histories_of(config) else None
        return _verify_lists(grouped, counted, folder)


def _verify_lists(grouped: Grouping, counted: CountedLog | None, folder: str) -> dict[str, Any]:
    config = grouped.config
    options = with_key_names(ColumnOptions(config=config), [])
    work = functools.partial(_check_shard, config, options, len(grouped.origins) > 1)
    scans: dict[str, list[FileScan]] = {group: [] for group in grouped.origins}
    first_lists = {}
    marks = {}
    for files in map_with_history(work, grouped.lists, config, counted, "Checking"):
        for scan, first_list, own_marks, records in files:
            first_lists[scan.path] = first_list
            scans[os.path.dirname(scan.path)].append(scan)
            scan.path = os.path.join(folder, scan.path)
            marks[scan.path] = own_marks
            if records is not None:
                write_records(scan.path, records)
    write_origins(folder, grouped.origins, first_lists)
    findings = findings_of(scans, options, functools.partial(_joined_marks, marks)).findings
    return summarize([scan for group in scans.values() for scan in group], findings)


def _check_shard(
    config: FeatureConfig, options: ColumnOptions, with_marks: bool, shard: Shard, *history: Arrays
) -> list[_CheckedFile]:
    files = []
    with tempfile.TemporaryDirectory() as scratch:
        written = ShardWriter(config, scratch).write(shard, *history)
        for name, first_list in written.first_lists.items():
            path = os.path.join(scratch, name)
            scan = scan_file(path, options)
            scan.path = name
            marks = marks_of(Lists.in_files([path], config), config) if with_marks else None
            records = _first_records(path) if shard.number < _SAMPLED_SHARDS else None
            files.append(_CheckedFile(scan, first_list, marks, records))
    return files


def _first_records(path: str) -> list[bytes]:
    batches = sized_batches(Lists.in_files([path]).records(), _SAMPLED_BYTES)
    return [bytes(record.data) for record in next(batches)]


def _joined_marks(by_path: Mapping[str, Any], scans: Sequence[FileScan]) -> Marks:
    return Marks.joined(by_path[scan.path] for scan in scans)
