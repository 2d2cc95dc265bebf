"""The native package for Kubeflow Pipelines 2, run by the SDK's own local runner."""

import json
import os
import re
import shutil
import sys
import time
import types
from random import Random

import pytest

pytest.importorskip("kfp.local")

import kfp
import yaml

import rankview
from rankview import ConfigError, Feature, FeatureConfig, UsageError
from rankview.options import decode_settings, encode_settings
from rankview.pipeline import compile_pipeline, run
from tests.support.environment import ROOT
from tests.support.event_logs import DAY, shown_documents
from tests.support.messages import SHOP, shop_log
from tests.support.replay import ALL_POD_SETTINGS, pod_environments, replay_native
from tests.support.stores import keys, put, s3_server
from tests.support.synthetic import plain_table, wide_config

pytestmark = pytest.mark.trains

CONFIG = FeatureConfig([], [Feature("a", "float32")], Feature("y", "int64"))


def compiled(folder, features=CONFIG, train="s3://shop/clicks", **options):
    root = "s3://shop/root?region=eu-west-1"
    options = {"image": "ranker:7", "pipeline_root": root, "overwrite": True} | options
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
        *(
            "--pipeline-root",
            "s3://shop/root",
            "--root-as-is",
            "--memory",
            "4Gi,train=16Gi",
            "--cpu",
            "train=8",
        ),
        *("--volume", "claim:/data", "--dask", "tcp://scheduler:8786"),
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
        "lists_dir": "s3://shop/root/lists",
        "dask": "tcp://scheduler:8786",
    }
    tasks = package["root"]["dag"]["tasks"]
    assert {name for name, task in tasks.items() if not task["cachingOptions"]} == {
        "find-data",
        "ingest",
        "push",
    }
    types = {
        name: artifact["artifactType"]["schemaTitle"].removeprefix("system.")
        for component in package["components"].values()
        for name, artifact in component["outputDefinitions"].get("artifacts", {}).items()
    }
    assert types.items() > {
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
        ({"dask": "scheduler"}, "such as tcp://scheduler:8786"),
        ({"pipeline_root": "s3://shop/root"}, "without its region or its endpoint"),
        ({"spans": 3}, "needs {SPAN}"),
        ({"serving_dir": "s3://shop/serving?endpoint=minio"}, "can end in a query"),
        ({"history": "item_id"}, "compiling cannot add one"),
        ({"events": "clicks.csv"}, "clicks.csv is relative"),
    ],
)
def test_what_would_fail_on_the_cluster_is_refused(tmp_path, options, words):
    with pytest.raises(UsageError, match=words):
        compiled(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def pods_in(documents):
    package, platform = documents
    kubernetes = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    return {
        name: task
        | package["deploymentSpec"]["executors"][f"exec-{name}"]["container"]
        | kubernetes.get(f"exec-{name}", {})
        for name, task in package["root"]["dag"]["tasks"].items()
    }


def test_by_default_each_pod_has_requests_is_no_root_and_retries_if_that_is_safe(tmp_path):
    pods = pods_in(compiled(tmp_path))
    for pod in pods.values():
        assert {"resourceCpuRequest", "resourceMemoryRequest"} <= pod["resources"].keys()
        assert "resourceMemoryLimit" not in pod["resources"]
        assert pod["securityContext"] == {"runAsNonRoot": True}
    assert [name for name, pod in pods.items() if "retryPolicy" not in pod] == ["push"]


def test_pods_file_reaches_the_steps_and_what_cannot_is_named(tmp_path, caplog):
    pods = pods_in(compiled(tmp_path, pods=ALL_POD_SETTINGS))
    train = pods["train"]
    assert train["resources"]["accelerator"]["resourceCount"] == "1"
    assert train["resources"]["resourceMemoryRequest"] == "16Gi"
    assert (train["activeDeadlineSeconds"], train["retryPolicy"]["maxRetryCount"]) == ("21600", 3)
    assert train["nodeSelector"]["labels"] == {"pool": "batch"}
    batch, spot = ALL_POD_SETTINGS["tolerations"]
    assert train["tolerations"] == [batch, spot | {"tolerationSeconds": "300"}]
    assert train["imagePullSecret"][0]["secretName"] == "registry"
    assert train["emptyDirMounts"][0]["sizeLimit"] == "50Gi"
    assert "accelerator" not in pods["check"]["resources"]
    assert "cannot hold service_account. Pass it when you submit" in caplog.text


def settings_of(package):
    assert len(json.dumps(package["root"])) < 2**17
    inputs = package["root"]["dag"]["tasks"]["find-data"]["inputs"]
    return decode_settings(inputs["parameters"]["features"]["runtimeValue"]["constant"])


def test_config_is_held_once_and_older_backends_get_a_warning_if_it_is_wide(tmp_path, caplog):
    features = [Feature(f"feature_{number}", "float32", 0, 1) for number in range(200)]
    package, *_ = compiled(tmp_path, FeatureConfig([], features, CONFIG.label))
    assert json.dumps(package).count("feature_199") == 1
    assert "up to 2.5" not in caplog.text
    compiled(tmp_path, wide_config())
    assert "up to 2.5 cannot start this package" in caplog.text
    with pytest.raises(UsageError, match="Name folders or patterns in place of many files"):
        compiled(tmp_path, train=[f"s3://shop/clicks/part-{number}.csv" for number in range(5000)])


def test_every_pod_gets_the_secrets_and_the_variables(cli, tmp_path):
    CONFIG.save(tmp_path / "features.yaml")
    (tmp_path / "cluster.yaml").write_text("env: {HF_HOME: /data/models}\nmemory: 1.5Gi\n")
    root = "s3://shop/root?endpoint=store:9000&disableSSL=true"
    result = cli(
        *("compile", "--target", "kfp", "--train", "s3://shop/clicks", "--image", "ranker:7"),
        *("--features", tmp_path / "features.yaml", "--out", tmp_path / "p.yaml"),
        *("--secret", "mlpipeline-minio-artifact", "--secret", "hub:token=HF_TOKEN"),
        *("--pipeline-root", root, "--settings", tmp_path / "cluster.yaml"),
    )
    assert result.returncode == 0, result.stderr
    secrets = {
        "mlpipeline-minio-artifact": {"accesskey": "a", "secretkey": "b"},
        "hub": {"token": "c"},
    }
    for environment in pod_environments(tmp_path / "p.yaml", secrets).values():
        assert environment == {
            "AWS_ACCESS_KEY_ID": "a",
            "AWS_SECRET_ACCESS_KEY": "b",
            "AWS_ENDPOINT_URL": "http://store:9000",
            "HF_TOKEN": "c",
            "HF_HOME": "/data/models",
        }
    package, _ = yaml.safe_load_all((tmp_path / "p.yaml").read_text())
    assert package["defaultPipelineRoot"] == (
        "s3://shop/root?endpoint=http://store:9000&region=us-east-1&use_path_style=true"
        "&disable_https=true"
    )
    parameters = package["root"]["inputDefinitions"]["parameters"]
    assert parameters["serving_dir"]["defaultValue"] == "s3://shop/root/serving"
    resources = package["deploymentSpec"]["executors"]["exec-train"]["container"]["resources"]
    assert resources["resourceMemoryLimit"] == "1536Mi"


@pytest.mark.parametrize(
    "options",
    [
        {"env": {"AWS_SECRET_ACCESS_KEY": "hunter2"}},
        {"env": ["AWS_ENDPOINT_URL=http://minio:hunter2@minio:9000"]},
        {"env": "hunter2"},
        {"secret": "AWS_SECRET_ACCESS_KEY=hunter2"},
        {"secret": "keys:AWS_SECRET_ACCESS_KEY=hunter2"},
    ],
)
def test_secrets_value_is_neither_packed_nor_repeated(tmp_path, options):
    with pytest.raises(UsageError) as refusal:
        compiled(tmp_path, **options)
    assert "hunter2" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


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
    from rankview.pipeline.kubeflow._kfp_steps import find_data_for

    config = encode_settings(config=CONFIG)

    def found():
        days = {"train": [f"{tmp_path}/day-{{SPAN}}.csv"]}
        return find_data_for(config, days, 2, f"{tmp_path}/serving", {}).data

    seen = []
    for name, text in [("day-1.csv", "a"), ("day-1.csv", "b"), ("day-2.csv", "a")]:
        (tmp_path / name).write_text(text)
        seen += [found(), found()]
    assert seen[::2] == seen[1::2]
    assert len(set(seen)) == 3
    with pytest.raises(SystemExit, match="error: .*absent: no file matches"):
        find_data_for(config, {"train": [f"{tmp_path}/absent"]}, 1, "", {})


def test_package_trains_on_raw_logs_in_s3_like_the_direct_engine_and_obeys_the_gate(tmp_path):
    table = shown_documents(searches=300)
    searches = table.groupby(["qid", "time", "user_id"])[["doc_id", "noise"]].agg(list)
    files = {
        "searches.jsonl": searches.reset_index().to_json(orient="records", lines=True),
        "clicks.csv": table.query("label > 0")[["qid", "doc_id"]].to_csv(index=False),
        "users.csv": "user_id,age\nu1,20\nu2,30\nu3,40\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def tables_in(folder):
        return {"events": f"{folder}/clicks.csv", "join": f"{folder}/users.csv:user_id"}

    log = {"time": "time", "history": "doc_id", "engine": "direct"}
    direct = run(
        tmp_path / "searches.jsonl", tmp_path / "direct", epochs=5, **log, **tables_in(tmp_path)
    )
    keys_of_store = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "made-up")

    def run_package(work, **options):
        work.mkdir()
        options |= {"secret": "store", "env": {"AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"]}}
        options |= {"train": "s3://shop/kfp/searches.jsonl", "pipeline_root": "s3://shop/kfp"}
        package, _ = compiled(work, direct.config, **options, **tables_in("s3://shop/kfp"))
        assert "made-up" not in (work / "package.yaml").read_text()
        replay_native(work / "package.yaml", work, sys.executable, {"store": keys_of_store})
        root = work / "root"
        (page,) = root.glob("**/report/page")
        assert "<html" in page.read_text()
        (results,) = root.glob("**/report/results/metrics.json")
        (output,) = root.glob("**/evaluate/executor_output.json")
        (shown,) = json.loads(output.read_text())["artifacts"]["metrics"]["artifacts"]
        return package, json.loads(results.read_text()), shown["metadata"]

    def found(work):
        (output,) = work.glob("root/**/find-data/executor_output.json")
        return json.loads(output.read_text())["parameterValues"]

    with s3_server():
        for name, text in files.items():
            put(f"s3://shop/kfp/{name}", text)
        package, metrics, shown = run_package(tmp_path / "first", epochs=5)
        for key in ("eval", "history", "baselines", "importance", "verdict"):
            assert metrics[key] == direct.metrics[key]
        assert (shown["eval ndcg@10"], shown["blessed"]) == (metrics["eval"]["ndcg@10"], 1)
        served = keys("s3://shop/kfp/serving")
        assert f"{metrics['model_version']}/saved_model.pb" in served

        below_floor = {"learner": "trees", "max_trees": 20, "floor": 0.99}
        _, refused, shown = run_package(tmp_path / "second", **below_floor)
        assert shown["eval ndcg@10 of previous_model"] == metrics["eval"]["ndcg@10"]
        assert (shown["blessed"], refused["serving_version"]) == (0, metrics["model_version"])
        assert keys("s3://shop/kfp/serving") == served

        # The push has changed nothing that is in the cache key of a step up to `train`.
        before, after = found(tmp_path / "first"), found(tmp_path / "second")
        assert {name for name in before if before[name] != after[name]} == {"served"}
        for step in ("ingest", "check", "analyze", "train"):
            assert '"served"' not in json.dumps(package["root"]["dag"]["tasks"][step])

        documents = [{"doc_id": name, "noise": 0.5} for name in ("d11", "d0")]
        scores = rankview.load_model("s3://shop/kfp").score(documents, {"user_id": "u1", "age": 20})
        assert scores.argmax() == 1


