"""The folds of the two public data sets that the quality benchmark uses."""

import json
from pathlib import Path
from urllib.parse import unquote

import pandas as pd


def mq2008_fold(data: Path, fold: int) -> dict[str, list[Path]]:
    """LETOR's own folds, numbered from 0."""
    parts = [data / "mq2008" / f"S{(fold + offset) % 5 + 1}.txt" for offset in range(5)]
    return {"train": parts[:3], "eval": parts[3:4], "test": parts[4:]}


def dbpedia_table(data: Path) -> pd.DataFrame:
    """The judgments joined to their queries. A document's only text is the title in its id."""
    folder = data / "dbpedia_entity_v2"
    options = {"sep": "\t", "quoting": 3, "keep_default_na": False}
    queries = pd.read_csv(folder / "queries-v2.txt", names=["qid", "query"], **options)
    rows = pd.read_csv(folder / "qrels-v2.txt", names=["qid", "q0", "doc_id", "label"], **options)
    rows["title"] = [unquote(name[len("<dbpedia:") : -1]).replace("_", " ") for name in rows.doc_id]
    return rows.merge(queries, on="qid")[["qid", "query", "doc_id", "title", "label"]]


def dbpedia_fold(data: Path, fold: int) -> list[pd.DataFrame]:
    """The official folds have no validation part, so the next fold's test queries serve as one."""
    folds = json.loads((data / "dbpedia_entity_v2" / "folds_all_queries.json").read_text())
    table = dbpedia_table(data)
    is_test = table.qid.isin(folds[str(fold)]["testing"])
    is_eval = table.qid.isin(folds[str((fold + 1) % 5)]["testing"])
    return [table[rows] for rows in (~is_test & ~is_eval, is_eval, is_test)]


def mq2008_table(paths: list[Path]) -> pd.DataFrame:
    """`qid`, `doc_id`, `label` and the features `f1` to `f46`."""
    rows = [line.split() for path in paths for line in path.read_text().splitlines()]
    table = pd.DataFrame(
        [[float(cell.partition(":")[2]) for cell in row[2:48]] for row in rows],
        columns=[f"f{n}" for n in range(1, 47)],
    )
    keys = {"qid": [row[1][4:] for row in rows], "label": [int(row[0]) for row in rows]}
    return table.assign(**keys, doc_id=[f"d{n}" for n in range(len(rows))])
