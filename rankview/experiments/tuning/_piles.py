"""Deals the lists into piles: some for the search, and some that it never sees."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rankview.errors import DataError
from rankview.experiments._folds import Folds, TooFewQueries
from rankview.features import FeatureConfig
from rankview.records import Buffer, RecordWriter, read_as_elwc, sized_batches
from rankview.steps import assign_splits, find_time_cuts

_PILES_BY_QUERY = 12
_MANY_LISTS = 3000  # With so many, one fold tells trials apart as well as three do with few.
_SHARES_BY_TIME = {"training": 50, "stopping": 15, "searching": 15, "confirming": 20}


class Fold(NamedTuple):
    """The numbers of the piles that a model learns from, stops on, and is measured on."""

    train: Sequence[int]
    eval: Sequence[int]
    test: Sequence[int]


class Layout(NamedTuple):
    folds: list[Fold]
    unseen: Sequence[int]  # No choice between trials looks at these piles.
    method: str

    @property
    def searched(self) -> range:
        return range(self.unseen[0])


_BY_TIME = Layout(
    [Fold([0], [1], [2])],
    [3],
    "Each trial learned from the earliest lists and was measured on later ones. The latest fifth "
    "was kept from the search.",
)
_ONE_FOLD = Layout(
    [Fold(range(6), [6], [7, 8])],
    [9, 10, 11],
    "Each trial was measured on one held-out set of queries. Another quarter of the queries was "
    "kept from the search.",
)
_THREE_FOLDS = Layout(
    [
        Fold([4, 5, 6, 7, 8], [3], [0, 1, 2]),
        Fold([7, 8, 0, 1, 2], [6], [3, 4, 5]),
        Fold([1, 2, 3, 4, 5], [0], [6, 7, 8]),
    ],
    [9, 10, 11],
    "Each trial was cross-validated by query in three folds. A quarter of the queries was kept "
    "from the search.",
)


def layout_for(config: FeatureConfig, lists: int) -> Layout:
    if config.with_role("time"):
        return _BY_TIME
    return _ONE_FOLD if lists >= _MANY_LISTS else _THREE_FOLDS


def pile_files(folder: str, config: FeatureConfig) -> list[str]:
    count = len(_SHARES_BY_TIME) if config.with_role("time") else _PILES_BY_QUERY
    return [os.path.join(folder, f"pile-{number}") for number in range(count)]


def write_piles(files: list[str], config: FeatureConfig, transposed: bool, out: str) -> None:
    deal = _by_time if config.with_role("time") else _by_query
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(RecordWriter(path)) for path in pile_files(out, config)]
        for pile, record in deal(files, config, transposed):
            writers[pile].write([bytes(record)])


def _by_time(
    files: list[str], config: FeatureConfig, transposed: bool
) -> Iterator[tuple[int, Buffer]]:
    cuts = find_time_cuts(read_as_elwc(files, config, transposed), config, _SHARES_BY_TIME)
    records = read_as_elwc(files, config, transposed)
    for name, record in assign_splits(records, config, _SHARES_BY_TIME, cuts):
        yield list(_SHARES_BY_TIME).index(name), record


def _by_query(
    files: list[str], config: FeatureConfig, transposed: bool
) -> Iterator[tuple[int, Buffer]]:
    try:
        folds = Folds(files, config, transposed, _PILES_BY_QUERY)
    except TooFewQueries:
        raise DataError(
            f"Tuning needs at least {2 * _PILES_BY_QUERY} queries. On fewer, use the defaults."
        ) from None
    for batch in sized_batches(read_as_elwc(files, config, transposed)):
        records = [record.data for record in batch]
        yield from zip(folds.folds_of(records).tolist(), records)
