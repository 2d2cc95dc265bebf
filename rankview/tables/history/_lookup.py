"""Gives lists the history features that a request would get."""

from collections.abc import Iterator

import numpy as np

from rankview.features import Feature, FeatureConfig, keyed_histories, recents_of
from rankview.tables.history._counts import Counts, column_of
from rankview.tables.history._lists import ShownLists
from rankview.tables.history.recent._measures import recent_values


class Lookup:
    """Finds a config's features among some counts. Threads can share one."""

    def __init__(self, counts: Counts, config: FeatureConfig) -> None:
        self._counts = counts
        self._recents = recents_of(config)
        self._histories = [
            (history, features, np.array([column_of(feature, history) for feature in features]))
            for history, features in keyed_histories(config).items()
        ]

    def __call__(self, lists: ShownLists) -> Iterator[tuple[Feature, np.ndarray]]:
        for history, features, columns in self._histories:
            yield from zip(features, self._counts.measures(history, lists).T.take(columns, axis=0))
        for recent, features in self._recents.items():
            by_name = self._counts.recents[recent].look_up(recent, lists)
            yield from ((feature, recent_values(feature, by_name)) for feature in features)
