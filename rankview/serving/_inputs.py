"""Opens a user's lists for scoring, in any input format."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rankview import storage, tables
from rankview.console import log
from rankview.errors import DataError, UsageError, first_few, plural
from rankview.features import (
    BROUGHT,
    Feature,
    FeatureConfig,
    histories_of,
    unused_name,
    with_brought_ids,
    with_sources,
)
from rankview.options import ColumnOptions, as_event_paths
from rankview.records import (
    BatchDecoder,
    Buffer,
    ListBatch,
    first_lists,
    read_as_elwc,
)
from rankview.records.checks import scan_records, with_key_names
from rankview.serving._shards import Shards, filled_batches, stored_lists
from rankview.serving._versions import Version

StoredTypes = dict[tuple[str, bool], str]  # By a feature's name, and whether it is in the context.


class ListsToScore(NamedTuple):
    """The same lists in three forms. Each is made only as it is read."""

    batches: Iterator[ListBatch]  # With the model's features, and any ids.
    records: Iterator[Buffer]  # As ELWC, each of which the model can read.
    shards: Shards  # On a cluster, these take the place of the others.


@contextlib.contextmanager
def lists_to_score(
    data: Any,
    version: Version,
    *,
    on_rows: Callable[[np.ndarray], object] | None = None,
    **columns: Any,
) -> Iterator[ListsToScore]:
    """Opens tables or record files for a model.

    For tables, `on_rows` is told the number of each row's list, batch by batch.
    """
    trained = version.config
    files = storage.find_inputs(tables.as_inputs(data))
    if not tables.are_tables(files, ColumnOptions(config=trained)):
        yield _open_records(tables.record_files(files), version, columns)
        return

    query_id, document_id = ids_of_tables(trained)
    config = with_brought_ids(with_ids(trained, query_id, document_id))
    if as_event_paths(columns.get("events")):  # The action is then a column of theirs.
        columns["action"] = None
    columns |= {"judgments": None, "unjudged": None, "raters": None, "events": None}  # No labels.
    sources, options = tables.sources_of(
        files, config=config, is_scoring=True, expected=version.expected, **columns
    )
    reader = tables.TableReader(options)
    with tables.grouped_lists(sources, reader, version.counts, on_rows) as lists:
        _note_blank_cells(reader.filled, config, version)
        if not reader.typers[document_id.name].present:
            config = with_brought_ids(with_ids(trained, query_id, None))
        as_read = reader.as_read(config)
        shards = Shards(lists.shards, as_read, version.counts)
        yield ListsToScore(lists.batches(as_read), lists.records(config), shards)


def _open_records(files: list[str], version: Version, columns: dict[str, Any]) -> ListsToScore:
    trained = version.config
    options = with_key_names(ColumnOptions(config=trained, **columns), files)
    types = stored_types(files[0], options)
    config = with_stored_recent_ids(with_ids(trained, *stored_ids(types, options)), types)
    decoder = BatchDecoder(config)

    def batches() -> Iterator[ListBatch]:
        return record_batches(files, config, options.transposed, version.counts)

    def checked_records() -> Iterator[Buffer]:
        if histories_of(config):  # A server cannot look it up, so it goes into the records.
            for batch in batches():
                yield from tables.encode_batch(config, batch)
            return
        for record in read_as_elwc(files, config, options.transposed):
            decoder.decode([record])
            yield record.data

    shards = Shards(stored_lists(files, config, options.transposed), config, version.counts)
    return ListsToScore(batches(), checked_records(), shards)


def record_batches(
    files: list[str], config: FeatureConfig, transposed: bool, counts: "tables.Counts | None"
) -> Iterator[ListBatch]:
    compute = tables.ComputedFeatures(config, counts)
    yield from filled_batches(stored_lists(files, config, transposed), config, compute)
    compute.note_counted_lists()


def ids_of_tables(trained: FeatureConfig) -> tuple[Feature, Feature]:
    """Returns the query id and the document id that a table is read with."""
    query_id = _id_column(trained.query_id, "qid", trained)
    return query_id, _id_column(trained.document_id, "doc_id", trained)


def _id_column(known: Feature | None, usual_name: str, trained: FeatureConfig) -> Feature:
    """Returns the id that a table may have, as text that may be missing."""
    if known:
        return Feature(
            known.name,
            "string",
            role="id",
            made_from=known.made_from,
            former_names=known.former_names,
        )
    taken = [feature.name for feature, _ in trained.placed() if feature.role != "id"]
    return Feature(unused_name(usual_name, taken), "string", role="id")


def stored_types(path: str, options: ColumnOptions) -> StoredTypes:
    """Returns the type of each feature in a file's first records."""
    types: StoredTypes = {}
    kind, records = first_lists(path, options.config, options.transposed)
    for feature in scan_records(options, records, kind)["features"]:
        for dtype in ("string", "int64", "float32"):  # Of mixed types, the last wins.
            if dtype in feature["tallies"]:
                types[feature["name"], feature["in_context"]] = dtype
    return types


def stored_ids(types: StoredTypes, options: ColumnOptions) -> tuple[Feature | None, Feature | None]:
    """Returns the query id and the document id as they are stored, where there is one."""
    config = options.config or FeatureConfig()
    declared = {feature.name: feature for feature, _ in config.placed()}

    def stored_id(name: str | None, in_context: bool) -> Feature | None:
        if name and (name, in_context) in types:
            stored = Feature(name, types[name, in_context], role="id")
            return stored.stored_as(declared.get(name, stored))
        return None

    return stored_id(options.query, in_context=True), stored_id(options.doc_id, in_context=False)


def with_stored_recent_ids(config: FeatureConfig, types: StoredTypes) -> FeatureConfig:
    dtype = types.get((BROUGHT, True))
    return with_brought_ids(config, dtype) if dtype in ("string", "int64") else config


def with_ids(
    trained: FeatureConfig, query_id: Feature | None, document_id: Feature | None
) -> FeatureConfig:
    """Returns the model's features, led by the ids, and what its computed ones are made from."""

    def led_by(key: Feature | None, features: list[Feature]) -> list[Feature]:
        if key is None:
            return features
        if any(feature.name == key.name for feature in features):
            raise UsageError(
                f"{key.name!r} is one of the model's features, so it cannot be the id."
            )
        return [key, *features]

    inputs = trained.inputs()
    context = led_by(query_id, list(inputs.context))
    examples = led_by(document_id, list(inputs.examples))
    return with_sources(FeatureConfig(context, examples, None, None, trained.proto), trained)


def _note_blank_cells(counts: Mapping[str, int], config: FeatureConfig, version: Version) -> None:
    """Warns of blanks in features that were complete in training."""
    whole_numbers = [
        repr(feature.name)
        for feature, _ in config.placed()
        if feature.name in counts and feature.dtype == "int64" and feature.role == "numeric"
    ]
    if whole_numbers and version.is_from_first_release:
        raise DataError(
            f"There are blank cells in {first_few(whole_numbers)}, and a model from version 0.1 "
            "cannot score a missing whole number. Fill them in, or run the training again."
        )
    if counts:
        cells = plural(sum(counts.values()), "blank cell")
        by_feature = first_few(f"{count:,} in {name!r}" for name, count in counts.items())
        log.warning("%s scored as missing, though training saw none: %s.", cells, by_feature)
