"""The forms of a request, and HTTP as clients really speak it."""

import contextlib
import json
import socket

import pytest

from tests.support.service import PREDICT, push, reply_on, serving
from tests.support.shop import CONTEXT, DOCUMENTS, shop_model

ROWS = {"instances": [{"context": CONTEXT, "documents": DOCUMENTS}]}
COLUMNS = {key: [document[key] for document in DOCUMENTS] for key in DOCUMENTS[0]}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    push(shop_model(folder), folder / "run/serving/7")
    with serving(folder / "run") as service:
        yield service
        assert "Traceback" not in service.log


def with_columns(service, **columns):
    instance = {"context": CONTEXT, "documents": COLUMNS | columns}
    return service.send("POST", PREDICT, {"instances": [instance]})


def test_documents_may_be_an_object_of_columns(service):
    assert with_columns(service) == service.send("POST", PREDICT, ROWS)
    assert "'price' has 1 value" in with_columns(service, price=[1]).body["error"]
    assert "the column 'price' must be an array" in with_columns(service, price=1).body["error"]
    assert "document 2, 'price'" in with_columns(service, price=[1, "cheap"]).body["error"]


def test_parameters_are_passed_over_and_v2_is_refused_by_name(service):
    assert service.send("POST", PREDICT, ROWS | {"parameters": {"a": 1}}).status == 200
    assert "V2 protocol" in service.send("POST", "/v2/models/ranker/infer", ROWS).body["error"]


def test_request_that_offers_http2_is_answered_with_its_body(service):
    offer = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAMAAABk",
    }
    with contextlib.closing(service.connect()) as connection:
        for _ in range(2):
            connection.request("POST", PREDICT, json.dumps(ROWS), offer)
            assert reply_on(connection) == service.send("POST", PREDICT, ROWS)


def test_endless_headers_are_cut_off(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as peer:
        peer.sendall(b"GET / HTTP/1.1\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            for _ in range(1000):
                peer.sendall(b"a" * 2**16)
    assert service.send("GET", "/").status == 200
