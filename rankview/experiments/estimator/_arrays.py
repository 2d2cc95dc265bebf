"""The arrays that LightGBM and XGBoost take beside a matrix, as more columns of a table."""

from typing import Any, NamedTuple

import numpy as np

from rankview import tables
from rankview.console import log
from rankview.errors import DataError, UsageError
from rankview.features import QUERY_NAMES, first_present, unused_name
from rankview.options import ColumnOptions
from rankview.storage import HeldTable, Input


class Arrays(NamedTuple):
    """A table or a matrix, and what was given beside it."""

    data: Any
    labels: Any = None
    query_ids: Any = None
    list_sizes: Any = None
    weights: Any = None


class ColumnNames(NamedTuple):
    """What the arrays are called as columns."""

    label: str
    query: str
    weight: str
    usual_queries: list[str]  # What the table's own query id may be called.


def as_table(arrays: Arrays, names: ColumnNames, role: str) -> list[Input]:
    """Returns the data as paths, or as one table in memory that has the arrays as columns."""
    paths = tables.as_inputs(arrays.data, role)
    if all(array is None for array in arrays[1:]):
        return paths
    if not tables.is_in_memory(arrays.data):
        raise UsageError("y, qid, group and sample_weight go with one table or matrix in memory.")

    rows = tables.row_count(arrays.data)
    columns = {}
    query_ids = given_query_ids(arrays, rows, role)
    if query_ids is not None:
        columns[names.query] = query_ids
    if arrays.labels is not None:
        columns[names.label] = _one_a_row("y", arrays.labels, rows)
    if arrays.weights is not None:
        if query_ids is None:
            query_ids = _own_query_ids(arrays.data, names)
        columns[names.weight] = _row_weights(arrays.weights, query_ids, rows)
    data = _without_replaced(arrays.data, columns, str(paths[0]))
    return [HeldTable(str(paths[0]), data, columns)]


