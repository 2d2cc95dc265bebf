"""What a request or a table to score must bring, and in which units."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError
from rankview.features import TrainedDates, with_each_feature
from rankview.records import in_trained_unit

pytestmark = pytest.mark.trains

MARCH_21 = 1_774_051_200
DAY = 86_400


def shop(rows=1600):
    rng = np.random.default_rng(0)
    days = rng.integers(-50, 50, (2, rows))
    table = pd.DataFrame(
        {
            "qid": np.arange(rows) // 8,
            "title": rng.choice(["red tent", "blue mug"], rows),
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)),
            "discount": np.where(rng.random(rows) < 0.8, np.nan, rng.random(rows)),
            "stock": pd.Series(rng.integers(0, 9, rows), dtype="Int64").mask(
                rng.random(rows) < 0.8
            ),
            "badge": np.where(rng.random(rows) < 0.8, None, "new"),
            "opened": pd.to_datetime(MARCH_21 + DAY * days[0], unit="s"),
            "updated_ms": 1000 * (MARCH_21 + DAY * days[1]),
        }
    )
    return table.assign(label=np.digitize(days.sum(axis=0), [-20, 20]))


TABLE = shop()
REQUEST = TABLE[:8].drop(columns=["label"])


@pytest.fixture(scope="module")
def ranker():
    return rankview.Ranker(learner="trees", max_trees=30).fit(TABLE)


@pytest.fixture(params=["request", "pickled", "table"])
def score(request, ranker):
    if request.param == "table":
        return ranker.predict
    model = (
        pickle.loads(pickle.dumps(ranker.model_)) if request.param == "pickled" else ranker.model_
    )
    return lambda table: model.score(table.astype(object).where(table.notna(), None))


@pytest.mark.parametrize("name", ["title", "price"])
def test_absent_feature_is_an_error_and_null_is_missing(score, name):
    with pytest.raises(DataError, match=f"'{name}'.*Did you mean '{name}e'"):
        score(REQUEST.rename(columns={name: f"{name}e"}))
    assert len(score(REQUEST.assign(**{name: None}))) == 8


def test_feature_that_most_documents_lacked_may_be_left_out(score):
    rare = ["discount", "stock", "badge"]
    assert np.array_equal(
        score(REQUEST.drop(columns=rare)), score(REQUEST.assign(**dict.fromkeys(rare)))
    )


def test_config_can_make_a_feature_optional(ranker):
    config = with_each_feature(
        ranker.config_,
        lambda feature: dataclasses.replace(feature, optional=feature.name == "opened"),
    )
    lenient = rankview.Ranker(features=config, learner="trees", max_trees=5).fit(TABLE)
    request = REQUEST.drop(columns="opened")
    assert np.array_equal(lenient.predict(request), lenient.model_.score(request))


@pytest.mark.parametrize(
    "written",
    [
        lambda dates: dates.dt.strftime("%Y-%m-%d"),
        lambda dates: dates.dt.strftime("%Y%m%d").astype(int),
        lambda dates: (dates - pd.Timestamp(0)) // pd.Timedelta("1s"),
        lambda dates: (dates - pd.Timestamp(0)) // pd.Timedelta("1ms"),
        lambda dates: (dates - pd.Timestamp(0)) // pd.Timedelta("1ns"),
    ],
)
def test_date_in_any_form_means_that_date(score, written):
    updated = pd.to_datetime(REQUEST.updated_ms, unit="ms")
    request = REQUEST.assign(opened=written(REQUEST.opened), updated_ms=written(updated))
    assert np.array_equal(score(request), score(REQUEST))


@pytest.mark.parametrize("number", [46_102, 20_261_340, 202_603_211_200, 20_260_321_120_000])
def test_number_that_is_no_date_is_refused(score, number):
    with pytest.raises(DataError, match=f"opened.*{number} is not a date"):
        score(REQUEST.assign(opened=number))


def test_marks_for_no_date_stay_and_so_do_old_birthdays():
    never = 253_402_214_400
    values, is_no_date = in_trained_unit(np.array([0, -1, never]), TrainedDates(1, MARCH_21))
    assert (values.tolist(), is_no_date.any()) == ([0, -1, never], False)
    values, _ = in_trained_unit(np.array([20_260_321]), TrainedDates(1, earliest=-3e8))
    assert values.tolist() == [20_260_321]
    values, _ = in_trained_unit(np.array([MARCH_21]), TrainedDates(None, MARCH_21))
    assert values.tolist() == [20_260_321]


def test_date_with_its_hour_is_not_taken_for_seconds():
    trained = TrainedDates(1, MARCH_21 - 3e7, MARCH_21)
    numbers = np.array([2026_03_21_09, 2026_03_21_09_30, MARCH_21, 2_100_000_000])
    assert in_trained_unit(numbers, trained)[1].tolist() == [True, True, False, False]
