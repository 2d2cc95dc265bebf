"""A category of the documents, such as the brand, as each had it when it was first shown."""

from typing import NamedTuple

import numpy as np

from rankview.records import splits_of
from rankview.tables._hashes import first_of_run, starts_of_runs
from rankview.tables.history._lists import ShownLists


class Attribute(NamedTuple):
    """A row for each value of each document, as hashes, in the order of the documents.

    Attributes:
      first_seconds, last_seconds: When the document was first and last shown with any value.
    """

    documents: np.ndarray = np.zeros(0, np.uint64)
    values: np.ndarray = np.zeros(0, np.uint64)
    first_seconds: np.ndarray = np.zeros(0)
    last_seconds: np.ndarray = np.zeros(0)

    def take(self, rows: np.ndarray) -> "Attribute":
        return Attribute(*(part[rows] for part in self))

    def plus(
        self, lists: ShownLists, name: str, ids: np.ndarray, seconds: np.ndarray
    ) -> "Attribute":
        """Adds the documents of some lists, given their ids and when they were shown."""
        entries = lists.entries([name])
        shown = seconds[entries.documents]
        new = Attribute(ids[entries.documents], entries.hashes, shown, shown)
        both = Attribute(*map(np.concatenate, zip(self, new)))
        if not len(both.documents):
            return self
        order = np.argsort(both.documents, kind="stable")
        both = both.take(order)
        # The rows that this table has of a document are one showing, and each new one is another.
        showings = np.concatenate([np.full(len(self.documents), -1), entries.documents])[order]

        is_first = starts_of_runs(both.documents)
        starts = np.flatnonzero(is_first)
        numbers = np.cumsum(is_first) - 1
        last_seconds = np.maximum.reduceat(both.last_seconds, starts)[numbers]
        first_seconds = np.minimum.reduceat(both.first_seconds, starts)[numbers]
        earliest = np.flatnonzero(both.first_seconds == first_seconds)
        chosen = showings[earliest][first_of_run(starts_of_runs(numbers[earliest]))]
        both = both._replace(last_seconds=last_seconds)
        return both.take(earliest[showings[earliest] == chosen])

    def latest(self, max_documents: int) -> "Attribute":
        """Returns the rows of the documents that were shown last."""
        is_first = starts_of_runs(self.documents)
        is_kept = np.zeros(is_first.sum(), bool)
        is_kept[np.argsort(-self.last_seconds[is_first], kind="stable")[:max_documents]] = True
        return self.take(np.flatnonzero(is_kept[np.cumsum(is_first) - 1]))

    def counts(
        self, lists: ShownLists, name: str, windows: np.ndarray, known_before: np.ndarray
    ) -> np.ndarray:
        """Returns how many recent documents have each document's value, as a mean over its tags."""
        recents = windows.ravel()
        firsts = self.documents.searchsorted(recents)
        sizes = (self.documents.searchsorted(recents, "right") - firsts) * (recents != 0)
        owners = np.arange(len(recents)).repeat(sizes)
        rows = np.arange(len(owners)) + (firsts - splits_of(sizes)[:-1])[owners]
        of_lists = owners // windows.shape[1]
        is_known = self.first_seconds[rows] < known_before[of_lists]
        held = np.sort(_in_list(of_lists[is_known], self.values[rows[is_known]]))

        entries = lists.entries([name])
        wanted = _in_list(lists.list_of_document[entries.documents], entries.hashes)
        counts = held.searchsorted(wanted, "right") - held.searchsorted(wanted)
        document_count = len(lists.list_of_document)
        tags = np.bincount(entries.documents, minlength=document_count)
        return np.bincount(entries.documents, counts, document_count) / np.maximum(tags, 1)


def _in_list(lists: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns one number for both, in which the list leads, so that searches stay close."""
    return (lists.astype(np.uint64) << np.uint64(40)) | (values >> np.uint64(24))
