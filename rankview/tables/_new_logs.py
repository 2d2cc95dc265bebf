"""Counts new logs into a model's history."""

import contextlib
from collections.abc import Mapping
from typing import Any

from rankview import storage
from rankview.console import named
from rankview.errors import DataError
from rankview.features import FeatureConfig, for_counting, without_computed
from rankview.options import ColumnOptions
from rankview.records import Lists
from rankview.tables._grouping import grouping
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.formats._detection import are_tables, record_files
from rankview.tables.formats._in_memory import as_inputs
from rankview.tables.formats._sources import sources_of
from rankview.tables.history._counted_log import CountedLog, Start
from rankview.tables.history._counts import Counts
from rankview.tables.history._of_records import count_records
from rankview.tables.history._personal import without_personal_keys
from rankview.tables.history._survey import Additions
from rankview.tables.lists._computed import count_history


def count_new_logs(
    data: Any, config: FeatureConfig, counts: Counts, columns: Mapping[str, Any]
) -> tuple[Counts, Additions]:
    """Returns the counts with what they lacked of some tables or records, and how much it is."""
    files = storage.find_inputs(as_inputs(data))
    start = Start(counts, is_sure=True, is_refresh=True)
    if are_tables(files, ColumnOptions(config=config)):
        counted = _count_tables(files, config, start, columns)
    else:
        lists = Lists.in_files(record_files(files), without_computed(config))
        counted = count_records(lists, config, start)
    if counted.additions.lists and not counted.additions.views:
        labels = " and ".join(repr(label.name) for label in config.labels)
        raise DataError(
            f"{files[0]}: no document has the label {labels}, so there is nothing to count. Add "
            f"it, or pass {named('events')}."
        )
    return without_personal_keys(counted.counts, config), counted.additions


def _count_tables(
    files: list[storage.Input], config: FeatureConfig, start: Start, columns: Mapping[str, Any]
) -> CountedLog:
    needed = for_counting(config)
    sources, options = sources_of(
        files, config=needed, fills_gaps=True, only_counts=True, **columns
    )
    with grouping({"": sources}, TableReader(options)) as grouped, contextlib.ExitStack() as stack:
        return count_history(grouped.config, grouped.lists, start, stack, with_features=False)
