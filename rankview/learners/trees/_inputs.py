"""The matrix that trees read: the signals that vary, then a code for each category."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from rankview.signals import Signals

_MAX_CATEGORIES, _MAX_TAGS = 250, 16  # The most frequent ones. The others share the code 0.
_STEPS = 2.0**16  # In a unit, which is about a signal's standard deviation.


class TreeInputs:
    def __init__(
        self, signals: Signals, numbers: np.ndarray, tokens: np.ndarray, monotone: Mapping[str, str]
    ) -> None:
        # When one document's value moves, another's z-score can move either way. Its rank cannot.
        unsafe = {f"{name}: z-score in list" for name in monotone}
        names, varies = (
            [s.name for s in signals.columns()],
            numbers.max(0, initial=-np.inf) > numbers.min(0, initial=np.inf),
        )
        self._kept = np.flatnonzero([v and name not in unsafe for name, v in zip(names, varies)])
        signs = {
            signal: int(f"{sign}1")
            for name, sign in monotone.items()
            for signal in (name, f"{name}: rank in list")
        }
        self._single: list[int] = []
        self._bags: list[tuple[slice, np.ndarray]] = []
        self._codes = np.zeros(signals.vocabulary_size + 1, np.float32)
        for (feature, width), end in zip(signals.token_slots.items(), np.cumsum(signals.slots)):
            if feature.role != "categorical":
                continue  # Text reaches the trees through the match signals.
            counts = np.bincount((own := tokens[:, end - width : end]).ravel())[1:]
            frequent = 1 + np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            if own[:, 1:].any():
                self._bags.append((slice(end - width, end), frequent[:_MAX_TAGS].astype(np.int32)))
            elif len(frequent := frequent[:_MAX_CATEGORIES]):
                self._codes[frequent] = np.arange(1, len(frequent) + 1)
                self._single.append(int(end) - width)
        self.categorical = list(range(len(self._kept), len(self._kept) + len(self._single)))
        others = len(self._single) + sum(len(tags) for _, tags in self._bags)
        self.signs = [*(signs.get(names[at], 0) for at in self._kept), *[0] * others]
        of_list = [signal.is_of_list for signal in signals.columns()]
        is_own = [*(not of_list[at] for at in self._kept), *[True] * others]
        self.own = np.flatnonzero(is_own).tolist()  # The columns that do not depend on the list.

    def __call__(self, numbers: Any, tokens: Any) -> tf.Tensor:
        # A split at 0 would tell 1e-17 from -1e-17, which another processor may round apart.
        blocks = [tf.round(tf.gather(numbers, self._kept, axis=1) * _STEPS) / _STEPS]
        if self._single:
            blocks.append(tf.gather(self._codes, tf.gather(tokens, self._single, axis=1)))
        for slots, tags in self._bags:  # A column for each tag, with 1 where a document has it.
            blocks.append(
                tf.cast(tf.reduce_any(tf.equal(tokens[:, slots, None], tags), axis=1), tf.float32)
            )
        return tf.concat(blocks, axis=1)
