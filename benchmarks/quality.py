"""Test NDCG@10 over five folds with default settings, beside LightGBM on the same folds.

python -m benchmarks.quality DATA [mq2008] [dbpedia]
"""

import math
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import rankview
from benchmarks import public_data
from benchmarks.measuring import show, show_machine
from rankview.pipeline import run

TARGETS = {"mq2008": 0.505, "dbpedia": 0.375}


def numeric_inputs(fold, folder):
    for split, paths in fold.items():
        result = rankview.convert(paths, folder / split)
        (batch,) = rankview.read_batches(result.files, result.config, batch_size=10**6)
        yield batch.matrix(), batch.labels, batch.list_sizes


def words(text):
    return re.findall(r"\w+", text.lower())


def trigrams(text):
    spaced = f" {' '.join(words(text))} "
    return [spaced[at : at + 3] for at in range(len(spaced) - 2)]


def crafted_inputs(fold, _):
    """LightGBM cannot read text, so it gets ten word and trigram match features."""
    tables = [
        pd.read_csv(paths[0], keep_default_na=False, dtype={"title": str})
        for paths in fold.values()
    ]
    counts = {
        unit: Counter(term for title in tables[0].title for term in set(unit(title)))
        for unit in (words, trigrams)
    }

    def features(query, title):
        for unit, frequency in counts.items():
            asked, held = set(unit(query)), set(unit(title))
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
        matrix = np.array([list(features(*pair)) for pair in zip(table["query"], table.title)])
        yield matrix, table.label.to_numpy(), table.groupby("qid", sort=False).size().to_numpy()


def lambdamart(train, validation, test):
    settings = {"objective": "lambdarank", "learning_rate": 0.05, "eval_at": 10, "verbosity": -1}
    train_set, validation_set = (
        lightgbm.Dataset(x, y, group=sizes) for x, y, sizes in (train, validation)
    )
    stop = lightgbm.early_stopping(50, verbose=False)
    model = lightgbm.train(settings, train_set, 1000, [validation_set], callbacks=[stop])
    matrix, labels, sizes = test
    return rankview.evaluate(labels, model.predict(matrix), list_sizes=sizes)["ndcg@10"]


def main():
    data = Path(sys.argv[1])
    show_machine()
    show("Data", "Fold", "Rankview", "LightGBM", "Random")
    for name in sys.argv[2:] or TARGETS:
        results = []
        for number in range(5):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                if name == "mq2008":
                    fold, inputs = public_data.mq2008_fold(data, number), numeric_inputs
                else:
                    fold, inputs = public_data.dbpedia_fold(data, number, folder), crafted_inputs
                metrics = run(out=folder / "run", engine="direct", **fold).metrics
                random = metrics["baselines"]["test"]["random"]
                results.append(
                    [
                        metrics["test"]["ndcg@10"],
                        lambdamart(*inputs(fold, folder)),
                        random["ndcg@10"],
                    ]
                )
            show(name, number + 1, *(f"{value:.4f}" for value in results[-1]))
        show(
            name,
            f"mean (target {TARGETS[name]})",
            *(f"{value:.4f}" for value in np.mean(results, axis=0)),
        )


if __name__ == "__main__":
    main()
