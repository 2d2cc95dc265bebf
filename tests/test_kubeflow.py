"""Compiling for Kubeflow, and replaying the packages without a cluster."""

import json
import os
import sys

import pytest

pytest.importorskip("kfp")

import tensorflow as tf
import wire
from conftest import ROOT
from replay import replay_v1, replay_v2
from synthetic import plain_table
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

import rankview
from rankview import Feature, FeatureConfig, Training
from rankview.pipeline import compile_pipeline, run

TRAINING = Training(epochs=5)


@pytest.mark.parametrize("target", ["vertex", "kfp-v1"])
def test_package_holds_the_config_and_no_local_path(cli, tmp_path, target):
    config = FeatureConfig([], [Feature("odd name", "float32")], Feature("y", "int64"))
    config.save(tmp_path / "features.yaml")
    arguments = [
        "compile",
        "--features",
        tmp_path / "features.yaml",
        "--image",
        "ranker:7",
        "--target",
        target,
    ]
    arguments += [
        "--pipeline-root",
        "s3://bucket/root",
        "--out",
        tmp_path / "package",
        "--epochs",
        77,
    ]
    assert cli(*arguments, "--train", "data").returncode == 2
    result = cli(
        *arguments, "--train", "gs://bucket/day-{SPAN}", "--beam-arg=--runner=DataflowRunner"
    )
    assert result.returncode == 0, result.stderr
    text = (tmp_path / "package").read_text()
    for expected in (
        "odd name",
        "gs://bucket/",
        "day-{SPAN}/*",
        "s3://bucket/root/serving",
        ": 77",
        "--sdk_container_image=ranker:7",
    ):
        assert expected in text
    for leak in (tmp_path, ROOT, sys.prefix):
        assert str(leak) not in text


def test_name_that_kubeflow_would_expand_is_refused(tmp_path):
    config = FeatureConfig([], [Feature("{{workflow.name}}", "float32")], Feature("y", "int64"))
    with pytest.raises(rankview.UsageError, match="placeholder"):
        compiled(("/data", config), tmp_path, "kfp-v1")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    table = plain_table().assign(kind=lambda t: (t.b > 0).map({True: "up", False: "down"}))
    table.to_csv(folder / "lists.csv", index=False)
    return folder / "lists.csv", rankview.convert(table, folder / "local").config


def compiled(data, folder, target):
    options = {"image": "ranker", "pipeline_root": str(folder / "root"), "training": TRAINING}
    compile_pipeline(*data, target=target, out=folder / "package", **options)
    return folder / "package"


def test_data_view_step_replays_from_the_vertex_package(data, tmp_path):
    steps = ("ExampleGen", "RankingDataView")
    outputs = replay_v2(compiled(data, tmp_path, "vertex"), tmp_path, sys.executable, steps)
    bound, view = (outputs["RankingDataView"][key] for key in ("examples", "data_view"))
    assert bound["uri"] == outputs["ExampleGen"]["examples"]["uri"]
    assert bound["metadata"]["data_view_uri"] == view["uri"]
    assert int(bound["metadata"]["data_view_create_time_since_epoch"]) > 0
    record = wire.elwc([{"a": [1.0], "b": [2.0], "kind": [b"up"]}], {"qid": [b"q"]})
    assert load_decoder(view["uri"]).decode_record(tf.constant([record]))["b"].to_list() == [[[2]]]


@pytest.fixture(scope="module")
def local_metrics(data, tmp_path_factory):
    return run(data[0], tmp_path_factory.mktemp("local"), training=TRAINING).metrics


@pytest.mark.slow
@pytest.mark.parametrize(("target", "replay"), [("vertex", replay_v2), ("kfp-v1", replay_v1)])
def test_whole_package_replays_to_the_model_of_a_local_run(
    data, local_metrics, tmp_path, target, replay
):
    replay(compiled(data, tmp_path, target), tmp_path, os.environ["RANKVIEW_INSTALLED_PYTHON"])
    (metrics,) = tmp_path.glob("root/**/metrics.json")
    assert json.loads(metrics.read_text())["eval"] == pytest.approx(local_metrics["eval"], abs=1e-6)
    assert json.loads(metrics.read_text())["history"] == local_metrics["history"]
    assert len(list(tmp_path.glob("root/serving/*/saved_model.pb"))) == 1
