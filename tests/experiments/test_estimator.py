"""`Ranker`: tables and arrays in, scikit-learn's conventions, and no files left."""

import io
import os
import pathlib
import pickle
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold

import rankview
from rankview import DataError, Ranker, UsageError
from tests.support.click_logs import click_log
from tests.support.environment import python
from tests.support.synthetic import plain_table

pytestmark = pytest.mark.trains

TRAIN = plain_table()
NEW = plain_table(30, seed=1)
QUICK = {"learner": "trees", "max_trees": 30}


def sizes(table):
    return table.groupby("qid", sort=False).size().to_numpy()


def matrix(table):
    return table[["a", "b"]].to_numpy()


@pytest.fixture(scope="module")
def fitted():
    return Ranker(**QUICK).fit(TRAIN)


def test_scores_come_in_the_order_of_the_rows(fitted):
    shuffled = NEW.sample(frac=1, random_state=0)
    scores = fitted.predict(NEW.drop(columns="label"))
    assert fitted.predict(shuffled) == pytest.approx(scores[shuffled.index], abs=1e-5)
    assert fitted.predict(NEW.head(0)).shape == (0,)
    expected = rankview.evaluate(NEW.label, scores, list_sizes=sizes(NEW))
    assert fitted.evaluate(NEW) == pytest.approx(expected)
    assert fitted.score(NEW) == pytest.approx(expected["ndcg@10"])
    assert expected["ndcg@10"] > 0.75


