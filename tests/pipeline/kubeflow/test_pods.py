"""The pods' settings and the pipeline root, apart from any SDK."""

import pytest

from rankview import UsageError
from rankview.pipeline.kubeflow._pods import Pods
from rankview.pipeline.kubeflow._roots import launchers_root

OWN_STORE = "endpoint=http://store:9000&region=us-east-1&use_path_style=true&disable_https=true"


@pytest.mark.parametrize(
    ("query", "variables", "expected"),
    [
        ("?endpoint=store:9000&disableSSL=true", {}, OWN_STORE),
        ("", {"AWS_ENDPOINT_URL": "http://store:9000"}, OWN_STORE),
        (f"?{OWN_STORE}", {}, OWN_STORE),
        ("", {"AWS_REGION": "eu-west-1"}, "region=eu-west-1"),
        ("?endpoint=store&region=r", {}, "endpoint=https://store&region=r&use_path_style=true"),
    ],
)
def test_s3_root_is_written_as_the_launcher_reads_it(query, variables, expected):
    assert launchers_root(f"s3://shop/root{query}", variables) == f"s3://shop/root?{expected}"


def test_minio_root_is_rewritten_only_if_it_has_a_query():
    variables = {"AWS_ENDPOINT_URL": "http://store:9000"}
    assert launchers_root("minio://shop/root", variables) == "minio://shop/root"
    written = "minio://shop/root?endpoint=store:9000&disableSSL=true"
    assert launchers_root(written, {}) == f"minio://shop/root?{OWN_STORE}"


@pytest.mark.parametrize(
    ("root", "words"),
    [
        ("s3://shop/root", "without its region or its endpoint"),
        ("s3://shop?regoin=r", "'region'"),
        ("gs://shop/root?disableSSL=true", "Leave the query out"),
    ],
)
def test_root_that_the_launcher_cannot_open_is_refused(root, words):
    with pytest.raises(UsageError, match=words):
        launchers_root(root, {})


def test_step_wins_over_the_file_and_an_option_over_both(tmp_path):
    (file := tmp_path / "pods.yaml").write_text(
        "cpu: 2\nmemory: 1.5Gi\nretries: 5\nnode_selector: {spot: true}\n"
        "steps:\n  train: {cpu: 8, memory: 16G, retries: 0}\n"
    )
    pods = Pods(file, cpu=None, memory={"check": "3Gi"})
    sizes = [pods.requests_of(step) for step in ("ingest", "check", "train")]
    assert sizes == [("2", "1536Mi"), ("2", "3Gi"), ("8", "16G")]
    assert [pods.retries_of(step) for step in ("ingest", "train", "push")] == [5, 0, 0]
    assert pods.of("train").node_selector == {"spot": "true"}
    assert Pods(file, cpu="500m", memory=None).of("train").cpu == "500m"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"memroy": "8Gi"}, "Did you mean 'memory'"),
        ({"steps": {"trian": {}}}, "Did you mean 'train'"),
        ({"steps": {"train": {"memory": "8 gigs"}}}, "step train: memory is written as in 8Gi"),
        ({"steps": ["train"]}, "each step's name"),
        ({"cpu": 0}, "4 or 500m"),
        ({"deadline": "soon"}, "90min"),
        ({"tolerations": [{"key": "a", "effect": "Never"}]}, "NoSchedule"),
        ({"tolerations": "batch"}, "NoSchedule"),
        ({"node_selector": {"pool": "{{workflow.name}}"}}, "pool: batch"),
        ({"tolerations": [{"key": "a", "tolerationSeconds": 60}]}, "NoSchedule"),
        ({"restricted": "perhaps"}, "false"),
    ],
)
def test_wrong_setting_is_named(settings, words):
    with pytest.raises(UsageError, match=words):
        Pods(settings, None, None)


@pytest.mark.parametrize(
    ("written", "expected"), [("8GB", "8G"), ("8 gib", "8Gi"), ("4.1G", "4100M")]
)
def test_size_is_spelled_as_kubernetes_needs_it(written, expected):
    assert Pods({"memory": written}, None, None).requests_of("train").memory == expected


def test_gpu_name_of_vertex_is_refused_for_kubernetes():
    pod = Pods({"gpus": 1, "gpu_type": "NVIDIA_L4"}, None, None).of("train")
    with pytest.raises(UsageError, match=r"such as nvidia\.com/gpu"):
        pod.gpu_resource()


def test_gpu_type_without_gpus_is_said_to_have_no_effect(caplog):
    Pods({"gpu_type": "amd.com/gpu", "steps": {"train": {"gpus": 1}}}, None, None)
    assert not caplog.text
    Pods({"gpu_type": "amd.com/gpu"}, None, None)
    assert "gpu_type has no effect" in caplog.text
