"""A batch of lists as flat columns.

lists                                  document_splits  [0, 2, 3]
  q1: {tags: [a, b]}, {tags: []}  ->   tags.values      [a, b, c]
  q2: {tags: [c]}                      tags.row_splits  [0, 2, 2, 3]
"""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rankview.errors import UsageError, suggest
from rankview.features import Feature, FeatureConfig

if TYPE_CHECKING:
    import pyarrow as pa

VALUE_TYPES = {"string": 1, "float32": 2, "int64": 3}  # The field numbers of tf.train.Feature.

_name_of = functools.cache(str)  # NumPy works the name of a dtype out anew each time.


def splits_of(lengths: Any) -> np.ndarray:
    """Returns where each row starts, and where the last ends: `[2, 0, 1]` gives `[0, 2, 2, 3]`."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    splits[1:] = lengths
    return splits.cumsum(out=splits)


def label_sum(labels: Sequence[Feature], values: Sequence[np.ndarray]) -> np.ndarray:
    """Adds up labels by their worths. One that is missing counts as 0, and all give -1."""
    if len(labels) == 1 and labels[0].worth is None:
        return values[0]
    stacked = np.stack(values)
    is_given = stacked >= 0
    worths = np.array(
        [1 if label.worth is None else label.worth for label in labels], stacked.dtype
    )
    return np.where(is_given.any(axis=0), worths @ np.where(is_given, stacked, 0), -1)


class Column(NamedTuple):
    """The values of one feature for many rows."""

    values: np.ndarray  # For strings, their bytes end to end.
    row_splits: np.ndarray | None = None  # None where every row has `width` values.
    text_ends: np.ndarray | None = None  # String i is `values[text_ends[i]:text_ends[i + 1]]`.
    width: int = 1

    @classmethod
    def of_strings(cls, strings: Sequence[bytes], row_splits: np.ndarray | None = None) -> "Column":
        text = np.frombuffer(b"".join(strings), np.uint8)
        return cls(text, row_splits, splits_of(list(map(len, strings))))

    @property
    def dtype(self) -> str:
        return _name_of(self.values.dtype) if self.text_ends is None else "string"

    def splits(self) -> np.ndarray:
        """Returns the row splits, also where all rows have the same width."""
        if self.row_splits is not None:
            return self.row_splits
        count = len(self.values) if self.text_ends is None else len(self.text_ends) - 1
        return np.arange(0, count + 1, self.width, dtype=np.int64)

    def flat_arrow(self) -> "pa.Array":
        """Returns the values of all rows as an Arrow array, without a copy."""
        import pyarrow as pa

        if self.text_ends is None:
            return pa.array(self.values)
        buffers = [None, pa.py_buffer(self.text_ends), pa.py_buffer(self.values)]
        return pa.Array.from_buffers(pa.large_binary(), len(self.text_ends) - 1, buffers)

    def flat(self) -> np.ndarray:
        """Returns the values of all rows. Strings are `bytes` objects."""
        if self.text_ends is None:
            return self.values
        return self.flat_arrow().to_numpy(zero_copy_only=False)


class ListBatch:
    """Decoded lists as NumPy arrays.

    The rows of a context feature are the lists. The rows of an example feature or the label are
    the documents of all lists, end to end; `list_sizes` says how many each list has.
    """

    def __init__(
        self,
        config: FeatureConfig,
        document_splits: np.ndarray,
        columns: dict[str, Column],
    ) -> None:
        self.config = config
        self.document_splits = document_splits
        self.columns = columns

    def __len__(self) -> int:
        return len(self.document_splits) - 1

    @property
    def list_sizes(self) -> np.ndarray:
        """`[lists]`: what LightGBM calls `group`."""
        return self.document_splits[1:] - self.document_splits[:-1]

    @property
    def labels(self) -> np.ndarray:
        """`[documents]` as float32, with -1 (or the label's default) where there is none.

        Of several labels it is the sum, each times its worth.
        """
        if self.config.label is None:
            raise UsageError("The feature config declares no label. Add one.")
        labels = self.config.labels
        values = [self.values(label.name).astype(np.float32, copy=False) for label in labels]
        return label_sum(labels, values)

    def values(self, name: str) -> np.ndarray:
        """Returns a feature's values for all rows, flat. Strings are `bytes` objects."""
        return self._column(name).flat()

    def row_splits(self, name: str) -> np.ndarray:
        """`[rows + 1]`: row i has `values[row_splits[i]:row_splits[i + 1]]`."""
        return self._column(name).splits()

    def dense(self, name: str) -> np.ndarray:
        """`[rows, length]` for a feature that is declared with a length."""
        column = self._column(name)
        if column.row_splits is not None:
            raise UsageError(f"Feature {name!r} has no length. Use values() and row_splits().")
        return column.flat().reshape(-1, column.width)

    def matrix(self) -> np.ndarray:
        """`[documents, values]` as float32: the numeric features of fixed length, context first."""
        parts = [part for _, part in self.numeric_parts()]
        no_columns = np.empty((self.document_splits[-1], 0))  # For a config without such features.
        return np.concatenate([no_columns, *parts], axis=1, dtype=np.float32)

    def to_arrow(self) -> "pa.Table":
        """Returns a table with one row a document, in which the context is repeated.

        Features of length 1 are scalars.
        """
        import pyarrow as pa

        list_of_document = np.repeat(np.arange(len(self)), self.list_sizes)
        arrays = {}
        for feature, in_context in self.config.placed():
            column = self._column(feature.name)
            array = column.flat_arrow()
            if feature.length != 1:
                array = pa.LargeListArray.from_arrays(column.splits(), array)
            arrays[feature.name] = array.take(list_of_document) if in_context else array
        return pa.table(arrays)

    def numeric_parts(self) -> Iterator[tuple[Feature, np.ndarray]]:
        """Yields each numeric feature of fixed length with its `[documents, length]` values."""
        for feature in self.config.context:
            if feature.role == "numeric" and feature.length:
                yield feature, self.dense(feature.name).repeat(self.list_sizes, axis=0)
        for feature in self.config.examples:
            if feature.role == "numeric" and feature.length:
                yield feature, self.dense(feature.name)

    def _column(self, name: str) -> Column:
        if name not in self.columns:
            raise UsageError(f"There is no feature {name!r}. {suggest(name, self.columns)}")
        return self.columns[name]