def _one_a_row(keyword: str, values: Any, rows: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape not in ((rows,), (rows, 1)):
        raise DataError(
            f"{keyword} must have a value for each of the {rows:,} rows, and has the shape "
            f"{array.shape}."
        )
    return array.ravel()


def given_query_ids(arrays: Arrays, rows: int, role: str) -> np.ndarray | None:
    if arrays.list_sizes is None:
        return None if arrays.query_ids is None else _one_a_row("qid", arrays.query_ids, rows)
    if arrays.query_ids is not None:
        raise UsageError("qid and group both say which rows are a list. Give one of them.")
    sizes = np.asarray(arrays.list_sizes).ravel()
    are_counts = sizes.dtype.kind in "iuf" and (sizes % 1 == 0).all() and (sizes >= 0).all()
    if not are_counts or sizes.sum() != rows:
        raise DataError(
            f"group must be the size of each list, and add up to the {rows:,} rows. "
            "For an id with each row, pass qid."
        )
    numbers = np.arange(1, len(sizes) + 1)
    if role == "eval":
        numbers = -numbers  # They are not the training lists of the same numbers.
    return numbers.repeat(sizes.astype(int))


def _own_query_ids(data: Any, names: ColumnNames) -> np.ndarray | None:
    name = first_present(names.usual_queries, tables.column_names(data))
    return tables.column_values(data, name) if name else None


def _row_weights(weights: Any, query_ids: np.ndarray | None, rows: int) -> np.ndarray:
    """Returns a weight for each row, given that or one for each list as the lists first appear."""
    import pandas as pd

    weights = np.asarray(weights).ravel()
    if len(weights) == rows:
        return weights
    if query_ids is not None:
        list_of_row, lists = pd.factorize(query_ids)
        if len(weights) == len(lists):
            return weights[list_of_row]
    raise DataError(
        f"sample_weight has {len(weights):,} values. Give one for each of the {rows:,} rows, "
        "or one for each list."
    )


def list_weights(arrays: Arrays, query_names: list[str], list_count: int) -> np.ndarray:
    """Returns the mean weight of each list's rows, as the lists first appear."""
    import pandas as pd

    weights = np.asarray(arrays.weights, float).ravel()
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("sample_weight must be finite, and 0 or more.")
    if len(weights) == list_count or not tables.is_in_memory(arrays.data):
        return _one_a_row("sample_weight", weights, list_count)
    rows = tables.row_count(arrays.data)
    query_ids = given_query_ids(arrays, rows, role="")
    if query_ids is None:
        query_ids = _own_query_ids(arrays.data, ColumnNames("", "", "", query_names))
    lists, ids = pd.factorize(np.zeros(rows) if query_ids is None else query_ids)
    if len(ids) != list_count:
        raise DataError(f"Give sample_weight a value for each of the {list_count:,} lists.")
    return np.bincount(lists, _row_weights(weights, query_ids, rows)) / np.bincount(lists)


def columns_of(data: Any) -> list[str] | int | None:
    """Returns a table's column names, a matrix's width, or None for paths."""
    if isinstance(data, np.ndarray) or hasattr(data, "tocsr"):
        return data.shape[1] if data.ndim == 2 else None
    return tables.column_names(data) if tables.is_in_memory(data) else None


def _without_replaced(data: Any, columns: dict[str, np.ndarray], title: str) -> Any:
    """Leaves out a column that an array has the name of, so that a label is never an input."""
    header = tables.column_names(data)
    replaced = {own: name for name in columns if (own := first_present([name], header))}
    for own, name in replaced.items():
        if not np.array_equal(tables.column_values(data, own), columns[name]):
            log.warning("%s: an array that was given takes the place of its column %r.", title, own)
    return tables.without_columns(data, replaced) if replaced else data


def held_out_arrays(data: Any, pairs: Any, query_ids: Any, list_sizes: Any) -> Arrays:
    """Returns the eval set, from `eval` or from `eval_set`, `eval_qid` and `eval_group`."""
    if pairs is None:
        if query_ids is not None or list_sizes is not None:
            raise UsageError("eval_qid and eval_group describe eval_set. Pass that too.")
        return Arrays(data)
    are_single = all(given is None or len(given) == 1 for given in (pairs, query_ids, list_sizes))
    if data is not None or not are_single:
        raise UsageError(
            "One set stops the training. Pass eval=table, or eval_set=[(X, y)] with "
            "eval_qid=[ids] or eval_group=[sizes]."
        )
    ((matrix, labels),) = pairs
    return Arrays(matrix, labels, _only(query_ids), _only(list_sizes))


def names_for(train: Arrays, columns: dict[str, Any]) -> ColumnNames:
    """Names each array as the options do, or else as it calls itself, if the table has it too."""
    header = tables.column_names(train.data) if tables.is_in_memory(train.data) else []

    def name_of(option: str, array: Any, usual: str) -> str:
        if isinstance(columns.get(option), str):
            return columns[option]
        own = getattr(array, "name", None)  # That of a Series.
        return own if isinstance(own, str) else usual

    query = name_of("query", train.query_ids, first_present(QUERY_NAMES, header) or "qid")
    weight = name_of("weight", None, unused_name("weight", header))
    usual_queries = ColumnOptions(query=columns.get("query")).query_names
    return ColumnNames(name_of("label", train.labels, "label"), query, weight, usual_queries)


def _only(entries: Any) -> Any:
    return None if entries is None else entries[0]


def numbers_of_equal_rows(data: Any, names: list[str]) -> np.ndarray:
    """Returns a number for each row, which rows share if they are equal in those columns."""
    import pandas as pd

    present = [name for name in tables.column_names(data) if name in names]
    if not present:
        return np.zeros(tables.row_count(data), int)
    cells = {name: list(map(str, tables.column_values(data, name))) for name in present}
    return pd.DataFrame(cells).groupby(present, sort=False).ngroup().to_numpy()
