"""The forms in which a request gives its documents: as rows, as columns, or as a frame."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from rankview.errors import DataError, plural
from rankview.records import Column
from rankview.serving._cells import NumberColumns

if TYPE_CHECKING:
    from rankview.tables import NumberBlocks

Row = dict[Any, Any]


class Documents(Protocol):
    def __len__(self) -> int: ...

    def numbers(self, wanted: NumberColumns) -> tuple[dict[str, Column], Collection[Any]]:
        """Returns those columns that are quick to read under their very names, and all keys."""

    def cells(self, key: Any) -> list[Any]: ...

    def renamed(self, name_of_key: dict[Any, str]) -> "Documents":
        """Returns the documents with only these keys, each spelled as its column is."""


class Rows:
    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def numbers(self, wanted: NumberColumns) -> tuple[dict[str, Column], Collection[Any]]:
        return wanted.of_rows(self._rows)

    def cells(self, key: Any) -> list[Any]:
        return [row.get(key) for row in self._rows]

    def renamed(self, name_of_key: dict[Any, str]) -> "Rows":
        return Rows(
            [
                {name_of_key[key]: cell for key, cell in row.items() if key in name_of_key}
                for row in self._rows
            ]
        )


class Columns:
    """A list for each key."""

    def __init__(self, columns: dict[Any, list[Any]]) -> None:
        self._columns = columns
        first = next(iter(columns), None)
        self._count = len(columns[first]) if columns else 0
        for key, cells in columns.items():
            if len(cells) != self._count:
                raise DataError(
                    f"{key!r:.80} has {plural(len(cells), 'value')}, and {first!r:.80} has "
                    f"{self._count:,}. Give each column a value for each document."
                )

    def __len__(self) -> int:
        return self._count

    def numbers(self, wanted: NumberColumns) -> tuple[dict[str, Column], Collection[Any]]:
        return wanted.of_columns(self._columns, self._count), self._columns

    def cells(self, key: Any) -> list[Any]:
        return self._columns[key]

    def renamed(self, name_of_key: dict[Any, str]) -> "Columns":
        return Columns({name: self._columns[key] for key, name in name_of_key.items()})

    def as_rows(self) -> list[Row]:
        return [dict(zip(self._columns, cells)) for cells in zip(*self._columns.values())]


class Frame:
    """Some rows of a table in memory, without the columns that are `hidden`."""

    def __init__(
        self,
        table: "NumberBlocks",
        rows: slice | np.ndarray,
        count: int,
        hidden: Collection[str] = (),
    ) -> None:
        self._table = table
        self._rows = rows
        self._count = count
        self._keys = [name for name in table.kinds if name not in hidden]

    def __len__(self) -> int:
        return self._count

    def numbers(self, wanted: NumberColumns) -> tuple[dict[str, Column], Collection[Any]]:
        return wanted.of_blocks(self._table, self._rows), self._keys

    def cells(self, key: Any) -> list[Any]:
        return self._table.cells(key, self._rows)

    def renamed(self, name_of_key: dict[Any, str]) -> Columns:
        return Columns({name: self.cells(key) for key, name in name_of_key.items()})
