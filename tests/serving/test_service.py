"""`rankview serve`: the protocol, bad requests and limits, on one shared process."""

import contextlib
import itertools
import json
import math
import re
import socket
import sys

import pytest

import rankview
from rankview import DataError, Feature, FeatureConfig
from rankview.exports import MODEL_PATH
from rankview.serving._request import RequestReader
from tests.support.environment import ROOT
from tests.support.service import PREDICT, push, reply_on, serving, wait_until
from tests.support.shop import CONTEXT, DOCUMENTS, shop_model

MAX_BYTES = 300_000
MAX_DOCUMENTS = 500
GOOD = {"context": CONTEXT, "documents": DOCUMENTS}
ODD_VALUES = [
    *(None, True, -1, 2**63, 10**400, 1.5, 3e38, 1e308, math.inf, math.nan),
    *("", "a", "\0", "\ud800", "1e999", "2024-13-45", "[1, 2]", '["\\ud800"]', "{}"),
    *({}, {"a": 1}, [], [[]], [None], [1, "a"], [1, 2], ["a", "b"], ["\ud800"]),
]


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    push(shop_model(folder), folder / "run/serving/7")
    return folder / "run"


@pytest.fixture(scope="module")
def service(run_folder):
    with serving(run_folder, "--max-bytes", MAX_BYTES, "--max-documents", MAX_DOCUMENTS) as service:
        yield service
        assert "Traceback" not in service.log
        assert service.metrics()["rankview_errors_total 500"] == 0


def test_probes_answer_as_kserve_does(service):
    assert service.send("GET", "/")[:2] == (200, {"status": "alive"})
    assert service.send("GET", "/v1/models")[:2] == (200, {"models": ["ranker"]})
    assert service.send("GET", "/v1/models/ranker")[:2] == (200, {"name": "ranker", "ready": True})


def test_each_instance_gets_the_scores_of_load_model(service, run_folder):
    model = rankview.load_model(run_folder)
    flat = [DOCUMENTS[1] | CONTEXT]
    instances = [GOOD, {"documents": []}, {"documents": flat}]
    expected = [model.score(DOCUMENTS, CONTEXT).tolist(), [], model.score(flat).tolist()]
    reply = service.send("POST", PREDICT, {"instances": instances})
    assert reply == (200, {"predictions": expected}, "7")
    assert service.send("POST", PREDICT, {"instances": []}).body == {"predictions": []}


def test_missing_and_unseen_values_are_counted_by_feature(service):
    before = service.metrics()
    documents = [*DOCUMENTS, DOCUMENTS[0] | {"brand": "oak", "reviews": None}]
    instance = {"context": CONTEXT | {"device": "watch"}, "documents": documents}
    assert service.send("POST", PREDICT, {"instances": [instance]}).status == 200
    rises = {name: value - before[name] for name, value in service.metrics().items()}
    assert {name: rise for name, rise in rises.items() if rise and "_values_total" in name} == {
        "rankview_missing_values_total brand": 1,
        "rankview_missing_values_total rating": 1,
        "rankview_missing_values_total reviews": 1,
        "rankview_unseen_values_total brand": 1,
        "rankview_unseen_values_total device": 1,
    }
    assert (rises["rankview_lists_total"], rises["rankview_documents_total"]) == (1, 3)


def test_request_of_the_manual_is_answered(service):
    page = (ROOT / "docs/serving.md").read_text()
    path, body = re.search(r"curl \S+:8080(\S+) .*?--data '(.*?)'", page, re.S).groups()
    reply = service.send("POST", path, body)
    assert [len(scores) for scores in reply.body["predictions"]] == [2]
    of_histories = {"rankview_counts_age_seconds"}
    for name in set(re.findall(r"`(rankview_\w+)", page)) - of_histories:
        assert any(key.startswith(name) for key in service.metrics())


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/models/other", 404),
        ("POST", "/v1/models/other:predict", 404),
        ("POST", "/v1/models/ranker:explain", 404),
        ("GET", "/v1/models/", 404),
        ("GET", "/%ff%0a%00", 404),
        ("GET", PREDICT, 405),
        ("DELETE", "/v1/models/ranker", 405),
    ],
)
def test_other_paths_and_methods_get_an_error_in_json(service, method, path, status):
    reply = service.send(method, path)
    assert (reply.status, list(reply.body)) == (status, ["error"])


def second(**instance):
    return {"instances": [GOOD, instance]}


