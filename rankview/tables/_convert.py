"""Tables to ELWC shards and their feature config."""

import contextlib
import dataclasses
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rankview import _files, _progress
from rankview._progress import log
from rankview.errors import DataError, UsageError, plural, some
from rankview.features import FeatureConfig, as_config
from rankview.records import Columns, RecordWriter, check_shares, encode_columns, split_of
from rankview.tables._columnar import InMemory, is_in_memory
from rankview.tables._encoding import feature_columns
from rankview.tables._formats import CONFIG_FILE
from rankview.tables._grouping import Grouper
from rankview.tables._inference import context_candidates, infer_table_config
from rankview.tables._origins import write_origins
from rankview.tables._reading import TableReader, context_columns, open_sources
from rankview.tables._source import Source


@dataclasses.dataclass(frozen=True)
class Conversion:
    """What `convert` wrote. The counts are by split, with `""` for an undivided output."""

    config: FeatureConfig
    files: list[str]
    lists: dict[str, int]
    documents: dict[str, int]


def convert(
    data: Any,
    out: _files.Path,
    *,
    features: FeatureConfig | _files.Path | None = None,
    split: Mapping[str, float] | None = None,
    gzip: bool = False,
    overwrite: bool = False,
    **columns: Any,
) -> Conversion:
    """Groups rows by query and writes ELWC shards and `features.yaml` into the folder `out`.

    Args:
      data: Paths of CSV, TSV, JSON Lines, Parquet, LibSVM or flat Example files; or a DataFrame,
        an Arrow table, a dict of arrays, or a `[documents, features]` array.
      out: A new folder. It appears only once it is complete.
      features: A config to follow exactly. Without it one is inferred.
      query, label, doc_id: Column names. For data in memory, also arrays with a value a row.
      context, text, categorical, ignore, weight: Columns whose role is not to be guessed.
      pack: Store the numeric columns as one vector.
      split: Shares by name, such as `{"train": 80, "eval": 20}`. Each gets a subfolder.
      gzip: Compress the shards.
      overwrite: Replace the output of an earlier conversion.
    """
    sources, options = sources_of(data, config=as_config(features) if features else None, **columns)
    if split is not None:
        check_shares(split)
    if overwrite:
        _require_only_output(os.fspath(out))
    return convert_groups({"": sources}, os.fspath(out), options, split, gzip, overwrite)


def sources_of(data: Any, **columns: Any) -> tuple[list[Source], Columns]:
    """Opens `data`. A key is a column's name or, for data in memory, an array to add as one."""
    usual = {"query": "qid", "label": "label", "doc_id": "doc_id"}
    arrays = {key: columns[key] for key in usual if not isinstance(columns.get(key), str | None)}
    columns |= {key: usual[key] for key in arrays}
    options = Columns(**columns)
    if is_in_memory(data):
        return [InMemory(data, {usual[key]: array for key, array in arrays.items()})], options
    if arrays:
        raise UsageError(f"For files, {some(arrays)} must be the name of a column.")
    return open_sources(_files.expand(data), options), options


def _require_only_output(folder: str) -> None:
    if not _files.exists(folder):
        return
    names = _files.names_in(folder) if _files.is_folder(folder) else None
    for name in [""] if names is None else names:
        if _files.is_folder(inner := os.path.join(folder, name)) and name:
            _require_only_output(inner)
        elif name != CONFIG_FILE and not (name.startswith("lists-") and ".tfrecord" in name):
            raise DataError(f"{inner.rstrip('/')} is not from a conversion. Choose another folder.")


