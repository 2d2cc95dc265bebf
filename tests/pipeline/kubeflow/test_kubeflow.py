"""The TFX pipeline compiled for Vertex AI and Kubeflow, and replayed without a cluster."""

import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("tfx")
pytest.importorskip("kfp")

import tensorflow as tf
import yaml
from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

import rankview
from rankview import Feature, FeatureConfig, Training
from rankview.components import RankingExampleGen
from rankview.pipeline import compile_pipeline, run
from tests.support import wire
from tests.support.environment import ROOT
from tests.support.replay import ALL_POD_SETTINGS, replay_v1, replay_v2
from tests.support.synthetic import plain_table, wide_config

pytestmark = pytest.mark.trains

TRAINING = Training(epochs=5)
needs_v1 = pytest.mark.skipif(
    not importlib.metadata.version("kfp").startswith("1."), reason="TFX 1.16 removed its runner"
)
V1 = pytest.param("kfp-v1", marks=needs_v1)
CONFIG = FeatureConfig([], [Feature("a", "float32")], Feature("y", "int64"))


@pytest.mark.parametrize("target", ["vertex", V1])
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
        "gs://bucket/root",
        "--out",
        tmp_path / "package",
        "--epochs",
        77,
    ]
    assert cli(*arguments, "--train", "data").returncode == 2
    arguments += ["--train", "gs://bucket/day-{SPAN}", "--beam-arg=--runner=DataflowRunner"]
    assert "target beam-worker" in cli(*arguments).stderr
    result = cli(*arguments, "--beam-arg=--sdk_container_image=ranker-beam:7")
    assert result.returncode == 0, result.stderr
    text = (tmp_path / "package").read_text()
    for expected in (
        "odd name",
        "gs://bucket/",
        "day-{SPAN}/*",
        "gs://bucket/root/serving",
        ": 77",
        "--sdk_container_image=ranker-beam:7",
    ):
        assert expected in text
    for leak in (tmp_path, ROOT, sys.prefix):
        assert str(leak) not in text


def test_name_that_kubeflow_would_expand_is_refused(tmp_path):
    config = FeatureConfig([], [Feature("{{workflow.name}}", "float32")], Feature("y", "int64"))
    with pytest.raises(rankview.UsageError, match="placeholder"):
        compiled(("/data", config), tmp_path, "vertex")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    table = plain_table().assign(kind=lambda t: (t.b > 0).map({True: "up", False: "down"}))
    table.to_csv(folder / "lists.csv", index=False)
    return folder / "lists.csv", rankview.convert(table, folder / "local").config


def compiled(data, folder, target, **options):
    root = "gs://shop/root" if target == "vertex" else str(folder / "root")
    usual = {
        "image": "ranker",
        "pipeline_root": root,
        "serving_dir": folder / "root/serving",
        "training": TRAINING,
    }
    compile_pipeline(
        *data, target=target, out=folder / "package", overwrite=True, **usual | options
    )
    return folder / "package"


def argo_steps(package):
    """Each container, with the TFX node that it runs."""
    templates = yaml.safe_load(package.read_text())["spec"]["templates"]
    steps = {one["name"]: one["container"] for one in templates if "container" in one}
    for step in steps.values():
        plan = json.loads(step["args"][step["args"].index("--tfx_ir") + 1])
        step["node"] = plan["nodes"][0]["pipelineNode"]
    return steps


@needs_v1
@pytest.mark.slow
def test_step_with_a_volume_finds_the_metadata_server_and_is_cached_by_its_image(data, tmp_path):
    def imports(image):
        package = compiled(data, tmp_path, "kfp-v1", volume="claim:/data", image=image)
        replay_v1(package, tmp_path, sys.executable, ["examplegen"])
        return len(list(tmp_path.glob("root/ExampleGen/examples/*/Split-train")))

    assert [imports("ranker:1"), imports("ranker:1"), imports("ranker:2")] == [1, 1, 2]
    for step in argo_steps(tmp_path / "package").values():
        assert step["volumeMounts"][0]["mountPath"] == "/data"
        assert step["envFrom"][0]["configMapRef"]["name"] == "metadata-grpc-configmap"


