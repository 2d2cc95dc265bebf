"""Finds features that look like the rank at which the old ranker showed a document."""

import itertools
import re
from collections.abc import Iterator, Mapping

import numpy as np

from rankview.errors import DataError
from rankview.features import RUN_RANK, Feature, FeatureConfig, folded
from rankview.records.checks._scan import FeatureScan, FileScan, Key
from rankview.records.io._decoder import BatchDecoder
from rankview.records.io._kinds import read_as_elwc
from rankview.records.io._selecting import sized_batches

# Not page_rank or sales_rank, which describe a document.
_NAME = re.compile(
    r"(log|logged|display|displayed|shown|results?|serp|search|impression|orig|original|old"
    r"|prod|production|list|item|doc|click)?(rank|ranking|position|pos|slot)(shown|inlist)?"
)
_SAMPLE_LISTS, _MIN_LISTS, _SHARE = 200, 10, 0.9


def logged_ranks(
    scans: list[FileScan], inputs: Mapping[Key, FeatureScan], transposed: bool
) -> Iterator[tuple[str, str]]:
    """Each feature's name, with the reason."""
    longest = max((size for scan in scans for size in scan.sizes), default=0)
    counting = []
    for (name, in_context), found in inputs.items():
        if (
            in_context
            or found.lengths != [1]
            or "string" in found.dtypes
            or len(found.extremes) < 2
        ):
            continue
        if _NAME.fullmatch(folded(name)):
            yield name, "is named like a rank"
        elif (
            found.extremes[0] in (0, 1)
            and found.extremes[1] - found.extremes[0] == longest - 1 > 1
            and name != RUN_RANK  # That of a TREC run is meant to be a feature.
        ):
            counting.append(Feature(name, found.dtypes[0], -1, 1))
    if not counting:
        return
    config = FeatureConfig([], counting, list_size=None)
    records = itertools.islice(
        read_as_elwc([scan.path for scan in scans], config, transposed), _SAMPLE_LISTS
    )
    try:
        batch = BatchDecoder(config).decode(next(sized_batches(records), []))
    except DataError:  # It is among the errors.
        return
    for feature in counting:
        lists = np.split(batch.values(feature.name), batch.document_splits[1:-1])
        counts_up = [
            one.min() <= 1 and (np.diff(np.sort(one)) == 1).all() for one in lists if len(one) > 1
        ]
        if len(counts_up) >= _MIN_LISTS and np.mean(counts_up) >= _SHARE:
            yield feature.name, "numbers the documents of each list"
