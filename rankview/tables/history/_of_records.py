"""Counts a log that is records already, and gives records the features of other counts."""

import contextlib
from collections.abc import Iterator

from rankview.features import FeatureConfig, for_counting, without_computed
from rankview.records import Column, ListBatch, Lists
from rankview.tables.history._counted_log import CountedLog, Start
from rankview.tables.history._counts import Counts
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._lookup import Lookup


def count_records(lists: Lists, config: FeatureConfig, start: Start) -> CountedLog:
    """Records do not say when a document was clicked, so that is taken for its list's time."""
    stored = without_computed(for_counting(config))

    def read_parts() -> Iterator[ShownLists]:
        for _, batch in lists.batches(stored):
            yield ShownLists(config, batch.columns, batch.document_splits)

    with contextlib.ExitStack() as stack:
        return CountedLog(config, read_parts, start, stack, with_features=False)


def as_served_with(counts: Counts, batch: ListBatch) -> ListBatch:
    """Returns a batch whose history is looked up in these counts, as a request's would be."""
    lists = ShownLists(batch.config, batch.columns, batch.document_splits)
    looked_up = Lookup(counts, batch.config)(lists)
    columns = {feature.name: Column(values.astype("float32")) for feature, values in looked_up}
    return ListBatch(batch.config, batch.document_splits, batch.columns | columns)
