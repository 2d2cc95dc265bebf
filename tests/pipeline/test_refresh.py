"""New counts for a served model, and requests with a user's recent clicks."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import rankview
from rankview import DataError, UsageError, tables
from rankview.cli import main
from rankview.pipeline import refresh
from rankview.tables import load_counts
from tests.support.event_logs import DAY, FIRST_SECOND, days_of, shown_documents
from tests.support.service import PREDICT, serving, wait_until
from tests.support.stores import put, s3_server

pytestmark = pytest.mark.trains

LOG = {"time": "time", "history": "doc_id", "recent": "user_id", "refresh_every": "6h"}
QUICK = {"learner": "trees", "max_trees": 40, "engine": "direct", "tolerance": 1}


def with_fashions(table):
    """The liked documents change every two days, and each user likes one more."""
    item = table.doc_id.str[1:].astype(int)
    is_liked = (item // 2 == days_of(table) // 2 % 6) | (item == table.user_id.str[1:].astype(int))
    brand = np.array(["alder", "birch", "cedar"])[item % 3]
    table = table.assign(label=is_liked.astype(int), brand=brand).drop(columns="position")
    return table.sort_values("time", kind="stable", ignore_index=True)


TABLE = with_fashions(shown_documents(searches=1500, days=15))


def on(*days):
    return TABLE[days_of(TABLE).isin(days)]


def write_day(folder, day):
    on(day).drop(columns="label").to_csv(folder / f"shown-{day}.csv", index=False)
    clicks = on(day).query("label > 0")[["qid", "doc_id", "time"]]
    clicks.to_csv(folder / f"clicks-{day}.csv", index=False)


def train(folder, **options):
    events = folder / "clicks-{SPAN}.csv"
    options = LOG | QUICK | {"spans": 12, "events": events} | options
    return rankview.run(folder / "shown-{SPAN}.csv", folder / "run", **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refresh")
    for day in range(12):
        write_day(folder, day)
    return train(folder)


@pytest.fixture
def run(trained, tmp_path):
    shutil.copytree(Path(trained.folder).parent, tmp_path, symlinks=True, dirs_exist_ok=True)
    return tmp_path / "run"


def refresh_with(run, rows, **options):
    clicks = rows.query("label > 0")[["qid", "doc_id", "time"]]
    return refresh(run, rows.drop(columns="label"), events=clicks, **options)


def scores_after(run, day):
    return rankview.score(on(day + 1).drop(columns="label"), run).score.to_numpy()


def counts_in(version):
    return load_counts(f"{version}/assets.extra/history.npz")


def test_refreshed_model_scores_as_training_would_have_counted(run, trained, tmp_path):
    frozen = scores_after(run, 13)
    done = refresh_with(run, on(12))
    assert (done.lists, done.clicks) == (on(12).qid.nunique(), on(12).label.sum())
    refresh_with(run, on(13))
    assert Path(rankview.versions(run)[-1]["path"], "assets.extra/model.zip").read_bytes() == (
        Path(trained.model, "assets.extra/model.zip").read_bytes()
    )

    rankview.convert(TABLE, tmp_path / "lists", features=trained.config)
    as_in_training = rankview.score(tmp_path / "lists", run).score[on(14).index]
    scores = scores_after(run, 13)
    first_hours = on(14)[on(14).time < FIRST_SECOND + 14 * DAY + 6 * 3600]
    first_of_users = on(14).qid.isin(first_hours.groupby("user_id").qid.first()).to_numpy()
    assert first_of_users.any()
    np.testing.assert_allclose(scores[first_of_users], as_in_training[first_of_users], atol=1e-5)
    assert not np.allclose(scores, frozen)


def test_what_was_counted_is_not_counted_again(run, tmp_path):
    shutil.copytree(run, tmp_path / "other", symlinks=True)
    once = refresh_with(tmp_path / "other", on(12))
    assert not refresh_with(run, on(11)).is_pushed
    refresh_with(run, on(12)[:120])
    overlapping = refresh_with(run, on(11, 12))
    assert overlapping.known_lists == on(11).qid.nunique() + 30
    again = refresh_with(run, on(12))
    assert (again.is_pushed, again.model) == (False, overlapping.model)
    np.testing.assert_allclose(scores_after(run, 12), scores_after(once.model, 12), atol=1e-5)


def test_click_that_comes_late_is_counted_once_its_list_is_given_again(run):
    day = on(12)
    refresh_with(run, day.assign(label=day.label.mask(day.doc_id == "d1", 0)))
    late = refresh_with(run, day)
    assert (late.lists, late.clicks) == (0, day.label[day.doc_id == "d1"].sum())
    assert late.clicks > 0


def test_records_refresh_as_their_table_does(run, tmp_path):
    rankview.convert(on(12), tmp_path / "lists", time="time")
    with pytest.raises(UsageError, match="labels came from `?events"):
        refresh(run, on(12))
    assert refresh(run, tmp_path / "lists").lists == on(12).qid.nunique()
    assert not refresh_with(run, on(12)).is_pushed


def test_bad_log_pushes_nothing(run):
    with pytest.raises(DataError, match="no column 'user_id'"):
        refresh_with(run, on(12).drop(columns="user_id"))
    with pytest.raises(DataError, match="'time'"):
        refresh_with(run, on(12).drop(columns="time").assign(time=None))
    with pytest.raises(UsageError, match="leave `?history"):
        refresh_with(run, on(12), history="brand")
    assert len(rankview.versions(run)) == 1


def test_keep_leaves_the_trained_version(run, trained):
    pushed = [refresh_with(run, on(day), keep=2).model for day in (12, 13, 14)]
    listed = rankview.versions(run)
    first = Path(trained.model).name
    assert [entry["version"] for entry in listed] == [first, *(Path(p).name for p in pushed[1:])]
    assert [entry["refresh_of"] for entry in listed] == [None, first, first]
    assert (run / "reports" / first).exists()


def test_rollback_undoes_a_refresh(run):
    good = Path(refresh_with(run, on(12)).model).name
    before = scores_after(run, 13)
    refresh_with(run, on(13))
    with pytest.raises(DataError, match="To undo a refresh"):
        rankview.rollback(run, to=good)
    rankview.rollback(run, to=good, old_counts=True)
    np.testing.assert_array_equal(scores_after(run, 13), before)
    assert refresh_with(run, on(13)).lists == on(13).qid.nunique()


def test_refreshed_counts_outlive_a_new_model_and_its_rollback(run, trained):
    refresh_with(run, on(12, 13))
    (run.parent / "shown-0.csv").unlink()
    write_day(run.parent, 12)
    second = train(run.parent)
    served = rankview.versions(run)[-1]
    assert served["refresh_of"] == Path(second.model).name
    assert counts_in(served["path"]).latest_time == on(13).time.max()

    back = rankview.rollback(run)
    assert rankview.versions(run)[-1]["copy_of"] == Path(trained.model).name
    assert counts_in(back).latest_time == on(13).time.max()


def test_new_model_keeps_its_own_counts_if_a_day_was_never_refreshed(run, caplog):
    refresh_with(run, on(13))
    write_day(run.parent, 12)
    second = train(run.parent)
    assert rankview.versions(run)[-1]["path"] == second.model
    assert "Give `rankview refresh` the logs from then on again" in caplog.text


def test_refresh_starts_again_if_it_is_overtaken(run, monkeypatch):
    count = tables.count_new_logs

    def overtaken(*arguments):
        monkeypatch.setattr(tables, "count_new_logs", count)
        refresh_with(run, on(12))
        return count(*arguments)

    monkeypatch.setattr(tables, "count_new_logs", overtaken)
    refresh_with(run, on(13))
    assert not refresh_with(run, on(12, 13)).is_pushed


def test_service_takes_up_a_refresh_and_tells_the_age_of_its_counts(run, capsys):
    def age():
        return service.metrics()["rankview_counts_age_seconds"]

    write_day(run.parent, 12)
    body = {"instances": [{"documents": json.loads(on(13)[:4].to_json(orient="records"))}]}
    with serving(run) as service:
        assert age() == pytest.approx(time.time() - on(11).time.max(), abs=600)
        files = [f"{run.parent}/shown-12.csv", "--events", f"{run.parent}/clicks-12.csv"]
        assert main(["refresh", str(run), *files]) == 0
        wait_until(lambda: age() < time.time() - on(12).time.min())
        (scores,) = service.send("POST", PREDICT, body).body["predictions"]
    np.testing.assert_allclose(scores, scores_after(run, 12)[:4], atol=1e-6)
    assert f"Counted {on(12).qid.nunique()} new lists" in capsys.readouterr().out


def test_refresh_in_an_object_store(run):
    remote = "s3://shop/refreshed"
    with s3_server():
        for path in (run / "serving").rglob("*.*"):
            if path.is_file():
                put(f"{remote}/{path.relative_to(run)}", path.read_bytes())
        for day in (12, 13):
            refresh_with(remote, on(day), keep=1)
            refresh_with(run, on(day))
        assert len(rankview.versions(remote)) == 2
        np.testing.assert_array_equal(scores_after(remote, 13), scores_after(run, 13))


def test_report_gives_the_figure_of_a_model_that_is_never_refreshed(tmp_path):
    run = rankview.run(
        on(*range(10)), tmp_path / "run", eval=on(10, 11), test=on(12, 13), **LOG, **QUICK
    )
    frozen = run.metrics["frozen_counts"]["figures"]
    assert frozen["test"] < run.metrics["test"]["ndcg@10"] - 0.05
    assert f"is {frozen['eval']:.4f} on eval" in (tmp_path / "run/report.html").read_text()

    rankview.convert(on(*range(12)), tmp_path / "before", features=run.config)
    shutil.copy(tmp_path / "before/history.npz", f"{run.model}/assets.extra")
    scored = on(12, 13).assign(score=rankview.score(on(12, 13), run).score.to_numpy())
    assert rankview.evaluate(scored.label, scored.score, list_sizes=[4] * scored.qid.nunique())[
        "ndcg@10"
    ] == pytest.approx(frozen["test"])


REQUEST = on(12)[:4][["doc_id", "brand", "noise"]]


def test_request_may_bring_its_recent_ids(trained):
    model = rankview.load_model(trained)
    clicked = on(*range(12)).query("label > 0 and user_id == 'u1'").doc_id.tolist()
    saved = model.score(REQUEST, {"user_id": "u1"})
    nobody = model.score(REQUEST, {"user_id": "new"})
    assert not np.allclose(saved, nobody)
    np.testing.assert_array_equal(model.score(REQUEST, {"user_id": "u1", "recent": clicked}), saved)
    np.testing.assert_array_equal(model.score(REQUEST, {"user_id": "u1", "recent": None}), saved)
    np.testing.assert_array_equal(model.score(REQUEST, {"recent": []}), nobody)
    with pytest.raises(DataError, match="no 'user_id'"):
        model.score(REQUEST)


@pytest.mark.parametrize("user", [{}, {"user_id": "u2"}])
@pytest.mark.parametrize("ids", [["d3", "d1", "d1"], []])
def test_brought_ids_mean_the_same_in_a_table(trained, tmp_path, ids, user):
    model = rankview.load_model(trained)
    expected = model.score(REQUEST, {"recent": ids, **user})
    assert not np.allclose(expected, model.score(REQUEST, {"user_id": "u2"}))
    table = REQUEST.assign(qid=1, recent=[ids] * 4, **user)
    table.assign(recent=json.dumps(ids)).to_csv(tmp_path / "request.csv", index=False)
    for data in (table, tmp_path / "request.csv"):
        np.testing.assert_array_equal(rankview.score(data, trained).score, expected)
    for spelled in (np.array(ids), json.dumps(ids), tuple(ids)):
        np.testing.assert_array_equal(model.score(REQUEST, {"recent": spelled, **user}), expected)


def test_scoring_needs_no_database(trained, tmp_path):
    on(12).to_csv(tmp_path / "day.csv", index=False)
    code = "import sys, rankview; sys.modules['duckdb'] = None; rankview.score(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, tmp_path / "day.csv", trained.model], check=True)
