"""Arithmetic among the documents of each list, for lists that lie end to end."""

import numpy as np


def list_numbers(sizes: np.ndarray) -> np.ndarray:
    """Returns the number of each document's list: `[2, 1]` gives `[0, 0, 1]`."""
    return np.arange(len(sizes)).repeat(sizes)


def list_sums(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns the sum of each list's values."""
    return np.bincount(list_numbers(sizes), values, len(sizes))


def centred(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns each value less the mean of its list."""
    means = list_sums(values, sizes) / sizes.clip(1)
    return values - means.repeat(sizes)


def order_within(values: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """Returns the order that sorts each list, with NaN last. `lists` are the `list_numbers`."""
    places = np.arange(len(values))
    is_in_order = (values[1:] >= values[:-1]) | (lists[1:] != lists[:-1]) | np.isnan(values[1:])
    if is_in_order.all():
        return places
    # Two plain sorts take a third of the time of `lexsort`.
    by_value = np.argsort(values)
    return by_value[np.sort(lists[by_value] << 32 | places) & 0xFFFFFFFF]


def centred_ranks(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns each value's rank less the middle rank of its list. NaN is lowest, and ties share."""
    values = np.where(np.isnan(values), -np.inf, values)
    lists = list_numbers(sizes)
    order = order_within(values, lists)
    ordered = values[order]
    starts_tie = np.ones(len(values), bool)
    starts_tie[1:] = (ordered[1:] != ordered[:-1]) | (lists[1:] != lists[:-1])
    starts = np.flatnonzero(starts_tie)
    lengths = np.diff(starts, append=len(values))
    places = np.empty(len(values))
    places[order] = (starts + (lengths - 1) / 2).repeat(lengths)
    return centred(places, sizes)


def varies_within(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Tells for each list whether two of its values differ. NaN counts as one more value."""
    lists = list_numbers(sizes)
    are_both_nan = np.isnan(values[1:]) & np.isnan(values[:-1])
    differs = (values[1:] != values[:-1]) & ~are_both_nan & (lists[1:] == lists[:-1])
    return np.bincount(lists[1:][differs], minlength=len(sizes)) > 0


def sizes_among(is_kept: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns the sizes that the lists have if only some documents are kept."""
    return np.bincount(list_numbers(sizes)[is_kept], minlength=len(sizes))
