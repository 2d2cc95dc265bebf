"""What record files hold, and the feature config that follows from it."""

import dataclasses
import os
from collections import Counter
from typing import Any

import numpy as np

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.records.checks._findings import findings_of, looks_transposed
from rankview.records.checks._inference import infer_config
from rankview.records.checks._scan import FileScan, merged_features, scan_files, with_key_names
from rankview.records.io import _kinds


def inspect_records(
    files: list[str], options: ColumnOptions, write_features: storage.Path | None
) -> dict[str, Any]:
    options = with_key_names(options, files)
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
        "errors": [
            dataclasses.asdict(f)
            for f in findings
            if f.severity == "error" and f.code != "no_features"
        ],
    }


def _describe_file(scan: FileScan) -> dict[str, Any]:
    return {
        "path": scan.path,
        "bytes": storage.size(scan.path),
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
