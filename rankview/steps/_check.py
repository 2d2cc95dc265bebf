"""Check: every record against the config, before defaults hide the gaps."""

import json
import os
from collections.abc import Mapping
from typing import Any

from rankview import storage
from rankview.errors import DataError
from rankview.features import FeatureConfig, doubt_about_label
from rankview.options import ColumnOptions
from rankview.records.checks import (
    FileScan,
    ReadMarks,
    findings_of,
    merged_features,
    raise_errors,
    scan_files,
    summarize,
    with_key_names,
)
from rankview.steps._keys import all_files
from rankview.storage import CONFIG_FILE
from rankview.tables import at_origin

_FINDINGS_FILE = "findings.json"


def check(splits: Mapping[str, list[str]], columns: ColumnOptions, out: str) -> None:
    """Scans all files, and writes the findings and the config into `out`.

    The config is inferred if `columns` has none. A finding that is an error is raised.
    """
    named = with_key_names(columns, splits["train"])
    scans = scan_files(all_files(splits), named)
    if named.label and not (columns.label or columns.config):
        others = [key.name for key in merged_features(scans) if not key.in_context]
        if doubt := doubt_about_label(named.label, set(others) - set(columns.mentioned)):
            raise DataError(f"{scans[0].path}: {doubt}")
    config = write_findings(scans, splits, named, out)
    raise_errors(read_findings(out))
    if config:
        config.save(os.path.join(out, CONFIG_FILE))


def write_findings(
    scans: list[FileScan],
    splits: Mapping[str, list[str]],
    columns: ColumnOptions,
    out: str,
    marks: ReadMarks | None = None,
) -> FeatureConfig | None:
    """Merges the scans of single files, which may come in any order, into `findings.json`.

    Returns their config, unless they are damaged.
    """
    by_path = {scan.path: scan for scan in scans}
    by_split = {split: [by_path[path] for path in files] for split, files in splits.items()}
    findings, config = findings_of(by_split, columns, marks)
    summary = summarize(scans, findings)
    summary["findings"] = [at_origin(finding) for finding in summary["findings"]]
    storage.write_text(os.path.join(out, _FINDINGS_FILE), json.dumps(summary))
    return config


def read_findings(folder: str) -> list[dict[str, Any]]:
    summary = json.loads(storage.read_bytes(os.path.join(folder, _FINDINGS_FILE)))
    return summary["findings"]


def read_shard_findings(folder: str) -> list[dict[str, Any]]:
    """Reads findings about shards, and keeps only the name of each one's file.

    A shard is named after the file that it was imported from; its folder tells nothing.
    """
    findings = read_findings(folder)
    return [finding | {"file": os.path.basename(finding["file"])} for finding in findings]
