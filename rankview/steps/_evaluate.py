"""Evaluate: a model beside the baselines and the last blessed model, and the gate's verdict."""

import os
from collections.abc import Mapping

from rankview.evaluation import Evaluation, Result, assess, judge, permutation_importance
from rankview.serving import SavedRanker
from rankview.steps._outputs import BASELINE, CANDIDATE, write_list_metrics, write_result


def evaluate_model(
    splits: Mapping[str, list[str]],
    model: str,
    last_blessed: str | None,
    evaluation: Evaluation,
    out: str,
    *,
    saved_scores: str | None = None,
    blessed: bool | None = None,
) -> None:
    """Measures and judges a model, and writes `metrics.json` and `lists.npz` into `out`.

    Args:
      saved_scores: The folder in which TFX's Evaluator has kept its scores of the eval split.
      blessed: What TFX's Evaluator has decided.
    """
    ranker = SavedRanker(model)
    previous = SavedRanker(last_blessed) if last_blessed else None
    if saved_scores:
        ranker.recall(os.path.join(saved_scores, CANDIDATE))
        if previous:
            previous.recall(os.path.join(saved_scores, BASELINE))
    assessment, list_metrics = assess(ranker, splits, evaluation, previous)
    result = Result(
        assessment=assessment,
        importance=permutation_importance(ranker, splits["eval"], evaluation),
        verdict=judge(assessment, evaluation, previous is not None, blessed),
    )
    write_list_metrics(list_metrics, out)
    write_result(result, out)
