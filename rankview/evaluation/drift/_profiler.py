"""Makes the profile of a sample of lists."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from rankview.evaluation.drift._profile import (
    Association,
    CategoryProfile,
    FeatureProfile,
    NumberProfile,
    Profile,
)
from rankview.evaluation.drift._readings import Categories, Numbers, readings_of
from rankview.records import (
    ListBatch,
    centred,
    centred_ranks,
    list_numbers,
    list_sums,
    search_keys,
    sizes_among,
    varies_within,
)

LEVELS = (np.arange(20) + 0.5) / 20  # Of the quantiles. Each stands for a twentieth of the rows.
_COMMON_VALUES = 3
_LEAST_LISTS = 5  # A category is in this many, as it must be for the model to know it.
_LEAST_SEARCHES = 10  # With fewer, the error of an association is itself unknown.


def profile_of(
    batches: Sequence[ListBatch],
    scores: np.ndarray | None = None,
    labelled: Sequence[ListBatch] = (),
    only: Collection[str] | None = None,
) -> Profile:
    """Describes the lists of one or more batches.

    Args:
      scores: A model's, for all documents.
      labelled: The same lists with their labels and searches, if `batches` has only the inputs.
      only: The features to describe, if not all.
    """
    lists = _Lists(labelled or batches)
    features: dict[str, FeatureProfile] = {}
    for by_batch in zip(*(readings_of(batch) for batch in batches)):
        if only is not None and by_batch[0].name not in only:
            continue
        if isinstance(by_batch[0], Numbers):
            features[by_batch[0].name] = _of_numbers(cast(Sequence[Numbers], by_batch), lists)
        else:
            features[by_batch[0].name] = _of_categories(cast(Sequence[Categories], by_batch), lists)
    for feature in batches[0].config.examples:
        if feature.is_history and feature.name in features:
            counts = cast(NumberProfile, features[feature.name])
            features[feature.name] = dataclasses.replace(counts, is_history=True)

    relevant = np.count_nonzero(lists.labels > 0)
    has_labels = (lists.labels >= 0).any()
    return Profile(
        lists=len(lists.sizes),
        searches=int(lists.searches.max()) + 1,
        list_sizes=_quantiles(lists.sizes),
        label_rate=relevant / len(lists.labels) if has_labels else None,
        relevant_per_list=relevant / len(lists.sizes),
        features=features,
        agreement=None if scores is None else lists.association(scores),
    )


class _Lists:
    """The sizes, labels and searches of the sampled lists."""

    def __init__(self, batches: Sequence[ListBatch]) -> None:
        self.sizes = np.concatenate([batch.list_sizes for batch in batches])
        self.labels = np.full(self.sizes.sum(), -1.0)
        if batches[0].config.label:
            self.labels = np.concatenate([batch.labels for batch in batches])
        self.searches = _search_numbers(batches)

        self._is_labelled = self.labels >= 0
        self._labelled_sizes = sizes_among(self._is_labelled, self.sizes)
        labels = self.labels[self._is_labelled]
        self._has_order = varies_within(labels, self._labelled_sizes)
        self._centred_labels = centred(labels, self._labelled_sizes)
        self._label_squares = list_sums(self._centred_labels**2, self._labelled_sizes)

    def association(self, values: np.ndarray) -> Association | None:
        """Correlates the ranks of the documents' values with the labels. Searches count alike."""
        searches = self.searches[self._has_order]
        lists_by_search = np.bincount(searches)
        if np.count_nonzero(lists_by_search) < _LEAST_SEARCHES:
            return None
        sizes = self._labelled_sizes
        ranks = centred_ranks(values[self._is_labelled], sizes)
        products = list_sums(ranks * self._centred_labels, sizes)
        spreads = np.sqrt(list_sums(ranks**2, sizes) * self._label_squares)
        correlations = np.divide(products, spreads, np.zeros(len(sizes)), where=spreads > 0)

        totals = np.bincount(searches, correlations[self._has_order])
        means = totals[lists_by_search > 0] / lists_by_search[lists_by_search > 0]
        error = means.std(ddof=1) / len(means) ** 0.5
        return Association(_rounded(means.mean()), _rounded(error))

    def varying_share(self, values: np.ndarray, in_context: bool) -> float:
        return 0.0 if in_context else _rounded(varies_within(values, self.sizes).mean())


def _search_numbers(batches: Sequence[ListBatch]) -> np.ndarray:
    """Numbers each list's search from 0. A list that names none is a search of its own."""
    keys = [key for batch in batches for key in search_keys(batch)]
    numbers: dict[bytes | int, int] = {}
    return np.array([numbers.setdefault(key or row, len(numbers)) for row, key in enumerate(keys)])


def _of_numbers(by_batch: Sequence[Numbers], lists: _Lists) -> NumberProfile:
    _, in_context, measure, _ = by_batch[0]
    values = np.concatenate([numbers.values for numbers in by_batch], dtype=float)
    present = values[~np.isnan(values)]
    distinct, counts = np.unique(present, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_COMMON_VALUES]
    rows = max(len(values), 1)
    return NumberProfile(
        measure=measure,
        in_context=in_context,
        missing=_rounded(1 - len(present) / rows),
        varies=lists.varying_share(values, in_context),
        common=[(_rounded(distinct[at]), _rounded(counts[at] / rows)) for at in commonest],
        quantiles=_quantiles(present),
        magnitudes=_quantiles(np.abs(present[present != 0])),
        is_count=bool(((distinct >= 0) & (distinct % 1 == 0)).all()),
        association=None if in_context else lists.association(values),
    )


def _of_categories(by_batch: Sequence[Categories], lists: _Lists) -> CategoryProfile:
    in_context = by_batch[0].in_context
    numbers: dict[bytes, int] = {}
    renumbered = []
    for batch in by_batch:
        own_numbers = [numbers.setdefault(name, len(numbers)) for name in batch.names]
        renumbered.append(np.array(own_numbers, int)[batch.values])
    values = np.concatenate(renumbered)
    counts = np.concatenate([batch.counts for batch in by_batch])

    list_of_row = np.arange(len(counts)) if in_context else list_numbers(lists.sizes)
    pairs = np.unique(values * len(lists.sizes) + list_of_row.repeat(counts))
    is_rare = np.bincount(pairs // len(lists.sizes), minlength=len(numbers)) < _LEAST_LISTS
    uses = np.bincount(values, minlength=len(numbers))
    names = [name.decode(errors="backslashreplace") for name in numbers]
    order = np.lexsort((-uses, is_rare))
    return CategoryProfile(
        in_context=in_context,
        missing=_rounded(np.count_nonzero(counts == 0) / max(len(counts), 1)),
        varies=lists.varying_share(list_sums(values + 1.0, counts), in_context),
        shares={names[at]: _rounded(uses[at] / len(values)) for at in order if uses[at]},
        frequent=int(np.count_nonzero(~is_rare)),
    )


def _quantiles(values: np.ndarray) -> list[float]:
    if not len(values):
        return []
    places = (LEVELS * len(values)).astype(int)
    return [_rounded(value) for value in np.sort(values)[places]]


def _rounded(value: float) -> float:
    """Keeps the digits of a float32, which makes the stored profile half as long."""
    return float(f"{value:.7g}")
