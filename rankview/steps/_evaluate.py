"""Evaluate: a model beside the baselines and the last blessed model, and the gate's verdict."""

import os
from collections.abc import Mapping

from rankview.evaluation import Evaluation, assess, judge, permutation_importance
from rankview.serving import SavedRanker
from rankview.steps._outputs import BASELINE, CANDIDATE, write_list_metrics, write_metrics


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
    """Writes `metrics.json`. TFX's Evaluator has scored the eval split and decided already."""
    ranker = SavedRanker(model)
    previous = SavedRanker(last_blessed) if last_blessed else None
    if saved_scores:
        for name, one in ((CANDIDATE, ranker), (BASELINE, previous)):
            if one:
                one.recall(os.path.join(saved_scores, name))
    result, lists = assess(ranker, splits, evaluation, previous)
    result["importance"] = permutation_importance(ranker, splits["eval"], evaluation)
    write_list_metrics(lists, out)
    write_metrics(result | judge(result, evaluation, previous is not None, blessed), out)
