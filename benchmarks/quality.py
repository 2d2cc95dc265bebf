"""Test NDCG@10 over five folds with default settings, beside the tree libraries at theirs.

python -m benchmarks.quality DATA [mq2008] [dbpedia] [few] [large]
"""

import math
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import rankview
from benchmarks import public_data
from benchmarks.fitting import ours, quality, with_catboost, with_lightgbm, with_xgboost
from benchmarks.measuring import at_most, show, show_machine
from benchmarks.synthetic_ranking import stepped_table

TARGETS = {"mq2008": "0.511", "dbpedia": "0.392", "few": "1.03x LightGBM", "large": "LightGBM"}
SEEDS, PEERS = 3, (with_lightgbm, with_catboost, with_xgboost)


def words(text):
    return re.findall(r"\w+", text.lower())


def trigrams(text):
    spaced = f" {' '.join(words(text))} "
    return [spaced[at : at + 3] for at in range(len(spaced) - 2)]


def with_match_features(tables):
    """The libraries cannot read text, so they get ten word and trigram match features."""
    counts = {
        unit: Counter(term for title in tables[0].title for term in set(unit(title)))
        for unit in (words, trigrams)
    }

    def features(query, title):
        for unit, frequency in counts.items():
            asked = set(unit(query))
            held = set(unit(title))
            both, all_asked, all_held = (
                sum(math.log(len(tables[0]) / (1 + frequency[term])) for term in terms)
                for terms in (asked & held, asked, held)
            )
            yield from (
                both,
                both / (all_asked or 1),
                both / (all_held or 1),
                len(asked),
                len(held),
            )

    for table in tables:
        matrix = [list(features(*pair)) for pair in zip(table["query"], table.title)]
        yield table[["qid", "label"]].join(pd.DataFrame(matrix, table.index).add_prefix("f"))


def folds(name, data):
    """Train, eval and test tables."""
    if name == "large":
        yield [stepped_table(lists, seed) for seed, lists in enumerate((10_000, 1000, 2000), 11)]
    for number in range(5 * (name != "large")):
        if name == "dbpedia":
            yield public_data.dbpedia_fold(data, number)
        elif name == "mq2008":
            yield list(
                map(public_data.mq2008_table, public_data.mq2008_fold(data, number).values())
            )
        else:
            yield [
                stepped_table(lists, seed, 115, 130)
                for seed, lists in enumerate((32, 8, 200), 20 + 3 * number)
            ]


def our_figures(tables, seed):
    """The default's NDCG@10, and that of each part. A part that it leaves out is trained alone."""
    figures, _ = ours(*tables, rankview.Training(seed=seed))
    if "network" not in figures:
        figures["trees"] = figures["model"]
        if seed == 0:
            figures["network"] = ours(*tables, rankview.Training(learner="network"))[0]["model"]
    return figures


def peer_tables(name, tables):
    """Returns the tables as the tree libraries can read them, and the features in them."""
    if name == "dbpedia":
        tables = list(with_match_features(tables))
    return tables, [column for column in tables[0] if column.startswith("f")]


def main():
    data = Path(sys.argv[1])
    show_machine()
    ourselves = ["Rankview (each seed)", "Network", "Trees", "Behind the better part"]
    show("Data", "Target", *ourselves, "Random", "LightGBM", "CatBoost", "XGBoost")
    for name in sys.argv[2:] or TARGETS:
        own = []
        others = []
        # On half a million documents, each further peer would take a quarter of an hour.
        peers = PEERS[:1] if name == "large" else PEERS
        for tables in folds(name, data):
            own += [our_figures(tables, seed) | {"seed": seed} for seed in range(SEEDS)]
            tables, features = peer_tables(name, tables)
            random = quality(tables[2], np.zeros(len(tables[2])))
            others.append([random, *(peer(*tables, features) for peer in peers)])
        figures = pd.DataFrame(own)
        each = ", ".join(f"{value:.4f}" for value in figures.groupby("seed").model.mean())
        model, network, trees = figures[["model", "network", "trees"]].mean()
        show(
            name,
            TARGETS[name],
            f"{model:.4f} ({each})",
            f"{network:.4f}",
            f"{trees:.4f}",
            at_most(max(network, trees) - model, 0.003, 4),
            *(f"{value:.4f}" for value in np.mean(others, axis=0)),
        )


if __name__ == "__main__":
    main()
