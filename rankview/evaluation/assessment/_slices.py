"""The groups of lists that metrics are broken down by."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from rankview.errors import UsageError, suggest
from rankview.evaluation._naming import first_texts
from rankview.evaluation._settings import Evaluation
from rankview.evaluation.metrics._weighted import weighted_means
from rankview.evaluation.results._split import Slice
from rankview.features import FeatureConfig, natural_order
from rankview.records import ListBatch

_SIZE_LIMITS = (1, 5, 10, 20, 50, 100, 500)
_SIZE_NAMES = ("0-1", "2-5", "6-10", "11-20", "21-50", "51-100", "101-500", "over 500")
_SHOWN_SLICES = 20


def check_slices(config: FeatureConfig, names: Sequence[str]) -> None:
    """Raises an error unless each name is a context feature or the list size."""
    context_names = [feature.name for feature in config.context]
    document_names = [feature.name for feature in config.examples]
    for name in names:
        if name in document_names:
            raise UsageError(
                f"Cannot slice by {name!r}: it belongs to documents, "
                "and a metric belongs to a whole list. Slice by a context feature."
            )
        if name not in context_names and name != config.list_size:
            raise UsageError(
                f"There is no context feature {name!r} to slice by. {suggest(name, context_names)}"
            )


def slice_values(batch: ListBatch, names: Sequence[str]) -> dict[str, list[str]]:
    """Returns the slice that each list is in, for the list size and each named context feature."""
    size_classes = np.searchsorted(_SIZE_LIMITS, batch.list_sizes)
    values = {str(batch.config.list_size): [_SIZE_NAMES[index] for index in size_classes]}
    for feature in batch.config.context:
        if feature.name in names:
            texts = first_texts(batch, feature)
            values[feature.name] = [texts.get(row) or "(missing)" for row in range(len(batch))]
    return values


class SliceTally:
    """Adds up the model's metrics for each value of each feature that is sliced by."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        # Both are by feature and then by value. A total is `[metrics, 2, 1]`.
        self._list_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._totals: dict[str, dict[str, np.ndarray]] = defaultdict(dict)

    def add(self, batch: ListBatch, by_metric: np.ndarray) -> None:
        """Adds a batch, given the model's `[metrics, 2, lists]` weighted values on it."""
        for feature, values in slice_values(batch, self._evaluation.slices).items():
            self._list_counts[feature].update(values)
            totals = self._totals[feature]
            for index, value in enumerate(values):
                totals[value] = totals.get(value, 0) + by_metric[:, :, index : index + 1]

    def result(self) -> dict[str, dict[str, Slice]]:
        return {feature: self._largest_slices(feature) for feature in self._list_counts}

    def _largest_slices(self, feature: str) -> dict[str, Slice]:
        """Returns the slices that have the most lists, in the order of their values."""
        list_counts = dict(self._list_counts[feature].most_common(_SHOWN_SLICES))
        slices = {}
        for value in sorted(list_counts, key=natural_order):
            means = weighted_means(self._evaluation.metrics, self._totals[feature][value])
            slices[value] = Slice(list_counts[value], means)
        return slices
