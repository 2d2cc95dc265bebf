"""Fits the learner that was asked for. The result is a weighted sum of one or two parts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankview.console import log, named
from rankview.learners._history import Epoch
from rankview.learners._lists import LearnerLists, Measure, in_batches
from rankview.learners._prospects import network_prospect
from rankview.learners._settings import Training, asks_for_network
from rankview.learners._shares import choose_share
from rankview.learners._workers import Workers
from rankview.learners.trees._fit import ForestPlan, fit_trees
from rankview.model import FittedModel, Part
from rankview.records import centred

_MAX_HELD_OUT = 2**20  # Documents that the shares are chosen on.
_LEAST_SPREAD = 1e-6


class Plan(NamedTuple):
    """All that the eval split has decided, so that a fit on more lists can do without one."""

    learner: str
    epochs: int | None = None
    forests: ForestPlan | None = None
    network_share: float | None = None


def fit(
    lists: LearnerLists,
    held_out: LearnerLists,
    training: Training,
    measure: Measure,
    workers: Workers,
    on_epoch: Callable[[Epoch], None],
    plan: Plan | None = None,
    network: Part | None = None,
) -> tuple[FittedModel, Plan]:
    """Fits a model. All workers train the network, and then the first grows the trees alone.

    With the `plan` of an earlier fit, `held_out` only sets the scale of the scores. `network`
    is one that was trained on the same lists before.
    """
    plan = plan or Plan(learner_for(lists, training, workers))
    parts: dict[str, Part] = {}
    notes: list[str] = []
    if plan.learner != "trees" and network is not None:
        parts["network"] = network
    elif plan.learner != "trees":
        from rankview.learners.network._fit import fit_network  # This loads TensorFlow.

        own_lists = lists.at_hand()
        if own_lists is not lists:
            notes += _say_where_network_trains(own_lists, lists, workers)
        parts["network"], epochs = fit_network(
            own_lists, held_out.at_hand(), training, measure, workers, on_epoch, plan.epochs
        )
        plan = plan._replace(epochs=epochs)
    if plan.learner != "network" and workers.index == 0:
        lists = lists.unsharded()
        held_out = held_out.unsharded()
        trees = fit_trees(lists, held_out, training, measure, plan.forests)
        parts["trees"] = trees.trees
        notes += trees.notes
        plan = plan._replace(forests=trees.plan)

    shares = dict.fromkeys(parts, 1.0)
    factors: dict[str, float] = {}
    if len(parts) == 2:
        usual_share = network_prospect(lists).usual_share
        shares, factors = _weigh_parts(parts, held_out, measure, usual_share, plan.network_share)
        plan = plan._replace(network_share=shares["network"])
        if training.monotone:
            notes.append(
                f"Only the trees keep the directions of {named('monotone')}, so the blend may not. "
                f"For a guarantee, pass {named('learner', 'trees')}."
            )
    learner = {"name": plan.learner, "shares": shares, "notes": notes}
    return FittedModel(lists.signals, parts, factors, learner, lists.examination), plan


def _say_where_network_trains(
    own_lists: LearnerLists, lists: LearnerLists, workers: Workers
) -> list[str]:
    """Returns a note for the report if it has to do with a sample."""
    if workers.count > 1:
        log.info("The network trains on the %d workers of TF_CONFIG.", workers.count)
        return []
    if own_lists.count == lists.count:
        log.info("The network trains in this process, on all lists.")
        return []
    return [
        f"The network was trained in one process, on a sample of {own_lists.count:,} of the "
        f"{lists.count:,} lists. For all of them, start the training on the workers of TF_CONFIG."
    ]


def learner_for(lists: LearnerLists, training: Training, workers: Workers) -> str:
    """Returns the learner, which by default is the trees alone where a network is of no use."""
    if training.learner_name != "blend" or asks_for_network(training) or workers.count > 1:
        return training.learner_name
    reason = network_prospect(lists).reason_to_skip
    if reason is None:
        return "blend"
    log.info(
        "The network is left out, since it seldom helps with %s and no text. To train it all the "
        f"same, pass {named('learner', 'blend')}.",
        reason,
    )
    return "trees"


def _weigh_parts(
    parts: dict[str, Part],
    held_out: LearnerLists,
    measure: Measure,
    usual_share: float,
    share: float | None,
) -> tuple[dict[str, float], dict[str, float]]:
    """Returns the shares of two parts, each at unit spread, and the factors that give them.

    `share` is the network's, if it is decided already.
    """
    batches = []
    count = 0
    for documents, sizes in in_batches(held_out.lists()):
        scores = [part.score(documents.inputs) for part in parts.values()]
        batches.append((documents.labels, documents.boosts, sizes, *scores))
        count += documents.size
        if count > _MAX_HELD_OUT:
            break
    if not count:
        return dict.fromkeys(parts, 0.5), {}

    labels, boosts, sizes, network, trees = (np.concatenate(arrays) for arrays in zip(*batches))
    spreads = [_spread_within_lists(network, sizes), _spread_within_lists(trees, sizes)]
    if share is None:
        share = choose_share(
            network / spreads[0],
            trees / spreads[1],
            lambda scores: measure(labels, scores, sizes, boosts),
            usual_share,
        )
    shares = dict(zip(parts, (share, 1 - share)))
    factors = {name: shares[name] / spread for name, spread in zip(parts, spreads)}
    return shares, factors


def _spread_within_lists(scores: np.ndarray, sizes: np.ndarray) -> float:
    return max(float(centred(scores, sizes).std()), _LEAST_SPREAD)
