"""Tables to ELWC shards and their feature config."""

import contextlib
import dataclasses
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rankview import _progress, storage
from rankview._progress import log
from rankview._threads import ordered_map
from rankview.errors import DataError, first_few, plural
from rankview.features import FeatureConfig, as_config
from rankview.records import (
    OnRead,
    RecordWriter,
    check_shares,
    earliest,
    encode_columns,
    split_of,
    splits_at,
    time_cuts,
)
from rankview.storage import CONFIG_FILE, SHARD_PREFIX
from rankview.tables import _values
from rankview.tables.columns._declared import context_columns
from rankview.tables.columns._notes import note_values
from rankview.tables.columns._reading import TableReader
from rankview.tables.formats._opening import sources_of
from rankview.tables.formats._source import Source
from rankview.tables.joins._joining import with_side_tables
from rankview.tables.lists._encoding import shard_columns
from rankview.tables.lists._grouping import Grouper, Shard
from rankview.tables.lists._inference import context_columns_of, infer_table_config
from rankview.tables.lists._origins import write_origins
from rankview.tables.text_models._models import TextModels, require_text_extra

_SHARDS_AT_ONCE = 2  # Each one more holds another shard in memory.


@dataclasses.dataclass(frozen=True)
class Conversion:
    """What `convert` wrote. The counts are by split, with `""` for an undivided output."""

    config: FeatureConfig
    files: list[str]
    lists: dict[str, int]
    documents: dict[str, int]


def convert(
    data: Any,
    out: storage.Path,
    *,
    features: FeatureConfig | storage.Path | None = None,
    split: Mapping[str, float] | None = None,
    gzip: bool = False,
    overwrite: bool = False,
    **columns: Any,
) -> Conversion:
    """Groups rows by query and writes ELWC shards and `features.yaml` into the folder `out`.

    Args:
      data: Paths of CSV, JSON, Parquet, Arrow, xlsx, LibSVM or flat Example files; or a DataFrame,
        an Arrow table, a dict of arrays, or a `[documents, features]` array or SciPy matrix.
      out: A new folder. It appears only once it is complete.
      features: A config to follow exactly. Without it one is inferred.
      query, label, doc_id, weight: Column names. For data in memory, also arrays with a value a
        row. `query` can name several columns, for a list for each combination.
      context, text, categorical, ignore: Columns whose role is not to be guessed.
      queries, documents, judgments: Files to join by id. `unjudged` is `zero` or `skip`.
      encoder, cross_encoder: A pretrained text model, by hub name or folder, to add a feature.
      position, group, time, baseline: Columns of a click log that are no model inputs.
      grades: Numbers for labels that are words, such as `{"Exact": 2, "Irrelevant": 0}`.
      columns, delimiter, encoding, sheet: For files that cannot tell these themselves.
      pack: Store the numeric columns as one vector.
      split: Shares by name, such as `{"train": 80, "eval": 20}`. Each gets a subfolder.
      gzip: Compress the shards.
      overwrite: Replace the output of an earlier conversion.
    """
    sources, options = sources_of(data, config=as_config(features) if features else None, **columns)
    if split is not None:
        check_shares(split)
    return convert_groups(
        {"": sources}, os.fspath(out), TableReader(options), split, gzip, overwrite
    )


def _require_only_output(folder: str) -> None:
    if not storage.exists(folder):
        return
    names = storage.names_in(folder) if storage.is_folder(folder) else None
    for name in [""] if names is None else names:
        if storage.is_folder(inner := os.path.join(folder, name)) and name:
            _require_only_output(inner)
        elif name not in (CONFIG_FILE, storage.UNFINISHED) and not (
            name.startswith(SHARD_PREFIX) and ".tfrecord" in name
        ):
            raise DataError(f"{inner.rstrip('/')} is not from a conversion. Choose another folder.")


