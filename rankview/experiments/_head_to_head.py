"""Two models on the same lists: which is better, and which queries changed."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankview import report
from rankview.console import log, named
from rankview.errors import DataError, UsageError, plural
from rankview.evaluation import (
    Evaluation,
    Lead,
    SplitResult,
    assess_lists,
    check_slices,
    measure,
    suited_to,
)
from rankview.features import Feature, FeatureConfig, worths_of, worths_text
from rankview.model import Examination
from rankview.records import (
    Column,
    ListBatch,
    are_among,
    fingerprints_of,
    row_keys,
    splits_of,
    take_lists,
    times_of,
)
from rankview.serving import (
    AnyModel,
    LabelledLists,
    Version,
    labelled_lists,
    lists_to_score,
    version_of,
)

_OF_MEASURING = ("label", "judgments", "unjudged", "position", "group", "time", "baseline")


@dataclasses.dataclass(frozen=True)
class HeadToHead:
    """In `result`, the second model is the `model` and the first is the `previous_model`."""

    models: list[str]
    metric: str
    result: SplitResult
    left_out: int  # The lists that either model was trained on, or has counted.

    @property
    def lead(self) -> Lead:
        """The second model's lead over the first."""
        return self.result.deciding.baselines["previous_model"].lead

    @property
    def means(self) -> list[dict[str, float]]:
        """The metrics of each model."""
        standings = self.result.deciding
        return [standings.baselines["previous_model"].means, standings.model]

    @property
    def summary(self) -> str:
        first, second = self.models
        before, after = (means[self.metric] for means in self.means)
        corrected = " (corrected for position)" if self.result.corrected else ""
        figures = (
            f"{self.metric}{corrected} is {after:.4f} for {second}, against {before:.4f} for "
            f"{first}: a lead of {self.lead.value:+.4f} ({self.lead.interval_text()})."
        )
        if not self.left_out:
            return figures
        return f"{figures} Left out: {plural(self.left_out, 'list')} that a model has seen."

    def page(self) -> str:
        titles = {
            "previous_model": self.models[0],
            "model": self.models[1],
            "random": "Random order",
            "logged_order": "Logged order",
            "baseline": "Production scores",
        }
        return report.render_comparison(self.result, self.metric, titles, self.summary)

    def to_json(self) -> dict[str, Any]:
        changes = self.result.changes
        return {
            "models": self.models,
            "metric": self.metric,
            "is_corrected": self.result.corrected is not None,
            "lists": self.result.counts.lists,
            "left_out": self.left_out,
            "metrics": self.means,
            "lead": self.lead.value,
            "interval": [self.lead.low, self.lead.high],
            "changes": changes.to_json() if changes else None,
        }


def compare_models(
    models: Sequence[AnyModel], data: Any, evaluation: Evaluation, columns: Mapping[str, Any]
) -> HeadToHead:
    """Scores the lists with both models, each of which reads them as it did in training."""
    if len(models) != 2:
        raise UsageError(f"{named('on')} compares two models, got {len(models)}.")
    first, second = (version_of(model) for model in models)
    titles = [
        os.fspath(model) if isinstance(model, str | os.PathLike) else f"the {ordinal} model"
        for model, ordinal in zip(models, ("first", "second"))
    ]
    for title, version in zip(titles, (first, second)):
        if version.known_lists is None:
            log.warning(
                "%s does not say which lists it was trained on, so none is left out.", title
            )

    if worths_of(first.config) != worths_of(second.config):
        labels = worths_text(worths_of(second.config)) or "its one label"
        log.warning("Both are measured as %s was trained, by %s.", titles[1], labels)

    with _lists_to_measure(data, second, evaluation, columns) as lists:
        rival = _score_all(data, first, lists, columns)
        is_known = [_are_known(batch, batch, second) for batch in lists.read_batches()]
        is_new = ~(np.concatenate(is_known) | rival.is_known)
        if not is_new.any():
            raise DataError(
                f"The models were trained on all {plural(len(is_new), 'list')} here, or have "
                "counted their clicks, so the figures would flatter them. Compare on newer lists."
            )
        metric, result = _measure(
            lists._replace(read_batches=lambda: _only(lists.read_batches(), is_new)),
            second,
            evaluation,
            rival.scores[is_new.repeat(rival.sizes)],
            second.ranker.examination or first.ranker.examination,
        )
    return HeadToHead(titles, metric, result, left_out=int((~is_new).sum()))


def measure_on(
    data: Any, version: Version, evaluation: Evaluation, columns: Mapping[str, Any]
) -> SplitResult:
    """Returns a model's figures on labelled data."""
    with _lists_to_measure(data, version, evaluation, columns) as lists:
        _, result = _measure(lists, version, evaluation, None, version.ranker.examination)
    return result


