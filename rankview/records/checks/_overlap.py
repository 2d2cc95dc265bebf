"""Finds the held-out lists that are training lists too."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankview import cluster
from rankview.console import named
from rankview.features import FeatureConfig
from rankview.records._division import by_time
from rankview.records._fingerprints import read_fingerprints
from rankview.records.checks._counts import FileScan
from rankview.records.checks._findings import Finding
from rankview.records.io._lists import Lists

_BY_CHANCE = 5  # Lists, beyond twice what the repeats within the training data lead one to expect.


class Marks(NamedTuple):
    """What each of some lists is known by. Without a time in the config, the times are 0."""

    fingerprints: np.ndarray
    times: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Marks"]) -> "Marks":
        return cls(*map(np.concatenate, zip(*parts)))


ReadMarks = Callable[[Sequence[FileScan]], Marks]


def marks_of(lists: Lists, config: FeatureConfig) -> Marks:
    fingerprints = read_fingerprints(lists, config)
    if not config.with_role("time"):
        return Marks(fingerprints, np.zeros(len(fingerprints)))
    return Marks(fingerprints, lists.points(by_time(config)))


def read_marks(config: FeatureConfig, transposed: bool, scans: Sequence[FileScan]) -> Marks:
    lists = Lists.in_files([scan.path for scan in scans], config, transposed)
    work = functools.partial(marks_of, config=config)
    return Marks.joined(cluster.map_shards(work, lists.shards(), "Comparing"))


def overlaps(splits: Mapping[str, Sequence[FileScan]], read: ReadMarks) -> Iterator[Finding]:
    """Yields an error for each split with lists that have a training list's id and values."""
    held_out = {split: scans for split, scans in splits.items() if split != "train" and scans}
    if not held_out or not splits.get("train"):
        return

    train = read(splits["train"])
    trained, counts = np.unique(train.fingerprints, return_counts=True)
    # A log without ids has equal impressions, and so has its next day.
    repeat_rate = counts[counts > 1].sum() / max(counts.sum(), 1)

    for split, scans in held_out.items():
        lists = read(scans)
        is_shared = np.isin(lists.fingerprints, trained)
        is_shared &= lists.times <= train.times.max(initial=-np.inf)
        shared = int(is_shared.sum())
        expected = 2 * repeat_rate * len(is_shared) + _BY_CHANCE if repeat_rate else 0
        if shared > expected or (shared and is_shared.all()):
            yield _overlap(split, scans, is_shared)


def _overlap(split: str, scans: Sequence[FileScan], is_shared: np.ndarray) -> Finding:
    number = int(is_shared.argmax())
    for scan in scans:
        if number < scan.lists:
            break
        number -= scan.lists
    subject = "a list"
    if len(scan.queries) == scan.lists:
        subject = f"query {scan.queries[number].decode(errors='backslashreplace')!r:.80}"
    remedy = (
        "It has the same documents and labels there, and a model's figure on its own lists says "
        "nothing of new ones. Take such lists out of one side, or pass all the data as "
        f"{named('train')}."
    )
    message = f"{subject} is in both train and {split}"
    count = int(is_shared.sum())
    return Finding("error", "query_overlap", message, remedy, scan.path, number + 1, count=count)
