"""Click logs: their roles, their splits, the examination curve and the corrected figures."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import rankview
from rankview import DataError, Evaluation, Training
from rankview.evaluation import measure, paired_interval, weighted_mean
from rankview.learners import find_examination
from rankview.learners.clicks import _counts
from rankview.learners.network._losses import corrected_loss
from rankview.records import Lists
from tests.support.click_logs import click_log


def estimate(folder, log, given=None, **columns):
    converted = rankview.convert(log, folder / "lists", position="rank", overwrite=True, **columns)
    return find_examination(
        Lists.in_files(converted.files), converted.config, given, lambda batch: batch.matrix()
    )


@pytest.mark.parametrize("power", [0, 1, 1.5])
def test_curve_is_found_from_documents_that_change_places(tmp_path, power):
    found = estimate(tmp_path, click_log(power, impressions=60), group="search")
    assert (found.source, found.doubt, found.curve[0]) == ("swaps", None, 1)
    np.testing.assert_allclose(found.curve[:5], np.arange(1.0, 6) ** -power, rtol=0.15)


def test_curve_needs_no_ids_and_takes_positions_from_zero_with_gaps(tmp_path):
    log = click_log(impressions=60).drop(columns=["doc_id", "search"]).query("rank != 3")
    found = estimate(tmp_path, log.assign(rank=np.where(log["rank"] == 8, -1, log["rank"] - 1)))
    assert (found.top, found.source, found.click_rates[2], len(found.curve)) == (
        0,
        "swaps",
        None,
        7,
    )
    np.testing.assert_allclose(found.curve[:5], 1 / np.arange(1, 6), rtol=0.15)


def test_logger_that_never_varies_gets_a_curve_from_the_features_and_a_warning(tmp_path):
    found = estimate(tmp_path, click_log(shuffling=0), group="search")
    assert found.source == "features"
    assert "cannot separate position bias from relevance" in found.doubt
    np.testing.assert_allclose(found.curve[:5], 1 / np.arange(1, 6), rtol=0.3)
    log = click_log(shuffling=0)
    hopeless = log.assign(liked=np.log(log["rank"]))
    assert "largely a guess" in estimate(tmp_path, hopeless, group="search").doubt


def one_click_lists(lengths, power, items):
    """Each list has one click, as in a news feed. Few `items` recur at many positions."""
    rng = np.random.default_rng(0)
    sizes = rng.choice(lengths, 6000)
    qid = np.arange(len(sizes)).repeat(sizes)
    rank = np.arange(len(qid)) - np.searchsorted(qid, qid) + 1
    appeal = rng.normal(0, 0.5, items)[rng.integers(0, items, len(qid))]
    log = pd.DataFrame({"qid": qid, "rank": rank, "appeal": appeal})
    draw = pd.Series(appeal - power * np.log(rank) + rng.gumbel(size=len(qid)))
    return log.assign(label=(draw == draw.groupby(qid).transform("max")).astype(int))


@pytest.mark.parametrize(("items", "source"), [(10**6, "features"), (40, "swaps")])
@pytest.mark.parametrize("lengths", [[20], range(2, 31)], ids=["even", "uneven"])
@pytest.mark.parametrize("power", [0, 0.7])
def test_length_of_a_list_does_not_pass_for_position(tmp_path, power, lengths, items, source):
    found = estimate(tmp_path, one_click_lists(lengths, power, items))
    assert found.source == source
    np.testing.assert_allclose(found.curve[:20], np.arange(1.0, 21) ** -power, rtol=0.2)


def test_counts_keep_a_bounded_sample_of_the_documents(tmp_path, monkeypatch):
    monkeypatch.setattr(_counts, "_MAX_CELLS", 1000)
    log = click_log()
    converted = rankview.convert(log, tmp_path / "lists", position="rank", group="search")
    cells, views, clicks, _ = _counts.count_clicks(
        Lists.in_files(converted.files), converted.config
    )
    assert 400 < len(cells.views) <= 1000
    assert set(pd.Series(cells.views).groupby(cells.documents).sum()) == {20}
    assert [views.sum(), clicks.sum()] == [len(log), log.label.sum()]


def test_given_propensities_are_scaled_extended_and_clipped(tmp_path, caplog):
    (tmp_path / "p.txt").write_text("\ufeff0.8\r\n\n0.4\n.008\n")
    found = estimate(
        tmp_path, click_log(impressions=1), Training(propensities=tmp_path / "p.txt").propensities
    )
    assert found.curve == pytest.approx([1, 0.5, *[0.01] * 6])
    assert "The last one holds for the rest" in caplog.text
    batch = next(
        rankview.read_batches(tmp_path / "lists", tmp_path / "lists/features.yaml", batch_size=1)
    )
    assert found.boosts(batch).tolist() == [1, 2, *[30] * 6]
    for wrong in ("1\n0\n", "1\n0,5\n", "1\n2 0.5\n"):
        (tmp_path / "p.txt").write_text(wrong)
        with pytest.raises(DataError, match="p.txt, line 2: .* is not a number above 0"):
            Training(propensities=tmp_path / "p.txt")


def test_corrected_metric_counts_a_click_by_its_boost():
    labels = np.array([1, 0, 0, 1, 0, 0])
    scores = np.array([2, 1] * 3)
    sizes = np.array([2, 2, 2])
    boosts = np.array([1, 4] * 3)
    assert weighted_mean(measure(Evaluation(), labels, scores, sizes, boosts)) == pytest.approx(
        (1 + 4 / np.log2(3)) / 5
    )
    assert weighted_mean(
        measure(Evaluation(metric="map"), labels, scores, sizes, boosts)
    ) == pytest.approx((1 + 4 / 2) / 5)


@pytest.mark.parametrize("name", ["softmax", "pairwise_logistic", "approx_ndcg", "mean_squared"])
def test_each_loss_prefers_the_document_that_is_clicked_more_when_seen(name):
    """The first is clicked twice as often, but looked at four times as often."""
    labels = tf.constant([[1.0, 0], [1, 0], [0, 1], [0, 0]])
    scores = tf.Variable([[0.01, 0.0]])
    with tf.GradientTape() as tape:
        loss = corrected_loss(name, 1)(
            labels, tf.tile(scores, [4, 1]), tf.ones([4, 2]), tf.tile([[1.0, 4]], [4, 1])
        )
    first, second = tape.gradient(loss, scores)[0]
    assert second < first


def test_interval_by_group_is_not_narrowed_by_repeated_impressions():
    differences = np.stack([np.random.default_rng(0).normal(size=30), np.ones(30)])
    repeated = differences.repeat(100, axis=1)
    groups = np.arange(30).repeat(100)
    assert paired_interval(repeated, groups) == pytest.approx(paired_interval(differences))
    assert np.ptp(paired_interval(repeated)) < np.ptp(paired_interval(differences)) / 8


@pytest.mark.parametrize(
    ("name", "values", "is_warned"),
    [
        ("Display Rank", "price", True),
        ("n", "rank", True),
        ("page_rank", "price", False),
        ("n", "grade", False),
    ],
)
def test_column_that_looks_like_a_logged_rank_gets_a_warning(tmp_path, name, values, is_warned):
    log = click_log(impressions=1)
    log["label"] *= 1 + log.doc_id % 2  # Grades, which may be judgments.
    cells = {
        "rank": log["rank"],
        "price": (abs(log.good) * 50).round(),
        "grade": log.doc_id % 16 // 2,
    }[values]
    log.drop(columns="rank").assign(**{name: cells}).to_csv(tmp_path / "a.csv", index=False)
    found = [
        f for f in rankview.verify(tmp_path / "a.csv")["findings"] if f["code"] == "logged_rank"
    ]
    assert ["position=" in finding["remedy"] for finding in found] == ([True] if is_warned else [])
    assert "logged_rank" not in str(rankview.verify(tmp_path / "a.csv", position=name))


def test_roles_are_no_inputs_but_a_querys_words_stay_one(convert):
    rows = "".join(
        f"{n // 2},red tent {n // 4},tent {n},{n % 2},2026-01-0{n // 2 + 1},0.{n},{n % 2}\n"
        for n in range(8)
    )
    roles = {"position": "slot", "time": "day", "baseline": "old", "group": "query"}
    convert("qid,query,title,slot,day,old,label\n" + rows, **roles)
    assert {role: convert.config.with_role(role).name for role in roles} == roles
    assert [f.name for f, _ in convert.config.inputs().placed()] == ["query", "title"]
    convert("qid,query,x,slot,day,old,label\n" + rows.replace(",tent ", ","), **roles)
    assert [f.name for f, _ in convert.config.inputs().placed()] == ["x"]
