"""Logs with a row for each search, and nested objects."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import rankview
from rankview import DataError
from rankview.tables.shapes import _array_rows
from tests.support.lists import column, lists_in

SEARCHES = [
    {"qid": 1, "user": "u1", "doc_id": ["a", "b", "c"], "bm25": [3.5, 2, 1], "label": [0, 1, 0]},
    {"qid": 2, "user": "u2", "doc_id": ["c", "a"], "bm25": [4, 0.5], "label": [1, 0]},
]
LABELS = [[0], [1], [0], [1], [0]]


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def changed(**columns):
    """Returns the searches with these values. None removes a column."""
    rows = [dict(row) for row in SEARCHES]
    for name, cells in columns.items():
        for number, row in enumerate(rows):
            row.pop(name) if cells is None else row.update({name: cells[number]})
    return rows


def as_csv(rows):
    def written(cell):
        return json.dumps(cell) if isinstance(cell, list) else cell

    cells = [{name: written(cell) for name, cell in row.items()} for row in rows]
    return pd.DataFrame(cells).to_csv(index=False)


def roles(config):
    return {feature.name: feature.role for feature, _ in config.placed()}


@pytest.fixture(params=["jsonl", "json", "csv", "pandas csv", "parquet", "frame", "frame of text"])
def convert_rows(request, tmp_path):
    """Returns the lists of some rows, saved in each way that a log can be."""

    def run(rows, **options):
        data = tmp_path / f"log.{request.param.split()[-1]}"
        match request.param:
            case "jsonl":
                data.write_text(json_lines(rows))
            case "json":
                data.write_text(json.dumps(rows, indent=1))
            case "csv":
                data.write_text(as_csv(rows))
            case "pandas csv":
                pd.DataFrame(rows).to_csv(data, index=False)
            case "parquet":
                pyarrow.parquet.write_table(pa.Table.from_pylist(rows), data)
            case "frame":
                data = pd.DataFrame(rows)
            case "frame of text":
                data.write_text(as_csv(rows))
                data = pd.read_csv(data)
        run.config = rankview.convert(data, tmp_path / "out", overwrite=True, **options).config
        return lists_in(tmp_path / "out")

    return run


def test_row_of_arrays_is_a_list_in_the_order_shown(convert_rows):
    lists = convert_rows(SEARCHES)
    assert [stored["context"] for stored in lists] == [
        {"qid": ["1"], "user": ["u1"]},
        {"qid": ["2"], "user": ["u2"]},
    ]
    assert column(lists, "doc_id") == [["a"], ["b"], ["c"], ["c"], ["a"]]
    assert column(lists, "bm25") == [[3.5], [2], [1], [4], [0.5]]
    assert column(lists, "label") == LABELS
    assert column(lists, "position") == [[1], [2], [3], [1], [2]]
    assert roles(convert_rows.config)["position"] == "position"
    assert convert_rows(SEARCHES, features=convert_rows.config) == lists


@pytest.mark.parametrize(
    ("ids", "clicked", "labels"),
    [
        ([["a", "b", "c"], ["c", "a"]], [["b"], ["c"]], LABELS),
        ([["a", "b", "c"], ["c", "a"]], [[], ["a", "c"]], [[0], [0], [0], [1], [1]]),
        ([[907, 908, 909], [909, 907]], [[908], [909]], LABELS),
        ([[0, 1, 2], [2, 0]], [[1], [2]], LABELS),
        ([[0, 1, 2], [1, 0]], [[0, 1, 0], [1, 0]], LABELS),  # These are grades.
        ([["a", "b", "c"], ["c", "a"]], [[False, True, False], [True, False]], LABELS),
        ([["a", "b", "c"], ["c", "a"]], ["b", "c"], LABELS),
    ],
)
def test_label_is_a_grade_for_each_document_or_the_clicked_ids(convert_rows, ids, clicked, labels):
    assert column(convert_rows(changed(doc_id=ids, label=clicked)), "label") == labels


def test_column_of_positions_wins_over_the_order(convert_rows):
    lists = convert_rows(changed(rank=[[4, 2, 3], [1, 0]]), position="rank")
    assert column(lists, "rank") == [[4], [2], [3], [1], [0]]
    assert "position" not in roles(convert_rows.config)
    assert column(convert_rows(SEARCHES, ignore="position"), "position") == [None] * 5


def test_labels_or_positions_make_a_list_without_document_ids(convert_rows):
    lists = convert_rows(changed(doc_id=None))
    assert [len(stored["examples"]) for stored in lists] == [3, 2]
    unlabelled = convert_rows(changed(doc_id=None, label=None), features=convert_rows.config)
    assert column(unlabelled, "bm25") == column(lists, "bm25")


def test_arrays_of_another_length_belong_to_the_query(convert_rows):
    lists = convert_rows(changed(seen=[["x"], ["x", "y", "z"]]))
    assert [stored["context"]["seen"] for stored in lists] == [["x"], ["x", "y", "z"]]


def test_gap_at_the_start_of_an_array_keeps_the_others_in_place(convert_rows):
    lists = convert_rows(changed(bm25=[[None, 2.5, 1], [None, 0.5]]))
    assert column(lists, "bm25") == [None, [2.5], [1], None, [0.5]]


def test_each_document_can_have_a_vector_or_a_gap(convert):
    rows = changed(vector=[[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 0]]], bm25=[[1, None, 3], None])
    for content, name in ((json_lines(rows), "log.jsonl"), (as_csv(rows), "log.csv")):
        lists = convert(content, name)
        assert column(lists, "vector") == [[1, 2], [3, 4], [5, 6], [7, 8], [9, 0]]
        assert column(lists, "bm25") == [[1], None, [3], None, None]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"bm25": [[1, 2, 3], [1]]}, "line 2, column 'bm25': it has 1 value, and 'doc_id' has 2"),
        ({"label": [[0, 1, 0], [1]]}, "line 2, column 'label': it has 1 value"),
        ({"label": [["x"], ["y"]]}, "line 1, column 'label': this is neither a label for each"),
    ],
)
def test_arrays_that_do_not_line_up_are_refused(convert, columns, words):
    with pytest.raises(DataError, match=words):
        convert(json_lines(changed(**columns)), "log.jsonl")


def test_what_is_left_out_is_counted(convert, caplog):
    rows = changed(label=[["b", "gone"], ["c"]], bought=[["b"], []])
    rows.append({"qid": 3, "user": "u1", "doc_id": [], "bm25": [], "label": []})
    assert column(convert(json_lines(rows), "log.jsonl"), "label") == LABELS
    assert "bought" not in roles(convert.config)
    assert "left out 1 id in 'label' that the list did not show" in caplog.text
    assert "left out 'bought', whose ids are among those shown" in caplog.text
    assert "left out 1 query without documents: 3" in caplog.text


def test_each_row_is_its_own_list_in_batches_of_any_size(convert, monkeypatch):
    content = json_lines(changed(qid=None, query=["tent", "tent"]) * 3)
    whole = convert(content, "log.jsonl")
    assert [len(stored["examples"]) for stored in whole] == [3, 2] * 3
    monkeypatch.setattr(_array_rows, "BATCH_BYTES", 50)
    assert convert(content, "log.jsonl") == whole


def test_single_values_in_arrays_stay_rows(convert):
    rows = [{"qid": 1, "doc_id": [name], "label": 1} for name in "ab"]
    assert len(convert(json_lines(rows), "log.jsonl")) == 1


def test_list_that_would_fill_memory_is_refused(convert):
    row = {"qid": 1, "doc_id": list(range(20_000)), "about": "x" * 100_000}
    with pytest.raises(DataError, match="line 1: .* over the limit of 1 GiB"):
        convert(json_lines([row]), "log.jsonl")


def test_news_log_with_ids_and_labels_in_one_cell(convert):
    options = {"columns": ["qid", "user_id", "impressions"], "doc_id": "impressions"}
    lists = convert("1\tU1\tN-5-0 N6-1 N7-0\n2\tU2\tN6-1  N8-0\n", "log.tsv", **options)
    assert column(lists, "impressions") == [["N-5"], ["N6"], ["N7"], ["N6"], ["N8"]]
    assert column(lists, "label") == LABELS
    assert len(convert("1\tU1\tN5 N6 N7\n", "log.tsv", **options)[0]["examples"]) == 3
    with pytest.raises(DataError, match="line 3, column 'impressions': 'N9' lacks its label"):
        convert("1\tU\tN5-0 N6-1\n2\tU\tN5-0 N6-1\n3\tU\tN5-1 N9\n", "log.tsv", **options)


def test_news_log_with_arrays_finds_its_columns_and_its_articles(tmp_path, caplog):
    log = {
        "impression_id": [71, 72],
        "article_id": [None, 5],  # The one that was being read.
        "article_ids_inview": [[5, 6, 7], [7, 5]],
        "article_ids_clicked": [[6], [7]],
    }
    articles = pd.DataFrame({"article_id": [5, 6, 7], "words": [50, 60, 70]})
    rankview.convert(pa.table(log), tmp_path / "out", documents=articles)
    lists = lists_in(tmp_path / "out")
    assert [stored["context"]["qid"] for stored in lists] == [["71"], ["72"]]
    assert column(lists, "article_ids_clicked") == LABELS
    assert column(lists, "words") == [[50], [60], [70], [70], [50]]
    rankview.convert(pa.table(log), tmp_path / "other", join=(articles, "article_id"))
    assert "is not the documents' id. For that, write 'article_ids_inview'" in caplog.text


def test_array_of_objects_in_parquet_is_a_list(tmp_path):
    documents = [{"id": "a", "item": {"price": 5}, "clicked": 1}, {"id": "b", "clicked": 0}]
    table = pa.Table.from_pylist([{"qid": 1, "results": documents, "other": [{"x": 1}]}])
    pyarrow.parquet.write_table(table, tmp_path / "log.parquet")
    config = rankview.convert(tmp_path / "log.parquet", tmp_path / "out", ignore="other").config
    assert column(lists_in(tmp_path / "out"), "item.price") == [[5], None]
    assert (config.document_id.name, config.label.name) == ("id", "clicked")


NESTED = [
    {"qid": 1, "label": 1, "item": {"price": 5, "maker": {"name": "x"}}, "day": "2026-03-01"},
    {"qid": 1, "label": 0, "item": {"price": 7, "parts": [{"n": 1}]}, "day": "2026-03-02"},
]


@pytest.mark.parametrize("rows", [NESTED[:1], NESTED], ids=["by Arrow", "line by line"])
def test_nested_objects_get_dotted_names(convert, caplog, rows):
    lists = convert(json_lines(rows), "log.jsonl", categorical="day")
    assert lists[0]["examples"][0] == {
        "item.price": [5],
        "item.maker.name": ["x"],
        "day": ["2026-03-01"],
        "label": [1],
    }
    assert ("nested: item.parts" in caplog.text) == (len(rows) == 2)
    convert(json_lines(rows), "log.jsonl", ignore="item")
    assert roles(convert.config).keys() == {"qid", "day", "label"}


def test_two_keys_with_one_dotted_name_are_refused(convert):
    with pytest.raises(DataError, match="line 1, column 'a.b': an inner key gets the name"):
        convert('{"qid": 1, "a.b": 1, "a": {"b": 2}}\n', "log.jsonl")
