"""A real `rankview serve` process on loopback, and versions for it to serve."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from rankview.exports import write_version

PREDICT = "/v1/models/ranker:predict"
PATIENCE = 120  # Seconds until a test gives up. It is no measure of speed.


def wait_until(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("The service did not get there.")
        time.sleep(0.05)
    return value


def push(model, folder, damage=None):
    """Makes a version appear whole. Its graph is an empty file, since the service reads none."""
    staged = folder.with_name(f".{folder.name}")
    write_version(model, str(staged), saved_model=False)
    (staged / "saved_model.pb").touch()
    if damage:
        (staged / damage).write_bytes(b"damaged")
    return staged.rename(folder)


class Reply(NamedTuple):
    status: int
    body: object
    version: str | None


def reply_on(connection):
    response = connection.getresponse()
    body = response.read().decode()
    if response.headers["Content-Type"] == "application/json":
        body = json.loads(body)
    return Reply(response.status, body, response.headers["Model-Version"])


class Service:
    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file
        self.port = None

    @property
    def log(self):
        return Path(self._log_file).read_text()

    def wait_for_start(self):
        wait_until(lambda: "Serving " in self.log or self.process.poll() is not None)
        found = re.search(r"at http://127\.0\.0\.1:(\d+)/", self.log)
        assert found, self.log
        self.port = int(found[1])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, method, path, body=None):
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, json.dumps(body) if type(body) is dict else body)
            return reply_on(connection)

    def predict(self, documents, context=None):
        instance = {"documents": documents, "context": context}
        return self.send("POST", PREDICT, {"instances": [instance]})

    def begin_request(self, length):
        """Sends a request's headers, and returns its connection once a worker wants the body."""
        connection = self.connect()
        headers = {"Content-Length": length, "Expect": "100-continue"}
        connection.request("POST", PREDICT, headers=headers)
        assert connection.sock.recv(1000).startswith(b"HTTP/1.1 100")
        return connection

    def metrics(self):
        """Returns each sample by its name, or by its name and its label's value."""
        families = text_string_to_metric_families(self.send("GET", "/metrics").body)
        return {
            " ".join([sample.name, *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }

    def versions(self):
        """Returns the number of workers that serve each version."""
        prefix = "rankview_model_version "
        samples = self.metrics().items()
        return {key.removeprefix(prefix): value for key, value in samples if key.startswith(prefix)}


@contextlib.contextmanager
def serving(model, *options, program=(sys.executable, "-m", "rankview"), **popen_options):
    command = [*program, "serve", model, "--port", "0", *options]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)), stderr=log, start_new_session=True, **popen_options
        )
        try:
            service = Service(process, log.name)
            service.wait_for_start()
            yield service
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            with contextlib.suppress(ProcessLookupError):  # Whatever is left of its own group.
                os.killpg(process.pid, signal.SIGKILL)
