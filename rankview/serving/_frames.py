"""Scores a frame without the work that reading a table takes, where that gives the same.

That is where each row is a document and no cell is in doubt. Any other table is read as a file
would be, which also names the place of a fault.
"""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rankview import tables
from rankview.errors import DataError
from rankview.features import document_id_aliases, first_present
from rankview.records import ListBatch, splits_of
from rankview.serving._documents import Frame
from rankview.serving._drift import DriftWatch
from rankview.serving._inputs import ids_of_tables
from rankview.serving._model import Model
from rankview.serving._score_files import COLUMNS
from rankview.threads import ordered_map

if TYPE_CHECKING:
    import pandas

_NUMBERS_AT_ONCE = 2**18
_MOST_CELLS_ONE_BY_ONE = 10_000  # More that are not plain numbers are quicker through Arrow.


def quick_scores(
    data: Any, query_ids: np.ndarray | None, model: Model, hidden: Sequence[str] = ()
) -> np.ndarray | None:
    """Returns a score for each row, or None if the table must be read in full.

    Args:
      query_ids: One for each row, unless the table has them as a column.
      hidden: Columns that the caller has read.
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
    hidden = [name for name in (query, *hidden) if name and not reader.reads(name)]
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


def quick_score_table(data: Any, model: Model) -> "pandas.DataFrame | None":
    """Returns what `score` does for a DataFrame, or None if it must be read in full."""
    import pandas as pd

    if not isinstance(data, pd.DataFrame):
        return None
    names = tables.column_names(data)
    query = first_present(model._query_names, names)
    _, document_id = ids_of_tables(model.config)
    document = first_present([document_id.name], names)
    has_other_name = not document and first_present(document_id_aliases(document_id.name), names)
    if not query or has_other_name or document_id.former_names:
        return None
    queries = tables.column_values(data, query)
    lists = _lists_of(queries)
    if lists is None:
        return None
    documents = tables.column_values(data, document) if document else _numbers_in(*lists)
    if documents.dtype.kind not in "iu" and not all(map(_is_plain_id, documents.tolist())):
        return None
    scores = quick_scores(data, None, model, hidden=[document] if document else [])
    if scores is None:
        return None
    ids = [np.array(list(map(str, part.tolist())), object) for part in (queries, documents)]
    return pd.DataFrame(dict(zip(COLUMNS, [*ids, scores])), data.index)


def _numbers_in(order: np.ndarray | None, splits: np.ndarray) -> np.ndarray:
    """Numbers each row in its list, from 1."""
    numbers = np.arange(1, splits[-1] + 1) - splits[:-1].repeat(np.diff(splits))
    return numbers if order is None else numbers[np.argsort(order)]


def _lists_of(ids: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray] | None:
    """Returns the rows list by list, unless they are so already, and where each list starts."""
    if ids is None or not len(ids):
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


def _is_plain_id(cell: Any) -> bool:
    """A table trims its ids, and refuses a last row of totals."""
    if type(cell) is not str or not cell or cell != cell.strip():
        return False
    return not tables.is_word_for_totals(cell.encode(errors="replace"))