def convert_groups(
    groups: Mapping[str, Sequence[Source]],
    out: str,
    options: Columns,
    split: Mapping[str, float] | None = None,
    gzip: bool = False,
    overwrite: bool = False,
    on_rows: Callable[[np.ndarray], object] | None = None,
    keep_origins: bool = False,
) -> Conversion:
    """Converts each group into its own subfolder, under one config.

    `on_rows` is told the number of each row's list, batch by batch. `keep_origins` lets
    `at_origin` name the user's file for a list.
    """
    sources = [source for group in groups.values() for source in group]
    total = sum(_files.size(s.name) for s in sources if not isinstance(s, InMemory))
    reader = TableReader(options)
    origins: dict[str, list[tuple[str, int]]] = {name: [] for name in groups}
    with contextlib.ExitStack() as stack:
        temporary = stack.enter_context(_files.staged(out, overwrite=overwrite))
        grouper = Grouper(stack.enter_context(tempfile.TemporaryFile()))
        with _progress.bar("Reading", total) as bar:
            for name, group in groups.items():
                for source in group:
                    origins[name].append((source.name, len(grouper.lists)))
                    for batch in reader.read(source, bar.update):
                        numbers = grouper.add(batch, name)
                        if on_rows:
                            on_rows(numbers)
        config = _arrange(reader, grouper, all(source.is_sparse for source in sources))
        homes = [split_of(q, split) if split else group for group, q in grouper.lists]
        lists = Counter(homes)
        if empty := [name for name in split or () if not lists[name]]:
            raise DataError(
                f"Of {plural(len(homes), 'query')}, none fell in {some(empty)}. Give it a larger "
                "share, or use more queries."
            )
        names, documents = _write(grouper, config, homes, temporary, gzip)
        config.save(os.path.join(temporary, CONFIG_FILE))
        if keep_origins:
            write_origins(temporary, origins, names)
    order = list(split or groups)
    files = [os.path.join(out, name) for name in sorted(names)]
    return Conversion(config, files, {n: lists[n] for n in order}, {n: documents[n] for n in order})


def _arrange(reader: TableReader, grouper: Grouper, is_sparse: bool) -> FeatureConfig:
    config = reader.options.config
    if config:
        required = context_columns(config)
        candidates = []
    else:
        required, candidates = (
            [str(reader.query), *reader.options.context],
            context_candidates(reader),
        )
    with _progress.bar("Grouping", grouper.rows, " rows") as bar:
        for rows in grouper.arrange(reader.typers, required, candidates):
            bar.update(rows)
    if config is None:
        config, query_id = infer_table_config(reader, grouper, is_sparse)
        constants = grouper.constant_within_queries
        constants[query_id] = constants[str(reader.query)]
    for name, typer in reader.typers.items():
        if typer.spelled_missing:
            log.info(
                "%s such as N/A in %r read as missing.", plural(typer.spelled_missing, "cell"), name
            )
        if typer.has_quoted_integers:
            log.warning(
                "The numbers in %r are in quotes, so they are categories. If they are "
                "quantities, declare the feature as int64.",
                name,
            )
        if typer.is_date:
            log.info("The dates in %r are stored as seconds since 1970, UTC.", name)
    return config


def _write(
    grouper: Grouper, config: FeatureConfig, homes: list[str], folder: str, gzip: bool
) -> tuple[dict[str, int], Counter[str]]:
    """Returns the number of the first list of each shard, and the documents in each split."""
    names: dict[str, int] = {}
    documents: Counter[str] = Counter()
    per_document = config.per_document()
    with _progress.bar("Writing", len(homes), " lists") as bar:
        for number, shard in enumerate(grouper.shards()):
            sizes = np.diff(shard.document_splits)
            records = encode_columns(
                feature_columns(config.context, shard.context),
                feature_columns(per_document, shard.documents),
                shard.document_splits,
            )
            with contextlib.ExitStack() as stack:
                writers: dict[str, RecordWriter] = {}
                for at, (record, size) in enumerate(zip(records, sizes.tolist()), shard.first_list):
                    if (home := homes[at]) not in writers:
                        name = os.path.join(home, f"lists-{number:05}.tfrecord{'.gz' * gzip}")
                        names[name] = at
                        writer = RecordWriter(
                            os.path.join(folder, name), "gzip" if gzip else "none"
                        )
                        writers[home] = stack.enter_context(writer)
                    writers[home].write([record])
                    documents[home] += size
                    bar.update()
    return names, documents
