"""`score` on input that is less complete than the training data."""

import datetime
import math
import shutil

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError
from rankview.exports import write_version
from tests.support.models import linear_model


def model_for(folder, text, **options):
    """Its score is the sum of the features' z-scores."""
    (folder / "train").write_text(text)
    converted = rankview.convert(folder / "train", folder / "lists", **options)
    model = linear_model(converted.files, converted.config, lambda signal: ":" not in signal.name)
    write_version(model, str(folder / "model"), saved_model=False)
    return folder / "model"


HEADER = "query,session_id,doc_id,x,n,brand,v\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The lower value of each number has the z-score -1, and the higher 1."""
    rows = "tent,1,a,0.5,1,elm,[1 1]\ntent,1,b,2.5,7,oak,[3 3]\n"
    return model_for(tmp_path_factory.mktemp("model"), HEADER + rows, query="query,session_id")


def scored(tmp_path, model, text, **options):
    (tmp_path / "new").write_text(text)
    return rankview.score(tmp_path / "new", model, **options)


def test_blank_cells_are_scored_as_missing_and_counted(model, tmp_path, caplog):
    rows = "mug,1,a,2.5,7,elm,[3 3]\nmug,1,b,,7,,[3 3]\nmug,2,c,2.5,,elm,[3 3]\nmug,2,d,,7,elm,\n"
    frame = scored(tmp_path, model, HEADER + rows)
    assert frame.score.tolist() == pytest.approx([4, 3, 3, 1], abs=1e-5)
    assert frame.query_id.tolist() == ["mug|1", "mug|1", "mug|2", "mug|2"]
    assert (
        "5 blank cells scored as missing, though training saw none: 2 in 'x', 1 in 'n'"
        in caplog.text
    )
    assert scored(tmp_path, model, HEADER + "mug,1,a,,,,\n").score.tolist() == [0]
    with pytest.raises(DataError, match="no column 'x'"):
        scored(tmp_path, model, HEADER.replace(",x,", ",y,") + rows)


def test_model_of_the_first_release_says_what_to_do_about_a_blank_integer(model, tmp_path):
    released = shutil.copytree(model, tmp_path / "released")
    (released / "assets.extra/signals.json").unlink()
    with pytest.raises(DataError, match="blank cells in 'n'.*Fill them in"):
        scored(tmp_path, released, HEADER + "mug,1,a,2.5,,elm,[3 3]\n")


def test_blank_id_stays_blank_and_only_data_without_ids_is_numbered(model, tmp_path, caplog):
    rows = "mug,1,2,1,1,elm,[1 1]\nmug,1,,1,1,elm,[1 1]\nmug,2,,1,1,elm,[1 1]\n"
    assert scored(tmp_path, model, HEADER + rows).doc_id.tolist() == ["2", "", ""]
    assert "The id is blank for 2 documents" in caplog.text
    names = HEADER.replace("doc_id", "other").strip().split(",")
    assert scored(tmp_path, model, rows, columns=names).doc_id.tolist() == ["1", "2", "1"]


def test_libsvm_feature_that_a_whole_file_lacks_is_named(tmp_path, caplog):
    model = model_for(tmp_path, "1 qid:1 1:5 2:5\n0 qid:1\n")
    frame = scored(tmp_path, model, "0 qid:7 1:5\n0 qid:7 1:NULL\n")
    assert frame.score.tolist() == pytest.approx([0, -1], abs=1e-5)
    assert "no row has 1 declared feature, read as 0: 2" in caplog.text


def test_request_of_plain_values_scores_as_its_table_does(model, tmp_path):
    documents = [
        {"doc_id": "a", "x": 2.5, "n": 7, "brand": "elm", "v": [3, 3]},
        {"x": None, "n": 7.0, "brand": "", "v": np.array([3.0, 1.0])},
        {"x": 1, "n": math.nan, "brand": None, "v": None},
        {"n": 2, "brand": "new"},
    ]
    rows = "mug,1,a,2.5,7,elm,[3 3]\nmug,1,b,,7,,[3 1]\nmug,1,c,1,,,\nmug,1,d,,2,new,\n"
    expected = scored(tmp_path, model, HEADER + rows).score.tolist()
    loaded = rankview.load_model(model)
    assert loaded.score(documents, {"query": "mug"}).tolist() == expected
    assert loaded.score(pd.read_csv(tmp_path / "new")).tolist() == expected
    assert loaded.score(
        [{"X": 2.5, "N": "7", "Brand": 3, "V": (3, 3)}], {"query": ""}
    ) == pytest.approx(4)
    assert loaded.score([]).shape == (0,)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": "cheap"}, "document 1, 'x': 'cheap' is not a number"),
        ({"x": 1e60}, "document 1, 'x'"),
        ({"n": "many"}, "document 1, 'n'"),
        ({"v": [1, 2, 3]}, "holds 3 values but is declared with length 2"),
        ({"X": 1}, "has both"),
    ],
)
def test_bad_request_names_the_value(model, change, words):
    with pytest.raises(DataError, match=words):
        rankview.load_model(model).score(
            [{"x": 1, "n": 1, "brand": "elm", "v": [1, 1]} | change], {"query": "mug"}
        )


def test_misspelled_key_is_not_taken_for_a_missing_value(model):
    with pytest.raises(DataError, match="no 'brand'.*Did you mean 'brandd'"):
        rankview.load_model(model).score(
            [{"x": 1, "n": 1, "brandd": "elm", "v": [1, 1]}], {"query": "mug"}
        )


@pytest.mark.parametrize(
    ("text", "options", "documents", "expected"),
    [
        ("1 qid:1 1:5 2:5\n0 qid:1\n", {}, [{1: 5}, {"1": math.nan, 2: 5}], None),
        ("1 qid:1 1:5 2:5\n0 qid:1\n", {}, [{1: 5}, {1: math.nan, 2: 5}], [0, 1]),
        (
            "qid,a,b,label\n1,0,0,0\n1,5,5,1\n",
            {"pack": True},
            [{"a": 5, "b": 5}, {"a": None, "b": 0}],
            [2, -1],
        ),
        (
            "qid,day,new,label\n1,2020-01-01,no,0\n1,2024-01-01,yes,1\n",
            {},
            [{"day": "2024-01-01", "new": "no"}],
            [1],
        ),
        (
            "qid,day,new,label\n1,2020-01-01,false,0\n1,2024-01-01,true,1\n",
            {},
            [{"day": datetime.date(2020, 1, 1), "new": False}],
            [-2],
        ),
    ],
)
def test_request_for_sparse_packed_and_date_columns(tmp_path, text, options, documents, expected):
    loaded = rankview.load_model(model_for(tmp_path, text, **options))
    if expected is None:
        with pytest.raises(DataError, match="has both"):
            loaded.score(documents)
    else:
        assert loaded.score(documents).tolist() == pytest.approx(expected, abs=1e-3)
