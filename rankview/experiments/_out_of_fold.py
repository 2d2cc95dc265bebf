"""Scores and measures each list with the model that was trained without its fold."""

import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rankview.evaluation import (
    Assessment,
    Evaluation,
    Result,
    ScoredList,
    Verdict,
    assess,
    name_scores,
    permutation_importance,
    warnings_about,
    weighted_means,
)
from rankview.experiments._folds import ALL_LISTS, Folds
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, Buffer, Record, read_as_elwc, sized_batches
from rankview.serving import SavedRanker
from rankview.steps import write_list_metrics, write_result

NamedScores = dict[str, np.ndarray]


class OutOfFold:
    """The models of all folds as one ranker. What it says about itself is the first model's.

    Args:
      dealt: The folder that `folds` was written to.
      models: For each fold, the model that was trained without it.
    """

    def __init__(self, folds: Folds, dealt: str, models: list[str]) -> None:
        self._folds = folds
        self._dealt = dealt
        self._all_lists = [os.path.join(dealt, ALL_LISTS)]
        self._rankers = [SavedRanker(model) for model in models]
        first = self._rankers[0]
        self.config = first.config
        self.examination = first.examination
        self.learner = first.learner

    def scores(self, records: Sequence[Buffer]) -> np.ndarray:
        """Returns `[documents]` scores, list after list."""
        return self._score_by_fold(records, _model_scores)["model"]

    def part_scores(self, records: Sequence[Buffer]) -> NamedScores:
        """Returns the scores of each part of a blend, and nothing for another model."""
        return self._score_by_fold(records, SavedRanker.part_scores)

    def scored_lists(self) -> Iterator[ScoredList]:
        """Yields all lists in the order of the input."""
        decoder = BatchDecoder(self.config)
        first_number = 1
        for batch in self._read_batches():
            scores = self.scores([record.data for record in batch])
            yield from name_scores(decoder.decode(batch), scores, first_number)
            first_number += len(batch)

    def evaluate(self, evaluation: Evaluation, out: str) -> None:
        """Measures all lists as the split `test`, and writes what the evaluate step would."""
        files = {"train": self._all_lists, "test": self._all_lists}
        assessment, list_metrics = assess(self, files, evaluation, previous=None)
        fold_means = self._means_by_fold(evaluation, list_metrics["test"].raw)
        first_fold = self._folds.splits(self._dealt, 0)["test"]
        result = Result(
            assessment=assessment,
            importance=permutation_importance(self._rankers[0], first_fold, evaluation),
            verdict=_verdict(assessment, fold_means),
            folds=fold_means,
        )
        write_list_metrics(list_metrics, out)
        write_result(result, out)

    def _read_batches(self) -> Iterator[list[Record]]:
        return sized_batches(read_as_elwc(self._all_lists, self.config))

    def _score_by_fold(
        self,
        records: Sequence[Buffer],
        score: Callable[[SavedRanker, Sequence[Buffer]], NamedScores],
    ) -> NamedScores:
        """Calls `score` with each fold's model and lists, and puts the scores back in order."""
        list_folds = self._folds.folds_of(records)
        list_sizes = BatchDecoder(FeatureConfig()).decode_bytes(records).list_sizes
        document_folds = list_folds.repeat(list_sizes)
        merged: NamedScores = {}
        for fold in np.unique(list_folds):
            fold_records = [records[index] for index in np.flatnonzero(list_folds == fold)]
            for name, scores in score(self._rankers[fold], fold_records).items():
                if name not in merged:
                    merged[name] = np.zeros(len(document_folds), np.float32)
                merged[name][document_folds == fold] = scores
        return merged

    def _means_by_fold(
        self, evaluation: Evaluation, by_metric: np.ndarray
    ) -> list[dict[str, float]]:
        """Returns each fold's means, given `[metrics, 2, lists]` for all lists."""
        folds_by_batch = []
        for batch in self._read_batches():
            folds_by_batch.append(self._folds.folds_of([record.data for record in batch]))
        list_folds = np.concatenate(folds_by_batch)
        return [
            weighted_means(evaluation.metrics, by_metric[..., list_folds == fold])
            for fold in range(self._folds.count)
        ]


def _model_scores(ranker: SavedRanker, records: Sequence[Buffer]) -> NamedScores:
    return {"model": ranker.scores(records)}


def _verdict(assessment: Assessment, fold_means: list[dict[str, float]]) -> Verdict:
    metric = assessment.metric
    overall = assessment.splits["test"].raw.model[metric]
    values = [means[metric] for means in fold_means]
    text = (
        f"Out of fold, {metric} is {overall:.4f}. "
        f"The {len(values)} folds range from {min(values):.4f} to {max(values):.4f}."
    )
    return Verdict(text, warnings_about(assessment))
