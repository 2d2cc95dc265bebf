"""Gives each column one spelling in all files, and checks that their headers agree."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from rankview.console import log, named
from rankview.errors import DataError, first_few, suggest
from rankview.features import DOCUMENT_NAMES, LABEL_NAMES, Feature, first_present, folded
from rankview.options import ColumnOptions
from rankview.tables._values import Arrays
from rankview.tables.formats._source import Source, repeated_column


class Spellings:
    """The spelling of each column: the one that was asked for, or else the first that is seen.

    Case and spacing do not count in headers.
    """

    def __init__(self, options: ColumnOptions, declared: Mapping[str, Feature]) -> None:
        self._declared = declared
        asked_for = [*declared, *options.mentioned]
        if options.query:
            asked_for += options.query_names
        self._by_folded = {folded(name): name for name in asked_for}

    def settle(self, name: str) -> str:
        """Returns the spelling to use for a name. A new name becomes that spelling."""
        if name in self._declared:
            return name
        return self._by_folded.setdefault(folded(name), name)

    def decisions(self) -> dict[str, str]:
        return self._by_folded

    def absorb(self, later: "Spellings") -> None:
        self._by_folded = later._by_folded | self._by_folded

    def look_up(self, name: str) -> str:
        """Returns the spelling that is known for a name, or else the name."""
        return self._by_folded.get(folded(name), name)

    def columns_of(self, table: pa.Table, source: Source, noted_unnamed: set[int]) -> Arrays:
        """Returns a table's columns under their settled spellings.

        A column without a name is left out. `noted_unnamed` collects the indices of those that the
        user has been warned of.
        """
        names = table.column_names
        uses = Counter(map(folded, names))
        columns = {}
        for index, (name, column) in enumerate(zip(names, table.columns)):
            if not name.strip() and not source.is_sparse:
                if column.null_count < len(column) and index not in noted_unnamed:
                    noted_unnamed.add(index)
                    log.warning("%s: a column without a name was left out.", source.locate_header())
                continue
            if uses[folded(name)] == 1:  # Otherwise only their spelling tells two columns apart.
                name = self.settle(name)
            if name in columns:
                raise repeated_column(source, name)
            columns[name] = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return columns


class HeaderComparer:
    """Compares each new set of columns with that of the first file."""

    def __init__(self) -> None:
        self._first_paths: dict[frozenset[str], str] = {}  # Each set of columns, and its file.

    def decisions(self) -> dict[frozenset[str], str]:
        return self._first_paths

    def absorb(self, later: "HeaderComparer") -> None:
        for names, path in later._first_paths.items():
            self._first_paths.setdefault(names, path)

    def compare(self, path: str, names: frozenset[str], keys: Sequence[str | None]) -> None:
        """Warns if a file's columns differ from the first file's.

        It raises if a key may have two names, since one of them would become a feature.
        """
        if names in self._first_paths:
            return
        self._first_paths[names] = path
        first_names, first_path = next(iter(self._first_paths.items()))
        if names == first_names:
            return
        extra_names = {first_path: sorted(first_names - names), path: sorted(names - first_names)}
        differences = "; ".join(
            f"only {file} has {first_few(map(repr, extra))}"
            for file, extra in extra_names.items()
            if extra
        )
        key_names = [*(key for key in keys if key), *LABEL_NAMES, *DOCUMENT_NAMES]
        unshared = [name for extra in extra_names.values() for name in extra]
        if all(extra_names.values()) and first_present(key_names, unshared):
            raise DataError(
                f"{path}: its columns differ from those of an earlier file: {differences}. Give "
                "each column one name in all files, or choose the columns with "
                f"{named('features')}."
            )
        log.warning(
            "The files' columns differ: %s. Where a file lacks one, it is missing.", differences
        )


def require_columns(
    source: Source, wanted: Iterable[str], names: list[str], advice: str = ""
) -> None:
    """Raises for the first wanted column that is not among a source's `names`."""
    for name in wanted:
        if name not in names:
            remedy = f"{suggest(name, names)} {advice}".rstrip()
            raise DataError(f"{source.locate_header()}: there is no column {name!r}. {remedy}")
