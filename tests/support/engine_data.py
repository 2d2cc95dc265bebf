"""Synthetic lists with every kind of value that an export must get right."""

import json
import math

import numpy as np
import pandas as pd

import rankview

BRANDS = ["alder", "birch", "red oak", 'say "elm"', "é", "AND"]
COLUMNS = {"categorical": ["shelf"], "learner": "trees", "list_signals": False}


def awkward_lists(seed, lists=150):
    """The label depends on every column, and on whether some are missing."""
    rng = np.random.default_rng(seed)
    rows = lists * 8
    tiny, huge, gappy, plain = rng.normal(size=(4, rows))
    is_gap, lacks_count = rng.random((2, rows)) < 0.2
    count = rng.integers(0, 30, rows)
    brand = rng.integers(len(BRANDS) + 1, size=rows)
    shelf = rng.integers(9, size=rows)
    day = rng.integers(900, size=rows)
    budget = rng.normal(size=lists).repeat(8)
    is_red, is_new = rng.random((2, rows)) < 0.4
    appeal = (
        tiny
        + huge
        + np.where(is_gap, 1.5, gappy)
        + plain * np.sign(budget)
        + np.where(lacks_count, 1, count / 20)
        + 1.5 * (brand % 2)
        + 1.5 * np.isin(shelf, [1, 2, 6])
        + day / 400
        + is_red
    )
    return pd.DataFrame(
        {
            "qid": np.arange(rows) // 8,
            "budget": budget.astype(np.float32),
            "tiny": (tiny * 1e-9).astype(np.float32),
            "huge": np.exp(60 + 5 * huge).astype(np.float32),
            "gappy [x]": np.where(is_gap, np.nan, gappy).astype(np.float32),
            "plain": plain.round(1).astype(np.float32),
            "count": pd.array(np.where(lacks_count, None, count), "Int64"),
            "listed": pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D"),
            "brand": np.array([*BRANDS, None])[brand],
            "shelf": shelf,
            "tags": [["red"] * int(red) + ["new"] * int(new) for red, new in zip(is_red, is_new)],
            "label": np.digitize(appeal, np.quantile(appeal, [0.4, 0.7, 0.9])),
        }
    )


def fitted(seed, **options):
    return rankview.Ranker(**COLUMNS | {"seed": seed, "max_trees": 120} | options).fit(
        awkward_lists(seed)
    )


def hard_lists(ranker, seed):
    """New lists with unseen categories, and numbers on and beside the model's own thresholds."""
    from rankview.exports.trees._plain import plain_trees

    rng = np.random.default_rng(seed)
    table = awkward_lists(1000 + seed, 60).drop(columns="label")
    table.loc[::11, "brand"] = "never seen"
    table.loc[::13, "shelf"] = 77
    splits = list(plain_trees(ranker.model_._ranker, "lightgbm", "native").splits())
    for name in ("tiny", "huge", "gappy [x]", "plain"):
        cuts = [
            split.cut for split in splits if split.column.name == name and math.isfinite(split.cut)
        ]
        on_cuts = rng.choice(np.array(cuts, np.float32), len(table))
        beside = np.nextafter(on_cuts, np.float32(np.inf))
        table[name] = np.choose(rng.integers(3, size=len(table)), [table[name], on_cuts, beside])
    return table


def engine_matrix(table, folder):
    """Makes the engine's float64 columns from a table, by what inputs.json says alone."""
    columns = []
    for described in json.loads((folder / "inputs.json").read_text()):
        cells = table[described.get("feature", described["name"])]
        if "is_one_for" in described:
            wanted = described["is_one_for"]
            is_one = [
                wanted in cell if isinstance(cell, list) else cell == wanted for cell in cells
            ]
            columns.append(np.where(is_one, 1, np.resize([0, np.nan], len(cells))))
        elif "codes" in described:
            columns.append(cells.map(described["codes"]).to_numpy(float))
        else:
            columns.append(as_numbers(cells))
    return np.column_stack(columns)


def as_numbers(cells):
    if cells.dtype.kind == "M":
        cells = (cells - pd.Timestamp(0)).dt.total_seconds()
    return cells.to_numpy(float, na_value=np.nan)


def check_list(folder):
    """Returns the matrix and the scores of an export's made-up documents."""
    check = json.loads((folder / "check.json").read_text())
    return np.array([list(row.values()) for row in check["documents"]], float), check["scores"]
