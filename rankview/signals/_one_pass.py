"""The analyzers as one pass over the training lists, in this process."""

import functools
import heapq
import io
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rankview import storage
from rankview._threads import ordered_map
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, select_records, sized_batches
from rankview.signals._graph import VOCABULARY, Signals, compute_signals
from rankview.signals._interface import Inputs
from rankview.signals._stacking import Stacking
from rankview.signals._tokens import MAX_VOCABULARY, MIN_VOTES, token_slots

_STATISTICS = "statistics.npz"


class _Recorder:
    """Notes what one batch adds to each statistic. What it returns is never computed with."""

    def __init__(self) -> None:
        self.parts: dict[str, tuple[tf.Tensor, ...]] = {}

    def moments(self, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        is_gap = tf.math.is_nan(values)
        count = tf.reduce_sum(tf.cast(~is_gap, tf.float64), axis=0)
        mean = tf.math.divide_no_nan(
            tf.reduce_sum(tf.where(is_gap, tf.zeros([], tf.float64), values), axis=0), count
        )
        squares = tf.reduce_sum(tf.square(tf.where(is_gap, mean, values) - mean), axis=0)
        self.parts["moments"] = count, mean, squares, tf.reduce_any(is_gap, axis=0)
        return mean, mean, mean

    def totals(self, counts: tf.Tensor) -> tf.Tensor:
        self.parts["totals"] = (counts,)
        return counts

    def token_ids(self, tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        distinct, groups = tf.unique(tokens)
        totals = tf.math.unsorted_segment_sum(votes, groups, tf.size(distinct))
        self.parts["votes"] = distinct, totals
        return votes


def _merged(left: Sequence[np.ndarray], right: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Counts, means, squared deviations and gaps of two batches as one (Chan and others, 1979)."""
    count, shift = left[0] + right[0], right[1] - left[1]
    share = right[0] / np.maximum(count, 1)
    squares = left[2] + right[2] + shift**2 * left[0] * share
    return count, left[1] + shift * share, squares, left[3] | right[3]


def learn_signals(files: list[str], config: FeatureConfig, folder: str) -> None:
    stacking, decoder = Stacking(config), BatchDecoder(config)

    def parts_of(inputs: Inputs) -> dict[str, tuple[tf.Tensor, ...]]:
        compute_signals(stacking.config, inputs, recorder := _Recorder())
        return recorder.parts

    record = stacking.traced(parts_of)
    moments: Sequence[np.ndarray] = ()
    learned: dict[str, Any] = {"totals": 0}
    votes: Counter[bytes] = Counter()
    for tensors in ordered_map(
        lambda records: record(stacking.of_batch(decoder.decode(records))),
        sized_batches(select_records(files, config)),
    ):
        parts = tf.nest.map_structure(lambda tensor: tensor.numpy(), tensors)
        if "moments" in parts:
            moments = _merged(moments, parts["moments"]) if moments else parts["moments"]
        if "totals" in parts:
            learned["totals"] += parts["totals"][0]
        if "votes" in parts:
            votes.update(dict(zip(parts["votes"][0], parts["votes"][1].tolist())))
    if moments:
        count, mean, squares, gaps = moments
        learned["moments"] = np.stack([mean, squares / np.maximum(count, 1), gaps])
    # In the order that Transform gives, so that both engines start from the same embeddings.
    ranked = ((total, token) for token, total in votes.items() if token and total >= MIN_VOTES)
    lines = b"".join(token + b"\n" for _, token in heapq.nlargest(MAX_VOCABULARY, ranked))
    np.savez(arrays := io.BytesIO(), **learned)
    for name, content in ((_STATISTICS, arrays.getvalue()), (VOCABULARY, lines)):
        storage.write_bytes(os.path.join(folder, name), content)


class _Learned:
    def __init__(self, folder: str) -> None:
        arrays = np.load(io.BytesIO(storage.read_bytes(os.path.join(folder, _STATISTICS))))
        self._arrays = {name: tf.constant(array) for name, array in arrays.items()}
        # A table cannot be empty. No token is a line break.
        tokens = storage.read_bytes(os.path.join(folder, VOCABULARY)).split(b"\n")[:-1] or [b"\n"]
        self.size = len(tokens)
        ids = tf.range(1, self.size + 1, dtype=tf.int64)
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(tokens, ids), 0)

    def moments(self, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        mean, variance, ever_missing = tf.unstack(self._arrays["moments"])
        return mean, variance, ever_missing

    def totals(self, counts: tf.Tensor) -> tf.Tensor:
        return self._arrays["totals"]

    def token_ids(self, tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        return self.table.lookup(tokens)


def load_signals(folder: str, config: FeatureConfig) -> Signals:
    """From the folder that `learn_signals` or Transform wrote."""
    stacking = Stacking(config)
    if not storage.exists(os.path.join(folder, _STATISTICS)):
        from rankview.signals._transform import transformed_signals

        return transformed_signals(folder, stacking)
    learned = _Learned(folder)
    compute = functools.partial(compute_signals, stacking.config, analyzers=learned)
    return Signals(stacking, compute, learned.table, learned.size if token_slots(config) else 0)
