"""Tells what each column of a row that is a whole list is to that list, by its first values."""

import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.features import FeatureConfig, first_present, name_words
from rankview.options import ColumnOptions
from rankview.tables import _values
from rankview.tables._ids import are_in_row, optional_ids
from rankview.tables._values import BadCell
from rankview.tables.formats._source import Source
from rankview.tables.shapes import _arrays

_USUAL_GRADES = pa.array([str(grade).encode() for grade in range(11)], pa.large_binary())
_MOSTLY = 0.9
_WORDS_OF_QUERY = {"query", "q", "user", "context", "session", "search", "request", "history"}


class Kind(enum.Enum):
    """What a column's cells are to their list."""

    OF_QUERY = enum.auto()
    OF_DOCUMENTS = enum.auto()
    CLICKED_IDS = enum.auto()  # The label.
    AFTER_CLICK = enum.auto()  # Other ids from among those shown. It is left out.
    UNREAD = enum.auto()


class BatchLists:
    """The sizes and the document ids of the lists in one batch."""

    def __init__(self, key: pa.Array, has_ids: bool) -> None:
        self.sizes = _values.lengths(key)
        self.of_document = np.repeat(np.arange(len(key)), self.sizes)
        self.has_ids = has_ids
        self._key = key

    def share_as_long(self, arrays: pa.Array, with_empty: bool = False) -> float:
        """Returns the share of the arrays that have an item for each document."""
        counts = _values.lengths(arrays)
        is_counted = (self.sizes > 0) & (with_empty | (counts > 0))
        return float((counts == self.sizes)[is_counted].sum() / max(is_counted.sum(), 1))

    def matrix_width(self, arrays: pa.Array) -> int | None:
        """Returns the number of items for each document, if that is the same and above 1."""
        counts = _values.lengths(arrays)
        is_filled = counts > 0
        if not is_filled.any() or not self.sizes[is_filled].all():
            return None
        kind = arrays.type.value_type
        widths = np.unique(counts[is_filled] / self.sizes[is_filled])
        is_whole = len(widths) == 1 and widths[0] > 1 and widths[0] % 1 == 0
        return int(widths[0]) if is_whole and not pa.types.is_nested(kind) else None

    @property
    def differ_in_size(self) -> bool:
        return len(np.unique(self.sizes[self.sizes > 0])) > 1

    def are_shown(self, arrays: pa.Array) -> np.ndarray:
        """Tells for each item whether it is the id of a document in its own list."""
        items = _values.flat(arrays)
        if not self.has_ids or pa.types.is_nested(items.type):
            return np.zeros(len(items), bool)
        return are_in_row(*_ids_and_rows(arrays), *_ids_and_rows(self._key))

    def are_among(self, arrays: pa.Array) -> np.ndarray:
        """Tells for each document whether its id is in its list's array."""
        return are_in_row(*_ids_and_rows(self._key), *_ids_and_rows(arrays))


def _ids_and_rows(arrays: pa.Array) -> tuple[pa.Array, np.ndarray]:
    rows = np.repeat(np.arange(len(arrays)), _values.lengths(arrays))
    return optional_ids(_values.flat(arrays)), rows


def kind_of_feature(
    name: str, cells: pa.Array, lists: BatchLists, source: Source, options: ColumnOptions
) -> Kind | None:
    """Returns None for a column that has shown no value yet."""
    config = options.config or FeatureConfig()
    if cells.null_count == len(cells):
        return None
    of_query = [*options.of_query, *(feature.name for feature in config.context)]
    if not _arrays.holds_arrays(cells) or first_present(of_query, [name]):
        return Kind.OF_QUERY
    if first_present([feature.name for feature in config.examples], [name]):
        return Kind.OF_DOCUMENTS
    try:
        arrays = _arrays.as_arrays(name, cells, source)
    except BadCell:
        return Kind.OF_QUERY  # Text in brackets.

    if not _values.lengths(arrays).any():
        return None
    if lists.share_as_long(arrays, with_empty=True) == 1:
        return Kind.OF_DOCUMENTS
    if options.config or first_present(options.ignore, [name]):
        return Kind.UNREAD
    if lists.matrix_width(arrays) and _may_be_matrix(name, arrays, lists, source):
        return Kind.OF_DOCUMENTS
    if lists.are_shown(arrays).mean() >= _MOSTLY:
        return Kind.AFTER_CLICK
    # Where most are as long as their lists, the others are faults.
    return Kind.OF_DOCUMENTS if lists.share_as_long(arrays) >= 0.5 else Kind.OF_QUERY


def _may_be_matrix(name: str, arrays: pa.Array, lists: BatchLists, source: Source) -> bool:
    """Where all lists have one size, a vector of the query's can have such a length too."""
    if lists.differ_in_size:
        return True
    are_numbers = not _values.is_text(arrays.type.value_type)
    is_of_query = not _WORDS_OF_QUERY.isdisjoint(name_words(name))
    return source.has_flat_arrays and are_numbers and lists.sizes.max() > 1 and not is_of_query


def kind_of_label(arrays: pa.Array, lists: BatchLists) -> Kind:
    """Tells a grade for each document from the ids that were clicked."""
    if not lists.has_ids:
        return Kind.OF_DOCUMENTS
    are_shown = lists.are_shown(arrays)
    if not len(are_shown):
        return Kind.CLICKED_IDS
    share_shown = are_shown.mean()
    share_as_long = lists.share_as_long(arrays)
    if share_shown == share_as_long:
        items, _ = _ids_and_rows(arrays)
        are_ids = not pc.all(pc.is_in(items, _USUAL_GRADES)).as_py()
    else:
        are_ids = share_shown > share_as_long
    return Kind.CLICKED_IDS if are_ids else Kind.OF_DOCUMENTS
