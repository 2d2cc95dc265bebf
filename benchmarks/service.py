"""`rankview serve` under load on loopback, beside a LightGBM booster behind a tuned web server.

python -m benchmarks.service DATA [--seconds 10] [--requests 100000]

Each client sends its next request when the last is answered, so the load is bounded. The clients
share the machine with the server. The speed is measured with wrk, which must be installed.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import operator
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import psutil
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from benchmarks import public_data
from benchmarks.measuring import against, show, show_machine
from rankview.pipeline import run
from rankview.serving.service._serve import listen
from rankview.serving.service._worker import create_server
from tests.support.service import PREDICT, serving

CLIENTS = 4
ROUNDS = 3
WARM_UP_REQUESTS = 200
SWAPS = 5


class Load(NamedTuple):
    seconds: float
    latencies: list[float]
    errors: int
    versions: set[bytes]

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    def milliseconds(self, percentile):
        return f"{1000 * np.percentile(self.latencies, percentile):.1f} ms"


def body_of(table, size, form="records"):
    return json.dumps(
        {"instances": [{"documents": table.head(size).filter(like="f").to_dict(form)}]}
    )


def request_of(table, size):
    body = body_of(table, size)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def read_response(stream):
    """Returns whether it is a 200, and its version. http.client would take the server's CPU."""
    status = stream.readline()
    if not status:
        raise ConnectionError("The server closed the connection.")
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.partition(b": ")
        headers[name.lower()] = value
    stream.read(int(headers[b"content-length"]))
    return status.startswith(b"HTTP/1.1 200"), headers.get(b"model-version")


def load(port, request, clients, goes_on):
    """Sends requests for as long as `goes_on(requests so far, seconds so far)` holds."""
    latencies = []
    failures = []
    versions = set()
    sent = itertools.count()
    start = time.perf_counter()

    def use_one_connection():
        with socket.create_connection(("127.0.0.1", port)) as peer, peer.makefile("rb") as stream:
            while goes_on(next(sent), time.perf_counter() - start):
                before = time.perf_counter()
                peer.sendall(request)
                is_good, version = read_response(stream)
                latencies.append(time.perf_counter() - before)
                versions.add(version)
                if not is_good:
                    failures.append("status")

    def client(_):
        try:
            use_one_connection()
        except ConnectionError:
            failures.append("dropped")

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return Load(time.perf_counter() - start, latencies, len(failures), versions)


def warm_up(port, request):
    load(port, request, CLIENTS, lambda count, _: count < WARM_UP_REQUESTS)


def run_peer(listener, booster):
    """The least that a team would write: no checks, no metrics, and scoring on the event loop."""
    values_of = operator.itemgetter(*booster.feature_name())

    async def predict(request):
        predictions = []
        for instance in orjson.loads(await request.body())["instances"]:
            rows = [values_of(document) for document in instance["documents"]]
            predictions.append(booster.predict(np.array(rows), num_threads=1).tolist())
        return Response(orjson.dumps({"predictions": predictions}), media_type="application/json")

    create_server(Starlette(routes=[Route(PREDICT, predict, methods=["POST"])])).run([listener])


@contextlib.contextmanager
def peer_serving(table):
    import lightgbm

    sizes = table.groupby("qid", sort=False).size()
    data = lightgbm.Dataset(table.filter(like="f"), table["label"], group=sizes)
    booster = lightgbm.train({"objective": "lambdarank", "verbose": -1}, data)
    with listen("127.0.0.1", 0) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=run_peer, args=(listener, booster)
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()
            process.join()


def with_wrk(port, body, seconds):
    """Returns the requests a second, and the median and the 99th percentile in milliseconds."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f'wrk.method = "POST"\nwrk.body = [=[{body}]=]\n')
        script.flush()
        options = f"-t1 -c{CLIENTS} -d{seconds}s --latency -s {script.name}".split()
        url = f"http://127.0.0.1:{port}{PREDICT}"
        output = subprocess.run(
            ["wrk", *options, url], capture_output=True, text=True, check=True
        ).stdout
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(output)
    units = {"us": 0.001, "ms": 1, "s": 1000}
    times = re.findall(r"^ +(?:50|99)% +([\d.]+)(\w+)", output, re.M)
    rate = float(re.search(r"Requests/sec: +([\d.]+)", output)[1])
    return [rate, *(float(number) * units[unit] for number, unit in times)]


def show_speed(port, peer_port, table, seconds):
    """Takes turns, which spreads a noisy neighbour over all contenders."""
    loads = {
        "LightGBM, 100 trees": (peer_port, body_of(table, 100)),
        "rankview serve, default blend": (port, body_of(table, 100)),
        "The same, from columns": (port, body_of(table, 100, "list")),
    }
    turn = max(round(seconds / ROUNDS), 1)
    rounds = [[with_wrk(*load, turn) for load in loads.values()] for _ in range(ROUNDS)]
    figures = np.median(rounds, axis=0)
    show("100 documents", "Requests a second", "Median", "99th percentile", "Over the peer")
    for name, (rate, *times) in zip(loads, figures):
        show(
            name,
            f"{rate:.0f}",
            *(f"{time:.1f} ms" for time in times),
            against(rate / figures[0, 0], 1.5),
        )


def show_swaps(service, version, request):
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(load, service.port, request, CLIENTS, lambda *_: not done.is_set())
        try:
            for step in range(1, SWAPS + 1):
                name = str(int(version.name) + step)
                staged = shutil.copytree(version, version.with_name("staged"))
                staged.rename(version.with_name(name))
                while name not in service.versions():
                    time.sleep(0.5)
        finally:
            done.set()
    measured = running.result()
    print()
    show("Swaps", "Versions seen", "Requests", "99th percentile", "Slowest", "Errors")
    times = measured.milliseconds(99), measured.milliseconds(100)
    show(SWAPS, len(measured.versions), len(measured.latencies), *times, measured.errors)


def show_memory(service, request, requests, steps=4):
    process = psutil.Process(service.process.pid)

    def goes_on(count, _):
        return count < requests // steps

    warm_up(service.port, request)
    print()
    show("Requests of 2 documents", "Resident memory", "Errors")
    show(0, f"{process.memory_info().rss / 1e6:.1f} MB", 0)
    answered = 0
    for _ in range(steps):
        measured = load(service.port, request, CLIENTS, goes_on)
        answered += len(measured.latencies)
        show(f"{answered:,}", f"{process.memory_info().rss / 1e6:.1f} MB", measured.errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each row of the speed table")
    parser.add_argument("--requests", type=int, default=100_000, help="for the memory table")
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    show_machine()
    table = public_data.mq2008_table(public_data.mq2008_fold(options.data, 0)["train"])
    with tempfile.TemporaryDirectory() as scratch:
        data = os.path.join(scratch, "numbers.parquet")
        table.to_parquet(data)
        version = Path(run(data, os.path.join(scratch, "run"), engine="direct").model)
        request = request_of(table, 100)
        with serving(version.parent) as service, peer_serving(table) as peer_port:
            show_speed(service.port, peer_port, table, options.seconds)
            show_swaps(service, version, request)
            show_memory(service, request_of(table, 2), options.requests)


if __name__ == "__main__":
    main()
