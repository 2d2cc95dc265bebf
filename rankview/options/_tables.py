"""The values of `--history`, `--recent`, `--events` and `--join`, from each of their forms."""

import os
import re
from typing import Any, NamedTuple

from rankview.console import named
from rankview.errors import UsageError
from rankview.storage import HeldTable, Input


class Join(NamedTuple):
    """One table of `--join`."""

    path: Input
    keys: str  # As they were written: `A,B`, where each may be `MAIN=SIDE`.

    def __str__(self) -> str:
        return f"{self.path}:{self.keys}"

    def key_pairs(self) -> list[tuple[str, str]]:
        """Returns what the main table and the side table call each key."""
        pairs = []
        for key in self.keys.split(","):
            main, _, side = key.partition("=")
            pairs.append((main.strip(), side.strip() or main.strip()))
        return pairs


def as_history(given: Any) -> tuple[str, ...]:
    """Returns each history as `A,B`. It may be given so, or as a list of its keys."""
    histories = []
    for entry in [given] if isinstance(given, str) else given or ():
        keys = [key.strip() for key in (entry.split(",") if isinstance(entry, str) else entry)]
        if not keys or not all(keys) or len(set(keys)) < len(keys):
            raise UsageError(
                f"{named('history')} takes different columns, as in A or A,B, got {entry!r}."
            )
        histories.append(",".join(keys))
    return tuple(dict.fromkeys(histories))


def as_recent(given: Any) -> str | None:
    """Returns the columns as `A,B`. They may be given so, or as a list."""
    if not given:
        return None
    names = given.split(",") if isinstance(given, str) else given
    return ",".join(dict.fromkeys(name.strip() for name in names))


def as_event_paths(given: Any) -> tuple[Input, ...]:
    if given is None:
        return ()
    entries = given if isinstance(given, list | tuple) else [given]
    return tuple(_as_path(entry, "the table of events") for entry in entries)


def _as_path(table: Any, title: str) -> Input:
    if isinstance(table, HeldTable):
        return table
    if isinstance(table, str | os.PathLike):
        return os.fspath(table)
    return HeldTable(title, table)


def as_joins(given: Any) -> tuple[Join, ...]:
    """Takes `FILE:KEY` or a pair of a table and its keys, or a list of those."""
    if given is None:
        return ()
    is_single = not isinstance(given, list | tuple) or _is_table_with_keys(given)
    return tuple(_as_join(entry) for entry in ([given] if is_single else given))


def _is_table_with_keys(entry: Any) -> bool:
    if not isinstance(entry, list | tuple) or len(entry) != 2:
        return False
    table, keys = entry
    if isinstance(table, list | tuple) or not isinstance(keys, str | list | tuple):
        return False
    names = [keys] if isinstance(keys, str) else keys
    if not all(isinstance(name, str) for name in names):
        return False
    is_whole_join = isinstance(table, str) and ":" in os.path.basename(table)
    return not is_whole_join or not any(":" in name for name in names)


def _table_and_keys(text: str) -> tuple[str, str]:
    """Cuts `FILE:KEY`, where both may have colons of their own, after the file's extension."""
    folder, slash, name = text.rpartition("/")
    parts = re.fullmatch(r"(.*\.\w+):(.*)", name) or re.fullmatch(r"(.*?):(.*)", name)
    if parts:
        return folder + slash + parts[1], parts[2]
    table, _, keys = text.rpartition(":")
    return table, keys


def _as_join(entry: Any) -> Join:
    table = keys = ""
    if isinstance(entry, Join) or _is_table_with_keys(entry):
        table, keys = entry
    elif isinstance(entry, str):
        table, keys = _table_and_keys(entry)
    keys = keys if isinstance(keys, str) else ",".join(keys)
    join = Join(_as_path(table, f"the table by {keys}"), keys)
    has_keys = all(main for main, _ in join.key_pairs()) and not keys.startswith("//")
    if not join.path or not has_keys:
        got = repr(entry) if isinstance(entry, str) else f"a {type(entry).__name__}"
        raise UsageError(
            f"{named('join')} takes a table with its keys, as in users.csv:user_id, got {got}."
        )
    return join
