"""Checks every record, and rescues the sound ones."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rankview import _files, _progress
from rankview.errors import DataError
from rankview.features import FeatureConfig, as_config
from rankview.records import _kinds, _native
from rankview.records._columns import Columns
from rankview.records._findings import LABEL_ERRORS, Finding, describe, findings_of
from rankview.records._framing import Damage, Record, RecordWriter
from rankview.records._inference import infer_config, without_lengths
from rankview.records._reader import BatchDecoder
from rankview.records._scan import (
    REPEATS_DOCUMENT,
    FileScan,
    record_problems,
    scan_files,
    scanned_batches,
    with_key_names,
)


def verify(
    paths: _files.Paths,
    config: FeatureConfig | _files.Path | None = None,
    *,
    eval_paths: _files.Paths = (),
    label: str | None = None,
    query: str | None = None,
    doc_id: str | None = None,
    transposed: bool = False,
    salvage: _files.Path | None = None,
) -> dict[str, Any]:
    """Checks record files and returns `{"ok", "files", "records", "documents", "findings"}`.

    Args:
      paths: Files, folders or globs.
      config: What the records should hold.
      eval_paths: More files, whose queries should not be among the others.
      label, query, doc_id: Feature names, where neither the config nor a usual name tells.
      transposed: SequenceExample feature lists are one Feature with all documents' values.
      salvage: A new folder for copies of the sound records. Adds `"salvage"` to the result.
    """
    if salvage:
        _files.require_free(os.fspath(salvage))
    findings: list[Finding] = []
    files: dict[str, list[str]] = {"train": [], "eval": []}
    for split, patterns in (("train", paths), ("eval", eval_paths)):
        for pattern in _files.as_list(patterns):
            files[split] += (found := _files.matches(pattern, recursive=True))
            if not found:
                findings.append(
                    Finding("error", "no_match", *_files.why_no_match(pattern), pattern)
                )
    options = Columns(
        config=as_config(config) if config else None,
        label=label,
        query=query,
        doc_id=doc_id,
        transposed=transposed,
    )
    options = with_key_names(options, files["train"])
    splits = {
        name: scan_files(list(dict.fromkeys(found)), options) for name, found in files.items()
    }
    scans = splits["train"] + splits["eval"]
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
    lines = [describe(finding) for finding in findings if finding["severity"] == "error"]
    if len(lines) > limit:
        lines[limit:] = [f"... and {len(lines) - limit:,} more. `rankview verify` lists them all."]
    if lines:
        raise DataError("\n".join(lines))


def _salvage(scans: list[FileScan], options: Columns, folder: _files.Path) -> dict[str, Any]:
    # Inferred lengths would be those of the faulty records too.
    config = options.config or without_lengths(infer_config(scans, options))
    written: list[dict[str, Any]] = []
    total = sum(_files.size(scan.path) for scan in scans)
    with _files.staged(folder) as temporary, _progress.bar("Salvaging", total) as bar:
        _files.make_folder(temporary)
        for index, scan in enumerate(scans):
            name, kept = f"{index:05}-{os.path.basename(scan.path)}", 0
            if scan.lists:
                is_sound = _Soundness(config, scan.kinds[0], options.transposed)
                with RecordWriter(os.path.join(temporary, name), scan.compression) as writer:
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

    def __init__(self, config: FeatureConfig, kind: str, transposed: bool) -> None:
        if kind == _kinds.EXAMPLE:
            config = dataclasses.replace(
                config, context=(), examples=[*config.context, *config.examples]
            )
        self._decoder = BatchDecoder(config)
        self._layout = (kind, _kinds.widths_of(config), transposed)

    def among(self, records: list[Record], found: dict[str, Any]) -> list[Record]:
        problems = record_problems(found)
        bad_labels = np.any([problems[code][1] for code in LABEL_ERRORS], axis=0)
        faulty = bad_labels | (found["flags"] & ~REPEATS_DOCUMENT > 0)
        return [record for record, bad in zip(records, faulty) if not bad and self._decodes(record)]

    def _decodes(self, record: Record) -> bool:
        try:
            self._decoder.decode_bytes([_kinds.to_elwc(record, *self._layout)[0].data])
        except _native.Fault:
            return False
        return True
