"""What a real Kubernetes API server says of our manifests: `make test-cluster`."""

import contextlib
import copy
import gzip
import re

import pytest
import yaml

from rankview import Feature, FeatureConfig
from rankview.pipeline import compile_pipeline
from tests.support.api_server import ApiServer
from tests.support.environment import ROOT
from tests.support.replay import ALL_POD_SETTINGS

pytestmark = pytest.mark.slow

CONFIG = FeatureConfig([], [Feature("a", "float32")], Feature("y", "int64"))
REQUESTS = {"requests.cpu": "16", "requests.memory": "64Gi"}


def blocks_in(page, words):
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)
    return [yaml.safe_load(block) for block in blocks if words in block]


@pytest.fixture(scope="module")
def server(tmp_path_factory, outside_data):
    with contextlib.ExitStack() as stack:
        server = ApiServer(tmp_path_factory.mktemp("kubernetes"), stack)
        for schema in (outside_data / "crds").glob("*.yaml.gz"):
            server.apply(gzip.decompress(schema.read_bytes()).decode())
        server.until_it_works("wait", "--for=condition=Established", "crd", "--all")
        server.add_strict_namespace("requests", REQUESTS)
        server.add_strict_namespace(
            "limits", REQUESTS | {"limits.cpu": "16", "limits.memory": "64Gi"}
        )
        yield server


def workflow(folder, **options):
    compile_pipeline(
        "/data/day-{SPAN}",
        CONFIG,
        target="kfp-v1",
        image="ranker:1",
        pipeline_root="/data/root",
        volume="ranking:/data",
        secret="store",
        spans=7,
        out=folder / "argo.yaml",
        **options,
    )
    return yaml.safe_load((folder / "argo.yaml").read_text())


def pods_of(workflow):
    """Yields each template's pod, without the two containers that Argo's controller would add."""
    for template in workflow["spec"]["templates"]:
        if "container" not in template:
            continue
        copied = (
            "volumes",
            "nodeSelector",
            "tolerations",
            "serviceAccountName",
            "activeDeadlineSeconds",
        )
        spec = {key: template[key] for key in copied if key in template}
        spec["containers"] = [copy.deepcopy(template["container"]) | {"name": "main"}]
        spec["imagePullSecrets"] = workflow["spec"].get("imagePullSecrets", [])
        spec["restartPolicy"] = "Never"
        metadata = template["metadata"] | {"name": template["name"]}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def test_default_package_and_its_pods_are_accepted(server, tmp_path):
    compiled = workflow(tmp_path)
    assert server.complaint(compiled) == ""
    pods = list(pods_of(compiled))
    assert len(pods) >= 12
    assert [server.complaint(pod, "requests") for pod in pods] == [""] * len(pods)


def test_pods_of_the_manuals_file_meet_a_quota_on_limits_too(server, tmp_path):
    (settings,) = blocks_in("kubeflow.md", "# pods.yaml")
    compiled = workflow(tmp_path, pods=settings)
    assert server.complaint(compiled) == ""
    assert {server.complaint(pod, "limits") for pod in pods_of(compiled)} == {""}


def test_pods_with_every_setting_are_accepted(server, tmp_path):
    compiled = workflow(tmp_path, pods=ALL_POD_SETTINGS)
    assert server.complaint(compiled) == ""
    assert {server.complaint(pod, "limits") for pod in pods_of(compiled)} == {""}


def test_server_refuses_what_it_should(server, tmp_path):
    compiled = workflow(tmp_path, pods={"restricted": False})
    pod = next(pods_of(compiled))
    assert 'violates PodSecurity "restricted' in server.complaint(pod, "requests")

    (tmp_path / "usual").mkdir()
    compiled = workflow(tmp_path / "usual")
    assert "must specify limits.cpu" in server.complaint(next(pods_of(compiled)), "limits")
    variables = compiled["spec"]["templates"][0]["container"]["env"]
    variables.append(variables[0])
    assert "Duplicate value" in server.complaint(compiled)


def test_both_kserve_manifests_are_accepted(server):
    manifests = blocks_in("serving.md", "InferenceService")
    assert [server.complaint(manifest) for manifest in manifests] == ["", ""]
    manifests[0]["spec"]["predictor"]["containerz"] = []
    assert "unknown field" in server.complaint(manifests[0])


def test_container_of_the_service_meets_a_quota_and_the_restricted_level(server):
    (manifest,) = blocks_in("serving.md", "kserve-container")
    spec = manifest["spec"]["predictor"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ranker"}, "spec": spec}
    assert server.complaint(pod, "limits") == ""
