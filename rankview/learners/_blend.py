"""Fits the learner that was asked for. The result is a weighted sum of one or two parts."""

from collections.abc import Callable

import numpy as np

from rankview.learners._history import Epoch
from rankview.learners._lists import ListStore, Measure
from rankview.learners._settings import Training
from rankview.learners._shares import choose_share
from rankview.learners._workers import Workers
from rankview.learners.trees._fit import fit_trees
from rankview.model import FittedModel, Part
from rankview.records import centred

_MAX_HELD_OUT = 2**20  # Documents that the shares are chosen on.
_LEAST_SPREAD = 1e-6
_MONOTONE_NOTE = (
    "Only the trees keep the directions of --monotone, so the blend may not. For a guarantee, "
    "pass --learner trees."
)


def fit(
    lists: ListStore,
    held_out: ListStore,
    training: Training,
    measure: Measure,
    workers: Workers,
    on_epoch: Callable[[Epoch], None],
) -> FittedModel:
    """Fits a model. All workers train the network, and then the first grows the trees alone."""
    parts: dict[str, Part] = {}
    notes: list[str] = []
    if training.learner != "trees":
        from rankview.learners.network._fit import fit_network  # This loads TensorFlow.

        parts["network"] = fit_network(lists, held_out, training, measure, workers, on_epoch)
    if training.learner != "network" and workers.index == 0:
        held_out = held_out.unsharded()
        parts["trees"], notes = fit_trees(lists.unsharded(), held_out, training, measure)

    shares = dict.fromkeys(parts, 1.0)
    factors: dict[str, float] = {}
    if len(parts) == 2:
        shares, factors = _weigh_parts(parts, held_out, measure)
        if training.monotone:
            notes.append(_MONOTONE_NOTE)
    learner = {"name": training.learner, "shares": shares, "notes": notes}
    return FittedModel(lists.signals, parts, factors, learner, lists.examination)


def _weigh_parts(
    parts: dict[str, Part], held_out: ListStore, measure: Measure
) -> tuple[dict[str, float], dict[str, float]]:
    """Returns the shares of two parts, each at unit spread, and the factors that give them."""
    batches = []
    count = 0
    for documents, sizes in held_out.batches():
        scores = [part.score(documents.inputs) for part in parts.values()]
        batches.append((documents.labels, documents.boosts, sizes, *scores))
        count += documents.size
        if count > _MAX_HELD_OUT:
            break
    if not count:
        return dict.fromkeys(parts, 0.5), {}

    labels, boosts, sizes, first, second = (np.concatenate(arrays) for arrays in zip(*batches))
    spreads = [_spread_within_lists(first, sizes), _spread_within_lists(second, sizes)]
    first_share = choose_share(
        first / spreads[0],
        second / spreads[1],
        lambda scores: measure(labels, scores, sizes, boosts),
    )
    shares = dict(zip(parts, (first_share, 1 - first_share)))
    factors = {name: shares[name] / spread for name, spread in zip(parts, spreads)}
    return shares, factors


def _spread_within_lists(scores: np.ndarray, sizes: np.ndarray) -> float:
    return max(float(centred(scores, sizes).std()), _LEAST_SPREAD)
