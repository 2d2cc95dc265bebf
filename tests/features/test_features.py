import dataclasses
import math

import numpy as np
import pytest
import tensorflow as tf

from rankview import ConfigError, DataError, Feature, FeatureConfig

CONFIG = FeatureConfig(
    context=[Feature("qid", "string", length=1, role="id"), Feature("no", tf.string, b"\xff", 1)],
    examples=[
        Feature("1", tf.float32, math.nan, 1),
        Feature("é: {x}", np.int64, 2**63 - 1, 3, truncate=True),
        Feature("1e3", "float32", 1e-8, 2, columns=["a", "007"]),
        Feature("image", "int64", bytes_of="uint8"),
    ],
    label=Feature("relevance", "int64"),
)


def load(tmp_path, text, name="features.yaml"):
    (tmp_path / name).write_text(text)
    return FeatureConfig.load(tmp_path / name)


def test_config_survives_saving_and_loading(tmp_path):
    CONFIG.save(tmp_path / "features.yaml")
    assert FeatureConfig.load(tmp_path / "features.yaml") == CONFIG


def test_saving_never_replaces_other_content_unasked(tmp_path):
    path = tmp_path / "features.yaml"
    path.write_text("mine")
    with pytest.raises(DataError, match="already exists"):
        CONFIG.save(path)
    assert path.read_text() == "mine"
    CONFIG.save(path, overwrite=True)
    CONFIG.save(path)


def test_features_are_frozen_and_hashable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        CONFIG.examples[0].length = 2
    assert len({CONFIG, dataclasses.replace(CONFIG)}) == 1


def test_natural_defaults_are_accepted():
    assert Feature("a", tf.float32, 0, 1) == Feature("a", "float32", 0.0, 1, role="numeric")
    assert Feature("a", tf.string, "x", 1) == Feature("a", "string", b"x", 1, role="categorical")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dtype": tf.float64}, "Use string, int64 or float32"),
        ({"default_value": 0.5, "length": 1}, "does not fit int64"),
        ({"default_value": True, "length": 1}, "does not fit int64"),
        ({"default_value": 2**63, "length": 1}, "does not fit int64"),
        ({"dtype": "string", "default_value": 0, "length": 1}, "does not fit string"),
        ({"dtype": "float32", "default_value": 1e39, "length": 1}, "does not fit float32"),
        ({"default_value": 0}, "needs a length"),
        ({"truncate": True}, "needs a length"),
        ({"length": 0}, "from 1 to"),
        ({"role": "numerik"}, "Did you mean 'numeric'"),
        ({"bytes_of": "float32"}, "does not go with int64"),
    ],
)
def test_bad_feature_is_refused_with_the_remedy(arguments, message):
    with pytest.raises(ConfigError, match=f"feature 'a'.*{message}"):
        Feature("a", **{"dtype": "int64"} | arguments)


@pytest.mark.parametrize(
    "other",
    [{"context": [Feature("a", "string")]}, {"label": Feature("a", "int64")}, {"list_size": "a"}],
)
def test_name_used_twice_is_refused(other):
    with pytest.raises(ConfigError, match="'a' is used twice"):
        FeatureConfig(examples=[Feature("a", "int64")], **other)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exampels: []", "unknown key 'exampels'. Did you mean 'examples'"),
        ("examples: [{name: a, dtype: int64, default: 0}]", "Did you mean 'default_value'"),
        ("examples: [{name: a}]", "entry 1 of examples needs both"),
        ("examples: [{name: 7, dtype: int64}]", "in quotes"),
        ("examples: []\nexamples: []", "line 2: 'examples' is repeated"),
        ("version: 5", "Upgrade Rankview"),
        ("examples: [{name: a, dtype: int64, date_order: dmy}]", "day_first or month_first"),
        ("examples: [{name: a, dtype: float32, query_prompt: 'q: '}]", "needs an encoder"),
        ("context: &a []\nexamples: *a", "aliases"),
        ("examples: [", "line 1"),
        pytest.param("examples: " + "[" * 5000, "nested too deep", id="deep"),
        ("", "must be a mapping"),
    ],
)
def test_bad_file_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(ConfigError, match=f"features.yaml.*{message}"):
        load(tmp_path, text)


def test_python_module_is_loaded(tmp_path):
    module = """
from rankview import Feature
LIST_SIZE_FEATURE_NAME = "n"
def get_features():
    return [], [Feature("x", "float32")], Feature("y", "int64")
"""
    expected = FeatureConfig([], [Feature("x", "float32")], Feature("y", "int64"), "n")
    assert load(tmp_path, module, "features.py") == expected
    with pytest.raises(ConfigError, match="no get_features"):
        load(tmp_path, "x = 1", "empty.py")
