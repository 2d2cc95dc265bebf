"""One pass over a record file that counts everything `inspect` and `verify` speak of."""

import array
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rankview import _progress, storage
from rankview._threads import ordered_map
from rankview.column_options import ColumnOptions
from rankview.features import (
    DOCUMENT_NAMES,
    LABEL_NAMES,
    QUERY_NAMES,
    first_present,
    looks_like_text,
    natural_order,
)
from rankview.records import _native
from rankview.records._batch import VALUE_TYPES, splits_of
from rankview.records.io import _kinds
from rankview.records.io._compression import OnRead, file_compression
from rankview.records.io._framing import Damage, Record, records_and_damage
from rankview.records.io._selecting import sized_batches

REPEATS_DOCUMENT, UNUSUAL, OTHER_KIND, UNPARSED, UNEVEN = 1, 2, 4, 8, 16
_BATCH_BYTES = 2**23

Key = tuple[str, bool]  # A feature's name, and whether it is in the context.


class Spot(NamedTuple):
    number: int
    offset: int


@dataclasses.dataclass
class Tally:
    """How often something was seen in a file, and where first."""

    count: int
    first: Spot
    detail: Any = None


def _add(tallies: dict[Any, Tally], key: Any, count: int, first: Spot, detail: Any = None) -> None:
    tallies.setdefault(key, Tally(0, first, detail)).count += count


@dataclasses.dataclass
class FeatureScan:
    # Keyed by a dtype, by a number of values, or by a fault such as "not_finite".
    tallies: dict[str | int, Tally] = dataclasses.field(default_factory=dict)
    first_gap: Spot | None = None
    extremes: list[float] = dataclasses.field(default_factory=list)
    fingerprint: int | None = None
    varies: bool = False
    with_spaces: int = 0
    lists_above: int = 0
    lists_below: int = 0

    def absorb(self, other: "FeatureScan") -> None:
        for key, tally in other.tallies.items():
            _add(self.tallies, key, tally.count, tally.first)
        self.first_gap = self.first_gap or other.first_gap
        extremes = self.extremes + other.extremes
        self.extremes = [min(extremes), max(extremes)] if extremes else []
        self.varies |= other.varies or len({self.fingerprint, other.fingerprint} - {None}) > 1
        self.fingerprint = other.fingerprint if self.fingerprint is None else self.fingerprint
        self.with_spaces += other.with_spaces
        self.lists_above += other.lists_above
        self.lists_below += other.lists_below

    @property
    def lengths(self) -> list[int]:
        return sorted(key for key in self.tallies if isinstance(key, int))

    @property
    def present(self) -> int:
        return sum(self.tallies[length].count for length in self.lengths)

    @property
    def dtypes(self) -> list[str]:
        """The most frequent first."""
        seen = [dtype for dtype in VALUE_TYPES if dtype in self.tallies]
        return sorted(seen, key=lambda dtype: -self.tallies[dtype].count)


def with_key_names(options: ColumnOptions, files: Iterable[str]) -> ColumnOptions:
    """Takes the names that were not given from the config, or else from the first records."""
    if config := options.config:
        known = (config.label, config.query_id, config.document_id)
        label, query, doc_id = (feature.name if feature else None for feature in known)
        text = [feature.name for feature in config.context if feature.role == "text"]
    else:
        keys = _first_keys(options, files)
        per_document = [name for name, in_context in keys if not in_context]
        label = first_present(LABEL_NAMES, per_document)
        doc_id = first_present(DOCUMENT_NAMES, per_document)
        query = first_present(QUERY_NAMES, (name for name, _ in keys))
        text = [name for name, in_context in keys if in_context and looks_like_text(name, 0)]
    found: dict[str, Any] = {"label": label, "query": query, "doc_id": doc_id}
    return dataclasses.replace(
        options, query_texts=tuple(dict.fromkeys(text)), **found | options.given("key")
    )


