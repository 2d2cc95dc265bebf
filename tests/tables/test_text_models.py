"""Features from real pretrained models: `make test-text`."""

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError, FeatureConfig, Training, UsageError
from rankview.pipeline import run
from rankview.tables.text_models import _models
from tests.support.lists import column

pytestmark = pytest.mark.slow
MODELS = {
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "cross_encoder": "cross-encoder/ms-marco-MiniLM-L6-v2",
}
# No query shares a word with its answer.
ANSWERS = {
    "puppy": "a young dog",
    "automobile": "a fast car",
    "physician": "the family doctor",
    "ocean": "deep blue sea",
    "infant": "newborn baby",
    "couch": "leather sofa",
    "lawyer": "defence attorney",
    "film": "an old movie",
    "bicycle": "mountain bike",
    "kitten": "small cat",
    "airplane": "passenger jet",
    "beverage": "cold drink",
}
TABLE = pd.DataFrame(
    [
        (n, query, text, int(text == right))
        for n, (query, right) in enumerate(ANSWERS.items())
        for text in ANSWERS.values()
    ],
    columns=["qid", "query", "title", "label"],
)


@pytest.fixture(autouse=True)
def encoded(tmp_path, monkeypatch):
    """The inputs that reach a model."""
    monkeypatch.setenv("RANKVIEW_CACHE", str(tmp_path / "cache"))
    seen = []
    compute = _models._compute

    def record_and_compute(name, method, inputs):
        seen.extend(inputs)
        return compute(name, method, inputs)

    monkeypatch.setattr(_models, "_compute", record_and_compute)
    return seen


def test_features_are_the_models_own_and_each_text_is_encoded_once(convert, encoded):
    from sentence_transformers import CrossEncoder, SentenceTransformer

    lists = convert(TABLE.to_csv(index=False), **MODELS)
    assert len(encoded) == 12 + 12 + 144
    assert convert(TABLE.to_csv(index=False), features=convert.config) == lists
    assert len(encoded) == 12 + 12 + 144
    similarity, cross = (np.ravel(column(lists, f.name)) for f in convert.config.examples[-2:])
    model = SentenceTransformer(MODELS["encoder"])
    expected = model.similarity(model.encode(list(ANSWERS)), model.encode(list(ANSWERS.values())))
    np.testing.assert_allclose(similarity, expected.numpy().ravel(), atol=1e-5)
    np.testing.assert_allclose(
        cross,
        CrossEncoder(MODELS["cross_encoder"]).predict(TABLE[["query", "title"]].values.tolist()),
        atol=1e-3,
    )


def test_score_and_load_model_compute_the_features_from_raw_text(tmp_path, cli):
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    result = run(tmp_path / "a.csv", tmp_path / "run", training=Training(epochs=5), **MODELS)
    assert (
        FeatureConfig.load(tmp_path / "run/features.yaml").examples[-1].cross_encoder
        == MODELS["cross_encoder"]
    )
    new = pd.DataFrame(
        {"qid": 1, "query": "rabbit", "title": ["tax return", "fluffy bunny", "steel bridge"]}
    )
    scores = rankview.score(new, result.model).score
    assert scores.argmax() == 1
    loaded = rankview.load_model(tmp_path / "run").score(
        [{"title": title} for title in new.title], {"query": "rabbit"}
    )
    np.testing.assert_allclose(loaded, scores, atol=1e-3)
    without = cli(
        "run", "--train", tmp_path / "a.csv", "--out", tmp_path / "run", "--learner", "trees"
    )
    assert "for the last blessed model" in without.stdout


def test_model_in_a_folder_and_wrong_models(convert, tmp_path):
    _models._load(MODELS["encoder"], False).save(str(tmp_path / "mine"))
    text = TABLE.head(24).to_csv(index=False)
    assert len(column(convert(text, encoder=tmp_path / "mine"), "encoder:mine")) == 24
    (tmp_path / "empty").mkdir()
    with pytest.raises(DataError, match=r"^The text model .* does not load .*\.$"):
        convert(text, encoder=tmp_path / "empty")
    with pytest.raises(UsageError, match="pass it to --encoder"):
        convert(text, cross_encoder=MODELS["encoder"])
    with pytest.raises(DataError, match="needs a text of the query"):
        convert(text, ignore=["query"], **MODELS)
