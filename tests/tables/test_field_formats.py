"""The layouts of other ranking tools."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError, Feature, FeatureConfig
from tests.support.environment import ROOT
from tests.support.lists import column, lists_in

CASES = ROOT.parent / "shared/cases"

PLAIN = "2 1:0.5\n0 1:0.25\n1 1:0.75\n0 1:1\n0 1:2\n"


def sizes(lists):
    return [len(record["examples"]) for record in lists]


def shared(lists, name):
    return [record["context"].get(name) for record in lists]


def roles(config):
    return {feature.name: feature.role for feature in (*config.context, *config.examples)}


@pytest.mark.parametrize(
    "text",
    [
        "# qid:1: red tent*1\n# qid:2: mug\n\n1 qid:1 1:1 # a\n0 qid:1 1:2 #b\n1 qid:2 1:1 #\ta\n",
        "1 qid:1 1:1 # a red tent\n0 qid:1 1:2 # b\tred tent\n1 qid:2 1:1 # a mug\n",
    ],
)
def test_comments_give_document_ids_and_the_querys_words(convert, caplog, text):
    lists = convert(text, "a.txt")
    assert column(lists, "doc_id") == [["a"], ["b"], ["a"]]
    assert shared(lists, "query") == [["red tent"], ["mug"]]
    assert roles(convert.config) == {"qid": "id", "query": "text", "doc_id": "id", "1": "numeric"}
    assert not caplog.text


def test_comments_that_are_neither_are_named_in_a_note(convert, caplog):
    lists = convert("1 qid:1 1:1 # a Big tent\n0 qid:1 1:2 # b Peg\n", "a.txt")
    assert (column(lists, "doc_id"), shared(lists, "query")) == ([["a"], ["b"]], [None])
    assert "2 comments was not used, such as 'Big tent'" in caplog.text
    assert (
        column(convert("1 qid:1 1:1 # to check\n0 qid:1 1:2 # to do\n", "a.txt"), "doc_id")
        == [None] * 2
    )
    assert "such as 'to check'" in caplog.text


def test_null_is_missing_and_absent_is_zero_under_either_default(convert, tmp_path):
    text = "1 qid:1 1:1 2:NULL\n0 qid:1 1:2\n0 qid:1 1:3 2:4\n"
    convert(text, "a.txt")
    with_zero = FeatureConfig(examples=[Feature("2", "float32", 0, 1)])
    for config in (convert.config, with_zero):
        convert(text, "a.txt", features=config)
        np.testing.assert_equal(
            rankview.read_dataframe(tmp_path / "out", config)["2"].values, [math.nan, 0, 4]
        )


@pytest.mark.parametrize("groups", ["a.txt.group", "a.query"])
@pytest.mark.parametrize("text", [PLAIN, PLAIN.replace(" 1:", ","), PLAIN.replace(" 1:", "\t")])
def test_side_files_give_lists_weights_and_positions(convert, tmp_path, groups, text):
    (tmp_path / groups).write_text("2\n3\n")
    (tmp_path / "a.txt.weight").write_text("5\n0.5\n")
    (tmp_path / "a.txt.position").write_text("1\n2\n1\n2\n4\n")
    lists = convert(text, "a.txt")
    assert (sizes(lists), shared(lists, "weight")) == ([2, 3], [[5], [0.5]])
    assert column(lists, "label")[0] + column(lists, "1")[0] == [2, 0.5]
    assert column(lists, "position") == [[1], [2], [1], [2], [4]]
    assert [feature.name for feature in convert.config.examples if feature.is_input] == ["1"]
    assert FeatureConfig.load(tmp_path / "out/features.yaml") == convert.config

    (tmp_path / "a.txt.weight").write_text("1\n2\n3\n4\n5\n")
    assert column(convert(text, "a.txt"), "weight") == [[1], [2], [3], [4], [5]]
    for weights, message in (
        ("1\n2\n3\n", "it has 3 weights"),
        ("1\n-2\n", "line 2: this is not a weight"),
    ):
        (tmp_path / "a.txt.weight").write_text(weights)
        with pytest.raises(DataError, match=f"a.txt.weight.*{message}"):
            convert(text, "a.txt")


def test_weights_for_each_list_go_with_query_ids_too(convert, tmp_path):
    (tmp_path / "a.txt.weight").write_text("5\n7\n")
    lists = convert("# note\n1 qid:9 1:1\n0 qid:9 1:2\n\n1 qid:4 1:1\n", "a.txt")
    assert shared(lists, "weight") == [[5], [7]]


def test_weights_for_each_list_go_with_a_side_table_too(convert, tmp_path):
    (tmp_path / "a.txt.weight").write_text("5\n7\n")
    (tmp_path / "queries.csv").write_text("qid,device\n9,phone\n4,desk\n")
    rows = "1 qid:9 1:1\n0 qid:9 1:2\n1 qid:4 1:1\n"
    lists = convert(rows, "a.txt", queries=tmp_path / "queries.csv")
    assert shared(lists, "weight") == [[5], [7]]


def test_ignoring_the_query_id_is_refused(convert):
    with pytest.raises(DataError, match="'qid' is the query id, so it cannot be ignored"):
        convert("qid,label,x\n1,1,2\n1,0,3\n", "a.csv", ignore=["qid"])


def test_side_files_are_never_data(tmp_path):
    (tmp_path / "a.txt").write_text(PLAIN)
    (tmp_path / "a.txt.group").write_text("2\n3\n")
    for number, paths in enumerate([tmp_path / "a*", sorted(tmp_path.iterdir()), tmp_path]):
        assert rankview.convert(paths, tmp_path / str(number)).documents == {"": 5}
    with pytest.raises(DataError, match="Name the data file beside it"):
        rankview.convert(tmp_path / "a.txt.group", tmp_path / "out")


@pytest.mark.parametrize("header", ["", "g\ty\turl\tc\tw\tbm25\tid\n"])
def test_catboost_description_names_the_columns(convert, tmp_path, header):
    description = (
        "0\tGroupId\n1\tTarget\n2\tAuxiliary\n3\tCateg\tshop\n4\tGroupWeight\n6\tSampleId\n"
    )
    (tmp_path / "train.cd").write_text(description)
    (record,) = convert(header + "7\t1\tu\t10\t2\t0.5\td1\n7\t0\tv\t11\t2\t1.5\td2\n", "test.tsv")
    assert record["context"] == {"qid": ["7"], "group_weight": [2]}
    assert record["examples"][0] == {
        "doc_id": ["d1"],
        "shop": ["10"],
        "bm25" if header else "5": [0.5],
        "label": [1],
    }


@pytest.mark.parametrize("options", [{}, {"query": "7"}])
def test_first_row_of_data_is_never_taken_for_a_header(convert, options):
    text = "7,0.5,1\n7,0.25,0\n"
    with pytest.raises(DataError, match="line 1: the first row looks like data.*columns="):
        convert(text, **options)
    for content in (text, "QID,x,label\n" + text):
        assert column(convert(content, columns=["qid", "x", "label"]), "x") == [[0.5], [0.25]]
    with pytest.raises(DataError, match="3 cells, and `columns=` names 2"):
        convert(text, columns=["qid", "x"])


def test_grades_map_words_and_are_kept_in_the_config(convert, tmp_path):
    text = "qid,x,label\n1,1,Exact\n1,2, no\n1,3,\n"
    with pytest.raises(DataError, match='line 2, column .label.*grades={"Exact": N, " no": N}'):
        convert(text)
    assert column(convert(text, grades={"exact": 2, "No": 0}), "label") == [[2], [0], None]
    assert (tmp_path / "out/features.yaml").read_text().startswith("version: 2")
    config = FeatureConfig.load(tmp_path / "out/features.yaml")
    assert config == convert.config
    assert column(convert("qid,x,label\n1,1,NO\n1,1,1\n", features=config), "label") == [[0], [1]]
    with pytest.raises(DataError, match="line 2, column 'label': the label 'Maybe' has no grade"):
        convert("qid,x,label\n1,1,Maybe\n", features=config)
    assert column(convert("qid,label\n1,-1\n1,1\n", grades={"-1": 0, "1": 0.5}), "label") == [
        [0],
        [0.5],
    ]
    convert("qid,x,label\n1,1,1\n")
    assert (tmp_path / "out/features.yaml").read_text().startswith("version: 1")


def test_a_list_for_each_combination_of_columns(convert, caplog):
    text = "query,session_id,x,clicked\na|b,c,1,1\na,b|c,2,0\na,d,3,1\na,d,4,0\n"
    with pytest.raises(DataError, match=r'query=\["query", "session_id"\]'):
        convert(text)
    assert sizes(convert(text, query="query")) == [1, 3]
    assert "may become one list" in caplog.text
    for query in ("query,session_id", ["query", "session_id"]):
        lists = convert(text, query=query)
        assert shared(lists, "qid") == [["a\\|b|c"], ["a|b\\|c"], ["a|d"]]
    assert roles(convert.config) == {
        "qid": "id",
        "query": "text",
        "session_id": "id",
        "x": "numeric",
    }
    assert convert(text, features=convert.config) == lists


@pytest.mark.parametrize("name", ["query", "Query Text"])
def test_words_that_serve_as_the_id_are_also_text(convert, name):
    text = f"{name},docno,title,rating\ntent,1,Red tent,3\ntent,2,Blue mug,0\n"
    lists = convert(text)
    assert lists[0]["context"] == {"qid": ["tent"], name: ["tent"]}
    assert roles(convert.config) == {"qid": "id", name: "text", "docno": "id", "title": "text"}
    assert convert.config.label.name == "rating"
    assert convert(text, features=convert.config) == lists
    assert convert(text.replace("\ntent", "\n17"))[0]["context"] == {name: ["17"]}


@pytest.mark.parametrize("row", ["kettle", "kettle,,"])
def test_query_without_documents_is_left_out_with_a_note(convert, caplog, row):
    text = f"query,docid,rating\ntent,1,3\n{row}\nmug,2,1\nmug,3,\n"
    assert sizes(convert(text)) == [1, 2]
    assert "1 query without documents: 'kettle'" in caplog.text
    with pytest.raises(DataError, match="line 6, column 'rating'"):
        convert(text + "mug,4,-1\n")


NESTED = [
    {
        "qid": 1,
        "device": "phone",
        "docs": [{"id": "a", "price": 8, "label": 1}, {"id": "b", "price": 8}],
    },
    {"qid": 2, "device": "phone", "docs": []},
    {"qid": 1, "device": "phone", "docs": [{"id": "a", "price": 2.5, "label": 0}]},
]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, NESTED)),
        "\n".join(json.dumps(record, indent=1) for record in NESTED),
        json.dumps(NESTED),
        json.dumps(NESTED, indent=2),
    ],
    ids=["lines", "indented objects", "array", "indented array"],
)
def test_each_json_object_with_documents_is_one_list(convert, caplog, text):
    lists = convert(text, "a.json")
    assert [record["context"] for record in lists] == [{"qid": ["1"], "device": ["phone"]}] * 2
    assert (column(lists, "price"), convert.config.document_id.name) == ([[8], [8], [2.5]], "id")
    assert "1 query without documents: 2" in caplog.text


def test_json_array_of_rows_bare_or_in_a_wrapper(convert):
    rows = [{"qid": q, "x": x, "label": 1} for q, x in (("a", 1), ("b", 2), ("a", 3))]
    for value in (rows, {"data": rows}):
        assert column(convert(json.dumps(value), "a.json"), "x") == [[1], [3], [2]]
    with pytest.raises(DataError, match="object 2, column 'qid': the row has no query"):
        convert(json.dumps([rows[0], {"x": 1}]), "a.json")
    with pytest.raises(DataError, match="not closed"):
        convert(json.dumps(rows)[:-1], "a.json")


def test_output_of_cat_converts_to_the_same_lists(convert, cli, tmp_path):
    table = {
        "qid": ["a", "a", "b", "b"],
        "shop": ["1.5", "1.5", "2024-01-01", "2024-01-01"],
        "raw": [b"\xff", b"x", b"\xfe", None],
        "x": [math.inf, 1.0, 2.0, None],
        "v": [[1, 2], [3], [], [4]],
        "label": [1, 0, 0, 2],
    }
    config = rankview.convert(table, tmp_path / "first").config
    printed = cli("cat", tmp_path / "first").stdout
    convert(printed, "a.jsonl")
    assert cli("cat", tmp_path / "out").stdout == printed
    assert convert.config == config


def test_sparse_file_takes_space_for_its_values_only(convert, tmp_path):
    rng = np.random.default_rng(0)
    matrix = np.zeros((600, 3000), np.float32)
    for row in matrix:
        row[rng.choice(3000, 10, replace=False)] = rng.integers(1, 99, 10) / 4
    matrix[0, 6] = math.nan
    text = "".join(
        f"{n % 3} qid:{n % 50} "
        + " ".join(f"{index + 1}:{row[index]}" for index in np.flatnonzero(row))
        + "\n"
        for n, row in enumerate(matrix)
    ).replace("nan", "NULL")
    expected = pd.DataFrame(
        matrix[np.argsort(np.arange(600) % 50, kind="stable")], columns=map(str, range(1, 3001))
    )
    lists = convert(text, "a.txt")
    assert sum(path.stat().st_size for path in tmp_path.glob("out/lists*")) < 3 * len(text)
    for config in (convert.config, None):
        frame = rankview.read_dataframe(tmp_path / "out", config).drop(columns=["qid", "label"])
        np.testing.assert_equal(
            frame.reindex(columns=expected.columns, fill_value=0).values, expected.values
        )
    config = convert.config
    assert str(convert(text, "a.txt", features=config)) == str(lists)

    few = convert("1 qid:1 7:2 9999:1\n0 qid:1\n", "a.txt", features=config)
    assert few[0]["examples"] == [{"7": [2], "label": [1]}, {"label": [0]}]
    assert rankview.verify(tmp_path / "out", config)["ok"]
    assert column(convert(text.replace("NULL", "3"), "a.txt", categorical=["7"]), "7")[:2] == [
        ["3"],
        ["0"],
    ]


@pytest.mark.parametrize("width", [3, 100])
def test_scipy_matrix_with_weights_as_an_array(tmp_path, width):
    import scipy.sparse

    dense = np.eye(30, width) * 1.5
    keys = {"query": np.arange(30) // 3, "label": np.arange(30) % 2, "weight": np.arange(30) / 2}
    result = rankview.convert(scipy.sparse.csc_matrix(dense), tmp_path / "o", **keys)
    (batch,) = rankview.read_batches(result.files, result.config, batch_size=99)
    np.testing.assert_equal(batch.matrix(), dense[:, :30])
    assert roles(result.config)["weight"] == "weight"
    assert batch.values("weight").tolist() == list(keys["weight"])


@pytest.mark.parametrize(
    ("name", "options", "expected", "values"),
    [
        ("header-like-zlib.csv", {}, [2], {"XGB_score": 0.5}),
        ("versions.csv", {}, [2], {"app_version": "1.2.10"}),
        ("warehouse-times.csv", {}, [2], {"seen": 1710496800}),
        ("comma-in-cell.csv", {"categorical": "sizes"}, [2], {"sizes": "38,40"}),
        ("large-floats.csv", {}, [3], {"ts": 1700000000}),
        ("nested.jsonl", {}, [2], {"query": "tent", "price": 80}),
        ("query-text-is-only-id.csv", {}, [2, 2], {"qid": "red tent", "query": "red tent"}),
        ("click-sessions-same-query.csv", {"query": "query,session_id"}, [2, 2, 2], {}),
        (
            "word-labels.tsv",
            {"grades": {"Exact": 2, "Partial": 1, "Irrelevant": 0}},
            [2, 2],
            {"label": 2},
        ),
        ("quepid-unrated-query-row.csv", {"label": "rating"}, [2, 2], {"rating": 3}),
        ("ranklib-comment-docid.txt", {}, [2, 2], {"doc_id": "501", "query": "red tent"}),
        ("ranklib-judgments-no-features.txt", {}, [2, 2], {"doc_id": "501", "query": "red tent"}),
        ("letor4-null-values.txt", {}, [2, 2], {"1": 2, "2": None}),
        ("xgboost-groups.train", {}, [2, 2], {"2": 3}),
        ("lightgbm-side-files.txt", {}, [2, 2], {"weight": 5, "position": 1}),
        ("lightgbm-headerless.csv", {}, [2, 2], {"label": 2, "1": 0.5}),
        ("catboost-headerless.tsv", {}, [2, 2], {"qid": "7", "5": 1, "3": None}),
    ],
)
@pytest.mark.skipif(not CASES.is_dir(), reason="../shared/cases is not beside the checkout")
def test_shared_cases(tmp_path, name, options, expected, values):
    rankview.convert(CASES / name, tmp_path / "o", **options)
    lists = lists_in(tmp_path / "o")
    first = lists[0]["context"] | lists[0]["examples"][0]
    assert (sizes(lists), {key: first.get(key, [None])[0] for key in values}) == (expected, values)


def test_header_may_hold_numbers_and_data_may_hold_a_keys_name(convert):
    assert column(convert("search,2023,2025\na,1,2\n", query="search"), "2025") == [[2]]
    with pytest.raises(DataError, match="line 1: the first row looks like data"):
        convert("7,tent,0.5\n7,query,0.25\n7,mug,1\n")
