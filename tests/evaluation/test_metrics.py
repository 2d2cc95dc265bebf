import doctest
import itertools

import numpy as np
import pytest

import rankview
from rankview.evaluation import paired_interval
from rankview.evaluation.metrics import _metrics
from rankview.serving import _score_files
from tests.support.reference import list_metrics


def mean_of(results, names):
    return {name: np.mean([metrics[name] for metrics in results]) for name in names}


@pytest.mark.parametrize("seed", range(20))
def test_ties_earn_the_mean_over_their_orders(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(0, 7, 4)
    lists = [(rng.integers(-1, 3, size), rng.integers(0, 3, size)) for size in sizes]
    expected = []
    for labels, scores in lists:
        orders = [list(order) for order in itertools.permutations(range(len(labels)))]
        by_order = [list_metrics(labels[order], scores[order]) for order in orders]
        expected.append(mean_of(by_order, by_order[0]))
    all_labels = np.concatenate([labels for labels, _ in lists])
    all_scores = np.concatenate([scores for _, scores in lists])
    ours = rankview.evaluate(all_labels, all_scores, list_sizes=sizes)
    assert ours == pytest.approx(mean_of(expected, ours))


def test_without_ties_tf_ranking_agrees():
    tfr = pytest.importorskip("tensorflow_ranking")
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 30, 60)
    is_real = np.arange(30) < sizes[:, None]
    grades = rng.choice(4, is_real.shape, p=[0.7, 0.1, 0.1, 0.1])
    labels = np.where(is_real, grades, -1).astype("float32")
    scores = rng.random(is_real.shape, "float32")
    ours = rankview.evaluate(labels[is_real], scores[is_real], list_sizes=sizes)
    theirs = {
        "ndcg@10": tfr.keras.metrics.NDCGMetric(topn=10),
        "mrr": tfr.keras.metrics.MRRMetric(),
        "map": tfr.keras.metrics.MeanAveragePrecisionMetric(),
        "precision@5": tfr.keras.metrics.PrecisionMetric(topn=5),
    }
    for name, metric in theirs.items():
        assert ours[name] == pytest.approx(float(metric(labels, scores)), abs=1e-5)


@pytest.mark.parametrize(("rule", "expected"), [("zero", 0.25), ("one", 0.75), ("skip", 0.5)])
def test_list_with_nothing_relevant_follows_the_option(rule, expected):
    means = rankview.evaluate([0, 1, 0], [2, 1, 0], list_sizes=[2, 1], no_relevant=rule)
    assert means["mrr"] == expected


def test_constant_scorer_on_sorted_labels_is_not_perfect():
    assert rankview.evaluate([2, 1, 0, 0], [0] * 4, list_sizes=[4])["ndcg@10"] < 0.75


def test_huge_labels_do_not_overflow():
    assert rankview.evaluate([5000, 0], [1, 0], list_sizes=[2])["ndcg"] == 1


def test_interval_covers_the_true_lead_about_95_times_in_100():
    rng = np.random.default_rng(0)
    intervals = [
        paired_interval(np.stack([rng.normal(0.1, 1, 100), np.ones(100)])) for _ in range(60)
    ]
    assert 52 <= sum(low <= 0.1 <= high for low, high in intervals) < 60


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        ("@x", "'@x"),
        (" +x", "' +x"),
        ("-2+3", "'-2+3"),
        ("'a", "''a"),
        ("-5", "-5"),
        ("a=b", "a=b"),
    ],
)
def test_ids_cannot_run_as_formulas(text, written):
    assert _score_files.spreadsheet_safe(text) == written


def test_docstring_example():
    assert doctest.testmod(_metrics) == (0, 1)


def test_only_minus_one_leaves_a_document_out():
    assert rankview.evaluate([-1, 1], [1, 0], list_sizes=[2])["mrr"] == 1
    with pytest.raises(rankview.DataError, match=r"labels\[0\] is -2"):
        rankview.evaluate([-2, 1], [1, 0], list_sizes=[2])
