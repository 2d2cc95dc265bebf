"""The trees: as TensorFlow ops beside LightGBM's own predictions, and as a learner."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import rankview
from rankview import Evaluation, Training, UsageError
from rankview.evaluation import measure
from rankview.learners import ListStore, Workers, fit
from rankview.learners._shares import choose_share
from rankview.learners.trees import _fit
from rankview.learners.trees._forest import Forest
from rankview.signals import learn_signals, load_signals


def thresholds(node):
    if "leaf_value" not in node:
        yield from [(node["split_feature"], node["threshold"])] * (node["decision_type"] == "<=")
        yield from thresholds(node["left_child"])
        yield from thresholds(node["right_child"])


@pytest.mark.parametrize("seed", range(8))
def test_forest_predicts_what_lightgbm_does(seed):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(3000, 6)) * [1, 1e6, 1e-3, 1, 1, 1]).astype(np.float32)
    x[:, 3], x[:, 4], x[:, 5] = (
        rng.integers(-2, 3, 3000),
        rng.integers(0, 40, 3000),
        rng.integers(0, 3, 3000),
    )
    x[rng.random(x.shape) < [0.2, 0, 0.05, 0.1, 0.05, 0]] = np.nan
    known = np.nan_to_num(x)
    y = (
        np.sin(known[:, 0] * 3)
        + np.isnan(x[:, 0])
        + (known[:, 1] > 0) * known[:, 3]
        + known[:, 4] % 3
        + known[:, 5]
        + 500 * known[:, 2]
    )
    settings = {
        "num_leaves": [2, 3, 15, 200][seed % 4],
        "extra_trees": seed > 3,
        "min_data_in_leaf": 3,
        "min_data_per_group": 5,
    }
    data = lightgbm.Dataset(x, y, categorical_feature=[4, 5])
    model = lightgbm.train(settings | {"verbosity": -1, "num_threads": 1}, data, 25)
    trees = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]

    asked = x[rng.integers(0, 3000, 1100)]
    splits = [split for tree in trees for split in thresholds(tree)]
    for row, at in zip(asked, rng.integers(0, len(splits), 900)):
        on = np.float32(np.clip(splits[at][1], -1e38, 1e38))
        row[splits[at][0]] = rng.choice(
            [on, np.nextafter(on, np.float32(np.inf)), np.nextafter(on, np.float32(-np.inf))]
        )
    asked[-50:, :4] = rng.choice([np.nan, 0, np.inf, -np.inf], (50, 4))
    asked[-20:, 4:] = rng.choice([np.nan, 77], (20, 2))
    forest = tf.function(
        Forest(trees, [2] * 25), input_signature=[tf.TensorSpec([None, 6])], autograph=False
    )
    for count in (1100, 64, 1):
        np.testing.assert_allclose(
            forest(asked[:count]) / 2, model.predict(asked[:count], num_threads=1), atol=1e-5
        )
    assert forest(asked[:0]).shape == [0]


def test_forest_of_leaves_alone_is_a_constant():
    assert Forest([{"leaf_value": 2.0}], [3])(tf.zeros([2, 1])).numpy().tolist() == [6, 6]


def test_share_follows_many_lists_but_stays_near_a_half_on_few():
    def share(lists):
        rng = np.random.default_rng(0)
        labels, sizes = rng.integers(0, 3, lists * 10), np.full(lists, 10)
        good, useless = labels + rng.normal(size=lists * 10) / 2, rng.normal(size=lists * 10)
        return choose_share(good, useless, lambda s: measure(Evaluation(), labels, s, sizes))

    assert 0.5 < share(5) < 0.53
    assert share(2000) > 0.9


def fitted(folder, table, training, **columns):
    """A function from a table to scores, and what the learner says of itself."""
    converted = rankview.convert(table, folder / "lists", overwrite=True, **columns)
    learn_signals(converted.files, converted.config, str(folder))
    signals = load_signals(str(folder), converted.config)
    if not training.list_signals:
        signals.leave_out_lists()
    store = ListStore(converted.files, converted.config, signals, (0, 1))
    blend = fit(
        store, store, training, lambda *given: measure(Evaluation(), *given), Workers(), print
    )

    def score(rows):
        files = rankview.convert(
            rows, folder / "asked", features=converted.config, overwrite=True
        ).files
        (batch,) = rankview.read_batches(files, converted.config, batch_size=10**6)
        return blend.scores(*signals.of_batch(batch))["model"].numpy()

    return score, blend.about


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    price, rating = rng.normal(size=(2, 800))
    return pd.DataFrame(
        {
            "qid": np.arange(800) // 8,
            "price": price,
            "rating": rating,
            "label": 1 * (abs(price) < 0.7) + (rating > 1),
        }
    )


def test_raising_a_monotone_feature_never_helps_a_document_or_hurts_its_rivals(tmp_path, table):
    def changes(training):
        score, _ = fitted(tmp_path, table, training)
        prices = np.linspace(-4, 4, 30)
        lists = [
            table.head(8).assign(qid=n, price=[p, *table.price[1:8]]) for n, p in enumerate(prices)
        ]
        return np.diff(score(pd.concat(lists)).reshape(30, 8), axis=0)

    assert changes(Training(learner="trees"))[:, 0].max() > 0.1
    held = changes(Training(monotone="price:-,rating:+"))
    assert held[:, 0].max() <= 0 <= held[:, 1:].min()
    assert held[:, 0].min() < 0


def test_without_list_signals_a_score_ignores_the_other_documents(tmp_path, table):
    words = np.array(["red tent", "blue tent for two people", "kettle"])
    table = table.assign(query=words[table.qid % 3], title=words[np.arange(800) % 3])
    score, _ = fitted(tmp_path, table, Training(list_signals=False, epochs=2))
    together = score(table.head(8))
    assert together.std() > 0.1
    assert together.tolist() == score(table.head(8).assign(qid=range(8))).tolist()


@pytest.mark.parametrize("is_large", [False, True])
def test_trees_learn_categories_and_tags_and_obey_weights(tmp_path, table, monkeypatch, is_large):
    if is_large:  # Then the forest that leaves out some columns does all the scoring.
        monkeypatch.setattr(_fit, "_LARGE", 0)
        monkeypatch.setattr(_fit, "choose_share", lambda *_: 0)
    brands, tags = (
        np.array(["elm", "oak", "ash"])[np.arange(800) % 3],
        [["new", "sale"][: n % 5] or ["old"] for n in range(800)],
    )
    truth = 1 * (brands == "oak") + np.array(["sale" in own for own in tags])
    is_trusted = table.qid < 40
    table = table.assign(
        brand=brands, tags=tags, w=1.0 * is_trusted, label=np.where(is_trusted, truth, 2 - truth)
    )
    score, _ = fitted(tmp_path, table, Training(learner="trees"), weight="w")
    assert rankview.evaluate(truth, score(table), list_sizes=[8] * 100)["ndcg@10"] > 0.97


def test_past_the_memory_bound_the_trees_take_a_sample_and_say_so(tmp_path, table, monkeypatch):
    monkeypatch.setattr(_fit, "MAX_NUMBERS", 8 * 400)
    score, about = fitted(tmp_path, table.assign(label=table.label / 50), Training(learner="trees"))
    assert "trained on 50 of the 100 lists" in about["notes"][0]
    assert rankview.evaluate(table.label, score(table), list_sizes=[8] * 100)["ndcg@10"] > 0.9


@pytest.mark.parametrize("change", [{"label": 0}, {"price": 1, "rating": 1}])
def test_data_that_teaches_nothing_gives_level_scores(tmp_path, table, change):
    score, _ = fitted(tmp_path, table.assign(**change), Training(learner="trees"))
    assert np.ptp(score(table.assign(**change))) == 0


def test_learner_follows_from_the_other_options():
    assert [
        Training(**given).learner for given in ({}, {"scorer": "a:b"}, {"monotone": {"a": "+"}})
    ] == ["blend", "network", "trees"]
    assert Training(monotone="a:b:-, c:+").directions == {"a:b": "-", "c": "+"}
    for wrong in (
        {"learner": "forest"},
        {"monotone": "a"},
        {"monotone": "a:+,a:-"},
        {"learner": "trees", "scorer": "a:b"},
        {"learner": "network", "monotone": "a:+"},
    ):
        with pytest.raises(UsageError):
            Training(**wrong)
