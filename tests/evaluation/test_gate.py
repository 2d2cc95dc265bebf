"""The gate's verdict and its warnings."""

import pytest

from rankview import Evaluation
from rankview.evaluation import Assessment, Counts, Drift, Fault, Lead, Standings, judge
from rankview.evaluation.results._split import Rival, SplitResult


def assessed(value, without_relevant=0, **rivals):
    baselines = {}
    for name, theirs in rivals.items():
        lead = value - theirs
        baselines[name] = Rival({"ndcg@10": theirs}, Lead(lead, lead - 0.1, lead + 0.1))
    standings = Standings({"ndcg@10": value}, baselines, parts={})
    split = SplitResult(
        raw=standings, slices={}, counts=Counts(10, 50, without_relevant, {}, {}), worst=[]
    )
    return Assessment(metric="ndcg@10", conventions={}, splits={"eval": split}, best_feature="bm25")


@pytest.mark.parametrize(
    ("rivals", "has_previous", "options", "blessed", "words"),
    [
        ({}, False, {}, True, "is 0.5000."),
        ({}, False, {"floor": 0.6}, False, "under the floor of 0.6"),
        ({"previous_model": 0.5}, True, {"tolerance": 0}, True, "against 0.5000"),
        ({"previous_model": 0.51}, True, {}, True, "against 0.5100"),
        ({"previous_model": 0.52}, True, {}, False, "more than the tolerance"),
        ({}, True, {}, False, "pass --tolerance 1"),
        ({}, True, {"tolerance": 1}, True, "cannot read this data"),
    ],
)
def test_gate(rivals, has_previous, options, blessed, words):
    outcome = judge(assessed(0.5, **rivals), Evaluation(**options), has_previous)
    assert (outcome.blessed, words in outcome.text) == (blessed, True)


def test_losing_to_one_feature_is_blessed_with_a_warning():
    outcome = judge(assessed(0.5, random=0.3, best_feature=0.55), Evaluation(), False)
    assert outcome.blessed
    (warning,) = outcome.warnings
    assert "loses to sorting by bm25 by 0.0500" in warning
    assert "-0.1500 to +0.0500, so this may be chance" in warning
    assert not judge(assessed(0.5, best_feature=0.5), Evaluation(), False).warnings


@pytest.mark.parametrize(
    ("options", "blessed"), [({}, False), ({"accept_drift": True}, True), ({"tolerance": 1}, True)]
)
def test_serious_drift_refuses_unless_it_is_accepted(options, blessed):
    faults = [Fault("dead", ["a"], "'a' is gone", True, "the eval data"), Fault("dead", ["b"], "b")]
    drift = Drift(faults, "the eval data", [], [0.1, 0.1], [5, 5])
    outcome = judge(assessed(0.5, previous_model=0.4), Evaluation(**options), True, drift=drift)
    assert outcome.blessed == blessed
    sentence = "In the eval data, 'a' is gone."
    assert outcome.warnings == ([sentence] if blessed else [])
    assert (sentence in outcome.text) != blessed


@pytest.mark.parametrize(
    ("rivals", "blessed"),
    [
        ({"logged_order": 0.4}, True),
        ({"logged_order": 0.5}, False),
        ({"logged_order": 0.4, "baseline": 0.6}, False),
        ({"logged_order": 0.6, "baseline": 0.4}, True),
    ],
)
def test_must_beat_goes_by_the_baseline_or_else_the_logged_order(rivals, blessed):
    outcome = judge(assessed(0.5, **rivals), Evaluation(must_beat="baseline"), False)
    assert outcome.blessed == blessed
    assert ("--must-beat" in outcome.text) != blessed


def test_zero_against_zero_is_not_blessed():
    outcome = judge(assessed(0.0, without_relevant=10, previous_model=0.0), Evaluation(), True)
    assert not outcome.blessed
    assert "No eval list has a relevant document" in outcome.text
