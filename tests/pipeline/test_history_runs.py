"""A model with a history, from training to each place where it scores."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError
from rankview.tables import load_counts, require_counts
from tests.support.environment import needs_tfx
from tests.support.event_logs import DAY, FIRST_SECOND, days_of, shown_documents

pytestmark = pytest.mark.trains

LOG = {"time": "time", "position": "position", "history": ["doc_id", "user_id,doc_id"]}
QUICK = {"learner": "trees", "max_trees": 60}
BRANDS = np.array(["alder", "birch", "cedar"])


def with_brands_and_dates(table):
    items = table.doc_id.str[1:].astype(int)
    return table.assign(
        usual_brand=BRANDS[table.user_id.str[1:].astype(int) - 1],
        brand=BRANDS[items % 3],
        listed=pd.to_datetime(FIRST_SECOND - DAY * (items * 5 % 12), unit="s"),
    )


TABLE = with_brands_and_dates(shown_documents(searches=400))
NEXT_DAY = with_brands_and_dates(
    shown_documents(20, days=1, seed=1).eval(f"time = time + {8 * DAY}")
)
REQUEST = NEXT_DAY[:4].drop(columns=["label", "position", "qid"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """It is trained from a row for each search and a file of clicks."""
    folder = tmp_path_factory.mktemp("history")
    of_query = ["qid", "time", "user_id", "usual_brand"]
    searches = TABLE.groupby(of_query, sort=False)[["doc_id", "noise"]].agg(list).reset_index()
    searches.to_json(folder / "searches.jsonl", orient="records", lines=True)
    TABLE.query("label > 0")[["qid", "doc_id"]].to_csv(folder / "clicks.csv", index=False)
    TABLE[["doc_id", "brand", "listed"]].drop_duplicates().to_csv(folder / "items.csv", index=False)
    tables = {"events": folder / "clicks.csv", "join": f"{folder}/items.csv:doc_id"}
    options = {"time": "time", "history": LOG["history"], "for_": "lightgbm", "engine": "direct"}
    options["plain_keys"] = True  # For the export.
    return rankview.run(folder / "searches.jsonl", folder / "run", **tables, **options, **QUICK)


@pytest.fixture(scope="module")
def next_day_records(trained, tmp_path_factory):
    """The next day's lists with the features that training would give them."""
    out = tmp_path_factory.mktemp("next") / "lists"
    rankview.convert(NEXT_DAY, out, features=f"{trained.model}/assets.extra/features.yaml")
    return out


def test_scoring_looks_up_what_training_would_count(trained, next_day_records):
    scores = rankview.score(NEXT_DAY.drop(columns="label"), trained).score
    np.testing.assert_allclose(scores, rankview.score(next_day_records, trained).score, atol=1e-6)
    is_good = NEXT_DAY.doc_id.isin(["d0", "d1", "d2", "d3"])
    assert scores[is_good].min() > scores[~is_good].median()

    model = pickle.loads(pickle.dumps(rankview.load_model(trained)))
    np.testing.assert_array_equal(model.score(REQUEST), scores[:4])
    np.testing.assert_array_equal(
        model.score(REQUEST.rename(columns={"doc_id": "item_id"})), scores[:4]
    )


def test_records_that_bring_only_the_keys_are_looked_up_too(trained, tmp_path):
    rankview.convert(NEXT_DAY, tmp_path / "plain", time="time")
    expected = rankview.score(NEXT_DAY, trained).score
    np.testing.assert_array_equal(rankview.score(tmp_path / "plain", trained).score, expected)


def test_unseen_key_gets_the_prior_and_a_forgotten_key_is_refused(trained):
    model = rankview.load_model(trained)
    scores = model.score(pd.concat([REQUEST[:1].assign(doc_id=name) for name in ("x", "y", None)]))
    assert len(set(scores)) == 1
    assert len(model.score(REQUEST.drop(columns="time"))) == 4
    with pytest.raises(DataError, match="The request has no 'doc_id'"):
        model.score(REQUEST.drop(columns="doc_id"))
    with pytest.raises(DataError, match="there is no column 'doc_id'"):
        rankview.score(NEXT_DAY.drop(columns="doc_id"), trained)


def test_scoring_the_counted_days_gets_a_warning(trained, caplog):
    rankview.score(NEXT_DAY, trained)
    assert "may hold the labels" not in caplog.text
    rankview.score(TABLE, trained)
    assert "may hold the labels of 400 lists here" in caplog.text


def test_saved_model_takes_the_history_and_works_out_the_rest(trained):
    import base64

    import tensorflow as tf

    from rankview.serving import rest_body

    signatures = tf.saved_model.load(trained.model).signatures
    inputs = signatures["score_list"].structured_input_signature[1]
    assert "doc_id_rate_3d" in inputs
    assert not {"listed_age", "brand_is_usual_brand", "time"} & inputs.keys()
    (example,) = rest_body(NEXT_DAY, trained.model, 1)["inputs"]["examples"]
    served = signatures["serving_default"](examples=tf.constant([base64.b64decode(example["b64"])]))
    np.testing.assert_allclose(
        served["scores"][0], rankview.load_model(trained).score(REQUEST), atol=1e-5
    )