def convert_groups(
    groups: Mapping[str, Sequence[Source]],
    out: str,
    reader: TableReader,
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
    total = sum(storage.size(s.name) for s in sources if s.is_file)
    if overwrite:
        _require_only_output(out)
    if reader.options.encoder or reader.options.cross_encoder:
        require_text_extra()
    origins: dict[str, list[tuple[str, int]]] = {}
    with contextlib.ExitStack() as stack:
        temporary = stack.enter_context(storage.staged(out, overwrite=overwrite))
        grouper = Grouper(stack.enter_context(tempfile.TemporaryFile()))
        with contextlib.ExitStack() as joining:
            joined = with_side_tables(groups, reader.options, joining)
            with _progress.bar("Reading", total) as bar:
                for name in groups:
                    origins[name] = _read(joined[name], name, reader, grouper, bar.update, on_rows)
            del joined  # It maps the side tables.
        config = _arrange(reader, grouper, all(source.is_sparse for source in sources))
        homes = (
            _splits(grouper, config, split) if split else [group for group, _, _ in grouper.lists]
        )
        lists = Counter(homes)
        if empty := [name for name in split or () if not lists[name]]:
            raise DataError(
                f"Of {plural(len(homes), 'query')}, none fell in {first_few(empty)}. Give it a "
                "larger share, or use more queries."
            )
        names, documents = _write(grouper, config, homes, temporary, gzip)
        config.save(os.path.join(temporary, CONFIG_FILE))
        if keep_origins:
            write_origins(temporary, origins, names)
        if overwrite:
            _require_only_output(out)  # Again, since the user may have put something there.
    order = list(split or groups)
    files = [os.path.join(out, name) for name in sorted(names)]
    return Conversion(config, files, {n: lists[n] for n in order}, {n: documents[n] for n in order})


def _read(
    sources: Sequence[Source],
    group: str,
    reader: TableReader,
    grouper: Grouper,
    on_read: OnRead,
    on_rows: Callable[[np.ndarray], object] | None,
) -> list[tuple[str, int]]:
    """Returns each source's name with the number of the first list that it adds."""
    starts, spread = [], set[int]()
    for source in sources:
        starts.append((source.name, start := len(grouper.lists)))
        for batch in reader.read(source, on_read):
            numbers = grouper.add(batch, group)
            spread.update(np.unique(numbers[numbers < start]).tolist())
            if on_rows:
                on_rows(numbers)
    if len(grouper.lists) == starts[0][1]:
        raise DataError(
            f"{first_few((source.name for source in sources), 3)}: there are no rows. "
            "Check the file."
        )
    if spread:
        log.warning(
            "Rows from several files were joined into one list for %s. If the ids start again in "
            "each file, convert the files one by one.",
            plural(len(spread), "query id"),
        )
    return starts


def _arrange(reader: TableReader, grouper: Grouper, is_sparse: bool) -> FeatureConfig:
    config = reader.options.config
    required, candidates = (context_columns(config), []) if config else context_columns_of(reader)
    with _progress.bar("Grouping", grouper.rows, " rows") as bar:
        for rows in grouper.arrange(reader.typers, required, candidates):
            bar.update(rows)
    note_values(reader.typers | reader.numbered.large)
    if config is None:
        config, query_id = infer_table_config(reader, grouper, required, is_sparse)
        constants = grouper.constant_within_queries
        constants[query_id] = constants[str(reader.query)]
    return config


def _splits(grouper: Grouper, config: FeatureConfig, shares: Mapping[str, float]) -> list[str]:
    """Each list's split, by its time, or else by its group or its query."""
    queries, constants = [query for _, query, _ in grouper.lists], grouper.constant_within_queries
    if time := config.with_role("time"):
        if time.name in constants:
            times = constants[time.name].to_numpy(zero_copy_only=False).astype(float)
        else:
            parts = ((s.documents[time.name], s.document_splits) for s in grouper.shards())
            times = np.concatenate(
                [earliest(t.to_numpy(zero_copy_only=False), at) for t, at in parts]
            )
        for at in np.flatnonzero(np.isnan(times))[:1]:
            name = queries[at].decode(errors="replace")
            raise DataError(
                f"Query {name!r} has no {time.name!r}. Fill it in, or leave --time out."
            )
        return splits_at(times, time_cuts(times, shares), shares)
    if group := config.with_role("group"):
        groups = _values.to_text(constants[group.name]).to_pylist()
        queries = [own or query for own, query in zip(groups, queries)]
    return [split_of(query, shares) for query in queries]


def _write(
    grouper: Grouper, config: FeatureConfig, homes: list[str], folder: str, gzip: bool
) -> tuple[dict[str, int], Counter[str]]:
    """Returns the number of the first list of each shard, and the documents in each split."""
    names: dict[str, int] = {}
    documents: Counter[str] = Counter()
    models = TextModels(config)

    def write(job: tuple[Shard, Iterator[memoryview]]) -> tuple[Shard, dict[str, int]]:
        shard, records = job
        return shard, _write_shard(shard, records, homes, folder, gzip)

    # Text models run here, one shard at a time. The records are encoded as they are written.
    jobs = (
        (shard, encode_columns(*shard_columns(config, shard, models), shard.document_splits))
        for shard in grouper.shards()
    )
    with _progress.bar("Writing", len(homes), " lists") as bar:
        for shard, written in ordered_map(write, jobs, threads=_SHARDS_AT_ONCE):
            names |= written
            for at, size in enumerate(np.diff(shard.document_splits).tolist(), shard.first_list):
                documents[homes[at]] += size
            bar.update(len(shard.document_splits) - 1)
    return names, documents


def _write_shard(
    shard: Shard, records: Iterator[memoryview], homes: list[str], folder: str, gzip: bool
) -> dict[str, int]:
    """Writes a file for each split, and returns their names with the number of their first list."""
    names: dict[str, int] = {}
    writers: dict[str, RecordWriter] = {}
    with contextlib.ExitStack() as stack:
        for at, record in enumerate(records, shard.first_list):
            if (home := homes[at]) not in writers:
                name = os.path.join(home, f"{SHARD_PREFIX}{shard.number:05}.tfrecord{'.gz' * gzip}")
                names[name] = at
                writer = RecordWriter(os.path.join(folder, name), "gzip" if gzip else "none")
                writers[home] = stack.enter_context(writer)
            writers[home].write([record])
    return names