def test_package_reads_a_teams_messages_with_no_other_file(tmp_path):
    from rankview.pipeline.kubeflow import _kfp_steps

    shutil.copytree(SHOP, tmp_path / "team")
    rankview.write_records(tmp_path / "log", shop_log(Random(0), 50))
    package, _ = compiled(tmp_path, tmp_path / "team/features.yaml")
    shutil.rmtree(tmp_path / "team")
    config = encode_settings(config=settings_of(package)["config"])
    found = _kfp_steps.find_data_for(config, {"train": [f"{tmp_path}/log"]}, 1, "none", {})
    settings = _kfp_steps.with_config(encode_settings(columns={}), config)
    _kfp_steps.ingest(found.data, "", settings, f"{tmp_path}/lists")
    assert len(set(rankview.read_dataframe(tmp_path / "lists/ingested/*/*/*.gz").search_id)) == 50


def test_a_night_converts_and_checks_only_the_new_span_and_old_ones_go_after_some_days(
    tmp_path, caplog, monkeypatch
):
    from rankview.pipeline.kubeflow import _kept_lists, _kfp_steps

    config = rankview.convert(plain_table(50, seed=0), tmp_path / "first").config
    settings = encode_settings(config=config, columns={})

    def night(day):
        put(f"s3://shop/nights/day-{day}.csv", plain_table(50, seed=day).to_csv(index=False))
        days = {"train": ["s3://shop/nights/day-{SPAN}.csv"]}
        found = _kfp_steps.find_data_for(encode_settings(config=config), days, 2, "none", {})
        caplog.clear()
        lists = _kfp_steps.ingest(found.data, "", settings, "s3://shop/nights-lists")
        findings = kfp.dsl.Artifact(uri=str(tmp_path / "findings"))
        _kfp_steps.check(lists, settings, "s3://shop/nights-lists", "", findings)
        summary = json.loads((tmp_path / "findings/findings.json").read_text())
        assert summary["records"] == 50 * min(day, 2)
        worked = re.findall(r"  (\w+(?: \(span \d\))?) +\d+ s", caplog.text)
        return json.loads(lists)["folders"], worked

    def kept_spans():
        return len({key.split("/")[0] for key in keys("s3://shop/nights-lists/converted")})

    with s3_server():
        night(1)
        second, _ = night(2)
        third, worked = night(3)
        assert worked == ["Convert (span 3)", "Ingest (span 3)", "Check"]
        assert third[0] == second[1]
        assert kept_spans() == 3  # The run of the night before may still be going.
        in_four_days = types.SimpleNamespace(time_ns=lambda: time.time_ns() + 4 * 86_400 * 10**9)
        monkeypatch.setattr(_kept_lists, "time", in_four_days)
        assert night(3)[0] == third
        assert kept_spans() == 2


