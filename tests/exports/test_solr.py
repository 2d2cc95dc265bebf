"""The whole loop on a real Solr. `make test-solr` installs versions 9 and 10, and runs this."""

import json
import shutil
import statistics
import time

import numpy as np
import pandas as pd
import pytest

import rankview
from tests.support.engine_data import as_numbers, awkward_lists, engine_matrix, fitted, hard_lists
from tests.support.environment import ROOT
from tests.support.solr import running_solr

pytestmark = pytest.mark.slow

WORDS = [f"word{number}" for number in range(60)]
RERANK = "{!ltr model=ranker reRankDocs=1000}"
FEATURES = [
    ("first_pass", "OriginalScoreFeature", {}),
    ("title_match", "SolrFeature", {"q": "{!edismax qf=title_txt}${text}"}),
    ("price", "FieldValueFeature", {"field": "price_f"}),
    ("rating", "FieldValueFeature", {"field": "rating_f", "defaultValue": "NaN"}),
    ("sales", "FieldValueFeature", {"field": "sales_i"}),
    ("shelf", "FieldValueFeature", {"field": "shelf_i"}),
]


@pytest.fixture(scope="module", params=["9.10.1", "10.0.0"])
def solr(request, tmp_path_factory):
    installed = ROOT / f"build/solr-{request.param}"
    assert installed.is_dir(), "run `make test-solr`"
    with running_solr(installed, tmp_path_factory.mktemp("solr")) as running:
        yield running


def catalogue(rng, size=3000):
    return pd.DataFrame(
        {
            "id": [f"sku-{number}" for number in range(size)],
            "title_txt": [" ".join(rng.choice(WORDS, 3)) for _ in range(size)],
            "body_txt": [" ".join(rng.choice(WORDS, 8)) for _ in range(size)],
            "price_f": rng.lognormal(3, 1, size).round(2),
            "rating_f": np.where(rng.random(size) < 0.2, np.nan, rng.uniform(1, 5, size).round(1)),
            "sales_i": rng.lognormal(4, 2, size).astype(int),
            "shelf_i": rng.integers(8, size=size),
        }
    ).set_index("id", drop=False)


def grades(products, text, rng):
    in_title = products.title_txt.map(lambda title: len(set(title.split()) & set(text.split())))
    appeal = (
        in_title
        + 0.4 * products.rating_f.fillna(1.5)
        + 0.2 * np.log1p(products.sales_i)
        - 0.3 * np.log(products.price_f)
        + 0.6 * products.shelf_i.isin([1, 4, 5])
        + rng.normal(0, 0.3, len(products))
    )
    return np.digitize(appeal, [2.5, 3.2, 3.9])


def as_documents(table):
    return [
        {name: cell for name, cell in row.items() if cell == cell}
        for row in table.to_dict("records")
    ]


def test_log_train_export_and_rerank(solr, cli, tmp_path, capsys):
    rng = np.random.default_rng(0)
    products = catalogue(rng)
    solr.create_core("shop")
    solr.index("shop", as_documents(products))
    store = [
        {"name": name, "class": f"org.apache.solr.ltr.feature.{kind}", "params": params}
        for name, kind, params in FEATURES
    ]
    solr.upload("shop", "feature-store", store)

    searches = {}
    judgments = []
    for qid in range(300):
        text = " ".join(rng.choice(WORDS, 2, replace=False))
        searches[qid] = {"q": text, "defType": "edismax", "qf": "title_txt body_txt", "rows": 100}
        fields = f"id,score,[features format=dense efi.text='{text}']"
        answer = solr.call("shop/select", **searches[qid], qid=qid, fl=fields)
        folder = tmp_path / ("train" if qid < 200 else "test")
        folder.mkdir(exist_ok=True)
        (folder / f"{qid}.json").write_text(answer)
        found = [document["id"] for document in json.loads(answer)["response"]["docs"]]
        judgments += zip([qid] * len(found), found, grades(products.loc[found], text, rng))
    judged = pd.DataFrame(judgments, columns=["qid", "id", "label"])
    judged.to_csv(tmp_path / "judgments.csv", index=False)

    options = ["--judgments", tmp_path / "judgments.csv", "--categorical", "shelf", "--for", "solr"]
    options += ["--max-trees", 200, "--learner", "trees", "--engine", "direct"]
    ran = cli("run", "--train", tmp_path / "train", "--out", tmp_path / "run", *options)
    assert ran.returncode == 0, ran.stderr
    (export,) = tmp_path.glob("run/serving/*/assets.extra/export")
    solr.upload("shop", "model-store", (export / "model.json").read_bytes())

    ours = (
        rankview.score(tmp_path / "test", tmp_path / "run").set_index(["query_id", "doc_id"]).score
    )
    test = judged[judged.qid >= 200]
    reranked = {}
    seconds = {"plain": [], "reranked": []}
    for qid in test.qid.unique():
        rerank = f"{{!ltr model=ranker reRankDocs=100 efi.text='{searches[qid]['q']}'}}"
        for kind, more in (("plain", {}), ("reranked", {"rq": rerank})):
            start = time.perf_counter()
            found = solr.search("shop", **searches[qid], fl="id,score", **more)
            seconds[kind].append(time.perf_counter() - start)
        reranked |= {(str(qid), document["id"]): document["score"] for document in found}
    keys = list(zip(test.qid.astype(str), test.id))
    theirs = [reranked[key] for key in keys]
    np.testing.assert_allclose(theirs, ours.loc[keys], rtol=0, atol=1e-4)

    def ndcg(scores):
        return rankview.evaluate(test.label, scores, list_sizes=test.groupby("qid").size())[
            "ndcg@10"
        ]

    bm25 = ndcg(-np.arange(len(test)))
    assert ndcg(theirs) > bm25 + 0.1
    plain, with_model = (1000 * statistics.median(times) for times in seconds.values())
    with capsys.disabled():
        print(
            f"\nNDCG@10 {ndcg(theirs):.3f}, and {bm25:.3f} by BM25. Reranking 100 documents takes "
            f"a query from {plain:.1f} to {with_model:.1f} ms."
        )


