"""Compares a user's lists with what a model was trained on."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from rankview.console import log
from rankview.evaluation import (
    Fault,
    Profile,
    ScoringModel,
    doubtful_features,
    find_faults,
    profile_of,
)
from rankview.records import EvenSample, ListBatch

_SAMPLE_NUMBERS = 2**21
_SAMPLE_DOCUMENTS = 2**16


class DriftWatch:
    """Keeps a sample of the batches that pass, and finds what is broken in it."""

    def __init__(self, trained_on: Profile | None, seed: int = 0) -> None:
        self._trained_on = trained_on
        self._sample: EvenSample[ListBatch] = EvenSample(seed)

    def add(self, batch: ListBatch) -> None:
        numbers = sum(len(column.values) for column in batch.columns.values())
        documents = int(batch.document_splits[-1])
        self._sample.add(batch, cost=max(numbers / _SAMPLE_NUMBERS, documents / _SAMPLE_DOCUMENTS))

    def absorb(self, later: "DriftWatch") -> None:
        self._sample.absorb(later._sample)

    def faults(self, ranker: ScoringModel | None = None) -> list[Fault]:
        """Returns what the gate would refuse, and any category that is mostly unseen.

        With a `ranker`, labels that no longer follow its scores are found too.
        """
        batches = self._sample.items
        old = self._trained_on
        if not batches or old is None:
            return []
        scores = np.concatenate([ranker.scores(batch) for batch in batches]) if ranker else None
        doubtful = None
        if batches[0].config.label is None:
            doubtful = doubtful_features(old, batches)
            if not doubtful:
                return []
            features = {name: seen for name, seen in old.features.items() if name in doubtful}
            old = dataclasses.replace(old, features=features)
        faults = find_faults(old, profile_of(batches, scores, only=doubtful))
        return [fault for fault in faults if fault.is_serious or fault.kind == "unseen"]

    def warn(self) -> None:
        for fault in self.faults():
            log.warning("The data is unlike what the model was trained on: %s.", fault.clause)


def watched(trained_on: Profile | None, batches: Iterable[ListBatch], seed: int = 0) -> DriftWatch:
    watch = DriftWatch(trained_on, seed)
    for batch in batches:
        watch.add(batch)
    return watch