def second_with(**values):
    return second(context=CONTEXT, documents=[DOCUMENTS[0], DOCUMENTS[1] | values])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not JSON"),
        (b'{"instances": [', "not JSON .*line 1 column 16"),
        (b'{"instances": "\xff"}', "not UTF-8, at byte 15"),
        ('{"instances": []}'.encode("utf-16"), "not UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b"1" * 100_000, "thousands of digits"),
        (b"[]", "The body must be an object, but is an array"),
        ({}, "The body has no 'instances'"),
        ({"instance": []}, "unknown key 'instance'. Did you mean 'instances'"),
        ({"instances": {}}, "'instances' must be an array"),
        ({"instances": [GOOD, None]}, "instance 2 must be an object, but is null"),
        (second(), "instance 2 has no 'documents'"),
        (second(documnets=[]), "instance 2 has the unknown key 'documnets'. Did you mean 'docum"),
        (second(documents="a"), "instance 2, 'documents' must be an array"),
        (second(documents=[{}, 1]), "instance 2, document 2 must be an object, but is a number"),
        (second(documents=[], context=[]), "instance 2, 'context' must be an object"),
        (second(documents=DOCUMENTS), "instance 2: The request has no 'query'"),
        (second_with(price="cheap"), "instance 2, document 2, 'price': 'cheap'"),
        (second_with(price={"eur": 1}), "instance 2, document 2, 'price': the value is nested"),
        (second_with(title="\ud800"), "instance 2, document 2, 'title': "),
        (second_with(Price=1), "instance 2: The request has both"),
        (
            second(documents=DOCUMENTS, context=CONTEXT | {"device": ["a", "b"]}),
            "instance 2, the context, 'device': ",
        ),
        (
            second(documents=[DOCUMENTS[0] | CONTEXT, DOCUMENTS[1] | {"query": "pan"}]),
            "instance 2, document 2, 'query': the value differs",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_request_gets_a_400_that_names_the_place(service, body, message):
    reply = service.send("POST", PREDICT, body)
    assert reply.status == 400
    assert re.search(message, reply.body["error"])


def test_any_value_is_scored_or_refused_by_its_key(service):
    for key, value in itertools.product([*DOCUMENTS[0], *CONTEXT], ODD_VALUES):
        if key in CONTEXT:
            reply = service.predict(DOCUMENTS, CONTEXT | {key: value})
        else:
            reply = service.predict([DOCUMENTS[0] | {key: value}], CONTEXT)
        if reply.status != 200:
            assert re.match(rf"instance 1, (document 1|the context), '{key}'", reply.body["error"])


@pytest.mark.parametrize("key", ["price", "query"])
def test_nesting_of_any_depth_gets_a_400(service, key):
    template = json.dumps({"instances": [{"documents": [DOCUMENTS[0] | CONTEXT | {key: "HERE"}]}]})
    for depth in (2, 100, *range(960, 1000, 3), 1490, 5000, 9990):
        body = template.replace('"HERE"', "[" * depth + "]" * depth)
        assert service.send("POST", PREDICT, body).status == 400


@pytest.mark.parametrize(
    ("feature", "cells", "key"),
    [
        (Feature("x", "int64", bytes_of="int8"), [{"x": [1, 2]}, {"x": [300]}], "x"),
        (Feature("x", "float32"), [{"x": "[1]"}, {"x": '["\\ud800"]'}], "x"),
        (
            Feature("x", "float32", length=2, columns=["a", "b"], bytes_of="float16"),
            [{"a": 1, "b": 1}, {"a": 1, "b": 1e9}],
            "b",
        ),
    ],
)
def test_bad_value_of_a_vector_is_named_by_its_document_and_its_key(feature, cells, key):
    with pytest.raises(DataError, match=f"^document 2, '{key}': "):
        RequestReader(FeatureConfig([], [feature])).read(cells, {})


def test_body_at_the_limit_is_taken_and_a_longer_one_is_refused(service):
    body = json.dumps({"instances": [GOOD]}).ljust(MAX_BYTES)
    assert service.send("POST", PREDICT, body).status == 200
    assert service.send("POST", PREDICT, body + " ").status == 413


def test_413_comes_before_the_body_is_sent(service):
    with contextlib.closing(service.connect()) as connection:
        connection.request("POST", PREDICT, headers={"Content-Length": 10**12})
        reply = reply_on(connection)
    assert reply.status == 413
    assert "over 300,000 bytes" in reply.body["error"]


def test_chunked_body_is_taken_and_gets_its_413_before_it_ends(service):
    body = json.dumps({"instances": [GOOD]}).encode()
    assert service.send("POST", PREDICT, iter([body[:9], body[9:]])).status == 200
    with contextlib.closing(service.connect()) as connection:
        connection.request("POST", PREDICT, headers={"Transfer-Encoding": "chunked"})
        connection.send(b"%x\r\n" % (2 * MAX_BYTES) + b" " * (MAX_BYTES + 1))
        assert reply_on(connection).status == 413


def test_documents_are_counted_over_all_instances(service):
    half = {"context": CONTEXT, "documents": DOCUMENTS * (MAX_DOCUMENTS // 4)}
    assert service.send("POST", PREDICT, {"instances": [half, half]}).status == 200
    reply = service.send("POST", PREDICT, {"instances": [half, half, {"documents": []}]})
    assert reply.status == 413
    assert "over 500 documents" in reply.body["error"]


def test_large_context_cannot_be_multiplied_by_empty_documents(service):
    context = CONTEXT | DOCUMENTS[0] | {"title": "tent " * 2000}
    assert service.predict([{}] * 2, context).status == 200
    assert service.predict([{}] * MAX_DOCUMENTS, context).status == 413


def test_bodies_that_never_end_take_bounded_room_and_give_it_back(service):
    left_before = service.metrics()["rankview_errors_total 499"]
    body = json.dumps({"instances": [GOOD]})
    stalled = [service.begin_request(MAX_BYTES) for _ in range(16)]
    for connection in stalled:
        connection.send(b" " * (MAX_BYTES - 1))
    service.send("GET", "/")
    wait_until(lambda: service.send("POST", PREDICT, body).status == 503)
    assert service.send("GET", "/v1/models/ranker").status == 200
    for connection in stalled:
        connection.close()
    wait_until(lambda: service.metrics()["rankview_errors_total 499"] >= left_before + 15)
    assert service.send("POST", PREDICT, body.ljust(MAX_BYTES)).status == 200


def test_metrics_count_requests_and_gain_no_series_from_them(service):
    before = service.metrics()
    service.predict(DOCUMENTS, CONTEXT)
    service.predict([1])
    service.send("POST", "/v1/models/new-name:predict")
    after = service.metrics()
    assert after.keys() == before.keys()
    gained = {key: after[key] - before[key] for key in after}
    assert gained["rankview_requests_total"] == 3
    assert gained["rankview_request_duration_seconds_count"] == 3
    assert gained["rankview_errors_total 400"] == gained["rankview_errors_total 404"] == 1
    assert service.versions() == {"7": 1}


def test_client_cannot_forge_or_flood_log_lines(service):
    logged = len(service.log)
    keys = {"a\nNow serving 9.\r\x1b[2J\u2028": 1, "k" * 100_000: 1}
    for _ in range(2):
        assert service.predict([DOCUMENTS[0] | keys], CONTEXT).status == 200
    with socket.create_connection(("127.0.0.1", service.port)) as raw:
        raw.sendall(b"not HTTP\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 400")
    lines = service.log[logged:].splitlines()
    assert len(lines) == 2
    for line in lines:
        assert line.startswith("warning: The model does not read")
        assert line.isprintable() and len(line) < 300


def test_long_keys_are_not_kept():
    reader = RequestReader(FeatureConfig([], [Feature("x", "float32", length=1)]))
    key = "k" * 100_000 + str(id(reader))
    references = sys.getrefcount(key)
    reader.read([{"x": 1, key: 1}], {})
    assert sys.getrefcount(key) == references


def test_port_in_use_is_a_plain_error(service, run_folder, cli):
    result = cli("serve", run_folder, "--port", service.port)
    assert result.returncode == 1
    assert result.stderr == (
        f"error: Cannot listen on 127.0.0.1:{service.port}: Address already in use. "
        "Choose another --port or --host.\n"
    )


def test_model_that_is_absent_or_damaged_is_a_plain_error(tmp_path, cli):
    absent = cli("serve", tmp_path, "--port", 0)
    push(shop_model(tmp_path), tmp_path / "serving/1", damage=MODEL_PATH)
    damaged = cli("serve", tmp_path, "--port", 0)
    assert absent.returncode == damaged.returncode == 1
    assert re.fullmatch("error: .*there is no Rankview model here.*\n", absent.stderr)
    assert re.fullmatch("error: .*the model is damaged.*\n", damaged.stderr)


@pytest.mark.parametrize(
    "option",
    ["--workers=0", "--port=65536", "--name=a/b", "--host=", "--max-bytes=0", "--max-documents=0"],
)
def test_bad_option_is_named(run_folder, cli, option):
    result = cli("serve", run_folder, option)
    assert result.returncode == 2
    assert result.stderr.startswith(f"error: {option.partition('=')[0]} ")


def test_without_the_extra_one_line_names_it(run_folder, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    result = cli("serve", run_folder)
    assert result.returncode == 2
    assert re.fullmatch('error: .*its extra "serve".\n', result.stderr)


def test_long_request_gives_way_and_ends_when_its_client_leaves(run_folder):
    instance = {"context": CONTEXT, "documents": DOCUMENTS[:1]}
    with serving(run_folder) as service:
        connections = [service.connect() for _ in range(3)]
        for connection in connections:
            connection.request("POST", PREDICT, json.dumps({"instances": [instance] * 10_000}))
        assert service.predict(DOCUMENTS, CONTEXT).status == 200
        for connection in connections:
            connection.close()
        wait_until(lambda: service.metrics()["rankview_errors_total 499"] == 3)
        assert service.metrics()["rankview_lists_total"] == 1
