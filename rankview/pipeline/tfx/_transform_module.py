"""The function that the stock Transform calls. TFX reloads this module, so it holds no classes."""

from typing import Any

from rankview.signals import Stacking, TransformAnalyzers, compute_signals
from rankview.steps import SETTINGS, decode_settings


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, str]) -> dict[str, Any]:
    """Computes the signals from features that `TransformExecutor` has had stacked."""
    stacking = Stacking(decode_settings(custom_config[SETTINGS])["config"])
    return compute_signals(stacking.config, inputs, TransformAnalyzers())
