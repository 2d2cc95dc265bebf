"""Analyze: what the signals must know of the training split. Under TFX, Transform does this."""

from collections.abc import Mapping

from rankview.features import FeatureConfig
from rankview.signals import learn_signals


def analyze(splits: Mapping[str, list[str]], config: FeatureConfig, out: str) -> None:
    learn_signals(splits["train"], config, out)
