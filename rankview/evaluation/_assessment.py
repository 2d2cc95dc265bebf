"""How good an exported model is, beside the baselines, and why: the content of metrics.json."""

import dataclasses
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rankview.errors import DataError
from rankview.evaluation import _metrics
from rankview.evaluation._importance import permutation_importance
from rankview.evaluation._naming import Ranker, as_text, name_scores
from rankview.evaluation._settings import Evaluation, measure
from rankview.evaluation._slices import slice_values
from rankview.features import FeatureConfig
from rankview.records import (
    BatchDecoder,
    ListBatch,
    Record,
    natural_order,
    read_as_elwc,
    select_records,
    sized_batches,
)

FORMAT_VERSION = 1
_RESAMPLES = 2000
_SAMPLE_BYTES = 2**25
_WORST_LISTS, _SHOWN_DOCUMENTS, _SHOWN_SLICES = 8, 8, 20


class _Signal(NamedTuple):
    """One numeric column used as the score."""

    title: str
    column: int
    sign: int

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        values = self.sign * matrix[:, self.column]
        return np.where(np.isnan(values), -np.inf, values)


def assess(
    ranker: Ranker,
    files: Mapping[str, list[str]],
    evaluation: Evaluation,
    previous: Ranker | None,
) -> dict[str, Any]:
    """Reads each split once. The best single feature is chosen on `train` alone."""
    config = ranker.config
    signal = _best_signal(_sample(files["train"], config), evaluation)
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "metric": evaluation.metric,
        "conventions": _metrics.conventions(evaluation.no_relevant),
        "best_feature": signal and signal.title,
    }
    for split in (split for split in files if split != "train"):
        collector = _Collector(ranker, previous if split == "eval" else None, signal, evaluation)
        for records, batch in _batches(files[split], config):
            collector.add(records, batch)
        result[split] = collector.model_means()
        for section, content in collector.sections().items():
            result.setdefault(section, {})[split] = content
    result["importance"] = permutation_importance(ranker, files["eval"], evaluation)
    return result


def _batches(files: list[str], config: FeatureConfig) -> Iterator[tuple[list[Record], ListBatch]]:
    decoder = BatchDecoder(config)
    return ((batch, decoder.decode(batch)) for batch in sized_batches(read_as_elwc(files, config)))


def _sample(files: list[str], config: FeatureConfig) -> ListBatch:
    records = next(sized_batches(select_records(files, config, shuffle_seed=0), _SAMPLE_BYTES))
    return BatchDecoder(config).decode(records)


def _best_signal(batch: ListBatch, evaluation: Evaluation) -> _Signal | None:
    matrix, start, candidates = batch.matrix(), 0, []
    for feature, part in batch.numeric_parts():
        titles = feature.columns or (
            [feature.name]
            if part.shape[1] == 1
            else [f"{feature.name}[{i}]" for i in range(part.shape[1])]
        )
        if feature in batch.config.examples and (feature.columns or len(titles) <= 512):
            for column, title in enumerate(titles, start):
                candidates += [
                    _Signal(title, column, 1),
                    _Signal(f"{title} (lowest first)", column, -1),
                ]
        start += len(titles)

    def quality(signal: _Signal) -> float:
        return _metrics.mean(
            measure(evaluation, batch.labels, signal.scores(matrix), batch.list_sizes)
        )

    return max(candidates, key=quality, default=None)


def paired_interval(differences: np.ndarray) -> list[float]:
    """The 95% percentile bootstrap interval of a mean, resampling lists."""
    differences = differences[~np.isnan(differences)]
    if not len(differences):
        return [0.0, 0.0]
    generator = np.random.default_rng(0)
    # Resampling m of n and rescaling by sqrt(m / n) bounds the cost on millions of lists.
    drawn, mean = min(len(differences), 20_000), differences.mean()
    means = np.array([generator.choice(differences, drawn).mean() for _ in range(_RESAMPLES)])
    spread = (np.quantile(means, [0.025, 0.975]) - mean) * (drawn / len(differences)) ** 0.5
    return (mean + spread).tolist()


