"""Counts a log that is records already, and gives records the features of other counts."""

import contextlib
import functools
import operator
from collections.abc import Iterator

from rankview import cluster
from rankview.features import FeatureConfig, for_counting, without_computed
from rankview.records import BatchDecoder, Column, ListBatch, Lists, sized_batches
from rankview.tables.history._counted_log import CountedLog, ReadParts, Start
from rankview.tables.history._counts import Counts
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._lookup import Lookup

_BATCH_BYTES = 2**22
_TASK_BYTES = 2**26


def count_records(lists: Lists, config: FeatureConfig, start: Start) -> CountedLog:
    """Records do not say when a document was clicked, so that is taken for its list's time."""
    read_parts: ReadParts = functools.partial(_shown_lists, config, _BATCH_BYTES, lists)
    if workers := cluster.current():
        decoded = workers.start(functools.partial(_all_shown_lists, config), lists.shards())
        counts = workers.map(len, decoded, title="Reading")
        places = [(task, number) for task, count in zip(decoded, counts) for number in range(count)]
        read_parts = workers.start(operator.getitem, *zip(*places)).copy
    with contextlib.ExitStack() as stack:
        return CountedLog(config, read_parts, start, stack, with_features=False)


def _shown_lists(config: FeatureConfig, size: int, lists: Lists) -> Iterator[ShownLists]:
    decoder = BatchDecoder(without_computed(for_counting(config)))
    for records in sized_batches(lists.records(), size):
        batch = decoder.decode(records)
        yield ShownLists(config, batch.columns, batch.document_splits)


def _all_shown_lists(config: FeatureConfig, lists: Lists) -> list[ShownLists]:
    return list(_shown_lists(config, _TASK_BYTES, lists))


def as_served_with(counts: Counts, batch: ListBatch) -> ListBatch:
    """Returns a batch whose history is looked up in these counts, as a request's would be."""
    lists = ShownLists(batch.config, batch.columns, batch.document_splits)
    looked_up = Lookup(counts, batch.config)(lists)
    columns = {feature.name: Column(values.astype("float32")) for feature, values in looked_up}
    return ListBatch(batch.config, batch.document_splits, batch.columns | columns)
