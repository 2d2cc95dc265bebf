"""The function that the stock Transform calls. TFX reloads this module, so it holds no classes."""

from typing import Any

from rankview.components._common import SETTINGS, unpack
from rankview.training._preprocessing import model_features, preprocess


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, str]) -> dict[str, Any]:
    return preprocess(inputs, model_features(unpack(custom_config[SETTINGS])["config"]))
