"""Checks every record, and rescues the sound ones."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rankview import _progress, storage
from rankview.column_options import ColumnOptions
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.records import _native
from rankview.records.checks._findings import LABEL_ERRORS, Finding, describe_finding, findings_of
from rankview.records.checks._inference import infer_config, without_lengths
from rankview.records.checks._scan import (
    REPEATS_DOCUMENT,
    FileScan,
    record_problems,
    scan_files,
    scanned_batches,
    with_key_names,
)
from rankview.records.io import _kinds
from rankview.records.io._decoder import BatchDecoder
from rankview.records.io._framing import Damage, Record, RecordWriter
from rankview.storage import why_no_match


def verify_records(
    groups: Mapping[str, list[str]],
    options: ColumnOptions,
    unmatched: list[str],
    salvage: storage.Path | None,
) -> dict[str, Any]:
    """`verify` for the record files of `train` and `eval`, and the paths that gave no file."""
    findings = [Finding("error", "no_match", *why_no_match(path), path) for path in unmatched]
    options = with_key_names(options, groups["train"])
    splits = {name: scan_files(files, options) for name, files in groups.items()}
    scans = list(itertools.chain(*splits.values()))
    result = summarize(scans, findings + findings_of(splits, options))
    if salvage:
        result["salvage"] = _salvage(scans, options, salvage)
    return result


def summarize(scans: list[FileScan], findings: list[Finding]) -> dict[str, Any]:
    return {
        "ok": not any(finding.severity == "error" for finding in findings),
        "files": len(scans),
        "records": sum(scan.records for scan in scans),
        "documents": sum(scan.documents for scan in scans),
        "findings": [dataclasses.asdict(finding) for finding in findings],
    }


def raise_errors(findings: Iterable[Mapping[str, Any]], limit: int = 10) -> None:
    lines = [describe_finding(finding) for finding in findings if finding["severity"] == "error"]
    if len(lines) > limit:
        lines[limit:] = [f"... and {len(lines) - limit:,} more. `rankview verify` lists them all."]
    if lines:
        raise DataError("\n".join(lines))


def _salvage(scans: list[FileScan], options: ColumnOptions, folder: storage.Path) -> dict[str, Any]:
    # Inferred lengths would be those of the faulty records too.
    config = options.config or without_lengths(infer_config(scans, options))
    written: list[dict[str, Any]] = []
    total = sum(storage.size(scan.path) for scan in scans)
    with storage.staged(folder) as temporary, _progress.bar("Salvaging", total) as bar:
        os.makedirs(temporary)
        for index, scan in enumerate(scans):
            name, kept = f"{index:05}-{os.path.basename(scan.path)}", 0
            if scan.lists:
                is_sound = _Soundness(config, scan.kinds[0], options)
                compression = scan.compression if scan.compression in ("none", "zlib") else "gzip"
                with RecordWriter(os.path.join(temporary, name), compression) as writer:
                    for records, found in scanned_batches(FileScan(scan.path), options, bar.update):
                        writer.write(record.data for record in is_sound.among(records, found))
                kept = writer.count
            damaged = sum(t.count for t in scan.problems.values() if isinstance(t.detail, Damage))
            written.append(
                {
                    "file": scan.path,
                    "copy": os.path.join(folder, name) if scan.lists else None,
                    "kept": kept,
                    "left_behind": scan.records - kept + damaged,
                }
            )
    totals = {key: sum(file[key] for file in written) for key in ("kept", "left_behind")}
    return {"folder": os.fspath(folder), **totals, "files": written}


class _Soundness:
    """Picks the records that have no error of their own."""

    def __init__(self, config: FeatureConfig, kind: str, options: ColumnOptions) -> None:
        if kind == _kinds.EXAMPLE:
            config = dataclasses.replace(
                config, context=(), examples=[*config.context, *config.examples]
            )
        self._decoder = BatchDecoder(config)
        self._layout = (kind, _kinds.widths_of(config), options.transposed)
        self._weights = options.weights

    def among(self, records: list[Record], found: dict[str, Any]) -> list[Record]:
        problems = record_problems(found)
        bad_labels = np.any([problems[code][1] for code in LABEL_ERRORS], axis=0)
        faulty = bad_labels | (found["flags"] & ~REPEATS_DOCUMENT > 0)
        return [record for record, bad in zip(records, faulty) if not bad and self._decodes(record)]

    def _decodes(self, record: Record) -> bool:
        try:
            batch = self._decoder.decode_bytes([_kinds.to_elwc(record, *self._layout)[0].data])
        except _native.Fault:
            return False
        weights = [batch.values(name) for name in self._weights if name in batch.columns]
        return all(((values >= 0) & np.isfinite(values)).all() for values in weights)