def _first_keys(options: ColumnOptions, files: Iterable[str]) -> list[Key]:
    keys = []
    for path in itertools.islice(files, 8):
        try:
            records = _kinds.first_records(path)
        except OSError:
            continue  # The scan itself reports it.
        found = scan_records(options, records, _kinds.likely_kinds(records)[0])["features"]
        keys += [(feature["name"], feature["in_context"]) for feature in found]
    return keys


def scan_records(options: ColumnOptions, records: Iterable[Any], kind: str) -> dict[str, Any]:
    declared = options.config.placed() if options.config else ()
    sizes = {f.name: np.dtype(f.bytes_of).itemsize for f, _ in declared if f.bytes_of}
    layout = (_kinds.kind_number(kind), _kinds.widths_of(options.config), options.transposed)
    keys = (options.label, options.query, options.doc_id)
    return _native.scan(
        records, *layout, *keys, sizes, [*(options.query_texts or ())], options.weights
    )


@dataclasses.dataclass
class FileScan:
    path: str
    compression: str = "none"
    kinds: list[str] = dataclasses.field(default_factory=lambda: [_kinds.ELWC])
    records: int = 0
    lists: int = 0  # Records that could be read.
    documents: int = 0
    lists_with_both: int = 0  # Relevant and irrelevant documents.
    sizes: Counter[int] = dataclasses.field(default_factory=Counter)
    labels: Counter[float] = dataclasses.field(default_factory=Counter)
    features: dict[Key, FeatureScan] = dataclasses.field(default_factory=dict)
    problems: dict[str, Tally] = dataclasses.field(default_factory=dict)
    first_row: dict[bool, Spot] = dataclasses.field(default_factory=dict)
    queries: list[bytes] = dataclasses.field(default_factory=list)
    query_spots: "array.array[int]" = dataclasses.field(default_factory=lambda: array.array("q"))
    query_texts: "array.array[int]" = dataclasses.field(default_factory=lambda: array.array("q"))

    def rows(self, in_context: bool) -> int:
        return self.lists if in_context else self.documents

    def add_damage(self, damage: Damage) -> None:
        _add(self.problems, damage.code, 1, Spot(damage.number, damage.offset), damage)

    def add(self, records: list[Record], found: dict[str, Any]) -> None:
        spots = [Spot(record.number, record.offset) for record in records]
        for code, (mask, per_record) in record_problems(found).items():
            if mask.any():
                first = int(per_record.argmax())
                _add(self.problems, code, int(mask.sum()), spots[first], found["faults"].get(first))
        readable = np.flatnonzero(found["flags"] & (OTHER_KIND | UNPARSED) == 0)
        splits = splits_of(found["sizes"])

        def spot_of_row(row: int, in_context: bool) -> Spot | None:
            if in_context:
                return spots[readable[row]] if row < len(readable) else None
            return spots[splits.searchsorted(row, "right") - 1] if row < splits[-1] else None

        self._add_features(found["features"], spots, spot_of_row)
        self.records += len(records)
        self.lists += len(readable)
        self.documents += int(splits[-1])
        self.lists_with_both += found["lists_with_both"]
        self.sizes.update(found["sizes"][readable].tolist())
        labels = found["labels"][(found["label_counts"] > 0) & np.isfinite(found["labels"])]
        for value, count in zip(*np.unique(labels, return_counts=True)):
            self.labels[float(f"{value:.3g}")] += int(count)  # Rounding bounds the histogram.
        for query, spot, text in zip(found["queries"], spots, found["text_fingerprints"].tolist()):
            if query is not None:
                self.queries.append(query)
                self.query_spots.extend(spot)
                self.query_texts.append(text)

    def _add_features(
        self, found: list[dict[str, Any]], spots: list[Spot], spot_of_row: Any
    ) -> None:
        absent = set(self.features)
        for counts in found:
            key = (counts.pop("name"), in_context := counts.pop("in_context"))
            tallies = {k: Tally(n, spots[first]) for k, (n, first) in counts.pop("tallies").items()}
            if not tallies:
                continue  # Seen only in a record that did not parse.
            absent.discard(key)
            known = self.features.setdefault(key, FeatureScan({}, self.first_row.get(in_context)))
            gap = spot_of_row(counts.pop("leading_rows"), in_context)
            known.absorb(FeatureScan(tallies, gap, **counts))
        for key in absent:
            self.features[key].first_gap = self.features[key].first_gap or spot_of_row(0, key[1])
        for in_context in (True, False):
            if first := spot_of_row(0, in_context):
                self.first_row.setdefault(in_context, first)


