"""Report: the evaluation, the learning curves and what the checks found, as JSON and as a page."""

import json
import os
from typing import Any

from rankview import storage
from rankview.report import render
from rankview.steps._outputs import (
    HISTORY_FILE,
    REPORT_FILE,
    read_list_metrics,
    read_metrics,
    write_list_metrics,
    write_metrics,
)


def report(evaluated: str, logs: str, out: str, **more: Any) -> None:
    """`more` adds to `metrics.json`: `findings`, `anomalies`, and the versions of a local run."""
    history = json.loads(storage.read_bytes(os.path.join(logs, HISTORY_FILE)))
    result = read_metrics(evaluated) | {"history": history} | more
    result.setdefault("anomalies", [])
    page = render(result)
    write_list_metrics(read_list_metrics(evaluated), out)
    write_metrics(result, out)
    storage.write_text(os.path.join(out, REPORT_FILE), page)
