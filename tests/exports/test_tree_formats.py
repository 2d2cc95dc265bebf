"""The tree formats score raw values as Rankview does. `make test-solr` has the real Solr."""

import functools
import json

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rankview
from rankview import DataError, UsageError
from rankview.exports.trees import _plain, _solr
from tests.support.engine_data import awkward_lists, check_list, engine_matrix, fitted, hard_lists
from tests.support.models import sensitive_version
from tests.support.synthetic import awkward_table

pytestmark = pytest.mark.trains

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]


@functools.cache
def case(seed, **options):
    ranker = fitted(seed, **options)
    table = hard_lists(ranker, seed)
    return ranker, table, ranker.predict(table)


def assert_same(scores, expected):
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_lightgbm_gives_our_scores(tmp_path, seed):
    ranker, table, expected = case(seed)
    rankview.export(ranker, tmp_path / "out", format="lightgbm")
    booster = lightgbm.Booster(model_file=tmp_path / "out/model.txt")
    matrix = engine_matrix(table, tmp_path / "out")
    assert_same(booster.predict(matrix), expected)
    assert expected.std() > 0.5
    documents, scores = check_list(tmp_path / "out")
    assert_same(booster.predict(documents), scores)

    frame = pd.DataFrame(matrix, columns=booster.feature_name())
    assert_same(booster.predict(frame.assign(brand=table.brand.astype("category"))), expected)

    def as_vespa(node, row):
        while "leaf_value" not in node:
            value = row[node["split_feature"]]
            if node["decision_type"] == "==":
                goes_left = value in map(float, node["threshold"].split("||"))
            else:
                goes_left = node["default_left"] if np.isnan(value) else value < node["threshold"]
            node = node["left_child" if goes_left else "right_child"]
        return node["leaf_value"]

    trees = json.loads((tmp_path / "out/vespa.json").read_text())["tree_info"]
    strict = [sum(as_vespa(tree["tree_structure"], row) for tree in trees) for row in matrix[:100]]
    assert_same(strict, expected[:100])


def plugin_scores(folder, matrix, missing):
    """Follows the upload request as the plugins' source says that they do."""
    request = json.loads((folder / "upload.json").read_text())["model"]["model"]
    names = [column["name"] for column in json.loads((folder / "inputs.json").read_text())]

    def leaf(node, row):
        while "leaf" not in node:
            assert [child["nodeid"] for child in node["children"]] == [node["yes"], node["no"]]
            value = row[node["split"]]
            goes_left = value < np.float32(node["split_condition"])
            if np.isnan(value) and missing == "native":
                goes_left = node["missing"] == node["yes"]
            node = node["children"][0 if goes_left else 1]
        return node["leaf"]

    trees = json.loads(request["definition"])
    matrix = (np.nan_to_num(matrix) if missing == "zero" else matrix).astype(np.float32)
    return [sum(leaf(tree, dict(zip(names, row))) for tree in trees) for row in matrix]


@pytest.mark.parametrize("missing", ["native", "right", "zero"])
@pytest.mark.parametrize("seed", SEEDS)
def test_xgboost_and_the_plugins_give_our_scores_plus_a_constant(tmp_path, seed, missing):
    xgboost = pytest.importorskip("xgboost")
    options = {"for_": "xgboost", "missing": "zero"} if missing == "zero" else {}
    ranker, table, expected = case(seed, **options)
    rankview.export(ranker, tmp_path / "out", format="xgboost", missing=missing)
    booster = xgboost.Booster(model_file=tmp_path / "out/model.json")
    matrix = engine_matrix(table, tmp_path / "out")
    scores = booster.inplace_predict(matrix)
    offset = round(float(np.median(scores - expected)))
    assert_same(scores - offset, expected)
    assert scores.min() > 0
    assert_same(plugin_scores(tmp_path / "out", matrix[:60], missing), scores[:60])
    documents, check_scores = check_list(tmp_path / "out")
    assert_same(booster.inplace_predict(documents), check_scores)


def test_solr_thresholds_allow_for_its_slack():
    cuts = np.random.default_rng(0).lognormal(0, 3, 2000).astype(np.float32)
    for cut in [0, *cuts[cuts > 1e-4], *-cuts[cuts > 1e-4]]:
        assert _solr._threshold(cut) + np.float32(1e-6) == cut


