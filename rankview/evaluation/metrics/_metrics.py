"""Metrics by name: for each list, corrected for position, and as means."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankview.errors import DataError, UsageError, suggest
from rankview.evaluation.metrics._ranking import KINDS, Ranking, Rules

METRICS = (
    *(f"ndcg@{k}" for k in (1, 3, 5, 10)),
    *("ndcg", "mrr", "map"),
    *(f"precision@{k}" for k in (1, 5, 10)),
)
_NO_RELEVANT = {"zero": 0.0, "one": 1.0, "skip": np.nan}
NO_RELEVANT_WORDS = {"zero": "count as 0", "one": "count as 1", "skip": "are skipped"}
BASELINE_TITLES = {
    "random": "Random order",
    "best_feature": "Best single feature",
    "network": "The network alone",
    "trees": "The trees alone",
    "logged_order": "Logged order",
    "baseline": "Production scores",
    "previous_model": "Last blessed model",
}


def check_no_relevant(rule: str) -> None:
    if rule not in _NO_RELEVANT:
        raise UsageError(f"no_relevant must be zero, one or skip, got {rule!r}.")


def metric_names(given: str | Sequence[str]) -> list[str]:
    """In our spelling. Each is a kind of metric, with any cut-off or none."""
    names = []
    for name in given.split(",") if isinstance(given, str) else given:
        kind, at, cutoff = re.sub("^p@", "precision@", name.strip().lower()).partition("@")
        if kind not in KINDS:
            raise UsageError(
                f"There is no metric {name!r}. "
                f"{suggest(kind + at + cutoff, [k + at + cutoff for k in KINDS])}"
            )
        if at and not re.fullmatch(r"[1-9][0-9]{0,8}", cutoff):
            raise UsageError(
                f"A cut-off is a whole number of 1 or more, as in {kind}@10, got {name!r}."
            )
        names.append(kind + at + cutoff)
    return list(dict.fromkeys(names))


def checked_rules(gain: str, relevant: float | None, is_trec: bool = False) -> Rules:
    if gain not in ("exponential", "linear"):
        raise UsageError(f"gain must be exponential or linear, got {gain!r}.")
    if relevant is not None and not relevant > 0:
        raise UsageError(
            f"relevant is the least label that counts, and must be above 0, got {relevant!r}."
        )
    return Rules(gain, relevant, is_trec)


def conventions(no_relevant: str) -> dict[str, str]:
    return {
        "gain": "2^label - 1",
        "discount": "1 / log2(rank + 1)",
        "relevant": "label > 0",
        "no_relevant": no_relevant,
        "ties": "expected value over their orders",
        "unlabelled_documents": "left out",
        "average": "each list counts once",
    }


def evaluate(
    labels: Any,
    scores: Any,
    *,
    list_sizes: Any,
    no_relevant: str = "zero",
    metrics: Sequence[str] = METRICS,
    gain: str = "exponential",
    relevant: float | None = None,
) -> dict[str, float]:
    """Mean metrics for any ranker's scores, under the convention that the pipeline uses.

    `labels` and `scores` have a value for each document, list after list. `gain` is
    `exponential` or `linear`, and `relevant` is the least label that counts as relevant.

    >>> evaluate([1, 0], [0.5, 0.5], list_sizes=[2])["mrr"]
    0.75
    """
    check_no_relevant(no_relevant)
    labels, scores, sizes = (
        np.asarray(labels, float),
        np.asarray(scores, float),
        np.asarray(list_sizes, int),
    )
    if not labels.shape == scores.shape == (sizes.sum(),):
        raise DataError(
            f"list_sizes adds up to {sizes.sum():,}, but labels has the shape {labels.shape} and "
            f"scores {scores.shape}. Give one flat value for each document."
        )
    if np.isnan(scores).any() or not np.isfinite(labels).all():
        raise DataError("A score or a label is NaN. Use the label -1 to leave a document out.")
    for at in np.flatnonzero((labels < 0) & (labels != -1))[:1]:
        raise DataError(
            f"labels[{at}] is {labels[at]:g}. Make a negative grade 0 if the document is not "
            "relevant, or -1 to leave it out."
        )
    return means(
        per_list(
            labels, scores, sizes, no_relevant, metric_names(metrics), checked_rules(gain, relevant)
        )
    )


def means(values: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: mean(per_list) for name, per_list in values.items()}


def mean(values: np.ndarray) -> float:
    """Over the lists that were not skipped; 0 if all were."""
    counted = values[~np.isnan(values)]
    return float(counted.mean()) if len(counted) else 0.0


def has_relevant(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.bincount(np.repeat(np.arange(len(sizes)), sizes), labels > 0, len(sizes)) > 0


def per_list(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    no_relevant: str,
    names: Sequence[str] = METRICS,
    rules: Rules | None = None,
) -> dict[str, np.ndarray]:
    """Each metric for each list, with NaN for a list that is skipped."""
    ranking = Ranking(labels, scores, sizes, rules or Rules())
    values = {}
    for name in names:
        kind, _, cutoff = name.partition("@")
        with np.errstate(invalid="ignore", divide="ignore"):
            value = getattr(ranking, kind)(float(cutoff or "inf"))
        counts = ranking.has_gain if kind == "ndcg" else ranking.relevant_counts > 0
        values[name] = np.where(counts, value, _NO_RELEVANT[no_relevant])
    return values


def weighted(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    no_relevant: str,
    names: Sequence[str] = METRICS,
    boosts: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """For each metric, `[2, lists]`: each list's value times its weight, and that weight.

    A list weighs 1, or 0 if it is skipped. With `boosts`, each click counts that many times. NDCG
    is then the sum of all DCGs over the sum of the ideal ones, since dividing within a list would
    cancel the boost of a single click. The other metrics weigh a list by its mean boost.
    """
    if boosts is None:
        values = per_list(labels, scores, sizes, no_relevant, names)
        return {name: np.stack([np.nan_to_num(v), ~np.isnan(v)]) for name, v in values.items()}
    # The label whose gain is the boosted gain.
    capped = np.minimum(labels, 60).astype(float)
    boosted = np.where(
        labels > 0, np.log2(1 + boosts * np.expm1(capped.clip(0) * np.log(2))), labels
    )
    ranking, owners = (
        Ranking(boosted, scores, sizes, Rules()),
        np.repeat(np.arange(len(sizes)), sizes),
    )
    mean_boosts = np.bincount(
        owners, boosts * (labels > 0), len(sizes)
    ) / ranking.relevant_counts.clip(1)
    result = {}
    for name, value in per_list(boosted, scores, sizes, "zero", names).items():
        kind, _, cutoff = name.partition("@")
        weights = ranking.ideal_dcg(float(cutoff or "inf")) if kind == "ndcg" else mean_boosts
        result[name] = np.stack([value * weights, weights])
    return result


def ratio(parts: np.ndarray) -> float:
    """The mean that an array from `weighted` stands for; 0 if no list counts."""
    total, weight = parts.sum(axis=1)
    return float(total / weight) if weight else 0.0
