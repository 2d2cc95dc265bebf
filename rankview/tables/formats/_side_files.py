"""Columns that stand outside a file: in other rankers' side files, or in its folders' names."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from rankview import storage
from rankview._progress import log
from rankview.errors import DataError, first_few, plural
from rankview.features import unused_name
from rankview.records import OnRead
from rankview.tables.formats._dialect import is_number
from rankview.tables.formats._source import Rows, Source, TextSource

# CatBoost's column types: the name that such a column gets, and its role.
_CATBOOST_TYPES = {
    **dict.fromkeys(["Label", "Target"], ("label", None)),
    **dict.fromkeys(["GroupId", "QueryId"], ("qid", None)),
    **dict.fromkeys(["SampleId", "DocId"], ("doc_id", None)),
    "Weight": ("weight", "weight"),
    "GroupWeight": ("group_weight", "list weight"),
    "Position": ("position", "position"),
    **dict.fromkeys(["Num", "NumVector"], (None, None)),
    "Categ": (None, "categorical"),
    "Text": (None, "text"),
    **dict.fromkeys(["Auxiliary", "Baseline", "SubgroupId", "Timestamp"], (None, "ignore")),
}


def _lines(path: str) -> Iterator[tuple[int, str]]:
    for first, block in TextSource(path).line_blocks():
        numbered = enumerate(block.decode().splitlines(), first)
        yield from ((number, line.strip()) for number, line in numbered if line.strip())


def described_columns(path: str, first_row: list[str]) -> tuple[list[str], dict[str, str], bool]:
    """The names and roles in a CatBoost description, and whether the first row is a header."""
    described = {}
    for number, line in _lines(path):
        index, kind, name = [*line.split(None, 2), "", ""][:3]
        if not (index.isdecimal() and int(index) < len(first_row) and kind in _CATBOOST_TYPES):
            raise DataError(
                f"{path}, line {number:,}: this is not the number of one of the data's "
                f"{len(first_row)} columns and a CatBoost type, as in 1<TAB>Label. Correct it."
            )
        usual, role = _CATBOOST_TYPES[kind]
        described[int(index)] = usual or name, role, kind
    numeric = [
        cell
        for at, cell in enumerate(first_row)
        if at not in described or described[at][2] in ("Num", "Label", "Target")
    ]
    has_header = bool(numeric) and not any(map(is_number, numeric))
    names = [
        described.get(at, [""])[0] or (cell if has_header else str(at))
        for at, cell in enumerate(first_row)
    ]
    roles = {names[at]: role for at, (_, role, _) in described.items() if role}
    if ignored := [name for name, role in roles.items() if role == "ignore"]:
        log.info(
            "%s: by their types, these columns are not features: %s.", path, first_few(ignored)
        )
    return names, roles, has_header


def _numbers(path: str, what: str, kind: type) -> np.ndarray:
    values = []
    for number, line in _lines(path):
        if not re.fullmatch(
            r"\d{1,12}" if kind is int else r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", line
        ):
            raise DataError(
                f"{path}, line {number:,}: this is not a {what}. "
                "Write one number of 0 or more on each line."
            )
        values.append(kind(line))
    return np.array(values, kind)


def with_side_columns(
    source: Source, has_query: Callable[[list[str]], bool], on_read: OnRead
) -> Iterator[Rows]:
    """The source's rows, with the queries, weights and positions of its side files."""
    sides = source.side_files
    if not sides.keys() - {"cd"}:
        yield from source.batches(on_read)
        return
    groups = sides.get("query") or sides.get("group")
    sizes = _numbers(groups, "group size", int) if groups else None
    added = {
        role: _numbers(sides[role], role, kind)
        for role, kind in (("weight", float), ("position", int))
        if role in sides
    }
    count, lists, last_query, is_by_list = 0, 0, "", False
    for rows in source.batches(on_read):
        table, numbers = rows.table, np.arange(count, count + len(rows.positions))
        if not len(numbers):
            continue
        if not count:
            if groups and has_query(table.column_names):
                log.warning(
                    "%s was not used, since %s has query ids of its own.", groups, source.name
                )
                sizes = None
            if "weight" in added:  # LightGBM has one for each row, and XGBoost one for each list.
                total = source.count_rows() if sizes is None else sizes.sum()
                is_by_list = total not in (None, len(added["weight"]))
            names = {role: unused_name(role, table.column_names) for role in added}
            source.roles |= {
                names[role]: "list weight" if role == "weight" and is_by_list else role
                for role in added
            }
        owners = numbers
        if sizes is not None:
            owners = sizes.cumsum().searchsorted(numbers, "right")
            table = table.append_column(
                "qid", pa.array([f"{source.query_prefix}:{n + 1}" for n in owners.tolist()])
            )
            lists = len(sizes)
        elif is_by_list and "qid" in table.column_names:
            queries = table["qid"].to_numpy()
            owners = lists - 1 + np.cumsum(queries != np.append([last_query], queries[:-1]))
            lists, last_query = owners[-1] + 1, queries[-1]
        for role, values in added.items():
            chosen = owners if role == "weight" and is_by_list else numbers
            table = table.append_column(
                names[role], pa.array(np.append(values, 0).take(chosen, mode="clip"))
            )
        count += len(numbers)
        yield rows._replace(table=table)
    if sizes is not None and sizes.sum() != count:
        raise DataError(
            f"{groups}: the sizes add up to {sizes.sum():,}, but {source.name} has "
            f"{plural(count, 'row')}. Correct the sizes."
        )
    for role, values in added.items():
        if len(values) != (lists if role == "weight" and is_by_list else count):
            unit = "row, or for each list" if role == "weight" else "row"
            raise DataError(
                f"{sides[role]}: it has {plural(len(values), role)}, but {source.name} has "
                f"{plural(count, 'row')}. Write one for each {unit}."
            )
        log.info("%s: the %ss come from %s.", source.name, role, sides[role])


def partition_values(path: str) -> dict[str, str | None]:
    """The columns that Hive, Spark and others write as folders, as in `country=de/part-0.csv`."""
    folders = os.path.dirname(storage.absolute(path)).split("/")[::-1]
    pairs = [
        folder.split("=")
        for folder in itertools.takewhile(re.compile(r"[^=]+=[^=]*").fullmatch, folders)
    ]
    return {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, value in pairs[::-1]
    }
