"""How a model with a history does if its counts are never refreshed."""

import os
from collections.abc import Iterator

from rankview import storage, tables
from rankview.evaluation import Evaluation, FrozenCounts, ScoringModel, assess_lists
from rankview.exports import COUNTS_FOLDER
from rankview.features import histories_of, recents_of, refresh_seconds, shown_duration
from rankview.records import ListBatch, Lists, Splits, by_time, without_strays

_MOST_OVERLAP = 0.01  # Of a split's lists, which may be older than the last one before them.


def with_frozen_counts(
    model: str, ranker: ScoringModel, splits: Splits, measured: Splits, evaluation: Evaluation
) -> FrozenCounts | None:
    """Measures each split, by its `measured` lists, with the counts as they were when it began."""
    config = ranker.config
    if not histories_of(config):
        return None
    path = os.path.join(model, COUNTS_FOLDER, storage.EARLIER_COUNTS_FILE)
    counts = tables.load_counts(path) if storage.exists(path) else None
    figures = {}
    uncounted = splits["train"]
    for name in [name for name in splits if name != "train"]:
        counts = tables.count_records(uncounted, config, tables.Start(counts, is_sure=True)).counts
        uncounted = splits[name]
        times = without_strays(measured[name].points(by_time(config)))
        if (times < counts.latest_time).mean() > _MOST_OVERLAP:
            break
        figures[name] = _figure(ranker, measured[name], counts, evaluation)
    every = shown_duration(refresh_seconds(config))
    return FrozenCounts(every, bool(recents_of(config)), figures)


def _figure(
    ranker: ScoringModel, lists: Lists, counts: tables.Counts, evaluation: Evaluation
) -> float:
    def read_batches() -> Iterator[ListBatch]:
        return (tables.as_served_with(counts, batch) for _, batch in lists.batches(ranker.config))

    result = assess_lists(read_batches, ranker, None, ranker.examination, evaluation)
    return result.deciding.model[evaluation.metric]
