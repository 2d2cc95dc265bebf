"""Past clicks by key: their values, and that no list sees its own day or a later one."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import ConfigError, DataError, Feature, FeatureConfig, UsageError
from rankview.tables import _database, load_counts
from rankview.tables.history import _counting
from rankview.tables.lists import _grouper
from tests.support.event_logs import DAY, FIRST_SECOND, days_of, shown_documents
from tests.support.history_features import converter

OPTIONS = {"time": "time", "position": "position", "history": ["doc_id", "user_id,doc_id"]}


@pytest.fixture
def history_of(tmp_path):
    return converter(tmp_path, OPTIONS)


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(_grouper, "_SHARD_BYTES", 4000)
        monkeypatch.setattr(_database, "_ROWS_AT_ONCE", 100)


def test_views_and_clicks_are_those_of_earlier_days_decayed(history_of, pieces):
    table = shown_documents(days=30)
    table.loc[::7, "label"] = np.nan
    table.loc[table.user_id == "u3", "user_id"] = None
    features = history_of(table)
    days = days_of(table).to_numpy()
    days_between = days[:, None] - days - 1
    for keys, half_life in itertools.product((["doc_id"], ["user_id", "doc_id"]), (3, 365)):
        weights = np.where(days_between >= 0, 0.5 ** (days_between / half_life), 0)
        for key in keys:
            weights *= (table[key].to_numpy()[:, None] == table[key].to_numpy()) & table[
                key
            ].notna().to_numpy()
        name = "_".join(keys)
        views = weights @ table.label.notna()
        np.testing.assert_allclose(features[f"{name}_views_{half_life}d"], views, rtol=1e-5)
        clicks = weights @ table.label.fillna(0)
        np.testing.assert_allclose(features[f"{name}_clicks_{half_life}d"], clicks, rtol=1e-5)
        assert (features[f"{name}_rate_{half_life}d"][views == 0] == 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_labels_of_a_lists_own_day_and_later_do_not_change_its_features(history_of, seed):
    random = np.random.default_rng(seed)
    table = shown_documents(seed=seed)
    day = random.integers(1, 7)
    is_from_then = days_of(table) >= day
    other = table.assign(label=table.label.mask(is_from_then, random.integers(4, size=len(table))))
    before, after = history_of(table), history_of(other)
    is_up_to_then = days_of(table) <= day
    pd.testing.assert_frame_equal(before[is_up_to_then], after[is_up_to_then], check_exact=True)
    assert not before.equals(after)


@pytest.mark.parametrize("seed", range(3))
def test_event_counts_from_the_day_on_which_it_happened(history_of, seed):
    random = np.random.default_rng(seed)
    table = shown_documents(seed=seed)
    events = table.sample(150, replace=True, random_state=seed)[["qid", "doc_id", "time"]]
    events["time"] += random.integers(3 * DAY, size=len(events))
    events["action"] = random.choice(["click", "purchase"], len(events))
    options = {"grades": {"click": 1, "purchase": 3}}
    shown = table.drop(columns="label")
    with_all = history_of(shown, events=events, **options)
    known_then = history_of(shown, events=events[days_of(events) < 4], **options)
    is_up_to_then = days_of(table) <= 4
    np.testing.assert_allclose(with_all[is_up_to_then], known_then[is_up_to_then], rtol=1e-6)
    assert not with_all.equals(known_then)


def test_events_time_is_found_under_any_name_or_else_missed_aloud(history_of, caplog):
    shown = pd.DataFrame(
        {"qid": [1, 2], "doc_id": "a", "position": 1, "time": ["2026-03-01", "2026-03-02"]}
    )
    event = {"qid": [1], "doc_id": ["a"], "dwell_time": [40]}
    for name, late in (("when", "2026-03-03T10:00:00Z"), ("event_ts", FIRST_SECOND + 2 * DAY)):
        features = history_of(shown, events=event | {name: [late]}, history="doc_id")
        assert features.doc_id_clicks_3d.tolist() == [0, 0]
    assert "day of its search" not in caplog.text
    assert history_of(shown, events=event, history="doc_id").doc_id_clicks_3d.tolist() == [0, 1]
    assert "day of its search" in caplog.text


def test_rating_counts_from_its_own_day_and_not_from_its_lists(history_of):
    rows = [("u1", "a", 0, 5), ("u1", "b", 5, 4), ("u2", "b", 2, 1), ("u3", "b", 6, 3)]
    table = pd.DataFrame(rows, columns=["qid", "doc_id", "time", "rating"])
    features = history_of(table, position=None, history="doc_id")
    assert features.doc_id_clicks_365d.round(1).tolist() == [0, 0, 0, 5]


def test_rate_allows_for_the_position(history_of):
    """`low` gets a third of the clicks of `top`, and that is twice what its position gets."""
    rows = []
    for search in range(601):
        second = "low" if search % 2 == 0 else "other"
        time = FIRST_SECOND + DAY * (search == 600)
        rows.append((search, time, "top", 1, search % 5 < 3))
        rows.append((search, time, second, 9, second == "low" and search % 10 == 0))
    table = pd.DataFrame(rows, columns=["qid", "time", "doc_id", "position", "label"])
    top, low = history_of(table, history="doc_id").doc_id_rate_365d[-2:]
    assert (top, low) == pytest.approx((1, 1.9), abs=0.06)
    top, low = history_of(
        table, history="doc_id", position=None, trust="position"
    ).doc_id_rate_365d[-2:]
    assert top > 2 * low


@pytest.mark.parametrize(
    "written",
    [
        lambda table: table.time * 1000,
        lambda table: table.time + 0.25,
        lambda table: pd.to_datetime(table.time, unit="s"),
        lambda table: pd.to_datetime(table.time + 7200, unit="s").astype(str) + "+02:00",
        lambda table: 20260301 + days_of(table),
        days_of,
    ],
    ids=["milliseconds", "fractions", "timestamps", "zone", "20260301", "day numbers"],
)
def test_time_may_be_written_in_any_usual_way(history_of, written):
    table = shown_documents()
    table["time"] -= table.time % DAY
    features = history_of(table.assign(time=written(table)))
    pd.testing.assert_frame_equal(features, history_of(table), rtol=0, atol=1e-3)


def test_conversion_under_an_earlier_ones_config_goes_on_from_its_counts(history_of, caplog):
    table = shown_documents().sort_values("time", kind="stable", ignore_index=True)
    whole = history_of(table)
    first_of_day = np.flatnonzero(days_of(table) == 4)[0]
    for cut in (first_of_day, first_of_day + 8):  # Between two days, and within one.
        history_of(table[:cut])
        config = history_of.out / "features.yaml"
        later = history_of(table[cut:], features=config)
        np.testing.assert_allclose(later, whole[cut:], rtol=1e-5 if cut == first_of_day else 0.1)
        counts = [name for name in whole if "rate" not in name]
        np.testing.assert_allclose(later[counts], whole[cut:][counts], rtol=1e-5)
    assert history_of(table[:cut], features=config).equals(whole[:cut])
    assert "their history starts anew" in caplog.text


def test_only_the_most_shown_keys_are_kept(history_of, monkeypatch, caplog, pieces):
    table = shown_documents(days=1)
    monkeypatch.setattr(_counting, "MAX_KEYS", 3)
    history_of(table, history="doc_id")
    (tally,) = load_counts(str(history_of.out / "history.npz")).tallies.values()
    views = table.doc_id.value_counts()
    assert sorted(views[text.decode()] for text in tally.texts[0].to_pylist()) == sorted(views[:3])
    assert "has 12 keys, and only the 3 most shown are kept" in caplog.text


def test_label_whose_default_is_0_still_counts_the_views_without_a_click(history_of):
    table = shown_documents()
    expected = history_of(table)
    config = rankview.FeatureConfig.load(history_of.out / "features.yaml")
    config = dataclasses.replace(
        config, label=dataclasses.replace(config.label, default_value=0, length=1)
    )
    with_blanks = table.assign(label=table.label.mask((table.label == 0) & (table.index % 2 == 0)))
    pd.testing.assert_frame_equal(history_of(with_blanks, features=config), expected)


def test_ignored_key_is_counted_but_is_no_input(history_of):
    table = shown_documents()
    assert history_of(table, ignore="user_id").equals(history_of(table))
    config = rankview.convert(table, history_of.out / "other", ignore="user_id", **OPTIONS).config
    assert not config.inputs().context


@pytest.mark.parametrize(
    ("change", "options", "error", "words"),
    [
        ({}, {"time": None, "trust": "time"}, UsageError, "must know when each list was shown"),
        ({}, {"history": "usr_id"}, UsageError, "Did you mean 'user_id'"),
        ({}, {"history": "label"}, UsageError, "is the label"),
        ({}, {"history": "doc_id,"}, UsageError, "takes different columns"),
        ({"label": None}, {}, UsageError, "counts the labels"),
        ({"time": 5_000_000}, {}, DataError, "Query 's0-0' has the 'time' 5000000"),
        ({"time": [None] * 4 + [1] * 236}, {}, DataError, "Query 's0-0' has no 'time'"),
    ],
)
def test_history_that_cannot_be_counted_is_refused(history_of, change, options, error, words):
    with pytest.raises(error, match=words):
        history_of(shown_documents().assign(**change), **options)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"computed": "rat", "half_life": 3}, "Did you mean 'rate'"),
        ({"computed": "rate"}, "half_life must be days above 0"),
        ({"computed": "age", "half_life": 3}, "half_life is for"),
        ({"computed": "equal"}, "equal from two"),
        ({"computed": "age"}, "made from 'key', which the config lacks"),
    ],
)
def test_wrong_recipe_is_refused(history_of, settings, words):
    with pytest.raises(ConfigError, match=words):
        feature = Feature("x", "float32", length=1, made_from=["key"], **settings)
        history_of(shown_documents(), features=FeatureConfig([], [feature]))


def test_damaged_counts_are_named(history_of):
    history_of(shown_documents())
    path = history_of.out / "history.npz"
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(DataError, match="history.npz: the counts are damaged"):
        history_of(shown_documents(), features=path.parent / "features.yaml")
