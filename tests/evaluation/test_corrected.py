"""Metrics that are corrected for position, and intervals, against what is known to be true."""

import itertools

import numpy as np
import pytest

from rankview import Evaluation
from rankview.evaluation import corrected_metrics, paired_interval, weighted_metrics

NAMES = [*corrected_metrics(Evaluation()), "map@2", "recall@2"]
RELEVANT = np.array([1, 1, 0, 1, 0])
EXAMINATION = 1 / np.arange(1, 6)


def expected_figures(scores_of_positions):
    """Returns each metric on an endless log in which every order is shown equally often."""
    orders = np.array(list(itertools.permutations(range(5))))
    looks = np.array(list(itertools.product([0, 1], repeat=5)))  # By position.
    chances = np.where(looks, EXAMINATION, 1 - EXAMINATION).prod(axis=1)
    positions = orders.repeat(len(looks), axis=0)  # Of each document.
    is_seen = np.take_along_axis(np.tile(looks, (len(orders), 1)), positions, axis=1)
    by_metric = weighted_metrics(
        (is_seen * RELEVANT).ravel(),
        scores_of_positions(positions).ravel().astype(float),
        np.full(len(positions), 5),
        "zero",
        NAMES,
        boosts=1 / EXAMINATION[positions].ravel(),
    )
    sums = {name: values @ np.tile(chances, len(orders)) for name, values in by_metric.items()}
    return {name: total / weight for name, (total, weight) in sums.items()}


def test_a_shuffled_logger_ties_with_random_order_in_every_corrected_metric():
    assert expected_figures(np.negative) == pytest.approx(expected_figures(np.zeros_like))
    assert "mrr" not in NAMES


@pytest.mark.parametrize("scores", [[5, 1, 4, 2, 3], [2, 1, 2, 1, 1]])
def test_corrected_counts_of_hits_are_those_with_every_position_examined(scores):
    corrected = expected_figures(lambda positions: np.tile(scores, (len(positions), 1)))
    true = weighted_metrics(RELEVANT, np.array(scores, float), np.array([5]), "zero", NAMES)
    for name in ("map", "map@2", "precision@1", "precision@5", "recall@2"):
        assert corrected[name] == pytest.approx(true[name][0, 0]), name


@pytest.mark.parametrize("lists, groups", [(1, None), (4, None), (30, np.arange(30) % 2)])
def test_too_few_lists_give_no_narrow_interval(lists, groups):
    assert paired_interval(np.stack([np.full(lists, 0.2), np.ones(lists)]), groups) == [-1, 1]


def test_an_interval_from_six_lists_holds_the_truth_about_as_often_as_it_says():
    rng = np.random.default_rng(0)
    intervals = [paired_interval(np.stack([rng.normal(0, 0.1, 6), np.ones(6)])) for _ in range(40)]
    assert np.mean([low < 0 < high for low, high in intervals]) >= 0.9
