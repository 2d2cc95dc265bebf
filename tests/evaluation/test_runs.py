"""`evaluate` on runs and score files, held to pytrec_eval and ir_measures."""

import itertools
import json

import ir_measures
import numpy as np
import pandas as pd
import pytest
import pytrec_eval

import rankview
from rankview import DataError, Evaluation, UsageError, evaluate_runs
from tests.support.models import sensitive_version

QRELS = "1 0 a 1\n1 0 b 0\n2 0 c 1\n2 0 d 0\n"


@pytest.fixture
def measured(tmp_path):
    """Saves a run and judgments, and returns the run's figures."""

    def run(run, judgments=QRELS, **options):
        (tmp_path / "run").write_text(run)
        (tmp_path / "judgments").write_text(judgments)
        return evaluate_runs(tmp_path / "run", tmp_path / "judgments", **options)["runs"][0]

    return run


def random_collection(seed, has_ties):
    rng = np.random.default_rng(seed)

    def some_documents():
        return [f"d{number}" for number in rng.choice(25, rng.integers(1, 20), replace=False)]

    def score():
        return float(rng.integers(5)) if has_ties else rng.random()

    grades = [-1, 0, 0, 0, 1, 2, 4]
    queries = [str(query) for query in range(1, 40)]
    judgments = {q: {d: int(rng.choice(grades)) for d in some_documents()} for q in queries}
    run = {query: {document: score() for document in some_documents()} for query in queries}
    return run, judgments


@pytest.mark.parametrize("relevant", [1, 2])
def test_success_r_precision_and_bpref_are_those_of_trec_eval(measured, relevant):
    run, judgments = random_collection(relevant, has_ties=True)
    names = {
        "success@1": "success_1",
        "success@5": "success_5",
        "r-precision": "Rprec",
        "bpref": "bpref",
    }
    evaluator = pytrec_eval.RelevanceEvaluator(judgments, {"success", "Rprec", "bpref"}, relevant)
    options = {"convention": "trec", "relevant": relevant, "per_query": True}
    ours = measured(json.dumps(run), json.dumps(judgments), metrics=list(names), **options)
    for query, theirs in evaluator.evaluate(run).items():
        expected = {name: theirs[their_name] for name, their_name in names.items()}
        assert ours["per_query"][query] == pytest.approx(expected)


