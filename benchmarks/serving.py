"""One request, start-up and explaining, each beside its peer: LightGBM, or our own SavedModel.

python -m benchmarks.serving [DATA]
"""

import compileall
import operator
import pickle
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import rankview
from benchmarks import public_data
from benchmarks.measuring import (
    against,
    at_most,
    interleaved,
    show,
    show_machine,
    whole_process,
)
from benchmarks.synthetic_ranking import stepped_table
from rankview.cli._demo_data import write_product_search
from rankview.exports import MODEL_PATH
from rankview.pipeline import run

DOCUMENTS = 100
TURNS = 15
REQUESTS_A_TURN = 20

# Each program loads a model and scores one request of dicts.
OUR_START = """
import pickle, rankview
documents = pickle.load(open("request", "rb"))
rankview.load_model("run").score(documents)
"""
LIGHTGBM_START = """
import pickle, lightgbm, numpy
documents = pickle.load(open("request", "rb"))
booster = lightgbm.Booster(model_file="booster.txt")
booster.predict(numpy.array([list(document.values()) for document in documents]), num_threads=1)
"""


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


def time_requests(ours, peer):
    """Returns the median seconds of a request. The two take turns, with a few requests in each.

    In turns of one request, each would find the caches full of the other's model, and ours would
    run beside TensorFlow's threads, which spin for a while after their work.
    """
    seconds = {"ours": [], "peer": []}
    for _ in range(TURNS):
        for name, request in (("ours", ours), ("peer", peer)):
            seconds[name] += timeit.repeat(request, number=1, repeat=REQUESTS_A_TURN)
    return {name: np.median(values) for name, values in seconds.items()}


def train(path, folder):
    """Returns the default blend's version, and a copy of it that has only the SavedModel."""
    version = run(path, folder / "run", must_beat="none").model  # Some labels here are random.
    graph_only = shutil.copytree(version, folder / "graph")
    (graph_only / MODEL_PATH).unlink()
    return version, graph_only


def beside_saved_model(workload, folder, target):
    path, documents, context = workload(folder)
    plain, graph = map(rankview.load_model, train(path, folder))
    seconds = time_requests(
        lambda: plain.score(documents, context), lambda: graph.score(documents, context)
    )
    gain = against(seconds["peer"] / seconds["ours"], target)
    show(f"A request, {workload.__name__}", *in_milliseconds(seconds), "its SavedModel", gain)


def in_milliseconds(seconds):
    return [f"{1000 * seconds[name]:.2f} ms" for name in ("ours", "peer")]


def in_seconds(seconds):
    return [f"{seconds[name]:.2f} s" for name in ("ours", "peer")]


def beside_lightgbm(title, table, folder):
    """Compares a request and start-up with those of LightGBM's default 100 trees."""
    table.to_parquet(folder / "numbers")
    version, _ = train(folder / "numbers", folder)
    model = rankview.load_model(version)
    features = table.drop(columns=["qid", "label"]).astype(float)
    sizes = table.groupby("qid", sort=False).size()
    data = lightgbm.Dataset(features.to_numpy(), table.label, group=sizes)
    booster = lightgbm.train({"objective": "lambdarank", "verbosity": -1}, data)
    documents = features.head(DOCUMENTS).to_dict("records")
    values_of = operator.itemgetter(*features.columns)

    def with_booster():
        booster.predict(np.array([values_of(document) for document in documents]), num_threads=1)

    seconds = time_requests(lambda: model.score(documents), with_booster)
    ratio = at_most(seconds["ours"] / seconds["peer"], 0.5, digits=2)
    show(f"A request, {title}", *in_milliseconds(seconds), "LightGBM", ratio)

    booster.save_model(folder / "booster.txt")
    (folder / "request").write_bytes(pickle.dumps(documents))
    start_up(title, folder)


def start_up(title, folder):
    programs = {"ours": OUR_START, "peer": LIGHTGBM_START}
    runs = [[whole_process(code, folder) for code in programs.values()] for _ in range(5)]
    seconds, megabytes = (dict(zip(programs, values)) for values in np.median(runs, axis=0).T)
    ratio = at_most(seconds["ours"] / seconds["peer"], 1.5, digits=2)
    show(f"Start to first score, {title}", *in_seconds(seconds), "LightGBM", ratio)
    ratio = at_most(megabytes["ours"] / megabytes["peer"], 1.5, digits=2)
    sizes = [f"{size:.0f} MB" for size in megabytes.values()]
    show(f"Its peak memory, {title}", *sizes, "LightGBM", ratio)


def explaining(title, table, folder):
    """Times explaining one list, on the models that `beside_lightgbm` has left in the folder."""
    table.head(DOCUMENTS).assign(qid="one").to_csv(folder / "list.csv", index=False)

    def explain(model):
        options = ["--model", model, "--out", "reasons.csv", "--overwrite", "--explain"]
        command = [sys.executable, "-m", "rankview", "score", "list.csv", *options]
        return lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)

    seconds = interleaved({"ours": explain("run"), "peer": explain("graph")}, rounds=3)
    gain = against(seconds["peer"] / seconds["ours"], 10)
    show(
        f"score --explain, the whole command, {title}", *in_seconds(seconds), "its SavedModel", gain
    )

    def in_process(model):
        return lambda: rankview.score(folder / "list.csv", folder / model, explain=True)

    seconds = interleaved({"ours": in_process("run"), "peer": in_process("graph")}, rounds=3)
    gain = against(seconds["peer"] / seconds["ours"], 10)
    show("The same in a running Python, with loading", *in_seconds(seconds), "its SavedModel", gain)


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "none")
    if (data / "mq2008").is_dir():
        title = "MQ2008"
        table = public_data.mq2008_table(public_data.mq2008_fold(data, 0)["train"]).drop(
            columns="doc_id"
        )
    else:
        title = "46 synthetic numbers"
        table = stepped_table(600, seed=1, size=20, width=46)

    compileall.compile_dir(Path(rankview.__file__).parent, quiet=1)  # As installing does.
    show_machine()
    show("100 documents, the default blend", "Ours", "The peer's", "The peer", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        beside_lightgbm(title, table, Path(scratch))
        explaining(title, table, Path(scratch))
    for workload, target in ((demo, 5), (abstracts, 3)):
        with tempfile.TemporaryDirectory() as scratch:
            beside_saved_model(workload, Path(scratch), target)


if __name__ == "__main__":
    main()
