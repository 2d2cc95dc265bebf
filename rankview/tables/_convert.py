"""Converts tables to ELWC shards and their feature config."""

import contextlib
import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from typing_extensions import Unpack

from rankview import console, storage
from rankview.console import log, named, summary_html
from rankview.errors import DataError, UsageError, first_few, plural
from rankview.features import (
    FeatureConfig,
    as_config,
    histories_of,
    outline,
    with_setting,
    without_columns,
    without_proto,
)
from rankview.options import ColumnKeywords, ColumnOptions, checks_keywords
from rankview.records import Lists, OnRead, check_shares, choose_rule, divide
from rankview.storage import CONFIG_FILE, COUNTS_FILE, EARLIER_COUNTS_FILE, SHARD_PREFIX
from rankview.tables._imports import import_lists
from rankview.tables.columns._declared import context_columns
from rankview.tables.columns._notes import note_values
from rankview.tables.columns._table_reader import TableReader
from rankview.tables.events._labelled import with_event_labels
from rankview.tables.formats._detection import are_tables, record_files
from rankview.tables.formats._in_memory import as_inputs
from rankview.tables.formats._source import Source
from rankview.tables.formats._sources import sources_of
from rankview.tables.history._archive import load_counts, save_counts
from rankview.tables.history._counted_log import Start
from rankview.tables.history._personal import without_personal_keys
from rankview.tables.joins._joined import with_side_tables
from rankview.tables.lists._computed import count_history, with_computed_features
from rankview.tables.lists._grouper import Grouper
from rankview.tables.lists._inference import context_columns_of, infer_table_config
from rankview.tables.lists._mixed_lists import SharedIds
from rankview.tables.lists._origins import FileStart, write_origins
from rankview.tables.lists._shard_files import write_lists
from rankview.tables.lists._splits import assign_splits
from rankview.tables.text_models._loader import require_text_extra

_OTHER_OUTPUTS = (CONFIG_FILE, COUNTS_FILE, EARLIER_COUNTS_FILE, storage.UNFINISHED)

OnRows = Callable[[np.ndarray], object]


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
    """
    config = as_config(features) if features else None
    if split is not None:
        check_shares(split)
    elif columns.get("split_by"):
        raise UsageError(
            f"{named('split_by')} is about {named('split')}. Add that, or leave it out."
        )
    if config and (config.proto or config.changed):
        files = storage.find_inputs(as_inputs(data))
        if not are_tables(files, ColumnOptions(config=config)):
            options = ColumnOptions.of({"config": config, **columns})
            return _import(record_files(files), os.fspath(out), options, split, gzip, overwrite)
    sources, options = sources_of(data, config=config, **columns)
    reader = TableReader(options)
    start = _start_beside(features, config)
    groups = {"": sources}
    return convert_groups(groups, os.fspath(out), reader, split, gzip, overwrite, start=start)


def _import(
    files: list[str],
    out: str,
    options: ColumnOptions,
    split: Mapping[str, float] | None,
    gzip: bool,
    overwrite: bool,
) -> Conversion:
    """Rewrites records as ELWC with today's features, and checks that they fit the config."""
    options.check_for_records()
    config = without_columns(options.config or FeatureConfig(), options.ignore)
    lists = Lists.in_files(files, config, options.transposed)
    if overwrite:
        _require_only_output(out)
    with storage.staged(out, overwrite=overwrite) as staging:
        division = None
        if split:
            division = divide(choose_rule(config, lists.points, options.split_by), split)
            log.info("%s", division.sentence)
        imported = import_lists(lists, config, staging, division, gzip)
        if not imported.documents.total():
            raise DataError(f"{first_few(files, 3)}: there are no documents. Check the config.")
        config = without_proto(config)
        config.save(os.path.join(staging, CONFIG_FILE))
    names = list(split or [""])
    return Conversion(
        config,
        files=[os.path.join(out, path) for path in sorted(imported.files)],
        lists={name: imported.lists[name] for name in names},
        documents={name: imported.documents[name] for name in names},
    )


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
    out: str,
    reader: TableReader,
    split: Mapping[str, float] | None = None,
    gzip: bool = False,
    overwrite: bool = False,
    keep_origins: bool = False,
    start: Start = Start(),  # noqa: B008  It is a tuple.
) -> Conversion:
    """Converts each group of sources into its own subfolder, under one config.

    With `split`, the subfolders are the splits instead. `keep_origins` lets `at_origin` name the
    user's file for a list. Any history runs through all groups, and goes on from `start`.
    """
    if overwrite:
        _require_only_output(out)
    if reader.options.encoder or reader.options.cross_encoder:
        require_text_extra()

    with storage.staged(out, overwrite=overwrite) as staging, contextlib.ExitStack() as stack:
        grouper = Grouper(
            stack.enter_context(storage.scratch_file()), reader.options.separates_files
        )
        config, origins = group_rows(groups, reader, grouper)
        if reader.filled and not reader.options.only_counts:
            blanks = first_few(f"{count:,} in {name!r}" for name, count in reader.filled.items())
            log.warning(
                "Blank cells were read as missing, though the config has no default: %s.", blanks
            )
        if split:
            subfolders = assign_splits(grouper, config, split, reader.options.split_by)
        else:
            subfolders = [group for group, _, _ in grouper.lists]
        counted = count_history(config, grouper, start, stack) if histories_of(config) else None
        written = write_lists(grouper, config, counted, staging, subfolders, gzip)
        if counted:
            counts = without_personal_keys(counted.counts, config)
            save_counts(counts, os.path.join(staging, COUNTS_FILE))
        if counted and counted.has_gone_on:
            earlier = storage.read_bytes(start.path)
            storage.write_bytes(os.path.join(staging, EARLIER_COUNTS_FILE), earlier)
        config.save(os.path.join(staging, CONFIG_FILE))
        if keep_origins:
            write_origins(staging, origins, written.first_lists)
        if overwrite:
            _require_only_output(out)  # Again, since the user may have put something there.

    list_counts = Counter(subfolders)
    subfolder_names = list(split or groups)
    return Conversion(
        config,
        files=[os.path.join(out, path) for path in sorted(written.first_lists)],
        lists={name: list_counts[name] for name in subfolder_names},
        documents={name: written.documents[name] for name in subfolder_names},
    )


