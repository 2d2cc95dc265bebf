"""Deals lists into the folds of a cross-validation, by the rule that `run` would hold them out by.

by group   | test | train ........ |        by time   | train | test |
           | train | test | train  |                  | train ...... | test |
"""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence

import numpy as np

from rankview.errors import DataError, plural
from rankview.features import FeatureConfig
from rankview.records import (
    DEFAULT_SPLIT,
    Choice,
    ReadPoints,
    Record,
    RecordWriter,
    choose_rule,
    divide,
    read_as_elwc,
    read_points,
    without_strays,
)

TESTED_LISTS = "tested"  # The file that holds the lists that some fold tests, in their order.
_PARTS = ("train", "eval", "test")
_TEST = _PARTS.index("test")
_UNUSED = -1
_LEAST_QUERIES_A_FOLD = 2


class Folds:
    """What each list is in each fold. The lists that are the same in all share a file: a pile.

    Attributes:
      count: The number of folds. By time there may be too few different times for all.
      tested_by: For each of the tested lists, the fold that tests it.
      sentence: The rule, for the user.
    """

    def __init__(
        self,
        files: list[str],
        config: FeatureConfig,
        transposed: bool,
        count: int,
        split_by: str | None,
    ) -> None:
        self._read_records = functools.partial(read_as_elwc, files, config, transposed)
        read = functools.cache(functools.partial(read_points, files, config, transposed))
        choice = choose_rule(config, read, split_by)
        is_by_time = choice.rule.by == "time"
        tested_by = _forward(choice, count) if is_by_time else _all_around(choice, count)
        self.count = int(tested_by.max()) + 1

        parts = np.full((len(tested_by), self.count), _UNUSED, np.int8)
        for fold in range(self.count):
            is_learned = tested_by < fold if is_by_time else tested_by != fold
            inner_rule = None if is_by_time else choice.rule.by
            parts[is_learned, fold] = _train_or_eval(config, read, is_learned, inner_rule)
            parts[tested_by == fold, fold] = _TEST
        self._parts_of_pile, pile_of_list = np.unique(parts, axis=0, return_inverse=True)
        self._pile_of_list = pile_of_list.ravel()
        self._is_tested = tested_by != _UNUSED
        self.tested_by = tested_by[self._is_tested]
        self.sentence = _sentence(choice, self.count, int((~self._is_tested).sum()))

    def write(self, out: str) -> None:
        """Writes a file for each pile, and one of all tested lists."""
        write_piles(
            self._read_records(), self._pile_of_list, pile_files(out, len(self._parts_of_pile))
        )
        with RecordWriter(os.path.join(out, TESTED_LISTS)) as writer:
            for record, is_tested in zip(self._read_records(), self._is_tested):
                if is_tested:
                    writer.write([bytes(record.data)])

    def splits(self, folder: str, fold: int) -> dict[str, list[str]]:
        """Returns the files in `folder` that are train, eval and test in a fold."""
        files = pile_files(folder, len(self._parts_of_pile))
        return {
            name: [files[pile] for pile in np.flatnonzero(self._parts_of_pile[:, fold] == part)]
            for part, name in enumerate(_PARTS)
        }


def write_piles(records: Iterator[Record], pile_of_list: np.ndarray, files: Sequence[str]) -> None:
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(RecordWriter(path)) for path in files]
        for record, pile in zip(records, pile_of_list.tolist()):
            writers[pile].write([bytes(record.data)])


def even_parts(choice: Choice, count: int) -> np.ndarray:
    """Returns each list's number among so many parts of equal size."""
    shares = dict.fromkeys(map(str, range(count)), 1)
    return divide(choice, shares, is_even=True).numbers_at(choice.points)


def pile_files(folder: str, count: int) -> list[str]:
    return [os.path.join(folder, f"pile-{pile}") for pile in range(count)]


def _all_around(choice: Choice, count: int) -> np.ndarray:
    queries = len(np.unique(choice.points))
    if queries < _LEAST_QUERIES_A_FOLD * count:
        raise DataError(
            f"{plural(queries, 'query')} cannot fill {count} folds. "
            f"Each needs {_LEAST_QUERIES_A_FOLD}. Use fewer folds, or more data."
        )
    return even_parts(choice, count)


def _forward(choice: Choice, count: int) -> np.ndarray:
    """Cuts the time into one period more than there are folds. No fold tests the first."""
    times = len(np.unique(without_strays(choice.points)))
    return even_parts(choice, max(min(count + 1, times), 2)) - 1


def _train_or_eval(
    config: FeatureConfig, read: ReadPoints, is_learned: np.ndarray, split_by: str | None
) -> np.ndarray:
    """Holds out the lists that stop a fold's training."""
    choice = choose_rule(config, lambda rule: read(rule)[is_learned], split_by)
    points = choice.points
    if choice.rule.by == "time":  # All lists without a time are in each fold.
        points = np.maximum(points, points[np.isfinite(points)].min(initial=np.inf))
    return divide(choice._replace(points=points), DEFAULT_SPLIT, is_even=True).numbers_at(points)


def _sentence(choice: Choice, count: int, untested: int) -> str:
    folds = plural(count, "fold")
    if choice.rule.by != "time":
        return f"Split by {choice.rule.by} into {folds}, {choice.reason}."
    return (
        f"Split by time into {folds}, {choice.reason}. Each is scored by a model of the lists "
        f"before it, so the earliest {plural(untested, 'list')} got no scores."
    )
