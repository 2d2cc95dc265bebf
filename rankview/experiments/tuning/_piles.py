"""Deals the lists into piles: some for the search, and some that it never sees."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankview.errors import DataError
from rankview.experiments._folds import even_parts, pile_files, write_piles
from rankview.features import FeatureConfig
from rankview.records import choose_rule, divide, read_as_elwc, read_points

_PILES_BY_QUERY = 12
_LEAST_QUERIES = 2 * _PILES_BY_QUERY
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


class Piles:
    """The pile of each list, by the rule that `run` would hold lists out by."""

    def __init__(
        self, files: list[str], config: FeatureConfig, transposed: bool, split_by: str | None
    ) -> None:
        self._read_records = functools.partial(read_as_elwc, files, config, transposed)
        choice = choose_rule(
            config, functools.partial(read_points, files, config, transposed), split_by
        )
        self.sentence = f"Split by {choice.rule.by}, {choice.reason}."
        if choice.rule.by == "time":
            self.layout = _BY_TIME
            self._pile_of_list = divide(choice, _SHARES_BY_TIME).numbers_at(choice.points)
            return
        if len(np.unique(choice.points)) < _LEAST_QUERIES:
            raise DataError(
                f"Tuning needs at least {_LEAST_QUERIES} queries. On fewer, use the defaults. "
                "If many lists are of few queries, pass --split-by list."
            )
        self.layout = _ONE_FOLD if len(choice.points) >= _MANY_LISTS else _THREE_FOLDS
        self._pile_of_list = even_parts(choice, _PILES_BY_QUERY)

    def files_in(self, folder: str) -> list[str]:
        return pile_files(folder, self.layout.unseen[-1] + 1)

    def write(self, out: str) -> None:
        write_piles(self._read_records(), self._pile_of_list, self.files_in(out))
