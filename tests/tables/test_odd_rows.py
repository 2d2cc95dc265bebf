"""One odd row, or one key in another spelling, changes nothing else."""

import json

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview.tables import load_counts
from rankview.tables.history import _counting
from tests.support.event_logs import DAY, FIRST_SECOND, shown_documents


@pytest.fixture
def converted(tmp_path):
    """Returns the rows of a conversion, with what it computed."""

    def convert(table, **options):
        rankview.convert(table, tmp_path / "lists", overwrite=True, **options)
        return rankview.read_dataframe(tmp_path / "lists")

    return convert


def saved_views(tmp_path):
    counts = load_counts(str(tmp_path / "lists/history.npz"))
    tally, _ = counts.as_of_end(*counts.tallies)
    return dict(zip(tally.texts[0].to_pylist(), tally.sums[:, -1, 0]))


def on_days(*rows):
    """Returns a list for each row, on a day of its own, with that row clicked and a blank one."""
    return pd.DataFrame(
        {"qid": day, "time": FIRST_SECOND + day * DAY, "x": label, "label": label} | cells
        for day, row in enumerate(rows)
        for label, cells in ((1, row), (0, {}))
    )


def test_search_dated_ten_years_ahead_fades_no_count(converted, tmp_path):
    table = shown_documents()
    converted(table[4:], history="doc_id")
    expected = saved_views(tmp_path)
    table.loc[:3, "time"] += 3650 * DAY
    converted(table, history="doc_id")
    assert saved_views(tmp_path) == pytest.approx(expected)


def test_search_dated_ten_years_ahead_does_not_move_the_split(tmp_path):
    def held_out(table):
        rankview.convert(table, tmp_path / "a", split={"train": 0.8, "eval": 0.2}, overwrite=True)
        return set(rankview.read_dataframe(tmp_path / "a/eval").qid) - {"s0-0"}

    table = shown_documents(searches=200)
    expected = held_out(table[4:])
    table.loc[:3, "time"] += 3650 * DAY
    assert held_out(table) == expected


def test_id_that_pandas_wrote_as_a_float_is_the_same_key(converted, tmp_path):
    table = on_days({"shop": "7.0"}, {"shop": "7"}, {"shop": " 7"})
    rows = converted(table, history="shop", categorical="shop")
    assert rows.shop_clicks_365d[rows.label == 1].tolist() == pytest.approx([0, 1, 2], abs=0.01)
    assert list(saved_views(tmp_path)) == [b"7"]


def test_each_tag_is_counted(converted):
    table = on_days({"tags": ["war", "drama"]}, {"tags": ["drama", "war"]}, {"tags": ["war"]})
    rows = converted(table, history="tags")
    assert rows.tags_clicks_365d[rows.label == 1].tolist() == pytest.approx([0, 1, 2], abs=0.01)


def test_key_past_the_bound_is_unseen_in_training_too(converted, monkeypatch):
    monkeypatch.setattr(_counting, "MAX_KEYS", 2)
    rows = converted(on_days(*({"shop": shop} for shop in "aaaaabbccca")), history="shop")
    assert rows.shop_views_365d[rows.label == 1].iloc[6] == 0
    assert rows.shop_views_365d[rows.label == 1].iloc[-1] > 4


def test_nul_is_a_character_like_any_other(converted):
    table = on_days({"shop": "a\0b"}, {"shop": "a\0c"}, {"shop": "a\0b"})
    rows = converted(table.assign(query="red\0tent"), history="query,shop")
    assert rows.query_shop_clicks_365d[rows.label == 1].round().tolist() == [0, 0, 1]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_gap_inside_a_joined_list(converted, tmp_path, suffix):
    items = pd.DataFrame({"doc_id": ["a", "b"], "sizes": [[1.5, np.nan], [2.0, 3.0]]})
    path = tmp_path / f"items.{suffix}"
    if suffix == "jsonl":
        path.write_text("\n".join(map(json.dumps, items.to_dict("records"))))
    else:
        getattr(items, f"to_{suffix}")(path, index=False)
    rows = converted(pd.DataFrame({"qid": 1, "doc_id": ["a", "b"], "label": 1}), documents=path)
    np.testing.assert_array_equal(rows.sizes.tolist(), [[1.5, np.nan], [2, 3]])


def test_json_under_text_is_kept_as_written(converted, tmp_path):
    titles = ["2.50", '"NaN"', '"Tent"']
    lines = [f'{{"qid": 1, "label": 1, "title": {title}}}' for title in titles]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert converted(tmp_path / "a.jsonl", text="title").title.tolist() == ["2.50", "NaN", "Tent"]


def test_dates_as_text_are_dates_in_every_format(converted, tmp_path):
    table = on_days({"listed": "2026-02-01"}, {"listed": "2026-02-20"})
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    for source in (tmp_path / "a.csv", tmp_path / "a.parquet", table):
        assert converted(source).listed_age.dropna().tolist() == [28, 10]
