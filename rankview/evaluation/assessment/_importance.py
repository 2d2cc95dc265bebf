"""Permutation importance: how far the metric falls when one feature is shuffled."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankview import cluster
from rankview.evaluation._scoring_model import ScoringModel, boosts_of
from rankview.evaluation._settings import Evaluation, measure
from rankview.evaluation.metrics._weighted import weighted_mean
from rankview.evaluation.results._result import Importance
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    Column,
    ListBatch,
    Lists,
    centred,
    take_packed,
    take_rows,
)
from rankview.threads import ordered_map

# Every feature costs one scoring of the sample, so wide data gets a smaller sample.
_TOTAL_BYTES = 2**28
_MIN_SAMPLE_BYTES = 2**19
_MAX_SAMPLE_BYTES = 2**22


class _Shuffle(NamedTuple):
    """A feature's values after all of it, or one of its packed columns, was shuffled."""

    title: str
    feature: str
    column: Column


def permutation_importance(
    ranker: ScoringModel, lists: Lists, evaluation: Evaluation
) -> Importance:
    """Shuffles each input of the model once, on a sample of the lists, and measures the drop."""
    return cluster.on_a_worker(functools.partial(_importance_in_sample, ranker, lists, evaluation))


def _importance_in_sample(ranker: ScoringModel, lists: Lists, evaluation: Evaluation) -> Importance:
    config = ranker.config
    inputs = [feature for feature in (*config.context, *config.examples) if feature.is_input]
    batch = _read_sample(lists, config, inputs)
    boosts = boosts_of(ranker, batch)
    sizes = batch.list_sizes

    def quality(scores: np.ndarray) -> float:
        return weighted_mean(measure(evaluation, batch.labels, scores, sizes, boosts))

    intact = ranker.scores(batch)
    intact_quality = quality(intact)
    variation = np.square(centred(intact, sizes)).sum() or 1

    def effect(shuffle: _Shuffle) -> tuple[str, float, float]:
        columns = batch.columns | {shuffle.feature: shuffle.column}
        scores = ranker.scores(ListBatch(config, batch.document_splits, columns))
        # A shuffle takes a feature's part out of the scores, and puts as large a part back.
        reliance = np.square(centred(scores - intact, sizes)).sum() / 2 / variation
        return shuffle.title, intact_quality - quality(scores), float(reliance)

    effects = list(ordered_map(effect, _shuffles(batch, inputs)))
    effects.sort(key=lambda entry: -entry[1])
    return Importance(
        lists=len(batch),
        drops={title: drop for title, drop, _ in effects},
        reliance={title: reliance for title, _, reliance in effects},
    )


def _read_sample(lists: Lists, config: FeatureConfig, inputs: list[Feature]) -> ListBatch:
    shuffle_count = sum(len(feature.columns) if feature.columns else 1 for feature in inputs)
    size = np.clip(_TOTAL_BYTES // shuffle_count, _MIN_SAMPLE_BYTES, _MAX_SAMPLE_BYTES)
    return lists.sample(config, size)


def _shuffles(batch: ListBatch, features: list[Feature]) -> Iterator[_Shuffle]:
    """Yields a shuffle of each feature, or of each column that is packed into it."""
    generator = np.random.default_rng(0)
    for feature in features:
        column = batch.columns[feature.name]
        row_count = len(column.splits()) - 1
        order = generator.permutation(row_count)
        if feature.columns:
            for index, title in enumerate(feature.columns):
                yield _Shuffle(title, feature.name, take_packed(column, index, order))
        else:
            yield _Shuffle(feature.name, feature.name, take_rows(column, order))
