"""What a model that fits a search engine reaches on MQ2008, and how large it is.

python -m benchmarks.exports DATA
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import rankview
from benchmarks.fitting import with_lightgbm
from benchmarks.measuring import show, show_machine
from benchmarks.quality import SEEDS, folds, peer_tables

FOR_SOLR = {"learner": "trees", "list_signals": False}


def stored_megabytes(ranker):
    with tempfile.TemporaryDirectory() as folder:
        rankview.export(ranker, f"{folder}/solr", format="solr")
        return (
            len(json.dumps(json.loads(Path(folder, "solr/model.json").read_text()), indent=2)) / 1e6
        )


def main():
    show_machine()
    show("Model", "Test NDCG@10", "MB as Solr stores it")
    all_folds = list(folds("mq2008", Path(sys.argv[1])))
    for max_trees in (None, 200, 100):
        values = []
        for train, held_out, test in all_folds:
            for seed in range(SEEDS):
                ranker = rankview.Ranker(**FOR_SOLR, max_trees=max_trees, seed=seed)
                values.append(ranker.fit(train, eval=held_out).score(test))
        show(f"max_trees={max_trees}", f"{np.mean(values):.4f}", f"{stored_megabytes(ranker):.1f}")
    theirs = [with_lightgbm(*tables, peer_tables("mq2008", tables)[1]) for tables in all_folds]
    show("LightGBM", f"{np.mean(theirs):.4f}")


if __name__ == "__main__":
    main()
