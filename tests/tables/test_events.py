"""Labels from what users did, and side tables by any key."""

import json

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError, UsageError
from tests.support.lists import column, lists_in

SHOWN = "query_id,doc_id,user_id,price\ns1,a,u1,10\ns1,7,u1,20\ns2,a,,10\ns2,7,,20\n"
EVENTS = (
    "Query ID;Doc ID;Action;dwell\n"
    "s1;7.0;Purchase;9\ns1;7;click;8\ns2;a;click;7\ns2;7;hover;1\ns9;a;click;1\ns1;;click;1\n"
)
GRADES = {"click": 1, "purchase": 2}
EVENT_ROWS = (
    "qid,doc_id,action,price,dwell,timestamp\n"
    "s1,b,purchase,20,30,1772359260\n"
    "s1,a,impression,10,,1772359200\n"
    "s1,b,impression,20,,1772359200\n"
    "s1,b,click,20,5,1772359230\n"
    "s1,a,hover,10,1,1772359210\n"
    "s1,c,click,30,5,1772359240\n"
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {
        "events.csv": EVENTS,
        "users.csv": "id,age,price\nu1,30,5\nu2,40,6\n",
        "items.jsonl": '{"item_id": "a", "maker": {"brand": "x"}}\n'
        '{"item_id": 7, "maker": {"brand": "y"}}\n',
        "brands.csv": "name,fame\nx,0.5\ny,1.5\n",
        "prices.csv": "user_id,doc_id,offer\nu1,a,1\nu1,7,2\nu2,a,3\n",
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text)


def names(config):
    return {feature.name for feature, _ in config.placed()}


def test_document_gets_the_highest_grade_of_its_events(convert, caplog):
    lists = convert(SHOWN, events="events.csv", grades=GRADES)
    assert column(lists, "label") == [[0], [2], [1], [0]]
    assert names(convert.config) == {"query_id", "doc_id", "user_id", "price", "label"}
    assert "the action is unknown in 1 event, which gave no grade: 'hover' 1" in caplog.text
    assert "left out 1 of 4 events matching nothing that was shown" in caplog.text
    assert convert(SHOWN, events="events.csv", features=convert.config) == lists


def test_without_grades_any_event_but_an_impression_gives_one(convert):
    impressions = pd.DataFrame(
        {"qid": "s1", "item_id": ["a", "7"], "event": "impression", "label": "a banner"}
    )
    lists = convert(SHOWN, events=["events.csv", impressions])
    assert column(lists, "label") == [[0], [1], [1], [1]]


def test_events_can_hold_their_own_grades(convert):
    ratings = pd.DataFrame({"query_id": "s1", "doc_id": "a", "stars": [2.5, 4.5]})
    assert column(convert(SHOWN, events=ratings, label="stars"), "stars") == [[4.5], [0], [0], [0]]


@pytest.mark.parametrize(
    ("events", "options", "words"),
    [
        ("query_id,doc_id\nS1,A\n", {}, "no event matches a search .* about 'S1|A'"),
        ("query_id,thing\ns1,a\n", {}, "line 1: the events have no column 'doc_id'"),
        ('{"query_id": "s1", "thing": "a"}\n', {}, "the events have no column 'doc_id'"),
        ("query_id,doc_id\ns1,a\n", {"grades": GRADES}, "the grades are for with `action=`"),
        ("query_id,doc_id\ns1,a\n", {"action": "kind"}, "no column 'kind'"),
        ("query_id,doc_id,action\ns1,a,tap\n", {"grades": GRADES}, "no event has a grade"),
        ("query_id,doc_id\n", {}, "no event has a grade"),
        ("query_id,doc_id\ns1,a\n", {"label": "price"}, "has the labels 'price' already"),
    ],
)
def test_events_that_would_give_wrong_labels_are_refused(convert, tmp_path, events, options, words):
    (tmp_path / "bad.txt").write_text(events)
    with pytest.raises(DataError, match=words):
        convert(SHOWN, events="bad.txt", **options)


def test_events_for_a_query_that_recurs_get_a_warning(convert, caplog):
    convert('{"query_id": "s2", "doc_id": ["a", "b"]}\n' * 2, "log.jsonl", events="events.csv")
    assert "have the ids of 1 event, and each gets the grade" in caplog.text


def test_event_rows_become_one_row_for_each_document_shown(convert, caplog):
    lists = convert(EVENT_ROWS, action="action", grades=GRADES)
    assert lists[0]["examples"] == [
        {"doc_id": ["a"], "price": [10], "label": [0]},
        {"doc_id": ["b"], "price": [20], "label": [2]},
    ]
    assert lists[0]["context"] == {"qid": ["s1"]}
    assert "left out 1 event matching nothing that was shown" in caplog.text
    assert "they come after the showing: dwell, timestamp" in caplog.text
    assert "'hover' 1" in caplog.text


def test_table_of_events_without_rows_is_refused(convert):
    with pytest.raises(DataError, match="there are no rows"):
        convert("qid,doc_id,action\n", action="action")


def test_table_with_each_documents_last_action_keeps_its_clicks(convert):
    table = "qid,doc_id,action,dwell\n1,a,,\n1,b,click,5\n1,c,purchase,9\n1,d,impression,\n"
    assert column(convert(table, action="action", grades=GRADES), "label") == [[0], [1], [2], [0]]
    assert "dwell" not in names(convert.config)


def ubi_event(action, object_id=None, ordinal=None):
    attributes = {
        "object": {"object_id": object_id},
        "position": {"ordinal": ordinal, "xy": {"y": ordinal}},
    }
    event = {"action_name": action, "query_id": "s1", "timestamp": "2026-03-01T10:00:00Z"}
    return event | ({"event_attributes": attributes} if object_id else {})


UBI_EVENTS = [
    ubi_event("search"),
    ubi_event("impression", "a", 1),
    ubi_event("impression", "b", 2),
    ubi_event("click", "b", 2),
]
UBI_DOCUMENTS = [
    {"doc_id": ["a"], "position": [1], "label": [0]},
    {"doc_id": ["b"], "position": [2], "label": [1]},
]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda row: [row],
        lambda row: [{"index": {"_index": "ubi"}}, row],
        lambda row: [{"_index": "ubi", "_id": "1", "_source": row}],
    ],
    ids=["plain", "bulk", "dump"],
)
def test_ubi_logs_are_read_as_they_are(convert, tmp_path, wrap):
    def written(rows):
        return "".join(json.dumps(line) + "\n" for row in rows for line in wrap(row))

    assert convert(written(UBI_EVENTS), "ubi.jsonl")[0]["examples"] == UBI_DOCUMENTS
    assert convert.config.with_role("position")

    query = {"query_id": "s1", "user_query": "red tent", "query_response_hit_ids": ["a", "b"]}
    (stored,) = convert(written([query]), "queries.jsonl", events="ubi.jsonl")
    assert stored["examples"] == UBI_DOCUMENTS
    assert stored["context"]["user_query"] == ["red tent"]


