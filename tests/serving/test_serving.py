"""Export, importance, the gate and the push, on a model whose scores are known."""

import json
import math
import shutil

import numpy as np
import pytest
import tensorflow as tf

import rankview
from rankview import Evaluation, Feature, FeatureConfig, Training
from rankview.evaluation import Assessment, Lead, Standings, judge
from rankview.evaluation.assessment import _importance
from rankview.evaluation.results._split import Rival, SplitResult
from rankview.exports import export
from rankview.learners import Blend, Network
from rankview.records import BatchDecoder
from rankview.serving import SavedRanker, save_scores
from rankview.signals import learn_signals, load_signals
from rankview.steps import push
from rankview.tables import RequestEncoder

CONFIG = FeatureConfig(
    [Feature("qid", "string", length=1, role="id")],
    [Feature("Used (x)", "float32", length=1), Feature("idle", "float32", length=1)],
    Feature("label", "int64"),
)
HIGH = math.e**2 - 1  # With 0 as the other value, the z-scores are 1 and -1.


def record(*values):
    rows = [{"Used (x)": x, "idle": n, "label": int(x > 0)} for n, x in enumerate(values)]
    return rankview.serialize_elwc(CONFIG, rows, context={"qid": "q"})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds 200 lists and a model that scores three times the first feature's z-score."""
    folder = tmp_path_factory.mktemp("known")
    rankview.write_records(folder / "lists", [record(HIGH, 0), record(0, HIGH)] * 100)
    learn_signals([str(folder / "lists")], CONFIG, str(folder))
    signals = load_signals(str(folder), CONFIG)
    network = Network(signals.width, [], 0, Training())
    for weight in network.weights():
        weight.assign(tf.zeros_like(weight))
    network._scorer._linear[0].assign(3 * tf.ones(8))
    export(Blend({"network": network}), signals, CONFIG, str(folder / "model"))
    return folder


def test_both_signatures_give_the_known_scores(folder):
    model = tf.saved_model.load(str(folder / "model"))
    served = model.signatures["serving_default"](examples=[record(0, HIGH), record(HIGH)])
    np.testing.assert_allclose(served["scores"], [[-3, 3], [3, tf.float32.min]], rtol=1e-6)
    assert served["list_size"].numpy().tolist() == [2, 1]
    raw = model.signatures["score_list"](used__x_=[[math.e - 1], [0.0]], idle=[[5.0], [6.0]])
    np.testing.assert_allclose(raw["scores"], [0, -3], atol=1e-6)


def test_model_carries_its_config_and_the_names_of_its_signals(folder):
    assert FeatureConfig.load(folder / "model/assets.extra/features.yaml") == CONFIG
    signals = json.loads((folder / "model/assets.extra/signals.json").read_text())
    assert signals[3] == {"name": "idle: z-score in list", "sources": ["idle"]}


def test_shuffling_the_used_feature_halves_precision_and_the_idle_one_changes_nothing(folder):
    ranker, evaluation = SavedRanker(str(folder / "model")), Evaluation(metric="precision@1")
    result = _importance.permutation_importance(ranker, [str(folder / "lists")], evaluation)
    assert result.lists == 200
    assert result.drops == {"Used (x)": pytest.approx(0.5, abs=0.07), "idle": 0}


def test_saved_scores_take_the_place_of_the_model_for_their_lists_only(folder, tmp_path):
    save_scores([record(0, HIGH)], [np.array([7.0, 8.0])], str(tmp_path))
    ranker = SavedRanker(str(folder / "model"))
    ranker.recall(str(tmp_path))
    assert ranker.scores([record(0, HIGH)]).tolist() == [7, 8]
    assert ranker.scores([record(HIGH, 0)]).tolist() == pytest.approx([3, -3])


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_push_adds_a_version_only_for_another_model(folder, tmp_path, scheme):
    serving = f"{scheme}{tmp_path}/serving"
    first = push(str(folder / "model"), serving)
    assert push(str(folder / "model"), serving) == first
    other = shutil.copytree(folder / "model", tmp_path / "other")
    (other / "variables/variables.index").write_bytes(b"other weights")
    assert push(str(other), serving) > first
    assert SavedRanker(first).scores([record(HIGH)]).tolist() == pytest.approx([3])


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


def test_score_list_cannot_be_batched_but_the_default_signature_can(folder):
    """TF Serving's batcher splits each output along its first axis, and refuses a scalar."""
    signatures = tf.saved_model.load(str(folder / "model")).signatures
    assert signatures["score_list"].structured_outputs["list_size"].shape.rank == 0
    merged = signatures["serving_default"](examples=[record(0, HIGH), record(HIGH)])
    assert [len(output) for output in merged.values()] == [2, 2]


def test_warm_up_file_holds_a_request_that_the_model_answers(folder):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    (stored,) = tf.data.TFRecordDataset(
        str(folder / "model/assets.extra/tf_serving_warmup_requests")
    )
    request = logs.PredictionLog.FromString(stored.numpy()).predict_log.request
    signature = tf.saved_model.load(str(folder / "model")).signatures[
        request.model_spec.signature_name
    ]
    answer = signature(
        **{name: tf.constant(tf.make_ndarray(t)) for name, t in request.inputs.items()}
    )
    assert answer["list_size"].numpy().tolist() == [16]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (2, 2),
        (np.float32(0.5), 0.5),
        (None, -1),
        (math.nan, -1),
        (math.inf, math.inf),
    ],
)
@pytest.mark.parametrize("row", [0, 1])
def test_a_request_of_floats_reads_any_cell_as_a_table_would(cell, value, row):
    config = FeatureConfig([], [Feature(name, "float32", -1, 1) for name in "ab"])
    documents, expected = [{"a": 1.0, "b": 3.0}, {"b": 4.0, "a": 1.0}], [[1, 3], [1, 4]]
    documents[row]["a"], expected[row][0] = cell, value
    batch = BatchDecoder(config).decode_bytes([RequestEncoder(config)(documents, {})])
    assert batch.matrix().tolist() == expected
