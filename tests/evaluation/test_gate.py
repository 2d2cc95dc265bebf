"""The gate's verdict and its warnings."""

import pytest

from rankview import Evaluation
from rankview.evaluation import Assessment, Lead, Standings, judge
from rankview.evaluation.results._split import Rival, SplitResult


def assessed(value, **rivals):
    baselines = {}
    for name, theirs in rivals.items():
        lead = value - theirs
        baselines[name] = Rival({"ndcg@10": theirs}, Lead(lead, lead - 0.1, lead + 0.1))
    standings = Standings({"ndcg@10": value}, baselines, parts={})
    split = SplitResult(raw=standings, slices={}, counts=None, worst=[])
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
