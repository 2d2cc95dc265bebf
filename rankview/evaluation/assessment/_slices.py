"""The groups of lists that metrics are broken down by."""

from collections.abc import Sequence

import numpy as np

from rankview.errors import UsageError, suggest
from rankview.evaluation._naming import first_texts
from rankview.features import FeatureConfig
from rankview.records import ListBatch

_SIZE_LIMITS = (1, 5, 10, 20, 50, 100, 500)
_SIZE_NAMES = ("0-1", "2-5", "6-10", "11-20", "21-50", "51-100", "101-500", "over 500")


def check_slices(config: FeatureConfig, names: Sequence[str]) -> None:
    shared = [feature.name for feature in config.context]
    for name in names:
        if name in (feature.name for feature in config.examples):
            raise UsageError(
                f"Cannot slice by {name!r}: it belongs to documents, and a metric belongs "
                "to a whole "
                "list. Slice by a context feature."
            )
        if name not in (*shared, config.list_size):
            raise UsageError(
                f"There is no context feature {name!r} to slice by. {suggest(name, shared)}"
            )


def slice_values(batch: ListBatch, names: Sequence[str]) -> dict[str, list[str]]:
    """For the list size and each named context feature, the slice that each list is in."""
    sizes = np.searchsorted(_SIZE_LIMITS, batch.list_sizes)
    values = {str(batch.config.list_size): [_SIZE_NAMES[index] for index in sizes]}
    for feature in batch.config.context:
        if feature.name in names:
            texts = first_texts(batch, feature)
            values[feature.name] = [texts.get(row) or "(missing)" for row in range(len(batch))]
    return values
