"""A user's recent clicks: their features against plain loops, and that none knows the future."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import UsageError
from rankview.tables import _database, load_counts
from rankview.tables.history.recent import _co_clicks, _follower
from rankview.tables.lists import _grouper
from tests.support.event_logs import DAY, FIRST_SECOND, shown_documents
from tests.support.history_features import converter

QUARTER = 900
OPTIONS = {"time": "time", "recent": "user_id", "refresh_every": "15min"}


def busy_log(seed=0, searches=90):
    """A few hours, so that lists share a quarter of an hour, and even a second."""
    table = shown_documents(searches, seed=seed).drop(columns="position")
    item = table.doc_id.str[1:].astype(int)
    return table.assign(
        time=FIRST_SECOND + table.time % 200 * 60,
        brand=np.array(["alder", "birch", "cedar"])[item % 3],
    )


@pytest.fixture
def features_of(tmp_path):
    return converter(tmp_path, OPTIONS)


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(_grouper, "_SHARD_BYTES", 4000)
        monkeypatch.setattr(_database, "_ROWS_AT_ONCE", 100)
        for module in (_co_clicks, _follower):
            monkeypatch.setattr(module, "ROUND", 16)


def by_plain_loops(table):
    clicks = table[table.label > 0].sort_values("time", kind="stable")
    clicks = list(clicks[["time", "user_id", "doc_id", "brand"]].itertuples(index=False))
    first_shown = table.groupby("doc_id").time.min()
    rows = []
    for row in table.itertuples():
        refreshed = row.time // QUARTER * QUARTER
        pairs, totals, pasts = Counter(), Counter(), {}
        for click in (click for click in clicks if click.time < refreshed):
            past = pasts.setdefault(click.user_id, [])
            for distance, other in enumerate(past[:20], 1):
                if other.doc_id != click.doc_id:
                    weight = round(20 / distance**0.5)
                    pairs[frozenset([click.doc_id, other.doc_id])] += weight
                    totals.update({click.doc_id: weight, other.doc_id: weight})
            past.insert(0, click)
        own = [c for c in clicks if c.user_id == row.user_id and c.time < row.time][::-1][:20]
        ids = [click.doc_id for click in own]
        cosines = [
            pairs[frozenset([row.doc_id, other])]
            / max(totals[row.doc_id] * totals[other], 1) ** 0.5
            for other in ids
        ] or [0]
        saved = [c.time for c in pasts.get(row.user_id, [])[:20] if c.doc_id == row.doc_id]
        alike = [c for c in own if c.brand == row.brand and first_shown[c.doc_id] < refreshed]
        rows.append(
            {
                "recent_count": len(ids),
                "recent_repeats": ids.count(row.doc_id),
                "recent_clicks_ago": ids.index(row.doc_id) + 1 if row.doc_id in ids else 21,
                "recent_hours_ago": (refreshed - saved[0]) / 3600 if saved else 100_000,
                "recent_similarity_max": max(cosines),
                "recent_similarity_mean": np.mean(cosines),
                "recent_similarity_last": cosines[0],
                "recent_similarity_last_5": np.mean(cosines[:5]),
                "recent_share_brand": len(alike) / max(len(ids), 1),
            }
        )
    return pd.DataFrame(rows, dtype=float)


def test_features_are_those_of_plain_loops(features_of, pieces):
    table = busy_log()
    expected = by_plain_loops(table)
    assert expected.recent_count.max() == 20
    assert (expected.nunique() > 3).all()
    pd.testing.assert_frame_equal(features_of(table), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_no_later_click_and_none_of_its_own_changes_a_lists_features(features_of, pieces, seed):
    random = np.random.default_rng(seed)
    table = busy_log(seed)
    then = table.time.quantile(random.uniform(0.2, 0.8), "lower")
    other = table.assign(
        label=table.label.mask(table.time >= then, random.integers(3, size=len(table)))
    )
    history = ["doc_id", "user_id,brand"]
    before, after = features_of(table, history=history), features_of(other, history=history)
    so_far = table.time <= then
    pd.testing.assert_frame_equal(before[so_far], after[so_far], check_exact=True)
    assert not before.equals(after)


@pytest.mark.parametrize("seed", range(3))
def test_event_is_recent_only_once_it_has_happened(features_of, seed):
    random = np.random.default_rng(seed)
    table = busy_log(seed)
    events = table.sample(150, replace=True, random_state=seed)[["qid", "doc_id", "time"]]
    events["time"] += random.integers(3000, size=len(events))
    then = table.time.quantile(0.5, "lower")
    shown = table.drop(columns="label")
    with_all = features_of(shown, events=events, history="doc_id")
    known_then = features_of(shown, events=events[events.time < then], history="doc_id")
    so_far = table.time <= then
    np.testing.assert_allclose(with_all[so_far], known_then[so_far], rtol=1e-6)
    assert not with_all.equals(known_then)


def test_list_sees_the_counts_and_the_times_of_the_last_refresh(features_of):
    minutes = np.array([0, 10, 20, 50, 100])
    table = pd.DataFrame({"qid": range(5), "doc_id": "a", "label": [1, 0, 1, 0, 0]})
    table["time"] = FIRST_SECOND + 60 * minutes
    features = features_of(table, recent=None, history="doc_id")
    assert features.doc_id_views_365d.round(2).tolist() == [0, 0, 2, 3, 4]
    since = (features.filter(like="hours_since")[2:] * 60).round()
    assert since.to_numpy().tolist() == [[15, 15, 5, 15], [45, 45, 25, 25], [90, 90, 40, 70]]


def test_trend_is_the_share_of_a_keys_clicks_that_has_not_faded(features_of):
    days = np.array([0, 0, 0, 1000, 1001])
    table = pd.DataFrame({"qid": range(5), "item_id": "a", "user_id": "u", "label": 1})
    features = features_of(
        table.assign(time=FIRST_SECOND + DAY * days), history="item_id", refresh_every=None
    )
    assert features.item_id_total_clicks.tolist() == [0, 0, 0, 3, 4]
    assert features.item_id_trend_3d.tolist() == pytest.approx([1 / 3] * 3 + [1 / 6, 2 / 7])


def test_half_lives_follow_the_logs_pace_and_stay_in_the_config(features_of):
    hours = np.arange(600) / 10
    news = pd.DataFrame({"qid": range(600), "doc_id": hours // 6, "label": np.arange(600) % 2})
    news["time"] = FIRST_SECOND + (hours * 3600).astype(int)
    features_of(news, recent=None, history="doc_id")
    written = (features_of.out / "features.yaml").read_text()
    assert "half_life: 1h" in written
    assert "refresh_every: 15min" in written
    slow = features_of(
        news.assign(doc_id=news.qid % 7, time=FIRST_SECOND + news.qid * DAY),
        recent=None,
        history="doc_id",
    )
    assert not slow.filter(regex=r"\dh$").columns.size


def test_later_log_goes_on_from_the_saved_clicks(features_of, pieces):
    table = busy_log().sort_values("time", kind="stable", ignore_index=True)
    whole = features_of(table)
    cut = np.flatnonzero(table.time >= table.time.median())[0]
    features_of(table[:cut])
    later = features_of(table[cut:], features=features_of.out / "features.yaml")
    np.testing.assert_allclose(later, whole[cut:], rtol=1e-5)


def test_each_document_keeps_only_its_nearest_neighbours(features_of, monkeypatch):
    monkeypatch.setattr(_co_clicks, "MAX_NEIGHBOURS", 3)
    monkeypatch.setattr(_co_clicks, "ROUND", 1)
    monkeypatch.setattr(_follower, "ROUND", 1)
    features_of(busy_log())
    (saved,) = load_counts(f"{features_of.out}/history.npz").recents.values()
    assert max(Counter((saved.co_clicks.pairs.keys >> np.uint64(32)).tolist()).values()) == 3


def test_share_of_tags_is_the_mean_over_the_documents_own(features_of):
    tags = {"a": ["war", "drama"], "b": ["drama"], "c": ["drama", "war", "noir"]}
    rows = [
        (f"q{day}", FIRST_SECOND + day * DAY, "u", name, tags[name], int(name == clicked))
        for day, clicked in enumerate("abc")
        for name in tags
    ]
    table = pd.DataFrame(rows, columns=["qid", "time", "user_id", "doc_id", "tags", "label"])
    assert features_of(table).recent_share_tags[-3:].tolist() == [0.75, 1, 0.5]


@pytest.mark.parametrize(
    "write",
    [list, json.dumps, lambda ids: " ".join(map(str, ids)), lambda ids: list(map(str, ids))],
    ids=["numbers", "as JSON", "with spaces", "strings"],
)
def test_joined_column_of_past_ids_is_a_source(features_of, tmp_path, write):
    table = busy_log().assign(doc_id=lambda rows: rows.doc_id.str[1:].astype(int))
    pasts = {"u1": [5, 3], "u2": [7], "u3": [3, 9, 3]}
    users = pd.DataFrame({"user_id": list(pasts), "seen": map(write, pasts.values())})
    if isinstance(users.seen[0], str):
        users.to_csv(tmp_path / "users.csv", index=False)
        users = tmp_path / "users.csv"
    features = features_of(table, join=[(users, "user_id")], recent="seen")
    pairs = list(zip(table.user_id.map(pasts), table.doc_id))
    assert features.recent_repeats.tolist() == [past.count(item) for past, item in pairs]
    assert features.recent_clicks_ago[(table.user_id == "u1") & (table.doc_id == 3)].eq(1).all()
    assert features.recent_similarity_max.max() > 0.1
    assert "seen" not in [feature.name for feature in features_of.config.inputs().context]


def test_past_ids_are_not_read_as_plain_numbers(tmp_path, caplog):
    table = busy_log().assign(doc_id=lambda rows: rows.doc_id.str[1:].astype(int) + 1000)
    pasts = {"u1": [1005, 1003], "u2": [1007, 1001], "u3": [1003, 1009, 1002]}
    table["seen"] = table.user_id.map(pasts)
    table["sizes"] = table.user_id.map({"u1": [38, 40], "u2": [42], "u3": [36, 38]})
    inputs = rankview.convert(table, tmp_path / "lists").config.inputs()
    names = [feature.name for feature, _ in inputs.placed()]
    assert "sizes" in names
    assert "seen" not in names
    assert 'recent="seen"' in caplog.text


def test_past_ids_that_hold_the_lists_own_click_are_a_leak(tmp_path):
    table = shown_documents(300, items=400).drop(columns="position")
    clicked = table[table.label > 0].groupby("qid").doc_id.agg(list)
    table["seen"] = [["d999", *clicked.get(query, [])] for query in table.qid]
    for trust in ((), "seen"):
        out = tmp_path / f"lists{len(trust)}"
        rankview.convert(table, out, time="time", recent="seen", trust=trust)
        found = rankview.verify(out, out / "features.yaml")
        assert ("the column behind 'recent_repeats' is 'seen'" in str(found)) == (not trust)
        assert found["ok"] == bool(trust)


def test_what_recent_lacks_is_named(features_of):
    table = busy_log()
    with pytest.raises(UsageError, match="when each list was shown"):
        features_of(table.drop(columns="time"), time=None)
    with pytest.raises(UsageError, match="needs the documents' ids"):
        features_of(table.drop(columns="doc_id"))
    with pytest.raises(rankview.DataError, match="no column 'user'.*user_id"):
        features_of(table, recent="user")
    with pytest.raises(UsageError, match="such as 15min"):
        features_of(table, refresh_every="often")
