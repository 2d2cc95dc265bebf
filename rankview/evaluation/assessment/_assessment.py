"""Measures an exported model beside its baselines, on whole splits."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from rankview import cluster
from rankview.evaluation._scoring_model import ScoringModel, boosts_of
from rankview.evaluation._settings import Evaluation
from rankview.evaluation.assessment._baselines import SortKey, baseline_scores, find_best_feature
from rankview.evaluation.assessment._incumbents import Incumbent
from rankview.evaluation.assessment._tally import SplitTally
from rankview.evaluation.metrics._metrics import conventions
from rankview.evaluation.results._assessment import Assessment, Learner, Period
from rankview.evaluation.results._lists import ListMetrics
from rankview.evaluation.results._split import SplitResult
from rankview.features import FeatureConfig
from rankview.model import Examination
from rankview.records import (
    ListBatch,
    Lists,
    Record,
    Splits,
    by_time,
    shown_time,
    without_strays,
)

_SAMPLE_BYTES = 2**25

# From some records, and the index of the first in its split, to each part's scores.
ScoreRecords = Callable[[list[Record], int], dict[str, np.ndarray]]


def assess(
    ranker: ScoringModel,
    splits: Splits,
    evaluation: Evaluation,
    previous: Incumbent | None,
    score_records: ScoreRecords | None = None,
) -> tuple[Assessment, dict[str, ListMetrics]]:
    """Returns the figures of each split but `train`, and the metrics of their single lists.

    Each split is scored once. The best single feature is chosen on `train` alone, and the
    `previous` model is measured on `eval` alone. `score_records` takes the place of
    `ranker.scores_with_parts` where each list has a model of its own.
    """
    config = ranker.config
    to_choose_on = splits["train" if "train" in splits else "eval"]
    best_feature = cluster.on_a_worker(
        functools.partial(_best_feature, ranker, to_choose_on, evaluation)
    )

    results = {}
    list_metrics = {}
    for split, lists in splits.items():
        if split == "train":
            continue
        rival = previous if split == "eval" else None
        work = functools.partial(
            _score_shard, ranker, rival, best_feature, evaluation, score_records
        )
        tally = SplitTally(evaluation)
        for of_shard in cluster.map_shards(work, list(enumerate(lists.shards())), "Measuring"):
            tally.absorb(of_shard)
        results[split] = tally.result(batch for _, batch in lists.batches(config))
        list_metrics[split] = tally.list_metrics()

    times = None
    if config.with_role("time"):
        times = {split: _read_period(lists, config) for split, lists in splits.items()}
    baseline = config.with_role("baseline")
    assessment = Assessment(
        metric=evaluation.metric,
        conventions=conventions(evaluation.no_relevant),
        splits=results,
        best_feature=best_feature.title if best_feature else None,
        baseline=baseline.name if baseline else None,
        learner=Learner.from_json(ranker.learner) if ranker.learner else None,
        examination=ranker.examination,
        times=times,
    )
    return assessment, list_metrics


def assess_lists(
    read_batches: Callable[[], Iterable[ListBatch]],
    ranker: ScoringModel,
    previous_scores: np.ndarray | None,
    examination: Examination | None,
    evaluation: Evaluation,
) -> SplitResult:
    """Measures a model beside any scores that another one gave to the same documents."""
    tally = SplitTally(evaluation)
    start = 0
    for batch in read_batches():
        end = start + len(batch.labels)
        scores = {"model": ranker.scores(batch)}
        if previous_scores is not None:
            scores["previous_model"] = previous_scores[start:end]
        boosts = examination.boosts(batch) if examination else None
        tally.add(batch, scores | baseline_scores(batch, best_feature=None), boosts)
        start = end
    return tally.result(read_batches())


def _best_feature(ranker: ScoringModel, lists: Lists, evaluation: Evaluation) -> SortKey | None:
    sample = lists.sample(ranker.config, _SAMPLE_BYTES)
    return find_best_feature(sample, evaluation, boosts_of(ranker, sample))


def _score_shard(
    ranker: ScoringModel,
    previous: Incumbent | None,
    best_feature: SortKey | None,
    evaluation: Evaluation,
    score_records: ScoreRecords | None,
    numbered: tuple[int, Lists],
) -> SplitTally:
    """Scores the lists with the model and with each rival, and tallies the metrics."""
    shard, lists = numbered
    tally = SplitTally(evaluation, shard)
    first = 0
    for records, batch in lists.batches(ranker.config):
        if score_records:
            with_parts = score_records(records, first)
        else:
            with_parts = ranker.scores_with_parts(batch)
        first += len(records)
        model = with_parts.pop("model")
        scores = {"model": model, **baseline_scores(batch, best_feature), **with_parts}
        if previous:
            scores["previous_model"] = previous.scores(
                previous.inputs.decode(records), batch.labels
            )
        tally.add(batch, scores, boosts_of(ranker, batch))
    return tally


def _read_period(lists: Lists, config: FeatureConfig) -> Period:
    """Returns the times of the first and the last list."""
    times = without_strays(lists.point_sample(by_time(config)).points)
    if not times.size:
        return Period(None, None, "no times")
    first = times.min()
    last = times.max()
    return Period(float(first), float(last), f"{shown_time(first)} to {shown_time(last)}")
