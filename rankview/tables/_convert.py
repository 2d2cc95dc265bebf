"""Converts tables to ELWC shards and their feature config."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from rankview import cluster, storage
from rankview.console import log, named, summary_html
from rankview.errors import DataError, UsageError, first_few, plural
from rankview.features import (
    FeatureConfig,
    as_config,
    histories_of,
    outline,
    without_columns,
    without_proto,
)
from rankview.options import ColumnKeywords, ColumnOptions, checks_keywords
from rankview.records import Lists, check_shares, choose_rule, divide
from rankview.storage import CONFIG_FILE, COUNTS_FILE, EARLIER_COUNTS_FILE, SHARD_PREFIX
from rankview.tables._grouping import Grouping, grouping
from rankview.tables._imports import import_lists
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.formats._detection import are_tables, record_files
from rankview.tables.formats._in_memory import as_inputs
from rankview.tables.formats._source import Source
from rankview.tables.formats._sources import sources_of
from rankview.tables.history._archive import load_counts, save_counts
from rankview.tables.history._counted_log import Start
from rankview.tables.history._personal import without_personal_keys
from rankview.tables.lists._computed import count_history
from rankview.tables.lists._origins import write_origins
from rankview.tables.lists._shard_files import ShardWriter, WrittenShards
from rankview.tables.lists._splits import divide_lists
from rankview.tables.text_models._loader import require_text_extra

_OTHER_OUTPUTS = (CONFIG_FILE, COUNTS_FILE, EARLIER_COUNTS_FILE, storage.UNFINISHED)


@dataclasses.dataclass(frozen=True, repr=False)
class Conversion:
    """What `convert` wrote.

    Attributes:
      config: The feature config of the records.
      files: The paths of the record files.
      lists: The number of lists in each split. An undivided output has the one key `""`.
      documents: The number of documents in each split.
    """

    config: FeatureConfig
    files: list[str]
    lists: dict[str, int]
    documents: dict[str, int]

    @classmethod
    def of(cls, config: FeatureConfig, written: WrittenShards, splits: list[str]) -> "Conversion":
        """Returns one whose paths are relative to its folder."""
        return cls(
            config,
            files=sorted(written.first_lists),
            lists={name: written.lists[name] for name in splits},
            documents={name: written.documents[name] for name in splits},
        )

    def __repr__(self) -> str:
        return f"<Conversion: {self._size()}>"

    def _repr_html_(self) -> str:
        return summary_html(f"Converted {self._size()}.", outline(self.config))

    def _size(self) -> str:
        documents = plural(sum(self.documents.values()), "document")
        return f"{documents} in {plural(sum(self.lists.values()), 'list')}"


@checks_keywords(ColumnKeywords)
def convert(
    data: Any,
    out: storage.Path,
    *,
    features: FeatureConfig | storage.Path | None = None,
    split: Mapping[str, float] | None = None,
    gzip: bool = False,
    overwrite: bool = False,
    dask: cluster.Dask = None,
    **columns: Unpack[ColumnKeywords],
) -> Conversion:
    """Groups rows by query and writes ELWC shards and `features.yaml` into the folder `out`.

    Args:
      data: Paths of CSV, JSON, Parquet, Arrow, xlsx, LibSVM or flat Example files; or a DataFrame,
        an Arrow table, a dict of arrays, or a `[documents, features]` array or SciPy matrix.
        Also records, if `features` describes their `proto` or what has changed since.
      out: A new folder. It appears only once it is complete.
      features: A config to follow exactly. Without it one is inferred. If it is the file of an
        earlier conversion, the history goes on from that one's.
      query, label, doc_id, weight: Column names. For data in memory, also arrays with a value a
        row. `query` can name several columns, for a list for each combination. `label` can be a
        dict of several, each with its worth.
      context, text, categorical, ignore: Columns whose role is not to be guessed.
      queries, documents, judgments: Files to join by id. `unjudged` is `zero` or `skip`.
      events, action: Tables of what users did, which give the labels, and the column that says
        what each event was. `action` alone is for a table whose own rows are events.
      join: Any other tables, each as `"users.csv:user_id"` or as `(table, keys)`.
      history: Keys whose past clicks become features, as in `["item_id", "query,item_id"]`.
      recent: The user or the session, whose last clicks become features; or a column of past ids.
      refresh_every: How often the served counts will be renewed, such as `"15min"`.
      encoder, cross_encoder: A pretrained text model, by hub name or folder, to add a feature.
      plain_keys: Let a model keep the people's ids and the queries of its history unhashed.
      position, group, time, baseline: Columns of a click log that are no model inputs.
      trust: Inputs, though they look like a leak, a position, a time or a person's id.
      shared_ids: `join` or `separate` the rows of equal query ids in several files.
      grades: Numbers for labels that are words, such as `{"Exact": 2, "Irrelevant": 0}`.
      columns, delimiter, encoding, sheet: For files that cannot tell these themselves.
      pack: Store the numeric columns as one vector.
      split: Shares by name, such as `{"train": 80, "eval": 20}`. Each gets a subfolder.
      split_by: `time`, `group` or `list`, in place of the first that the data allows.
      gzip: Compress the shards.
      overwrite: Replace the output of an earlier conversion.
      dask: A Dask scheduler's address, a client, or a number of local workers to start.
    """
    config = as_config(features) if features else None
    if split is not None:
        check_shares(split)
    elif columns.get("split_by"):
        raise UsageError(
            f"{named('split_by')} is about {named('split')}. Add that, or leave it out."
        )
    out = os.fspath(out)
    are_records = False
    if config and (config.proto or config.changed):
        files = storage.find_inputs(as_inputs(data))
        are_records = not are_tables(files, ColumnOptions(config=config))
    if are_records:
        options = ColumnOptions.of({"config": config, **columns})
        work = functools.partial(_import, record_files(files), options=options)
    else:
        sources, options = sources_of(data, config=config, **columns)
        start = _start_beside(features, config)
        reader = TableReader(options)
        work = functools.partial(convert_groups, {"": sources}, reader=reader, start=start)

    if overwrite:
        _require_only_output(out)
    with cluster.using(dask), cluster.staged(out, overwrite=overwrite) as staging:
        conversion = work(staging, split=split, gzip=gzip)
        if overwrite:
            _require_only_output(out)  # Again, since the user may have put something there.
    files_in_out = [os.path.join(out, path) for path in conversion.files]
    return dataclasses.replace(conversion, files=files_in_out)


def _import(
    files: list[str],
    folder: str,
    options: ColumnOptions,
    split: Mapping[str, float] | None,
    gzip: bool,
) -> Conversion:
    """Rewrites records as ELWC with today's features, and checks that they fit the config."""
    options.check_for_records()
    config = without_columns(options.config or FeatureConfig(), options.ignore)
    lists = Lists.in_files(files, config, options.transposed)
    division = None
    if split:
        choice = choose_rule(config, lambda rule: lists.point_sample(rule).points, options.split_by)
        division = divide(choice, split)
        log.info("%s", division.sentence)
    written = import_lists(lists, config, folder, division, gzip)
    if not written.documents.total():
        raise DataError(f"{first_few(files, 3)}: there are no documents. Check the config.")
    config = without_proto(config)
    config.save(os.path.join(folder, CONFIG_FILE))
    return Conversion.of(config, written, list(split or [""]))


