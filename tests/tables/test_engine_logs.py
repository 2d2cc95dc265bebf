"""The feature logs and the saved responses of Solr, OpenSearch and Elasticsearch."""

import json

import pandas as pd
import pytest

import rankview
from rankview import DataError
from tests.support.lists import column, lists_in

SOLR_CSV = """qid,id,score,label,{name}
1,a,2.5,1,"recency=0.5,rating=NaN,shop_id=1.6777216E7"
1,b,1.5,0,"recency=0.0,rating=4.0,shop_id=2.0"
"""


def hit(name, **values):
    entries = [
        {"name": key} | ({} if value is None else {"value": value}) for key, value in values.items()
    ]
    fields = {"_ltrlog": [{"main": entries}]}
    return {"_index": "shop", "_id": name, "_score": 1.0, "_source": {"a": 1}, "fields": fields}


HITS = [hit("a", title=9.5, body=None), hit("b", title=None, body=3.25)]
PLUGIN_RESPONSE = {
    "took": 3,
    "_shards": {"total": 1},
    "hits": {"total": {"value": 2}, "hits": HITS},
}
SOLR_DOCUMENTS = [
    {"id": "a", "score": 2.0, "_version_": 17, "[features]": "title=9.5,body=NaN"},
    {"id": "b", "score": 1.0, "_version_": 18, "[features]": "title=NaN,body=3.25"},
]


def solr_response(**params):
    header = {"status": 0, "QTime": 1} | ({"params": params} if params else {})
    return {"responseHeader": header, "response": {"numFound": 2, "docs": SOLR_DOCUMENTS}}


def roles(config):
    return {feature.name: feature.role for feature in config.examples}


@pytest.mark.parametrize("name", ["[features]", "[fv]", "my log"])
def test_solr_column_becomes_numbers_whatever_their_names_suggest(convert, name):
    lists = convert(SOLR_CSV.format(name=name))
    assert column(lists, "rating") == [None, [4.0]]
    assert roles(convert.config) == {
        "id": "id",
        "score": "baseline",
        **dict.fromkeys(["recency", "rating", "shop_id"], "numeric"),
    }
    assert column(lists, "shop_id") == [[2.0**24], [2.0]]


def test_column_that_the_user_names_stays_a_category(convert):
    convert(SOLR_CSV.format(name="[features]"), categorical="[features]")
    assert roles(convert.config)["[features]"] == "categorical"


def test_column_that_only_begins_like_a_log_stays_a_category(convert):
    convert('qid,size\n1,"w=3,h=4"\n1,large\n')
    assert roles(convert.config) == {"size": "categorical"}


def test_sparse_log_is_read_as_zeros_with_a_warning(convert, caplog):
    lists = convert("qid,[features]\n1,a:1.0 b:2.0\n1,b:3.0\n1,\n")
    assert column(lists, "a") == [[1.0], [0.0], [0.0]]
    assert "format=dense" in caplog.text


def test_damaged_log_is_refused_with_its_line(convert):
    with pytest.raises(DataError, match=r"line 3, column '\[features\]': 'b=' is not a feature"):
        convert('qid,[features]\n1,"a=1,b=2"\n1,"a=1,b="\n')


def test_logged_feature_wins_over_a_field_of_its_name(convert, caplog):
    lists = convert('qid,price,[features]\n1,80,"price=0.5,b=2"\n')
    assert column(lists, "price") == [[0.5]]
    assert "take the place of the columns price" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.jsonl", json.dumps({"qid": 7, "hits": HITS})),
        ("log.jsonl", json.dumps({"qid": 7, **PLUGIN_RESPONSE})),
        ("log.jsonl", json.dumps({"qid": 7, "response": PLUGIN_RESPONSE})),
        ("log.jsonl", "\n".join(json.dumps({"qid": 7, **one}) for one in HITS)),
        ("7.json", json.dumps(PLUGIN_RESPONSE, indent=2)),
        ("7.json", json.dumps({"took": 1, "responses": [PLUGIN_RESPONSE]})),
        ("log.json", json.dumps(solr_response(q="tent", qid="7"), indent=2)),
        ("log.json", json.dumps([solr_response(q="7")])),
        ("7.json", json.dumps(solr_response())),
    ],
    ids=range(9),
)
def test_saved_responses_join_to_judgments(convert, tmp_path, name, content):
    (tmp_path / "qrels").write_text("7 0 b 2\n")
    lists = convert(content, name, judgments=tmp_path / "qrels")
    assert column(lists, "title") == [[9.5], None]
    assert column(lists, "body") == [None, [3.25]]
    assert column(lists, "label") == [[0], [2]]
    assert sorted(roles(convert.config).values()) == ["baseline", "id", "numeric", "numeric"]


@pytest.mark.parametrize("name", ["fields", "fields._ltrlog"])
def test_plugin_log_in_a_frame(tmp_path, name):
    cells = [
        one["fields"] if name == "fields" else json.dumps(one["fields"]["_ltrlog"]) for one in HITS
    ]
    rankview.convert(pd.DataFrame({"qid": 1, name: cells}), tmp_path / "out")
    assert column(lists_in(tmp_path / "out"), "body") == [None, [3.25]]


def test_failed_search_is_refused(convert):
    failed = {"responseHeader": {"status": 400}, "error": {"msg": "no such store", "code": 400}}
    with pytest.raises(DataError, match=r"line 2: the search failed \(no such store\)"):
        convert(f"{json.dumps(solr_response(qid='1'))}\n{json.dumps(failed)}\n", "log.jsonl")
