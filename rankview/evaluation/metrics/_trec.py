"""Metrics under the rules of trec_eval, which count the relevant documents that a list lacks."""

from typing import NamedTuple

import numpy as np

from rankview.evaluation.metrics._ranking import Rules

TREC_RULES = Rules(gain="linear", relevant=1, is_trec=True)


class Labelled(NamedTuple):
    """Documents in any order, each with its label and the index of its list."""

    labels: np.ndarray
    owners: np.ndarray


class FlatLists(NamedTuple):
    """Labels and scores, list after list, as the metrics take them."""

    labels: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray


def in_trec_order(scores: np.ndarray, id_ranks: np.ndarray) -> np.ndarray:
    """Returns scores without ties that put the documents in trec_eval's order.

    trec_eval compares scores as float32, and then puts the later id first. `id_ranks` gives the
    place of each document's id among the sorted ids.
    """
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32)
    worst_first = np.lexsort((id_ranks, rounded))
    return np.argsort(worst_first).astype(float)


def gather_lists(
    retrieved: Labelled, scores: np.ndarray, missed: Labelled | None, list_count: int
) -> FlatLists:
    """Sorts documents into their lists. Those that were missed get the score NaN."""
    labels, owners = retrieved
    if missed is not None:
        labels = np.concatenate([labels, missed.labels])
        owners = np.concatenate([owners, missed.owners])
        scores = np.concatenate([scores, np.full(len(missed.labels), np.nan)])
    order = np.argsort(owners, kind="stable")
    return FlatLists(labels[order], scores[order], np.bincount(owners, minlength=list_count))