def test_solr_model_scales_only_tiny_features_and_warns_when_it_is_large(
    tmp_path, caplog, monkeypatch
):
    ranker, _, _ = case(0)
    monkeypatch.setattr(_solr, "_MAX_STORE_BYTES", 1000)
    rankview.export(ranker, tmp_path / "out", format="solr", name="shop", store="mine")
    model = json.loads((tmp_path / "out/model.json").read_text())
    assert (model["name"], model["store"]) == ("shop", "mine")
    assert [feature["name"] for feature in model["features"] if "norm" in feature] == ["tiny"]
    assert "copy model.json to lib/models/shop.json" in caplog.text
    assert "The engine rounds listed" in caplog.text


def test_engine_that_reads_missing_as_zero_refuses_a_model_that_tells_them_apart(tmp_path):
    with pytest.raises(UsageError, match='gappy.*for_="xgboost" missing="zero"'):
        rankview.export(case(0)[0], tmp_path / "out", format="xgboost", missing="zero")
    assert not (tmp_path / "out").exists()


def test_nan_that_arrow_keeps_is_not_taken_for_a_default(tmp_path):
    table = awkward_lists(0)[["qid", "gappy [x]", "plain", "label"]]
    with_nans = pa.table({name: cells.to_numpy() for name, cells in table.items()})
    with pytest.raises(UsageError, match="holds NaN"):
        rankview.Ranker(learner="trees", max_trees=20, for_="solr", missing="zero").fit(with_nans)


def test_trees_that_would_explode_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_plain, "_MAX_SPLITS", 10)
    with pytest.raises(UsageError, match="would take over"):
        rankview.export(case(0)[0], tmp_path / "out", format="solr")


def test_refusal_names_options_that_work(cli, tmp_path):
    table = awkward_table()
    version = sensitive_version(table, tmp_path)
    refused = cli("export", version, "--format", "solr", "--out", tmp_path / "out")
    assert refused.returncode == 2
    advice = "--for solr, or with --learner trees --no-list-signals --ignore direction,title,visits"
    assert refused.stderr.strip().endswith(advice)
    options = {"learner": "trees", "list_signals": False, "max_trees": 20}
    ranker = rankview.Ranker(**options, ignore=["direction", "title", "visits"]).fit(table)
    assert rankview.export(ranker, tmp_path / "out", format="solr")


def test_export_replaces_only_an_export_and_only_when_asked(tmp_path):
    ranker, _, _ = case(0)
    rankview.export(ranker, tmp_path / "out", format="solr")
    with pytest.raises(DataError, match="exists"):
        rankview.export(ranker, tmp_path / "out", format="lightgbm")
    rankview.export(ranker, tmp_path / "out", format="lightgbm", overwrite=True)
    (tmp_path / "out/notes.txt").write_text("Mine.")
    with pytest.raises(DataError, match="notes.txt is not from an export"):
        rankview.export(ranker, tmp_path / "out", format="solr", overwrite=True)


def test_run_for_a_format_exports_each_version_and_says_the_cost(cli, tmp_path):
    table = awkward_lists(0).assign(title="red tent", query="a tent")
    table.to_parquet(tmp_path / "train.parquet")
    options = ["--for", "lightgbm", "--learner", "trees", "--max-trees", 20, "--engine", "direct"]
    ran = cli("run", "--train", tmp_path / "train.parquet", "--out", tmp_path / "run", *options)
    assert ran.returncode == 0
    report = (tmp_path / "run/report.html").read_text()
    assert "Fitting the format lightgbm changed the eval ndcg@10 by" in report
    assert "without the signals of the list, &#39;title&#39;, &#39;query&#39;" in report
    (folder,) = tmp_path.glob("run/serving/*/assets.extra/export")
    assert f"Export: {folder}" in ran.stdout
    booster = lightgbm.Booster(model_file=folder / "model.txt")
    expected = rankview.score(table, tmp_path / "run").score
    assert_same(booster.predict(engine_matrix(table, folder)), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"for_": "sorl"}, "Did you mean 'solr'"),
        ({"for_": "solr", "learner": "blend"}, "cannot hold a network"),
        ({"for_": "solr", "missing": "right"}, "native or zero"),
        ({"missing": "zero"}, "is about an export"),
    ],
)
def test_options_that_contradict_a_format_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        rankview.Training(**options)