def test_export_with_its_tables_scores_as_the_model_does(trained, tmp_path):
    import lightgbm

    rankview.export(trained, tmp_path / "export", format="lightgbm")
    rows = NEXT_DAY.assign(
        listed=(NEXT_DAY.listed - pd.Timestamp(0)).dt.total_seconds(),
        listed_age=lambda rows: (rows.time - rows.listed) / DAY,
        brand_is_usual_brand=NEXT_DAY.brand == NEXT_DAY.usual_brand,
    )
    for history in json.loads((tmp_path / "export/history.json").read_text()):
        table = pd.read_json(tmp_path / "export" / history["file"], lines=True)
        rows = rows.merge(table, "left", history["keys"]).fillna(history["unseen"])
    columns = [
        rows[entry["name"]].map(entry["codes"]) if "codes" in entry else rows[entry["name"]]
        for entry in json.loads((tmp_path / "export/inputs.json").read_text())
    ]
    booster = lightgbm.Booster(model_file=tmp_path / "export/model.txt")
    scores = booster.predict(np.column_stack(columns).astype(np.float32))
    np.testing.assert_allclose(scores, rankview.score(NEXT_DAY, trained).score, atol=1e-4)
    assert len(rankview.export(trained, tmp_path / "export", format="history", overwrite=True)) == 3


def test_ranker_keeps_its_counts_and_cv_needs_none(tmp_path):
    ranker = rankview.Ranker(**LOG, **QUICK).fit(TABLE)
    ranker.save(tmp_path / "model")
    scores = pickle.loads(pickle.dumps(ranker)).predict(NEXT_DAY)
    np.testing.assert_array_equal(rankview.score(NEXT_DAY, tmp_path / "model").score, scores)
    assert ranker.evaluate(NEXT_DAY)["ndcg@10"] > 0.5
    assert rankview.verify(saved_without_labels(NEXT_DAY, tmp_path), model=tmp_path / "model")["ok"]

    rankview.cross_validate(TABLE, tmp_path / "cv", folds=2, **LOG, **QUICK)
    assert "- user_id,doc_id" in (tmp_path / "cv/settings.yaml").read_text()

    (tmp_path / "model/assets.extra/history.npz").unlink()
    with pytest.raises(DataError, match="history is not there"):
        rankview.load_model(tmp_path / "model")


def saved_without_labels(table, folder):
    table.drop(columns="label").to_csv(folder / "requests.csv", index=False)
    return folder / "requests.csv"


def test_ranker_with_a_frame_of_events_predicts_and_evaluates():
    def clicks(table):
        return table.query("label > 0")[["qid", "doc_id", "time"]]

    ranker = rankview.Ranker(events=clicks(TABLE), **LOG, **QUICK).fit(TABLE.drop(columns="label"))
    searches = NEXT_DAY.drop(columns="label")
    assert len(ranker.predict(searches)) == len(searches)
    assert ranker.set_params(events=clicks(NEXT_DAY)).evaluate(searches)["ndcg@10"] > 0.5


def test_records_without_their_counts_are_refused(tmp_path):
    rankview.convert(TABLE, tmp_path / "lists", **LOG)
    (tmp_path / "lists/history.npz").unlink()
    with pytest.raises(DataError, match="its counts are not with these records"):
        rankview.run(tmp_path / "lists", tmp_path / "run", engine="direct", **QUICK)


def test_spans_carry_their_history_forward_even_when_old_files_are_gone(tmp_path, caplog):
    caplog.set_level("INFO", "rankview")
    table = shown_documents(searches=500, days=5)

    def add(day):
        rows = table[days_of(table) == day]
        rows.drop(columns="label").to_csv(tmp_path / f"shown-{day}.csv", index=False)
        rows.query("label > 0").to_csv(tmp_path / f"clicks-{day}.csv", index=False)

    def run():
        caplog.clear()
        options = {"events": tmp_path / "clicks-{SPAN}.csv", "engine": "direct", "tolerance": 1}
        return rankview.run(
            tmp_path / "shown-{SPAN}.csv", tmp_path / "run", spans=2, **options, **LOG, **QUICK
        )

    for day in range(4):
        add(day)
    run()
    assert "Counting the history of 2 earlier spans" in caplog.text
    for day in (0, 1):
        (tmp_path / f"shown-{day}.csv").unlink()
    add(4)
    pushed = run().model
    rankview.convert(table, tmp_path / "at once", **LOG)
    carried, at_once = (
        load_counts(f"{folder}/history.npz")
        for folder in (f"{pushed}/assets.extra", tmp_path / "at once")
    )
    for history in at_once.tallies:
        np.testing.assert_allclose(
            carried.as_of_end(history)[1], at_once.as_of_end(history)[1], rtol=1e-5
        )

    assert run().model == pushed
    assert re.search(r"Train +reused", caplog.text)


@needs_tfx
def test_tfx_asks_for_convert_first_and_then_keeps_the_counts(tmp_path):
    from rankview.components import RankingExampleGen
    from tests.support.tfx_runs import run_steps

    config = rankview.convert(TABLE, tmp_path / "lists", **LOG).config
    TABLE.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(DataError, match="`rankview convert` first"):
        run_steps(tmp_path / "raw", RankingExampleGen(tmp_path / "log.csv", config))
    run_steps(tmp_path / "root", RankingExampleGen(tmp_path / "lists", config))
    require_counts([str(shard) for shard in tmp_path.glob("root/**/Split-train/*")], config)
