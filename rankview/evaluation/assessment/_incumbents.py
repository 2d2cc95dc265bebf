"""The models that a new one must keep up with, measured on its eval lists as service would."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rankview import cluster
from rankview.errors import DataError
from rankview.evaluation._old_inputs import OldInputs
from rankview.evaluation._scoring_model import ScoringModel, boosts_of
from rankview.evaluation._settings import Evaluation, measure
from rankview.evaluation.metrics._weighted import weighted_mean
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    ListBatch,
    Lists,
    are_among,
    fingerprints_of,
    numbers_of,
    take_packed,
    take_rows,
)


class Incumbent:
    """A model that is served, or was. It may read other features than the new one.

    Attributes:
      inputs: Decodes them from the new model's records, which `stored` declares.
      trained_lists: The fingerprints of those that it learned from, if it has kept them.
      withheld: Its inputs that service does not have, since they are known only after ranking.
    """

    def __init__(
        self,
        ranker: ScoringModel,
        stored: FeatureConfig,
        trained_lists: np.ndarray | None,
        withheld: Sequence[str],
    ) -> None:
        self.ranker = ranker
        self.trained_lists = trained_lists
        self.withheld = withheld
        self.inputs = OldInputs(ranker, stored)

    def scores(self, inputs: ListBatch, labels: np.ndarray) -> np.ndarray:
        """Scores the lists. In a withheld column, each document is as one that nobody clicked."""
        if not self.withheld:
            return self.ranker.scores(inputs)
        unclicked = np.full(len(labels), np.argmax(labels == 0) if len(labels) else 0)
        columns = dict(inputs.columns)
        for feature in inputs.config.examples:
            name = feature.name
            if name in self.withheld:
                columns[name] = take_rows(columns[name], unclicked)
            for index, packed_name in enumerate(feature.columns or ()):
                if packed_name in self.withheld:
                    columns[name] = take_packed(columns[name], index, unclicked)
        return self.ranker.scores(ListBatch(inputs.config, inputs.document_splits, columns))


@dataclasses.dataclass(frozen=True)
class Rematch:
    """The deciding metric of the new model and of an incumbent, on lists that are new to both.

    Attributes:
      left_out: How many eval lists the incumbent was trained on, or None if that is not known.
      obstacle: Why the two cannot be compared, as the end of a sentence about the incumbent.
    """

    ours: float = 0
    theirs: float = 0
    left_out: int | None = None
    withheld: Sequence[str] = ()
    obstacle: str | None = None

    @property
    def loss(self) -> float:
        return self.theirs - self.ours


def rematch(
    ranker: ScoringModel, incumbent: Incumbent, held_out: Lists, evaluation: Evaluation
) -> Rematch:
    """Measures both models on these lists."""
    sums = np.zeros((2, 2, 1))
    lists = Counter[bool]()
    absent = _required_inputs(incumbent)
    work = functools.partial(_rematch_shard, ranker, incumbent, evaluation)
    for shard in cluster.map_shards(work, held_out.shards(), "Comparing"):
        if shard.obstacle:
            return Rematch(obstacle=shard.obstacle)
        sums += shard.sums
        lists += shard.lists
        absent = [feature for feature in absent if feature in shard.absent]

    if absent:
        return Rematch(
            obstacle=f"cannot read this data to be compared (it has no {absent[0].name!r})"
        )
    if not lists[True]:
        return Rematch(obstacle="was trained on all the eval lists, so the two cannot be compared")
    left_out = None if incumbent.trained_lists is None else lists[False]
    return Rematch(weighted_mean(sums[0]), weighted_mean(sums[1]), left_out, incumbent.withheld)


@dataclasses.dataclass
class _ShardMatch:
    absent: list[Feature]
    sums: np.ndarray  # For each model, the total and the weight.
    lists: Counter[bool]  # By whether the incumbent has not seen them.
    obstacle: str | None = None


def _rematch_shard(
    ranker: ScoringModel, incumbent: Incumbent, evaluation: Evaluation, held_out: Lists
) -> _ShardMatch:
    trained = incumbent.ranker.config
    match = _ShardMatch(_required_inputs(incumbent), np.zeros((2, 2, 1)), Counter())
    for records, batch in held_out.batches(ranker.config):
        try:
            inputs = incumbent.inputs.decode(records)
            theirs = incumbent.scores(inputs, batch.labels)
        except DataError as error:
            match.obstacle = f"cannot read this data to be compared ({error})"
            break
        match.absent = [feature for feature in match.absent if _has_no_value(inputs, feature)]
        is_new = np.ones(len(batch), bool)
        if incumbent.trained_lists is not None:
            is_new = ~are_among(fingerprints_of(inputs, batch, trained), incumbent.trained_lists)
        match.lists.update(is_new.tolist())
        boosts = boosts_of(ranker, batch)
        for model, scores in enumerate((ranker.scores(batch), theirs)):
            values = measure(evaluation, batch.labels, scores, batch.list_sizes, boosts)
            match.sums[model] += values[:, is_new].sum(axis=1, keepdims=True)
    return match


def _required_inputs(incumbent: Incumbent) -> list[Feature]:
    """Returns the numbers that every training document had, and so the data must not lack."""
    inputs = incumbent.ranker.config.inputs()
    return [
        feature
        for feature in (*inputs.context, *inputs.examples)
        if feature.dtype != "string"
        and feature.length
        and feature.default_value is None
        and not feature.optional
        and feature.name not in incumbent.withheld
    ]


def _has_no_value(batch: ListBatch, feature: Feature) -> bool:
    return bool(np.isnan(numbers_of(batch, feature)).all())