def test_labelled_table_with_ubis_columns_follows_its_config(convert):
    name = "event_attributes.object.object_id"
    config = rankview.FeatureConfig([], [rankview.Feature(name, "string")])
    lists = convert(f"qid,action_name,{name},label\n1,click,a,1\n1,click,a,0\n", features=config)
    assert column(lists, name) == [["a"], ["a"]]


def test_labels_equal_those_of_pandas(tmp_path):
    random = np.random.default_rng(0)
    shown = pd.DataFrame({"qid": np.arange(600) // 6, "doc_id": np.arange(600) % 6})
    events = shown.sample(500, replace=True, random_state=0)
    events["action"] = random.choice(list(GRADES), 500)
    highest = events.action.map(GRADES).groupby(level=0).max()
    rankview.convert([shown[:250], shown[250:]], "out", events=events, grades=GRADES)
    labels = [label for (label,) in column(lists_in("out"), "label")]
    assert labels == highest.reindex(shown.index, fill_value=0).tolist()


def test_join_adds_tables_to_the_query_or_to_the_documents(convert, caplog):
    joins = [
        "users.csv:user_id",
        "items.jsonl:item_id",
        "brands.csv:maker.brand=name",
        (pd.read_csv("prices.csv"), ["user_id", "doc_id"]),
    ]
    first, anonymous = convert(SHOWN, join=joins)
    assert first["context"] == {
        "query_id": ["s1"],
        "user_id": ["u1"],
        "age": [30],
        "user_price": [5],
    }
    assert anonymous["context"] == {"query_id": ["s2"]}
    assert first["examples"][1] == {
        "doc_id": ["7"],
        "price": [20],
        "maker.brand": ["y"],
        "fame": [1.5],
        "offer": [2],
    }
    assert column([anonymous], "offer") == [None, None]
    assert "users.csv: 1 row is not in" in caplog.text


@pytest.mark.parametrize(
    ("join", "error", "words"),
    [
        ("users.csv", UsageError, "as in users.csv:user_id"),
        ("s3://shop/users.csv", UsageError, "as in users.csv:user_id"),
        ("users.csv:usr_id", DataError, "no column 'usr_id' to join .* Did you mean 'user_id'"),
        ("brands.csv:user_id", DataError, "write the key as user_id=COLUMN"),
        ("brands.csv:user_id=name", DataError, "none of the ids .* such as 'u1'"),
        ("prices.csv:user_id", DataError, "line 3, column 'doc_id': the id 'u1' is also in"),
    ],
)
def test_join_that_cannot_be_right_is_refused(convert, join, error, words):
    with pytest.raises(error, match=words):
        convert(SHOWN, join=join)


def test_documents_are_joined_by_their_only_id_and_a_forgotten_join_is_named(convert):
    news = pd.DataFrame({"news_id": ["a", "7"], "words": [5, 6]})
    assert column(convert(SHOWN, documents=news), "words") == [[5], [6], [5], [6]]
    with pytest.raises(DataError, match="no column 'words'.* another table, add that with"):
        convert(SHOWN, features=convert.config)


def test_flags_and_a_settings_file_give_the_same_lists(cli, tmp_path):
    (tmp_path / "shown.csv").write_text(SHOWN)
    (tmp_path / "settings.yaml").write_text(
        "events: events.csv\njoin: ['users.csv:user_id', 'prices.csv:user_id,doc_id']\n"
    )
    joins = ["--join", "users.csv:user_id", "--join", "prices.csv:user_id,doc_id"]
    by_flags = cli("cat", "shown.csv", "--events", "events.csv", *joins).stdout
    assert '"offer": [2]' in by_flags
    assert cli("cat", "shown.csv", "--settings", "settings.yaml").stdout == by_flags