def test_a_night_chooses_the_eval_lists_of_a_log_without_reading_the_old_spans(
    tmp_path, monkeypatch
):
    from rankview.pipeline.kubeflow import _kfp_steps

    def log_of(day):
        return shown_documents(days=1, seed=day).eval(f"time = time + {day * DAY}")

    config = rankview.convert(log_of(0), tmp_path / "first", time="time").config
    settings = encode_settings(config=config, columns={})
    monkeypatch.setattr("rankview.records.io._lists._LEAST_LIST_BYTES", 0)  # Counts, as if large.
    days = {"train": [str(tmp_path / "day-{SPAN}.csv")]}

    def night(lists_dir):
        found = _kfp_steps.find_data_for(encode_settings(config=config), days, 5, "none", {})
        return json.loads(_kfp_steps.ingest(found.data, "", settings, str(tmp_path / lists_dir)))

    for day in range(1, 6):
        log_of(day).to_csv(tmp_path / f"day-{day}.csv", index=False)
    before = night("lists")
    converted = sorted(tmp_path.glob("lists/converted/*/train/*.tfrecord"), key=os.path.getmtime)
    assert len(converted) == 5
    for shard in converted[:4]:  # Whatever read past their first record would fail.
        os.truncate(shard, shard.stat().st_size - 1)

    log_of(6).to_csv(tmp_path / "day-6.csv", index=False)
    after = night("lists")
    assert after["folders"][:3] == before["folders"][1:4]
    assert after["split_rule"] == night("fresh")["split_rule"] != before["split_rule"]
