"""From the body of a request to its scores."""

import contextlib
import json
import time
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import orjson

from rankview.console import named
from rankview.errors import DataError, suggest
from rankview.serving._documents import Columns
from rankview.serving.service._gaps import Gaps
from rankview.serving.service._metrics import Metrics
from rankview.serving.service._refusal import Refusal
from rankview.serving.service._settings import ServiceSettings
from rankview.serving.service._watcher import Served

_SHAPE = 'Send {"instances": [{"context": {...}, "documents": [{...}, ...]}]}.'
_JSON_TYPES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    type(None): "null",
}
_SHOWN_KEY_LENGTH = 60
_SLICE_SECONDS = 0.02


class _Instance(NamedTuple):
    place: str
    documents: list[dict[str, Any]] | Columns
    context: dict[str, Any]


class Prediction:
    """The work on one request, which is done a slice at a time. Each slice may raise a Refusal.

    Attributes:
      scores: Those of each instance's documents, so far.
    """

    def __init__(
        self, body: bytearray, served: Served, settings: ServiceSettings, metrics: Metrics
    ) -> None:
        self.served = served
        self._metrics = metrics
        self._instances = _instances_in(_parsed(body), settings.max_documents)
        # No body that is written out in full holds more values than bytes.
        self.size = _expanded_size(self._instances, served.width, limit=settings.max_bytes)
        self._gaps = Gaps(Counter(), Counter())
        self.scores: list[np.ndarray] = []

    @property
    def is_done(self) -> bool:
        return len(self.scores) == len(self._instances)

    def go_on(self) -> None:
        """Scores instances until a slice of time has gone by."""
        end = time.perf_counter() + _SLICE_SECONDS
        while not self.is_done and time.perf_counter() < end:
            self.scores.append(_scores(self._instances[len(self.scores)], self.served, self._gaps))
        if self.is_done:
            self._metrics.count_scored(len(self.scores), sum(map(len, self.scores)), self._gaps)


def _parsed(body: bytearray) -> Any:
    with contextlib.suppress(orjson.JSONDecodeError):
        return orjson.loads(body)
    try:  # This also takes NaN, which Python's clients write.
        return json.loads(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        problem = f"The body is not UTF-8, at byte {error.start:,}. Send it as uncompressed UTF-8."
    except json.JSONDecodeError as error:
        problem = f"The body is not JSON ({error}). {_SHAPE}"
    except RecursionError:
        problem = f"The body is nested too deeply. {_SHAPE}"
    except ValueError:  # Python has a limit on digits.
        problem = "The body has a number with thousands of digits. Send it as a string."
    raise Refusal(400, problem)


def _instances_in(request: Any, max_documents: int) -> list[_Instance]:
    _require_object(request, "The body", required="instances", optional=("parameters",))
    _require_type(request["instances"], list, "'instances'")
    instances = []
    document_count = 0
    for number, given in enumerate(request["instances"], 1):
        place = f"instance {number}"
        _require_object(given, place, required="documents", optional=("context",))
        documents = _documents_in(given["documents"], place)
        document_count += max(len(documents), 1)  # Empty instances are not free either.
        if document_count > max_documents:
            raise Refusal(
                413,
                f"The request has over {max_documents:,} documents. Send fewer, or raise "
                f"{named('max_documents')}.",
            )
        if type(documents) is list and not set(map(type, documents)) <= {dict}:
            for document_number, document in enumerate(documents, 1):
                _require_type(document, dict, f"{place}, document {document_number}")
        context = given.get("context")
        if context is not None:
            _require_type(context, dict, f"{place}, 'context'")
        instances.append(_Instance(place, documents, context or {}))
    return instances


def _documents_in(given: Any, place: str) -> list[Any] | Columns:
    if type(given) is not dict or not given or list not in map(type, given.values()):
        _require_type(given, list, f"{place}, 'documents'")
        return given
    for key, cells in given.items():
        if type(cells) is not list:
            _require_type(cells, list, f"{place}, the column {key[:_SHOWN_KEY_LENGTH]!r}")
    try:
        return Columns(given)
    except DataError as error:
        raise Refusal(400, f"{place}: {error}") from None


def _require_object(value: Any, place: str, required: str, optional: tuple[str, ...] = ()) -> None:
    _require_type(value, dict, place)
    known = (required, *optional)
    for key in value:
        if key not in known:
            shown = key[:_SHOWN_KEY_LENGTH]
            raise Refusal(400, f"{place} has the unknown key {shown!r}. {suggest(shown, known)}")
    if required not in value:
        raise Refusal(400, f"{place} has no {required!r}. {_SHAPE}")


def _require_type(value: Any, wanted: type, place: str) -> None:
    if type(value) is not wanted:
        found = _JSON_TYPES[type(value)]
        raise Refusal(400, f"{place} must be {_JSON_TYPES[wanted]}, but is {found}. {_SHAPE}")


def _expanded_size(instances: list[_Instance], width: int, limit: int) -> int:
    """Returns the number of values, and refuses a small body that would take much memory to score.

    Even a document that is `{}` gets every value that the model reads, and the whole context.
    """
    size = 0
    for instance in instances:
        context_size = sum(map(_value_count, instance.context.values()))
        size += len(instance.documents) * (width + context_size)
    if size > limit:
        raise Refusal(
            413,
            f"With the context and the model's {width:,} values for each document, the request "
            f"comes to {size:,} values, which is over {limit:,}. Send fewer documents or a "
            f"smaller context, or raise {named('max_bytes')}.",
        )
    return size


def _value_count(cell: Any) -> int:
    """Counts numbers and characters. A nested value is refused before it is ever repeated."""
    items = cell if type(cell) is list else [cell]
    return sum(max(len(item), 1) if type(item) is str else 1 for item in items)


def _scores(instance: _Instance, served: Served, gaps: Gaps) -> np.ndarray:
    """Returns the scores of an instance, and adds its gaps to the others."""
    if not len(instance.documents):
        return np.zeros(0)
    try:
        batch = served.reader.read(instance.documents, instance.context)
        scores = served.ranker.scores(batch)
    except DataError as error:
        names_a_place = str(error).startswith(("document ", "the context"))
        separator = "," if names_a_place else ":"
        raise Refusal(400, f"{instance.place}{separator} {error}") from None
    is_finite = np.isfinite(scores)
    if not is_finite.all():  # JSON has no way to write it.
        raise Refusal(
            400,
            f"{instance.place}, document {is_finite.argmin() + 1}: the score is not finite. Look "
            "for extreme values in the document and the context.",
        )
    served.gap_counter.add(batch, gaps)
    return scores.astype(float)  # A client then reads the same number in either precision.
