"""Metrics under the rules of trec_eval, which count the relevant documents that a list lacks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rankview.evaluation.metrics._metrics import per_list
from rankview.evaluation.metrics._ranking import Rules
from rankview.records import ListBatch, row_keys

TREC = Rules("linear", 1, is_trec=True)


def in_trec_order(scores: np.ndarray, id_ranks: np.ndarray) -> np.ndarray:
    """Scores without ties. trec_eval compares them as float32, and then puts the later id first."""
    with np.errstate(over="ignore"):
        return np.argsort(np.lexsort((id_ranks, scores.astype(np.float32)))).astype(float)


def with_unretrieved(
    labels: np.ndarray,
    scores: np.ndarray,
    owners: np.ndarray,
    missed: np.ndarray,
    missed_owners: np.ndarray,
    lists: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels, scores and list sizes, with the labels in `missed` as documents with no score."""
    owners = np.concatenate([owners, missed_owners])
    order = np.argsort(owners, kind="stable")
    scores = np.concatenate([scores, np.full(len(missed), np.nan)])
    return (
        np.concatenate([labels, missed])[order],
        scores[order],
        np.bincount(owners, minlength=lists),
    )


class TrecTally:
    """What trec_eval would say of each scorer, for lists that know what they lack."""

    def __init__(self, metric: str) -> None:
        self._names = list(dict.fromkeys([metric, "ndcg@10", "map", "recall"]))
        self._totals: dict[str, np.ndarray] = {}
        self._lists = 0

    def add(self, batch: ListBatch, scores: Mapping[str, np.ndarray]) -> None:
        feature, document_id = batch.config.with_role("unretrieved"), batch.config.document_id
        if not (feature and document_id):
            return
        grades, counts = batch.values(feature.name).reshape(-1, 2).T
        lists, counts = np.arange(len(batch)), counts.astype(int)
        missed = (
            grades.repeat(counts),
            lists.repeat(np.diff(batch.row_splits(feature.name)) // 2).repeat(counts),
        )
        id_ranks = np.unique(np.array(row_keys(batch, [document_id]), object), return_inverse=True)[
            1
        ]
        for scorer, own in scores.items():
            ranked = with_unretrieved(
                batch.labels.clip(0),
                in_trec_order(own, id_ranks),
                lists.repeat(batch.list_sizes),
                *missed,
                len(batch),
            )
            values = np.array(list(per_list(*ranked, "skip", self._names, TREC).values()))
            self._totals[scorer] = self._totals.get(scorer, 0) + np.nansum(values, axis=1)
        self._lists += int((~np.isnan(values[-1])).sum())

    def sections(self) -> dict[str, Any]:
        if not self._lists:
            return {}
        means = {
            scorer: dict(zip(self._names, (totals / self._lists).tolist()))
            for scorer, totals in self._totals.items()
        }
        means.pop("random")  # Under these rules it would be an order by id.
        return {
            "trec": {"lists": self._lists, "recall": means["model"]["recall"], "scorers": means}
        }
