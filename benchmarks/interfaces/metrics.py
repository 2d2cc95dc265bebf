"""Measuring scores and runs, beside scikit-learn and pytrec_eval."""

import functools

import numpy as np
import pandas as pd
from sklearn.metrics import ndcg_score

import rankview
from benchmarks.interfaces.timing import command, contest, script

_PYTREC_EVAL = """
import pytrec_eval
qrels = pytrec_eval.parse_qrel(open("qrels.txt"))
run = pytrec_eval.parse_run(open("run.txt"))
names = {"ndcg_cut.10", "recip_rank", "map", "P.10", "recall.100"}
by_query = pytrec_eval.RelevanceEvaluator(qrels, names).evaluate(run)
print(sum(values["map"] for values in by_query.values()) / len(by_query))
"""


def of_arrays(_):
    random = np.random.default_rng(0)
    for lists in (10, 20_000):
        labels, scores = random.integers(4, size=(lists, 50)), random.random((lists, 50))
        ours = functools.partial(
            rankview.evaluate,
            labels.ravel(),
            scores.ravel(),
            list_sizes=np.full(lists, 50),
            metrics=["ndcg@10"],
        )
        peer = functools.partial(ndcg_score, labels, scores, k=10)
        contest("`rankview.evaluate`", f"{labels.size:,} scores", ours, "`ndcg_score`", peer)


def write_run(queries, depth=1000, judged=50):
    """A synthetic run whose scores have a few ties, and judgments of which it finds half."""
    random = np.random.default_rng(0)
    ids = random.integers(1, 8000, (queries, depth + judged // 2)).cumsum(axis=1)
    ids = random.permuted(ids, axis=1)
    scores = -np.sort(-random.gamma(9, size=(queries, depth)).round(5), axis=1)
    lines = {"sep": " ", "header": False, "index": False}

    def rows(documents):
        query = np.arange(queries).repeat(documents.shape[1]) + 10**7
        return pd.DataFrame({"query": query, "q": "Q0", "document": documents.ravel()}).assign(
            document=lambda table: "D" + table.document.astype(str)
        )

    ranks = np.tile(np.arange(1, depth + 1), queries)
    run = rows(ids[:, :depth]).assign(rank=ranks, score=scores.ravel(), name="bm25")
    run.to_csv("run.txt", **lines)
    places = [*range(0, 4 * judged, 8), *range(depth, depth + judged // 2)]
    qrels = rows(ids[:, places]).assign(q=0, label=random.integers(3, size=queries * len(places)))
    qrels.to_csv("qrels.txt", **lines)


def of_runs(_):
    for queries, target in ((50, None), (2000, 0.5)):
        write_run(queries)
        for flag in ("", " --convention trec"):
            ours = command(f"evaluate run.txt --judgments qrels.txt{flag}")
            given = f"{1000 * queries:,} lines"
            contest(f"`evaluate{flag}`", given, ours, "pytrec_eval", script(_PYTREC_EVAL), target)
