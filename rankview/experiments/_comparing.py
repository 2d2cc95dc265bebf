"""Runs side by side, each paired with the first on the lists that both were measured on."""

import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankview import storage
from rankview.errors import DataError, UsageError
from rankview.evaluation import paired_interval, ratio
from rankview.features import FeatureConfig
from rankview.steps import METRICS_FILE, read_list_metrics, read_metrics
from rankview.storage import CONFIG_FILE

_LEAST_SHARED = 0.9  # Of either run's lists. With fewer, a lead says little about the figures.


class _Run(NamedTuple):
    folder: str
    metrics: dict[str, Any]
    lists: dict[str, np.ndarray]
    features: dict[str, str]


def compare(folders: Sequence[storage.Path]) -> dict[str, Any]:
    """What differs between the folders of `run` or `cv`, their metrics, and their leads.

    Returns `{"runs", "differences"}`. Each run after the first has `paired`, with its lead over the
    first for each split and metric, and `unpaired`, with the reason for each split that has none.
    """
    runs = list(map(_read, storage.as_list(folders)))
    if len(runs) < 2:
        raise UsageError("Name at least two folders to compare.")
    described = []
    for run in runs:
        splits = {split: run.metrics[split] for split in run.metrics["counts"]}
        described.append({"folder": run.folder, "metric": run.metrics["metric"], "metrics": splits})
    for run, entry in zip(runs[1:], described[1:]):
        outcomes = {
            split: _paired(runs[0], run, split)
            for split in {**runs[0].metrics["counts"], **entry["metrics"]}
        }
        entry["paired"] = {
            split: one for split, one in outcomes.items() if not isinstance(one, str)
        }
        entry["unpaired"] = {split: one for split, one in outcomes.items() if isinstance(one, str)}
    differences = {
        "features": dict(_differing([run.features for run in runs])),
        "options": dict(_differing([run.metrics.get("options", {}) for run in runs])),
    }
    return {"runs": described, "differences": differences}


def _read(folder: str) -> _Run:
    if not storage.exists(os.path.join(folder, METRICS_FILE)):
        raise DataError(
            f"{folder}: there is no {METRICS_FILE}. Name the --out folder of run or cv."
        )
    try:
        metrics = read_metrics(folder)
        lists = read_list_metrics(folder)
        metrics |= {key: metrics[key] for key in ("counts", "metric", "conventions")}
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile):
        raise DataError(
            f"{folder}: its results are damaged, or not Rankview's. Run it again."
        ) from None
    # The first is the config as it was used; the user may have edited the second since.
    places = (os.path.join(folder, inner, CONFIG_FILE) for inner in ("pipeline", ""))
    config = next(map(FeatureConfig.load, filter(storage.exists, places)), FeatureConfig())
    features = {
        f.name: " ".join(
            [
                "context"
                if in_context
                else "label"
                if config.label and f.name == config.label.name
                else "document",
                *(
                    f"{key}={value}"
                    for key, value in vars(f).items()
                    if key != "name" and value is not None and value is not False
                ),
            ]
        )
        for f, in_context in config.placed()
    }
    return _Run(folder, metrics, lists, features)


def _differing(mappings: list[dict[str, Any]]) -> Iterator[tuple[str, list[Any]]]:
    for key in dict.fromkeys(key for mapping in mappings for key in mapping):
        values = [mapping.get(key) for mapping in mappings]
        if any(value != values[0] for value in values):
            yield key, values


def _paired(first: _Run, other: _Run, split: str) -> dict[str, Any] | str:
    """The leads of `other`, or why there are none."""
    for run in (first, other):
        if split not in run.metrics["counts"]:
            return f"{run.folder} has no such split"
        if f"{split}/lists" not in run.lists:
            return (
                f"{run.folder} is from version 0.1, which kept no metrics for each list; run "
                "it again"
            )
    if first.metrics["conventions"] != other.metrics["conventions"]:
        return "they were measured under different conventions"
    places = [_places(run.lists[f"{split}/lists"]) for run in (first, other)]
    shared = [key for key in places[0] if key in places[1]]
    if len(shared) < _LEAST_SHARED * max(map(len, places)):
        counts = " and ".join(f"{len(own):,}" for own in places)
        return (
            f"they were measured on different lists: of their {counts}, they share {len(shared):,}"
        )
    curves = [run.metrics.get("position_bias") for run in (first, other)]
    kind = "corrected" if curves[0] and curves[0] == curves[1] else "raw"
    rows = [[own[key] for key in shared] for own in places]
    theirs, ours = (
        dict(
            zip(
                run.lists[f"{split}/metrics"].tolist(),
                run.lists[f"{split}/{kind}"][..., at].astype(float),
            )
        )
        for run, at in zip((first, other), rows)
    )
    groups = next(
        (
            run.lists[f"{split}/groups"][at]
            for run, at in zip((first, other), rows)
            if f"{split}/groups" in run.lists
        ),
        None,
    )
    leads = {name: ours[name] - theirs[name] * [[1], [0]] for name in ours if name in theirs}
    return {
        "lists": len(shared),
        "is_corrected": kind == "corrected",
        "leads": {
            name: {"lead": ratio(one), "interval": paired_interval(one, groups)}
            for name, one in leads.items()
        },
    }


def _places(identities: np.ndarray) -> dict[tuple[int, int], int]:
    """Equal lists are told apart by their order."""
    seen, places = Counter[int](), {}
    for at, identity in enumerate(identities.tolist()):
        seen[identity] += 1
        places[identity, seen[identity]] = at
    return places
