"""`cv --learner trees` beside a LightGBM script, and the Evaluate step on very wide data.

python -m benchmarks.experiments [DATA]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import public_data
from benchmarks.measuring import at_most, interleaved, show, show_machine
from benchmarks.pipeline import measure

# What a user would write instead: five folds by query, each stopped early on a fifth of the rest.
LIGHTGBM_SCRIPT = """
import lightgbm, numpy, pandas

table = pandas.read_csv("lists.csv")
features = [name for name in table if name not in ("qid", "label")]
turn = pandas.factorize(table.qid)[0]
scores = numpy.zeros(len(table))

def dataset(rows):
    sizes = rows.groupby("qid", sort=False).size()
    return lightgbm.Dataset(rows[features], rows.label, group=sizes)

for fold in range(5):
    is_test = turn % 5 == fold
    is_eval = turn // 5 % 5 == 0
    booster = lightgbm.train(
        {"objective": "lambdarank", "eval_at": 10, "verbosity": -1},
        dataset(table[~is_test & ~is_eval]),
        1000,
        [dataset(table[~is_test & is_eval])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    scores[is_test] = booster.predict(table[is_test][features])
table.assign(score=scores)[["qid", "score"]].to_csv("scores.csv")
"""


def cross_validation(data, folder):
    files = [path for paths in public_data.mq2008_fold(data, 0).values() for path in paths]
    public_data.mq2008_table(files).drop(columns="doc_id").to_csv(folder / "lists.csv", index=False)

    def python(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

    def ours():
        shutil.rmtree(folder / "cv", ignore_errors=True)  # Or its steps would be reused.
        python("-m", "rankview", "cv", "lists.csv", "--learner=trees", "--no-refit", "--out=cv")

    seconds = interleaved({"ours": ours, "peer": lambda: python("-c", LIGHTGBM_SCRIPT)}, rounds=3)
    times = f"{seconds['ours']:.1f} s, against {seconds['peer']:.1f} s"
    ratio = at_most(seconds["ours"] / seconds["peer"], 4)
    show("cv --learner trees --no-refit on MQ2008, over a LightGBM script", times, ratio)
    ndcg = json.loads((folder / "cv/metrics.json").read_text())["test"]["ndcg@10"]
    show("Its NDCG@10", f"{ndcg:.4f}", f"at least 0.509, {'met' if ndcg >= 0.509 else 'MISSED'}")


def wide_run(folder, documents=2000, width=3000):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(documents, width)).astype(np.float32)
    table = pd.DataFrame(numbers).add_prefix("f")
    table["qid"] = np.arange(documents) // 20
    table["label"] = np.digitize(numbers[:, :5].sum(axis=1), [1, 3])
    table.to_parquet(folder / "wide.parquet")
    steps = measure("--train", str(folder / "wide.parquet"), "--engine=direct").steps
    times = f"Evaluate {steps['Evaluate']} s, Train {steps['Train']} s"
    ratio = at_most(steps["Evaluate"] / steps["Train"], 1, digits=2)
    show(f"run on {documents:,} synthetic documents of {width:,} features", times, ratio)


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "none")
    show_machine()
    with tempfile.TemporaryDirectory() as scratch:
        if (data / "mq2008").is_dir():
            cross_validation(data, Path(scratch))
        wide_run(Path(scratch))


if __name__ == "__main__":
    main()
