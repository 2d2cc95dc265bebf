"""The features of each document, from its list's recent clicks. Training and service share it."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import BROUGHT, SHARE, SIMILARITIES, Feature, Recent, attribute_of
from rankview.records import splits_of
from rankview.tables import _values
from rankview.tables._hashes import hashes_of, with_part
from rankview.tables._ids import as_keys
from rankview.tables.history._lists import Keys, ShownLists
from rankview.tables.history._tally import NEVER, hours_from
from rankview.tables.history.recent._attributes import Attribute
from rankview.tables.history.recent._clicks import NOBODY, WINDOW, followed_by

_FEW = 5
_SPACE = ord(" ")

Measures = dict[str, np.ndarray]


def users_of(lists: ShownLists, recent: Recent) -> np.ndarray:
    """Returns the hash of each list's user, which is NOBODY if a part of it is missing."""
    users = np.zeros(lists.count, np.uint64)
    is_known = np.full(lists.count, bool(recent.user))
    for name in recent.user:
        part = lists.single_hashes(name)
        if not lists.is_of_query(name):  # As where each list has one document.
            part = np.append(part, NOBODY)[lists.splits[:-1]]
        users = with_part(users, part)
        is_known &= part != NOBODY
    return np.where(is_known, users, NOBODY)


def with_past_ids(windows: np.ndarray, lists: ShownLists, recent: Recent) -> np.ndarray:
    """Fills up each list's window from its columns of past ids."""
    for name in recent.past_ids:
        windows = followed_by(windows, _written_windows(lists, name, recent))
    return windows


def with_brought(windows: np.ndarray, lists: ShownLists, recent: Recent) -> np.ndarray:
    """Gives the lists that bring their recent ids those, in place of any others."""
    feature = next((feature for feature in lists.config.context if feature.name == BROUGHT), None)
    column = lists.columns.get(BROUGHT)
    if not feature or feature.role != "recent" or BROUGHT in recent.past_ids or column is None:
        return windows
    is_brought = np.diff(column.splits()) > 0
    if not is_brought.any():
        return windows
    return np.where(is_brought[:, None], _written_windows(lists, BROUGHT, recent), windows)


def _written_windows(lists: ShownLists, name: str, recent: Recent) -> np.ndarray:
    """Returns a window of each list's ids in a column, where the latest is last."""
    texts, rows = lists.keys(name)
    if _has_space(texts) and not _has_space(lists.keys(recent.document).texts):
        texts, rows = _split_at_spaces(Keys(texts, rows))
    if not lists.is_of_query(name):
        is_of_first = rows == lists.splits[lists.list_of_document[rows]]
        texts = texts.filter(pa.array(is_of_first))
        rows = lists.list_of_document[rows[is_of_first]]
    ends = splits_of(np.bincount(rows, minlength=lists.count))[1:]
    places = ends[rows] - 1 - np.arange(len(rows))
    if len(places) and places.max() >= WINDOW:
        kept = np.flatnonzero(places < WINDOW)
        texts = texts.take(kept)
        rows = rows[kept]
        places = places[kept]
    windows = np.zeros((lists.count, WINDOW), np.uint64)
    windows[rows, places] = hashes_of(texts)
    return windows


def _has_space(texts: pa.Array) -> bool:
    column = _values.to_column(texts)
    ends = np.asarray(column.text_ends)
    return _SPACE in column.values[ends[0] : ends[-1]]


def _split_at_spaces(keys: Keys) -> Keys:
    ids = pc.split_pattern_regex(keys.texts, " +")
    return Keys(as_keys(ids.flatten()), keys.rows.repeat(_values.lengths(ids)))


def measures_in_windows(
    lists: ShownLists,
    recent: Recent,
    windows: np.ndarray,
    attributes: Mapping[str, Attribute],
    refreshed: np.ndarray,
) -> Measures:
    """Returns what needs no co-clicks. `refreshed` is the time of each list's last refresh."""
    of_list = lists.list_of_document
    is_same = _are_same(windows, lists, recent)
    repeats = is_same.sum(axis=1)
    counts = (windows != NOBODY).sum(axis=1)[of_list]
    measures = {
        "recent_count": counts,
        "recent_repeats": repeats,
        "recent_clicks_ago": np.where(repeats, is_same.argmax(axis=1), WINDOW) + 1,
    }
    for name in recent.attributes:
        same = attributes[name].counts(lists, name, windows, refreshed)
        measures[_share_of(name)] = same / np.maximum(counts, 1)
    return measures


def hours_ago(
    lists: ShownLists, recent: Recent, saved: tuple[np.ndarray, np.ndarray], refreshed: np.ndarray
) -> Measures:
    """It goes by the clicks that were `saved` at the last refresh, as a request brings no times."""
    windows, seconds = saved
    documents, places = np.nonzero(_are_same(windows, lists, recent))
    of_list = lists.list_of_document[documents]
    hours = np.full(len(lists.list_of_document), NEVER, np.float32)
    # Of several clicks on one document the latest is written last.
    hours[documents[::-1]] = hours_from(seconds[of_list, places], refreshed[of_list])[::-1]
    return {"recent_hours_ago": hours}


def _are_same(windows: np.ndarray, lists: ShownLists, recent: Recent) -> np.ndarray:
    ids = lists.single_hashes(recent.document)[:, None]
    return (windows[lists.list_of_document] == ids) & (ids != NOBODY)


def similarities(cosines: np.ndarray, windows: np.ndarray, lists: np.ndarray) -> Measures:
    """Sums up each document's `[documents, WINDOW]` cosines."""
    counts = np.maximum((windows != 0).sum(axis=1), 1)[lists]
    values = (
        cosines.max(axis=1),
        cosines.sum(axis=1, dtype=float) / counts,
        cosines[:, 0],
        cosines[:, :_FEW].sum(axis=1, dtype=float) / np.minimum(counts, _FEW),
    )
    return {name: part.astype(np.float32) for name, part in zip(SIMILARITIES, values)}


def _share_of(attribute: str) -> str:
    return f"{SHARE} {attribute}"


def recent_values(feature: Feature, measures: Measures) -> np.ndarray:
    name = _share_of(attribute_of(feature)) if feature.computed == SHARE else str(feature.computed)
    return measures[name].astype(np.float32, copy=False)
