"""Scores a user's files or tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rankview import _progress, storage, tables
from rankview._progress import log
from rankview.errors import plural
from rankview.evaluation import Ranker, ScoredList, name_scores
from rankview.features import unused_name
from rankview.records import ListBatch
from rankview.serving._drift import DriftWatch
from rankview.serving._explaining import explain, explained_names
from rankview.serving._inputs import lists_to_score
from rankview.serving._score_files import COLUMNS
from rankview.serving._versions import config_of, find_model, open_ranker, profile_of_model


def score(data: Any, model: storage.Path, *, explain: bool = False, **columns: Any) -> Any:
    """Returns a DataFrame of `query_id`, `doc_id` and `score`, with a row for each document.

    For data in memory the rows, and a DataFrame's index, are those of the input. For files they
    come list by list, in input order.

    Args:
      data: Whatever `convert` takes, or record files. It needs no labels.
      model: A run's folder, or the folder of one version.
      explain: Add the column `base` and one for each feature, which add up to the score.
      **columns: `query`, `doc_id`, `transposed`, `columns`, `delimiter`, `encoding` and `sheet`.
    """
    import pandas as pd

    list_of_row: list[np.ndarray] = []
    lists = list(
        scored_lists(data, model, explained=explain, on_rows=list_of_row.append, **columns)
    )
    rows = [
        (scored.query, document, value)
        for scored in lists
        for document, value in zip(scored.documents, scored.scores)
    ]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    if explain and lists:
        reasons = np.concatenate([np.asarray(scored.reasons) for scored in lists])
        frame = frame.join(pd.DataFrame(reasons, columns=reason_columns(model)))
    if tables.is_in_memory(data):
        # Grouping kept the order of each list's rows, so this is the input row of each score.
        frame.index = np.argsort(np.concatenate(list_of_row), kind="stable")
        frame = frame.sort_index()
        frame.index = getattr(data, "index", frame.index)
    return frame


def reason_columns(model: storage.Path) -> list[str]:
    """Returns the titles of the columns that explaining adds, made distinct from the others."""
    names = explained_names(config_of(find_model(model)))
    titles = [unused_name(name, [*COLUMNS, *names]) if name in COLUMNS else name for name in names]
    return [unused_name("base", titles), *titles]


def scored_lists(
    data: Any,
    model: storage.Path,
    ranker: Ranker | None = None,
    *,
    explained: bool = False,
    **options: Any,
) -> Iterator[ScoredList]:
    """Yields each list with its scores. `ranker` is the model, if it is loaded already."""
    version = find_model(model)
    profile = profile_of_model(version)
    watch = DriftWatch(profile) if profile else None
    first_number = 1
    blank_ids = 0
    with (
        lists_to_score(data, version, **options) as lists,
        _progress.bar("Scoring", unit=" lists") as bar,
    ):
        for batch in lists.batches:
            ranker = ranker or open_ranker(version)  # Only now, so that bad input fails at once.
            for scored in _score_batch(ranker, batch, first_number, explained):
                blank_ids += scored.documents.count("")
                yield scored
            if watch:
                watch.add(batch)
            first_number += len(batch)
            bar.update(len(batch))
    for fault in watch.faults() if watch else ():
        log.warning("The data is unlike what the model was trained on: %s.", fault.clause)
    if blank_ids:
        documents = plural(blank_ids, "document")
        log.warning("The id is blank for %s, and so it is in the scores.", documents)


def _score_batch(
    ranker: Ranker, batch: ListBatch, first_number: int, explained: bool
) -> list[ScoredList]:
    lists = list(name_scores(batch, ranker.scores(batch), first_number))
    if not explained:
        return lists
    reasons_by_list = np.split(explain(ranker, batch), batch.document_splits[1:-1])
    return [scored._replace(reasons=reasons) for scored, reasons in zip(lists, reasons_by_list)]