def _start_beside(
    features: FeatureConfig | storage.Path | None, config: FeatureConfig | None
) -> Start:
    """Returns the counts of the conversion that wrote a config's file."""
    if isinstance(features, str | os.PathLike) and config and histories_of(config):
        path = os.path.join(os.path.dirname(features), COUNTS_FILE)
        if storage.exists(path):
            return Start(load_counts(path), path)
    return Start()


def convert_groups(
    groups: Mapping[str, Sequence[Source]],
    folder: str,
    reader: TableReader,
    split: Mapping[str, float] | None = None,
    gzip: bool = False,
    keep_origins: bool = False,
    start: Start = Start(),  # noqa: B008  It is a tuple.
) -> Conversion:
    """Converts each group of sources into its own subfolder of a staged folder, under one config.

    With `split`, the subfolders are the splits instead. `keep_origins` lets `at_origin` name the
    user's file for a list. Any history runs through all groups, and goes on from `start`.
    """
    with checked_grouping(groups, reader) as grouped, contextlib.ExitStack() as stack:
        lists, config, origins = grouped
        division = divide_lists(lists, config, split, reader.options.split_by) if split else None
        counted = count_history(config, lists, start, stack) if histories_of(config) else None
        written = ShardWriter(config, folder, division, gzip).write_all(lists, counted)
    if counted:
        counts = without_personal_keys(counted.counts, config)
        save_counts(counts, os.path.join(folder, COUNTS_FILE))
    if counted and counted.has_gone_on:
        earlier = storage.read_bytes(start.path)
        storage.write_bytes(os.path.join(folder, EARLIER_COUNTS_FILE), earlier)
    config.save(os.path.join(folder, CONFIG_FILE))
    if keep_origins:
        write_origins(folder, origins, written.first_lists)
    return Conversion.of(config, written, list(split or groups))


@contextlib.contextmanager
def checked_grouping(
    groups: Mapping[str, Sequence[Source]], reader: TableReader
) -> Iterator[Grouping]:
    """Works like `grouping`, for lists that are to become records."""
    if reader.options.encoder or reader.options.cross_encoder:
        require_text_extra()
    with grouping(groups, reader) as grouped:
        if reader.filled and not reader.options.only_counts:
            blanks = first_few(f"{count:,} in {name!r}" for name, count in reader.filled.items())
            log.warning(
                "Blank cells were read as missing, though the config has no default: %s.", blanks
            )
        yield grouped


def _require_only_output(folder: str) -> None:
    """Raises if there is anything at this path but what an earlier conversion wrote."""
    if not storage.exists(folder):
        return
    if not storage.is_folder(folder):
        raise _not_output(folder)
    for name in storage.names_in(folder):
        path = os.path.join(folder, name)
        is_shard = name.startswith(SHARD_PREFIX) and ".tfrecord" in name
        if name and storage.is_folder(path):
            _require_only_output(path)
        elif not is_shard and name not in _OTHER_OUTPUTS:
            raise _not_output(path)


def _not_output(path: str) -> DataError:
    return DataError(f"{path.rstrip('/')} is not from a conversion. Choose another folder.")
