"""How good an exported model is, beside the baselines, and why: the content of metrics.json."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rankview.errors import DataError
from rankview.evaluation._naming import Ranker, boosts_of
from rankview.evaluation._settings import Evaluation
from rankview.evaluation.assessment._baselines import SortKey, baseline_scores, best_feature
from rankview.evaluation.assessment._tally import Tally
from rankview.evaluation.metrics import _metrics
from rankview.features import FeatureConfig
from rankview.records import (
    BatchDecoder,
    ListBatch,
    Record,
    read_as_elwc,
    select_records,
    shown_time,
    sized_batches,
    times_of,
)

FORMAT_VERSION = 1
_SAMPLE_BYTES = 2**25


def assess(
    ranker: Ranker, files: Mapping[str, list[str]], evaluation: Evaluation, previous: Ranker | None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The figures, and the arrays that let two runs be paired.

    Reads each split once. The best single feature is chosen on `train` alone.
    """
    lists: dict[str, np.ndarray] = {}
    config, examination = ranker.config, ranker.examination
    sample = _sample(files["train"], config)
    key = best_feature(sample, evaluation, boosts_of(ranker, sample))
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "metric": evaluation.metric,
        "conventions": _metrics.conventions(evaluation.no_relevant),
        "best_feature": key and key.title,
        "learner": ranker.learner,
    }
    if baseline := config.with_role("baseline"):
        result["baseline"] = baseline.name
    for split in (split for split in files if split != "train"):
        tally = _tally(ranker, previous if split == "eval" else None, files[split], key, evaluation)
        tally.raw.write(result, split, tally.groups)
        lists |= {f"{split}/{name}": array for name, array in tally.arrays().items()}
        for section, content in tally.sections().items():
            result.setdefault(section, {})[split] = content
        if examination:
            tally.corrected.write(result.setdefault("corrected", {}), split, tally.groups)
    if examination:
        about = dataclasses.asdict(examination)
        result |= {"position_bias": list(about.pop("curve")), "positions": about}
    if config.with_role("time"):
        result["times"] = {split: _period(own, config) for split, own in files.items()}
    return result, lists


def _tally(
    ranker: Ranker,
    previous: Ranker | None,
    files: list[str],
    key: SortKey | None,
    evaluation: Evaluation,
) -> Tally:
    tally = Tally(evaluation)
    for records, batch in _batches(files, ranker.config):
        data = [record.data for record in records]
        scores = {
            "model": ranker.scores(data),
            **baseline_scores(batch, key),
            **ranker.part_scores(data),
        }
        if previous:
            try:
                scores["previous_model"] = previous.scores(data)
            except DataError:  # The verdict says so.
                previous = None
                for contest in (tally.raw, tally.corrected):
                    contest.drop("previous_model")
        tally.add(batch, scores, boosts_of(ranker, batch))
    return tally


def _period(files: list[str], config: FeatureConfig) -> dict[str, Any]:
    context, examples = (
        [f for f in place if f.role == "time"] for place in (config.context, config.examples)
    )
    first = last = math.nan
    for _, batch in _batches(files, FeatureConfig(context, examples, list_size=None)):
        times = np.asarray(times_of(batch))
        first, last = np.fmin.reduce(times, initial=first), np.fmax.reduce(times, initial=last)
    if math.isnan(first):
        return {"first": None, "last": None, "shown": "no times"}
    return {
        "first": float(first),
        "last": float(last),
        "shown": f"{shown_time(first)} to {shown_time(last)}",
    }


def _batches(files: list[str], config: FeatureConfig) -> Iterator[tuple[list[Record], ListBatch]]:
    decoder = BatchDecoder(config)
    return ((batch, decoder.decode(batch)) for batch in sized_batches(read_as_elwc(files, config)))


def _sample(files: list[str], config: FeatureConfig) -> ListBatch:
    records = next(sized_batches(select_records(files, config, shuffle_seed=0), _SAMPLE_BYTES))
    return BatchDecoder(config).decode(records)
