"""The SavedModel scores as the model's plain data does."""

import numpy as np
import pytest
import tensorflow as tf

from rankview.exports import write_version
from rankview.exports.saved_model._forest import ForestGraph
from rankview.model import FittedModel, Forest
from rankview.serving import open_ranker
from tests.support.forests import lightgbm_case, one_leaf
from tests.support.models import random_blend
from tests.support.random_data import decode, random_records


@pytest.mark.parametrize("seed", range(8))
def test_forest_graph_predicts_what_lightgbm_does(seed):
    forest, matrix, expected = lightgbm_case(seed)
    graph = ForestGraph(forest)
    score = tf.function(graph, input_signature=[tf.TensorSpec([None, 6])], autograph=False)
    for count in (1100, 64, 1, 0):
        np.testing.assert_allclose(score(matrix[:count]), expected[:count], atol=1e-5)


def test_forest_graph_of_leaves_alone_is_a_constant():
    forest = Forest.weighted_sum(1, [(one_leaf(2), 3)])
    assert ForestGraph(forest)(tf.zeros([2, 1])).numpy().tolist() == [6, 6]


# `make test-exports` runs the many seeds.
SEEDS = [1, 2, 3, 4, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 60))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.trains
def test_saved_model_and_plain_data_agree_on_a_random_config(tmp_path, seed):
    folder = str(tmp_path / "version")
    write_version(random_blend(tmp_path, seed), folder)
    plain = open_ranker(folder)
    assert isinstance(plain, FittedModel)
    sizes = [1, 1, 0, 2, 9, 140]
    records = random_records(plain.config, -seed, sizes, unseen=True)

    served = tf.saved_model.load(folder).signatures["serving_default"](examples=records)
    expected = np.concatenate([row[:size] for row, size in zip(served["scores"].numpy(), sizes)])
    scores = plain.scores(decode(plain.config, records))
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-5)
    assert scores.std() > 0.05
    assert scores[-1] == scores[-140]  # Equal documents stay tied.
