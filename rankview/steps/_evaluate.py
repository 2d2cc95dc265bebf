"""Evaluate: a model beside the baselines and the last blessed model, and the gate's verdict."""

from collections.abc import Mapping

from rankview.evaluation import Evaluation, Result, assess, judge, permutation_importance
from rankview.serving import open_ranker
from rankview.steps._outputs import write_list_metrics, write_result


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
      blessed: What TFX's Evaluator has decided.
    """
    ranker = open_ranker(model)
    previous = open_ranker(last_blessed) if last_blessed else None
    assessment, list_metrics = assess(ranker, splits, evaluation, previous)
    result = Result(
        assessment=assessment,
        importance=permutation_importance(ranker, splits["eval"], evaluation),
        verdict=judge(assessment, evaluation, previous is not None, blessed),
    )
    write_list_metrics(list_metrics, out)
    write_result(result, out)
