"""The latest lists and clicks that were counted, so that a refresh counts none of them twice."""

from typing import NamedTuple

import numpy as np

from rankview.records import seconds_of
from rankview.tables._hashes import first_of_run, rows_of_keys, starts_of_runs, with_part
from rankview.tables.history._happenings import Happenings
from rankview.tables.history._lists import ShownLists

MAX_LISTS = 2_000_000


class Ledger(NamedTuple):
    """A row for each list, and one for each of its clicked documents, in the order of their hashes.

    Attributes:
      seconds: The time of the list.
      grades: What was counted of a document. It is 0 for a list.
      forgotten: The time up to which lists are no longer told apart, and all pass for counted.
    """

    hashes: np.ndarray = np.zeros(0, np.uint64)
    seconds: np.ndarray = np.zeros(0)
    grades: np.ndarray = np.zeros(0, np.float32)
    forgotten: float = -np.inf

    def share_known_to(self, other: "Ledger") -> float:
        """Returns the lesser share, of its lists and of its clicks, that the other has counted."""
        is_comparable = self.seconds > other.forgotten
        counted = np.append(other.grades, -1)[rows_of_keys(other.hashes, self.hashes)]
        is_known = counted >= self.grades
        kinds = (is_comparable & (self.grades == 0), is_comparable & (self.grades > 0))
        return min((float(is_known[kind].mean()) for kind in kinds if kind.any()), default=0)


class Uncounted(NamedTuple):
    """What is new in some lists."""

    happenings: Happenings
    is_new_list: np.ndarray
    is_too_old: np.ndarray  # For each list.
    was_clicked: np.ndarray  # For each document.


def all_uncounted(lists: ShownLists, happenings: Happenings) -> Uncounted:
    none = np.zeros(lists.count, bool)
    return Uncounted(happenings, ~none, none, np.zeros(len(lists.list_of_document), bool))


def uncounted(ledger: Ledger, lists: ShownLists, happenings: Happenings) -> Uncounted:
    """Takes out the views of known lists, and as much of each grade as was counted."""
    list_hashes, document_hashes = _hashes(lists)
    is_known = rows_of_keys(ledger.hashes, list_hashes) >= 0
    is_too_old = ~is_known & (_seconds(lists) <= ledger.forgotten)
    counted = np.append(ledger.grades, 0)[rows_of_keys(ledger.hashes, document_hashes)]
    counted[is_too_old[lists.list_of_document]] = np.inf

    clicked = np.flatnonzero(happenings.clicks)
    clicked = clicked[np.argsort(happenings.documents[clicked], kind="stable")]
    documents = happenings.documents[clicked]
    rises = happenings.clicks[clicked]
    totals = np.cumsum(rises)
    grades = totals - (totals - rises)[first_of_run(starts_of_runs(documents))]
    clicks = np.zeros(len(happenings.clicks))
    is_higher = grades > counted[documents] * (1 + 1e-5)  # The ledger rounds to float32.
    clicks[clicked] = np.where(is_higher, np.minimum(grades - counted[documents], rises), 0)

    is_new_list = ~is_known & ~is_too_old
    views = happenings.views * is_new_list[lists.list_of_document[happenings.documents]]
    happenings = happenings._replace(views=views, clicks=clicks)
    return Uncounted(happenings, is_new_list, is_too_old, counted > 0)


def rows_of(lists: ShownLists, happenings: Happenings) -> Ledger:
    """Returns the rows of some lists, in no order."""
    list_hashes, document_hashes = _hashes(lists)
    grades = np.bincount(happenings.documents, happenings.clicks, len(document_hashes))
    clicked = np.flatnonzero(grades)
    seconds = _seconds(lists)
    return Ledger(
        np.concatenate([list_hashes, document_hashes[clicked]]),
        np.concatenate([seconds, seconds[lists.list_of_document[clicked]]]),
        np.concatenate([np.zeros(lists.count), grades[clicked]]).astype(np.float32),
    )


def joined(ledgers: list[Ledger]) -> Ledger:
    """Returns one ledger, with the highest grade of each document, and only the latest lists."""
    *arrays, limits = zip(*ledgers)
    hashes, seconds, grades = map(np.concatenate, arrays)
    order = np.argsort(hashes, kind="stable")
    firsts = np.flatnonzero(starts_of_runs(hashes[order]))
    grades = np.maximum.reduceat(grades[order], firsts)
    hashes = hashes[order[firsts]]
    seconds = seconds[order[firsts]]

    of_lists = seconds[grades == 0]
    if len(of_lists) <= MAX_LISTS:
        return Ledger(hashes, seconds, grades, max(limits))
    forgotten = max(*limits, np.partition(of_lists, -MAX_LISTS - 1)[-MAX_LISTS - 1])
    is_kept = seconds > forgotten
    return Ledger(hashes[is_kept], seconds[is_kept], grades[is_kept], float(forgotten))


def _seconds(lists: ShownLists) -> np.ndarray:
    return seconds_of(lists.times_of_lists)


def _hashes(lists: ShownLists) -> tuple[np.ndarray, np.ndarray]:
    """A list is known by its id, its time and its documents, since files may use an id again."""
    config = lists.config
    documents = np.arange(len(lists.list_of_document)) - lists.splits[lists.list_of_document]
    documents = documents.astype(np.uint64)
    if config.document_id:
        ids = lists.single_hashes(config.document_id.name)
        documents = np.where(ids > 0, ids, documents)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(documents)])
    hashes = with_part(np.diff(sums[lists.splits]), _seconds(lists).view(np.uint64))
    if config.query_id:
        hashes = with_part(hashes, lists.single_hashes(config.query_id.name))
    return hashes, with_part(hashes[lists.list_of_document], documents)
