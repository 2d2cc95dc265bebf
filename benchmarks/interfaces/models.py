"""Training and scoring, beside LightGBM with its default 100 trees."""

import functools
import operator
from pathlib import Path

import lightgbm
import numpy as np

import rankview
from benchmarks import public_data
from benchmarks.interfaces import tables
from benchmarks.interfaces.tables import KINDS, LIST_SIZE, for_lightgbm, sizes_of
from benchmarks.interfaces.timing import command, contest, script

_TREES = {"learner": "trees", "max_trees": 100}
_LARGE = 200_000

_LOADING = """
import lightgbm, pandas
from benchmarks.interfaces.tables import for_lightgbm
table = pandas.read_csv("{}")
booster = lightgbm.Booster(model_file="booster.txt")
"""
_SCORING = 'table[["qid"]].assign(score=booster.predict(for_lightgbm(table))).to_csv("peer.csv")'
_EXPLAINING = """
pandas.DataFrame(booster.predict(for_lightgbm(table), pred_contrib=True)).to_csv("peer.csv")
"""
_COMPARING = """
from sklearn.metrics import ndcg_score
for model in (booster, lightgbm.Booster(model_file="booster.txt")):
    scores = model.predict(for_lightgbm(table))
    print(ndcg_score(table.label.to_numpy().reshape(-1, 80), scores.reshape(-1, 80), k=10))
"""


def _fit_peer(table):
    peer = lightgbm.LGBMRanker(verbosity=-1, n_jobs=1)
    return peer.fit(for_lightgbm(table), table.label, group=sizes_of(table))


@functools.cache
def _fitted(kind):
    table = KINDS[kind](24_000, seed=1)
    return rankview.Ranker(**_TREES).fit(table), _fit_peer(table)


def fitting(_):
    for kind, rows, target in (
        ("numbers", 4000, None),
        ("numbers", 96_000, 1.3),
        ("mixed", 48_000, None),
    ):
        table = KINDS[kind](rows, seed=1)
        ours = functools.partial(rankview.Ranker(**_TREES).fit, table)
        peer = functools.partial(_fit_peer, table)
        contest("`Ranker.fit`", f"{rows:,} rows, {kind}", ours, "`LGBMRanker.fit`", peer, target)


def predicting(_):
    for kind in KINDS:
        _predicting(kind, LIST_SIZE, 1 if kind == "numbers" else None)
        _predicting(kind, _LARGE, 0.5 if kind == "numbers" else None)


def _predicting(kind, rows, target):
    ranker, peer = _fitted(kind)
    table = KINDS[kind](rows, seed=2).drop(columns="label")
    given = f"{rows:,} rows, {kind}"
    features = for_lightgbm(table)

    def with_peer():
        peer.predict(features if kind == "numbers" else for_lightgbm(table))

    rival = ("`LGBMRanker.predict`", with_peer)
    contest("`Ranker.predict`", given, lambda: ranker.predict(table), *rival, target)
    contest("`rankview.score`", given, lambda: rankview.score(table, ranker), *rival)
    if rows == LIST_SIZE:
        frame = table.drop(columns="qid")
        contest("`Model.score`, a frame", given, lambda: ranker.model_.score(frame), *rival)


def requests(data):
    table = public_data.mq2008_table(public_data.mq2008_fold(data, 0)["train"])
    table = table.drop(columns="doc_id")
    model = rankview.Ranker().fit(table).model_
    booster = _fit_peer(table).booster_
    features = for_lightgbm(table)
    values_of = operator.itemgetter(*features.columns)

    def with_booster(documents):
        booster.predict(np.array([values_of(document) for document in documents]), num_threads=1)

    for size, target in ((10, None), (100, 0.5), (1000, None)):
        documents = features.head(size).to_dict("records")
        ours, peer = (functools.partial(work, documents) for work in (model.score, with_booster))
        given = f"{size:,} dicts of MQ2008"
        contest("`Model.score`, default blend", given, ours, "`Booster.predict`", peer, target)


def commands(_):
    root = Path(__file__).parents[2]
    for kind in KINDS:
        ranker, peer = _fitted(kind)
        ranker.save(kind)
        peer.booster_.save_model("booster.txt")
        for rows in (800, 80_000):
            KINDS[kind](rows, seed=2).to_csv("new.csv", index=False)
            loading = f"import sys; sys.path.append({str(root)!r})" + _LOADING.format("new.csv")
            score = f"score new.csv --model {kind} --out ours.csv --overwrite"
            rivals = {"`score`": (score, _SCORING)}
            rivals["`compare --on`"] = (f"compare {kind} {kind} --on new.csv", _COMPARING)
            if rows < 1000:
                rivals["`score --explain`"] = (f"{score} --explain", _EXPLAINING)
            for title, (words, code) in rivals.items():
                given = f"CSV, {rows:,} rows, {kind}"
                contest(title, given, command(words), "A LightGBM script", script(loading + code))


def exports(_):
    """The exported model in its runtime, beside that runtime's or LightGBM's own model."""
    import onnxruntime
    import xgboost

    train = tables.numbers(24_000, seed=1)
    ranker = rankview.Ranker(**_TREES, list_signals=False).fit(train)
    rankview.export(ranker, "xgboost", format="xgboost", missing="native")
    rankview.export(ranker, "onnx", format="onnx")
    exported = xgboost.Booster({"nthread": 1}, model_file="xgboost/model.json")
    native = xgboost.XGBRanker(n_jobs=1).fit(for_lightgbm(train), train.label, qid=train.qid)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("onnx/model.onnx", options)
    booster = _fit_peer(train).booster_
    for rows in (LIST_SIZE, 20_000):
        matrix = for_lightgbm(tables.numbers(rows, seed=2)).to_numpy()
        given = f"{rows:,} rows, numbers"
        ours, peer = (
            functools.partial(model.inplace_predict, matrix, validate_features=False)
            for model in (exported, native.get_booster())
        )
        contest("The export in XGBoost", given, ours, "XGBoost's own 100 trees", peer)
        inputs = dict(zip((each.name for each in session.get_inputs()), matrix.T.copy()))
        ours = functools.partial(session.run, None, inputs)
        peer = functools.partial(booster.predict, matrix, num_threads=1)
        contest("The export in ONNX Runtime", given, ours, "`Booster.predict`", peer)
