"""What is known of a scanned file and of its features, added up batch by batch.

A row is a list for a context feature, and a document for any other.
"""

import array
import dataclasses
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rankview.features import natural_order
from rankview.records._batch import VALUE_TYPES, splits_of
from rankview.records.checks._batch_scan import (
    BatchScan,
    FeatureCounts,
    is_readable,
    record_problems,
)
from rankview.records.io import _kinds
from rankview.records.io._frames import Damage, Record


class FeatureKey(NamedTuple):
    """Tells features apart: the context and the examples may each have one of a name."""

    name: str
    in_context: bool


class Spot(NamedTuple):
    """The place of a record in its file."""

    number: int
    offset: int


@dataclasses.dataclass
class Sightings:
    """How often something was seen in a file, and where first."""

    count: int
    first: Spot
    detail: Any = None  # Of the first case: its `Damage`, the parser's message, or a query id.


@dataclasses.dataclass
class FeatureScan:
    """What was seen of one feature."""

    # Counts of rows, keyed by a dtype, by a number of values, or by a fault such as "not_finite".
    tallies: dict[str | int, Sightings] = dataclasses.field(default_factory=dict)
    first_gap: Spot | None = None  # The first row without values.
    extremes: list[float] = dataclasses.field(default_factory=list)  # The lowest and the highest.
    fingerprint: int | None = None  # Of the first row's values.
    varies: bool = False
    with_spaces: int = 0  # Rows whose first string has a space.
    # Lists in which this feature alone puts all relevant documents above, or below, the others.
    lists_above: int = 0
    lists_below: int = 0

    def absorb(self, later: "FeatureScan") -> None:
        """Adds what was seen of the same feature in later records."""
        for key, tally in later.tallies.items():
            _add_to_tally(self.tallies, key, tally.count, tally.first)
        if self.first_gap is None:
            self.first_gap = later.first_gap
        extremes = self.extremes + later.extremes
        if extremes:
            self.extremes = [min(extremes), max(extremes)]
        if self.fingerprint is None:
            self.fingerprint = later.fingerprint
        if later.varies or later.fingerprint not in (None, self.fingerprint):
            self.varies = True
        self.with_spaces += later.with_spaces
        self.lists_above += later.lists_above
        self.lists_below += later.lists_below

    @property
    def lengths(self) -> list[int]:
        """The different numbers of values in the rows that have any, in rising order."""
        return sorted(key for key in self.tallies if isinstance(key, int))

    @property
    def present(self) -> int:
        """The number of rows that have values."""
        return sum(self.tallies[length].count for length in self.lengths)

    @property
    def dtypes(self) -> list[str]:
        """The types that were seen, the most frequent first."""
        seen = [dtype for dtype in VALUE_TYPES if dtype in self.tallies]
        return sorted(seen, key=lambda dtype: -self.tallies[dtype].count)


class _BatchPlaces:
    """Finds the place in the file of a batch's records and rows."""

    def __init__(self, records: list[Record], batch: BatchScan) -> None:
        self.spots = [Spot(record.number, record.offset) for record in records]
        self.readable = np.flatnonzero(is_readable(batch))  # The records that count as lists.
        self.document_splits = splits_of(batch["sizes"])

    def spot_of_row(self, row: int, in_context: bool) -> Spot | None:
        """Returns the spot of the record that holds a row, or None if there are fewer rows."""
        if in_context:
            return self.spots[self.readable[row]] if row < len(self.readable) else None
        if row >= self.document_splits[-1]:
            return None
        return self.spots[self.document_splits.searchsorted(row, "right") - 1]


def _new_int64_array() -> "array.array[int]":
    return array.array("q")


