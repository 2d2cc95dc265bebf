"""The profiles of a run's splits: the one that its model keeps, and those that the gate checks."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from rankview.errors import DataError
from rankview.evaluation._ranker import Ranker
from rankview.evaluation.drift._comparing import find_faults, largest_movements
from rankview.evaluation.drift._profile import Profile
from rankview.evaluation.drift._profiling import profile_of
from rankview.evaluation.results._drift import Drift, Fault
from rankview.evaluation.results._result import Importance
from rankview.features import FeatureConfig, with_gaps_allowed, with_inputs_of
from rankview.records import BatchDecoder, EvenSample, Record, read_as_elwc

_SAMPLE_BYTES = 2**26
_SAMPLE_LISTS = 6000


def training_profile(
    ranker: Ranker, splits: Mapping[str, list[str]], importance: Importance
) -> Profile:
    """Describes the training split, and how the model does on lists that it has not learned."""
    decoder = BatchDecoder(ranker.config)
    profile = profile_of([decoder.decode(_sample(splits["train"], ranker.config))])
    held_out = decoder.decode(_sample(splits["eval"], ranker.config))
    agreement = profile_of([held_out], ranker.scores(held_out)).agreement
    return dataclasses.replace(profile, agreement=agreement, importance=importance)


def drift_of_splits(
    splits: Mapping[str, list[str]],
    config: FeatureConfig,
    served: Ranker,
    old: Profile,
    withheld: Sequence[str] = (),
) -> Drift:
    """Compares a run's data, which `config` declares, with the profile of the served model."""
    old = _without_retired(old, config, withheld)
    profiles = {place: _profile(files, config, served) for place, files in _parts(splits)}
    faults: dict[tuple[str, ...], Fault] = {}
    for place, profile in profiles.items():
        for fault in find_faults(old, profile):
            subject = tuple(sorted(fault.features))
            earlier = faults.get(subject)
            if earlier is None or (fault.is_serious and not earlier.is_serious):
                faults[subject] = dataclasses.replace(fault, place=place)

    serious = [fault for fault in faults.values() if fault.is_serious]
    place = serious[0].place if serious else next(iter(profiles))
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


def _parts(splits: Mapping[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Yields the parts that are checked apart, since one bad day is a small share of a window.

    The files of a split come span by span, oldest first.
    """
    train = splits["train"]
    yield "the training data", train
    both = train + splits["eval"]
    newest = [path for path in both if _span_of(path) == _span_of(both[-1])]
    if len(newest) < len(both) and newest != splits["eval"]:
        yield "the newest span", newest
    yield "the eval data", splits["eval"]


def _span_of(shard: str) -> tuple[str, ...]:
    """Each span has a folder of splits or, where several share one, begins its shards' names."""
    split_folder, name = os.path.split(shard)
    return os.path.dirname(split_folder), *re.findall(r"^span-\d+", name)


def _profile(files: list[str], config: FeatureConfig, served: Ranker) -> Profile:
    records = _sample(files, config)
    try:
        scores = served.scores(
            BatchDecoder(with_gaps_allowed(served.config.inputs())).decode(records)
        )
    except DataError:  # The profiles will show which feature it cannot read.
        scores = None
    try:
        batch = BatchDecoder(with_inputs_of(served.config, config)).decode(records)
    except DataError:
        batch = BatchDecoder(config).decode(records)
    return profile_of([batch], scores)


def _sample(files: list[str], config: FeatureConfig) -> list[Record]:
    sample: EvenSample[Record] = EvenSample()
    for record in read_as_elwc(files, config):
        copy = record._replace(data=bytes(record.data))  # A view would pin its block.
        sample.add(copy, cost=max(record.size / _SAMPLE_BYTES, 1 / _SAMPLE_LISTS))
    return sample.items


def _median(quantiles: list[float]) -> float:
    return quantiles[len(quantiles) // 2]
