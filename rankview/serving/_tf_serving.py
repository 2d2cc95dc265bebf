"""Requests for TF Serving's REST interface."""

import base64
import copy
import itertools
from typing import Any

from rankview import storage
from rankview.serving._inputs import lists_to_score
from rankview.serving._model import version_of


def rest_body(data: Any, model: storage.Path, count: int, **options: Any) -> dict[str, Any]:
    """Returns a body for `:predict`, in its columnar form, for the first `count` lists."""
    version = copy.copy(version_of(model))
    # The graph takes no fraction for an integer.
    version.expected = version.expected._replace(quantities=frozenset())
    with lists_to_score(data, version, **options) as lists:
        records = itertools.islice(lists.records, count)
        examples = [{"b64": base64.b64encode(record).decode()} for record in records]
    return {"signature_name": "serving_default", "inputs": {"examples": examples}}
