"""What a log says has happened, and when."""

from typing import NamedTuple

import numpy as np

from rankview.errors import DataError
from rankview.features import Feature
from rankview.records import are_day_numbers, label_sum, seconds_of
from rankview.tables.formats._source import RISE_TIMES, RISES
from rankview.tables.history._lists import ShownLists

_EXACT_POSITIONS = 48  # Deeper ones share a slot with those up to twice as deep.
_UNKNOWN_SLOT = _EXACT_POSITIONS + 8
SLOT_COUNT = _UNKNOWN_SLOT + 1


class Happenings(NamedTuple):
    """Arrays with an entry for each view of a document, and for each rise of its grade.

    The first entries are one for each document, in order, at the time of its list. Those of one
    document are in the order of time.
    """

    documents: np.ndarray
    seconds: np.ndarray
    slots: np.ndarray  # Of the positions.
    views: np.ndarray  # 1 or 0.
    clicks: np.ndarray  # The grade, or how much it rose.

    def steps(self, step_seconds: int) -> np.ndarray:
        return (self.seconds // step_seconds).astype(np.int64)

    def first_clicks(self) -> np.ndarray:
        """Returns the entry in which each clicked document was first clicked."""
        clicked = np.flatnonzero(self.clicks > 0)
        return clicked[np.unique(self.documents[clicked], return_index=True)[1]]


def happenings_of(lists: ShownLists) -> Happenings:
    """Returns what happened in some lists. A document without a label counts for nothing."""
    config = lists.config
    time = config.with_role("time")
    list_seconds = seconds_of(lists.times)
    _require_days(lists, list_seconds)
    # In a table of ratings each row has its own time, and its label is not known before that.
    own_seconds = list_seconds
    if time and not lists.is_of_query(time.name):
        own_seconds = np.fmax(seconds_of(lists.numbers(time.name)), list_seconds)
    labels = np.full(len(list_seconds), np.nan)
    if config.labels:
        labels = label_sum(config.labels, [_labels(lists, label) for label in config.labels])
    views = (labels >= 0).astype(float)

    risen, rise_seconds, rises = _later_rises(lists, own_seconds)
    rest = np.where(labels >= 0, labels, 0) - np.bincount(risen, rises, len(labels))
    clicks = np.where(rest > labels * 1e-6, rest, 0)  # The rises are rounded to float32.
    is_at_once = own_seconds == list_seconds
    later = np.flatnonzero(~is_at_once)
    documents = np.concatenate([np.arange(len(labels)), later, risen])
    return Happenings(
        documents=documents,
        seconds=np.concatenate([list_seconds, own_seconds[later], rise_seconds]),
        slots=_position_slots(lists)[documents],
        views=np.concatenate([views * is_at_once, views[later], np.zeros(len(risen))]),
        clicks=np.concatenate([clicks * is_at_once, clicks[later], rises]).clip(0),
    )


def _labels(lists: ShownLists, label: Feature) -> np.ndarray:
    """A label's default, such as 0, is a label like any other."""
    numbers = lists.numbers(label.name)
    default = label.default_value
    return numbers if default is None else np.where(np.isnan(numbers), default, numbers)


def _later_rises(
    lists: ShownLists, own_seconds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the document, the time and the size of each rise after the showing."""
    if RISES not in lists.columns:
        return np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
    times = lists.columns[RISE_TIMES].values.astype(float)
    documents = np.repeat(np.arange(len(own_seconds)), np.diff(lists.columns[RISES].splits()))
    seconds = seconds_of(times)
    is_comparable = are_day_numbers(times) == are_day_numbers(lists.times[documents])
    is_later = is_comparable & (seconds > own_seconds[documents])
    return documents[is_later], seconds[is_later], lists.columns[RISES].values[is_later]


def _position_slots(lists: ShownLists) -> np.ndarray:
    position = lists.config.with_role("position")
    if position is None:
        return np.full(len(lists.list_of_document), _UNKNOWN_SLOT)
    positions = lists.numbers(position.name)
    is_known = positions >= 0
    positions = np.where(is_known, positions, 0)
    doublings = np.log2(np.maximum(positions / _EXACT_POSITIONS, 1))
    slots = np.minimum(np.minimum(positions, _EXACT_POSITIONS) + doublings, _UNKNOWN_SLOT - 1)
    return np.where(is_known, slots, _UNKNOWN_SLOT).astype(np.int64)


def _require_days(lists: ShownLists, seconds: np.ndarray) -> None:
    without_day = np.flatnonzero(np.isnan(seconds))
    if not without_day.size:
        return
    document = without_day[:1]
    query_id = lists.config.query_id
    ids = lists.keys(query_id.name) if query_id else None
    by_list = dict(zip(ids.rows.tolist(), ids.texts.to_pylist())) if ids else {}
    query = by_list.get(lists.list_of_document[document[0]], b"?")
    time = lists.config.with_role("time")
    place = f"Query {query.decode(errors='replace')!r:.80}"
    name = time.name if time else "time"
    if np.isnan(lists.times[document[0]]):
        raise DataError(f"{place} has no {name!r}, which its history needs. Fill it in.")
    raise DataError(
        f"{place} has the {name!r} {lists.times[document[0]]:.0f}, and its history needs the day. "
        "Write a date, seconds since 1970, or the number of the day."
    )
