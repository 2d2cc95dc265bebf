"""What record files hold, and the feature config that follows from it."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankview import _files
from rankview._progress import log
from rankview.errors import DataError, suggest
from rankview.features import MAX_LENGTH, Feature, FeatureConfig
from rankview.records import _kinds
from rankview.records._findings import findings_of, looks_transposed
from rankview.records._names import looks_like_id, looks_like_text, missing_value, unused_name
from rankview.records._scan import FeatureScan, FileScan, ScanOptions, merged_features, scan_files


def inspect(
    paths: _files.Paths,
    *,
    label: str | None = None,
    query: str | None = None,
    doc_id: str | None = None,
    transposed: bool = False,
    write_features: _files.Path | None = None,
) -> dict[str, Any]:
    """Describes record files as plain data: files, counts, list sizes, labels and features.

    `label`, `query` and `doc_id` name those features where no usual name tells.
    `write_features` is a new file for the inferred feature config.
    """
    files = _files.expand(paths, recursive=True)
    options = ScanOptions(None, label, query, doc_id, transposed).completed(files)
    scans = scan_files(files, options)
    if write_features:
        infer_config(scans, options).save(write_features)
    features = merged_features(scans)
    rows = {place: sum(scan.rows(place) for scan in scans) for place in (True, False)}
    labels = sum((scan.labels for scan in scans), Counter[float]())
    kinds = list(dict.fromkeys(scan.kinds[0] for scan in scans if scan.lists))
    findings = findings_of({"all": scans}, options)
    return {
        "files": [_describe_file(scan) for scan in scans],
        "kind": kinds[0] if len(kinds) == 1 else "mixed" if kinds else None,
        "records": sum(scan.records for scan in scans),
        "documents": rows[False],
        "list_sizes": _spread(sum((scan.sizes for scan in scans), Counter[int]())),
        "label": options.label if (options.label, False) in features else None,
        "labels": {f"{value:g}": labels[value] for value in sorted(labels)},
        "features": [
            {
                "name": name,
                "place": "context" if in_context else "examples",
                "dtype": "/".join(found.dtypes) or None,
                "min_length": min(found.lengths, default=0),
                "max_length": max(found.lengths, default=0),
                "missing": 1 - found.present / rows[in_context],
                "min": min(found.extremes, default=None),
                "max": max(found.extremes, default=None),
            }
            for (name, in_context), found in features.items()
        ],
        "notes": [note for scan in scans for note in _notes(scan)],
        "errors": [dataclasses.asdict(f) for f in findings if f.severity == "error"],
    }


def _describe_file(scan: FileScan) -> dict[str, Any]:
    return {
        "path": scan.path,
        "bytes": _files.size(scan.path),
        "compression": scan.compression,
        "kind": scan.kinds[0] if scan.lists else None,
        "records": scan.records,
    }


def _notes(scan: FileScan) -> list[str]:
    name = os.path.basename(scan.path)
    if looks_transposed(scan):
        return [f"{name}: every list has one step. {_kinds.TRANSPOSED_HINT}"]
    # Every Example is also a SequenceExample without steps; that is not worth a note.
    if scan.lists and len(scan.kinds) > 1 and scan.kinds[0] != _kinds.EXAMPLE:
        titles = " or ".join(_kinds.KIND_TITLES[kind] for kind in scan.kinds)
        return [f"{name}: the record kind is ambiguous ({titles}); it was read as the first."]
    return []


def _spread(sizes: Counter[int]) -> dict[str, float] | None:
    if not sizes:
        return None
    values = sorted(sizes)
    counts = [sizes[value] for value in values]
    shares = np.cumsum(counts) / sum(counts)
    median, p90, p99 = (values[shares.searchsorted(share)] for share in (0.5, 0.9, 0.99))
    mean = float(np.average(values, weights=counts))
    return {
        "min": values[0],
        "median": median,
        "mean": mean,
        "p90": p90,
        "p99": p99,
        "max": values[-1],
    }


def infer_config(
    scans: Sequence[FileScan], options: ScanOptions, text: Sequence[str] = ()
) -> FeatureConfig:
    """A config under which every scanned record decodes."""
    features = {
        key: found for key, found in merged_features(scans).items() if found.lengths and key[0]
    }
    names = [name for name, _ in features]
    for name in (options.query, options.document_id, *text):
        if name and name not in names:
            raise DataError(
                f"{scans[0].path}: feature {name!r} is in no record. {suggest(name, names)}"
            )
    places: dict[bool, list[Feature]] = {True: [], False: []}
    label = None
    for (name, in_context), found in features.items():
        if in_context and (name, False) in features:
            log.warning("%r is in both the context and the examples; the first is left out.", name)
        elif (name, in_context) == (options.label, False) and found.dtypes[0] != "string":
            label = Feature(name, found.dtypes[0])
        else:
            rows = sum(scan.rows(in_context) for scan in scans)
            is_key = name == (options.query if in_context else options.document_id)
            role = "id" if is_key else "text" if name in text else _role(name, found)
            feature = _feature(name, found, role, is_complete=found.present == rows)
            places[in_context].insert(0 if is_key else len(places[in_context]), feature)
    list_size = unused_name(str(FeatureConfig.list_size), names)
    return FeatureConfig(places[True], places[False], label, list_size)


def _role(name: str, found: FeatureScan) -> str | None:
    dtype = found.dtypes[0]
    if dtype != "float32" and looks_like_id(name):
        return "categorical"  # Not a quantity; values that do not recur get no embedding.
    if dtype == "string" and looks_like_text(name, found.with_spaces / found.present):
        return "text"
    return None


def _feature(name: str, found: FeatureScan, role: str | None, is_complete: bool) -> Feature:
    dtype, length = found.dtypes[0], found.lengths[0]
    is_bag = role in ("text", "categorical") or dtype == "string"
    if len(found.lengths) > 1 or length > MAX_LENGTH or (is_bag and length > 1) or role == "text":
        return Feature(name, dtype, role=role)
    default = missing_value(dtype, min(found.extremes, default=None))
    return Feature(name, dtype, None if is_complete else default, length, role=role)


def without_lengths(config: FeatureConfig) -> FeatureConfig:
    """The config under which values stay as stored."""
    context, examples = (
        [dataclasses.replace(feature, length=None, default_value=None) for feature in place]
        for place in (config.context, config.examples)
    )
    return dataclasses.replace(config, context=context, examples=examples)
