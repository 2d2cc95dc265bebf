"""Finds features that look like the rank at which the old ranker showed a document."""

import itertools
import re
from collections.abc import Iterator, Mapping

import numpy as np

from rankview.errors import DataError
from rankview.features import RUN_RANK, Feature, FeatureConfig, folded
from rankview.records._batch import ListBatch
from rankview.records.checks._counts import FeatureKey, FeatureScan, FileScan
from rankview.records.io._decoder import BatchDecoder
from rankview.records.io._kinds import read_as_elwc
from rankview.records.io._selecting import sized_batches

# Not page_rank or sales_rank, which describe a document.
_RANK_NAME = re.compile(
    r"(log|logged|display|displayed|shown|results?|serp|search|impression|orig|original|old"
    r"|prod|production|list|item|doc|click)?(rank|ranking|position|pos|slot)(shown|inlist)?"
)
_SAMPLE_LISTS = 200
# A feature must number the documents in this share of the sampled lists, of at least so many.
_MIN_SHARE = 0.9
_MIN_LISTS = 10


def logged_ranks(
    scans: list[FileScan], inputs: Mapping[FeatureKey, FeatureScan], transposed: bool
) -> Iterator[tuple[str, str]]:
    """Yields the name of each input that looks like a rank, with the reason."""
    longest_list = max((size for scan in scans for size in scan.sizes), default=0)
    suspects = []
    for (name, in_context), seen in inputs.items():
        if in_context or not _is_one_number(seen):
            continue
        if _RANK_NAME.fullmatch(folded(name)):
            yield name, "is named like a rank"
        # The rank of a TREC run is meant to be a feature.
        elif _has_range_of_ranks(seen, longest_list) and name != RUN_RANK:
            suspects.append(Feature(name, seen.dtypes[0], default_value=-1, length=1))
    if not suspects:
        return
    sample = _read_sample(scans, suspects, transposed)
    if sample is None:
        return
    for feature in suspects:
        if _numbers_most_lists(sample, feature.name):
            yield feature.name, "numbers the documents of each list"


def _is_one_number(seen: FeatureScan) -> bool:
    return seen.lengths == [1] and "string" not in seen.dtypes and len(seen.extremes) >= 2


def _has_range_of_ranks(seen: FeatureScan, longest_list: int) -> bool:
    """Returns whether the values span just what numbering the longest list from 0 or 1 would."""
    lowest, highest = seen.extremes
    return lowest in (0, 1) and longest_list > 2 and highest - lowest == longest_list - 1


def _read_sample(
    scans: list[FileScan], features: list[Feature], transposed: bool
) -> ListBatch | None:
    """Decodes these features of the first lists. Returns None if that fails."""
    config = FeatureConfig(examples=features, list_size=None)
    records = read_as_elwc([scan.path for scan in scans], config, transposed)
    batches = sized_batches(itertools.islice(records, _SAMPLE_LISTS))
    try:
        return BatchDecoder(config).decode(next(batches, []))
    except DataError:  # It is among the errors.
        return None


def _numbers_most_lists(sample: ListBatch, name: str) -> bool:
    lists = np.split(sample.values(name), sample.document_splits[1:-1])
    verdicts = [_counts_up(values) for values in lists if len(values) > 1]
    return len(verdicts) >= _MIN_LISTS and bool(np.mean(verdicts) >= _MIN_SHARE)


def _counts_up(values: np.ndarray) -> bool:
    """Returns whether the values, once sorted, rise in steps of one from 1 or less."""
    return bool(values.min() <= 1 and (np.diff(np.sort(values)) == 1).all())
