"""The token ids, as `signals._tokens` defines them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankview.features import Feature
from rankview.records import ListBatch
from rankview.signals._plan import SignalPlan
from rankview.signals._tokens import votes_of_a_list
from rankview.signals.arrays._terms import Words, strings_by_row

_LINE_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")


class _Slots(NamedTuple):
    """The values of one feature that get a slot."""

    feature: Feature
    in_context: bool
    width: int
    prefix: bytes  # It makes a value a token.
    rows: list[list[bytes]]


def _fill_slots(plan: SignalPlan, batch: ListBatch, words: dict[str, Words]) -> Iterator[_Slots]:
    context = {feature.name for feature in plan.config.context}
    for number, (feature, width) in enumerate(plan.token_slots.items()):
        if feature.role == "text":
            rows = [[word.encode() for word in row[:width]] for row in words[feature.name]]
        else:
            rows = [
                [category.translate(_LINE_BREAKS_TO_SPACES) for category in row[:width]]
                for row in strings_by_row(batch.columns[feature.name])
            ]
        yield _Slots(feature, feature.name in context, width, b"%d:" % number, rows)


class TokenIds:
    """Looks up the tokens of a batch in the vocabulary."""

    def __init__(self, plan: SignalPlan, vocabulary: Sequence[bytes]) -> None:
        self._plan = plan
        self._ids = dict(zip(vocabulary, itertools.count(1)))

    def __call__(self, batch: ListBatch, words: dict[str, Words]) -> np.ndarray:
        """Returns `[documents, slots]` int32 ids."""
        if not self._plan.token_slots:
            return np.zeros((batch.document_splits[-1], 1), np.int32)
        blocks = []
        for slots in _fill_slots(self._plan, batch, words):
            ids = [self._ids.get(slots.prefix + value, 0) for row in slots.rows for value in row]
            counts = np.array([len(row) for row in slots.rows], np.int64)
            block = np.zeros((len(counts), slots.width), np.int32)
            block[np.arange(slots.width) < counts[:, None]] = ids
            blocks.append(block.repeat(batch.list_sizes, axis=0) if slots.in_context else block)
        return np.concatenate(blocks, axis=1)


def token_votes(plan: SignalPlan, batch: ListBatch, words: dict[str, Words]) -> Counter[bytes]:
    """Returns the votes of a batch's lists."""
    votes: Counter[bytes] = Counter()
    for slots in _fill_slots(plan, batch, words):
        splits = range(len(batch) + 1) if slots.in_context else batch.document_splits.tolist()
        lists_with_value: Counter[bytes] = Counter()
        for start, end in itertools.pairwise(splits):
            lists_with_value.update(set().union(*slots.rows[start:end]))
        del lists_with_value[b""]  # It is padding.
        worth = votes_of_a_list(slots.feature)
        for value, count in lists_with_value.items():
            votes[slots.prefix + value] = count * worth
    return votes
