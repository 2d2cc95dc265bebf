"""A frame that takes the short way gets the scores, the warnings and the errors of the long one."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rankview
from rankview import DataError, Ranker, serving
from rankview.serving import _frames

pytestmark = pytest.mark.trains


def shop(lists, seed):
    random = np.random.default_rng(seed)
    rows = 6 * lists
    table = pd.DataFrame(
        {
            "qid": np.arange(rows) // 6,
            "device": random.choice(["phone", "desk"], lists).repeat(6),
            "price": random.lognormal(size=rows),
            "stars": np.where(random.random(rows) < 0.2, np.nan, random.random(rows)),
            "sales": random.integers(1000, size=rows),
            "brand": random.choice(["alder", "birch", "7"], rows),
            "listed": [f"2024-03-{day:02}" for day in random.integers(1, 29, rows)],
        }
    )
    appeal = table.stars.fillna(1) + table.sales / 1000 - table.price + (table.brand == "7")
    return table.assign(label=(appeal > 0.5).astype(int))


NEW = shop(20, seed=1).drop(columns="label")
VARIANTS = {
    "plain": NEW,
    "shuffled": NEW.sample(frac=1, random_state=0),
    "text ids": NEW.assign(qid="q" + NEW.qid.astype(str)).sample(frac=1, random_state=1),
    "other order and case": NEW[NEW.columns[::-1]].rename(columns={"price": "Price"}),
    "other types": NEW.astype({"brand": "category", "sales": float, "stars": "Float32"}),
    "timestamps": NEW.assign(listed=pd.to_datetime(NEW.listed)),
    "a column more": NEW.assign(note="x"),
    "document ids": NEW.assign(doc_id=NEW.index * 7),
    "document ids with a gap": NEW.assign(doc_id=["a", " b", None] * 40),
    "Polars": pl.DataFrame(NEW.to_dict("list")),
    "Arrow": pa.Table.from_pandas(NEW),
}


@pytest.fixture(scope="module")
def ranker():
    return Ranker(learner="trees", max_trees=30).fit(shop(150, seed=0))


@pytest.mark.parametrize("numbers_at_once", [2**18, 100])
@pytest.mark.parametrize("variant", VARIANTS)
def test_scores_are_those_of_a_table(ranker, monkeypatch, variant, numbers_at_once):
    monkeypatch.setattr(_frames, "_NUMBERS_AT_ONCE", numbers_at_once)
    table = VARIANTS[variant]
    quick = serving.quick_scores(table, None, ranker.model_)
    in_full = rankview.score(table, ranker, query="qid")  # An option takes the long way.
    assert quick.tolist() == in_full.score.tolist()
    pd.testing.assert_frame_equal(rankview.score(table, ranker), in_full)


def test_ids_that_differ_only_in_spaces_are_one_list(ranker):
    spaced = NEW.assign(qid=[" " * (row % 2) + str(query) for row, query in enumerate(NEW.qid)])
    assert ranker.predict(spaced).tolist() == ranker.predict(NEW).tolist()


def test_id_of_two_columns_is_not_taken_for_its_first():
    def in_parts(table):
        return table.assign(day=table.qid % 2, page=table.qid // 2).drop(columns="qid")

    ranker = Ranker(learner="trees", max_trees=30, query="day,page").fit(in_parts(shop(150, 0)))
    new = in_parts(NEW).assign(device="phone")
    assert (
        ranker.predict(new).tolist() == rankview.score(new, ranker, query="day,page").score.tolist()
    )


def test_warnings_and_errors_are_those_of_a_table(ranker, caplog):
    ranker.predict(NEW.assign(price=NEW.price.mask(NEW.index == 3)))
    assert "1 blank cell scored as missing" in caplog.text
    assert "unlike" not in caplog.text
    ranker.predict(NEW.assign(price=NEW.price * 1000))
    assert "'price' has changed scale" in caplog.text
    with pytest.raises(DataError, match="row 3, column 'price'"):
        ranker.predict(
            NEW.assign(price=NEW.price.astype(object).mask(NEW.index == 2, 1e300)).infer_objects()
        )
    with pytest.raises(DataError, match="device"):
        ranker.predict(NEW.assign(device=["phone", "desk"] * 60))


def test_frame_without_rows_is_refused_as_a_file_is(ranker):
    with pytest.raises(DataError, match="there are no rows"):
        rankview.score(NEW.head(0), ranker)


def test_one_list_may_come_as_rows_columns_or_a_frame(ranker):
    one = NEW[NEW.qid == 0].drop(columns="qid")
    expected = ranker.predict(NEW)[:6].tolist()
    for documents in (one, one.to_dict("records"), one.to_dict("list"), dict(one.items())):
        assert ranker.model_.score(documents).tolist() == expected
    with pytest.raises(DataError, match="'sales' has 1 value"):
        ranker.model_.score(one.to_dict("list") | {"sales": [1]})
