"""The function that the stock Transform calls. TFX reloads this module, so it holds no classes."""

from typing import Any

from rankview.components._common import SETTINGS, unpack
from rankview.training._packing import Packing
from rankview.training._preprocessing import model_features, preprocess


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, str]) -> dict[str, Any]:
    seen = model_features(unpack(custom_config[SETTINGS])["config"])
    return preprocess(inputs, Packing(seen).config)
