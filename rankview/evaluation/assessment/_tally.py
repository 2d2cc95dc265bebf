"""Collects, batch by batch, all that is reported about one split."""

import functools
import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from rankview.evaluation._settings import Evaluation, corrected_metrics
from rankview.evaluation.assessment._contest import Contest
from rankview.evaluation.assessment._searches import Searches
from rankview.evaluation.assessment._slices import SliceTally
from rankview.evaluation.assessment._trec_tally import TrecTally
from rankview.evaluation.metrics._metrics import has_relevant
from rankview.evaluation.results._lists import ListMetrics
from rankview.evaluation.results._split import SplitResult, SplitSize
from rankview.features import search_features
from rankview.records import ListBatch, row_keys, search_keys

_SHARD_SHIFT = 32  # A list's number begins with that of its shard.


class SplitTally:
    """Keeps a few numbers for each list of one split, and makes the split's result of them."""

    def __init__(self, evaluation: Evaluation, shard: int = 0) -> None:
        self._evaluation = evaluation
        self._first_number = (shard << _SHARD_SHIFT) + 1
        self._raw = Contest(evaluation, evaluation.metrics)
        self._corrected = Contest(evaluation, corrected_metrics(evaluation))
        self._by_label: dict[str, Contest] = defaultdict(
            functools.partial(Contest, evaluation, [evaluation.metric])
        )
        self._trec = TrecTally(evaluation.metric)
        self._slices = SliceTally(evaluation.slices)
        self._counts = _CountTally()
        self._scores: dict[str, list[np.ndarray]] = {}  # Of the models whose orders are shown.
        self._has_relevant: list[np.ndarray] = []
        # For each batch, a hash for each list.
        self._searches: list[np.ndarray] = []
        self._identities: list[np.ndarray] = []
        self._has_group = False

    def add(
        self, batch: ListBatch, scores: Mapping[str, np.ndarray], boosts: np.ndarray | None
    ) -> None:
        """Adds a batch, with the scores of the `model` and of each rival."""
        first_number = self._first_number + self._counts.lists
        labels = batch.labels
        self._raw.add(labels, batch.list_sizes, scores, boosts=None)
        if boosts is not None:
            self._corrected.add(labels, batch.list_sizes, scores, boosts)
        for label in batch.config.labels if batch.config.other_labels else ():
            # As in their sum, a missing one counts as 0 where the document has another.
            own = np.where(labels < 0, labels, np.maximum(batch.values(label.name), 0))
            self._by_label[label.name].add(own.astype(np.float32), batch.list_sizes, scores, boosts)
        self._trec.add(batch, scores)
        self._slices.add(batch)
        self._counts.add(batch)

        self._identities.append(_hashes(_identities(batch)))
        if search_features(batch.config):
            self._searches.append(_hashes(_search_keys(batch, first_number)))
        self._has_group = batch.config.with_role("group") is not None
        self._has_relevant.append(has_relevant(batch.labels, batch.list_sizes))
        for scorer in scores.keys() & {"model", "previous_model"}:
            self._scores.setdefault(scorer, []).append(scores[scorer])

    def absorb(self, later: "SplitTally") -> None:
        """Adds the tally of the split's next shard."""
        self._raw.absorb(later._raw)
        self._corrected.absorb(later._corrected)
        for label, contest in later._by_label.items():
            self._by_label[label].absorb(contest)
        self._trec.absorb(later._trec)
        self._slices.absorb(later._slices)
        self._counts.absorb(later._counts)
        for scorer, scores in later._scores.items():
            self._scores.setdefault(scorer, []).extend(scores)
        self._has_relevant += later._has_relevant
        self._searches += later._searches
        self._identities += later._identities
        self._has_group |= later._has_group

    def result(self, batches: Iterable[ListBatch]) -> SplitResult:
        """Takes the same lists once more, for the documents of the searches that it shows."""
        groups = self._all_groups()
        deciding = self._raw if self._corrected.is_empty else self._corrected
        is_by_search = self._searches and (self._has_group or not self._corrected.is_empty)
        keys = np.concatenate(self._searches) if is_by_search else None
        searches = Searches(
            np.arange(self._counts.lists) if keys is None else keys,
            {"model": deciding.deciding_by_list("model"), **deciding.rivals_in_service()},
            np.concatenate(self._has_relevant),
        )
        scores = {scorer: np.concatenate(self._scores[scorer]) for scorer in sorted(self._scores)}
        worst, changes = searches.describe(batches, scores)
        return SplitResult(
            raw=self._raw.standings(groups),
            corrected=None if self._corrected.is_empty else self._corrected.standings(groups),
            slices=self._slices.result(deciding, keys),
            counts=self._counts.result(groups),
            worst=worst,
            changes=changes,
            trec=self._trec.result(),
            by_label={name: contest.standings(groups) for name, contest in self._by_label.items()}
            or None,
        )

    def list_metrics(self) -> ListMetrics:
        return ListMetrics(
            identities=np.concatenate(self._identities),
            metrics=list(self._evaluation.metrics),
            groups=self._all_groups(),
            raw=self._raw.model_by_list(),
            corrected=None if self._corrected.is_empty else self._corrected.model_by_list(),
            corrected_metrics=self._corrected.metrics,
        )

    def _all_groups(self) -> np.ndarray | None:
        """Returns each list's search, where lists of one search must count as one sample."""
        if not self._searches:
            return None
        searches = np.concatenate(self._searches)
        return searches if self._has_group or len(np.unique(searches)) < len(searches) else None