@pytest.mark.parametrize("to_table", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_give_the_model_that_pandas_gives(fitted, to_table):
    ranker = Ranker(**QUICK).fit(to_table(TRAIN))
    assert np.array_equal(ranker.predict(to_table(NEW)), fitted.predict(NEW))


def test_arrays_give_the_model_that_columns_give(fitted):
    for train in (TRAIN[["a", "b"]], TRAIN):  # The second would leak its label, if that were read.
        ranker = Ranker(**QUICK).fit(train, TRAIN.label, qid=TRAIN.qid)
        assert np.array_equal(ranker.predict(NEW[["a", "b"]], qid=NEW.qid), fitted.predict(NEW))


@pytest.mark.parametrize("to_matrix", [np.asarray, scipy.sparse.csr_matrix])
def test_matrix_with_list_sizes_and_an_eval_set(to_matrix, caplog):
    new = to_matrix(matrix(NEW))
    ranker = Ranker(**QUICK).fit(
        to_matrix(matrix(TRAIN)),
        TRAIN.label.to_numpy(),
        group=sizes(TRAIN),
        eval_set=[(new, NEW.label)],
        eval_group=[sizes(NEW)],
    )
    assert "both" not in caplog.text
    assert ranker.score(new, NEW.label, group=sizes(NEW)) > 0.75
    assert np.array_equal(ranker.predict(new, group=sizes(NEW)), ranker.predict(new, qid=NEW.qid))
    assert len(ranker.predict(new[:8])) == 8
    with pytest.raises(rankview.UsageError, match="would be scored as one list"):
        ranker.predict(new)


def test_rows_without_ids_are_told_apart_by_the_querys_features():
    def with_budget(table):
        return table.assign(budget=table.groupby("qid").a.transform("sum"))

    ranker = Ranker(**QUICK).fit(with_budget(TRAIN))
    new = with_budget(NEW)
    assert np.array_equal(ranker.predict(new.drop(columns="qid")), ranker.predict(new))


def test_weight_for_each_list_is_that_weight_for_its_rows():
    is_reversed = np.arange(60) % 3 > 0
    of_rows = is_reversed.repeat(sizes(TRAIN))
    misleading = TRAIN.assign(label=np.where(of_rows, 2 - TRAIN.label, TRAIN.label))
    by_list = Ranker(**QUICK).fit(misleading, sample_weight=1.0 - is_reversed, eval=NEW)
    by_row = Ranker(**QUICK).fit(misleading, sample_weight=1.0 - of_rows, eval=NEW)
    assert np.array_equal(by_list.predict(NEW), by_row.predict(NEW))
    assert by_list.score(NEW) > Ranker(**QUICK).fit(misleading, eval=NEW).score(NEW) + 0.1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": [1, 0], "qid": TRAIN.qid}, "y must have a value for each"),
        ({"y": TRAIN.label, "group": [3, 4]}, "add up to"),
        ({"y": TRAIN.label, "qid": TRAIN.qid, "group": [3]}, "Give one of them"),
        ({"y": TRAIN.label, "qid": TRAIN.qid, "sample_weight": [1, 2]}, "one for each list"),
        ({"y": TRAIN.label, "qid": TRAIN.qid, "eval_group": [[3]]}, "describe eval_set"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(arrays, message):
    with pytest.raises((DataError, UsageError), match=message):
        Ranker(**QUICK).fit(matrix(TRAIN), **arrays)


def test_click_roles_and_side_tables_in_memory():
    log = click_log()
    documents = log[["doc_id", "good"]].drop_duplicates()
    shown = log.drop(columns="good")
    ranker = Ranker(position="rank", documents=documents, **QUICK).fit(shown)
    assert next(iter(ranker.importance_)) == "good"
    figures = ranker.evaluate(shown)
    assert ranker.score(shown) == pytest.approx(figures["corrected ndcg@10"]) != figures["ndcg@10"]
    assert len(ranker.predict(shown.drop(columns=["label", "rank"]))) == len(shown)


def test_clone_pickle_and_a_search_by_scikit_learn(fitted):
    assert repr(fitted) == "Ranker(learner='trees', max_trees=30)"
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(NEW), fitted.predict(NEW))
    fresh = clone(fitted)
    assert fresh.get_params() == fitted.get_params()
    with pytest.raises(UsageError, match="Call fit first"):
        fresh.predict(NEW)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        sklearn.utils.validation.check_is_fitted(fresh)

    search = GridSearchCV(fresh, {"max_trees": [1, 30]}, cv=GroupKFold(2), error_score="raise")
    search.fit(TRAIN, groups=TRAIN.qid)
    assert search.best_params_ == {"max_trees": 30}


def test_saved_model_scores_the_same_and_is_not_replaced_unasked(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    for model in (tmp_path / "model", rankview.load_model(tmp_path / "model"), fitted):
        assert np.array_equal(rankview.score(NEW, model).score, fitted.predict(NEW))
    with pytest.raises(rankview.RankviewError, match="exists"):
        fitted.save(tmp_path / "model")
    fitted.save(tmp_path / "model", overwrite=True)
    with pytest.raises(UsageError, match="not a saved model"):
        fitted.save(tmp_path, overwrite=True)


def test_trees_need_no_tensorflow_and_leave_no_files(tmp_path):
    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "tmp").mkdir()
    code = """
import sys, rankview
ranker = rankview.Ranker(learner="trees", max_trees=5).fit("train.csv")
ranker.predict("train.csv"), ranker.evaluate("train.csv"), ranker._repr_html_()
assert not {"tensorflow", "tfx"} & sys.modules.keys()
"""
    done = python("-c", code, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["tmp", "train.csv"]
    assert done.stdout == ""


def test_max_trees_and_tree_options_bound_the_forest():
    ranker = Ranker(learner="trees", max_trees=90, tree_option={"max_leaves": 3}).fit(TRAIN)
    splits = np.diff(ranker.model_._ranker.parts["trees"].forest.tree_starts)
    assert 0 < len(splits) <= 90
    assert splits.max() == 2
    with pytest.raises(UsageError, match="Did you mean 'num_leaves'"):
        Ranker(learner="trees", tree_option={"num_leavs": 3}).fit(TRAIN)


@pytest.mark.parametrize("width", [2, 3, 4])
def test_each_of_a_few_features_gets_its_turn(width):
    noise = np.random.default_rng(0).normal(size=(len(TRAIN), width - 1))
    ranker = Ranker(learner="trees", list_signals=False, max_trees=10)
    features = np.column_stack([noise, TRAIN.a + TRAIN.b])
    ranker.fit(features, TRAIN.label, qid=TRAIN.qid)
    forest = ranker.model_._ranker.parts["trees"].forest
    assert set(forest.columns[forest.tree_starts[:-1]]) == {width - 1}


def test_option_without_an_effect_says_so(caplog):
    Ranker(**QUICK, batch_size=4, floor=0.5).fit(TRAIN)
    assert "`batch_size=` has no effect on the trees" in caplog.text
    assert "`floor=` has no effect" in caplog.text


def test_default_leaves_the_network_out_of_few_queries_of_numbers():
    assert Ranker(max_trees=5).fit(TRAIN).model_._ranker.parts.keys() == {"trees"}


def test_refit_learns_what_only_the_eval_lists_hold():
    later = plain_table(200, seed=2).assign(c=lambda table: table.label * 1.0, a=0.0, b=0.0)
    first = TRAIN.assign(c=0.0)
    assert np.ptp(Ranker(**QUICK).fit(first, eval=later).predict(later)) == 0
    refitted = Ranker(**QUICK, refit=True).fit(first, eval=later)
    assert refitted.evaluate(later)["mrr"] == pytest.approx(
        later.groupby("qid").label.max().gt(0).mean()
    )
    assert "before its refit" in refitted._repr_html_()


def test_trees_take_a_sample_only_past_their_memory(caplog):
    Ranker(**QUICK, tree_memory="40K").fit(TRAIN)
    assert "The trees were trained on" in caplog.text


def bytes_written():
    counts = dict(
        line.split(": ") for line in pathlib.Path("/proc/self/io").read_text().splitlines()
    )
    return int(counts["wchar"])


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's count of written bytes.")
def test_fit_writes_nothing_of_a_table_that_fits_in_memory(monkeypatch):
    table = plain_table().assign(doc_id=lambda rows: rows.index)
    documents = table[["doc_id", "b"]]
    ranker = Ranker(documents=documents, **QUICK).fit(table.drop(columns="b"))
    scores = ranker.predict(table.drop(columns="b"))
    before = bytes_written()
    ranker.fit(table.drop(columns="b"))
    assert bytes_written() - before < 1000

    monkeypatch.setattr("rankview.experiments.estimator._training.usable_bytes", lambda: 1000)
    before = bytes_written()
    ranker.fit(table.drop(columns="b"))
    assert bytes_written() - before > table.memory_usage().sum()
    assert ranker.predict(table.drop(columns="b")).tolist() == scores.tolist()


def test_pickles_name_only_what_is_public():
    table = plain_table()
    config = Ranker(**QUICK).fit(table).config_
    ranker = Ranker(features=config, **QUICK).fit(table)
    named = []

    class Recording(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(f"{module}.{name}")
            return super().find_class(module, name)

    copy, model = Recording(io.BytesIO(pickle.dumps([ranker, ranker.model_]))).load()
    assert named == ["rankview.Ranker", "rankview.load_model"]
    assert copy.get_params() == ranker.get_params()
    assert copy._repr_html_() == ranker._repr_html_()
    assert copy.predict(table).tolist() == ranker.predict(table).tolist()
    assert rankview.score(table, model).equals(rankview.score(table, ranker))
