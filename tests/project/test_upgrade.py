"""What the first release's own code stored, opened by today's: `make test-upgrade`."""

import functools
import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import tensorflow as tf

import rankview
from tests.support import wire
from tests.support.environment import ENGINES, ROOT, needs_tfx, python
from tests.support.replay import replay_v1, replay_v2
from tests.support.synthetic import plain_table

pytestmark = [pytest.mark.slow, needs_tfx]
FIRST_RELEASE = "1af5985"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Runs a command of the first release in a folder."""
    code = tmp_path_factory.mktemp("code")
    subprocess.run(["git", "archive", "-o", code / "tar", FIRST_RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(code / "tar", code, "tar")
    python("setup.py", "build_ext", "--inplace", cwd=code)

    def run(folder, *arguments):
        command = [sys.executable, "-m", "rankview", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(code)}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    assert run(code.parent, "--version").stdout == "rankview 0.1.0\n"
    return run


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """A folder with a table, a run that pushed a model and then refused one, and two packages."""
    folder = tmp_path_factory.mktemp("stored")
    released = functools.partial(released, folder)
    table = plain_table().assign(kind=lambda t: (t.b > 0).map({True: "up", False: "down"}))
    table.to_csv(folder / "a.csv", index=False)
    data = ["--train", folder / "a.csv", "--epochs", 5]
    assert released("run", *data, "--out", "run").returncode == 0
    shutil.copy(folder / "run/metrics.json", folder / "pushed.json")
    assert "Not blessed" in released("run", *data, "--out", "run", "--floor", 1).stdout
    assert released("score", "a.csv", "--model", "run", "--out", "scores.csv").returncode == 0
    for target in ("vertex", "kfp-v1"):
        places = ["--pipeline-root", folder / f"{target}-root", "--target", target, "--out", target]
        result = released(
            "compile", *data, "--features", "run/features.yaml", "--image", "i", *places
        )
        assert result.returncode == 0, result.stderr
    return folder


def test_model_scores_the_same(stored):
    scores = rankview.score(stored / "a.csv", stored / "run").score.tolist()
    assert scores == pytest.approx(pd.read_csv(stored / "scores.csv").score.tolist(), abs=1e-6)


def test_data_view_decodes_the_same(stored):
    from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

    config = rankview.FeatureConfig.load(stored / "run/features.yaml")
    files = list(map(str, stored.glob("run/pipeline/ExampleGen/examples/*/Split-eval/*")))
    records = list(tf.data.TFRecordDataset(files, "GZIP").as_numpy_iterator())
    assert rankview.make_decoder(config)  # This registers struct2tensor's ops.
    (view,) = stored.glob("run/pipeline/RankingDataView/data_view/*/saved_model.pb")
    decoded = load_decoder(str(view.parent)).decode_record(tf.constant(records))
    assert {name: t.to_list() for name, t in decoded.items()} == wire.expected(records, config)


@pytest.mark.parametrize("engine", ENGINES)
def test_either_engine_goes_on_in_the_run_folder(stored, tmp_path, engine):
    out = shutil.copytree(stored / "run", tmp_path / "run", symlinks=True)
    (version,) = (path.name for path in (out / "serving").iterdir())
    pushed = json.loads((stored / "pushed.json").read_text())
    python("-m", "rankview", "run", "--train", stored / "a.csv", "--out", out, "--engine", engine)
    previous = json.loads((out / "metrics.json").read_text())["baselines"]["eval"]["previous_model"]
    assert previous["map"] == pytest.approx(pushed["eval"]["map"])
    assert json.loads((out / "reports" / version / "metrics.json").read_text()) == pushed
    assert len(list((out / "serving").iterdir())) == 2


@pytest.mark.parametrize(("target", "replay"), [("vertex", replay_v2), ("kfp-v1", replay_v1)])
def test_compiled_package_replays_to_a_pushed_model(stored, tmp_path, target, replay):
    replay(stored / target, tmp_path, sys.executable)
    root = stored / f"{target}-root"
    (metrics,) = root.glob("**/metrics.json")
    assert json.loads(metrics.read_text())["blessed"]
    table = pd.read_csv(stored / "a.csv")
    assert rankview.score(table, root).score.corr(table.a + table.b) > 0.8


def test_model_on_input_that_is_now_read_differently_scores_the_same(released, tmp_path):
    table = plain_table().rename(columns={"qid": "query"})
    table = table.assign(
        query="red " + table["query"],
        dwell=pd.to_timedelta(abs(table.a) * 5, "s"),
        shop=pd.Categorical((table.b > 0) * 10),
    )
    table.to_parquet(tmp_path / "a.parquet")
    assert (
        released(tmp_path, "run", "--train", "a.parquet", "--out", "run", "--epochs", 2).returncode
        == 0
    )
    assert (
        released(tmp_path, "score", "a.parquet", "--model", "run", "--out", "s.csv").returncode == 0
    )
    frame = rankview.score(tmp_path / "a.parquet", tmp_path / "run")
    pd.testing.assert_frame_equal(
        frame.astype({"doc_id": int}), pd.read_csv(tmp_path / "s.csv"), check_dtype=False
    )


def test_libsvm_records_and_config_are_as_they_were(released, tmp_path):
    (tmp_path / "a.txt").write_text("1 qid:1 1:0.5 3:2 #docid = a\n0 qid:1 2:1 #docid = b\n")
    assert released(tmp_path, "convert", "a.txt", "--out", "then").returncode == 0
    rankview.convert(tmp_path / "a.txt", tmp_path / "now")
    for path in (tmp_path / "then").iterdir():
        assert path.read_bytes() == (tmp_path / "now" / path.name).read_bytes()
