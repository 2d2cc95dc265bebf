"""The endpoints of KServe's V1 protocol, and /metrics."""

import asyncio
import functools
import json
import time
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import orjson
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rankview.console import log
from rankview.serving.service._bodies import CLIENT_LEFT, Bodies
from rankview.serving.service._lanes import Lanes
from rankview.serving.service._metrics import CONTENT_TYPE, Metrics
from rankview.serving.service._prediction import Prediction
from rankview.serving.service._refusal import Refusal
from rankview.serving.service._settings import ServiceSettings
from rankview.serving.service._watcher import Watcher

# A short request has at most so many bytes and values, and is scored within one slice.
_SHORT_BYTES = 2**19
_SHORT_VALUES = 2**18
_LONG_REQUESTS_AT_ONCE = 4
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
        self._lanes = Lanes()
        self._long_requests = asyncio.Semaphore(_LONG_REQUESTS_AT_ONCE)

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
                response = await self._answer(request, body)
        except Refusal as refusal:
            response = _error(refusal.status, str(refusal))
        self._metrics.count_request(response.status_code, time.perf_counter() - start)
        return response

    async def _answer(self, request: Request, body: bytearray) -> Response:
        """A short request is answered in one go. Any other gives way between its slices."""

        async def require_client() -> None:
            if await request.is_disconnected():
                raise Refusal(CLIENT_LEFT, "The client left before its answer was ready.")

        def begin() -> Prediction | Response:
            prediction = Prediction(body, self._watcher.served, self._settings, self._metrics)
            return _advanced(prediction) if prediction.size <= _SHORT_VALUES else prediction

        if len(body) <= _SHORT_BYTES:
            state = await self._lanes.quickly(functools.partial(_answering_errors, begin))
            if isinstance(state, Response):
                return state
            del state  # Parsed, it takes many times the memory that waiting bodies are allowed.
        async with self._long_requests:
            work: Callable[[], Prediction | Response] = begin
            while True:
                state = await self._lanes.slowly(
                    functools.partial(_answering_errors, work), require_client
                )
                if isinstance(state, Response):
                    return state
                work = functools.partial(_advanced, state)

    async def no_route(self, request: Request, error: Any) -> Response:
        if request.method == "POST":  # It was meant as a request for predictions.
            self._metrics.count_request(error.status_code, seconds=0)
        if error.status_code == 405:
            return _error(405, f"This path takes {error.headers['Allow']}.", error.headers)
        name = self._settings.name
        if request.scope["path"].startswith("/v2"):
            return _error(
                404, f"KServe's V2 protocol is not served. Use V1, at /v1/models/{name}:predict."
            )
        return _error(
            404,
            f"There is no such model or path. The model here is {name!r}, and requests go to "
            f"/v1/models/{name}:predict.",
        )


def _advanced(prediction: Prediction) -> Prediction | Response:
    """Works for one slice, and returns the answer if that was the last."""
    prediction.go_on()
    if not prediction.is_done:
        return prediction
    content = orjson.dumps({"predictions": prediction.scores}, option=orjson.OPT_SERIALIZE_NUMPY)
    headers = {"Model-Version": prediction.served.version}
    return Response(content, headers=headers, media_type="application/json")


def _answering_errors(work: Callable[[], Prediction | Response]) -> Prediction | Response:
    """Returns an error too as a response, which frees the parsed request at once."""
    try:
        return work()
    except Refusal as refusal:
        return _error(refusal.status, str(refusal))
    except Exception as error:
        # The error may quote the request, and its repr has no line breaks to forge lines with.
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        log.error("Scoring failed with %.300r\n%s", error, frames)
        return _error(500, "Scoring failed. The service's log has the cause.")


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return _json({"error": message[:_MAX_ERROR_LENGTH]}, status, headers)


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Starlette's JSONResponse fails on half a surrogate pair, which a message may quote.
    return Response(json.dumps(content), status, headers, media_type="application/json")