@dataclasses.dataclass
class FileScan:
    """What was seen in one file."""

    path: str
    compression: str = "none"
    # The kinds that its records fit. It was read as the first.
    kinds: list[str] = dataclasses.field(default_factory=lambda: [_kinds.ELWC])
    records: int = 0
    lists: int = 0  # Records that could be read.
    documents: int = 0
    lists_with_both: int = 0  # Relevant and irrelevant documents.
    sizes: Counter[int] = dataclasses.field(default_factory=Counter)
    labels: Counter[float] = dataclasses.field(default_factory=Counter)
    features: dict[FeatureKey, FeatureScan] = dataclasses.field(default_factory=dict)
    problems: dict[str, Sightings] = dataclasses.field(default_factory=dict)  # By a finding's code.
    first_row: dict[bool, Spot] = dataclasses.field(default_factory=dict)  # By `in_context`.
    # For each list that has a query id: the id, the two numbers of its spot, and a fingerprint of
    # the query's words, which is 0 if there are none.
    queries: list[bytes] = dataclasses.field(default_factory=list)
    query_spots: "array.array[int]" = dataclasses.field(default_factory=_new_int64_array)
    query_texts: "array.array[int]" = dataclasses.field(default_factory=_new_int64_array)
    groups: dict[bytes, Spot] = dataclasses.field(default_factory=dict)  # Each one's first list.

    @property
    def kind(self) -> str:
        """The kind of record that the file was read as."""
        return self.kinds[0]

    def rows(self, in_context: bool) -> int:
        return self.lists if in_context else self.documents

    def query_spot(self, index: int) -> Spot:
        """Returns the spot of `queries[index]`."""
        return Spot(self.query_spots[2 * index], self.query_spots[2 * index + 1])

    def keep_some_ids(self, every: int) -> None:
        """Keeps one in so many of the queries and groups, and the same ones in every file."""
        if every == 1:
            return
        kept = [n for n, query in enumerate(self.queries) if zlib.crc32(query) % every == 0]
        self.query_spots = array.array("q", [x for n in kept for x in self.query_spot(n)])
        self.query_texts = array.array("q", [self.query_texts[n] for n in kept])
        self.queries = [self.queries[n] for n in kept]
        self.groups = {
            group: spot for group, spot in self.groups.items() if zlib.crc32(group) % every == 0
        }

    def looks_transposed(self) -> bool:
        """Returns whether all lists are SequenceExamples of one step that holds many values."""
        if self.kind != _kinds.SEQUENCE_EXAMPLE or max(self.sizes, default=0) != 1:
            return False
        has_single_values = any(
            feature.lengths == [1] for key, feature in self.features.items() if not key.in_context
        )
        return not has_single_values

    def add_damage(self, damage: Damage) -> None:
        _add_to_tally(self.problems, damage.code, 1, Spot(damage.number, damage.offset), damage)

    def add_batch(self, records: list[Record], batch: BatchScan) -> None:
        """Adds the file's next records, with what the scanner found in them."""
        places = _BatchPlaces(records, batch)
        self._add_problems(batch, places)
        self._add_features(batch["features"], places)
        self._add_labels(batch)
        self._add_queries(batch, places)
        self.records += len(records)
        self.lists += len(places.readable)
        self.documents += int(places.document_splits[-1])
        self.lists_with_both += batch["lists_with_both"]
        self.sizes.update(batch["sizes"][places.readable].tolist())

    def _add_problems(self, batch: BatchScan, places: _BatchPlaces) -> None:
        for code, problem in record_problems(batch).items():
            if problem.cases.any():
                count = int(problem.cases.sum())
                first = int(problem.records.argmax())
                message = batch["faults"].get(first)
                _add_to_tally(self.problems, code, count, places.spots[first], message)

    def _add_features(self, features: list[FeatureCounts], places: _BatchPlaces) -> None:
        absent_from_batch = set(self.features)
        for counts in features:
            if not counts["tallies"]:
                continue  # Seen only in a record that did not parse.
            key = FeatureKey(counts["name"], counts["in_context"])
            absent_from_batch.discard(key)
            if key not in self.features:
                # The rows of earlier batches, if there were any, all lack it.
                self.features[key] = FeatureScan(first_gap=self.first_row.get(key.in_context))
            self.features[key].absorb(_to_feature_scan(counts, places))

        for key in absent_from_batch:
            feature = self.features[key]
            if feature.first_gap is None:
                feature.first_gap = places.spot_of_row(0, key.in_context)

        for in_context in (True, False):
            first = places.spot_of_row(0, in_context)
            if first is not None:
                self.first_row.setdefault(in_context, first)

    def _add_labels(self, batch: BatchScan) -> None:
        is_valid = (batch["label_counts"] > 0) & np.isfinite(batch["labels"])
        values, counts = np.unique(batch["labels"][is_valid], return_counts=True)
        for value, count in zip(values, counts):
            self.labels[float(f"{value:.3g}")] += int(count)  # Rounding bounds the histogram.

    def _add_queries(self, batch: BatchScan, places: _BatchPlaces) -> None:
        fingerprints = batch["text_fingerprints"].tolist()
        for query, spot, fingerprint in zip(batch["queries"], places.spots, fingerprints):
            if query is not None:
                self.queries.append(query)
                self.query_spots.extend(spot)
                self.query_texts.append(fingerprint)
        for group, spot in zip(batch["groups"], places.spots):
            if group:
                self.groups.setdefault(group, spot)


def merged_features(scans: Iterable[FileScan]) -> dict[FeatureKey, FeatureScan]:
    """Returns each feature over all files: the context first, then by name, with 2 before 10."""
    merged: dict[FeatureKey, FeatureScan] = {}
    for scan in scans:
        for key, feature in scan.features.items():
            merged.setdefault(key, FeatureScan()).absorb(feature)
    order = sorted(merged, key=lambda key: (not key.in_context, natural_order(key.name)))
    return {key: merged[key] for key in order}


def total_rows(scans: Iterable[FileScan]) -> dict[bool, int]:
    """Returns the number of rows in all files, by `in_context`."""
    rows = {True: 0, False: 0}
    for scan in scans:
        rows[True] += scan.lists
        rows[False] += scan.documents
    return rows


def _to_feature_scan(counts: FeatureCounts, places: _BatchPlaces) -> FeatureScan:
    """Returns a feature's counts in one batch, with spots in the file for their indices."""
    tallies = {
        key: Sightings(count, places.spots[first])
        for key, (count, first) in counts["tallies"].items()
    }
    return FeatureScan(
        tallies=tallies,
        first_gap=places.spot_of_row(counts["leading_rows"], counts["in_context"]),
        extremes=counts["extremes"],
        fingerprint=counts["fingerprint"],
        varies=counts["varies"],
        with_spaces=counts["with_spaces"],
        lists_above=counts["lists_above"],
        lists_below=counts["lists_below"],
    )


def _add_to_tally(
    tallies: dict[Any, Sightings], key: object, count: int, first: Spot, detail: object = None
) -> None:
    """Adds `count` to a tally. `first` and `detail` are kept only if the tally is new."""
    if key in tallies:
        tallies[key].count += count
    else:
        tallies[key] = Sightings(count, first, detail)
