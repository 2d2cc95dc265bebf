"""Scores for a user's lists, in any input format."""

import base64
import contextlib
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from rankview import _progress, storage
from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, UsageError, first_few, plural
from rankview.evaluation import ScoredList, name_scores
from rankview.exports import SIGNALS_PATH
from rankview.features import Feature, FeatureConfig, unused_name
from rankview.records import (
    BatchDecoder,
    Record,
    file_kind,
    first_records,
    read_as_elwc,
    sized_batches,
)
from rankview.records.checks import scan_records, with_key_names
from rankview.serving._explaining import explain, explained_names
from rankview.serving._saved import SavedRanker, config_of, find_model
from rankview.serving._score_files import COLUMNS
from rankview.storage import find_files
from rankview.tables import TableReader, are_tables, convert_groups, is_in_memory, sources_of


def score(data: Any, model: storage.Path, *, explain: bool = False, **columns: Any) -> Any:
    """Returns a DataFrame of `query_id`, `doc_id` and `score`, with a row for each document.

    `data` is whatever `convert` takes, or record files; it needs no labels. `model` is a run's
    folder or a SavedModel. For data in memory the rows, and a DataFrame's index, are those of the
    input. For files they come list by list, in input order. The options are `query`, `doc_id`,
    `transposed`, `columns`, `delimiter`, `encoding` and `sheet`.

    `explain` adds the column `base` and one for each feature, which add up to the score.
    """
    import pandas as pd

    list_of_row: list[np.ndarray] = []
    scored = list(
        scored_lists(data, model, explained=explain, on_rows=list_of_row.append, **columns)
    )
    rows = [(one.query, *pair) for one in scored for pair in zip(one.documents, one.scores)]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    if explain and scored:
        reasons = np.concatenate([np.asarray(one.reasons) for one in scored])
        frame = frame.join(pd.DataFrame(reasons, columns=reason_columns(model)))
    if is_in_memory(data):
        frame.index = np.argsort(np.concatenate(list_of_row), kind="stable")
        frame = frame.sort_index()
        frame.index = getattr(data, "index", frame.index)
    return frame


def reason_columns(model: storage.Path) -> list[str]:
    names = explained_names(config_of(find_model(model)))
    own = [unused_name(name, [*COLUMNS, *names]) if name in COLUMNS else name for name in names]
    return [unused_name("base", own), *own]


def scored_lists(
    data: Any,
    model: storage.Path,
    ranker: SavedRanker | None = None,
    *,
    explained: bool = False,
    **options: Any,
) -> Iterator[ScoredList]:
    folder = find_model(model)
    with requests(data, folder, **options) as (records, config):
        decoder, first, unnamed = BatchDecoder(config), 1, 0
        with _progress.bar("Scoring", unit=" lists") as bar:
            for batch in sized_batches(records):
                decoded = decoder.decode(batch)  # Its errors name the file and the record.
                ranker = ranker or SavedRanker(folder)
                named = name_scores(decoded, ranker.scores([r.data for r in batch]), first)
                reasons = (
                    np.split(explain(ranker, decoded), decoded.document_splits[1:-1])
                    if explained
                    else []
                )
                for one, own in itertools.zip_longest(named, reasons):
                    unnamed += one.documents.count("")
                    yield one._replace(reasons=own)
                first += len(batch)
                bar.update(len(batch))
    if unnamed:
        log.warning(
            "The id is blank for %s, and so it is in the scores.", plural(unnamed, "document")
        )


@contextlib.contextmanager
def requests(
    data: Any, model: str, *, on_rows: Callable[[np.ndarray], object] | None = None, **columns: Any
) -> Iterator[tuple[Iterator[Record], FeatureConfig]]:
    """The input as ELWC records, and a config that reads the model's features and any ids."""
    trained = config_of(model)
    files = [] if is_in_memory(data) else find_files(data)
    if files and not are_tables(files):
        names = with_key_names(ColumnOptions(config=trained, **columns), files)
        config = _with_ids(trained, *_stored_ids(files[0], names))
        yield read_as_elwc(files, config, names.transposed), config
        return
    taken = [feature.name for feature, _ in trained.placed() if feature.role != "id"]
    query_id, document_id = (
        Feature(known.name, "string", role="id", made_from=known.made_from)
        if known
        else Feature(unused_name(usual, taken), "string", role="id")
        for known, usual in ((trained.query_id, "qid"), (trained.document_id, "doc_id"))
    )
    config = _with_ids(trained, query_id, document_id)
    columns |= {"judgments": None, "unjudged": None}  # Scoring needs no labels.
    sources, options = sources_of(files or data, config=config, is_scoring=True, **columns)
    reader = TableReader(options)
    with tempfile.TemporaryDirectory() as folder:
        converted = convert_groups(
            {"": sources}, os.path.join(folder, "lists"), reader, on_rows=on_rows
        )
        _note_blank_cells(reader.filled, config, model)
        if not reader.typers[document_id.name].present:
            config = _with_ids(trained, query_id, None)
        yield read_as_elwc(converted.files, config), config


def _note_blank_cells(counts: Mapping[str, int], config: FeatureConfig, model: str) -> None:
    whole = [
        f.name
        for f, _ in config.placed()
        if f.name in counts and (f.dtype, f.role) == ("int64", "numeric")
    ]
    if whole and not storage.exists(os.path.join(model, SIGNALS_PATH)):
        raise DataError(
            f"There are blank cells in {first_few(map(repr, whole))}, and a model from version 0.1 "
            "cannot "
            "score a missing whole number. Fill them in, or run the training again."
        )
    if counts:
        cells, each = (
            plural(sum(counts.values()), "blank cell"),
            (f"{n:,} in {name!r}" for name, n in counts.items()),
        )
        log.warning("%s scored as missing, though training saw none: %s.", cells, first_few(each))


def _stored_ids(path: str, names: ColumnOptions) -> list[Feature | None]:
    """The query id and the document id as they are stored, where there is one."""
    found = scan_records(names, first_records(path), file_kind(path))["features"]
    dtypes = {
        (feature["name"], feature["in_context"]): dtype
        for feature in found
        for dtype in ("string", "int64", "float32")
        if dtype in feature["tallies"]
    }
    keys = [(names.query, True), (names.doc_id, False)]
    return [Feature(str(key[0]), dtypes[key], role="id") if key in dtypes else None for key in keys]


def _with_ids(trained: FeatureConfig, *ids: Feature | None) -> FeatureConfig:
    """The model's features, led by ids that may be missing."""
    places = []
    inputs = trained.inputs()
    for kept, key in zip((inputs.context, inputs.examples), ids):
        if key and key.name in (feature.name for feature in kept):
            raise UsageError(
                f"{key.name!r} is one of the model's features, so it cannot be the id."
            )
        places.append([key, *kept] if key else kept)
    return FeatureConfig(places[0], places[1], list_size=None)


def rest_body(data: Any, model: storage.Path, count: int, **options: Any) -> dict[str, Any]:
    """A body for TF Serving's `:predict`, in its columnar form, for the first `count` lists."""
    with requests(data, find_model(model), **options) as (records, config):
        chosen = list(itertools.islice(records, count))
        BatchDecoder(config).decode(chosen)
    examples = [{"b64": base64.b64encode(record.data).decode()} for record in chosen]
    return {"signature_name": "serving_default", "inputs": {"examples": examples}}
