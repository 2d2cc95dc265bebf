"""Whether a model may replace the one that is served, and what its user should know."""

from collections.abc import Iterator
from typing import Any

from rankview.evaluation._settings import Evaluation
from rankview.evaluation.metrics._metrics import BASELINE_TITLES
from rankview.features import RUN_ORDER

_ROUNDING = 1e-9  # So that a model equal to the last one passes a tolerance of 0.


def least_change(evaluation: Evaluation) -> float:
    return -evaluation.tolerance - _ROUNDING


def judge(
    result: dict[str, Any], evaluation: Evaluation, has_previous: bool, blessed: bool | None = None
) -> dict[str, Any]:
    """`blessed`, `verdict` and `warnings` for the result of `assess`."""
    metric, deciding = evaluation.metric, result.get("corrected", result)
    value, previous = deciding["eval"][metric], deciding["baselines"]["eval"].get("previous_model")
    if blessed is None:
        # What cannot be compared counts as perfect, so that replacing it is the user's choice.
        change = value - (previous[metric] if previous else 1) if has_previous else 0
        blessed = value >= evaluation.floor and change > least_change(evaluation)
    verdict = f"{'Blessed' if blessed else 'Not blessed'}: eval {_title(result)} is {value:.4f}"
    if previous:
        verdict += f", against {previous[metric]:.4f} for the last blessed model"
    elif has_previous:
        verdict += ", and the last blessed model cannot read this data to be compared"
    if blessed:
        verdict += "."
    elif value < evaluation.floor:
        verdict += f", which is under the floor of {evaluation.floor:g}."
    elif previous:
        verdict += f", which is worse by more than the tolerance of {evaluation.tolerance:g}."
    else:
        verdict += ". To replace it all the same, pass --tolerance 1."
    return {"blessed": blessed, "verdict": verdict, "warnings": list(warnings_about(result))}


def _title(result: dict[str, Any]) -> str:
    return f"{result['metric']}{' (corrected for position)' * ('corrected' in result)}"


def warnings_about(result: dict[str, Any]) -> Iterator[str]:
    rivals = {"best_feature": f"sorting by {result['best_feature']}", "random": "a random order"}
    rivals = {
        "baseline": f"the scores in {result.get('baseline')!r}",
        "logged_order": "the logged order",
    } | rivals
    for split, baselines in result.get("corrected", result)["baselines"].items():
        lost = [key for key in rivals if key in baselines and baselines[key]["lead"] < -_ROUNDING]
        for key in lost[:1]:
            low, high = baselines[key]["lead_interval"]
            chance = ", so this may be chance" if high >= 0 else ""
            yield (
                f"On {split}, the model loses to {rivals[key]} by {-baselines[key]['lead']:.4f} "
                f"{_title(result)}. The 95% interval of its lead is {low:+.4f} to {high:+.4f}"
                f"{chance}. More queries or better features may help."
            )
    yield from result.get("learner", {}).get("notes", ())
    if doubt := result.get("positions", {}).get("doubt"):
        yield doubt
    times = result.get("times", {}) if "eval" in result else {}
    if (
        times
        and None not in (*times["train"].values(), *times["eval"].values())
        and times["train"]["last"] > times["eval"]["first"]
    ):
        yield (
            "Some training lists are later than eval lists, which flatters the model. Pass a "
            "later --eval."
        )


def baseline_titles(result: dict[str, Any]) -> dict[str, str]:
    named = {key: result.get(key) for key in ("best_feature", "baseline")}
    named |= {
        key: f"{share:.0%} of the blend"
        for key, share in result.get("learner", {}).get("shares", {}).items()
    }
    if named["baseline"] == RUN_ORDER:
        return baseline_titles(result | {"baseline": None}) | {"baseline": "The run's own order"}
    return {
        key: title + (f": {named[key]}" if named.get(key) else "")
        for key, title in BASELINE_TITLES.items()
    }
