"""The endpoints of KServe's V1 protocol, and /metrics."""

import asyncio
import json
import time
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rankview._progress import log
from rankview.serving.service._bodies import Bodies
from rankview.serving.service._metrics import CONTENT_TYPE, Metrics
from rankview.serving.service._predicting import predict
from rankview.serving.service._refusal import Refusal
from rankview.serving.service._settings import ServiceSettings
from rankview.serving.service._watcher import Watcher

# With two, one long request holds up no others. More would mostly wait for the GIL.
_SCORING_THREADS = 2
_MAX_ERROR_LENGTH = 1000


def create_app(watcher: Watcher, metrics: Metrics, settings: ServiceSettings) -> Starlette:
    endpoints = _Endpoints(watcher, metrics, settings)
    model = f"/v1/models/{settings.name}"
    app = Starlette(
        routes=[
            Route(f"{model}:predict", endpoints.predict, methods=["POST"]),
            Route(model, endpoints.ready),
            Route("/v1/models", endpoints.models),
            Route("/", endpoints.alive),
            Route("/metrics", endpoints.metrics),
        ],
        exception_handlers={404: endpoints.no_route, 405: endpoints.no_route},
    )
    app.router.redirect_slashes = False  # A redirect would be built from the client's headers.
    return app


class _Endpoints:
    def __init__(self, watcher: Watcher, metrics: Metrics, settings: ServiceSettings) -> None:
        self._watcher = watcher
        self._metrics = metrics
        self._settings = settings
        self._bodies = Bodies(settings.max_bytes)
        # Scoring stays off the event loop, so that probes are answered meanwhile.
        self._threads = ThreadPoolExecutor(_SCORING_THREADS, "scoring")

    async def alive(self, request: Request) -> Response:
        return _json({"status": "alive"})

    async def models(self, request: Request) -> Response:
        return _json({"models": [self._settings.name]})

    async def ready(self, request: Request) -> Response:
        """Says yes, since a worker takes no connection before it has a model."""
        return _json({"name": self._settings.name, "ready": True})

    async def metrics(self, request: Request) -> Response:
        return Response(self._metrics.as_text(), media_type=CONTENT_TYPE)

    async def predict(self, request: Request) -> Response:
        start = time.perf_counter()
        try:
            async with self._bodies.received(request) as body:
                loop = asyncio.get_running_loop()
                response = await loop.run_in_executor(self._threads, self._answer, body)
        except Refusal as refusal:
            response = _error(refusal.status, str(refusal))
        self._metrics.count_request(response.status_code, time.perf_counter() - start)
        return response

    def _answer(self, body: bytearray) -> Response:
        """Returns an error too as a response, which frees the parsed request at once."""
        served = self._watcher.served
        try:
            predictions = predict(body, served, self._settings, self._metrics)
        except Refusal as refusal:
            return _error(refusal.status, str(refusal))
        except Exception as error:
            # The error may quote the request, and its repr has no line breaks to forge lines with.
            frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
            log.error("Scoring failed with %.300r\n%s", error, frames)
            return _error(500, "Scoring failed. The service's log has the cause.")
        return _json({"predictions": predictions}, headers={"Model-Version": served.version})

    async def no_route(self, request: Request, error: Any) -> Response:
        if request.method == "POST":  # It was meant as a request for predictions.
            self._metrics.count_request(error.status_code, seconds=0)
        if error.status_code == 405:
            return _error(405, f"This path takes {error.headers['Allow']}.", error.headers)
        name = self._settings.name
        return _error(
            404,
            f"There is no such model or path. The model here is {name!r}, and requests go to "
            f"/v1/models/{name}:predict.",
        )


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return _json({"error": message[:_MAX_ERROR_LENGTH]}, status, headers)


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Starlette's JSONResponse fails on half a surrogate pair, which a message may quote.
    return Response(json.dumps(content), status, headers, media_type="application/json")
