"""KServe's own Python client against `rankview serve`: `make test-kserve`."""

import json
import re
import subprocess

import pytest
import yaml

import rankview
from rankview.cli import parse
from tests.support.environment import ROOT
from tests.support.service import push, serving
from tests.support.shop import CONTEXT, DOCUMENTS, shop_model

pytestmark = pytest.mark.slow

CLIENT = """
import asyncio, json, sys
import httpx
from kserve import InferenceRESTClient, RESTConfig

async def outcome(call):
    try:
        return await call
    except httpx.HTTPStatusError as error:
        return [error.response.status_code, str(error)]

async def main(url, request):
    client = InferenceRESTClient(RESTConfig(protocol="v1", timeout=60))
    calls = {
        "live": client.is_server_live(url),
        "ready": client.is_model_ready(url, "ranker"),
        "scores": client.infer(url, request, model_name="ranker"),
        "other": client.is_model_ready(url, "other"),
        "bad": client.infer(url, {"instances": [{"documents": [1]}]}, model_name="ranker"),
        "large": client.infer(url, {"instances": ["x" * 2**24]}, model_name="ranker"),
    }
    print(json.dumps({name: await outcome(call) for name, call in calls.items()}))
    await client.close()

asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
"""


def test_kserves_client_gets_scores_readiness_and_errors(tmp_path):
    version = push(shop_model(tmp_path), tmp_path / "1")
    request = json.dumps({"instances": [{"context": CONTEXT, "documents": DOCUMENTS}]})
    with serving(version) as service:
        url = f"http://127.0.0.1:{service.port}"
        command = [ROOT / ".venv-kserve/bin/python", "-c", CLIENT, url, request]
        seen = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    scores = rankview.load_model(version).score(DOCUMENTS, CONTEXT).tolist()
    assert seen["live"] is seen["ready"] is True
    assert seen["scores"] == {"predictions": [scores]}
    assert [seen[name][0] for name in ("other", "bad", "large")] == [404, 400, 413]
    assert "instance 1, document 1 must be an object" in seen["bad"][1]


# KServe's classes are generated from its OpenAPI schema, and so are those of Kubernetes.
SCHEMA_CHECK = """
import json, re, sys
import kserve.models, kubernetes.client

def check(value, kind, place):
    if kind in ("str", "int", "bool", "object"):
        assert kind in ("object", type(value).__name__), f"{place} must be {kind}"
    elif item := re.fullmatch(r"[Ll]ist\\[(.*)\\]", kind):
        assert type(value) is list, f"{place} must be a list"
        for entry in value:
            check(entry, item[1], place)
    elif item := re.fullmatch(r"[Dd]ict.str, (.*).", kind):
        for key, inner in value.items():
            check(inner, item[1], f"{place}.{key}")
    else:
        model = getattr(kserve.models, kind, None) or getattr(kubernetes.client, kind)
        names = {key: name for name, key in model.attribute_map.items()}
        for key, inner in value.items():
            assert key in names, f"{place} has no {key}"
            check(inner, model.openapi_types[names[key]], f"{place}.{key}")

check(json.loads(sys.argv[1]), "V1beta1InferenceService", "manifest")
"""


def test_manifests_in_the_manual_fit_kserves_schema():
    def complaint(manifest):
        command = [ROOT / ".venv-kserve/bin/python", "-c", SCHEMA_CHECK, json.dumps(manifest)]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.stderr if result.returncode else None

    page = (ROOT / "docs/serving.md").read_text()
    ours, tf_serving = map(yaml.safe_load, re.findall(r"```yaml\n(apiVersion.*?)```", page, re.S))
    assert complaint(ours) is complaint(tf_serving) is None
    (container,) = ours["spec"]["predictor"]["containers"]
    assert parse(["serve", *container["args"]]).port == 8080
    container["envFrom"] = [{"secret": "misspelled"}]
    assert "envFrom has no secret" in complaint(ours)
