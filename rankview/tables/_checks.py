"""`verify` and `inspect`, for record files and for tables, which are converted on the way."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from typing_extensions import Unpack

from rankview import cluster, storage
from rankview.console import named
from rankview.errors import DataError, PlacedError, UsageError
from rankview.features import (
    FeatureConfig,
    as_config,
)
from rankview.options import ColumnKeywords, ColumnOptions, checks_keywords
from rankview.records import PROTO, file_compression
from rankview.records.checks import (
    Finding,
    config_of_all_fields,
    inspect_records,
    summarize,
    verify_records,
)
from rankview.storage import config_beside, files_in, find_files
from rankview.tables._message_drafts import inspect_messages
from rankview.tables.formats._detection import are_tables
from rankview.tables.lists._origins import at_origin

if TYPE_CHECKING:
    from rankview.tables.formats._source import Source


class Records(NamedTuple):
    """Record files, by group."""

    files: Mapping[str, list[str]]
    config: FeatureConfig | None  # If they were converted from tables.


@contextlib.contextmanager
def as_records(groups: Mapping[str, list[str]], options: ColumnOptions) -> Iterator[Records]:
    """Gives the files themselves or, if they are tables, temporary shards made from them."""
    if not are_tables(_all_files(groups), options, with_documents=False):
        yield Records(groups, None)
        return
    # Only now, since checking records needs no Arrow.
    from rankview.tables._convert import convert_groups
    from rankview.tables.columns._table_reader import TableReader

    sources = _sources_of(groups, options)
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.path.join(scratch, "lists")
        conversion = convert_groups(sources, folder, TableReader(options), keep_origins=True)
        shards = {group: files_in(os.path.join(folder, group)) for group in groups}
        yield Records(shards, conversion.config)


def verify(
    paths: storage.Paths,
    config: FeatureConfig | storage.Path | None = None,
    *,
    eval_paths: storage.Paths = (),
    salvage: storage.Path | None = None,
    **columns: Any,
) -> dict[str, Any]:
    """Does the work of `rankview.verify` that needs no model. That explains the arguments."""
    if salvage:
        storage.require_free(os.fspath(salvage))
    options = ColumnOptions(config=as_config(config) if config else None, **columns)
    patterns_by_group = {"train": storage.as_list(paths), "eval": storage.as_list(eval_paths)}
    unmatched: list[str] = []
    groups = {
        group: find_files(patterns, unmatched=unmatched) if patterns else []
        for group, patterns in patterns_by_group.items()
    }
    files = _all_files(groups)
    with contextlib.ExitStack() as stack:
        try:
            has_tables = are_tables(files, options, with_documents=False)
            if has_tables and salvage:
                raise UsageError(
                    f"{named('salvage')} is for record files. Correct a table in place."
                )
            if has_tables and cluster.current() and not unmatched:
                return _verify_spread_tables(groups, options) | {"files": len(files)}
            with cluster.set_aside():
                records = stack.enter_context(as_records(groups, options))
        except DataError as error:
            return summarize([], [_as_finding(error)])
        if has_tables:  # Their records are in a folder of this process.
            stack.enter_context(cluster.set_aside())
        result = verify_records(records.files, _options_for(records, options), unmatched, salvage)
        return _at_origins(result) | {"files": len(files)}


def _verify_spread_tables(
    groups: Mapping[str, list[str]], options: ColumnOptions
) -> dict[str, Any]:
    from rankview.tables._spread_checks import verify_tables

    with tempfile.TemporaryDirectory() as folder:
        return _at_origins(verify_tables(_sources_of(groups, options), options, folder))


def _at_origins(result: dict[str, Any]) -> dict[str, Any]:
    return result | {"findings": [at_origin(finding) for finding in result["findings"]]}


def _sources_of(
    groups: Mapping[str, list[str]], options: ColumnOptions
) -> dict[str, list["Source"]]:
    from rankview.tables.formats._sources import open_sources

    return {group: open_sources(files, options) for group, files in groups.items() if files}


@checks_keywords(ColumnKeywords)
def inspect(
    paths: storage.Paths,
    *,
    write_features: storage.Path | None = None,
    descriptors: storage.Path | None = None,
    message: str | None = None,
    field: str | None = None,
    **columns: Unpack[ColumnKeywords],
) -> dict[str, Any]:
    """Describes records or tables as plain data: files, counts, list sizes, labels and features.

    Args:
      write_features: A new file for the inferred feature config.
      descriptors: For messages of your own, the file of `protoc --descriptor_set_out`.
      message, field: The records' type, and its field that holds the documents or an ELWC. Each
        is found if only one fits.
      columns: The options of `verify`.
    """
    files = find_files(paths)
    options = ColumnOptions.of(columns)
    if descriptors:
        drafted = config_of_all_fields(files, os.fspath(descriptors), message, field)
        result = inspect_messages(files, drafted, options, os.fspath(descriptors), write_features)
        return result | {"kind": PROTO, "files": [_describe_file(path, PROTO) for path in files]}
    if message or field:
        option = named("message" if message else "field")
        raise UsageError(f"{option} is about {named('descriptors')}. Add that, or leave it out.")
    with as_records({"lists": files}, options) as records:
        record_options = _options_for(records, options)
        if not records.config:
            save = (lambda config: config.save(write_features)) if write_features else None
            return inspect_records(files, record_options, save)
        result = inspect_records(records.files["lists"], record_options, None)
        errors = [at_origin(error) for error in result["errors"]]
    if write_features:
        records.config.save(write_features)
    described = [_describe_file(path, "table") for path in files]
    return result | {"kind": "table", "files": described, "errors": errors}


def _all_files(groups: Mapping[str, list[str]]) -> list[str]:
    return [path for files in groups.values() for path in files]


def _options_for(records: Records, options: ColumnOptions) -> ColumnOptions:
    """Returns options that name the key features as the user did, or else as a conversion did."""
    if records.config:
        return ColumnOptions(config=records.config)
    if options.config:
        return options
    first_group = next(iter(records.files.values()))
    path = config_beside(first_group)
    if not path:
        return options
    names = _key_names(FeatureConfig.load(path)) | options.given("key", "role", "log", "trust")
    return dataclasses.replace(options, **names)


def _key_names(config: FeatureConfig) -> dict[str, Any]:
    """Returns the names of a config's keys, weight and log columns, by their options."""
    features = [feature for feature, _ in config.placed()]
    keys = {
        "query": config.query_id,
        "label": config.label,
        "doc_id": config.document_id,
        "weight": next((feature for feature in features if feature.role == "weight"), None),
    }
    names: dict[str, Any] = {option: feature.name for option, feature in keys.items() if feature}
    if trusted := [feature.name for feature in features if feature.trusted]:
        names["trust"] = trusted
    return names | {feature.log_role: feature.name for feature in features if feature.log_role}


def _as_finding(error: DataError) -> Finding:
    file = ""
    message = str(error)
    if isinstance(error, PlacedError):
        file = error.file
        message = f"{error.place}: {error.problem}"
    return Finding("error", "bad_table", message.removesuffix("."), "Then verify it again.", file)


def _describe_file(path: str, kind: str) -> dict[str, Any]:
    return {
        "path": path,
        "bytes": storage.size(path),
        "compression": file_compression(path),
        "kind": kind,
        "records": None,
    }