@pytest.mark.parametrize("target", ["vertex", V1])
def test_only_what_reads_the_serving_folder_is_never_cached(tmp_path, target):
    package = compiled(("/data", CONFIG), tmp_path, target)
    if target == "vertex":
        steps = json.loads(package.read_text())["pipelineSpec"]["root"]["dag"]["tasks"]
        steps = {name: step for name, step in steps.items() if "resolver" not in name.lower()}
    else:
        steps = {
            name: step["node"]["executionOptions"] for name, step in argo_steps(package).items()
        }
    uncached = [name.lower() for name, step in steps.items() if not step.get("cachingOptions")]
    assert uncached == ["evaluator", "pusher"]


@pytest.mark.parametrize("target", ["vertex", V1])
def test_projects_get_their_own_names_unless_they_choose_the_old_one(tmp_path, target, caplog):
    def name(**options):
        text = compiled(("/data", CONFIG), tmp_path, target, **options).read_text()
        package = yaml.safe_load(text)
        return package["displayName"] if target == "vertex" else package["spec"]["entrypoint"]

    caplog.set_level("INFO", "rankview")
    assert name(pipeline_root="gs://a/root") == name(pipeline_root="gs://a/root/")
    assert name(pipeline_root="gs://a/root") != name(pipeline_root="gs://b/root")
    assert 'pass name="rankview"' in caplog.text
    assert name(name="rankview") == "rankview"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": "2nd-try"}, "start with a letter"),
        ({"name": "try-"}, "not end with a hyphen"),
        ({"pipeline_root": "s3://shop/root"}, "only a gs://"),
        ({"pipeline_root": "/data/root"}, "only a gs://"),
        ({"pods": {"gpus": 1}}, "needs a gpu_type"),
        ({"dask": "tcp://scheduler:8786"}, "by Beam"),
        ({"secret": "store"}, "Give Vertex a service account"),
        ({"events": "/data/clicks.csv"}, "`rankview convert` first"),
    ],
)
def test_what_vertex_would_refuse_is_refused(tmp_path, options, words):
    with pytest.raises(rankview.UsageError, match=words):
        compiled(("/data", CONFIG), tmp_path, "vertex", **options)


@pytest.mark.parametrize("target", ["vertex", V1])
def test_config_of_ten_thousand_features_fits_in_the_arguments(tmp_path, target):
    package = yaml.safe_load(compiled(("/data", wide_config()), tmp_path, target).read_text())
    steps = (
        package["pipelineSpec"]["root"]["dag"]["tasks"].values()
        if target == "vertex"
        else package["spec"]["templates"]
    )
    assert max(len(json.dumps(step)) for step in steps) < 2**17


