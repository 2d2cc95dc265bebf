"""`verify` and `inspect`, for record files and for tables, which are converted on the way."""

import contextlib
import dataclasses
import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig, as_config
from rankview.records import file_compression
from rankview.records.checks import Finding, inspect_records, summarize, verify_records
from rankview.storage import config_beside, find_files, matching_files
from rankview.tables.formats._detection import are_tables
from rankview.tables.lists._origins import at_origin


class Records(NamedTuple):
    files: Mapping[str, list[str]]
    config: FeatureConfig | None  # If they were converted from tables.


@contextlib.contextmanager
def as_records(groups: Mapping[str, list[str]], options: ColumnOptions) -> Iterator[Records]:
    """The files themselves or, if they are tables, temporary shards."""
    if not are_tables(list(itertools.chain(*groups.values())), with_examples=False):
        yield Records(groups, None)
        return
    # Only now, since checking records needs no Arrow.
    from rankview.tables._convert import convert_groups
    from rankview.tables.columns._reading import TableReader
    from rankview.tables.formats._opening import open_sources

    sources = {group: open_sources(files, options) for group, files in groups.items() if files}
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.path.join(scratch, "lists")
        config = convert_groups(sources, folder, TableReader(options), keep_origins=True).config
        yield Records(
            {group: matching_files(os.path.join(folder, group)) for group in groups}, config
        )


def _for_records(records: Records, options: ColumnOptions) -> ColumnOptions:
    """With the key features' names as the user gave them, or as a conversion stored them."""
    if records.config:
        return ColumnOptions(config=records.config)
    path = None if options.config else config_beside(next(iter(records.files.values())))
    if not path:
        return options
    config = FeatureConfig.load(path)
    weight = next((feature for feature, _ in config.placed() if feature.role == "weight"), None)
    keys = {
        "query": config.query_id,
        "label": config.label,
        "doc_id": config.document_id,
        "weight": weight,
    }
    stored: dict[str, Any] = {key: feature.name for key, feature in keys.items() if feature}
    stored |= {f.log_role: f.name for f, _ in config.placed() if f.log_role}
    return dataclasses.replace(options, **stored | options.given("key", "role", "log"))


def verify(
    paths: storage.Paths,
    config: FeatureConfig | storage.Path | None = None,
    *,
    eval_paths: storage.Paths = (),
    salvage: storage.Path | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """Checks records or tables, and returns `{"ok", "files", "records", "documents", "findings"}`.

    Args:
      paths: Files, folders or globs.
      config: What the records should hold.
      eval_paths: More files, whose queries should not be among the others.
      salvage: A new folder for copies of the sound records. Adds `"salvage"` to the result.
      label, query, doc_id, weight: Feature names, where neither the config nor a usual name tells.
      transposed: SequenceExample feature lists are one Feature with all documents' values.

    Tables also take the other column options of `convert`.
    """
    if salvage:
        storage.require_free(os.fspath(salvage))
    options, unmatched = (
        ColumnOptions(config=as_config(config) if config else None, **columns),
        list[str](),
    )
    given = {"train": storage.as_list(paths), "eval": storage.as_list(eval_paths)}
    groups = {
        name: find_files(found, unmatched=unmatched) if found else []
        for name, found in given.items()
    }
    with contextlib.ExitStack() as stack:
        try:
            records = stack.enter_context(as_records(groups, options))
        except DataError as error:
            return summarize([], [_as_finding(error, list(itertools.chain(*groups.values())))])
        if records.config and salvage:
            raise UsageError("--salvage is for record files. Correct a table in place.")
        result = verify_records(records.files, _for_records(records, options), unmatched, salvage)
        findings = list(map(at_origin, result["findings"]))
    return result | {"findings": findings, "files": sum(map(len, groups.values()))}


def _as_finding(error: DataError, files: list[str]) -> Finding:
    file = max((file for file in files if str(error).startswith(file)), key=len, default=files[0])
    message, _, remedy = str(error).removeprefix(file).lstrip(",: ").rpartition(". ")
    return Finding("error", "bad_table", message, remedy, file)


def inspect(
    paths: storage.Paths, *, write_features: storage.Path | None = None, **columns: Any
) -> dict[str, Any]:
    """Describes records or tables as plain data: files, counts, list sizes, labels and features.

    `write_features` is a new file for the inferred feature config. The other options are those of
    `verify`.
    """
    files, options = find_files(paths), ColumnOptions(**columns)
    with as_records({"lists": files}, options) as records:
        if not records.config:
            return inspect_records(files, _for_records(records, options), write_features)
        result = inspect_records(records.files["lists"], ColumnOptions(config=records.config), None)
        errors = list(map(at_origin, result["errors"]))
    if write_features:
        records.config.save(write_features)
    described = [
        {
            "path": path,
            "bytes": storage.size(path),
            "compression": file_compression(path),
            "kind": "table",
            "records": None,
        }
        for path in files
    ]
    return result | {"kind": "table", "files": described, "errors": errors}
