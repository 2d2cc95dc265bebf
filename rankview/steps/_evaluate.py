"""Evaluate: a model beside the baselines and the last blessed model, and the gate's verdict."""

import dataclasses
from collections.abc import Mapping

from rankview.evaluation import (
    Evaluation,
    Result,
    assess,
    drift_of_splits,
    judge,
    permutation_importance,
)
from rankview.releases import is_withdrawn
from rankview.serving import measured_model, open_ranker, profile_of_model
from rankview.steps._outputs import write_list_metrics, write_result

_NO_PROFILE = "The served model is from before version 0.3, so the data was not checked for drift."
_REFITTED = (
    "All figures describe the model before its refit. The model that is kept was then trained on "
    "the eval lists too."
)


def evaluate_model(
    splits: Mapping[str, list[str]],
    model: str,
    last_blessed: str | None,
    evaluation: Evaluation,
    out: str,
    *,
    blessed: bool | None = None,
) -> None:
    """Measures and judges a model, and writes `metrics.json` and `lists.npz` into `out`.

    Args:
      blessed: What TFX's Evaluator has decided about the floor and the tolerance.
    """
    ranker = open_ranker(measured_model(model))
    previous = open_ranker(measured_model(last_blessed)) if last_blessed else None
    assessment, list_metrics = assess(ranker, splits, evaluation, previous)

    profile = profile_of_model(model)
    importance = profile.importance if profile else None
    importance = importance or permutation_importance(ranker, splits["eval"], evaluation)

    drift = None
    served_profile = profile_of_model(last_blessed) if last_blessed else None
    if previous and served_profile:
        drift = drift_of_splits(splits, ranker.config, previous, served_profile)
    verdict = judge(
        assessment,
        evaluation,
        previous is not None,
        blessed,
        drift=drift,
        is_withdrawn=last_blessed is not None and is_withdrawn(model, last_blessed),
    )
    if previous and not served_profile:
        verdict.warnings.append(_NO_PROFILE)
    if measured_model(model) != model:
        verdict = dataclasses.replace(verdict, text=f"{verdict.text} {_REFITTED}")
    result = Result(assessment=assessment, importance=importance, verdict=verdict, drift=drift)
    write_list_metrics(list_metrics, out)
    write_result(result, out)
