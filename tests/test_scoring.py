"""`score` on input that is less complete than the training data."""

import shutil

import pytest
import tensorflow as tf

import rankview
from rankview import DataError, Training
from rankview.learners import Network
from rankview.serving import export
from rankview.signals import learn_signals, load_signals


def model_for(folder, text, **options):
    """Its score is the sum of the features' z-scores."""
    (folder / "train").write_text(text)
    converted = rankview.convert(folder / "train", folder / "lists", **options)
    learn_signals(converted.files, converted.config, str(folder))
    signals = load_signals(str(folder), converted.config)
    network = Network(signals.width, signals.slots, signals.vocabulary_size, Training())
    for weight in network.weights():
        weight.assign(tf.zeros_like(weight))
    for at, signal in enumerate(signals.columns()):
        network._scorer._linear[at].assign(tf.fill([8], float(":" not in signal.name)))
    export(network, signals, converted.config, str(folder / "model"))
    return folder / "model"


HEADER = "query,session_id,doc_id,x,n,brand,v\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The lower value of each number has the z-score -1, and the higher 1."""
    rows = "tent,1,a,0.5,1,elm,[1 1]\ntent,1,b,2.5,7,oak,[3 3]\n"
    return model_for(tmp_path_factory.mktemp("model"), HEADER + rows, query="query,session_id")


def scored(tmp_path, model, text, **options):
    (tmp_path / "new").write_text(text)
    return rankview.score(tmp_path / "new", model, **options)


def test_blank_cells_are_scored_as_missing_and_counted(model, tmp_path, caplog):
    rows = "mug,1,a,2.5,7,elm,[3 3]\nmug,1,b,,7,,[3 3]\nmug,2,c,2.5,,elm,[3 3]\nmug,2,d,,7,elm,\n"
    frame = scored(tmp_path, model, HEADER + rows)
    assert frame.score.tolist() == pytest.approx([4, 3, 3, 1], abs=1e-5)
    assert frame.query_id.tolist() == ["mug|1", "mug|1", "mug|2", "mug|2"]
    assert (
        "5 blank cells scored as missing, though training saw none: 2 in 'x', 1 in 'n'"
        in caplog.text
    )
    assert scored(tmp_path, model, HEADER + "mug,1,a,,,,\n").score.tolist() == [0]
    with pytest.raises(DataError, match="no column 'x'"):
        scored(tmp_path, model, HEADER.replace(",x,", ",y,") + rows)


def test_model_of_the_first_release_says_what_to_do_about_a_blank_integer(model, tmp_path):
    released = shutil.copytree(model, tmp_path / "released")
    (released / "assets.extra/signals.json").unlink()
    with pytest.raises(DataError, match="blank cells in 'n'.*Fill them in"):
        scored(tmp_path, released, HEADER + "mug,1,a,2.5,,elm,[3 3]\n")


def test_blank_id_stays_blank_and_only_data_without_ids_is_numbered(model, tmp_path, caplog):
    rows = "mug,1,2,1,1,elm,[1 1]\nmug,1,,1,1,elm,[1 1]\nmug,2,,1,1,elm,[1 1]\n"
    assert scored(tmp_path, model, HEADER + rows).doc_id.tolist() == ["2", "", ""]
    assert "The id is blank for 2 documents" in caplog.text
    names = HEADER.replace("doc_id", "other").strip().split(",")
    assert scored(tmp_path, model, rows, columns=names).doc_id.tolist() == ["1", "2", "1"]


def test_libsvm_feature_that_a_whole_file_lacks_is_named(tmp_path, caplog):
    model = model_for(tmp_path, "1 qid:1 1:5 2:5\n0 qid:1\n")
    frame = scored(tmp_path, model, "0 qid:7 1:5\n0 qid:7 1:NULL\n")
    assert frame.score.tolist() == pytest.approx([0, -1], abs=1e-5)
    assert "no row has 1 declared feature, read as 0: 2" in caplog.text
