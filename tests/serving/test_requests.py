"""`load_model`: the values that a request may hold, and the ways that a service may run it."""

import datetime
import math
import pickle
import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rankview
from rankview import DataError, Feature, FeatureConfig, tables
from rankview.exports import MODEL_PATH, write_version
from rankview.serving._request import RequestReader
from tests.support.environment import python
from tests.support.models import random_blend
from tests.support.random_data import random_records


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (2, 2),
        (np.float32(0.5), 0.5),
        (None, -1),
        (math.nan, -1),
        (math.inf, math.inf),
    ],
)
@pytest.mark.parametrize("row", [0, 1])
def test_a_request_of_floats_reads_any_cell_as_a_table_would(cell, value, row):
    config = FeatureConfig([], [Feature(name, "float32", -1, 1) for name in "ab"])
    documents = [{"a": 1.0, "b": 3.0}, {"b": 4.0, "a": 1.0}]
    documents[row]["a"] = cell
    expected = [[1, 3], [1, 4]]
    expected[row][0] = value
    batch = RequestReader(config).read(documents, {})
    assert batch.matrix().tolist() == expected


def read(feature, cells):
    reader = RequestReader(FeatureConfig([], [feature]))
    return reader.read([{feature.name: cell} for cell in cells], {}).values(feature.name).tolist()


NEW_YEAR = 1_704_067_200


@pytest.mark.parametrize(
    "cell",
    [
        *(np.datetime64("2024-01-01", unit) for unit in ("Y", "D", "s", "ms", "ns")),
        np.array(np.datetime64("2024-01-01", "ns")),
        pd.Timestamp("2024-01-01"),
        datetime.date(2024, 1, 1),
        "2024-01-01",
    ],
    ids=repr,
)
@pytest.mark.parametrize("gap", [None, np.datetime64("NaT"), pd.NaT], ids=repr)
def test_date_of_any_library_is_its_seconds(cell, gap):
    assert read(Feature("day", "int64", -1, 1), [gap, cell]) == [-1, NEW_YEAR]


def test_numpy_durations_scalars_and_series_are_read_as_pythons_own():
    seconds = Feature("dwell", "float32", -1, 1)
    assert read(seconds, [math.nan, np.timedelta64(2 * 10**9, "ns")]) == [-1, 2]
    assert read(Feature("n", "int64", -1, 1), [np.int8(3), pd.NA, np.uint64(4)]) == [3, -1, 4]
    assert read(Feature("s", "string", "", 1), [np.str_("a"), pd.NA]) == [b"a", b""]
    vector = Feature("v", "float32", 0, 3)
    assert read(vector, [pd.Series([1.0, 2.0], index=["a", "b"]), [3.0]]) == [1, 2, 0, 3, 0, 0]


