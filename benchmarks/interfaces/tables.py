"""Synthetic tables: one of numbers, and one that also has categories, text and dates."""

import numpy as np
import pandas as pd

from benchmarks.synthetic_ranking import stepped_table

LIST_SIZE = 80
_WORDS = np.array([f"word{number}" for number in range(2000)])


def numbers(rows, seed):
    return stepped_table(rows // LIST_SIZE, seed, size=LIST_SIZE, width=60)


def mixed(rows, seed):
    random = np.random.default_rng(seed)
    table = stepped_table(rows // LIST_SIZE, seed, size=LIST_SIZE, width=14)

    def texts(count, words):
        drawn = _WORDS[random.zipf(1.3, (count, words)) % len(_WORDS)]
        return np.array([" ".join(row) for row in drawn], object)

    days = pd.to_timedelta(random.integers(700, size=rows), "D")
    return table.assign(
        query=texts(rows // LIST_SIZE, 2).repeat(LIST_SIZE),
        title=texts(rows, 8),
        brand=[f"brand{number}" for number in random.zipf(1.5, rows) % 50],
        listed=(pd.Timestamp("2024-01-01") + days).strftime("%Y-%m-%d"),
    )


KINDS = {"numbers": numbers, "mixed": mixed}


def for_lightgbm(table):
    """The least that LightGBM needs: codes, days, and how many of the query's words a title has."""
    features = table.drop(columns=["qid", "label"], errors="ignore")
    if "title" not in table:
        return features
    pairs = zip(table["query"], table.title)
    return features.drop(columns="query").assign(
        title=[len(set(query.split()) & set(title.split())) for query, title in pairs],
        brand=table.brand.astype("category"),
        listed=pd.to_datetime(table.listed).astype("int64"),
    )


def sizes_of(table):
    return table.groupby("qid", sort=False).size()
