"""`rankview serve` over time: new versions, workers that die, and signals."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import rankview
from rankview import storage
from rankview.exports import MODEL_PATH, write_version
from tests.support.known_model import HIGH, known_model
from tests.support.service import PATIENCE, PREDICT, push, reply_on, serving, wait_until
from tests.support.shop import CONTEXT, DOCUMENTS, shop_model
from tests.support.stores import s3_server

BODY = json.dumps({"instances": [{"context": CONTEXT, "documents": DOCUMENTS}]}).encode()
FAILURES = "rankview_model_load_failures_total"
SEVERAL_LOOKS = 2  # Seconds in which a worker looks at its folder again and again.


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return shop_model(folder, weight=0.1), shop_model(folder, weight=-0.2)


@contextlib.contextmanager
def steady_requests(service):
    """Yields a list of replies, which two clients fill. A dropped request fails the test."""
    replies = []
    done = threading.Event()

    def keep_asking():
        with contextlib.closing(service.connect()) as connection:
            while not done.wait(0.02):
                connection.request("POST", PREDICT, BODY)
                replies.append(reply_on(connection))

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            yield replies
        finally:
            done.set()
        for client in clients:
            client.result()


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def check_graceful_stop(service, stop):
    connection = service.begin_request(len(BODY))
    stop()
    wait_until(lambda: is_closed(service.port))
    connection.send(BODY)
    assert reply_on(connection).status == 200
    assert service.process.wait(PATIENCE) == 0
    assert service.log.endswith("Stopped.\n")
    assert "Traceback" not in service.log


@pytest.mark.parametrize("workers", [1, 2])
def test_service_follows_the_newest_version_that_loads_and_drops_nothing(models, tmp_path, workers):
    first, second = models
    push(first, tmp_path / "1")
    with serving(tmp_path, "--workers", workers) as service:

        def wait_for_version(version):
            wait_until(lambda: service.versions() == {version: workers})
            wait_until(lambda: replies and replies[-1].version == version)

        with steady_requests(service) as replies:
            wait_for_version("1")
            push(second, tmp_path / "2")
            wait_for_version("2")

            push(first, tmp_path / "3", damage=MODEL_PATH)
            wait_until(lambda: service.metrics()[FAILURES] == workers)
            time.sleep(SEVERAL_LOOKS)
            assert service.metrics()[FAILURES] == workers
            assert len(re.findall("Still serving .*2. .*is damaged", service.log)) == workers
            assert service.versions() == {"2": workers}

            shutil.copy(tmp_path / "1" / MODEL_PATH, tmp_path / "3" / MODEL_PATH)
            wait_for_version("3")
            (tmp_path / "3").rename(tmp_path / "withdrawn")
            wait_for_version("2")

        for version, folder in (("1", "1"), ("2", "2"), ("3", "withdrawn")):
            scores = rankview.load_model(tmp_path / folder).score(DOCUMENTS, CONTEXT).tolist()
            answers = [reply.body for reply in replies if reply.version == version]
            assert answers == [{"predictions": [scores]}] * len(answers)
        assert {reply.status for reply in replies} == {200}
        assert service.metrics()["rankview_requests_total"] == len(replies)
        check_graceful_stop(service, service.process.terminate)


def workers_of(service):
    children = psutil.Process(service.process.pid).children()
    return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


def test_dead_worker_is_replaced_on_the_version_that_loads(models, tmp_path):
    push(models[0], tmp_path / "1")
    with serving(tmp_path, "--workers", 2) as service:
        for _ in range(6):
            service.predict([1])
        push(models[1], tmp_path / "2", damage=MODEL_PATH)
        wait_until(lambda: service.metrics()[FAILURES] == 2)
        workers_of(service)[0].kill()
        wait_until(lambda: service.metrics()[FAILURES] == 3)
        assert service.versions() == {"1": 2}
        assert service.metrics()["rankview_errors_total 400"] == 6
        # A terminal sends Ctrl-C to every process of the group.
        check_graceful_stop(service, lambda: os.killpg(service.process.pid, signal.SIGINT))


def test_workers_end_with_their_supervisor(models, tmp_path):
    version = push(models[0], tmp_path / "1")
    environment = os.environ | {"TMPDIR": str(tmp_path)}  # A killed supervisor leaves its files.
    with serving(version, "--workers", 2, env=environment) as service:
        service.process.kill()
        wait_until(lambda: is_closed(service.port))


def test_model_that_workers_cannot_load_is_one_line(models, tmp_path):
    push(models[0], tmp_path / "1", damage=MODEL_PATH)
    command = [sys.executable, "-m", "rankview", "serve", tmp_path, "--port=0", "--workers=2"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert re.fullmatch("error: .*the model is damaged.*\n", result.stderr)


def test_folder_in_an_object_store_is_followed_through_a_failure(models, tmp_path):
    def upload(model, name):
        with storage.staged(f"s3://shop/run/serving/{name}") as staged:
            storage.copy_folder(str(push(model, tmp_path / name)), staged)

    def fail_downloads(request):
        is_download = request["REQUEST_METHOD"] == "GET" and "HTTP_RANGE" in request
        return "403 Forbidden" if is_download else None

    with s3_server() as store:
        upload(models[0], "1")
        with serving("s3://shop/run") as service:
            store.before = fail_downloads
            upload(models[1], "2")
            wait_until(lambda: service.metrics()[FAILURES])
            assert service.predict(DOCUMENTS, CONTEXT).version == "1"
            store.before = None
            wait_until(lambda: service.versions() == {"2": 1})


def test_one_version_that_runs_on_tensorflow_is_served_under_its_name(tmp_path):
    write_version(known_model(tmp_path), str(tmp_path / "old model"))
    (tmp_path / "old model" / MODEL_PATH).unlink()
    documents = [{"Used (x)": HIGH, "idle": 0}, {"Used (x)": 0, "idle": 1}]
    request = {"instances": [{"documents": documents}]}
    with serving(tmp_path / "old model", "--name", "shop") as service:
        reply = service.send("POST", "/v1/models/shop:predict", request)
        assert reply.body["predictions"][0] == pytest.approx([3, -3], abs=1e-3)
        assert reply.version == "old%20model"
        assert service.send("POST", PREDICT, request).status == 404
    assert service.process.returncode == 0
