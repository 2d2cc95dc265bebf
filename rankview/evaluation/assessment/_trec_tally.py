"""What trec_eval would say of each scorer, for lists that know which documents they lack."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from rankview.evaluation.metrics._ranking import owners_of
from rankview.evaluation.metrics._trec import TREC_RULES, Labelled, RunLists
from rankview.evaluation.results._split import TrecFigures
from rankview.features import Feature
from rankview.records import ListBatch, row_keys


class TrecTally:
    """Adds up each scorer's metrics under trec_eval's rules."""

    def __init__(self, metric: str) -> None:
        self._names = list(dict.fromkeys([metric, "ndcg@10", "map", "recall"]))
        self._totals: dict[str, np.ndarray] = {}  # `[metrics]` for each scorer.
        self._lists = 0  # Those that are judged.
        self._lists_with_relevant = 0

    def add(self, batch: ListBatch, scores: Mapping[str, np.ndarray]) -> None:
        """Adds a batch, unless it lacks document ids or the counts of unretrieved documents."""
        unretrieved = batch.config.with_role("unretrieved")
        document_id = batch.config.document_id
        if not (unretrieved and document_id):
            return
        retrieved = Labelled(batch.labels.clip(0), owners_of(batch.list_sizes))
        missed, is_judged = _read_unretrieved(batch, unretrieved)
        ids = pa.array(row_keys(batch, [document_id]), pa.large_binary())
        pairs = retrieved.owners * len(ids) + ids.dictionary_encode().indices.to_numpy()
        for scorer, its_scores in scores.items():
            best_first = np.argsort(-its_scores, kind="stable")  # A repeat counts at its best.
            kept = best_first[np.unique(pairs[best_first], return_index=True)[1]]
            lists = RunLists(
                retrieved.select(kept), its_scores[kept], ids.take(kept), missed, len(batch)
            )
            by_metric = lists.measure(self._names, TREC_RULES, "skip")
            # A judged query with nothing relevant adds 0 here, and 1 to the count of lists.
            batch_totals = np.nansum(np.array(list(by_metric.values())), axis=1)
            self._totals[scorer] = self._totals.get(scorer, 0) + batch_totals
        self._lists += int(is_judged.sum())
        self._lists_with_relevant += int((~np.isnan(by_metric["recall"])).sum())

    def absorb(self, later: "TrecTally") -> None:
        for scorer, totals in later._totals.items():
            self._totals[scorer] = self._totals.get(scorer, 0) + totals
        self._lists += later._lists
        self._lists_with_relevant += later._lists_with_relevant

    def result(self) -> TrecFigures | None:
        """Returns the means, or None if no list has a relevant document."""
        if not self._lists_with_relevant:
            return None
        scorers = {
            scorer: dict(zip(self._names, (totals / self._lists).tolist()))
            for scorer, totals in self._totals.items()
        }
        del scorers["random"]  # Under these rules it would be an order by id.
        recall = scorers["model"]["recall"] * self._lists / self._lists_with_relevant
        return TrecFigures(self._lists, recall, scorers)


def _read_unretrieved(batch: ListBatch, unretrieved: Feature) -> tuple[Labelled, np.ndarray]:
    """Returns the relevant documents that the lists lack, and whether each list is judged.

    They are stored as pairs of a grade and a count. A negative grade marks a query that has no
    judgments.
    """
    grades, counts = batch.values(unretrieved.name).reshape(-1, 2).T
    counts = counts.astype(int)
    owners = owners_of(np.diff(batch.row_splits(unretrieved.name)) // 2)
    is_judged = ~np.isin(np.arange(len(batch)), owners[grades < 0])
    return Labelled(grades.repeat(counts), owners.repeat(counts)), is_judged
