"""The rows of all of a cluster's workers as one. Each call goes to every worker's `Share`."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from rankview.cluster import Team
from rankview.errors import RankviewError
from rankview.learners._lists import Measure
from rankview.learners._settings import Training
from rankview.learners._spread_lists import SpreadLists
from rankview.learners.trees._rows import MAX_VALIDATION_NUMBERS, Sowing
from rankview.learners.trees._samples import Census, Sample
from rankview.learners.trees._share import Share, Work
from rankview.model import Forest, TreeInputs

Result = TypeVar("Result")

_BINNING_NUMBERS = 2**22
_BINNING_ROWS = (20_000, 200_000)


class SpreadRows:
    """Is both the `TreeRows` and, since the workers grow one forest at a time, its `Growth`."""

    forests_at_once = 1
    trees_a_call = 10

    def __init__(
        self,
        team: Team,
        lists: SpreadLists,
        held_out: SpreadLists,
        training: Training,
        measure: Measure,
    ) -> None:
        self._team = team
        count = len(team.members)
        work = Work(lists, held_out, training, measure, MAX_VALIDATION_NUMBERS // count)
        team.map(
            functools.partial(Share, work),
            lists.source.in_equal_runs(count),
            held_out.source.in_equal_runs(count),
            [member.memory for member in team.members],
        )
        censuses = self._all(Share.census)
        self.census = functools.reduce(Census.plus, censuses)
        self.memory = min(self._all(operator.attrgetter("memory")))
        if self.census.documents:  # LightGBM takes no worker without rows.
            team.keep_only([census.documents > 0 for census in censuses])
        self.validation = Sample.joined(self._all(Share.validation))
        if not len(self.validation.labels):
            self._all(Share.validate_on_training_lists)
            self.validation = Sample.joined(self._all(Share.validation))

    @property
    def worker_count(self) -> int:
        return len(self._team.members)

    def use(self, inputs: TreeInputs) -> None:
        rows = int(np.clip(_BINNING_NUMBERS // inputs.width, *_BINNING_ROWS))
        parts = self._team.start(Share.use, *map(itertools.repeat, (inputs, self.census, rows)))
        self._all(Share.bin_by, *parts)

    def sow(self, sowing: Sowing) -> "SpreadRows":
        endpoints = self._team.map(Share.listen, [member.host for member in self._team.members])
        self._team.map(Share.reach, endpoints[1:] + endpoints[:1])
        self._all(Share.sow, sowing, endpoints)
        return self

    def add_trees(self, count: int) -> int:
        return min(self._all(Share.add_trees, count))

    def quality(self) -> float:
        return sum(self._all(Share.quality))

    def as_text(self, trees: int) -> str:
        """Trees from different rows are equal only if every worker took part."""
        if len(set(self._all(Share.digest, trees, self.worker_count))) > 1:
            raise RankviewError("The workers have grown different trees, and so not together.")
        (text,) = self._team.map(Share.as_text, [trees])
        return text

    def scores(self, forest: Forest) -> np.ndarray:
        return np.concatenate(self._all(Share.scores, forest))

    def _all(self, method: Callable[..., Result], *arguments: Any) -> list[Result]:
        return self._team.map(method, *map(itertools.repeat, arguments))
