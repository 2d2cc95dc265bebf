"""The token ids, as `signals._tokens` defines them."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankview.features import Feature
from rankview.records import Column, ListBatch
from rankview.signals._plan import SignalPlan
from rankview.signals._tokens import RESPELLINGS, token_ids, votes_of_a_list
from rankview.signals.arrays._terms import Words, as_text

_LINE_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")
_EMPTY_SLOT = -1
# Python needs `\g<2>` for `\2`, where a digit follows.
_RESPELLINGS = [
    (re.compile(pattern.encode()), re.sub(r"\\(\d)", r"\\g<\1>", replacement).encode())
    for pattern, replacement in RESPELLINGS
]
_ANY_RESPELLING = re.compile(b"|".join(pattern.pattern for pattern, _ in _RESPELLINGS))


class _Slots(NamedTuple):
    """The values of one feature that get a slot."""

    feature: Feature
    in_context: bool
    prefix: bytes  # It makes a value a token.
    values: list[bytes]  # Each once.
    numbers: np.ndarray  # `[rows, slots]`: places in `values`, or `_EMPTY_SLOT`.


def _fill_slots(plan: SignalPlan, batch: ListBatch, words: dict[str, Words]) -> Iterator[_Slots]:
    context = {feature.name for feature in plan.config.context}
    for number, (feature, width) in enumerate(plan.token_slots.items()):
        if feature.role == "text":
            values, numbers = words[feature.name].first_words(width)
        else:
            values, numbers = _first_categories(batch.columns[feature.name], width)
        yield _Slots(feature, feature.name in context, b"%d:" % number, values, numbers)


def _first_categories(column: Column, width: int) -> tuple[list[bytes], np.ndarray]:
    """Returns each category once, and `[rows, width]` places among them."""
    values, numbers = distinct_categories(column)
    if column.row_splits is None and column.width == width:
        return values, numbers.reshape(-1, width)
    splits = column.splits()
    places = splits[:-1, None] + np.arange(width)
    places[places >= splits[1:, None]] = len(numbers)
    return values, np.append(numbers, _EMPTY_SLOT)[places]


def distinct_categories(column: Column) -> tuple[list[bytes], np.ndarray]:
    """Returns each category once, and for each value its place among them."""
    text, ends = as_text(column)
    text = text.translate(_LINE_BREAKS_TO_SPACES)
    spellings = [text[start:end] for start, end in itertools.pairwise(ends.tolist())]
    places: dict[bytes, int] = {}
    place_of_spelling = {
        spelling: places.setdefault(_respelled(spelling), len(places))
        for spelling in dict.fromkeys(spellings)
    }
    return list(places), np.array([place_of_spelling[spelling] for spelling in spellings], np.int32)


def _respelled(category: bytes) -> bytes:
    category = category.strip()
    if _ANY_RESPELLING.match(category):
        for pattern, replacement in _RESPELLINGS:
            category = pattern.sub(replacement, category)
    return category


class TokenIds:
    """Looks up the tokens of a batch in the vocabulary."""

    def __init__(self, plan: SignalPlan, vocabulary: Sequence[bytes]) -> None:
        self._plan = plan
        self._ids_by_prefix: dict[bytes, dict[bytes, int]] = {}
        for token, token_id in token_ids(vocabulary, plan.token_slots).items():
            number, colon, value = token.partition(b":")
            self._ids_by_prefix.setdefault(number + colon, {})[value] = token_id

    def __call__(self, batch: ListBatch, words: dict[str, Words]) -> np.ndarray:
        """Returns `[documents, slots]` int32 ids."""
        if not self._plan.token_slots:
            return np.zeros((batch.document_splits[-1], 1), np.int32)
        blocks = []
        for slots in _fill_slots(self._plan, batch, words):
            known = self._ids_by_prefix.get(slots.prefix, {})
            ids = map(known.get, slots.values, itertools.repeat(0))
            block = np.array([*ids, 0], np.int32)[slots.numbers]  # An empty slot takes the last.
            blocks.append(block.repeat(batch.list_sizes, axis=0) if slots.in_context else block)
        return np.concatenate(blocks, axis=1)

    def unknown_counts(self, batch: ListBatch) -> dict[str, int]:
        """Returns how many values of each categorical feature are not in the vocabulary."""
        counts = {}
        for number, feature in enumerate(self._plan.token_slots):
            if feature.role == "categorical":
                known = self._ids_by_prefix.get(b"%d:" % number, {})
                values, places = distinct_categories(batch.columns[feature.name])
                is_unknown = [bool(value) and value not in known for value in values]
                counts[feature.name] = int(np.array(is_unknown, bool)[places].sum())
        return counts


def token_votes(plan: SignalPlan, batch: ListBatch, words: dict[str, Words]) -> Counter[bytes]:
    """Returns the votes of a batch's lists."""
    votes: Counter[bytes] = Counter()
    for slots in _fill_slots(plan, batch, words):
        list_of_row = np.arange(len(batch))
        if not slots.in_context:
            list_of_row = list_of_row.repeat(batch.list_sizes)
        pairs = slots.numbers.astype(np.int64) * len(batch) + list_of_row[:, None]
        distinct_pairs = np.unique(pairs[slots.numbers != _EMPTY_SLOT])
        lists_with_value = np.bincount(distinct_pairs // len(batch))

        worth = votes_of_a_list(slots.feature)
        for value, lists in zip(slots.values, lists_with_value.tolist()):
            if value and lists:  # The empty string is padding.
                votes[slots.prefix + value] = lists * worth
    return votes
