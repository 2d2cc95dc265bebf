"""One process that answers requests."""

import gc
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from rankview.serving.service._app import create_app
from rankview.serving.service._http import Http
from rankview.serving.service._metrics import Metrics
from rankview.serving.service._settings import ServiceSettings
from rankview.serving.service._watcher import Watcher

SECONDS_TO_FINISH = 25  # Kubernetes kills a pod 30 seconds after SIGTERM.
_IDLE_SECONDS = 75  # Proxies keep a connection for 60, and must be the side that closes it.
_USUAL_GC_THRESHOLD = 700


def run_worker(
    path: str,
    version: str,
    listener: socket.socket,
    settings: ServiceSettings,
    *,
    on_ready: Callable[[], None],
    on_swap: Callable[[str], None] = lambda version: None,
) -> None:
    """Serves a version, and after it whichever is newest in `path`, until it gets a signal."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # For a model that runs on TensorFlow.
    metrics = Metrics()
    watcher = Watcher(path, version, metrics, on_swap)
    server = create_server(create_app(watcher, metrics, settings))

    def stop(*_: object) -> None:
        server.should_exit = True

    # uvicorn has handlers of its own while it runs, and raises the signal again when it has ended.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    gc.set_threshold(_USUAL_GC_THRESHOLD)  # Commands raise it, but here garbage may hold bodies.
    on_ready()
    with watcher.watching():
        server.run([listener])


def create_server(app: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        # Named, so that what else is installed changes nothing.
        http=Http,
        loop="uvloop",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",  # Any client can cause its warnings.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)