def group_rows(
    groups: Mapping[str, Sequence[Source]],
    reader: TableReader,
    grouper: Grouper,
    on_rows: OnRows | None = None,
) -> tuple[FeatureConfig, dict[str, list[FileStart]]]:
    """Reads all rows into the grouper's lists. Returns their config, and where lists began."""
    sources = [source for group in groups.values() for source in group]
    total_bytes = sum(storage.size(source.name) for source in sources if source.is_file)
    shared = SharedIds()
    with console.notes_merged([source.name for source in sources]):
        origins = _read_groups(groups, reader, grouper, total_bytes, shared, on_rows)
    config = _arrange(reader, grouper, all(source.is_sparse for source in sources))
    if not reader.options.shared_ids:
        # A feature of the query is the same in all its rows, unless it was joined by the id.
        has_witness = len(config.context) > 1 and not reader.options.queries
        shared.settle(grouper, [source.name for source in sources], has_witness)
    return config, origins


def _read_groups(
    groups: Mapping[str, Sequence[Source]],
    reader: TableReader,
    grouper: Grouper,
    total_bytes: int,
    shared: SharedIds,
    on_rows: OnRows | None,
) -> dict[str, list[FileStart]]:
    """Adds all rows to the grouper, joined with any side tables, and returns where lists began."""
    origins = {}
    with contextlib.ExitStack() as stack:
        labelled_groups = with_event_labels(groups, reader.options, stack)
        joined_groups = with_side_tables(labelled_groups, reader.options, stack)
        with console.bar("Reading", total_bytes) as bar:
            for group, sources in joined_groups.items():
                origins[group] = _read_group(
                    group, sources, reader, grouper, shared, bar.update, on_rows
                )
    return origins


def _read_group(
    group: str,
    sources: Sequence[Source],
    reader: TableReader,
    grouper: Grouper,
    shared: SharedIds,
    on_read: OnRead,
    on_rows: OnRows | None,
) -> list[FileStart]:
    """Adds one group's rows to the grouper, and returns where each source's lists begin."""
    origins = []
    for source in sources:
        first_list = len(grouper.lists)
        origins.append(FileStart(source.name, first_list))
        earlier_lists: set[int] = set()
        for batch in reader.read(source, on_read):
            list_numbers = grouper.add(batch, group)
            earlier_lists.update(np.unique(list_numbers[list_numbers < first_list]).tolist())
            if on_rows:
                on_rows(list_numbers)
        shared.add_file(earlier_lists, first_list)
    if len(grouper.lists) == origins[0].first_list:
        names = first_few((source.name for source in sources), 3)
        raise DataError(f"{names}: there are no rows. Check the file.")
    return origins


def _arrange(reader: TableReader, grouper: Grouper, is_sparse: bool) -> FeatureConfig:
    """Sorts the rows into lists, and returns the given config, or else an inferred one."""
    config = reader.options.config
    candidates: list[str] = []
    if config:
        required = context_columns(config)
    else:
        required, candidates = context_columns_of(reader)
    with console.bar("Grouping", grouper.row_count, " rows") as bar:
        grouper.arrange(reader.typers, required, candidates, bar.update)
    note_values(reader.typers | reader.numbered.large_value_typers)
    if not config:
        config, query_id = infer_table_config(reader, grouper, required, is_sparse)
        constants = grouper.constant_within_queries
        # The id may have a name of its own.
        constants[query_id] = constants[str(reader.roles.query)]
        config = with_computed_features(config, reader, grouper)
    orders = {name: typer.strings.dates.found_order for name, typer in reader.typers.items()}
    config = with_setting(config, "date_order", orders)
    return with_setting(config, "libsvm_id", reader.libsvm_ids)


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
