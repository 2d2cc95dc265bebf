"""A few numbers for each list of one split, and what follows from them."""

import hashlib
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from rankview.evaluation._settings import Evaluation
from rankview.evaluation.assessment._slices import slice_values
from rankview.evaluation.assessment._worst import WORST_LISTS, worst_lists
from rankview.evaluation.metrics import _metrics
from rankview.evaluation.metrics._intervals import paired_interval
from rankview.evaluation.metrics._trec import TrecTally
from rankview.features import natural_order
from rankview.learners import LEARNERS
from rankview.records import ListBatch, row_keys

_SHOWN_SLICES = 20


class Contest:
    """The model and the baselines on the same lists. Only what a later figure needs is kept."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self.model: list[np.ndarray] = []  # `[metrics, 2, lists]` for each batch.
        self._totals: dict[str, np.ndarray] = {}
        self._lists: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(
        self, batch: ListBatch, scores: Mapping[str, np.ndarray], boosts: np.ndarray | None
    ) -> np.ndarray:
        """Returns the model's `[metrics, 2, lists]`."""
        names, stacked = self._evaluation.metrics, {}
        for scorer, own in scores.items():
            values = _metrics.weighted(
                batch.labels, own, batch.list_sizes, self._evaluation.no_relevant, names, boosts
            )
            stacked[scorer] = np.stack(list(values.values()))
            self._totals[scorer] = self._totals.get(scorer, 0) + stacked[scorer].sum(
                axis=2, keepdims=True
            )
            self._lists[scorer].append(values[self._evaluation.metric])
        self.model.append(stacked["model"].astype(np.float32))
        return stacked["model"]

    def drop(self, scorer: str) -> None:
        self._lists.pop(scorer, None)

    def means(self, scorer: str = "model") -> dict[str, float]:
        return dict(zip(self._evaluation.metrics, map(_metrics.ratio, self._totals[scorer])))

    def by_list(self, scorer: str = "model") -> np.ndarray:
        return np.concatenate(self._lists[scorer], axis=1)

    def write(self, result: dict[str, Any], split: str, groups: np.ndarray | None) -> None:
        model, result[split] = self.by_list(), self.means()
        for scorer in list(self._lists)[1:]:
            lead = model - self.by_list(scorer) * [[1], [0]]
            section = result.setdefault("parts" if scorer in LEARNERS else "baselines", {})
            section.setdefault(split, {})[scorer] = {
                **self.means(scorer),
                "lead": _metrics.ratio(lead),
                "lead_interval": paired_interval(lead, groups),
            }


class Tally:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self.raw, self.corrected = Contest(evaluation), Contest(evaluation)
        self._trec = TrecTally(evaluation.metric)
        self._groups: list[bytes] = []
        self._identities: list[bytes] = []
        self._slices: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        self._slice_sizes: dict[str, Counter[str]] = defaultdict(Counter)
        self._sizes: Counter[int] = Counter()
        self._labels: Counter[str] = Counter()
        self._without_relevant = 0
        self._worst: list[dict[str, Any]] = []

    def add(
        self, batch: ListBatch, scores: Mapping[str, np.ndarray], boosts: np.ndarray | None
    ) -> None:
        labels, sizes, first = batch.labels, batch.list_sizes, self._sizes.total() + 1
        model = self.raw.add(batch, scores, None)
        if boosts is not None:
            self.corrected.add(batch, scores, boosts)
        self._trec.add(batch, scores)
        self._identities.append(_hashed(_identities(batch)))
        if group := batch.config.with_role("group"):
            keys = (key or b"\0%d" % at for at, key in enumerate(row_keys(batch, [group]), first))
            self._groups.append(_hashed(keys))
        for name, texts in slice_values(batch, self._evaluation.slices).items():
            self._slice_sizes[name].update(texts)
            for text, values in zip(texts, model.transpose(2, 0, 1)[..., None]):
                self._slices[name][text] = self._slices[name].get(text, 0) + values
        metric = model[self._evaluation.metrics.index(self._evaluation.metric), 0]
        worst = [*self._worst, *worst_lists(batch, scores["model"], metric, first)]
        self._worst = heapq.nsmallest(WORST_LISTS, worst, key=lambda entry: entry["value"])
        self._without_relevant += int((~_metrics.has_relevant(labels, sizes)).sum())
        self._sizes.update(sizes.tolist())
        for label, count in zip(*np.unique(labels[labels >= 0], return_counts=True)):
            self._labels[f"{label:.2g}" if label % 1 else f"{label:.0f}"] += int(count)

    @property
    def groups(self) -> np.ndarray | None:
        return np.frombuffer(b"".join(self._groups), np.uint64) if self._groups else None

    def arrays(self) -> dict[str, np.ndarray]:
        contests = {"raw": self.raw, "corrected": self.corrected}
        return {
            "lists": np.frombuffer(b"".join(self._identities), np.uint64),
            "metrics": np.array(self._evaluation.metrics),
            **({} if self.groups is None else {"groups": self.groups}),
            **{
                name: np.concatenate(one.model, axis=2)
                for name, one in contests.items()
                if one.model
            },
        }

    def sections(self) -> dict[str, Any]:
        slices = {
            name: {
                key: {
                    "lists": count,
                    **dict(
                        zip(self._evaluation.metrics, map(_metrics.ratio, self._slices[name][key]))
                    ),
                }
                for key, count in sorted(
                    sizes.most_common(_SHOWN_SLICES), key=lambda item: natural_order(item[0])
                )
            }
            for name, sizes in self._slice_sizes.items()
        }
        counts = {
            "lists": self._sizes.total(),
            "documents": sum(size * count for size, count in self._sizes.items()),
            "lists_without_relevant": self._without_relevant,
            "list_sizes": {str(size): self._sizes[size] for size in sorted(self._sizes)},
            "labels": {label: self._labels[label] for label in sorted(self._labels, key=float)},
        }
        if (groups := self.groups) is not None:
            counts["groups"] = len(np.unique(groups))
        return {
            "slices": slices,
            "counts": counts,
            "worst": self._worst,
            **self._trec.sections(),
        }


def _hashed(keys: Iterable[bytes]) -> bytes:
    return b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in keys)


def _identities(batch: ListBatch) -> Iterator[bytes]:
    """What makes a list the same in two runs: its id, and its documents with their labels."""
    config, labels = batch.config, batch.labels.tolist()
    queries = row_keys(batch, [config.query_id]) if config.query_id else [b""] * len(batch)
    documents = row_keys(batch, [config.document_id]) if config.document_id else []
    for query, (start, end) in zip(queries, itertools.pairwise(batch.document_splits.tolist())):
        own = labels[start:end]
        yield query + repr(sorted(zip(documents[start:end], own)) or own).encode()
