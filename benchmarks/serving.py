"""The time of one request to a model in this process.

python -m benchmarks.serving
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import rankview
from benchmarks.measuring import show, show_machine
from benchmarks.synthetic_ranking import stepped_table
from rankview.cli._demo_data import write_product_search
from rankview.pipeline import run

DOCUMENTS, REQUESTS = 100, 500


def demo(folder):
    files = write_product_search(str(folder))
    rows = pd.read_csv(files["test"])
    context = rows[["query", "device"]].iloc[0].to_dict()
    documents = rows[["title", "brand", "price", "rating", "reviews"]].head(DOCUMENTS)
    return files["train"], documents.to_dict("records"), context


def abstracts(folder, words=200):
    """Synthetic text whose words have English lengths and follow Zipf's law."""
    rng = np.random.default_rng(0)
    letters = list("etaoinshrdlcumwfgypbvk")
    sizes = np.clip(rng.poisson(np.log(np.arange(2, 20_002)) * 0.8) + 1, 1, 14)
    vocabulary = np.array(["".join(rng.choice(letters, size)) for size in sizes])
    shares = 1 / np.arange(1, len(vocabulary) + 1)

    def text(count):
        return " ".join(rng.choice(vocabulary, count, p=shares / shares.sum())).capitalize() + "."

    rows = []
    for number in range(60):
        query = text(8)
        rows += [(number, query, text(words), rng.integers(3)) for _ in range(20)]
    table = pd.DataFrame(rows, columns=["qid", "query", "text", "label"])
    table.to_csv(folder / "abstracts.csv", index=False)
    return (
        folder / "abstracts.csv",
        [{"text": text(words)} for _ in range(DOCUMENTS)],
        {"query": query},
    )


def numbers(folder):
    """Synthetic, and as large and wide as a fold of MQ2008."""
    table = stepped_table(600, seed=1, size=20, width=46)
    table.to_parquet(folder / "numbers")
    return folder / "numbers", table.head(DOCUMENTS).filter(like="f").to_dict("records"), {}


def milliseconds(model, documents, context):
    start = time.perf_counter()
    model.score(documents, context)
    return 1000 * (time.perf_counter() - start)


def main():
    show_machine()
    show("100 documents", "Median", "Target", "99th percentile", "First request", "Loading", "Size")
    cases = [
        (demo, "network", 5),
        (demo, "blend", 10),
        (abstracts, "network", 30),
        (abstracts, "blend", 30),
        (numbers, "blend", 10),
    ]
    for workload, learner, target in cases:
        with tempfile.TemporaryDirectory() as scratch:
            train, *request = workload(folder := Path(scratch))
            pushed = run(
                train, folder / "run", engine="direct", training=rankview.Training(learner=learner)
            ).model
            size = sum(path.stat().st_size for path in Path(pushed).rglob("*"))
            start = time.perf_counter()
            model = rankview.load_model(folder / "run")
            loading = time.perf_counter() - start
            times = [milliseconds(model, *request) for _ in range(REQUESTS)]
        median, slow = np.percentile(times, [50, 99])
        verdict = f"{target} ms, {'met' if median < target else 'MISSED'}"
        first = f"{times[0]:.1f} ms, {times[0] / median:.1f}x (target 2x)"
        show(
            f"{workload.__name__}, {learner}",
            f"{median:.1f} ms",
            verdict,
            f"{slow:.1f} ms",
            first,
            f"{loading:.1f} s",
            f"{size / 1e6:.1f} MB",
        )


if __name__ == "__main__":
    main()
