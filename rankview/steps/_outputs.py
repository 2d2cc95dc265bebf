"""The files that steps hand to each other and to the user."""

import dataclasses
import io
import json
import os
from typing import Any

import numpy as np

from rankview import storage
from rankview.evaluation import Evaluation
from rankview.learners import Training

METRICS_FILE, REPORT_FILE, HISTORY_FILE = "metrics.json", "report.html", "history.json"
LISTS_FILE = "lists.npz"  # The metrics of each list, for comparing runs.
CANDIDATE, BASELINE = "candidate", "baseline"  # The two models that the gate compares.


def read_metrics(folder: str) -> dict[str, Any]:
    return json.loads(storage.read_bytes(os.path.join(folder, METRICS_FILE)))


def write_metrics(metrics: dict[str, Any], folder: str) -> None:
    storage.write_text(os.path.join(folder, METRICS_FILE), json.dumps(metrics, indent=2) + "\n")


def write_list_metrics(arrays: dict[str, Any], folder: str) -> None:
    np.savez_compressed(content := io.BytesIO(), **arrays)
    storage.write_bytes(os.path.join(folder, LISTS_FILE), content.getvalue())


def read_list_metrics(folder: str) -> dict[str, np.ndarray]:
    """Nothing for a run of version 0.1."""
    path = os.path.join(folder, LISTS_FILE)
    return dict(np.load(io.BytesIO(storage.read_bytes(path)))) if storage.exists(path) else {}


def options_of(training: Training, evaluation: Evaluation) -> dict[str, Any]:
    return json.loads(json.dumps(dataclasses.asdict(training) | dataclasses.asdict(evaluation)))
