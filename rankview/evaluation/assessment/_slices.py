"""The groups of lists that metrics are broken down by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from rankview.errors import UsageError, suggest
from rankview.evaluation._scored_list import first_texts
from rankview.evaluation.assessment._contest import Contest
from rankview.evaluation.metrics._weighted import weighted_mean, weighted_means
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
    """Remembers the slice that each list is in, for each feature that is sliced by."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        # Both are by feature: a number for each value, and for each list its value's number.
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)
        self._of_lists: dict[str, list[int]] = defaultdict(list)

    def add(self, batch: ListBatch) -> None:
        for feature, values in slice_values(batch, self._names).items():
            self._add_values(feature, values)

    def absorb(self, later: "SliceTally") -> None:
        for feature, numbers in later._of_lists.items():
            values = list(later._numbers[feature])
            self._add_values(feature, [values[number] for number in numbers])

    def _add_values(self, feature: str, values: list[str]) -> None:
        numbers = self._numbers[feature]
        self._of_lists[feature] += [numbers.setdefault(value, len(numbers)) for value in values]

    def result(self, contest: Contest, searches: np.ndarray | None) -> dict[str, dict[str, Slice]]:
        """Returns the contest's figures on the largest slices. `searches` has each list's key."""
        model = contest.model_by_list().astype(float)
        rivals = contest.rivals_in_service()

        def measured(is_inside: np.ndarray) -> Slice:
            return Slice(
                lists=int(is_inside.sum()),
                means=weighted_means(contest.metrics, model[..., is_inside]),
                rivals={name: weighted_mean(rivals[name][:, is_inside]) for name in rivals},
                searches=None if searches is None else len(np.unique(searches[is_inside])),
            )

        return {
            feature: {value: measured(is_inside) for value, is_inside in self._largest(feature)}
            for feature in self._numbers
        }

    def _largest(self, feature: str) -> Iterator[tuple[str, np.ndarray]]:
        """Yields the values that have the most lists, in order, each with a mask of its lists."""
        numbers = self._numbers[feature]
        of_lists = np.array(self._of_lists[feature])
        counts = np.bincount(of_lists)
        largest = sorted(numbers, key=lambda value: -counts[numbers[value]])[:_SHOWN_SLICES]
        for value in sorted(largest, key=natural_order):
            yield value, of_lists == numbers[value]