@pytest.mark.parametrize("missing", ["native", "zero"])
def test_awkward_values_score_the_same_through_the_wrapper(solr, tmp_path, missing):
    ranker = fitted(0, **({"for_": "solr", "missing": "zero"} if missing == "zero" else {}))
    export = tmp_path / "export"
    rankview.export(ranker, export, format="solr", missing=missing)
    table = hard_lists(ranker, 0)
    matrix = engine_matrix(table, export).astype(np.float32).astype(float)
    fields = pd.DataFrame(matrix).add_prefix("check_").add_suffix("_f")
    fields = fields.assign(
        id=fields.index.astype(str), expected_f=ranker.predict(table).astype(float)
    )

    folder = solr.create_core(missing)
    (folder / "lib/models").mkdir(parents=True)
    shutil.copy(export / "model.json", folder / "lib/models/ranker.json")
    solr.call("admin/cores", action="RELOAD", core=missing)
    solr.index(missing, (export / "check/documents.json").read_bytes())
    solr.index(missing, as_documents(fields))
    solr.upload(missing, "feature-store", (export / "check/features.json").read_bytes())
    solr.upload(missing, "model-store", (export / "wrapper.json").read_bytes())
    found = pd.DataFrame(solr.search(missing, q="*:*", rq=RERANK, fl="score,expected_f", rows=1000))
    assert len(found) == len(table) + 8
    np.testing.assert_allclose(found.score, found.expected_f, rtol=0, atol=1e-4)


def test_starter_store_reads_fields_categories_and_the_querys_values(solr, tmp_path):
    ranker = fitted(1, ignore=["gappy [x]"])
    export = tmp_path / "export"
    rankview.export(ranker, export, format="solr", store="mine")
    table = awkward_lists(5, 20).drop(columns=["gappy [x]", "label"]).assign(qid=0, budget=0.75)
    solr.create_core("starter")
    types = dict.fromkeys(["tiny", "huge", "plain", "count", "listed", "shelf"], "pfloat")
    types |= {"brand": "string", "tags": "strings"}
    solr.call(
        "starter/schema",
        {"add-field": [{"name": name, "type": kind} for name, kind in types.items()]},
    )
    documents = table[list(types)].assign(
        id=table.index.astype(str),
        expected_f=ranker.predict(table).astype(float),
        listed=as_numbers(table.listed),
        count=as_numbers(table["count"]),
    )
    solr.index("starter", as_documents(documents))
    solr.upload("starter", "feature-store", (export / "features.json").read_bytes())
    solr.upload("starter", "model-store", (export / "model.json").read_bytes())
    rerank = "{!ltr model=ranker reRankDocs=1000 efi.budget=0.75}"
    found = pd.DataFrame(
        solr.search("starter", q="*:*", rq=rerank, fl="score,expected_f", rows=1000)
    )
    np.testing.assert_allclose(found.score, found.expected_f, rtol=0, atol=1e-4)
