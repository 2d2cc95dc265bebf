"""Evaluate: a model beside the baselines and the last blessed model, and the gate's verdict."""

import dataclasses
from typing import NamedTuple

from rankview.console import log
from rankview.evaluation import (
    Best,
    Evaluation,
    Incumbent,
    Profile,
    Rematch,
    Result,
    assess,
    drift_of_splits,
    judge,
    permutation_importance,
    rematch,
)
from rankview.features import FeatureConfig
from rankview.records import Splits
from rankview.releases import best_before, can_be_carried, is_withdrawn
from rankview.serving import measured_model, open_ranker, profile_of_model
from rankview.steps._frozen_counts import with_frozen_counts
from rankview.steps._incumbents import open_incumbent
from rankview.steps._outputs import write_list_metrics, write_result
from rankview.steps._split import bounded

_NO_PROFILE = "The served model is from before version 0.3, so the data was not checked for drift."
_REFITTED = "All figures describe the model before its refit on the eval lists."


class _Match(NamedTuple):
    """An earlier model, and how the new one does beside it."""

    folder: str
    incumbent: Incumbent
    figures: Rematch


def evaluate_model(
    splits: Splits,
    model: str,
    last_blessed: str | None,
    evaluation: Evaluation,
    out: str,
    split_rule: str | None = None,
) -> None:
    """Measures and judges a model, and writes `metrics.json` and `lists.npz` into `out`.

    Args:
      split_rule: How the eval lists were held out, for the report.
    """
    whole_splits = splits
    splits = _with_held_out_bounded(splits)
    ranker = open_ranker(measured_model(model))
    served_profile = profile_of_model(last_blessed) if last_blessed else None

    def face(folder: str, profile: Profile | None) -> _Match:
        incumbent = open_incumbent(folder, profile, ranker.config, splits["train"])
        return _Match(folder, incumbent, rematch(ranker, incumbent, splits["eval"], evaluation))

    served = None
    best = None
    if last_blessed:
        served = face(measured_model(last_blessed), served_profile)
        if best_folder := best_before(last_blessed, evaluation.tolerance):
            best = face(best_folder, None)

    previous = served.incumbent if served and not served.figures.obstacle else None
    assessment, list_metrics = assess(ranker, splits, evaluation, previous)
    profile = profile_of_model(model)
    importance = profile.importance if profile else None
    importance = importance or permutation_importance(ranker, splits["eval"], evaluation)
    drift = None
    if served and served_profile:
        old = served.incumbent
        drift = drift_of_splits(splits, ranker.config, old.ranker, served_profile, old.withheld)
    verdict = judge(
        assessment,
        evaluation,
        served.figures if served else None,
        best.figures if best else None,
        drift=drift,
        is_withdrawn=last_blessed is not None and is_withdrawn(model, last_blessed),
    )
    if served and not served_profile:
        verdict.warnings.append(_NO_PROFILE)
    if measured_model(model) != model:
        verdict = dataclasses.replace(verdict, text=f"{verdict.text} {_REFITTED}")
    result = Result(
        assessment=assessment,
        importance=importance,
        verdict=verdict,
        drift=drift,
        best=_best_of(served, best, ranker.config),
        split_rule=split_rule,
        frozen_counts=with_frozen_counts(model, ranker, whole_splits, splits, evaluation),
    )
    write_list_metrics(list_metrics, out)
    write_result(result, out)


def _with_held_out_bounded(splits: Splits) -> Splits:
    measured = {
        name: lists if name == "train" else bounded(lists) for name, lists in splits.items()
    }
    for name, lists in measured.items():
        if lists is not splits[name]:
            log.info(
                "The %s figures are from an even sample of %s lists.", name, f"{lists.count():,}"
            )
    return measured


def _best_of(served: _Match | None, best: _Match | None, config: FeatureConfig) -> Best | None:
    """Returns the earlier model that is furthest ahead of the new one, if any is ahead."""
    candidates = [
        Best(is_served=match is served, lead=match.figures.loss)
        for match in (served, best)
        if match and match.figures.loss > 0 and _may_be_kept(match, config)
    ]
    return max(candidates, key=lambda candidate: candidate.lead, default=None)


def _may_be_kept(match: _Match, config: FeatureConfig) -> bool:
    """An input that the user no longer trusts must not live on in the new version."""

    def trusted(of: FeatureConfig) -> set[str]:
        return {feature.name for feature, _ in of.placed() if feature.trusted}

    is_still_trusted = trusted(match.incumbent.ranker.config) <= trusted(config)
    return is_still_trusted and can_be_carried(match.folder)
