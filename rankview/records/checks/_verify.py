"""Checks every record, and sums up what was found."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rankview import storage
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.options import ColumnOptions
from rankview.records.checks._counts import FileScan, merged_features
from rankview.records.checks._errors import errors_of
from rankview.records.checks._findings import Finding, describe_finding
from rankview.records.checks._inference import infer_training_config
from rankview.records.checks._overlap import ReadMarks, overlaps, read_marks
from rankview.records.checks._salvage import salvage_records
from rankview.records.checks._scan import scan_files, with_key_names
from rankview.records.checks._unfit_inputs import unfit_inputs
from rankview.records.checks._warnings import warnings_of
from rankview.records.io._kinds import EXAMPLE


def verify_records(
    groups: Mapping[str, list[str]],
    options: ColumnOptions,
    unmatched: list[str],
    salvage: storage.Path | None,
) -> dict[str, Any]:
    """Checks record files, and returns the result of `rankview.verify`.

    Args:
      groups: The files of `train`, and of `eval` if there are any.
      options: What the user says about the features.
      unmatched: The paths that gave no file. Each is an error.
      salvage: A folder to copy the sound records to.
    """
    findings = []
    for path in unmatched:
        cause, remedy = storage.why_no_match(path)
        findings.append(Finding("error", "no_match", cause, remedy, path))
    options = with_key_names(options, groups["train"])
    splits = {name: scan_files(files, options) for name, files in groups.items()}
    findings += findings_of(splits, options).findings
    scans = [scan for split in splits.values() for scan in split]
    result = summarize(scans, findings)
    if salvage:
        result["salvage"] = salvage_records(scans, options, salvage)
    return result


class Checked(NamedTuple):
    """The errors and then the warnings, and the config if the records are sound lists."""

    findings: list[Finding]
    config: FeatureConfig | None


def findings_of(
    splits: Mapping[str, Sequence[FileScan]], options: ColumnOptions, marks: ReadMarks | None = None
) -> Checked:
    """Groups the errors within each file, and the warnings over all files.

    `marks` is for files that cannot be read again.
    """
    scans = [scan for split in splits.values() for scan in split]
    features = merged_features(scans)
    findings = errors_of(scans, features, options)
    config = None
    if scans and not findings and scans[0].kind != EXAMPLE:
        config = options.config or infer_training_config(scans, options)
        findings += unfit_inputs(scans, config, options.transposed)
        findings += overlaps(
            splits, marks or functools.partial(read_marks, config, options.transposed)
        )
    codes = {finding.code for finding in findings}
    findings += [
        found for found in warnings_of(splits, features, options) if found.code not in codes
    ]
    return Checked(sorted(findings, key=lambda finding: finding.severity), config)


def summarize(scans: list[FileScan], findings: list[Finding]) -> dict[str, Any]:
    """Returns the verdict, the totals and the findings, ready to be written as JSON."""
    return {
        "ok": not any(finding.severity == "error" for finding in findings),
        "files": len(scans),
        "records": sum(scan.records for scan in scans),
        "documents": sum(scan.documents for scan in scans),
        "findings": [dataclasses.asdict(finding) for finding in findings],
    }


def raise_errors(findings: Iterable[Mapping[str, Any]], limit: int = 10) -> None:
    """Raises a DataError that lists the first errors among the findings, if there are any."""
    errors = [describe_finding(finding) for finding in findings if finding["severity"] == "error"]
    if not errors:
        return
    lines = errors[:limit]
    if len(errors) > limit:
        lines.append(f"... and {len(errors) - limit:,} more. `rankview verify` lists them all.")
    raise DataError("\n".join(lines))
