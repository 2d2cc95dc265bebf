"""The profiles of a run's splits: the one that its model keeps, and those that the gate checks."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from rankview import cluster
from rankview.errors import DataError
from rankview.evaluation._old_inputs import OldInputs
from rankview.evaluation._scoring_model import ScoringModel
from rankview.evaluation.drift._faults import find_faults, largest_movements
from rankview.evaluation.drift._profile import Profile
from rankview.evaluation.drift._profiler import profile_of
from rankview.evaluation.results._drift import Drift, Fault
from rankview.evaluation.results._result import Importance
from rankview.features import FeatureConfig
from rankview.records import (
    BatchDecoder,
    EvenSample,
    ListBatch,
    Lists,
    Record,
    Splits,
    take_lists,
)

Result = TypeVar("Result")

_SAMPLE_BYTES = 2**26
_SAMPLE_LISTS = 6000
_TRAINING_DATA = "the training data"
_STRETCHES = ("first", "second", "third", "fourth", "last")
_OF_STRETCHES = ("scale", "dead")
_LEAST_LISTS_A_STRETCH = 15


def training_profile(ranker: ScoringModel, splits: Splits, importance: Importance) -> Profile:
    """Describes the training split, and how the model does on lists that it has not learned."""
    profile = _of_sample(
        splits["train"], functools.partial(_own_profile, ranker.config, importance)
    )
    agreement = _of_sample(splits["eval"], functools.partial(_scored_profile, ranker)).agreement
    return dataclasses.replace(profile, agreement=agreement)


def _own_profile(config: FeatureConfig, importance: Importance, records: list[Record]) -> Profile:
    trained = BatchDecoder(config).decode(records)
    profile = dataclasses.replace(profile_of([trained]), importance=importance)
    # Data that is sorted, say by department, is not the same throughout.
    uneven = {name for fault in _faults_in_stretches(profile, trained) for name in fault.features}
    return dataclasses.replace(profile, uneven=sorted(uneven))


def _scored_profile(ranker: ScoringModel, records: list[Record]) -> Profile:
    held_out = BatchDecoder(ranker.config).decode(records)
    return profile_of([held_out], ranker.scores(held_out), only=())


def drift_of_splits(
    splits: Splits,
    config: FeatureConfig,
    served: ScoringModel,
    old: Profile,
    withheld: Sequence[str] = (),
) -> Drift:
    """Compares a run's data, which `config` declares, with the profile of the served model."""
    old = _without_retired(old, config, withheld)
    profiles = {}
    found: list[Fault] = []
    in_stretches: list[Fault] = []
    for place, lists in _parts(splits):
        in_order = old if place == _TRAINING_DATA else None
        work = functools.partial(_profile_and_stretches, config, served, in_order)
        profiles[place], of_stretches = _of_sample(lists, work)
        in_stretches += of_stretches
        found += [
            dataclasses.replace(each, place=place) for each in find_faults(old, profiles[place])
        ]
    found += in_stretches
    faults: dict[tuple[str, ...], Fault] = {}
    for fault in found:
        subject = tuple(sorted(fault.features))
        earlier = faults.get(subject)
        if earlier is None or (fault.is_serious and not earlier.is_serious):
            faults[subject] = fault

    serious = [fault for fault in faults.values() if fault.is_serious]
    place = serious[0].place if serious and serious[0].place in profiles else _TRAINING_DATA
    shown = profiles[place]
    return Drift(
        faults=list(faults.values()),
        place=place,
        movements=largest_movements(old, shown),
        label_rates=[old.label_rate, shown.label_rate],
        list_sizes=[_median(old.list_sizes), _median(shown.list_sizes)],
    )


def _without_retired(old: Profile, config: FeatureConfig, withheld: Sequence[str]) -> Profile:
    """Leaves out the features that are no inputs now by design, such as a leak or a person's id."""
    retired = {feature.name for feature, _ in config.placed() if not feature.is_input}
    retired.update(withheld)
    features = {name: feature for name, feature in old.features.items() if name not in retired}
    # A model that had a leak agreed with the labels far better than it can now.
    return dataclasses.replace(
        old, features=features, agreement=None if withheld else old.agreement
    )


def _parts(splits: Splits) -> Iterator[tuple[str, Lists]]:
    """Yields the parts that are checked apart, since one bad day is a small share of a window."""
    yield _TRAINING_DATA, splits["train"]
    both = splits["train"] + splits["eval"]
    newest = splits["eval"].spans[-1]
    is_all_of_eval = splits["eval"].spans == [newest] and newest not in splits["train"].spans
    if len(both.spans) > 1 and not is_all_of_eval:
        yield "the newest span", both.of_span(newest)
    yield "the eval data", splits["eval"]


def _profile_and_stretches(
    config: FeatureConfig, served: ScoringModel, old: Profile | None, records: list[Record]
) -> tuple[Profile, list[Fault]]:
    """With the `old` profile, it also looks for faults in each stretch of the records."""
    profile = _profile(records, config, served)
    if old is None or old.uneven is None:
        return profile, []
    kept = {
        name
        for feature, _ in config.inputs().placed()
        for name in feature.columns or [feature.name]
    }
    present = {
        name: old.features[name] for name in old.features if name in kept and name not in old.uneven
    }
    in_order = BatchDecoder(config).decode(records)
    return profile, list(_faults_in_stretches(dataclasses.replace(old, features=present), in_order))


def _profile(records: list[Record], config: FeatureConfig, served: ScoringModel) -> Profile:
    """Describes the served model's inputs as it reads them, beside the new labels."""
    labelled = BatchDecoder(config).decode(records)
    try:
        inputs = OldInputs(served, config).decode(records)
    except DataError:  # The profiles will show which feature it cannot read.
        return profile_of([labelled])
    return profile_of([inputs], served.scores(inputs), [labelled])


def _faults_in_stretches(old: Profile, batch: ListBatch) -> Iterator[Fault]:
    """Yields the changes of unit, and the dead features, of a part of some lists in their order.

    In the whole, a change that came late hides behind the lists from before it.
    """
    for number, lists in enumerate(np.array_split(np.arange(len(batch)), len(_STRETCHES))):
        if len(lists) < _LEAST_LISTS_A_STRETCH:
            return
        for fault in find_faults(old, profile_of([take_lists(batch, lists)])):
            if fault.is_serious and fault.kind in _OF_STRETCHES:
                yield dataclasses.replace(
                    fault, place=f"the {_STRETCHES[number]} fifth of the training data"
                )


def _of_sample(lists: Lists, describe: Callable[[list[Record]], Result]) -> Result:
    if cluster.current():  # Or each file would send a whole sample.
        lists = lists.at_most(_SAMPLE_LISTS - _SAMPLE_LISTS // 10)
    shards = list(enumerate(lists.shards()))
    return cluster.merged_on_a_worker(
        _sample_shard, shards, functools.partial(_described, describe)
    )


def _described(describe: Callable[[list[Record]], Result], *parts: EvenSample[Record]) -> Result:
    sample: EvenSample[Record] = EvenSample()
    for part in parts:
        sample.absorb(part)
    return describe(sample.items)


def _sample_shard(numbered: tuple[int, Lists]) -> EvenSample[Record]:
    shard, lists = numbered
    sample: EvenSample[Record] = EvenSample(seed=shard)
    for record in lists.records():
        copy = record._replace(
            data=bytes(record.data), original=None
        )  # A view would pin its block.
        sample.add(copy, cost=max(record.size / _SAMPLE_BYTES, 1 / _SAMPLE_LISTS))
    return sample


def _median(quantiles: list[float]) -> float:
    return quantiles[len(quantiles) // 2]