@dataclasses.dataclass
class _Collector:
    """Keeps a few numbers for each list of one split."""

    ranker: Ranker
    previous: Ranker | None
    signal: _Signal | None
    evaluation: Evaluation

    def __post_init__(self) -> None:
        self._values: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)
        self._slices: dict[str, list[str]] = defaultdict(list)
        self._sizes: Counter[int] = Counter()
        self._labels: Counter[str] = Counter()
        self._without_relevant = 0
        self._worst: list[dict[str, Any]] = []

    def add(self, records: list[Record], batch: ListBatch) -> None:
        data, labels, sizes = [record.data for record in records], batch.labels, batch.list_sizes
        scores = {"model": self.ranker.scores(data), "random": np.zeros(len(labels))}
        if self.signal:
            scores["best_feature"] = self.signal.scores(batch.matrix())
        if self.previous:
            try:
                scores["previous_model"] = self.previous.scores(data)
            except DataError:  # The verdict says so.
                self.previous = None
                self._values.pop("previous_model", None)
        for scorer, values in scores.items():
            self._values[scorer].append(
                _metrics.per_list(labels, values, sizes, self.evaluation.no_relevant)
            )
        for name, texts in slice_values(batch, self.evaluation.slices).items():
            self._slices[name] += texts
        has_relevant = _metrics.has_relevant(labels, sizes)
        self._note_worst(batch, scores["model"], has_relevant)
        self._without_relevant += int((~has_relevant).sum())
        self._sizes.update(sizes.tolist())
        for label, count in zip(*np.unique(labels[labels >= 0], return_counts=True)):
            self._labels[f"{label:.2g}" if label % 1 else f"{label:.0f}"] += int(count)

    def _note_worst(self, batch: ListBatch, scores: np.ndarray, has_relevant: np.ndarray) -> None:
        metric = self._values["model"][-1][self.evaluation.metric]
        named = list(name_scores(batch, scores, self._sizes.total() + 1))
        config, splits = batch.config, batch.document_splits
        worst = sorted(np.flatnonzero(has_relevant), key=metric.__getitem__)[:_WORST_LISTS]
        text_rows = {
            f.name: (batch.values(f.name), batch.row_splits(f.name))
            for f in (*config.context, *config.examples)
            if f.role == "text"
        }

        def text(features: Any, row: int) -> str:
            cells = [text_rows[f.name] for f in features if f.name in text_rows]
            return " · ".join(
                " ".join(map(as_text, v[s[row] : s[row + 1]]))[:120] for v, s in cells
            )

        for index in map(int, worst):
            one, labels = named[index], batch.labels[splits[index] : splits[index + 1]]
            order = np.argsort(-one.scores, kind="stable")
            ranks = np.argsort(order)
            # The top of the ranking, then the best documents that it missed.
            missed = [
                at for at in np.argsort(-labels, kind="stable") if labels[at] > 0 and ranks[at] >= 5
            ]
            shown = sorted(
                itertools.islice([*order[:5], *missed], _SHOWN_DOCUMENTS), key=ranks.__getitem__
            )
            documents = [
                {
                    "rank": int(ranks[at]) + 1,
                    "id": one.documents[at],
                    "text": text(config.examples, splits[index] + at),
                    "label": float(labels[at]),
                    "score": float(one.scores[at]),
                }
                for at in shown
            ]
            query = {"query": one.query, "text": text(config.context, index), "size": len(labels)}
            self._worst.append({**query, "value": float(metric[index]), "documents": documents})
        self._worst = heapq.nsmallest(_WORST_LISTS, self._worst, key=lambda entry: entry["value"])

    def _per_list(self, scorer: str) -> dict[str, np.ndarray]:
        return {
            name: np.concatenate([part[name] for part in self._values[scorer]])
            for name in _metrics.METRICS
        }

    def model_means(self) -> dict[str, float]:
        return _metrics.means(self._per_list("model"))

    def sections(self) -> dict[str, Any]:
        metric = self.evaluation.metric
        model = self._per_list("model")
        baselines = {}
        for scorer in list(self._values)[1:]:
            values = self._per_list(scorer)
            lead = model[metric] - values[metric]
            baselines[scorer] = {
                **_metrics.means(values),
                "lead": _metrics.mean(lead),
                "lead_interval": paired_interval(lead),
            }
        slices = {}
        for name, texts in self._slices.items():
            keys = np.array(texts, object)
            slices[name] = {
                key: {
                    "lists": count,
                    **_metrics.means({m: values[keys == key] for m, values in model.items()}),
                }
                for key, count in sorted(
                    Counter(texts).most_common(_SHOWN_SLICES),
                    key=lambda item: natural_order(item[0]),
                )
            }
        counts = {
            "lists": self._sizes.total(),
            "documents": sum(size * count for size, count in self._sizes.items()),
            "lists_without_relevant": self._without_relevant,
            "list_sizes": {str(size): self._sizes[size] for size in sorted(self._sizes)},
            "labels": {label: self._labels[label] for label in sorted(self._labels, key=float)},
        }
        return {"baselines": baselines, "slices": slices, "counts": counts, "worst": self._worst}
