"""The files that steps hand to each other and to the user."""

import json
import os
from typing import Any

from rankview import _files

METRICS_FILE, REPORT_FILE, HISTORY_FILE = "metrics.json", "report.html", "history.json"
CANDIDATE, BASELINE = "candidate", "baseline"  # The two models that the gate compares.


def read_metrics(folder: str) -> dict[str, Any]:
    return json.loads(_files.read_bytes(os.path.join(folder, METRICS_FILE)))


def write_metrics(metrics: dict[str, Any], folder: str) -> None:
    _files.write_text(os.path.join(folder, METRICS_FILE), json.dumps(metrics, indent=2) + "\n")