def deciding_values(
    data: Any, version: Version, evaluation: Evaluation, columns: Mapping[str, Any]
) -> np.ndarray:
    """Returns the deciding metric of each list, as `[2, lists]` weighted values and weights."""
    ranker = version.ranker
    with _lists_to_measure(data, version, evaluation, columns) as lists:
        evaluation, examination = _for_positions(lists, evaluation, ranker.examination)
        by_batch = [
            measure(
                evaluation,
                batch.labels,
                ranker.scores(batch),
                batch.list_sizes,
                examination.boosts(batch) if examination else None,
            )
            for batch in lists.read_batches()
        ]
    return np.concatenate(by_batch, axis=1)


@contextlib.contextmanager
def _lists_to_measure(
    data: Any, version: Version, evaluation: Evaluation, columns: Mapping[str, Any]
) -> Iterator[LabelledLists]:
    with labelled_lists(data, version.config, version.expected, version.counts, **columns) as lists:
        if lists.config.label is None:
            raise DataError(
                f"The data has no labels to measure by. Name their column with {named('label')}, "
                f"or join them with {named('judgments')}."
            )
        check_slices(lists.config, evaluation.slices)
        yield lists


def _measure(
    lists: LabelledLists,
    version: Version,
    evaluation: Evaluation,
    rival_scores: np.ndarray | None,
    examination: Examination | None,
) -> tuple[str, SplitResult]:
    """Returns the deciding metric and the figures, which are corrected if there are positions."""
    evaluation, examination = _for_positions(lists, evaluation, examination)
    result = assess_lists(lists.read_batches, version.ranker, rival_scores, examination, evaluation)
    return evaluation.metric, result


def _for_positions(
    lists: LabelledLists, evaluation: Evaluation, examination: Examination | None
) -> tuple[Evaluation, Examination | None]:
    """Only lists with positions are corrected, and only by a metric that can be."""
    if not examination or not lists.config.with_role("position"):
        return evaluation, None
    return suited_to(lists.config, evaluation), examination


class _Scored(NamedTuple):
    """Each document's score, and each list's size and whether the model has seen it."""

    scores: np.ndarray
    sizes: np.ndarray
    is_known: np.ndarray


def _score_all(
    data: Any, version: Version, labelled: LabelledLists, columns: Mapping[str, Any]
) -> _Scored:
    """Scores the same data as `labelled`, read as this model reads it."""
    outline = _labels_and_ids(labelled)
    parts = []
    first = 0
    for_scoring = {name: value for name, value in columns.items() if name not in _OF_MEASURING}
    with lists_to_score(data, version, **for_scoring) as lists:
        for batch in lists.batches:
            end = first + len(batch)
            if not np.array_equal(batch.list_sizes, outline.list_sizes[first:end]):
                break
            is_known = _are_known(batch, take_lists(outline, np.arange(first, end)), version)
            parts.append((version.ranker.scores(batch), batch.list_sizes, is_known))
            first = end
    if first != len(outline):
        raise DataError(
            "The two models group these rows into different lists. Name them with "
            f"{named('query')}."
        )
    return _Scored(*map(np.concatenate, zip(*parts)))


def _labels_and_ids(lists: LabelledLists) -> ListBatch:
    """Returns all lists as one batch that holds no more than those."""
    sizes = []
    labels = []
    ids: list[bytes] = []
    query_id = lists.config.query_id
    for batch in lists.read_batches():
        sizes.append(batch.list_sizes)
        labels.append(batch.labels)
        ids += row_keys(batch, [query_id]) if query_id else []
    context = [Feature("id", "string", role="id")] if query_id else []
    config = FeatureConfig(context, [], Feature("label", "float32"))
    columns = {"id": Column.of_strings(ids), "label": Column(np.concatenate(labels))}
    return ListBatch(config, splits_of(np.concatenate(sizes)), columns)


def _are_known(inputs: ListBatch, labelled: ListBatch, version: Version) -> np.ndarray:
    """Tells for each list whether a model was trained on it, or has counted its clicks."""
    is_known = np.zeros(len(inputs), bool)
    if version.known_lists:
        fingerprints = fingerprints_of(inputs, labelled, version.config)
        for known in version.known_lists:
            is_known |= are_among(fingerprints, known)
    times = times_of(inputs)
    if version.counts and times is not None:
        is_known |= version.counts.covers(times)
    return is_known


def _only(batches: Iterator[ListBatch], is_kept: np.ndarray) -> Iterator[ListBatch]:
    first = 0
    for batch in batches:
        kept = np.flatnonzero(is_kept[first : first + len(batch)])
        first += len(batch)
        if kept.size:
            yield take_lists(batch, kept)