@pytest.mark.parametrize(
    ("feature", "cells"),
    [
        (Feature("x", "float32", -1, 1), [1.0, 2.0, "cheap", 3.0]),
        (Feature("x", "float32", -1, 1), [1.0, None, {"a": 1}]),
        (Feature("x", "float32", -1, 1), [1.0, None, 10**400]),
        (Feature("x", "string", "", 1), ["a", "b", "\ud800"]),
        (Feature("x", "float32", 0, 2), [[1, 2], [1], [1, 2, 3]]),
    ],
)
def test_bad_cell_is_named_by_its_document_and_its_key(feature, cells):
    with pytest.raises(DataError, match="^document 3, 'x': "):
        read(feature, cells)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a blend that reads every kind of feature, and some lists for it."""
    folder = tmp_path_factory.mktemp("blend")
    model = random_blend(folder, seed=0)
    write_version(model, str(folder / "model"), saved_model=False)
    rankview.write_records(folder / "new", random_records(model.config, 1, [6]))
    return folder


@pytest.fixture(scope="module")
def request_and_scores(folder):
    """Returns the new list as a request, and the scores that its record gets."""
    config = rankview.load_model(folder / "model").config.inputs()
    (batch,) = rankview.read_batches(folder / "new", config, batch_size=1)
    documents = batch.to_arrow().to_pylist()
    for document in documents:
        for feature, _ in config.placed():
            if feature.columns:
                document |= dict(zip(feature.columns, document.pop(feature.name)))
            elif feature.length == 3 and math.isnan(document[feature.name][0]):
                document[feature.name] = None  # As in a table, a vector is whole or missing.
    return documents, rankview.score(folder / "new", folder / "model").score.tolist()


@pytest.mark.trains
def test_request_scores_as_its_record_and_its_table_do(folder, request_and_scores):
    documents, expected = request_and_scores
    model = rankview.load_model(folder / "model")
    frame = pd.DataFrame(documents)
    series = [row for _, row in frame.iterrows()]
    context = frame.filter(regex="^c").iloc[0]
    for request in (
        documents,
        frame,
        series,
        pd.Series(documents),
        pa.Table.from_pylist(documents),
    ):
        assert model.score(request).tolist() == expected
    assert model.score(frame.filter(regex="^e"), context).tolist() == expected
    table = rankview.score(frame.assign(qid="q"), folder / "model")
    assert table.score.tolist() == expected


@pytest.mark.parametrize("documents", [{"e0": 1}, [1, 2], pd.Series({"e0": 1}), None, "text"])
@pytest.mark.trains
def test_documents_of_another_shape_get_a_plain_error(folder, documents):
    with pytest.raises(DataError, match="list of dicts"):
        rankview.load_model(folder / "model").score(documents)


@pytest.mark.trains
def test_pickle_holds_the_whole_model_and_threads_share_it(folder, request_and_scores, tmp_path):
    documents, expected = request_and_scores
    copy = shutil.copytree(folder / "model", tmp_path / "model")
    pickled = pickle.dumps(rankview.load_model(copy))
    shutil.rmtree(copy)
    model = pickle.loads(pickled)
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(model.score, [documents] * 12):
            assert scores.tolist() == expected


@pytest.mark.trains
def test_scoring_needs_no_tensorflow_and_survives_a_fork(folder, request_and_scores, tmp_path):
    (tmp_path / "request").write_bytes(pickle.dumps(request_and_scores))
    program = """
        import os, pickle, signal, sys
        import rankview
        from rankview.cli import main

        folder, scratch = sys.argv[1:]
        documents, expected = pickle.load(open(f"{scratch}/request", "rb"))
        model = rankview.load_model(f"{folder}/model")
        assert model.score(documents).tolist() == expected
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(model.score(documents).tolist() != expected)
        assert os.wait()[1] == 0

        options = ["--model", f"{folder}/model", "--out", f"{scratch}/scores.csv", "--explain"]
        assert main(["score", f"{folder}/new", *options]) == 0
        assert not {"tensorflow", "lightgbm"} & set(sys.modules)
    """
    python("-c", textwrap.dedent(program), folder, tmp_path)


@pytest.mark.trains
def test_damaged_model_is_an_error_and_not_a_reason_to_load_the_graph(folder, tmp_path, cli):
    copy = shutil.copytree(folder / "model", tmp_path / "model")
    (copy / MODEL_PATH).write_bytes((copy / MODEL_PATH).read_bytes()[:-100])
    result = cli("score", folder / "new", "--model", copy, "--out", tmp_path / "scores.csv")
    assert result.returncode == 1
    assert "model.zip: the model is damaged" in result.stderr


def test_text_before_numbers_is_the_cell_that_is_blamed():
    with pytest.raises(DataError, match="^document 1, 'x': 'abc' is not a number"):
        read(Feature("x", "float32", -1, 1), ["abc", 2.0])


@pytest.mark.parametrize(
    "text",
    ["2024-02-29", "2024-02-29 23:59:59", "2024-02-29T01:02:03.999Z", "2024-02-29T01:02:03-05:30"],
)
def test_iso_date_takes_the_short_cut_to_what_a_table_gives(text, monkeypatch):
    feature = Feature("listed", "int64", length=1)
    expected = tables.column_of_cells(feature, [text, None], False, False).values.tolist()
    monkeypatch.setattr(tables, "column_of_cells", None)
    assert read(feature, [text, None]) == expected
