"""Check: every record against the config, before defaults hide the gaps."""

import json
import os
from collections.abc import Mapping
from typing import Any

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.records.checks import (
    FileScan,
    findings_of,
    infer_config,
    raise_errors,
    scan_files,
    summarize,
    with_key_names,
)
from rankview.storage import CONFIG_FILE
from rankview.tables import at_origin

_FINDINGS_FILE = "findings.json"


def check(splits: Mapping[str, list[str]], columns: ColumnOptions, out: str) -> None:
    """Writes the findings and the config, which is inferred if there is none. Errors are raised."""
    columns = with_key_names(columns, splits["train"])
    scans = scan_files([path for files in splits.values() for path in files], columns)
    write_findings(scans, splits, columns, out)
    raise_errors(read_findings(out))
    (columns.config or infer_config(scans, columns)).save(os.path.join(out, CONFIG_FILE))


def write_findings(
    scans: list[FileScan], splits: Mapping[str, list[str]], columns: ColumnOptions, out: str
) -> None:
    """Merges the scans of single files, in any order."""
    by_path = {scan.path: scan for scan in scans}
    by_split = {split: [by_path[path] for path in files] for split, files in splits.items()}
    summary = summarize(scans, findings_of(by_split, columns))
    summary["findings"] = list(map(at_origin, summary["findings"]))
    storage.write_text(os.path.join(out, _FINDINGS_FILE), json.dumps(summary))


def read_findings(folder: str) -> list[dict[str, Any]]:
    return json.loads(storage.read_bytes(os.path.join(folder, _FINDINGS_FILE)))["findings"]


def shard_findings(folder: str) -> list[dict[str, Any]]:
    """A shard is named after the file that it was imported from; its folder tells nothing."""
    return [one | {"file": os.path.basename(one["file"])} for one in read_findings(folder)]
