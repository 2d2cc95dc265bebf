"""Measures an exported model beside its baselines, on whole splits."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from rankview.evaluation._ranker import Ranker, boosts_of
from rankview.evaluation._settings import Evaluation
from rankview.evaluation.assessment._baselines import SortKey, baseline_scores, find_best_feature
from rankview.evaluation.assessment._incumbents import Incumbent
from rankview.evaluation.assessment._tally import Tally
from rankview.evaluation.metrics._metrics import conventions
from rankview.evaluation.results._assessment import Assessment, Learner, Period
from rankview.evaluation.results._lists import ListMetrics
from rankview.evaluation.results._split import SplitResult
from rankview.features import FeatureConfig
from rankview.model import Examination
from rankview.records import (
    BatchDecoder,
    ListBatch,
    Record,
    by_time,
    read_as_elwc,
    read_points,
    select_records,
    shown_time,
    sized_batches,
    without_strays,
)

_SAMPLE_BYTES = 2**25

ScoreRecords = Callable[[list[Record]], dict[str, np.ndarray]]


def assess(
    ranker: Ranker,
    files: Mapping[str, list[str]],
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
    sample = _read_sample(files["train"], config)
    best_feature = find_best_feature(sample, evaluation, boosts_of(ranker, sample))

    splits = {}
    list_metrics = {}
    for split, split_files in files.items():
        if split == "train":
            continue
        rival = previous if split == "eval" else None
        tally = _score_split(ranker, rival, split_files, best_feature, evaluation, score_records)
        splits[split] = tally.result(batch for _, batch in _read_batches(split_files, config))
        list_metrics[split] = tally.list_metrics()

    times = None
    if config.with_role("time"):
        times = {split: _read_period(split_files, config) for split, split_files in files.items()}
    baseline = config.with_role("baseline")
    assessment = Assessment(
        metric=evaluation.metric,
        conventions=conventions(evaluation.no_relevant),
        splits=splits,
        best_feature=best_feature.title if best_feature else None,
        baseline=baseline.name if baseline else None,
        learner=Learner.from_json(ranker.learner) if ranker.learner else None,
        examination=ranker.examination,
        times=times,
    )
    return assessment, list_metrics


def assess_lists(
    read_batches: Callable[[], Iterable[ListBatch]],
    ranker: Ranker,
    previous_scores: np.ndarray | None,
    examination: Examination | None,
    evaluation: Evaluation,
) -> SplitResult:
    """Measures a model beside any scores that another one gave to the same documents."""
    tally = Tally(evaluation)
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


def _score_split(
    ranker: Ranker,
    previous: Incumbent | None,
    files: list[str],
    best_feature: SortKey | None,
    evaluation: Evaluation,
    score_records: ScoreRecords | None,
) -> Tally:
    """Scores the lists with the model and with each rival, and tallies the metrics."""
    tally = Tally(evaluation)
    for records, batch in _read_batches(files, ranker.config):
        with_parts = score_records(records) if score_records else ranker.scores_with_parts(batch)
        model = with_parts.pop("model")
        scores = {"model": model, **baseline_scores(batch, best_feature), **with_parts}
        if previous:
            scores["previous_model"] = previous.scores(
                previous.inputs.decode(records), batch.labels
            )
        tally.add(batch, scores, boosts_of(ranker, batch))
    return tally


def _read_period(files: list[str], config: FeatureConfig) -> Period:
    """Returns the times of the first and the last list in the files."""
    times = without_strays(read_points(files, config, False, by_time(config)))
    if not times.size:
        return Period(None, None, "no times")
    first = times.min()
    last = times.max()
    return Period(float(first), float(last), f"{shown_time(first)} to {shown_time(last)}")


def _read_batches(
    files: list[str], config: FeatureConfig
) -> Iterator[tuple[list[Record], ListBatch]]:
    """Yields each batch of records, as stored and as decoded."""
    decoder = BatchDecoder(config)
    for records in sized_batches(read_as_elwc(files, config)):
        yield records, decoder.decode(records)


def _read_sample(files: list[str], config: FeatureConfig) -> ListBatch:
    shuffled = select_records(files, config, shuffle_seed=0)
    records = next(sized_batches(shuffled, _SAMPLE_BYTES))
    return BatchDecoder(config).decode(records)
