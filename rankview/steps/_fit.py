"""From lists to a model in memory."""

import functools
from collections.abc import Callable

import numpy as np

from rankview import cluster
from rankview.console import log
from rankview.evaluation import Evaluation, measure
from rankview.learners import (
    LARGE_DATA,
    Epoch,
    LearnerLists,
    ListStore,
    Measure,
    Plan,
    SpreadLists,
    Training,
    Workers,
    find_examination,
    fit,
)
from rankview.model import Examination, FittedModel
from rankview.records import Lists, Splits
from rankview.signals import Signals, learn_statistics
from rankview.steps._split import bounded


class LearnerView:
    """How the learners see lists: by the signals and the position bias of the training lists."""

    def __init__(
        self, lists: Lists, signals: Signals, training: Training, workers: Workers
    ) -> None:
        self._signals = signals
        self._shard = (workers.index, workers.count)
        self.examination: Examination | None = None
        if signals.config.with_role("position"):
            # From all lists, and not from this worker's, so that the workers agree.
            self.examination = find_examination(
                lists, signals.config, training.given_propensities, signals.numbers_apart_from_list
            )
        # In a click log many lists have no click. They have no order to learn, but a pointwise
        # loss learns from them all the same.
        is_pointwise = training.loss.startswith(("mean_squared", "sigmoid"))
        self._keep_unclicked = self.examination is None or is_pointwise

    def lists_in(self, lists: Lists) -> ListStore:
        return ListStore(lists, self._signals, self._shard, self.examination, self._keep_unclicked)

    def spread_lists_in(self, lists: Lists) -> SpreadLists:
        return SpreadLists(
            lists, self._signals, self._shard, self.examination, self._keep_unclicked
        )

    def all_lists_in(self, lists: Lists) -> ListStore:
        """Keeps the lists without a click too, so that each record has its list."""
        return ListStore(lists, self._signals, self._shard, self.examination)

    def measure_by(self, evaluation: Evaluation) -> Measure:
        """Returns the deciding metric, corrected for position if the data is a click log."""
        return functools.partial(_deciding_metric, evaluation, self.examination is not None)


def _deciding_metric(
    evaluation: Evaluation,
    is_corrected: bool,
    labels: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    boosts: np.ndarray,
) -> np.ndarray:
    return measure(evaluation, labels, scores, sizes, boosts if is_corrected else None)


def _learner_lists(
    view: LearnerView, train: Lists, held_out: Lists
) -> tuple[LearnerLists, LearnerLists]:
    """Returns the lists in this process, unless the trees are to grow on a cluster's workers."""
    workers = cluster.current()
    if workers and workers.is_own:
        log.info(
            "The model is trained in this process, since LightGBM's workers would open their "
            "ports to other machines."
        )
    elif workers:
        spread = view.spread_lists_in(train)
        if spread.documents >= LARGE_DATA:
            return spread, view.spread_lists_in(held_out)
        log.info(
            "The model is trained in this process, which is quicker for under %s documents.",
            f"{LARGE_DATA:,}",
        )
    return view.lists_in(train), view.lists_in(held_out)


def fit_splits(
    splits: Splits,
    signals: Signals,
    training: Training,
    evaluation: Evaluation,
    workers: Workers,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
    plan: Plan | None = None,
) -> tuple[FittedModel, Plan]:
    """Trains on `splits["train"]`, and stops early on `splits["eval"]` unless there is a plan."""
    view = LearnerView(splits["train"], signals, training, workers)
    lists, held_out = _learner_lists(view, splits["train"], bounded(splits["eval"]))
    if workers.count > 1:
        print(
            f"Worker {workers.index} of {workers.count} trains on {lists.count} lists.", flush=True
        )
    return fit(lists, held_out, training, view.measure_by(evaluation), workers, on_epoch, plan)


def refit(
    first: FittedModel,
    plan: Plan,
    splits: Splits,
    training: Training,
    evaluation: Evaluation,
    workers: Workers,
) -> FittedModel:
    """Trains on the eval lists too, with the first model's epochs, trees and shares."""
    lists = splits["train"] + splits["eval"]
    signals = Signals(first.config, learn_statistics(lists, first.config), training.list_signals)
    together = {"train": lists, "eval": splits["eval"]}
    model, _ = fit_splits(together, signals, training, evaluation, workers, plan=plan)
    return model
