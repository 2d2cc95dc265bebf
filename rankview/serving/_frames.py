"""Scores a frame without the work that reading a table takes, where that gives the same.

That is where each row is a document and no cell is in doubt. Any other table is read as a file
would be, which also names the place of a fault.
"""

import itertools
from typing import Any

import numpy as np

from rankview import tables
from rankview.errors import DataError
from rankview.features import first_present
from rankview.records import ListBatch, splits_of
from rankview.serving._documents import Frame
from rankview.serving._drift import DriftWatch
from rankview.serving._model import Model
from rankview.threads import ordered_map

_NUMBERS_AT_ONCE = 2**18
_MOST_CELLS_ONE_BY_ONE = 10_000  # More that are not plain numbers are quicker through Arrow.


def quick_scores(data: Any, query_ids: np.ndarray | None, model: Model) -> np.ndarray | None:
    """Returns a score for each row, or None if the table must be read in full.

    Args:
      query_ids: One for each row, unless the table has them as a column.
    """
    table = tables.number_blocks(data)
    reader = model._reader
    if table is None or not reader.reads_any_lists:
        return None
    query = first_present(model._query_names, table.kinds)
    parts_of_id = model.config.query_id and model.config.query_id.made_from
    if query and (query_ids is not None or (parts_of_id and list(parts_of_id) != [query])):
        return None
    if len(data) * reader.count_others(table) > _MOST_CELLS_ONE_BY_ONE:
        return None
    lists = _lists_of(tables.column_values(data, query) if query else query_ids)
    if lists is None:
        return None
    order, splits = lists
    hidden = [query] if query and not parts_of_id and not reader.reads(query) else []
    scores = np.empty(len(data), np.float32)

    def score(bounds: tuple[int, int]) -> ListBatch:
        own = splits[bounds[0] : bounds[1] + 1]
        rows = slice(own[0], own[-1]) if order is None else order[own[0] : own[-1]]
        documents = Frame(table, rows, own[-1] - own[0], hidden)
        batch = reader.read_lists(documents, own - own[0])
        scores[rows] = model._ranker.scores(batch)
        return batch

    parts = splits[:-1] * len(table.kinds) // _NUMBERS_AT_ONCE
    cuts = [0, *(np.flatnonzero(parts[1:] != parts[:-1]) + 1).tolist(), len(parts)]
    watch = DriftWatch(model._version.profile)
    try:
        for batch in ordered_map(score, itertools.pairwise(cuts), 1 if len(cuts) == 2 else None):
            watch.add(batch)
    except DataError:
        return None
    watch.warn()
    return scores


def _lists_of(ids: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray] | None:
    """Returns the rows list by list, unless they are so already, and where each list starts."""
    if ids is None:
        return None
    is_text = ids.dtype.kind in "OU" and set(map(type, ids.tolist())) == {str}
    if ids.dtype.kind not in "iu" and not is_text:
        return None
    starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    heads = ids[starts].tolist()
    if is_text and not all(map(_is_plain_id, heads)):
        return None
    numbers = {head: number for number, head in enumerate(dict.fromkeys(heads))}
    splits = np.append(starts, len(ids))
    if len(numbers) == len(heads):
        return None, splits
    of_rows = np.repeat([numbers[head] for head in heads], np.diff(splits))
    return np.argsort(of_rows, kind="stable"), splits_of(np.bincount(of_rows))


def _is_plain_id(text: str) -> bool:
    return (
        bool(text)
        and text == text.strip()
        and "total" not in text.lower()
        and text.lower() != "sum"
    )
