"""Features that know the click."""

import numpy as np
import pandas as pd
import pytest

import rankview
from benchmarks.seasonal_shop import shop_day
from tests.support.click_logs import judged

RNG = np.random.default_rng(0)


@pytest.fixture
def leaks(tmp_path):
    def find(change, days=1, **columns):
        for number in range(days):
            log = shop_day(number, seed=0).drop(columns="chance")
            change(log).to_csv(tmp_path / f"{number}.csv", index=False)
        findings = rankview.verify(tmp_path, position="position", **columns)["findings"]
        return [finding["message"] for finding in findings if finding["code"] == "label_leak"]

    return find


def sometimes(log, share=0.3):
    return (log.label > 0) & (RNG.random(len(log)) < share)


@pytest.mark.parametrize(
    "column",
    [
        lambda log: sometimes(log).astype(int),
        lambda log: log.price.where(sometimes(log)),
        lambda log: log.price * sometimes(log),
        lambda log: np.where(sometimes(log), "card", "none"),
        lambda log: np.where(
            sometimes(log, 0.8), "click", RNG.choice(["view", "hover", "skip"], len(log))
        ),
    ],
)
@pytest.mark.parametrize("pack", [False, True])
def test_column_that_is_set_after_the_click(leaks, column, pack):
    (message,) = leaks(lambda log: log.assign(later=column(log)), pack=pack)
    assert "'later' is set only for documents that are relevant" in message


def test_seldom_set_column_is_looked_for_in_more_lists(leaks):
    (message,) = leaks(lambda log: log.assign(bought=sometimes(log, 0.006).astype(int)), days=6)
    assert "'bought' is set only" in message


def test_click_rate_that_includes_its_own_click(leaks):
    def with_rate(log):
        items = RNG.integers(0, len(log) // 3, len(log))
        return log.assign(ctr_today=log.groupby(items).label.transform("mean"))

    (message,) = leaks(with_rate)
    assert "'ctr_today' alone puts a relevant document above" in message


def test_honest_features_get_no_warning(leaks):
    def with_honest_ones(log):
        is_promoted = (RNG.random(len(log)) < 0.02 + 0.1 * log.label).astype(int)
        return log.assign(strong=log.label + RNG.normal(0, 0.8, len(log)), promoted=is_promoted)

    assert leaks(with_honest_ones) == []


def leak_findings(tmp_path, table, **columns):
    table.to_csv(tmp_path / "data.csv", index=False)
    findings = rankview.verify(tmp_path / "data.csv", **columns)["findings"]
    return [finding["severity"] for finding in findings if finding["code"] == "label_leak"]


def with_columns_of_the_relevant(table, *names):
    table = table.drop(columns="good")  # It separates the relevant documents.
    return table.assign(**{name: RNG.random(len(table)) * sometimes(table, 0.5) for name in names})


def test_honest_sparse_features_of_judged_data_get_one_warning(tmp_path):
    table = with_columns_of_the_relevant(judged(), *(f"title_match_{n}" for n in range(12)))
    assert leak_findings(tmp_path, table) == ["warning"]


def test_leak_is_an_error_in_a_click_log_or_by_its_name_unless_it_is_trusted(tmp_path):
    log = with_columns_of_the_relevant(judged(), "x").rename(columns={"label": "clicked"})
    assert leak_findings(tmp_path, log) == ["error"]
    assert leak_findings(tmp_path, log, trust="x") == []
    assert leak_findings(tmp_path, with_columns_of_the_relevant(judged(), "dwell_ms")) == ["error"]


def test_text_that_is_written_after_the_click(leaks):
    (message,) = leaks(lambda log: log.assign(review=np.where(sometimes(log), "very good", "")))
    assert "'review' is set only" in message


@pytest.mark.parametrize(
    ("name", "is_leak"),
    [("dwell_time", True), ("time_on_page", True), ("purchased", True), ("bought_before", False)],
)
def test_lost_clicks_do_not_hide_what_follows_a_click(leaks, name, is_leak):
    def with_strays(log):
        is_set = sometimes(log, 0.6) | (RNG.random(len(log)) < 0.01)
        return log.assign(**{name: is_set.astype(int)})

    assert len(leaks(with_strays, label="label")) == is_leak


def test_equality_with_what_was_clicked_names_its_source(tmp_path):
    qid = np.arange(200).repeat(6)
    brands = RNG.choice(list("abcdefgh"), len(qid))
    chosen = np.arange(200) * 6 + RNG.integers(0, 6, 200)
    clicked = np.isin(np.arange(len(qid)), chosen).astype(int)
    log = {"qid": qid, "brand": brands, "clicked_brand": brands[chosen][qid], "clicked": clicked}
    pd.DataFrame(log).to_csv(tmp_path / "log.csv", index=False)
    (error,) = rankview.verify(tmp_path / "log.csv")["findings"]
    assert error["severity"] == "error"
    assert "is 'clicked_brand'" in error["message"]
    assert rankview.verify(tmp_path / "log.csv", trust="clicked_brand")["findings"] == []


def test_dated_judgments_are_no_click_log(tmp_path):
    table = with_columns_of_the_relevant(judged(), "title_match", "past_purchases_30d")
    table = table.rename(columns={"label": "relevance"}).assign(date=20_260_301)
    assert leak_findings(tmp_path, table, time="date") == ["warning"]
