"""Grows one LightGBM model, under one of three objectives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rankview.errors import UsageError

_MAX_GRADE, _MAX_LAMBDARANK_LIST = 30, 10_000  # LightGBM's own limits.
_SMOOTHING = 0.5  # The gain of an irrelevant document. With none, little data overfits.


class Sample(NamedTuple):
    """Lists in memory, end to end."""

    matrix: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    boosts: np.ndarray
    sizes: np.ndarray

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each document, the sum over its list."""
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, dtype=float).repeat(
            self.sizes
        )

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.totals(values) / self.sizes.repeat(self.sizes)

    def suits_lambdarank(self) -> bool:
        """It needs whole grades, and it has no place for the boost of a click."""
        is_graded = (self.labels % 1 == 0).all() and self.labels.max() <= _MAX_GRADE
        return bool(
            is_graded and (self.boosts == 1).all() and self.sizes.max() <= _MAX_LAMBDARANK_LIST
        )


def require_lightgbm() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise UsageError(
            f"The trees need LightGBM, which does not load ({str(error)[:200]}). Install OpenMP "
            "(libgomp1 on Debian, libomp on macOS), or pass --learner network."
        ) from None
    return lightgbm


def booster(
    sample: Sample, objective: str, settings: dict[str, Any], categorical: list[int]
) -> tuple[Any, Callable[[], bool]]:
    """The model, and a function that adds a tree and tells whether none could be grown."""
    lightgbm = require_lightgbm()
    labels, weights, gradients = sample.labels, sample.weights / (sample.weights.mean() or 1), None
    if objective == "l2":
        labels = sample.centred(labels * sample.boosts / (labels.max() or 1))
    elif objective == "softmax":
        objective, gradients = "none", _softmax(sample._replace(weights=weights))
    settings = settings | {"objective": objective, "metric": "none"}
    data = lightgbm.Dataset(
        sample.matrix,
        labels,
        weight=weights,
        group=sample.sizes,
        categorical_feature=categorical,
        params=settings,
    )
    model = lightgbm.Booster(settings, data)
    return model, lambda: model.update(fobj=gradients)


def _softmax(sample: Sample) -> Callable[[np.ndarray, Any], tuple[np.ndarray, np.ndarray]]:
    """Cross entropy with each document's share of its list's gain, as in XE-NDCG (Bruch, 2021)."""
    top = float(sample.labels.max()) or 1
    gains = np.exp2(sample.labels * (1 if 1 <= top <= 4 else 4 / top), dtype=float) - 1
    # Dividing by the boosted total would cancel the boost of a list's only click.
    targets = (
        sample.weights * (gains * sample.boosts + _SMOOTHING) / sample.totals(gains + _SMOOTHING)
    )
    targets *= sample.totals(gains) > 0
    mass = sample.totals(targets)

    def gradients(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(np.clip(scores, -50, 50))
        shares = odds / sample.totals(odds)
        return mass * shares - targets, mass * shares * (1 - shares) + 1e-9

    return gradients