def test_judged_and_err_are_those_of_ir_measures_even_where_the_run_lacks_queries(measured):
    run, judgments = random_collection(3, has_ties=False)
    del run["7"], run["8"]
    names = {
        "judged@5": ir_measures.Judged @ 5,
        "judged@10": ir_measures.Judged @ 10,
        "err@3": ir_measures.ERR @ 3,
        "err@20": ir_measures.ERR @ 20,
        "ndcg@10": ir_measures.nDCG @ 10,
    }
    theirs = ir_measures.calc_aggregate(names.values(), judgments, run)
    options = {"convention": "trec", "all_queries": True}
    ours = measured(json.dumps(run), json.dumps(judgments), metrics=list(names), **options)
    assert ours["queries"] == len(judgments)
    expected = {name: theirs[measure] for name, measure in names.items()}
    assert ours["metrics"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_tied_documents_earn_the_mean_over_their_orders(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice([-1, 0, 0, 1, 3], 5)
    scores = rng.integers(2, size=5)
    names = ["success@2", "r-precision", "bpref", "err@3", "err", "judged@2"]
    orders = np.array(list(itertools.permutations(range(5))))
    untied = (scores + orders / 10).ravel()
    expected = rankview.evaluate(np.tile(labels, 120), untied, list_sizes=[5] * 120, metrics=names)
    assert rankview.evaluate(labels, scores, list_sizes=[5], metrics=names) == pytest.approx(
        expected
    )


def test_metrics_refuse_what_they_are_not_defined_for(measured):
    with pytest.raises(DataError, match="labels up to 4, and one is 5"):
        measured("1 Q0 a 1 1 x\n", "1 0 a 5\n", metrics="err@20")
    with pytest.raises(UsageError, match="bpref has no cut-off"):
        measured("1 Q0 a 1 1 x\n", metrics="bpref@10")
    with pytest.raises(UsageError, match="is for `evaluate`"):
        Evaluation(metric="judged@10")


def test_options_that_would_matter_are_named(measured, caplog):
    run = "1 Q0 1 1 9 x\n1 Q0 a 2 8 x\n"
    assert measured(run, metrics="mrr")["metrics"] == {"mrr": 0.5}
    assert "drop_self_hits=True" in caplog.text
    assert "all_queries=True" in caplog.text
    assert measured(run, metrics="mrr", drop_self_hits=True)["metrics"] == {"mrr": 1}
    both = measured(run, metrics="mrr", drop_self_hits=True, all_queries=True, no_relevant="one")
    assert both["metrics"] == {"mrr": 0.5}


@pytest.mark.parametrize(
    "run, query",
    [
        ("# by hand\nQ Q0 b 1 2 x\n  # more\nQ Q0 a 2 1 x\n", "1"),
        ("Q Q0 b 1 2 x 0.5 more\nQ Q0 a 2 1 x 0.4 more\n", "1"),
        ("Q Q0 b 1 2 x\nQ Q0 a 2 1 x  # by hand\n", "1"),
        ("1\tb\t1\n1\ta\t2\n", "1"),
        ("1.0 Q0 b 1 2 x\n1.0 Q0 a 2 1 x\n", "1"),
        ("Q Q0 b 1.0 2 x\nQ Q0 a 2.0 1 x\n", "1"),
        ("Q Q0 b 1 2 x\nQ Q0 a 2 1 x\n", "tent,red"),
        ("Q Q0 b 1 2 x\nQ Q0 a 2 1 x\n", "#1"),
    ],
)
def test_runs_as_other_tools_write_them(measured, run, query):
    figures = measured(run.replace("Q Q0", f"{query} Q0"), f"{query} 0 a 1\n", metrics="mrr")
    assert figures["metrics"] == {"mrr": 0.5}


def test_an_id_with_a_space_is_not_taken_for_an_extra_field(measured):
    with pytest.raises(DataError, match="line 3: it has 7 fields"):
        measured("1 Q0 a 1 3 x\n1 Q0 b 2 2 x\n1 Q0 c 7 3 1 x\n")


LOG = pd.DataFrame(
    {
        "search": ["=red tent"] * 4 + ["#café, black"] * 4,
        "sess": [1, 1, 2, 2] * 2,
        "sku": ["a b", "-c", "d", "é%20", "a b", "'f", "g", "h"],
        "price": [3, 1, 4, 1.5, 9, 2, 6, 5],
        "bought": [1, 0, 0, 1, 0, 1, 0, 1],
    }
)


@pytest.mark.parametrize("format", ["csv", "trec"])
@pytest.mark.parametrize(
    "query, doc_id", [("search", "sku"), ("search,sess", "sku"), ("sess", None)]
)
def test_every_score_file_is_read_under_the_options_of_its_data(
    cli, tmp_path, format, query, doc_id
):
    log = tmp_path / "log.txt"
    LOG.to_csv(log, index=False, header=False, sep="^", encoding="utf-16")
    files = {"columns": list(LOG), "delimiter": "^", "encoding": "utf-16"}
    keys = {"query": query, "doc_id": doc_id, "label": "bought"}
    version = sensitive_version(log, tmp_path, **files, **keys)
    flags = ["--columns", ",".join(LOG), "--delimiter", "^", "--encoding", "utf-16"]
    scores = tmp_path / "scores"
    result = cli("score", log, "--model", version, "--out", scores, "--format", format, *flags)
    assert result.returncode == 0, result.stderr

    table = LOG.assign(score=rankview.score(LOG, version).score).sort_values(query.split(","))
    sizes = table.groupby(query.split(",")).size()
    expected = rankview.evaluate(table.bought, table.score, list_sizes=sizes, metrics=["map"])
    (run,) = evaluate_runs(scores, log, metrics="map", **files, **keys)["runs"]
    assert run["queries"] == len(sizes)
    assert run["metrics"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "scores",
    [
        "query_id,doc_id,score\n1,,9\n1,,8\n1,a,1\n1,b,5\n1,a,7\n",
        "1 Q0 - 1 9 rankview\n1 Q0 - 2 8 rankview\n1 Q0 a 3 7 rankview\n1 Q0 b 4 5 rankview\n"
        "1 Q0 a 5 1 rankview\n",
    ],
)
def test_our_own_scores_may_have_blank_and_repeated_ids(measured, caplog, scores):
    assert measured(scores, metrics="mrr")["metrics"] == pytest.approx({"mrr": 1 / 3})
    assert "a repeated document" in caplog.text
