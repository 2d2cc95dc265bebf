"""The C++ that scores trees and the network, with each size of register."""

import numpy as np
import pytest

from rankview.model import Forest, Layers, NetworkWeights
from rankview.signals import ModelInputs
from tests.support.forests import lightgbm_case, one_leaf
from tests.support.models import random_layers

each_path = pytest.mark.parametrize("register_bytes", [16, 32, 64])


@pytest.mark.parametrize("seed", range(8))
def test_forest_predicts_what_lightgbm_does(seed):
    forest, matrix, expected = lightgbm_case(seed)
    doubled = Forest.weighted_sum(6, [(forest, 1.5), (forest, 0.5)])
    for count in (1100, 129, 128, 1, 0):
        for register_bytes in (16, 32, 64):
            scores = doubled.score(matrix[:count], register_bytes=register_bytes)
            np.testing.assert_allclose(scores / 2, expected[:count], atol=1e-9)


def test_forest_of_leaves_alone_is_a_constant():
    assert Forest.weighted_sum(1, [(one_leaf(2), 3)]).score(np.zeros((2, 1))).tolist() == [6, 6]
    assert Forest.weighted_sum(0, []).score(np.zeros((2, 0))).tolist() == [0, 0]


def network_scores(layers, matrix, register_bytes):
    network = NetworkWeights([], np.zeros((1, 1), np.float32), layers)
    return network.score(ModelInputs(matrix, None), register_bytes=register_bytes)


def by_numpy(layers, matrix):
    hidden = np.tile(matrix.T.astype(float), (len(layers.offset), 1, 1))
    for kernel, bias in zip(layers.kernels, layers.biases):
        hidden = np.maximum(kernel @ hidden + bias[..., None], 0)
    deep = (layers.output[:, None] @ hidden)[:, 0].T
    return (deep + matrix @ layers.linear + layers.offset).mean(axis=1)


@each_path
@pytest.mark.parametrize("hidden", [(), (1,), (64, 32), (17, 3, 20)])
def test_network_is_the_mean_of_its_members(hidden, register_bytes):
    rng = np.random.default_rng(0)
    layers = random_layers(21, hidden, rng)
    matrix = rng.normal(size=(250, 21)).astype(np.float32)
    matrix[:, 3] = 0
    matrix[:120, 7] = 0  # The first block leaves this input out, and the second does not.
    for count in (250, 7, 1, 0):
        scores = network_scores(layers, matrix[:count], register_bytes)
        np.testing.assert_allclose(scores, by_numpy(layers, matrix[:count]), atol=2e-6)
    assert network_scores(layers, matrix * 0, register_bytes) == pytest.approx(
        by_numpy(layers, matrix * 0)
    )


@each_path
def test_a_documents_score_does_not_depend_on_its_place_or_its_neighbours(register_bytes):
    rng = np.random.default_rng(0)
    layers = random_layers(40, (64, 32), rng)
    matrix = (rng.normal(size=(131, 40)) * (rng.random((131, 40)) < 0.5)).astype(np.float32)
    alone = [network_scores(layers, row[None], register_bytes)[0] for row in matrix]
    assert network_scores(layers, matrix, register_bytes).tolist() == alone


def test_embedding_is_the_mean_over_the_known_tokens():
    embeddings = np.float32([[9], [1], [5]])
    linear = np.float32([[0], [1]])
    layers = Layers([], [], np.zeros((1, 2), np.float32), linear, np.zeros(1, np.float32))
    inputs = ModelInputs(np.zeros((3, 1), np.float32), np.int32([[1, 2, 0], [0, 2, 0], [0, 0, 0]]))
    assert NetworkWeights([3], embeddings, layers).score(inputs).tolist() == [3, 5, 0]
