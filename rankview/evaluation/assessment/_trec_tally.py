"""What trec_eval would say of each scorer, for lists that know which documents they lack."""

from collections.abc import Mapping

import numpy as np

from rankview.evaluation.metrics._metrics import per_list
from rankview.evaluation.metrics._ranking import owners_of
from rankview.evaluation.metrics._trec import TREC_RULES, Labelled, gather_lists, in_trec_order
from rankview.evaluation.results._split import TrecFigures
from rankview.features import Feature
from rankview.records import ListBatch, row_keys


class TrecTally:
    """Adds up each scorer's metrics under trec_eval's rules."""

    def __init__(self, metric: str) -> None:
        self._names = list(dict.fromkeys([metric, "ndcg@10", "map", "recall"]))
        self._totals: dict[str, np.ndarray] = {}  # `[metrics]` for each scorer.
        self._lists = 0  # Those that have a relevant document.

    def add(self, batch: ListBatch, scores: Mapping[str, np.ndarray]) -> None:
        """Adds a batch, unless it lacks document ids or the counts of unretrieved documents."""
        unretrieved = batch.config.with_role("unretrieved")
        document_id = batch.config.document_id
        if not (unretrieved and document_id):
            return
        retrieved = Labelled(batch.labels.clip(0), owners_of(batch.list_sizes))
        missed = _missed_documents(batch, unretrieved)
        ids = np.array(row_keys(batch, [document_id]), object)
        _, id_ranks = np.unique(ids, return_inverse=True)
        for scorer, its_scores in scores.items():
            lists = gather_lists(retrieved, in_trec_order(its_scores, id_ranks), missed, len(batch))
            by_metric = per_list(*lists, "skip", self._names, TREC_RULES)
            batch_totals = np.nansum(np.array(list(by_metric.values())), axis=1)
            self._totals[scorer] = self._totals.get(scorer, 0) + batch_totals
        # Every scorer skips the same lists, so the last one speaks for all.
        is_skipped = np.isnan(by_metric[self._names[-1]])
        self._lists += int((~is_skipped).sum())

    def result(self) -> TrecFigures | None:
        """Returns the means, or None if no list was counted."""
        if not self._lists:
            return None
        scorers = {
            scorer: dict(zip(self._names, (totals / self._lists).tolist()))
            for scorer, totals in self._totals.items()
        }
        del scorers["random"]  # Under these rules it would be an order by id.
        return TrecFigures(self._lists, scorers["model"]["recall"], scorers)


def _missed_documents(batch: ListBatch, unretrieved: Feature) -> Labelled:
    """Returns the relevant documents that the lists lack, from pairs of a grade and a count."""
    grades, counts = batch.values(unretrieved.name).reshape(-1, 2).T
    counts = counts.astype(int)
    pairs_in_list = np.diff(batch.row_splits(unretrieved.name)) // 2
    return Labelled(grades.repeat(counts), owners_of(pairs_in_list).repeat(counts))
