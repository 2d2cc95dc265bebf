"""Computes ages, equal categories, text models' features, and history from saved counts."""

import time
from collections.abc import Iterator, Mapping

import numpy as np

from rankview.console import log
from rankview.errors import plural
from rankview.features import SECONDS_A_DAY, Feature, FeatureConfig, histories_of
from rankview.records import Column, ListBatch, as_seconds, shown_time
from rankview.tables._ids import are_in_row
from rankview.tables.history._counts import Counts
from rankview.tables.history._lists import ShownLists
from rankview.tables.history._lookup import Lookup
from rankview.tables.text_models._models import TextModels


class ComputedFeatures:
    """Gives the columns of a config that no table or request brings.

    Args:
      counts: Without them it leaves out the history, which a conversion counts for itself.
      for_requests: The text models then keep no results on disk, and no list is noted.
    """

    def __init__(
        self, config: FeatureConfig, counts: Counts | None = None, for_requests: bool = False
    ) -> None:
        self._config = config
        self._counts = counts
        self._look_up = Lookup(counts, config) if counts and histories_of(config) else None
        self._computed = [feature for feature in config.examples if feature.computed]
        self._text_models = TextModels(config, is_cached=not for_requests)
        self._for_requests = for_requests
        self.counted_lists = 0

    def __call__(
        self, columns: Mapping[str, Column], document_splits: np.ndarray
    ) -> dict[str, Column]:
        """Returns those columns, from the others of the context and of the documents."""
        results = self._text_models(columns, document_splits)
        if self._computed:
            values = self._values(ShownLists(self._config, columns, document_splits))
            results |= {feature.name: _as_column(feature, numbers) for feature, numbers in values}
        return results

    def filled(self, batch: ListBatch) -> ListBatch:
        """Returns decoded records with a value in place of each computed one that is NaN."""
        if not self._computed:
            return batch
        columns = dict(batch.columns)
        stored = {feature: columns[feature.name].values for feature in self._computed}
        if not any(np.isnan(values).any() for values in stored.values()):
            return batch
        is_counted_already = not any(
            np.isnan(values).any() for feature, values in stored.items() if feature.is_history
        )
        lists = ShownLists(self._config, columns, batch.document_splits)
        for feature, values in self._values(lists, with_history=not is_counted_already):
            is_lacking = np.isnan(stored[feature])
            columns[feature.name] = _as_column(
                feature, np.where(is_lacking, values, stored[feature])
            )
        return ListBatch(batch.config, batch.document_splits, columns)

    def note_counted_lists(self) -> None:
        note_counted_lists(self._counts, self.counted_lists)

    def _values(
        self, lists: ShownLists, with_history: bool = True
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        for feature in self._computed:
            if feature.computed == "age":
                yield feature, _ages(lists, *(feature.made_from or ()))
            elif feature.computed == "equal":
                yield feature, _are_equal(lists, *(feature.made_from or ()))
        if self._counts and self._look_up and with_history:
            yield from self._look_up(lists)
            if not self._for_requests:
                self.counted_lists += int(self._counts.covers(lists.times_of_lists).sum())


def note_counted_lists(counts: Counts | None, lists: int) -> None:
    """Warns if some lists are from the time that the counts were taken over."""
    if counts and lists:
        log.warning(
            "The model's history runs up to %s, and so may hold the labels of %s here. "
            "Their scores look better than they will in service. Measure on later lists.",
            shown_time(counts.latest_time),
            plural(lists, "list"),
        )


def _as_column(feature: Feature, values: np.ndarray) -> Column:
    if feature.default_value is not None:
        values = np.where(np.isnan(values), feature.default_value, values)
    return Column(values.astype(np.float32, copy=False))


def _ages(lists: ShownLists, date: str) -> np.ndarray:
    """Returns the days from each document's date to its list's time, or else to now."""
    times = np.nan_to_num(as_seconds(lists.times), nan=time.time())
    return (times - as_seconds(lists.numbers(date))) / SECONDS_A_DAY


def _are_equal(lists: ShownLists, of_query: str, of_document: str) -> np.ndarray:
    """Returns 1 where the two features share a value, 0 where not, and NaN where one has none."""
    wanted, wanting_lists = lists.keys(of_query)
    offered, documents = lists.keys(of_document)
    document_count = len(lists.list_of_document)
    is_wanted = are_in_row(offered, lists.list_of_document[documents], wanted, wanting_lists)
    shares_one = np.bincount(documents[is_wanted], minlength=document_count) > 0
    has_own = np.bincount(documents, minlength=document_count) > 0
    has_query = np.bincount(wanting_lists, minlength=lists.count)[lists.list_of_document] > 0
    return np.where(has_own & has_query, shares_one, np.nan)
