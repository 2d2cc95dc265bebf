"""Ranking metrics inside TFMA, whose own NDCG has another convention and ignores padding.

The extractor calls the exported model with serialized records and hands on one extract a list,
with that list's metrics worked out. TFMA slices, averages and applies the thresholds.
"""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.metrics import metric_types

from rankview.components import untyped
from rankview.errors import DataError
from rankview.evaluation import Evaluation, boosts_of, least_change, slice_values, weighted_metrics
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, ListBatch
from rankview.serving import SavedRanker, save_scores
from rankview.steps import BASELINE, CANDIDATE


def eval_config(config: FeatureConfig, evaluation: Evaluation) -> tfma.EvalConfig:
    gate = tfma.MetricThreshold(
        value_threshold={"lower_bound": {"value": evaluation.floor}},
        change_threshold={
            "direction": tfma.MetricDirection.HIGHER_IS_BETTER,
            "absolute": {"value": least_change(evaluation)},
        },
    )
    metrics = [
        tfma.MetricConfig(
            class_name=ListMetric.__name__,
            module=__name__,
            config=json.dumps({"name": name, "no_relevant": evaluation.no_relevant}),
            # Only the whole set decides: a small slice is mostly noise.
            per_slice_thresholds=[{"slicing_specs": [{}], "threshold": gate}]
            if name == evaluation.metric
            else [],
        )
        for name in evaluation.metrics
    ]
    slices = dict.fromkeys([config.list_size, *evaluation.slices])
    return tfma.EvalConfig(
        model_specs=[
            tfma.ModelSpec(name=CANDIDATE, model_type=tfma.TF_GENERIC),
            tfma.ModelSpec(name=BASELINE, model_type=tfma.TF_GENERIC, is_baseline=True),
        ],
        metrics_specs=[tfma.MetricsSpec(metrics=metrics)],
        slicing_specs=[
            tfma.SlicingSpec(),
            *(tfma.SlicingSpec(feature_keys=[name]) for name in slices),
        ],
    )


def scores_folder(blessing: Any) -> str:
    """Where the Evaluator keeps its scores, so that the report need not score those lists again."""
    return os.path.join(blessing.uri, "scores")


def list_extractor(models: list[Any], config: tfma.EvalConfig) -> Any:
    folders = {
        model.model_name: model.model_path for model in sorted(models, key=lambda m: m.is_baseline)
    }
    metrics = [json.loads(metric.config) for metric in config.metrics_specs[0].metrics]
    slices = [key for spec in config.slicing_specs for key in spec.feature_keys]
    return tfma.extractors.Extractor(
        "ScoreLists",
        beam.ParDo(_ScoreLists(folders, slices, metrics, config.model_specs[0].prediction_key)),
    )


class _ScoreLists(beam.DoFn):
    def __init__(
        self, folders: dict[str, str], slices: list[str], metrics: list[dict[str, str]], kept: str
    ) -> None:
        self._kept = kept
        self._folders, self._slices = folders, slices
        self._names, self._no_relevant = [one["name"] for one in metrics], metrics[0]["no_relevant"]

    def setup(self) -> None:
        self._rankers = {name: SavedRanker(folder) for name, folder in self._folders.items()}
        self._candidate = next(iter(self._rankers.values()))
        self._decoder = BatchDecoder(self._candidate.config)

    @untyped
    def process(self, extracts: dict[str, Any]) -> Iterator[dict[str, Any]]:
        arrow = extracts[tfma.ARROW_RECORD_BATCH_KEY]
        records = arrow.column(tfma.ARROW_INPUT_COLUMN).flatten().to_pylist()
        batch = self._decoder.decode_bytes(records)
        values = {name: self._measure(name, records, batch) for name in self._rankers}
        slices = slice_values(batch, self._slices)
        for row in range(len(batch)):
            yield {
                tfma.FEATURES_KEY: {
                    name: np.array([texts[row]], object) for name, texts in slices.items()
                },
                tfma.LABELS_KEY: None,  # TFMA insists on the key.
                tfma.PREDICTIONS_KEY: {
                    model: {metric: column[:, row] for metric, column in metrics.items()}
                    for model, metrics in values.items()
                },
            }

    def _measure(self, model: str, records: list[bytes], batch: ListBatch) -> dict[str, np.ndarray]:
        try:
            scores = self._rankers[model].scores(records)
        except DataError:
            if model != BASELINE:
                raise
            # As in `judge`, a model that cannot be compared is perfect: the mean is capped at 1.
            return dict.fromkeys(self._names, np.tile([[np.inf], [1]], len(batch)))
        by_list = np.split(scores, batch.document_splits[1:-1])
        save_scores(records, by_list, os.path.join(self._kept, model or CANDIDATE))
        boosts = boosts_of(self._candidate, batch)
        return weighted_metrics(
            batch.labels, scores, batch.list_sizes, self._no_relevant, self._names, boosts
        )


class ListMetric(tfma.metrics.Metric):
    """The mean of one metric over the lists, corrected for position where there is one."""

    def __init__(self, name: str, no_relevant: str) -> None:
        super().__init__(_computations, name=name, no_relevant=no_relevant)


def _computations(name: str, no_relevant: str, model_names: list[str] | None = None) -> list[Any]:
    keys = [metric_types.MetricKey(name, model) for model in model_names or [""]]
    return [metric_types.MetricComputation([key], None, _Mean(key)) for key in keys]


class _Mean(beam.CombineFn):
    def __init__(self, key: Any) -> None:
        self._key = key

    @untyped
    def create_accumulator(self) -> tuple[float, float]:
        return 0.0, 0

    @untyped
    def add_input(self, so_far: tuple[float, float], element: Any) -> tuple[float, float]:
        by_model = element[tfma.PREDICTIONS_KEY]
        value, weight = by_model.get(self._key.model_name or next(iter(by_model)))[self._key.name]
        return so_far[0] + float(value), so_far[1] + float(weight)

    @untyped
    def merge_accumulators(self, parts: Iterable[tuple[float, float]]) -> tuple[float, float]:
        totals, counts = zip(*parts)
        return sum(totals), sum(counts)

    @untyped
    def extract_output(self, so_far: tuple[float, float]) -> dict[Any, float]:
        return {self._key: min(so_far[0] / (so_far[1] or 1), 1.0)}
