"""The native package for Kubeflow Pipelines 2, run by the SDK's own local runner."""

import json
import sys

import pytest

pytest.importorskip("kfp.local")

import yaml

import rankview
from rankview import ConfigError, Feature, FeatureConfig, Training, UsageError
from rankview.pipeline import compile_pipeline, run
from rankview.steps import decode_settings
from tests.support.environment import ROOT
from tests.support.replay import replay_native
from tests.support.stores import keys, put, s3_server
from tests.support.synthetic import plain_table, wide_config

pytestmark = pytest.mark.trains

CONFIG = FeatureConfig([], [Feature("a", "float32")], Feature("y", "int64"))


def compiled(folder, features=CONFIG, train="s3://shop/clicks", **options):
    options = {"image": "ranker:7", "pipeline_root": "s3://shop/root", "overwrite": True} | options
    compile_pipeline(train, features, target="kfp", out=folder / "package.yaml", **options)
    return list(yaml.safe_load_all((folder / "package.yaml").read_text()))


def test_package_has_typed_artifacts_parameters_limits_and_a_volume(cli, tmp_path):
    CONFIG.save(tmp_path / "features.yaml")
    result = cli(
        *("compile", "--target", "kfp", "--train", "s3://shop/day-{SPAN}", "--spans", 7),
        *(
            "--features",
            tmp_path / "features.yaml",
            "--image",
            "ranker:7",
            "--out",
            tmp_path / "p.yaml",
        ),
        *("--pipeline-root", "s3://shop/root", "--memory", "4Gi,train=16Gi", "--cpu", "train=8"),
        *("--volume", "claim:/data"),
    )
    assert result.returncode == 0, result.stderr
    text = (tmp_path / "p.yaml").read_text()
    assert not any(str(leak) in text for leak in (tmp_path, ROOT, sys.prefix, "pip install"))
    package, platform = yaml.safe_load_all(text)
    parameters = package["root"]["inputDefinitions"]["parameters"]
    assert {name: one["defaultValue"] for name, one in parameters.items()} == {
        "train": ["s3://shop/day-{SPAN}"],
        "eval": [],
        "test": [],
        "spans": 7,
        "serving_dir": "s3://shop/root/serving",
    }
    tasks = package["root"]["dag"]["tasks"]
    assert {name for name, task in tasks.items() if not task["cachingOptions"]} == {
        "find-data",
        "push",
    }
    types = {
        name: artifact["artifactType"]["schemaTitle"].removeprefix("system.")
        for component in package["components"].values()
        for name, artifact in component["outputDefinitions"].get("artifacts", {}).items()
    }
    assert types.items() > {
        ("lists", "Dataset"),
        ("model", "Model"),
        ("metrics", "Metrics"),
        ("page", "HTML"),
    }
    pods = {name: one["container"] for name, one in package["deploymentSpec"]["executors"].items()}
    assert {pod["image"] for pod in pods.values()} == {"ranker:7"}
    assert pods["exec-train"]["resources"]["resourceMemoryLimit"] == "16Gi"
    assert pods["exec-train"]["resources"]["resourceCpuLimit"] == "8"
    assert pods["exec-check"]["resources"]["resourceMemoryLimit"] == "4Gi"
    assert platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].keys() == pods.keys()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory": {"trian": "8Gi"}}, "Did you mean 'train'"),
        ({"memory": "8 gigs"}, "as in 8Gi"),
        ({"pipeline_root": "hdfs://shop/root"}, "only a gs://, s3:// or minio://"),
        ({"pipeline_root": "minio://shop/root"}, "Name a `serving_dir=`"),
        ({"beam_args": ["--runner=FlinkRunner"]}, "does not use Beam"),
        ({"spans": 3}, "needs {SPAN}"),
    ],
)
def test_what_would_fail_on_the_cluster_is_refused(tmp_path, options, words):
    with pytest.raises(UsageError, match=words):
        compiled(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def settings_of(package):
    inputs = package["root"]["dag"]["tasks"]["train"]["inputs"]
    assert len(json.dumps(inputs)) < 110_000
    return decode_settings(inputs["parameters"]["settings"]["runtimeValue"]["constant"])


def test_wide_config_is_compressed_or_else_read_from_its_file(tmp_path):
    assert settings_of(compiled(tmp_path, wide_config())[0])["config"] == wide_config()
    (random := wide_config(name_bytes=16)).save(path := tmp_path / "features.yaml")
    with pytest.raises(UsageError, match="in a bucket or on the volume"):
        compiled(tmp_path, path)
    package, _ = compiled(tmp_path, path, volume=f"claim:{tmp_path}")
    assert settings_of(package)["config"] == random
    CONFIG.save(path, overwrite=True)
    with pytest.raises(ConfigError, match="changed since it was compiled"):
        settings_of(package)


def test_first_step_gives_the_same_value_until_data_or_a_span_is_new(tmp_path):
    from rankview.pipeline.kubeflow._kfp_steps import find_data

    def found():
        return find_data(
            {"train": [f"{tmp_path}/day-{{SPAN}}.csv"]}, 2, f"{tmp_path}/serving", {}
        ).data

    seen = []
    for name, text in [("day-1.csv", "a"), ("day-1.csv", "b"), ("day-2.csv", "a")]:
        (tmp_path / name).write_text(text)
        seen += [found(), found()]
    assert seen[::2] == seen[1::2]
    assert len(set(seen)) == 3
    with pytest.raises(SystemExit, match="error: .*absent: no file matches"):
        find_data({"train": [f"{tmp_path}/absent"]}, 1, "", {})


def test_package_runs_on_s3_like_the_direct_engine_and_then_refuses_a_worse_model(tmp_path):
    table = plain_table(150)
    training = Training(epochs=5)
    for name, rows in [("train", table), ("eval", plain_table(seed=1))]:
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    direct = run(
        tmp_path / "train.csv",
        tmp_path / "direct",
        eval=tmp_path / "eval.csv",
        training=training,
        engine="direct",
    )

    def run_package(work, **parameters):
        work.mkdir()
        replay_native(tmp_path / "package.yaml", work, sys.executable, **parameters)
        root = work / "root"
        (page,) = root.glob("**/report/page")
        (results,) = root.glob("**/report/results/metrics.json")
        assert "<html" in page.read_text()
        (shown,) = root.glob("**/evaluate/executor_output.json")
        return json.loads(results.read_text()), json.loads(shown.read_text())["artifacts"][
            "metrics"
        ]["artifacts"][0]["metadata"]

    with s3_server():
        for name in ("train.csv", "eval.csv"):
            put(f"s3://shop/kfp/{name}", (tmp_path / name).read_bytes())
        paths = {"train": "s3://shop/kfp/train.csv", "eval": "s3://shop/kfp/eval.csv"}
        compiled(tmp_path, direct.config, **paths, training=training, pipeline_root="s3://shop/kfp")
        metrics, shown = run_package(tmp_path / "first")
        for key in ("eval", "history", "baselines", "importance", "verdict"):
            assert metrics[key] == direct.metrics[key]
        assert (shown["eval ndcg@10"], shown["blessed"]) == (metrics["eval"]["ndcg@10"], 1)
        served = keys("s3://shop/kfp/serving")
        assert f"{metrics['model_version']}/saved_model.pb" in served

        reversed_labels = table.assign(label=2 - table.label).to_csv(index=False)
        worse, shown = run_package(
            tmp_path / "second", train=[put("s3://shop/kfp/worse.csv", reversed_labels)]
        )
        assert "worse by more than the tolerance" in worse["verdict"]
        assert shown["eval ndcg@10 of previous_model"] == metrics["eval"]["ndcg@10"]
        assert (shown["blessed"], worse["serving_version"]) == (0, metrics["model_version"])
        assert keys("s3://shop/kfp/serving") == served
        assert (
            rankview.load_model("s3://shop/kfp")
            .score([{"a": 1, "b": 1}, {"a": 0, "b": 0}])
            .argmax()
            == 0
        )
