"""A list that holds no user data, to warm a model up with."""

import numpy as np

from rankview.features import Feature, FeatureConfig
from rankview.records._batch import Column, ListBatch

_DOCUMENTS = 16


def made_up_list(config: FeatureConfig) -> ListBatch:
    """Returns a batch of one list, with a value for every feature of the config."""
    columns = {
        feature.name: _column(feature, rows=1 if in_context else _DOCUMENTS)
        for feature, in_context in config.placed()
    }
    return ListBatch(config, np.array([0, _DOCUMENTS], np.int64), columns)


def _column(feature: Feature, rows: int) -> Column:
    width = feature.length or 1
    if feature.dtype == "string":
        return Column.of_strings([b"some words"] * rows * width)._replace(width=width)
    return Column(np.ones(rows * width, feature.dtype), width=width)
