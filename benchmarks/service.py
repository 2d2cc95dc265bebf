"""`rankview serve` under load on loopback, beside a LightGBM booster behind the same web server.

python -m benchmarks.service [--seconds 10] [--requests 100000]

Each client sends its next request when the last is answered, so the load is bounded. The clients
share the machine with the server.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import shutil
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks.measuring import show, show_machine
from benchmarks.synthetic_ranking import stepped_table
from rankview.pipeline import run
from rankview.serving.service._serve import listen
from rankview.serving.service._worker import create_server
from tests.support.service import PREDICT, serving

LIST_SIZE = 20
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


def request_of(table, size):
    documents = table.head(size).filter(like="f").astype(float).round(6).to_dict("records")
    body = json.dumps({"instances": [{"documents": documents}]})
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
    names = booster.feature_name()

    async def predict(request):
        predictions = []
        for instance in (await request.json())["instances"]:
            rows = [[document[name] for name in names] for document in instance["documents"]]
            predictions.append(booster.predict(np.array(rows), num_threads=1).tolist())
        return JSONResponse({"predictions": predictions})

    create_server(Starlette(routes=[Route(PREDICT, predict, methods=["POST"])])).run([listener])


@contextlib.contextmanager
def peer_serving(table):
    import lightgbm

    sizes = [LIST_SIZE] * (len(table) // LIST_SIZE)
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


def show_speed(ports, request, seconds):
    """Takes turns, which spreads a noisy neighbour over all contenders."""
    for port in ports.values():
        warm_up(port, request)
    show("100 documents", "Clients", "Requests a second", "Median", "99th percentile", "Errors")
    for clients in (1, CLIENTS):
        rounds = {name: [] for name in ports}
        for _, name in itertools.product(range(ROUNDS), ports):
            measured = load(
                ports[name], request, clients, lambda _, spent: spent < seconds / ROUNDS
            )
            rounds[name].append(measured)
        for name, loads in rounds.items():
            total = Load(
                seconds=sum(part.seconds for part in loads),
                latencies=[latency for part in loads for latency in part.latencies],
                errors=sum(part.errors for part in loads),
                versions=set(),
            )
            times = total.milliseconds(50), total.milliseconds(99)
            show(name, clients, f"{total.rate:.0f}", *times, total.errors)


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
    parser.add_argument("--lists", type=int, default=600, help="to train on")
    options = parser.parse_args()
    show_machine()
    table = stepped_table(options.lists, seed=1, size=LIST_SIZE, width=46)
    with tempfile.TemporaryDirectory() as scratch:
        data = os.path.join(scratch, "numbers.parquet")
        table.to_parquet(data)
        version = Path(run(data, os.path.join(scratch, "run"), engine="direct").model)
        request = request_of(table, 100)
        with serving(version.parent) as service, peer_serving(table) as peer_port:
            ports = {
                "rankview serve, default blend": service.port,
                "LightGBM, 100 trees": peer_port,
            }
            show_speed(ports, request, options.seconds)
            show_swaps(service, version, request)
            show_memory(service, request_of(table, 2), options.requests)


if __name__ == "__main__":
    main()
