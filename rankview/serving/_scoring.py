"""Scores for a user's lists, in any input format."""

import base64
import contextlib
import dataclasses
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rankview import _files, _progress
from rankview.errors import UsageError
from rankview.evaluation import ScoredList, name_scores
from rankview.features import Feature, FeatureConfig
from rankview.records import (
    BatchDecoder,
    Columns,
    Record,
    file_kind,
    first_records,
    read_as_elwc,
    scan_records,
    sized_batches,
    unused_name,
    with_key_names,
)
from rankview.serving._saved import SavedRanker, config_of, find_model
from rankview.serving._score_files import COLUMNS
from rankview.tables import are_tables, convert_groups, is_in_memory, sources_of


def score(
    data: Any,
    model: _files.Path,
    *,
    query: Any = None,
    doc_id: Any = None,
    transposed: bool = False,
) -> Any:
    """Returns a DataFrame of `query_id`, `doc_id` and `score`, with a row for each document.

    `data` is whatever `convert` takes, or record files; it needs no labels. `model` is a run's
    folder or a SavedModel. For data in memory the rows, and a DataFrame's index, are those of the
    input. For files they come list by list, in input order.
    """
    import pandas as pd

    list_of_row: list[np.ndarray] = []
    keys = {"query": query, "doc_id": doc_id}
    scored = scored_lists(data, model, transposed=transposed, on_rows=list_of_row.append, **keys)
    rows = [(one.query, *pair) for one in scored for pair in zip(one.documents, one.scores)]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    if is_in_memory(data):
        frame.index = np.argsort(np.concatenate(list_of_row), kind="stable")
        frame = frame.sort_index()
        frame.index = getattr(data, "index", frame.index)
    return frame


def scored_lists(
    data: Any, model: _files.Path, ranker: SavedRanker | None = None, **options: Any
) -> Iterator[ScoredList]:
    folder = find_model(model)
    with requests(data, config_of(folder), **options) as (records, config):
        decoder, first = BatchDecoder(config), 1
        with _progress.bar("Scoring", unit=" lists") as bar:
            for batch in sized_batches(records):
                decoded = decoder.decode(batch)  # Its errors name the file and the record.
                ranker = ranker or SavedRanker(folder)
                yield from name_scores(
                    decoded, ranker.scores([record.data for record in batch]), first
                )
                first += len(batch)
                bar.update(len(batch))


@contextlib.contextmanager
def requests(
    data: Any,
    trained: FeatureConfig,
    *,
    query: Any = None,
    doc_id: Any = None,
    transposed: bool = False,
    on_rows: Callable[[np.ndarray], object] | None = None,
) -> Iterator[tuple[Iterator[Record], FeatureConfig]]:
    """The input as ELWC records, and a config that reads the model's features and any ids."""
    files = [] if is_in_memory(data) else _files.expand(data)
    if files and not are_tables(files):
        names = with_key_names(
            Columns(config=trained, query=query, doc_id=doc_id, transposed=transposed), files
        )
        config = _with_ids(trained, *_stored_ids(files[0], names))
        yield read_as_elwc(files, config, transposed), config
        return
    sources, options = sources_of(files or data, query=query, doc_id=doc_id)
    taken = [feature.name for feature, _ in trained.placed() if feature.role != "id"]
    query_id = trained.query_id.name if trained.query_id else unused_name("qid", taken)
    document_id = trained.document_id.name if trained.document_id else unused_name("doc_id", taken)
    config = _with_ids(trained, (query_id, "string"), (document_id, "string"))
    options = dataclasses.replace(options, config=config, reports_extra_columns=False)
    with tempfile.TemporaryDirectory() as folder:
        converted = convert_groups(
            {"": sources}, os.path.join(folder, "lists"), options, on_rows=on_rows
        )
        yield read_as_elwc(converted.files, config), config


def _stored_ids(path: str, names: Columns) -> list[tuple[str, str] | None]:
    """The name and stored type of the query id and of the document id, where there is one."""
    found = scan_records(names, first_records(path), file_kind(path))["features"]
    dtypes = {
        (feature["name"], feature["in_context"]): dtype
        for feature in found
        for dtype in ("string", "int64", "float32")
        if dtype in feature["tallies"]
    }
    keys = [(names.query, True), (names.doc_id, False)]
    return [(str(key[0]), dtypes[key]) if key in dtypes else None for key in keys]


def _with_ids(trained: FeatureConfig, *ids: tuple[str, str] | None) -> FeatureConfig:
    """The model's features, led by ids that may be missing."""
    places = []
    for features, key in zip((trained.context, trained.examples), ids):
        kept = [feature for feature in features if feature.is_input]
        if key and key[0] in (feature.name for feature in kept):
            raise UsageError(f"{key[0]!r} is one of the model's features, so it cannot be the id.")
        places.append([Feature(*key, role="id"), *kept] if key else kept)
    return FeatureConfig(places[0], places[1], list_size=None)


def rest_body(data: Any, model: _files.Path, count: int, **options: Any) -> dict[str, Any]:
    """A body for TF Serving's `:predict`, in its columnar form, for the first `count` lists."""
    with requests(data, config_of(find_model(model)), **options) as (records, config):
        chosen = list(itertools.islice(records, count))
        BatchDecoder(config).decode(chosen)
    examples = [{"b64": base64.b64encode(record.data).decode()} for record in chosen]
    return {"signature_name": "serving_default", "inputs": {"examples": examples}}
