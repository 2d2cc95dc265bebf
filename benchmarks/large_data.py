"""The default learner on large synthetic data: its time beside LightGBM's, and its memory.

python -m benchmarks.large_data [time] [memory]
"""

import sys
import tempfile
import time

import pandas as pd

from benchmarks.fitting import with_lightgbm
from benchmarks.measuring import at_most, show, show_machine
from benchmarks.pipeline import measure
from benchmarks.synthetic_ranking import stepped_table

OUR_STOPPING_RULE = {"patience": 100, "max_trees": 1500}
LISTS_IN_FILE = 5000


def time_beside_lightgbm(folder):
    """The whole `run` command, beside reading the same files, training and scoring."""
    paths = {}
    for seed, (split, lists) in enumerate(
        {"train": 10_000, "eval": 1000, "test": 2000}.items(), 11
    ):
        paths[split] = f"{folder}/{split}.parquet"
        stepped_table(lists, seed).to_parquet(paths[split])

    run = measure(*(f"--{split}={path}" for split, path in paths.items()), "--engine=direct")
    start = time.perf_counter()
    tables = [pd.read_parquet(path) for path in paths.values()]
    features = [column for column in tables[0] if column.startswith("f")]
    theirs = with_lightgbm(*tables, features, **OUR_STOPPING_RULE)
    their_seconds = time.perf_counter() - start

    show("500,000 documents", "Seconds", "Test NDCG@10")
    show("rankview run", f"{run.seconds:.0f} {run.steps}", f"{run.metrics['test']['ndcg@10']:.4f}")
    show("LightGBM", f"{their_seconds:.0f}", f"{theirs:.4f}")
    show("Our time over LightGBM's", at_most(run.seconds / their_seconds, 2.5))


def memory(folder):
    """The trees are bounded to save time. Their number hardly changes the memory."""
    for seed in range(2_000_000 // 50 // LISTS_IN_FILE):
        stepped_table(LISTS_IN_FILE, seed, width=100).to_parquet(f"{folder}/train-{seed}.parquet")
    stepped_table(2000, 99, width=100).to_parquet(f"{folder}/eval.parquet")
    data = [f"--train={folder}/train-*", f"--eval={folder}/eval.parquet"]
    run = measure(*data, "--engine=direct", "--max-trees=500")
    notes = run.metrics["learner"]["notes"]
    show("2,000,000 documents of 100 features", notes or "unsampled", f"{run.seconds:.0f} s")
    show("Peak memory in GB", at_most(run.gigabytes, 6), run.steps)


def main():
    show_machine()
    parts = {"time": time_beside_lightgbm, "memory": memory}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](folder)


if __name__ == "__main__":
    main()
