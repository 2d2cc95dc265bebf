"""`Ranker` inside scikit-learn's searches and pipelines, and under its own checks."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rankview
from rankview import DataError, Ranker, UsageError
from tests.support.synthetic import plain_table

pytestmark = pytest.mark.trains

TABLE = plain_table()
X, Y, QID = TABLE[["a", "b"]], TABLE.label, TABLE.qid.to_numpy()
QUICK = {"learner": "trees", "max_trees": 10, "refit": False}
GRID = {"tree_option__min_data_in_leaf": [10_000, 5]}  # The first can learn nothing.


@pytest.fixture(scope="module")
def fitted():
    return Ranker(**QUICK).fit(X, Y, qid=QID)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_search_gets_the_lists_and_the_weights_of_each_fold(routing):
    weights = np.random.default_rng(0).random(len(Y))
    search = GridSearchCV(Ranker(**QUICK), GRID, cv=GroupKFold(2))
    search.fit(X, Y, qid=QID, groups=QID, sample_weight=weights)
    assert search.best_estimator_.tree_option == {"min_data_in_leaf": 5}
    train, test = next(GroupKFold(2).split(X, Y, QID))
    by_hand = clone(search.best_estimator_)
    by_hand.fit(X.iloc[train], Y.iloc[train], qid=QID[train], sample_weight=weights[train])
    expected = by_hand.score(X.iloc[test], Y.iloc[test], qid=QID[test], sample_weight=weights[test])
    assert search.cv_results_["split0_test_score"][1] == expected


def test_search_that_would_score_without_lists_fails():
    with pytest.raises(ValueError, match="enable_metadata_routing=True"):
        GridSearchCV(Ranker(**QUICK), GRID, cv=2).fit(X, Y, qid=QID)


def test_pipeline_passes_the_lists_on_under_any_name(routing):
    ranker = Ranker(**QUICK).set_fit_request(qid="lists").set_predict_request(qid="lists")
    pipeline = make_pipeline(StandardScaler(), pickle.loads(pickle.dumps(clone(ranker))))
    scores = pipeline.fit(X, Y, lists=QID).predict(X, lists=QID)
    assert np.corrcoef(scores, Y)[0, 1] > 0.5
    with pytest.raises(UsageError, match="Only qid can be passed on"):
        ranker.set_predict_request(group=True)
    assert len(
        cross_val_predict(Ranker(**QUICK), TABLE, cv=GroupKFold(2), params={"groups": QID})
    ) == len(Y)


def test_list_counts_by_its_weight(fitted):
    is_counted = np.isin(QID, np.unique(QID)[::3])
    expected = fitted.score(X[is_counted], Y[is_counted], qid=QID[is_counted])
    assert expected != fitted.score(X, Y, qid=QID)
    by_list = TABLE.assign(weight=is_counted).groupby("qid", sort=False).weight.first()
    for weights in (is_counted, by_list):
        assert fitted.score(X, Y, qid=QID, sample_weight=weights) == pytest.approx(expected)


def test_attributes_describe_the_columns_that_were_given(fitted):
    assert (fitted.n_features_in_, fitted.feature_names_in_.tolist()) == (2, ["a", "b"])
    drops = np.array([fitted.importance_[name] for name in "ab"]).clip(0)
    assert fitted.feature_importances_ == pytest.approx(drops / drops.sum())
    for name in ("n_features_in_", "feature_names_in_", "feature_importances_"):
        with pytest.raises(NotFittedError):
            getattr(Ranker(), name)
    with pytest.raises(NotFittedError):
        Ranker().predict(X, qid=QID)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
def test_matrix_of_another_width_is_an_error(form):
    ranker = Ranker(**QUICK).fit(form(X.to_numpy()), Y, qid=QID)
    assert not hasattr(ranker, "feature_names_in_")
    for width in (1, 3):
        with pytest.raises(DataError, match=f"X has {width} features, but Ranker is expecting 2"):
            ranker.predict(form(np.ones((len(QID), width))), qid=QID)


@pytest.mark.parametrize("learner", ["trees", None])
def test_learning_rate_reaches_the_trees(learner):
    def scores(**options):
        ranker = Ranker(**QUICK | {"learner": learner}, **options)
        return ranker.fit(X[:300], Y[:300], qid=QID[:300]).predict(X, qid=QID).tolist()

    assert scores(learning_rate=0.5) == scores(tree_option={"learning_rate": 0.5}) != scores()


def test_loaded_ranker_has_its_options_and_its_model(tmp_path):
    ranker = Ranker(**QUICK, metric="mrr").fit(X.to_numpy(), Y, qid=QID)
    ranker.save(tmp_path / "model")
    loaded = pickle.loads(pickle.dumps(Ranker.load(tmp_path / "model")))
    assert loaded.get_params() == ranker.get_params()
    assert loaded.score(X.to_numpy(), Y, qid=QID) == ranker.score(X.to_numpy(), Y, qid=QID)
    assert loaded.n_features_in_ == 2
    assert "Ranker(" in loaded._repr_html_()
    (tmp_path / "model/assets.extra/ranker.json").unlink()  # As a run leaves it.
    assert Ranker.load(tmp_path / "model").evaluate(X.to_numpy(), Y, qid=QID)["mrr"] > 0
    assert rankview.load_model(tmp_path / "model")


class WithLists(Ranker):
    """The checks know no lists. Without list signals, any will do."""

    def fit(self, X, y):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, qid=np.arange(rows) % 5)

    def score(self, X, y):
        return super().score(X, y, qid=np.zeros(len(y), int))


CANNOT_APPLY = {
    "check_do_not_raise_errors_in_init_or_set_params": "The options are keywords, checked by name.",
    "check_no_attributes_set_in_init": "The options are keywords, which the signature lacks.",
    "check_complex_data": "It is refused in other words.",
    "check_estimators_empty_data_messages": "It is refused in other words.",
    "check_fit2d_1sample": "One document has no order, and is refused in other words.",
}


@parametrize_with_checks(
    [WithLists(**QUICK, list_signals=False, lower_is_better=False)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