class _CountTally:
    """Counts lists by their size and documents by their label."""

    def __init__(self) -> None:
        self._sizes: Counter[int] = Counter()
        self._labels: Counter[str] = Counter()
        self._without_relevant = 0

    @property
    def lists(self) -> int:
        return self._sizes.total()

    def add(self, batch: ListBatch) -> None:
        labels = batch.labels
        self._sizes.update(batch.list_sizes.tolist())
        self._without_relevant += int((~has_relevant(labels, batch.list_sizes)).sum())
        distinct_labels, counts = np.unique(labels[labels >= 0], return_counts=True)
        for label, count in zip(distinct_labels, counts):
            is_whole = label % 1 == 0
            shown = f"{label:.0f}" if is_whole else f"{label:.2g}"
            self._labels[shown] += int(count)

    def absorb(self, later: "_CountTally") -> None:
        self._sizes += later._sizes
        self._labels += later._labels
        self._without_relevant += later._without_relevant

    def result(self, groups: np.ndarray | None) -> SplitSize:
        return SplitSize(
            lists=self.lists,
            documents=sum(size * count for size, count in self._sizes.items()),
            lists_without_relevant=self._without_relevant,
            list_sizes={str(size): self._sizes[size] for size in sorted(self._sizes)},
            labels={label: self._labels[label] for label in sorted(self._labels, key=float)},
            groups=None if groups is None else len(np.unique(groups)),
        )


def _hashes(keys: Iterable[bytes]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(key, digest_size=8).digest() for key in keys)
    return np.frombuffer(digests, np.uint64)


def _search_keys(batch: ListBatch, first_number: int) -> Iterator[bytes]:
    """Yields each list's search. A list that names none gets a key of its own."""
    for number, key in enumerate(search_keys(batch), first_number):
        yield key or b"\0%d" % number


def _identities(batch: ListBatch) -> Iterator[bytes]:
    """Yields what makes a list the same in two runs: its id, and its documents and their labels."""
    config = batch.config
    labels = batch.labels.tolist()
    queries = row_keys(batch, [config.query_id]) if config.query_id else [b""] * len(batch)
    documents = row_keys(batch, [config.document_id]) if config.document_id else None
    for query, (start, end) in zip(queries, itertools.pairwise(batch.document_splits.tolist())):
        content = labels[start:end]
        if documents is not None:
            content = sorted(zip(documents[start:end], content))
        yield query + repr(content).encode()
