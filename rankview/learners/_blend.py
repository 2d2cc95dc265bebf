"""Fits the learner that was asked for. The result is a weighted sum of one or two parts."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from rankview.learners._lists import ListStore, Measure, collate
from rankview.learners._settings import Training
from rankview.learners._shares import choose_share
from rankview.learners.network._fit import Epoch, fit_network
from rankview.learners.network._network import input_specs
from rankview.learners.network._workers import Workers
from rankview.learners.trees._fit import fit_trees

_MAX_HELD_OUT = 2**20  # Documents that the shares are chosen on.


class Part(Protocol):
    def score(self, numbers: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        """`[documents]` float32, on stock ops."""

    def freeze(self) -> list[tf.Variable]:
        """Ends training. Returns the variables that must be saved."""


@dataclasses.dataclass
class Blend:
    parts: dict[str, Part]
    factors: dict[str, float] = dataclasses.field(default_factory=dict)
    about: dict[str, Any] = dataclasses.field(default_factory=dict)  # For the report.

    def scores(self, numbers: tf.Tensor, tokens: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each part's scores, and their weighted sum as `model`."""
        own = {name: part.score(numbers, tokens) for name, part in self.parts.items()}
        return own | {
            "model": tf.add_n([self.factors.get(name, 1) * one for name, one in own.items()])
        }


def fit(
    lists: ListStore,
    held_out: ListStore,
    training: Training,
    measure: Measure,
    workers: Workers,
    on_epoch: Callable[[Epoch], None],
) -> Blend:
    """All workers train the network together. The first then grows the trees alone."""
    parts: dict[str, Part] = {}
    notes = []
    if training.learner != "trees":
        parts["network"] = fit_network(lists, held_out, training, measure, workers, on_epoch)
    if training.learner != "network" and workers.index == 0:
        held_out = held_out.unsharded()
        parts["trees"] = trees = fit_trees(lists.unsharded(), held_out, training, measure)
        notes += trees.notes
    shares, factors = dict.fromkeys(parts, 1.0), dict[str, float]()
    if len(parts) == 2:
        shares, factors = _weighed(parts, held_out, measure)
        notes += [
            "Only the trees keep the directions of --monotone, so the blend may not. For a "
            "guarantee, pass --learner trees."
        ] * bool(training.monotone)
    return Blend(parts, factors, {"name": training.learner, "shares": shares, "notes": notes})


def _weighed(
    parts: dict[str, Part], held_out: ListStore, measure: Measure
) -> tuple[dict[str, float], dict[str, float]]:
    """The parts' shares, once each has unit spread within lists, and the factors that give this."""
    specs = input_specs(held_out.signals.width, held_out.signals.slots)
    scorers = [
        tf.function(part.score, input_signature=specs, autograph=False) for part in parts.values()
    ]
    columns, count = [], 0
    for documents, sizes in map(collate, held_out.batches()):
        scores = (score(documents.numbers, documents.tokens).numpy() for score in scorers)
        columns.append((documents.labels, documents.boosts, sizes, *scores))
        if (count := count + sizes.sum()) > _MAX_HELD_OUT:
            break
    if not count:
        return dict.fromkeys(parts, 0.5), {}
    labels, boosts, sizes, *both = map(np.concatenate, zip(*columns))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    spreads = [
        max((one - (np.bincount(owners, one, len(sizes)) / sizes.clip(1))[owners]).std(), 1e-6)
        for one in both
    ]
    first = choose_share(
        both[0] / spreads[0],
        both[1] / spreads[1],
        lambda scores: measure(labels, scores, sizes, boosts if held_out.examination else None),
    )
    shares = dict(zip(parts, (first, 1 - first)))
    return shares, {name: float(shares[name] / spread) for name, spread in zip(parts, spreads)}
