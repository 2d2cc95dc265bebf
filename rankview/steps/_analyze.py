"""Analyze: what the signals must know of the training split. Under TFX, Transform does this."""

from collections.abc import Mapping

from rankview.features import FeatureConfig
from rankview.signals import learn_statistics


def analyze(splits: Mapping[str, list[str]], config: FeatureConfig, out: str) -> None:
    learn_statistics(splits["train"], config).save(out)
