"""Grows one LightGBM model, under one of three objectives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rankview.console import named
from rankview.errors import UsageError
from rankview.learners.trees._samples import LabelFacts, Sample, StreamedMatrix

_SMOOTHING = 0.5  # The gain of an irrelevant document. With none, little data overfits.
_USUAL_TOP_GRADE = 4  # Labels that end under 1 or over this are scaled to end here.
_MAX_SCORE = 50  # Its exponential is far from overflow.
_LEAST_CURVATURE = 1e-9
_MAX_BARREN_ROUNDS = 100
# The sample that the bins of a large matrix are chosen on. It takes 30 bytes for each number.
_BINNING_NUMBERS = 2**24
_BINNING_ROWS = (2000, 200_000)
_ENOUGH_FOR_BINS = 20_000  # Rows. Sorting all would take as long as 40 trees.

Gradients = Callable[[np.ndarray, Any], tuple[np.ndarray, np.ndarray]]


def require_lightgbm() -> Any:
    """Returns the module, or says what to do about it."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise UsageError(
            f"The trees need LightGBM, which does not load ({str(error)[:200]}). Install OpenMP "
            f"(libgomp1 on Debian, libomp on macOS), or pass {named('learner', 'network')}."
        ) from None
    return lightgbm


def bins_of(matrix: np.ndarray, settings: dict[str, Any], categorical: list[int]) -> Any:
    """Returns a data set that is only for its bins. Call it while LightGBM has no connections."""
    data = require_lightgbm().Dataset(matrix, categorical_feature=categorical, params=settings)
    return data.construct()


class Booster:
    """A LightGBM model that grows a tree at a time.

    Args:
      objective: `softmax`, `centred_l2` on labels less their list's mean, or one of LightGBM's.
      settings: LightGBM's parameters.
      categorical: The columns that hold codes of categories.
      facts: Of all workers' labels, where these rows are one worker's.
      bins: From `bins_of`, in place of those of these rows.
    """

    def __init__(
        self,
        matrix: np.ndarray | StreamedMatrix,
        sample: Sample,
        objective: str,
        settings: dict[str, Any],
        categorical: list[int],
        facts: LabelFacts | None = None,
        bins: Any = None,
    ) -> None:
        facts = facts or LabelFacts.of(sample)
        lightgbm = require_lightgbm()
        labels = sample.labels
        weights = sample.weights / np.float32(facts.mean_weight or 1)
        self._gradients: Gradients | None = None
        if objective == "centred_l2":
            objective = "l2"
            labels = sample.centred(labels * sample.boosts / np.float32(facts.top or 1))
        elif objective == "softmax":
            objective = "none"  # LightGBM's word for gradients that the caller gives.
            self._gradients = _softmax_gradients(sample._replace(weights=weights), facts.top or 1)

        settings = settings | {"objective": objective, "metric": "none"}
        sampled_rows = max(len(matrix) // 4, _ENOUGH_FOR_BINS)
        if isinstance(matrix, StreamedMatrix):
            lightgbm.Sequence.register(StreamedMatrix)
            sampled_rows = int(np.clip(_BINNING_NUMBERS // matrix.shape[1], *_BINNING_ROWS))
        settings.setdefault("bin_construct_sample_cnt", min(sampled_rows, _BINNING_ROWS[1]))
        data = lightgbm.Dataset(
            matrix,
            labels,
            reference=bins,
            weight=weights,
            group=sample.sizes,
            categorical_feature=categorical,
            params=settings,
        )
        self._threads = settings["num_threads"]
        self._model = lightgbm.Booster(settings, data)

    @property
    def tree_count(self) -> int:
        return self._model.current_iteration()

    def add_tree(self) -> bool:
        """Grows a tree, and tells whether there was anything left to split.

        A round sees a sample of the rows and columns, so the next may split where one could not.
        """
        for _ in range(_MAX_BARREN_ROUNDS):
            is_barren = self._model.update(fobj=self._gradients)
            if not is_barren:
                return True
        return False

    def scores(self, matrix: np.ndarray, first_tree: int, trees: int) -> np.ndarray:
        return self._model.predict(
            matrix, first_tree, trees, raw_score=True, num_threads=self._threads
        )

    def as_text(self, trees: int) -> str:
        return self._model.model_to_string(trees)


def _softmax_gradients(sample: Sample, top: float) -> Gradients:
    """Cross entropy with each document's share of its list's gain, as in XE-NDCG (Bruch, 2021)."""
    scale = 1 if 1 <= top <= _USUAL_TOP_GRADE else _USUAL_TOP_GRADE / top
    gains = np.exp2(sample.labels * scale, dtype=float) - 1
    boosted_gains = gains * sample.boosts + _SMOOTHING
    # Dividing by the boosted total would cancel the boost of a list's only click.
    targets = sample.weights * boosted_gains / sample.totals(gains + _SMOOTHING)
    targets[sample.totals(gains) == 0] = 0  # A list with nothing relevant has no order to learn.
    mass = sample.totals(targets)

    def gradients(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(np.clip(scores, -_MAX_SCORE, _MAX_SCORE))
        shares = odds / sample.totals(odds)
        slopes = mass * shares - targets
        curvatures = mass * shares * (1 - shares) + _LEAST_CURVATURE
        return slopes, curvatures

    return gradients
