"""Chooses the columns that trees read: the signals that vary, then categories and tags."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rankview.learners.trees._samples import Census
from rankview.model import Bag, TreeInputs
from rankview.signals import Form, Signal, Signals

# The most frequent values of a feature that the trees can tell apart.
_MAX_CATEGORIES = 250
_MAX_TAGS = 16


class TreeColumn(NamedTuple):
    """What LightGBM must know of one column."""

    direction: int = 0  # 1 or -1 where the score must rise or fall with it.
    is_category: bool = False
    is_of_list: bool = False


def choose_inputs(
    signals: Signals, training: Census, directions: Mapping[str, str]
) -> tuple[TreeInputs, list[TreeColumn]]:
    """Returns how to make the trees' matrix, and a description of each of its columns."""
    chosen = _useful_signals(signals, training.highest > training.lowest, directions)
    category_slots, codes, bags = _encode_categories(signals, training)
    inputs = TreeInputs(np.array(chosen, np.int32), np.array(category_slots, np.int32), codes, bags)

    columns = [_describe(signals.columns[column], directions) for column in chosen]
    columns += [TreeColumn(is_category=True) for _ in category_slots]
    columns += [TreeColumn() for bag in bags for _ in bag.tags]
    return inputs, columns


def _useful_signals(
    signals: Signals, varies: np.ndarray, directions: Mapping[str, str]
) -> list[int]:
    useful = []
    for column, signal in enumerate(signals.columns):
        # When one document's value moves, another's z-score can move either way. Its rank cannot.
        breaks_direction = signal.form is Form.LIST_Z_SCORE and _sign(signal, directions)
        if varies[column] and not breaks_direction:
            useful.append(column)
    return useful


def _sign(signal: Signal, directions: Mapping[str, str]) -> int:
    """Returns 1 or -1 if the signal is made from a feature with a direction, and else 0."""
    if len(signal.sources) != 1 or signal.sources[0] not in directions:
        return 0
    return 1 if directions[signal.sources[0]] == "+" else -1


def _describe(signal: Signal, directions: Mapping[str, str]) -> TreeColumn:
    follows_value = signal.form in (Form.VALUE, Form.LIST_RANK)
    direction = _sign(signal, directions) if follows_value else 0
    return TreeColumn(direction, is_of_list=signal.is_of_list)


def _encode_categories(
    signals: Signals, training: Census
) -> tuple[list[int], np.ndarray, tuple[Bag, ...]]:
    """Returns the slots of single categories, the code of each token id, and the bags."""
    single_slots = []
    codes = np.zeros(signals.vocabulary_size + 1, np.float32)
    bags = []
    end = 0
    vocabulary = signals.statistics.vocabulary
    feature_of_token = np.array([-1, *(int(token.partition(b":")[0]) for token in vocabulary)])
    occurring = np.flatnonzero(training.token_counts)
    by_frequency = occurring[np.argsort(-training.token_counts[occurring], kind="stable")]
    for number, (feature, width) in enumerate(signals.plan.token_slots.items()):
        start = end
        end += width
        if feature.role != "categorical":
            continue  # Text reaches the trees through the match signals.
        frequent = by_frequency[feature_of_token[by_frequency] == number]
        has_several_values = training.is_slot_used[start + 1 : end].any()
        if has_several_values:
            bags.append(Bag(start, end, tuple(frequent[:_MAX_TAGS].tolist())))
        elif len(frequent):
            coded = frequent[:_MAX_CATEGORIES]
            codes[coded] = np.arange(1, len(coded) + 1)
            single_slots.append(start)
    return single_slots, codes, tuple(bags)
