"""What a version's folder offers to TF Serving, on a model whose scores are known."""

import json
import math
import pickle
import shutil

import numpy as np
import pytest
import tensorflow as tf

import rankview
from rankview import FeatureConfig
from rankview.exports import MODEL_PATH, write_version
from tests.support.known_model import CONFIG, HIGH, known_model, record


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    write_version(known_model(folder), str(folder / "model"))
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


def test_version_without_plain_data_scores_through_tensorflow(folder, tmp_path):
    older = shutil.copytree(folder / "model", tmp_path / "older")
    (older / MODEL_PATH).unlink()
    model = rankview.load_model(older)
    documents = [{"Used (x)": 0, "idle": 1}, {"Used (x)": HIGH, "idle": 1}]
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert copy.score(documents).tolist() == pytest.approx([-3, 3])
    explained = rankview.score(folder / "lists", older, explain=True)
    assert explained["Used (x)"].tolist()[:2] == pytest.approx([3, -3])
