"""Metrics by name: their spelling, their value for each list, and their means."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rankview.errors import DataError, UsageError, suggest
from rankview.evaluation.metrics._ranking import KINDS, Ranking, Rules, owners_of

METRICS = (
    "ndcg@1",
    "ndcg@3",
    "ndcg@5",
    "ndcg@10",
    "ndcg",
    "mrr",
    "map",
    "precision@1",
    "precision@5",
    "precision@10",
)
JUDGED = "judged"  # The share of the top documents that have a label.
_WITHOUT_CUTOFF = ("r-precision", "bpref")
_OTHER_SPELLINGS = {"^p@": "precision@", "^r[-_]?prec(ision)?$": "r-precision"}
# What a list with nothing relevant counts as under each rule, as a value and in words.
_NO_RELEVANT = {"zero": 0.0, "one": 1.0, "skip": np.nan}
NO_RELEVANT_WORDS = {"zero": "count as 0", "one": "count as 1", "skip": "are skipped"}


def check_no_relevant(rule: str) -> None:
    if rule not in _NO_RELEVANT:
        raise UsageError(f"no_relevant must be zero, one or skip, got {rule!r}.")


def metric_names(names: str | Sequence[str]) -> list[str]:
    """Returns the user's metrics in our spelling, each once. A string is split at its commas."""
    if isinstance(names, str):
        names = names.split(",")
    return list(dict.fromkeys(_checked_name(name) for name in names))


def _checked_name(name: str) -> str:
    """Returns a name in our spelling. It must be a kind of metric, with any cut-off or none."""
    spelled = name.strip().lower()
    for pattern, ours in _OTHER_SPELLINGS.items():
        spelled = re.sub(pattern, ours, spelled)
    kind, at_sign, cutoff = spelled.partition("@")
    if kind not in (*KINDS, JUDGED):
        known = [f"{known_kind}{at_sign}{cutoff}" for known_kind in (*KINDS, JUDGED)]
        raise UsageError(f"There is no metric {name!r}. {suggest(spelled, known)}")
    if at_sign and kind in _WITHOUT_CUTOFF:
        raise UsageError(f"{kind} has no cut-off, got {name!r}.")
    if at_sign and not re.fullmatch(r"[1-9][0-9]{0,8}", cutoff):
        raise UsageError(
            f"A cut-off is a whole number of 1 or more, as in {kind}@10, got {name!r}."
        )
    return spelled


def kind_and_cutoff(name: str) -> tuple[str, float]:
    """Splits a name such as `ndcg@10`. The cut-off is infinite if there is none."""
    kind, _, cutoff = name.partition("@")
    return kind, float(cutoff or "inf")


def checked_rules(gain: str, relevant: float | None, is_trec: bool = False) -> Rules:
    """Returns the rules for the user's options, or raises an error that names the wrong one."""
    if gain not in ("exponential", "linear"):
        raise UsageError(f"gain must be exponential or linear, got {gain!r}.")
    if relevant is not None and not relevant > 0:
        raise UsageError(
            f"relevant is the least label that counts, and must be above 0, got {relevant!r}."
        )
    return Rules(gain, relevant, is_trec)


def conventions(no_relevant: str) -> dict[str, str]:
    """Returns how the pipeline defines its metrics, in words, for metrics.json."""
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
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    list_sizes: ArrayLike,
    no_relevant: str = "zero",
    metrics: Sequence[str] = METRICS,
    gain: str = "exponential",
    relevant: float | None = None,
) -> dict[str, float]:
    """Returns mean metrics for any ranker's scores, under the convention that the pipeline uses.

    `labels` and `scores` have a value for each document, list after list. `gain` is
    `exponential` or `linear`, and `relevant` is the least label that counts as relevant.

    >>> evaluate([1, 0], [0.5, 0.5], list_sizes=[2])["mrr"]
    0.75
    """
    check_no_relevant(no_relevant)
    labels = np.asarray(labels, float)
    scores = np.asarray(scores, float)
    sizes = np.asarray(list_sizes, int)
    _check_arrays(labels, scores, sizes)
    names = metric_names(metrics)
    rules = checked_rules(gain, relevant)
    return means(per_list(labels, scores, sizes, no_relevant, names, rules))


def _check_arrays(labels: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> None:
    if not labels.shape == scores.shape == (sizes.sum(),):
        raise DataError(
            f"list_sizes adds up to {sizes.sum():,}, but labels has the shape {labels.shape} and "
            f"scores {scores.shape}. Give one flat value for each document."
        )
    if np.isnan(scores).any() or not np.isfinite(labels).all():
        raise DataError("A score or a label is NaN. Use the label -1 to leave a document out.")
    negative = np.flatnonzero((labels < 0) & (labels != -1))
    if negative.size:
        index = negative[0]
        raise DataError(
            f"labels[{index}] is {labels[index]:g}. "
            "Make a negative grade 0 if the document is not relevant, or -1 to leave it out."
        )


def means(by_metric: dict[str, np.ndarray]) -> dict[str, float]:
    """Returns each metric's mean over the lists that were not skipped, or 0 if all were."""
    return {name: _mean(values) for name, values in by_metric.items()}


def _mean(values: np.ndarray) -> float:
    counted = values[~np.isnan(values)]
    return float(counted.mean()) if len(counted) else 0.0


def has_relevant(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns for each list whether any of its labels is above 0."""
    return np.bincount(owners_of(sizes), labels > 0, len(sizes)) > 0


def per_list(
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    no_relevant: str,
    names: Sequence[str] = METRICS,
    rules: Rules | None = None,
) -> dict[str, np.ndarray]:
    """Returns each metric for each list, with NaN for a list that is skipped."""
    ranking = Ranking(labels, scores, sizes, rules or Rules())
    by_metric = {}
    for name in names:
        kind, cutoff = kind_and_cutoff(name)
        if kind == JUDGED:
            by_metric[name] = Ranking(labels >= 0, scores, sizes, Rules()).precision(cutoff)
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            values = KINDS[kind](ranking, cutoff)
        is_defined = ranking.has_gain if kind in ("ndcg", "err") else ranking.relevant_counts > 0
        by_metric[name] = np.where(is_defined, values, _NO_RELEVANT[no_relevant])
    return by_metric