def record_problems(found: dict[str, Any]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each problem, a mask over what has it (records or documents) and one over records."""
    flags, sizes, labels, counts = (found[k] for k in ("flags", "sizes", "labels", "label_counts"))
    splits = splits_of(sizes)

    def in_record(documents: np.ndarray) -> np.ndarray:
        return np.diff(splits_of(documents)[splits]) > 0

    of_records = {
        "unparsed": flags & UNPARSED > 0,
        "mixed_kinds": flags & OTHER_KIND > 0,
        "uneven_steps": flags & UNEVEN > 0,
        "repeated_document": flags & REPEATS_DOCUMENT > 0,
        "empty_list": (sizes == 0) & (flags & (UNPARSED | OTHER_KIND) == 0),
        "single_document": sizes == 1,
        "nothing_relevant": in_record(counts > 0) & ~in_record(labels > 0),
    }
    of_documents = {
        "negative_label": (labels < 0) & (counts > 0),
        "nan_label": np.isnan(labels) | (labels == np.inf),
        "multiple_labels": counts > 1,
        "missing_label": counts == 0,
    }
    return {code: (mask, mask) for code, mask in of_records.items()} | {
        code: (mask, in_record(mask)) for code, mask in of_documents.items()
    }


def scanned_batches(
    scan: FileScan, options: ColumnOptions, on_read: OnRead | None = None
) -> Iterator[tuple[list[Record], dict[str, Any]]]:
    """Batches of records with what the parser found in them. Damage is noted in `scan`."""

    def sound_records() -> Iterator[Record]:
        for item in records_and_damage(scan.path, on_read):
            if isinstance(item, Damage):
                scan.add_damage(item)
            else:
                yield item

    scan.compression = file_compression(scan.path)
    scan.kinds = _kinds.likely_kinds(_kinds.first_records(scan.path))
    return ordered_map(
        lambda batch: (
            batch,
            scan_records(options, [record.data for record in batch], scan.kinds[0]),
        ),
        sized_batches(sound_records(), _BATCH_BYTES),
    )


def scan_file(path: str, options: ColumnOptions, on_read: OnRead | None = None) -> FileScan:
    scan = FileScan(path)
    try:
        for records, found in scanned_batches(scan, options, on_read):
            scan.add(records, found)
    except OSError as error:
        cause = f"the file cannot be read ({error.strerror})"
        scan.add_damage(Damage("unreadable", cause, 1, 0, "Check its permissions."))
    return scan


def scan_files(files: list[str], options: ColumnOptions) -> list[FileScan]:
    with _progress.bar("Checking", sum(map(storage.size, files))) as bar:
        return [scan_file(path, options, bar.update) for path in files]


def merged_features(scans: Iterable[FileScan]) -> dict[Key, FeatureScan]:
    """Each feature over all files: the context first, then by name, with 2 before 10."""
    merged: dict[Key, FeatureScan] = {}
    for scan in scans:
        for key, feature in scan.features.items():
            merged.setdefault(key, FeatureScan()).absorb(feature)
    order = sorted(merged, key=lambda key: (not key[1], natural_order(key[0])))
    return {key: merged[key] for key in order}