@pytest.mark.parametrize("pattern", ["**/*.txt", "day-{SPAN}/**/*.txt", "day-{SPAN}"])
def test_files_at_every_depth_are_imported_and_a_new_one_is_noticed(tmp_path, pattern):
    def lists_after_adding(*names):
        for name in names:
            (tmp_path / "data/day-1" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data/day-1" / name).write_text("1 1:1\n0 1:2\n0 1:3\n" * 2)
            (tmp_path / "data/day-1" / f"{name}.query").write_text("3\n3\n")
        step = RankingExampleGen(tmp_path / "data" / pattern, config, split={"train": 1})
        store = metadata.sqlite_metadata_connection_config(str(tmp_path / "store"))
        runner = [
            "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
            "--sdk_container_image=unused",
        ]
        LocalDagRunner().run(Pipeline("p", str(tmp_path / "root"), store, [step], True, runner))
        newest = max(tmp_path.glob("root/*/examples/*/Split-train"))
        return [len(one["examples"]) for one in rankview.read_lists(newest)]

    config = FeatureConfig(
        [Feature("qid", "string", role="id")], [Feature("1", "float32")], Feature("label", "int64")
    )
    # Their numbered queries stay apart, though the files have one name.
    assert lists_after_adding("x/y/a.txt", "x/z/a.txt") == [3] * 4
    assert lists_after_adding("x/y/deeper/a.txt") == [3] * 6


@pytest.mark.slow
@needs_v1
def test_argo_accepts_the_package(tmp_path):
    package = compiled(("/data", CONFIG), tmp_path, "kfp-v1", volume="claim:/data", secret="a")
    subprocess.run(["argo", "lint", "--offline", package.rename(tmp_path / "a.yaml")], check=True)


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
@pytest.mark.parametrize(
    ("target", "replay"), [("vertex", replay_v2), pytest.param("kfp-v1", replay_v1, marks=needs_v1)]
)
def test_whole_package_replays_to_the_model_of_a_local_run_though_each_step_is_retried(
    data, local_metrics, tmp_path, target, replay
):
    python = os.environ["RANKVIEW_INSTALLED_PYTHON"]
    replay(compiled(data, tmp_path, target), tmp_path, python, retry=True)
    (metrics,) = tmp_path.glob("root/Reporter/**/metrics.json")
    assert json.loads(metrics.read_text())["eval"] == pytest.approx(local_metrics["eval"], abs=1e-6)
    assert json.loads(metrics.read_text())["history"] == local_metrics["history"]
    assert len(list(tmp_path.glob("root/serving/*/saved_model.pb"))) == 1


@needs_v1
def test_every_argo_step_gets_the_secret_and_the_variables(tmp_path):
    options = {"secret": "store", "env": {"AWS_ENDPOINT_URL": "http://minio:9000"}}
    for step in argo_steps(compiled(("/data", CONFIG), tmp_path, "kfp-v1", **options)).values():
        variables = {variable.pop("name"): variable for variable in step["env"]}
        assert variables["AWS_ENDPOINT_URL"] == {"value": "http://minio:9000"}
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            assert variables[name] == {
                "valueFrom": {"secretKeyRef": {"name": "store", "key": name}}
            }


def test_vertex_gets_sizes_and_retries_and_names_the_rest(tmp_path, caplog):
    settings = ALL_POD_SETTINGS | {"gpu_type": "NVIDIA_L4"}
    package = compiled(("/data", CONFIG), tmp_path, "vertex", pods=settings)
    spec = json.loads(package.read_text())["pipelineSpec"]
    resources = spec["deploymentSpec"]["executors"]["Trainer_executor"]["container"]["resources"]
    assert (resources["cpuLimit"], round(resources["memoryLimit"], 1)) == (2, 17.2)
    assert resources["accelerator"] == {"type": "NVIDIA_L4", "count": "1"}
    tasks = spec["root"]["dag"]["tasks"]
    assert tasks["Trainer"]["retryPolicy"]["maxRetryCount"] == 3
    assert "retryPolicy" not in tasks["Pusher"]
    assert "cannot hold disk, deadline, node_selector, tolerations, pull_secrets" in caplog.text


@needs_v1
def test_argo_gets_every_setting_and_no_variable_twice(tmp_path):
    package = compiled(("/data", CONFIG), tmp_path, "kfp-v1", pods=ALL_POD_SETTINGS)
    spec = yaml.safe_load(package.read_text())["spec"]
    templates = {one["name"]: one for one in spec["templates"] if "container" in one}
    for template in templates.values():
        names = [variable["name"] for variable in template["container"]["env"]]
        assert len(names) == len(set(names))
        assert template["container"]["securityContext"]["runAsNonRoot"]
    trainer = templates["trainer"]
    sizes = {"cpu": "2", "memory": "16Gi", "ephemeral-storage": "50Gi"}
    assert trainer["container"]["resources"] == {
        "requests": sizes,
        "limits": sizes | {"nvidia.com/gpu": "1"},
    }
    assert (trainer["activeDeadlineSeconds"], trainer["retryStrategy"]["limit"]) == (21600, 3)
    assert (trainer["nodeSelector"], trainer["serviceAccountName"]) == ({"pool": "batch"}, "ranker")
    assert trainer["tolerations"] == ALL_POD_SETTINGS["tolerations"]
    assert spec["imagePullSecrets"] == [{"name": "registry"}]
    assert "retryStrategy" not in templates["pusher"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "replay", "step"),
    [
        ("vertex", replay_v2, "ExampleGen"),
        pytest.param("kfp-v1", replay_v1, "examplegen", marks=needs_v1),
    ],
)
def test_run_can_name_another_folder_and_an_earlier_span(data, tmp_path, target, replay, step):
    (tmp_path / "archive").mkdir()
    for day in (1, 2):
        table = plain_table(10 * day, seed=day).assign(kind="up")
        table.to_csv(tmp_path / f"archive/day-{day}.csv", index=False)
    package = compiled(("/elsewhere/day-{SPAN}.csv", data[1]), tmp_path, target)
    span = json.dumps({"staticRange": {"startSpanNumber": 1, "endSpanNumber": 1}})
    replay(package, tmp_path, sys.executable, [step], data=f"{tmp_path}/archive", span=span)
    assert len(list(rankview.read_lists(list(tmp_path.glob("root/ExampleGen/**/*.gz"))))) == 10
