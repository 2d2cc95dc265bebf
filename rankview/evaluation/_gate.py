"""Whether a model may replace the one that is served, and what its user should know."""

from rankview.evaluation._settings import Evaluation
from rankview.evaluation.metrics._intervals import Lead
from rankview.evaluation.results._assessment import Assessment
from rankview.evaluation.results._drift import Drift
from rankview.evaluation.results._result import Verdict

_ROUNDING = 1e-9  # So that a model equal to the last one passes a tolerance of 0.
_PERFECT = 1  # No metric is higher.
_SHOWN_FAULTS = 8
_WITHDRAWN = (
    "A rollback withdrew this model. To serve it again, name it in `rankview rollback --to`."
)
_UNMEASURED = "No eval list has a relevant document, so the figures say nothing. Check the labels."


def least_change(evaluation: Evaluation) -> float:
    """Returns the change in the metric that a new model must exceed. It is negative."""
    return -evaluation.tolerance - _ROUNDING


def judge(
    assessment: Assessment,
    evaluation: Evaluation,
    has_previous: bool,
    blessed: bool | None = None,
    *,
    drift: Drift | None = None,
    is_withdrawn: bool = False,
) -> Verdict:
    """Decides on the eval split whether the model is blessed, and says why.

    Args:
      has_previous: Whether a model is served, even one that could not be measured on this data.
      blessed: What TFX's Evaluator has decided about the floor and the tolerance.
      is_withdrawn: Whether a rollback took this very model out of service.
    """
    standings = assessment.splits["eval"].deciding
    value = standings.model[evaluation.metric]
    rival = standings.baselines.get("previous_model")
    previous = rival.means[evaluation.metric] if rival else None
    if blessed is None:
        change = _change(value, previous, has_previous)
        blessed = value >= evaluation.floor and change > least_change(evaluation)

    measured = f"eval {assessment.metric_title} is {value:.4f}"
    if previous is not None:
        measured += f", against {previous:.4f} for the last blessed model"
    elif has_previous:
        measured += ", and the last blessed model cannot read this data to be compared"
    measured += "." if blessed else _why_not(value, previous, evaluation)

    objections = _baseline_objections(assessment, evaluation)
    if is_withdrawn:
        objections.append(_WITHDRAWN)
    warnings = warnings_about(assessment)
    faults = [fault.sentence for fault in drift.serious_faults] if drift else []
    if evaluation.accept_drift or evaluation.tolerance >= _PERFECT:
        warnings += faults
    elif faults:
        objections += _drift_objections(faults)
    if drift and not faults and previous is None:  # These may be why it cannot read the data.
        warnings += [fault.sentence for fault in drift.faults[:_SHOWN_FAULTS]]
    if _has_nothing_relevant(assessment):
        if has_previous and evaluation.tolerance < _PERFECT:
            objections.append(_UNMEASURED)
        else:
            warnings.append(_UNMEASURED)

    blessed = blessed and not objections
    outcome = "Blessed" if blessed else "Not blessed"
    return Verdict(" ".join([f"{outcome}: {measured}", *objections]), warnings, blessed)


def _why_not(value: float, previous: float | None, evaluation: Evaluation) -> str:
    """Returns the end of the sentence that gives the figures, for a model that they fail."""
    if value < evaluation.floor:
        return f", which is under the floor of {evaluation.floor:g}."
    if previous is not None:
        return f", which is worse by more than the tolerance of {evaluation.tolerance:g}."
    return ". To replace it all the same, pass --tolerance 1."


def _baseline_objections(assessment: Assessment, evaluation: Evaluation) -> list[str]:
    if not evaluation.must_beat:
        return []
    baselines = assessment.splits["eval"].deciding.baselines
    name = "baseline" if "baseline" in baselines else "logged_order"
    if baselines[name].lead.value > _ROUNDING:
        return []
    value = baselines[name].means[evaluation.metric]
    description = _descriptions(assessment)[name]
    return [f"It does not beat {description}, at {value:.4f}, as --must-beat asks."]


def _drift_objections(faults: list[str]) -> list[str]:
    sentences = ["The data has drifted from what the served model was trained on."]
    sentences += faults[:_SHOWN_FAULTS]
    if len(faults) > _SHOWN_FAULTS:
        sentences.append(f"The report has {len(faults) - _SHOWN_FAULTS:,} more.")
    return [*sentences, "Mend the data or, if the change is meant, pass --accept-drift."]


def _has_nothing_relevant(assessment: Assessment) -> bool:
    counts = assessment.splits["eval"].counts
    return counts.lists_without_relevant == counts.lists


def _change(value: float, previous: float | None, has_previous: bool) -> float:
    """Returns how much better the model is than the one that is served, or 0 if none is."""
    if not has_previous:
        return 0
    if previous is None:
        # What cannot be compared counts as perfect, so that replacing it is the user's choice.
        return value - _PERFECT
    return value - previous


def warnings_about(assessment: Assessment) -> list[str]:
    """Returns the reasons to doubt a model or its figures. None of them stops a push."""
    warnings = []
    for split in assessment.splits:
        if warning := _lost_to_baseline(assessment, split):
            warnings.append(warning)
    if assessment.learner:
        warnings += assessment.learner.notes
    if assessment.examination and assessment.examination.doubt:
        warnings.append(assessment.examination.doubt)
    if _trains_on_later_lists(assessment):
        warnings.append(
            "Some training lists are later than eval lists, which flatters the model. "
            "Pass a later --eval."
        )
    return warnings


def _descriptions(assessment: Assessment) -> dict[str, str]:
    """Returns what a sentence calls each baseline, the one that matters most first."""
    return {
        "baseline": f"the scores in {assessment.baseline!r}",
        "logged_order": "the logged order",
        "best_feature": f"sorting by {assessment.best_feature}",
        "random": "a random order",
    }


def _lost_to_baseline(assessment: Assessment, split: str) -> str | None:
    """Returns a warning about the first baseline that beats the model on a split, if any does."""
    baselines = assessment.splits[split].deciding.baselines
    for name, description in _descriptions(assessment).items():
        if name in baselines and baselines[name].lead.value < -_ROUNDING:
            lead = baselines[name].lead
            chance = ", so this may be chance" if lead.high >= 0 else ""
            return (
                f"On {split}, the model loses to {description} "
                f"by {-lead.value:.4f} {assessment.metric_title}. "
                f"{_interval_sentence(lead)}{chance}. "
                "More queries or better features may help."
            )
    return None


def _interval_sentence(lead: Lead) -> str:
    if lead.has_interval:
        return f"The 95% interval of its lead is {lead.interval_text()}"
    return f"There are {lead.interval_text()}"


def _trains_on_later_lists(assessment: Assessment) -> bool:
    if not assessment.times or "eval" not in assessment.splits:
        return False
    last_trained = assessment.times["train"].last
    first_held_out = assessment.times["eval"].first
    if last_trained is None or first_held_out is None:
        return False
    return last_trained > first_held_out
